/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting any request to any send queue. */
#include "wqe.h"

#define LARGEST_REQUEST_BYTES \
	((HW_SEGMENT_COUNT_MASK / HW_SEGMENTS_PER_BLOCK + HCA_INVALIDATE_BLOCKS) * HW_BLOCK_BYTES)
#define PLACEMENTS (SLUICE_PLACEMENT_VISIBILITY | SLUICE_PLACEMENT_PERSISTENCE)
#define CROSS_CHANNEL_OPCODES (HCA_OPCODE(WAIT) | HCA_OPCODE(SEND_ENABLE) | HCA_OPCODE(RECV_ENABLE))

static_assert((int)SLUICE_PLACEMENT_VISIBILITY == HW_FLUSH_VISIBILITY &&
		      (int)SLUICE_PLACEMENT_PERSISTENCE == HW_FLUSH_PERSISTENCE,
	      "placements go to the device as they are");

uint32_t hca_send_opcodes(const struct sluice_device_attr *device,
			  const struct sluice_qp_attr *attr)
{
	uint32_t opcodes = HCA_OPCODE(NOP) | HCA_OPCODE(SEND) | HCA_OPCODE(SEND_IMM);
	bool is_dc = class_is_dc(attr);
	bool has_keys = (attr->flags & SLUICE_QP_KEY_OPERATIONS) != 0;

	if (attr->transport == SLUICE_TRANSPORT_UD)
		return opcodes;
	opcodes |= HCA_OPCODE(WRITE) | HCA_OPCODE(WRITE_IMM) | (is_dc ? 0 : CROSS_CHANNEL_OPCODES);
	if (has_keys)
		opcodes |=
			HCA_OPCODE(LOCAL_INVALIDATE) | HCA_OPCODE(FAST_REGISTER) | HCA_OPCODE(BIND);
	if (attr->transport == SLUICE_TRANSPORT_UC)
		return opcodes;
	opcodes |= HCA_OPCODE(READ) | (has_keys ? HCA_OPCODE(READ_INVALIDATE) : 0);
	if ((device->capabilities & SLUICE_CAP_FAST_REGISTRATION) != 0)
		opcodes |= HCA_OPCODE(SEND_INVALIDATE);
	if ((device->capabilities & (is_dc ? SLUICE_CAP_DC_ATOMIC : SLUICE_CAP_ATOMIC)) != 0)
		opcodes |= HCA_OPCODE(COMPARE_SWAP) | HCA_OPCODE(FETCH_ADD);
	if (is_dc)
		return opcodes;
	if ((device->capabilities & SLUICE_CAP_FLUSH_VISIBILITY) != 0)
		opcodes |= HCA_OPCODE(FLUSH);
	if ((device->capabilities & SLUICE_CAP_ATOMIC_WRITE) != 0)
		opcodes |= HCA_OPCODE(ATOMIC_WRITE);
	return opcodes;
}

/* A QP reaches only what shares its UAR. */
static int check_reach(const struct sluice_qp *qp, const struct sluice_cq *cq)
{
	if ((qp->attr.flags & SLUICE_QP_CROSS_CHANNEL) == 0)
		return -EPERM;
	if (cq == NULL)
		return -EINVAL;
	if (cq->device != qp->pd->device || cq->attr.share != qp->attr.send_cq->attr.share)
		return -EXDEV;
	return 0;
}

static const struct gate *gate_to_enable(const struct sluice_send *request)
{
	const struct hca_qp *target = hca_qp_of(request->enable.qp);

	return request->opcode == SLUICE_OP_SEND_ENABLE ? &target->sq.gate : &target->rq.gate;
}

static int check_enable(const struct sluice_qp *qp, const struct sluice_send *request)
{
	const struct sluice_qp *target = request->enable.qp;
	uint32_t managed = request->opcode == SLUICE_OP_SEND_ENABLE ? SLUICE_QP_MANAGED_SEND
								    : SLUICE_QP_MANAGED_RECV;
	int error = check_reach(qp, target != NULL ? target->attr.send_cq : NULL);

	if (error != 0)
		return error;
	if (target == NULL || (target->attr.flags & managed) == 0)
		return -ENXIO;
	uint16_t behind = hca_gate_posted(gate_to_enable(request)) - request->enable.count;

	return behind <= HCA_HALF_OF_COUNTER ? 0 : -ERANGE;
}

static int check_bare(const struct sluice_qp *qp, const struct sluice_send *request)
{
	if (request->sge_count != 0 || (request->flags & SLUICE_SEND_INLINE) != 0)
		return -EINVAL;
	switch (request->opcode) {
	case SLUICE_OP_FLUSH:
		if ((request->flush.placement & ~PLACEMENTS) != 0 ||
		    request->flush.selectivity > SLUICE_SELECT_REGION)
			return -EOPNOTSUPP;
		return request->flush.placement != 0 ? 0 : -EINVAL;
	case SLUICE_OP_WAIT:
		return check_reach(qp, request->wait.cq);
	case SLUICE_OP_SEND_ENABLE:
	case SLUICE_OP_RECV_ENABLE:
		return check_enable(qp, request);
	case SLUICE_OP_FAST_REGISTER:
		return hca_check_fast_register(qp, request);
	case SLUICE_OP_BIND:
		return hca_check_bind(qp, request);
	default:
		return 0;
	}
}

static int check_handle(const struct sluice_qp *qp, const struct sluice_ah *ah, bool is_dc_peer)
{
	if (ah == NULL || ah->is_dc_peer != is_dc_peer)
		return -EINVAL;
	return ah->pd == qp->pd ? 0 : -EXDEV;
}

static int check_destination(const struct sluice_qp *qp, const struct sluice_send *request)
{
	if (qp->attr.transport == SLUICE_TRANSPORT_DC_INITIATOR)
		return check_handle(qp, request->dc_peer, true);
	if (qp->attr.transport == SLUICE_TRANSPORT_XRC_INITIATOR)
		return request->remote_srq > HCA_NUMBER_MASK ? -EINVAL : 0;
	if (qp->attr.transport != SLUICE_TRANSPORT_UD)
		return 0;
	return request->datagram.qpn > HCA_NUMBER_MASK
		       ? -EINVAL
		       : check_handle(qp, request->datagram.ah, false);
}

/* Returns the length of the message. */
static __rte_always_inline int64_t check(const struct hca_qp *qp, const struct sluice_send *request)
{
	if (!is_offered(&qp->sq, request, RTE_DIM(operations)))
		return -EOPNOTSUPP;
	if ((operations[request->opcode].traits & IS_BARE) != 0)
		return check_bare(&qp->public, request);
	if (request->opcode == SLUICE_OP_READ_INVALIDATE && request->sge_count == 0)
		return -EINVAL;
	if (request->opcode == SLUICE_OP_ATOMIC_WRITE)
		return request->sge_count == 1 && request->sges->length == ATOMIC_BYTES
			       ? ATOMIC_BYTES
			       : -EINVAL;
	int error = check_destination(&qp->public, request);

	return error != 0 ? error : measure(&qp->sq, request);
}

int hca_check_send(const struct sluice_qp *qp, const struct sluice_send *request)
{
	int error = hca_gate_error(&hca_qp_of(qp)->sq.gate);

	return error != 0 ? error : (int)RTE_MIN(check(hca_qp_of(qp), request), 0);
}

/* What the transport puts after the control segment. Returns how many segments that is. */
static uint32_t put_transport(const struct hca_qp *qp, uint8_t *wqe,
			      const struct sluice_send *request)
{
	struct hw_address_vector *vector = (struct hw_address_vector *)(wqe + HW_SEGMENT_BYTES);

	if (qp->public.attr.transport == SLUICE_TRANSPORT_XRC_INITIATOR) {
		bool is_local = (HCA_OPCODE_BIT(request->opcode) &
				 (CROSS_CHANNEL_OPCODES | HCA_OPCODE(NOP))) != 0;

		*(struct hw_xrc_segment *)vector = (struct hw_xrc_segment){
			.srq = is_local ? 0 : htobe32(request->remote_srq & HCA_NUMBER_MASK)
		};
		return 1;
	}
	if (request->opcode == SLUICE_OP_NOP)
		return 0;
	if (qp->public.attr.transport == SLUICE_TRANSPORT_DC_INITIATOR) {
		*vector = ((const struct hca_ah *)request->dc_peer)->vector;
		return sizeof(*vector) / HW_SEGMENT_BYTES;
	}
	if (qp->public.attr.transport != SLUICE_TRANSPORT_UD)
		return 0;
	*vector = ((const struct hca_ah *)request->datagram.ah)->vector;
	vector->qkey = htobe32(request->datagram.qkey);
	vector->qpn = htobe32(request->datagram.qpn | HW_VECTOR_LONG_FORM);
	return sizeof(*vector) / HW_SEGMENT_BYTES;
}

static uint32_t put_wait_segment(uint8_t *body, uint32_t object, uint32_t index)
{
	*(struct hw_wait_segment *)(body + HW_SEGMENT_BYTES) =
		(struct hw_wait_segment){ .index = htobe32(index), .object = htobe32(object) };
	return 2;
}

/* Returns 0 for requests that are over: a card might take their count as a step backward. */
static uint32_t put_enable(uint8_t *body, const struct sluice_send *request)
{
	const struct hca_qp *target = hca_qp_of(request->enable.qp);
	const struct gate *gate = gate_to_enable(request);
	uint16_t count = request->enable.count;
	uint16_t posted = hca_gate_posted(gate);

	if ((uint16_t)(posted - count) >= (uint16_t)(posted - hca_gate_completed(gate)))
		return 0;
	if (request->opcode == SLUICE_OP_SEND_ENABLE)
		count = target->sq.ends[count & target->sq.block_mask];
	return put_wait_segment(body, target->public.number, count);
}

/*
 * What the opcode needs. Its first segment lies after the one at "body", which the count that is
 * returned includes. 0 asks for a NOP.
 */
static uint32_t put_body(uint8_t *body, const struct sluice_send *request, uint32_t length)
{
	uint32_t segments;

	switch (request->opcode) {
	case SLUICE_OP_FLUSH:
		segments = put_headers(body, request, SLUICE_OP_FLUSH);
		((struct hw_remote_segment *)body)[1].reserved = htobe32(request->flush.length);
		return segments;
	case SLUICE_OP_ATOMIC_WRITE:
		segments = put_headers(body, request, SLUICE_OP_ATOMIC_WRITE);
		return segments + put_inline(body + (size_t)segments * HW_SEGMENT_BYTES,
					     request->sges, 1, ATOMIC_BYTES);
	case SLUICE_OP_NOP:
		return 0;
	case SLUICE_OP_WAIT:
		return put_wait_segment(body, hca_cq_of(request->wait.cq)->number,
					(request->wait.count + request->wait.cq->growths - 1) &
						SLUICE_CQ_COUNT_MASK);
	case SLUICE_OP_SEND_ENABLE:
	case SLUICE_OP_RECV_ENABLE:
		return put_enable(body, request);
	default:
		return put_message(body, request, length);
	}
}

static void build_one(const struct hca_qp *qp, struct position *at, uint8_t *wqe,
		      const struct sluice_send *request, uint32_t length)
{
	struct hw_control_segment *control = (struct hw_control_segment *)wqe;
	uint32_t transport = put_transport(qp, wqe, request);
	uint32_t body = put_body(wqe + (size_t)transport * HW_SEGMENT_BYTES, request, length);

	put_control(&qp->sq, at, wqe, request, request->opcode, body != 0 ? transport + body : 1,
		    length);
	if (body == 0)
		control->index_opcode =
			(control->index_opcode & ~RTE_BE32(UINT8_MAX)) | RTE_BE32(HW_WQE_NOP);
	if (request->opcode == SLUICE_OP_FLUSH)
		control->immediate = htobe32(request->flush.placement |
					     (request->flush.selectivity == SLUICE_SELECT_REGION
						      ? HW_FLUSH_WHOLE_REGION
						      : 0));
}

static void build_umr(const struct hca_qp *qp, struct position *at, uint8_t *wqe,
		      const struct sluice_send *request)
{
	uint32_t key = request->invalidate_key;
	uint32_t segments;

	if (request->opcode == SLUICE_OP_FAST_REGISTER) {
		key = request->fast_register.mr->rkey;
		segments = hca_put_fast_register(&qp->public, wqe, request);
	} else if (request->opcode == SLUICE_OP_BIND) {
		key = request->bind.mw->rkey;
		segments = hca_put_bind(&qp->public, wqe, request);
	} else {
		segments = hca_put_invalidate(wqe, key);
	}
	put_control(&qp->sq, at, wqe, request, request->opcode, segments, 0);
	((struct hw_control_segment *)wqe)->immediate = htobe32(key);
}

/* No device has this opcode: a fenced invalidation follows the READ, and completes for both. */
static uint16_t add_invalidation(const struct hca_qp *qp, struct position *at, uint8_t *read,
				 uint16_t read_block, const struct sluice_send *request)
{
	struct sluice_send invalidate = { .opcode = SLUICE_OP_LOCAL_INVALIDATE,
					  .invalidate_key = request->sges->lkey,
					  .flags = request->flags | SLUICE_SEND_FENCE };
	struct send_slot *first = &qp->sq.slots[read_block & qp->sq.block_mask];
	uint16_t block = at->block;

	at->posted--;
	build_umr(qp, at, read + (size_t)(uint16_t)(block - read_block) * HW_BLOCK_BYTES,
		  &invalidate);
	qp->sq.slots[block & qp->sq.block_mask] = *first;
	first->opcode = HCA_FIRST_HALF;
	((struct hw_control_segment *)read)->flags &= ~HW_WQE_SIGNALED;
	return block;
}

/* The fence that SLUICE_SEND_FENCE sets includes the small one, and the strong one includes both.
 */
static void add_fence(uint8_t *wqe, uint8_t fence)
{
	struct hw_control_segment *control = (struct hw_control_segment *)wqe;

	if (fence == HW_WQE_FENCE_STRONG || (control->flags & HW_WQE_FENCE_MASK) == 0)
		control->flags = (control->flags & ~HW_WQE_FENCE_MASK) | fence;
}

/* Returns the block of the request's last WQE. */
static uint16_t build(struct hca_qp *qp, struct position *at, uint8_t *wqe,
		      const struct sluice_send *request, uint32_t length)
{
	bool is_umr = operations[request->opcode].wqe_opcode == HW_WQE_UMR;
	uint16_t block = at->block;

	if (unlikely(is_umr))
		build_umr(qp, at, wqe, request);
	else
		build_one(qp, at, wqe, request, length);
	if (unlikely(qp->sq.owes_fence))
		add_fence(wqe, HW_WQE_FENCE_SMALL);
	if (unlikely(request->opcode == SLUICE_OP_FAST_REGISTER))
		add_fence(wqe, qp->sq.register_fence);
	qp->sq.owes_fence = is_umr || request->opcode == SLUICE_OP_READ_INVALIDATE;
	return request->opcode == SLUICE_OP_READ_INVALIDATE
		       ? add_invalidation(qp, at, wqe, block, request)
		       : block;
}

/* The one place where a WQE may pass the end of the ring: it is built aside, and copied round. */
static __rte_noinline uint16_t build_wrapping(struct hca_qp *qp, struct position *at,
					      const struct sluice_send *request, uint32_t length)
{
	uint8_t aside[LARGEST_REQUEST_BYTES] __rte_aligned(16) = { 0 };
	uint16_t block = at->block;
	uint16_t last_block = build(qp, at, aside, request, length);

	for (const uint8_t *from = aside; block != at->block; from += HW_BLOCK_BYTES)
		memcpy(block_at(&qp->sq, block++), from, HW_BLOCK_BYTES);
	return last_block;
}

int hca_lockless_post_rest(struct send_queue *sq, const struct sluice_send *request,
			   const struct sluice_send *end, struct position at, uint16_t last_block)
{
	struct hca_qp *qp = container_of(sq, struct hca_qp, sq);
	int64_t length = 0;

	for (; request < end && (length = check(qp, request)) >= 0; request++) {
		if (unlikely(may_wrap(sq, at.block)))
			last_block = build_wrapping(qp, &at, request, length);
		else
			last_block = build(qp, &at, block_at(sq, at.block), request, length);
		if (sq->ends != NULL)
			sq->ends[at.posted & sq->block_mask] = at.block;
	}
	uint16_t built = at.posted - sq->gate.posted;

	if (built == 0)
		return (int)length;
	if ((qp->public.attr.flags & SLUICE_QP_MANAGED_SEND) == 0)
		return ring_doorbell(sq, at, block_at(sq, last_block), built);
	/* Neither the record nor the register: the enable stands for both. */
	sq->next_block = at.block;
	__atomic_store_n(&sq->gate.posted, at.posted, __ATOMIC_RELEASE);
	return built;
}

int hca_lockless_post_general(struct sluice_qp *qp, const struct sluice_send *requests,
			      uint16_t wanted)
{
	struct send_queue *sq = &hca_qp_of(qp)->sq;
	struct position at = { sq->next_block, sq->gate.posted };
	int count = admit(&sq->gate, wanted);

	if (unlikely(count <= 0))
		return refusal(&sq->gate, wanted);
	return hca_lockless_post_rest(sq, requests, requests + count, at, at.block);
}
