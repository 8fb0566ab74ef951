/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and destroying the Ethernet queues. */
#include "ethernet.h"

#include <rte_bitops.h>

enum { INLINE_MODE_OF_VPORT = 1 };
enum { TIMESTAMP_DEVICE_DEFAULT = 1 };

static int allocate_domain(struct hca_frames *frames)
{
	return hca_order(frames->hca, HW_CMD_ALLOC_TRANSPORT_DOMAIN, NULL, 0,
			 &frames->transport_domain);
}

static void free_domain(struct hca_frames *frames)
{
	hca_release(frames->hca, HW_CMD_DEALLOC_TRANSPORT_DOMAIN, frames->transport_domain);
}

static int create_tis(struct hca_frames *frames)
{
	uint8_t in[HW_SIZE(create_tis_in)] = { 0 };

	HW_SET(tisc, HW_AT(create_tis_in, in, ctx), transport_domain, frames->transport_domain);
	return hca_order(frames->hca, HW_CMD_CREATE_TIS, in, sizeof(in), &frames->tis);
}

static void destroy_tis(struct hca_frames *frames)
{
	hca_release(frames->hca, HW_CMD_DESTROY_TIS, frames->tis);
}

/* Allocates a ring, and describes it in wq. */
static int make_ring(struct hca_frames *frames, struct ethernet_queue *queue, uint32_t entries,
		     uint32_t stride, uint8_t *wq)
{
	struct dma_pool *pool = &frames->hca->dma;
	int error = hca_dma_alloc(pool, (size_t)entries * stride, &queue->ring);

	if (error == 0)
		error = hca_dma_alloc(pool, sizeof(struct hw_qp_record), &queue->record);
	HW_SET(wq, wq, wq_type, HW_WQ_CYCLIC);
	HW_SET(wq, wq, pd, hca_pd_number(frames->public.parts.pd));
	HW_SET(wq, wq, dbr_addr, queue->record.iova);
	HW_SET(wq, wq, log_wq_stride, rte_log2_u32(stride));
	HW_SET(wq, wq, log_wq_sz, rte_log2_u32(entries));
	return error;
}

/* Some devices want the SQ to repeat how much of a frame their e-switch must find in the WQE. */
static int set_inline_mode(struct hca *hca, uint8_t *context)
{
	uint8_t caps[HW_SIZE(query_hca_cap_out)];
	uint8_t vport[HW_SIZE(query_nic_vport_context_out)];
	int error = hca_query(hca, HW_CMD_QUERY_HCA_CAP, HW_CAP_ETHERNET << 1 | HW_CAP_CURRENT,
			      caps, sizeof(caps));

	if (error != 0 ||
	    HW_GET(per_protocol_networking_offload_caps, HW_AT(query_hca_cap_out, caps, capability),
		   wqe_inline_mode) != INLINE_MODE_OF_VPORT)
		return error;
	error = hca_query(hca, HW_CMD_QUERY_NIC_VPORT_CONTEXT, 0, vport, sizeof(vport));
	HW_SET(sqc, context, min_wqe_inline_mode,
	       HW_GET(nic_vport_context,
		      HW_AT(query_nic_vport_context_out, vport, nic_vport_context),
		      min_wqe_inline_mode));
	return error;
}

static int create_sq(struct hca_frames *frames)
{
	const struct frames_parts *parts = &frames->public.parts;
	struct hca *hca = frames->hca;
	uint8_t in[HW_SIZE(create_sq_in)] = { 0 };
	uint8_t *context = HW_AT(create_sq_in, in, ctx);
	uint8_t *wq = HW_AT(sqc, context, wq);
	int error = set_inline_mode(hca, context);

	if (error == 0)
		error = make_ring(frames, &frames->sq, parts->depth * ETHERNET_SEND_BLOCKS,
				  HW_BLOCK_BYTES, wq);
	if (error != 0)
		return error;
	HW_SET(wq, wq, uar_page, hca->shares[parts->send_cq->attr.share].uar_number);
	HW_SET(sqc, context, flush_in_error_en, 1);
	HW_SET(sqc, context, ts_format, TIMESTAMP_DEVICE_DEFAULT);
	HW_SET(sqc, context, cqn, hca_cq_of(parts->send_cq)->number);
	HW_SET(sqc, context, tis_lst_sz, 1);
	HW_SET(sqc, context, tis_num_0, frames->tis);
	return hca_create_queue(hca, HW_CMD_CREATE_SQ, in, sizeof(in), &frames->sq.ring,
				&frames->sq.number);
}

static void destroy_sq(struct hca_frames *frames)
{
	hca_release(frames->hca, HW_CMD_DESTROY_SQ, frames->sq.number);
}

static int start_sq(struct hca_frames *frames)
{
	uint8_t in[HW_SIZE(modify_sq_in)] = { 0 };

	HW_SET(cmd_in, in, object, frames->sq.number);
	HW_SET(modify_sq_in, in, sq_state, HW_WQ_RESET);
	HW_SET(sqc, HW_AT(modify_sq_in, in, ctx), state, HW_WQ_READY);
	return hca_order(frames->hca, HW_CMD_MODIFY_SQ, in, sizeof(in), NULL);
}

static int create_rq(struct hca_frames *frames)
{
	const struct frames_parts *parts = &frames->public.parts;
	uint8_t in[HW_SIZE(create_rq_in)] = { 0 };
	uint8_t *context = HW_AT(create_rq_in, in, ctx);
	int error = make_ring(frames, &frames->rq, parts->depth, HW_SEGMENT_BYTES,
			      HW_AT(rqc, context, wq));

	if (error != 0)
		return error;
	HW_SET(rqc, context, vsd, 1); /* leave VLAN tags in */
	HW_SET(rqc, context, flush_in_error_en, 1);
	HW_SET(rqc, context, ts_format, TIMESTAMP_DEVICE_DEFAULT);
	HW_SET(rqc, context, cqn, hca_cq_of(parts->recv_cq)->number);
	return hca_create_queue(frames->hca, HW_CMD_CREATE_RQ, in, sizeof(in), &frames->rq.ring,
				&frames->rq.number);
}

static void destroy_rq(struct hca_frames *frames)
{
	hca_release(frames->hca, HW_CMD_DESTROY_RQ, frames->rq.number);
}

static int start_rq(struct hca_frames *frames)
{
	uint8_t in[HW_SIZE(modify_rq_in)] = { 0 };

	HW_SET(cmd_in, in, object, frames->rq.number);
	HW_SET(modify_rq_in, in, rq_state, HW_WQ_RESET);
	HW_SET(rqc, HW_AT(modify_rq_in, in, ctx), state, HW_WQ_READY);
	int error = hca_order(frames->hca, HW_CMD_MODIFY_RQ, in, sizeof(in), NULL);

	if (error == 0)
		hca_frames_fill_receives(frames);
	return error;
}

static int create_tir(struct hca_frames *frames)
{
	uint8_t in[HW_SIZE(create_tir_in)] = { 0 };
	uint8_t *context = HW_AT(create_tir_in, in, ctx);

	HW_SET(tirc, context, disp_type, HW_TIR_DIRECT);
	HW_SET(tirc, context, inline_rqn, frames->rq.number);
	HW_SET(tirc, context, self_lb_block, HW_TIR_BLOCK_OWN_UNICAST | HW_TIR_BLOCK_OWN_MULTICAST);
	HW_SET(tirc, context, transport_domain, frames->transport_domain);
	return hca_order(frames->hca, HW_CMD_CREATE_TIR, in, sizeof(in), &frames->tir);
}

static void destroy_tir(struct hca_frames *frames)
{
	hca_release(frames->hca, HW_CMD_DESTROY_TIR, frames->tir);
}

static const struct {
	int (*enter)(struct hca_frames *frames);
	void (*leave)(struct hca_frames *frames);
} steps[] = {
	{ allocate_domain, free_domain }, { create_tis, destroy_tis },
	{ create_sq, destroy_sq },        { start_sq, NULL },
	{ create_rq, destroy_rq },        { start_rq, NULL },
	{ create_tir, destroy_tir },      { hca_steering_start, hca_steering_stop },
};

int hca_frames_open(const struct frames_parts *parts, struct sluice_frames **result)
{
	struct hca *hca = hca_of(parts->pd->device);

	if (!HCA_CAP(hca, eth_net_offloads) || !HCA_CAP(hca, nic_flow_table))
		return FAIL(EOPNOTSUPP, "%s has no Ethernet queues: connect its QPs by hand",
			    hca->public.attr.name);
	struct hca_frames *frames = hca_alloc_lines(sizeof(*frames));

	if (frames == NULL)
		return FAIL(ENOMEM, "no memory for Ethernet queues");
	frames->public.parts = *parts;
	frames->hca = hca;
	frames->sq.buffers = parts->buffers;
	frames->rq.buffers = parts->buffers + (size_t)parts->depth * parts->buffer_bytes;
	for (; frames->steps_up < RTE_DIM(steps); frames->steps_up++) {
		int error = steps[frames->steps_up].enter(frames);

		if (error != 0) {
			hca_frames_close(&frames->public);
			return error;
		}
	}
	*result = &frames->public;
	return 0;
}

void hca_frames_close(struct sluice_frames *public)
{
	struct hca_frames *frames = (struct hca_frames *)public;
	struct dma_pool *pool = &frames->hca->dma;

	while (frames->steps_up-- > 0) {
		if (steps[frames->steps_up].leave != NULL)
			steps[frames->steps_up].leave(frames);
	}
	hca_dma_free(pool, &frames->sq.ring);
	hca_dma_free(pool, &frames->sq.record);
	hca_dma_free(pool, &frames->rq.ring);
	hca_dma_free(pool, &frames->rq.record);
	free(frames);
}
