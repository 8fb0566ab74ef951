/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Making, starting, stopping and destroying SQs and RQs. The commands are those of
 * mlx5e_create_sq() and mlx5e_create_rq() in Linux's core/en_main.c.
 */
#include <rte_bitops.h>

#include "cache_lines.h"
#include "hca_cqe.h"
#include "hca_ethernet.h"

/* Ethernet, a tag, IPv6 and TCP, and a little more. */
#define ALL_HEADERS_BYTES 82u
/* The largest WQE fits the smallest ring. */
#define LEAST_BLOCKS 16u

static struct hca_core *core_of(const struct hca_ethq *queue)
{
	return hca_ethernet_of(queue->public.device)->core;
}

static bool sends(const struct hca_ethq *queue)
{
	return queue->public.attr.pool == NULL;
}

/* Makes what all queues have in common. */
static int create_tis(struct hca_ethernet *ethernet)
{
	struct hca_core *core = ethernet->core;
	uint8_t vport[HW_SIZE(query_nic_vport_context_out)];
	uint8_t in[HW_SIZE(create_tis_in)] = { 0 };
	uint32_t mode = HCA_ETHERNET_CAP(core, wqe_inline_mode);
	int error;

	/*
	 * The e-switch of some cards steers a frame by what it finds in the WQE. The modes are
	 * those of mlx5_query_min_inline() in Linux's core/vport.c.
	 */
	ethernet->least_inline = mode == HW_INLINE_L2 ? ETHERNET_HEADER_BYTES : 0;
	if (mode == HW_INLINE_AS_VPORT) {
		error = hca_query(core, HW_CMD_QUERY_NIC_VPORT_CONTEXT, 0, vport, sizeof(vport));
		if (error != 0)
			return error;
		mode = HW_GET(nic_vport_context,
			      HW_AT(query_nic_vport_context_out, vport, nic_vport_context),
			      min_wqe_inline_mode);
		ethernet->inline_mode = mode;
		if (mode != HW_VPORT_INLINE_NONE)
			ethernet->least_inline = mode == HW_VPORT_INLINE_L2 ? ETHERNET_HEADER_BYTES
									    : ALL_HEADERS_BYTES;
	}
	/* Such a card finds the DSCP there too: see mlx5e_set_trust_state() in core/en_dcbnl.c. */
	if (core->port.trusts_dscp && ethernet->least_inline == ETHERNET_HEADER_BYTES) {
		ethernet->least_inline = ALL_HEADERS_BYTES;
		if (ethernet->inline_mode == HW_VPORT_INLINE_L2)
			ethernet->inline_mode = HW_VPORT_INLINE_IP;
	}
	error = hca_command_in(core, HW_CMD_ALLOC_TRANSPORT_DOMAIN, NULL, 0,
			       &ethernet->transport_domain);
	if (error != 0)
		return error;
	HW_SET(tisc, HW_AT(create_tis_in, in, ctx), transport_domain, ethernet->transport_domain);
	error = hca_command_in(core, HW_CMD_CREATE_TIS, in, sizeof(in), &ethernet->tis);
	if (error != 0)
		hca_release(core, HW_CMD_DEALLOC_TRANSPORT_DOMAIN, ethernet->transport_domain);
	ethernet->has_tis = error == 0;
	return error;
}

void hca_ethernet_close(struct hca_ethernet *ethernet)
{
	if (!ethernet->has_tis)
		return;
	hca_release(ethernet->core, HW_CMD_DESTROY_TIS, ethernet->tis);
	hca_release(ethernet->core, HW_CMD_DEALLOC_TRANSPORT_DOMAIN, ethernet->transport_domain);
}

/* Allocates a ring, and describes it in wq. */
static int make_ring(struct hca_ethq *queue, uint32_t entries, uint32_t stride, uint32_t mbufs,
		     uint8_t *wq)
{
	queue->mbufs = allocate_cache_lines(mbufs * sizeof(struct rte_mbuf *));
	if (queue->mbufs == NULL)
		return FAIL(ENOMEM, "no memory for a queue of %u mbufs", mbufs);
	int error = hca_queue_memory_alloc(&core_of(queue)->dma, (size_t)entries * stride,
					   &queue->memory);

	HW_SET(wq, wq, wq_type, HW_WQ_CYCLIC);
	HW_SET(wq, wq, pd, queue->public.pd->number);
	HW_SET(wq, wq, dbr_addr, queue->memory.record.iova);
	HW_SET(wq, wq, log_wq_stride, rte_log2_u32(stride));
	HW_SET(wq, wq, log_wq_sz, rte_log2_u32(entries));
	return error;
}

static int create_sq(const struct hca_ethernet *ethernet, struct hca_ethq *queue)
{
	const struct sluice_ethq_attr *attr = &queue->public.attr;
	struct hca_core *core = core_of(queue);
	uint8_t in[HW_SIZE(create_sq_in)] = { 0 };
	uint8_t *context = HW_AT(create_sq_in, in, ctx);
	uint8_t *wq = HW_AT(sqc, context, wq);
	uint32_t blocks = attr->depth << (ethernet->least_inline > ETHERNET_HEADER_BYTES);

	blocks = RTE_MAX(blocks, LEAST_BLOCKS);
	queue->sender.block_mask = blocks - 1;
	queue->sender.ends = allocate_cache_lines(blocks * sizeof(struct ethernet_wqe_end));
	if (queue->sender.ends == NULL)
		return FAIL(ENOMEM, "no memory for a queue of %u frames", attr->depth);
	int error = make_ring(queue, blocks, HW_BLOCK_BYTES, attr->depth, wq);

	if (error != 0)
		return error;
	queue->sender.least_inline = ethernet->least_inline;
	hca_ethq_init_sender(queue, HCA_ETHERNET_CAP(core, csum_cap),
			     HCA_ETHERNET_CAP(core, max_lso_cap));
	HW_SET(wq, wq, uar_page, core->shares[attr->share].uar_number);
	HW_SET(sqc, context, min_wqe_inline_mode, ethernet->inline_mode);
	HW_SET(sqc, context, flush_in_error_en, 1);
	HW_SET(sqc, context, ts_format, hca_timestamp_format(HCA_CAP(core, sq_ts_format)));
	HW_SET(sqc, context, cqn, queue->cq->number);
	HW_SET(sqc, context, tis_lst_sz, 1);
	HW_SET(sqc, context, tis_num_0, ethernet->tis);
	return hca_create_queue(core, HW_CMD_CREATE_SQ, in, sizeof(in), &queue->memory.ring,
				&queue->number);
}

static int create_rq(struct hca_ethq *queue)
{
	const struct sluice_ethq_attr *attr = &queue->public.attr;
	struct hca_core *core = core_of(queue);
	uint8_t in[HW_SIZE(create_rq_in)] = { 0 };
	uint8_t *context = HW_AT(create_rq_in, in, ctx);
	struct ethernet_receiver *receiver = &queue->receiver;
	uint32_t room = rte_pktmbuf_data_room_size(attr->pool);
	uint32_t most = HCA_CAP(core, max_wqe_sz_rq) / HW_SEGMENT_BYTES;

	if (room <= RTE_PKTMBUF_HEADROOM)
		return FAIL(EINVAL, "the mbufs of pool %s have no room for data", attr->pool->name);
	receiver->buffer_bytes = room - RTE_PKTMBUF_HEADROOM;
	/* Enough buffers in each WQE for the longest frame, if it may be scattered. */
	while ((attr->flags & SLUICE_ETHQ_SCATTER) && 2u << receiver->log_buffers <= most &&
	       receiver->buffer_bytes << receiver->log_buffers < attr->mtu + ETHERNET_HEADER_BYTES)
		receiver->log_buffers++;
	int error = hca_ethq_set_mtu(&queue->public, attr->mtu);

	if (error == 0)
		error = make_ring(queue, attr->depth, HW_SEGMENT_BYTES << receiver->log_buffers,
				  attr->depth << receiver->log_buffers, HW_AT(rqc, context, wq));
	if (error != 0)
		return error;
	hca_ethq_init_receiver(queue);
	HW_SET(rqc, context, vsd, !(attr->flags & SLUICE_ETHQ_STRIP_VLAN));
	HW_SET(rqc, context, flush_in_error_en, 1);
	HW_SET(rqc, context, ts_format, hca_timestamp_format(HCA_CAP(core, rq_ts_format)));
	HW_SET(rqc, context, cqn, queue->cq->number);
	HW_SET(rqc, context, counter_set_id, core->counter_set);
	return hca_create_queue(core, HW_CMD_CREATE_RQ, in, sizeof(in), &queue->memory.ring,
				&queue->number);
}

void hca_ethq_free(struct sluice_ethq *public)
{
	struct hca_ethq *queue = hca_ethq_of(public);

	LIST_REMOVE(queue, link);
	hca_queue_memory_free(&core_of(queue)->dma, &queue->memory);
	if (sends(queue))
		free(queue->sender.ends);
	free(queue->mbufs);
	free(queue);
}

int hca_ethq_create(const struct sluice_ethq *parts, struct sluice_ethq **result)
{
	struct hca_ethernet *ethernet = hca_ethernet_of(parts->device);
	struct hca_ethq *queue = allocate_cache_lines(sizeof(*queue));

	if (queue == NULL)
		return FAIL(ENOMEM, "no memory for an Ethernet queue");
	queue->public = *parts;
	queue->cq = hca_cq_of(parts->cq);
	queue->mask = parts->attr.depth - 1;
	queue->lkey = htobe32(parts->pd->lkey);
	LIST_INSERT_HEAD(&ethernet->queues, queue, link);
	int error = ethernet->has_tis ? 0 : create_tis(ethernet);

	if (error == 0)
		error = sends(queue) ? create_sq(ethernet, queue) : create_rq(queue);
	if (error != 0)
		hca_ethq_free(&queue->public);
	else
		*result = &queue->public;
	return error;
}

int hca_ethq_release(struct sluice_ethq *public)
{
	struct hca_ethq *queue = hca_ethq_of(public);

	return hca_release(core_of(queue), sends(queue) ? HW_CMD_DESTROY_SQ : HW_CMD_DESTROY_RQ,
			   queue->number);
}

/* An SQ's commands and context have these fields where an RQ's do. */
static int query_state(struct hca_ethq *queue)
{
	uint8_t out[HW_SIZE(query_rq_out)];
	int error =
		hca_query_object(core_of(queue), sends(queue) ? HW_CMD_QUERY_SQ : HW_CMD_QUERY_RQ,
				 queue->number, out, sizeof(out));

	return error != 0 ? error : (int)HW_GET(rqc, HW_AT(query_rq_out, out, rq_context), state);
}

static int modify(struct hca_ethq *queue, uint8_t from, uint8_t to)
{
	uint8_t in[HW_SIZE(modify_rq_in)] = { 0 };
	uint8_t *context = HW_AT(modify_rq_in, in, ctx);

	HW_SET(cmd_in, in, object, queue->number);
	HW_SET(modify_rq_in, in, rq_state, from);
	HW_SET(rqc, context, state, to);
	if (from == HW_WQ_READY && to == HW_WQ_READY) {
		HW_SET(modify_rq_in, in, modify_bitmask, HW_MODIFY_RQ_KEEP_VLAN);
		HW_SET(rqc, context, vsd, !(queue->public.attr.flags & SLUICE_ETHQ_STRIP_VLAN));
	}
	return hca_command_in(core_of(queue), sends(queue) ? HW_CMD_MODIFY_SQ : HW_CMD_MODIFY_RQ,
			      in, sizeof(in), NULL);
}

int hca_ethq_move(struct hca_ethq *queue, uint8_t state)
{
	int from = query_state(queue);

	if (from < 0 || from == state)
		return RTE_MIN(from, 0);
	int error = modify(queue, from, state);

	/* It may have failed since it was asked. */
	if (error != 0 && from == HW_WQ_READY && query_state(queue) == HW_WQ_ERROR)
		error = state == HW_WQ_ERROR ? 0 : modify(queue, HW_WQ_ERROR, state);
	return error;
}

int hca_ethq_stop(struct sluice_ethq *public)
{
	struct hca_ethq *queue = hca_ethq_of(public);
	struct hca_core *core = core_of(queue);
	int error = core->failed ? 0 : hca_ethq_move(queue, HW_WQ_RESET);

	if (error != 0 && !core->failed)
		return error;
	hca_ethq_count(&public->stats.failures, public->refusal == -EIO);
	hca_ethq_refuse(queue, core->failed ? -ENODEV : -ENOTCONN);
	for (uint32_t waiting = count_waiting(queue->cq); waiting > 0; waiting--) {
		cursor_advance(queue->cq, &queue->cq->next);
		queue->cq->consumed++;
	}
	update_consumer_index(queue->cq);
	for (; public->completed != public->posted; public->completed++) {
		uint32_t log = sends(queue) ? 0 : queue->receiver.log_buffers;
		struct rte_mbuf **mbufs = &queue->mbufs[(public->completed & queue->mask) << log];

		if (sends(queue)) {
			hca_ethq_count(&public->stats.errors, 1);
			rte_pktmbuf_free(*mbufs);
		} else {
			rte_mempool_put_bulk(public->attr.pool, (void **)mbufs, 1u << log);
		}
	}
	/* The device counts from 0 again. */
	public->posted = 0;
	public->completed = 0;
	if (sends(queue)) {
		queue->sender.next_block = 0;
		queue->sender.completed_block = 0;
	}
	memset(queue->memory.record.address, 0, sizeof(struct hw_qp_record));
	return 0;
}

int hca_ethq_start(struct sluice_ethq *public)
{
	struct hca_ethq *queue = hca_ethq_of(public);
	int error = modify(queue, HW_WQ_RESET, HW_WQ_READY);

	/* Stripping can be changed only while it runs, and so before it has buffers. */
	if (error == 0 && !sends(queue) && HCA_ETHERNET_CAP(core_of(queue), vlan_cap))
		error = modify(queue, HW_WQ_READY, HW_WQ_READY);
	if (error == 0 && !sends(queue) && !hca_ethq_fill(queue))
		error = FAIL(ENOMEM,
			     "pool %s has too few mbufs: the queue needs %u, so give it a larger "
			     "pool or a smaller depth",
			     public->attr.pool->name,
			     public->attr.depth << queue->receiver.log_buffers);
	if (error != 0)
		hca_ethq_stop(public);
	else
		hca_ethq_refuse(queue, 0);
	return error;
}

int hca_ethq_strip_vlan(struct sluice_ethq *public, bool strip)
{
	struct hca_ethq *queue = hca_ethq_of(public);
	uint32_t before = public->attr.flags;

	/* Such a device never strips, and has not been asked to. */
	if (!HCA_ETHERNET_CAP(core_of(queue), vlan_cap))
		return 0;
	public->attr.flags &= ~SLUICE_ETHQ_STRIP_VLAN;
	public->attr.flags |= strip ? SLUICE_ETHQ_STRIP_VLAN : 0;
	int error = hca_ethq_refusal(queue) == 0 ? modify(queue, HW_WQ_READY, HW_WQ_READY) : 0;

	if (error != 0)
		queue->public.attr.flags = before;
	return error;
}

int hca_ethq_set_mtu(struct sluice_ethq *public, uint32_t mtu)
{
	struct ethernet_receiver *receiver = &hca_ethq_of(public)->receiver;
	uint32_t room = receiver->buffer_bytes << receiver->log_buffers;

	if (mtu + ETHERNET_HEADER_BYTES > room)
		return FAIL(EMSGSIZE,
			    "MTU %u needs %u bytes for a frame, and the queue has %u: make it with "
			    "larger mbufs, or with that MTU and scattering",
			    mtu, mtu + ETHERNET_HEADER_BYTES, room);
	__atomic_store_n(&receiver->longest, mtu + ETHERNET_HEADER_BYTES, __ATOMIC_RELAXED);
	return 0;
}
