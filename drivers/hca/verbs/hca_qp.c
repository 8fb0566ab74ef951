/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sizing, making and destroying QPs. The sizes follow mlx5_calc_send_wqe() in rdma-core's verbs.c,
 * and the context follows create_user_qp() in Linux's ib/qp.c.
 */
#include <rte_bitops.h>

#include "cache_lines.h"
#include "hca_verbs.h"

/* Room for an atomic's operands and buffer. */
#define ATOMIC_DATA_BYTES (2 * HW_SEGMENT_BYTES)

enum { UMR_FENCE_SMALL = 1, UMR_FENCE_NONE = 2 };

struct geometry {
	uint32_t wqe_blocks; /* of the largest request */
	uint32_t send_blocks;
	uint32_t recv_stride;
	uint32_t recv_entries;
	bool keeps_ends;
};

/* Its largest request is then a READ with invalidate, which is no smaller than any UMR. */
static bool has_key_operations(const struct sluice_qp_attr *attr)
{
	static_assert(1 + HCA_INVALIDATE_BLOCKS >= HCA_UMR_BLOCKS, "room for a UMR");
	return (attr->flags & SLUICE_QP_KEY_OPERATIONS) != 0;
}

/* A card's QP 1 sends only management datagrams. */
static uint32_t longest_datagram(const struct sluice_device *device,
				 const struct sluice_qp_attr *attr)
{
	return (attr->flags & SLUICE_QP_GSI) != 0 && !hca_core_of(device)->is_software
		       ? 1u << HW_QP1_LOG_MTU
		       : device->attr.mtu;
}

/* Raises the depths and the inline sizes in attr to the real ones. */
static int choose_geometry(const struct sluice_device *device, struct sluice_qp_attr *attr,
			   struct geometry *size)
{
	const struct hca_core *core = hca_core_of(device);
	bool is_ud = attr->transport == SLUICE_TRANSPORT_UD, is_dc = class_is_dc(attr);
	/* Linux gives a DC QP short inline receives only on some cards, and never a target. */
	bool is_wide = attr->inline_receive_bytes > HW_CQE_INLINE_BYTES || is_dc;

	if (attr->inline_receive_bytes != 0) {
		if (is_wide &&
		    (attr->send_cq->attr.flags & attr->recv_cq->attr.flags & SLUICE_CQ_WIDE) == 0)
			return FAIL(
				EINVAL,
				"inline receive of over %u bytes, or on DC, needs wider entries: "
				"make the QP's CQs with SLUICE_CQ_WIDE",
				HW_CQE_INLINE_BYTES);
		attr->inline_receive_bytes =
			is_wide ? HW_CQE_WIDE_INLINE_BYTES : HW_CQE_INLINE_BYTES;
	}
	if (attr->transport == SLUICE_TRANSPORT_XRC_TARGET || hca_is_dc_target(attr)) {
		attr->send_depth = attr->recv_depth = attr->send_sges = attr->recv_sges =
			attr->inline_bytes = 0;
		return 0;
	}
	uint32_t header = (is_ud ? HW_SEGMENT_BYTES : HCA_WQE_HEADER_BYTES) +
			  (is_ud || is_dc ? sizeof(struct hw_address_vector) : 0) +
			  (class_is_xrc(attr) ? sizeof(struct hw_xrc_segment) : 0);
	uint32_t data = RTE_MAX(attr->send_sges * HW_SEGMENT_BYTES,
				HCA_INLINE_LENGTH_BYTES + attr->inline_bytes);
	uint32_t bytes = header + RTE_MAX(data, is_ud ? 0 : ATOMIC_DATA_BYTES);
	uint32_t most = hca_whole_blocks(is_dc ? HCA_CAP(core, max_wqe_sz_sq_dc)
					       : HCA_CAP(core, max_wqe_sz_sq));
	uint32_t most_sges = (HCA_MOST_READ_BYTES - header) / HW_SEGMENT_BYTES;

	if (!is_ud && attr->send_sges > most_sges)
		return FAIL(EINVAL, "this transport takes at most %u buffers: lower send_sges",
			    most_sges);
	if (bytes > most)
		return FAIL(EINVAL,
			    "this transport's headers leave room for %u buffers or %u inline "
			    "bytes: lower send_sges and inline_bytes",
			    (most - header) / HW_SEGMENT_BYTES,
			    most - header - HCA_INLINE_LENGTH_BYTES);
	/* Whether a card's SEND_ENABLE counts WQEs or blocks is not public, so they must agree. */
	if ((attr->flags & SLUICE_QP_MANAGED_SEND) != 0 &&
	    (bytes > HW_BLOCK_BYTES || has_key_operations(attr)) && !core->is_software)
		return FAIL(
			EOPNOTSUPP,
			"a managed send queue of %s takes only requests of 64 bytes: give "
			"RC or UC, at most 2 send_sges and 28 inline_bytes, and no key operations",
			core->name);
	size->wqe_blocks = (bytes + HW_BLOCK_BYTES - 1) / HW_BLOCK_BYTES;
	attr->inline_bytes = size->wqe_blocks * HW_BLOCK_BYTES - header - HCA_INLINE_LENGTH_BYTES;
	if (is_ud)
		attr->inline_bytes = RTE_MIN(attr->inline_bytes, longest_datagram(device, attr));
	if (has_key_operations(attr))
		size->wqe_blocks += HCA_INVALIDATE_BLOCKS;
	size->send_blocks = rte_align32pow2(attr->send_depth * size->wqe_blocks);
	if (size->send_blocks > device->attr.max_send_depth)
		return FAIL(EINVAL,
			    "%u requests of up to %u bytes do not fit in a send queue: give a "
			    "send_depth of at most %u, or lower send_sges and inline_bytes",
			    attr->send_depth, bytes,
			    device->attr.max_send_depth / size->wqe_blocks);
	size->recv_stride = rte_align32pow2(attr->recv_sges * HW_SEGMENT_BYTES);
	/* The send ring comes next, and must start on a block. */
	size->recv_entries =
		RTE_MAX(rte_align32pow2(attr->recv_depth), HW_BLOCK_BYTES / size->recv_stride);
	if (attr->srq != NULL || class_is_xrc(attr) || is_dc)
		size->recv_entries = attr->recv_sges = 0;
	attr->send_depth = size->send_blocks / size->wqe_blocks;
	attr->recv_depth = size->recv_entries;
	size->keeps_ends =
		(attr->flags & SLUICE_QP_MANAGED_SEND) != 0 || hca_ignores_overrun(attr->send_cq);
	return 0;
}

/* Hands the rings to the data path. */
static void lay_out_queues(const struct hca_verbs *verbs, struct hca_qp *qp,
			   const struct sluice_qp_attr *attr, const struct geometry *size)
{
	const struct hca_core *core = verbs->core;
	const struct sluice_device_attr *device = &qp->public.pd->device->attr;
	struct hw_qp_record *record = qp->memory.record.address;
	bool is_ud = attr->transport == SLUICE_TRANSPORT_UD;
	enum hca_lock_mode mode =
		hca_lock_mode(attr->flags & SLUICE_QP_SINGLE_THREADED, verbs->thread_checks);

	qp->sq = (struct hca_sq){
		.wq.refusal = size->send_blocks != 0 ? -ENOTCONN : -EOPNOTSUPP,
		.inline_bytes = attr->inline_bytes,
		.block_mask = size->send_blocks - 1,
		.longest_buffer = RTE_MIN(device->max_message_bytes, HW_DATA_INLINE - 1),
		.qpn_word = qp->public.number << 8,
		.longest_message = is_ud ? longest_datagram(qp->public.pd->device, attr)
					 : device->max_message_bytes,
		.ring = RTE_PTR_ADD(qp->memory.ring.address,
				    size->recv_entries * size->recv_stride),
		.slots = (struct send_slot *)(qp + 1),
		.record = &record->send,
		.uar = core->shares[attr->send_cq->attr.share].uar,
		.sges = attr->send_sges,
		.largest_wqe_blocks = size->wqe_blocks,
		.umr_sets_atomic = (device->capabilities & SLUICE_CAP_ATOMIC) != 0 &&
				   !HCA_CAP(core, umr_modify_atomic_disabled),
	};
	/* As mlx5_get_umr_fence() in Linux's ib/main.c. */
	if (HCA_CAP(core, umr_fence) != UMR_FENCE_NONE)
		qp->sq.register_fence = HCA_CAP(core, umr_fence) == UMR_FENCE_SMALL
						? HW_WQE_FENCE_SMALL
						: HW_WQE_FENCE_STRONG;
	qp->rq = (struct hca_rq){
		.wq.refusal = size->recv_entries != 0 ? -ENOTCONN : -EOPNOTSUPP,
		.mask = size->recv_entries - 1,
		.sges = attr->recv_sges,
		.log_stride = rte_log2_u32(size->recv_stride),
		.ring = qp->memory.ring.address,
		.ids = (uint64_t *)(qp->sq.slots + size->send_blocks),
		.record = &record->receive,
	};
	if (size->keeps_ends)
		qp->sq.ends = (uint16_t *)(qp->rq.ids + size->recv_entries);
	if (!is_ud && attr->srq == NULL && attr->xrcd == NULL &&
	    !hca_ignores_overrun(attr->send_cq) && !hca_ignores_overrun(attr->recv_cq)) {
		qp->plain_cqs[0] = attr->send_cq;
		qp->plain_cqs[1] = attr->recv_cq;
	}
	hca_send_init(qp, mode);
	hca_receive_init(qp, mode);
}

static int create_on_device(struct hca_core *core, struct hca_qp *qp,
			    const struct sluice_qp_attr *attr, const struct geometry *size)
{
	uint8_t in[HW_SIZE(create_qp_in)] = { 0 };
	uint8_t *context = HW_AT(create_qp_in, in, qpc);
	bool is_wide = attr->inline_receive_bytes > HW_CQE_INLINE_BYTES;

	hca_qp_describe_owners(context, qp->public.pd, attr);
	HW_SET(qpc, context, uar_page, core->shares[attr->send_cq->attr.share].uar_number);
	HW_SET(qpc, context, block_lb_mc, (attr->flags & SLUICE_QP_BLOCK_MULTICAST_LOOPBACK) != 0);
	HW_SET(qpc, context, fre, has_key_operations(attr));
	HW_SET(qpc, context, cd_master, (attr->flags & SLUICE_QP_CROSS_CHANNEL) != 0);
	HW_SET(qpc, context, cd_slave_send, (attr->flags & SLUICE_QP_MANAGED_SEND) != 0);
	HW_SET(qpc, context, cd_slave_receive, (attr->flags & SLUICE_QP_MANAGED_RECV) != 0);
	if (size->recv_entries != 0) {
		HW_SET(qpc, context, rq_type, HW_RQ_OWN);
		HW_SET(qpc, context, log_rq_size, rte_log2_u32(size->recv_entries));
		HW_SET(qpc, context, log_rq_stride,
		       rte_log2_u32(size->recv_stride / HW_SEGMENT_BYTES));
	}
	if (attr->inline_receive_bytes != 0 && attr->transport != SLUICE_TRANSPORT_DC_INITIATOR)
		HW_SET(qpc, context, cs_res, is_wide ? HW_INLINE_RECEIVE_64 : HW_INLINE_RECEIVE_32);
	if (attr->inline_receive_bytes != 0 && attr->transport != SLUICE_TRANSPORT_UC)
		HW_SET(qpc, context, cs_req, is_wide ? HW_INLINE_REPLY_64 : HW_INLINE_REPLY_32);
	HW_SET(qpc, context, no_sq, size->send_blocks == 0);
	HW_SET(qpc, context, log_sq_size, rte_log2_u32(size->send_blocks));
	HW_SET(qpc, context, dbr_addr, qp->memory.record.iova);
	HW_SET(qpc, context, ts_format, hca_timestamp_format(HCA_ROCE_CAP(core, qp_ts_format)));
	if (HCA_CAP(core, cqe_version) == 1)
		HW_SET(qpc, context, user_index, HCA_NO_USER_INDEX);
	return hca_create_queue(core, HW_CMD_CREATE_QP, in, sizeof(in), &qp->memory.ring,
				&qp->public.number);
}

int hca_qp_create(struct sluice_pd *pd, struct sluice_qp_attr *attr, struct sluice_qp **result)
{
	struct hca_verbs *verbs = hca_verbs_of(pd->device);
	struct hca_core *core = verbs->core;
	struct geometry size = { 0 };
	int error = choose_geometry(pd->device, attr, &size);

	if (error != 0)
		return error;
	struct hca_qp *qp = allocate_cache_lines(
		sizeof(*qp) + size.send_blocks * sizeof(*qp->sq.slots) +
		size.recv_entries * sizeof(*qp->rq.ids) +
		(size.keeps_ends ? size.send_blocks * sizeof(*qp->sq.ends) : 0));

	if (qp == NULL)
		return FAIL(ENOMEM, "no memory for a QP");
	qp->public.pd = pd;
	qp->public.attr = *attr;
	uint32_t bytes = size.recv_entries * size.recv_stride + size.send_blocks * HW_BLOCK_BYTES;

	error = hca_queue_memory_alloc(&core->dma, bytes, &qp->memory);
	if (error == 0 && (class_is_xrc(attr) || attr->transport == SLUICE_TRANSPORT_DC_INITIATOR))
		error = hca_placeholders_create(pd->device);
	if (error == 0 && !hca_is_dc_target(attr))
		error = create_on_device(core, qp, attr, &size);
	if (error == 0 && !hca_is_dc_target(attr))
		error = hca_object_add(core, &verbs->qps, qp->public.number, qp, HW_CMD_DESTROY_QP);
	if (error != 0) {
		hca_queue_memory_free(&core->dma, &qp->memory);
		free(qp);
		return error;
	}
	lay_out_queues(verbs, qp, attr, &size);
	*result = &qp->public;
	return 0;
}

void hca_qp_purge(struct sluice_qp *public)
{
	struct hca_qp *qp = hca_qp_of(public);

	hca_cq_clean(hca_cq_of(public->attr.send_cq), qp, NULL);
	if (public->attr.recv_cq != public->attr.send_cq)
		hca_cq_clean(hca_cq_of(public->attr.recv_cq), qp, NULL);
	/* The queues are closed, but a poster may have come in just before. */
	hca_lock_wait(&qp->sq.lock);
	/* Or an old slot would pass for a request that is yet to complete. */
	if (qp->sq.wq.posted != 0 || qp->sq.next_block != 0)
		memset(qp->sq.slots, 0, (qp->sq.block_mask + 1) * sizeof(*qp->sq.slots));
	qp->sq.wq.posted = qp->sq.wq.completed = qp->sq.next_block = qp->sq.retired_block = 0;
	qp->sq.held_status = SLUICE_SUCCESS;
	*qp->sq.record = 0;
	hca_lock_leave(&qp->sq.lock, 0);
	hca_lock_wait(&qp->rq.lock);
	qp->rq.wq.posted = qp->rq.wq.completed = 0;
	*qp->rq.record = 0;
	hca_lock_leave(&qp->rq.lock, 0);
}

int hca_qp_destroy(struct sluice_qp *qp)
{
	struct hca_verbs *verbs = hca_verbs_of(qp->pd->device);
	bool is_target = hca_is_dc_target(&qp->attr);
	int error = is_target ? hca_dc_target_release(hca_qp_of(qp))
			      : hca_release(verbs->core, HW_CMD_DESTROY_QP, qp->number);

	if (error != 0)
		return error;
	if (!is_target)
		hca_object_remove(verbs->core, &verbs->qps, qp->number);
	class_drop_events(qp->pd->device, &qp->events);
	hca_queue_memory_free(&verbs->core->dma, &hca_qp_of(qp)->memory);
	free(qp);
	return 0;
}
