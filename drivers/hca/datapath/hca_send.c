/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Posting sends. A burst begins in the fast loop, at the end of this file, which knows only the
 * commonest requests. At the first other request it hands the rest of the burst to post_general().
 * The WQEs are those of _mlx5_post_send() in rdma-core's qp.c.
 */
#include "hca_datapath.h"
#include "hca_umr.h"
#include "hca_wqe.h"

#define ATOMIC_BYTES 8
/* In the first 8 bytes of a control segment, taken as one number. */
#define CONTROL_BLOCK_SHIFT 40
#define CONTROL_OPCODE_SHIFT 32
/* In its last 8, taken as a little-endian one. */
#define CONTROL_FLAGS_SHIFT 24
#define LARGEST_REQUEST_BYTES \
	((HW_SEGMENT_COUNT_MASK / HW_SEGMENTS_PER_BLOCK + HCA_INVALIDATE_BLOCKS) * HW_BLOCK_BYTES)
#define PLACEMENTS (SLUICE_PLACEMENT_VISIBILITY | SLUICE_PLACEMENT_PERSISTENCE)
#define CROSS_CHANNEL_OPCODES (HCA_OPCODE(WAIT) | HCA_OPCODE(SEND_ENABLE) | HCA_OPCODE(RECV_ENABLE))
/* The opcode, buffer count and flags of a request, as one number to compare. */
#define SHAPE(opcode, sges, flags) \
	((uint32_t)(opcode) | (uint32_t)(sges) << 8 | (uint32_t)(flags) << 16)
#define ANY_PLAIN_FLAGS SHAPE(0, 0, HCA_SEND_FLAGS & ~SLUICE_SEND_INLINE)
#define INLINE_ROOM(segments) ((segments)*HW_SEGMENT_BYTES - sizeof(rte_be32_t))

static_assert((int)SLUICE_PLACEMENT_VISIBILITY == HW_FLUSH_VISIBILITY &&
		      (int)SLUICE_PLACEMENT_PERSISTENCE == HW_FLUSH_PERSISTENCE,
	      "placements go to the device as they are");

/* The counts after the requests that a burst has built so far. */
struct position {
	uint16_t block;
	uint16_t posted;
};

/* Where one request goes. */
struct place {
	uint8_t *wqe;
	struct send_slot *slot;
	uint64_t control; /* its first 8 bytes, but for the opcode and the segment count */
	uint16_t posted;  /* with this request */
};

/* After so many more requests of one block each. */
static __rte_always_inline struct position position_after(const struct hca_sq *sq, int built)
{
	return (struct position){ sq->next_block + built, sq->wq.posted + built };
}

static __rte_always_inline struct place place_at(const struct hca_sq *sq, struct position at)
{
	return (struct place){ .wqe = block_at(sq, at.block),
			       .slot = &sq->slots[at.block & sq->block_mask],
			       .control = (uint64_t)at.block << CONTROL_BLOCK_SHIFT | sq->qpn_word,
			       .posted = at.posted + 1 };
}

/* Writes the control segment, and notes what the completion is to say. */
static __rte_always_inline void fill_place(const struct hca_sq *sq, struct place place,
					   const struct sluice_send *request, uint8_t opcode,
					   uint32_t segments, uint32_t length)
{
	uint64_t wqe_opcode = operations[opcode].wqe_opcode;
	uint8_t traits = operations[opcode].traits;
	rte_be64_t *control = (rte_be64_t *)place.wqe;

	place.slot->id = request->id;
	place.slot->length = (traits & FETCHES) != 0 ? length : 0;
	place.slot->posted = place.posted;
	place.slot->opcode = opcode;
	/* Each half is one store. The doorbell's load of the first would stall on two. */
	control[1] = htole64((uint64_t)sq->control_flags[request->flags] << CONTROL_FLAGS_SHIFT) |
		     htobe64((traits & HAS_IMM) != 0 ? request->imm : 0);
	control[0] =
		htobe64(place.control + segments) | htobe64(wqe_opcode << CONTROL_OPCODE_SHIFT);
}

/* The same for a WQE of any size, which may be built outside the ring. Returns what follows it. */
static __rte_always_inline struct position
put_control(const struct hca_sq *sq, struct position at, uint8_t *wqe,
	    const struct sluice_send *request, uint8_t opcode, uint32_t segments, uint32_t length)
{
	struct place place = place_at(sq, at);

	place.wqe = wqe;
	fill_place(sq, place, request, opcode, segments, length);
	at.block += (segments + HW_SEGMENTS_PER_BLOCK - 1) / HW_SEGMENTS_PER_BLOCK;
	at.posted++;
	return at;
}

/* Returns the segments that it took. */
static __rte_always_inline uint32_t put_inline(uint8_t *at, const struct sluice_sge *sges,
					       unsigned int count, uint32_t length)
{
	uint8_t *to = at + sizeof(rte_be32_t);

	if (length == 0)
		return 0;
	hw_store_be32(at, length | HW_DATA_INLINE);
	for (unsigned int i = 0; i < count; i++) {
		copy_inline(to, sges[i].address, sges[i].length);
		to += sges[i].length;
	}
	return (sizeof(rte_be32_t) + length + HW_SEGMENT_BYTES - 1) / HW_SEGMENT_BYTES;
}

/* The segments between the control segment and the data. Returns how many, with that one. */
static __rte_always_inline uint32_t put_headers(uint8_t *wqe, const struct sluice_send *request,
						uint8_t opcode)
{
	struct hw_remote_segment *remote = (struct hw_remote_segment *)(wqe + HW_SEGMENT_BYTES);
	struct hw_atomic_segment *operands = (struct hw_atomic_segment *)(remote + 1);

	if ((operations[opcode].traits & HAS_REMOTE) == 0)
		return 1;
	remote->address = htobe64(request->remote_address);
	hw_store_be32(&remote->rkey, request->rkey);
	remote->reserved = 0;
	if ((operations[opcode].traits & HAS_OPERANDS) == 0)
		return 2;
	operands->swap_or_add = htobe64(request->swap_or_add);
	operands->compare = opcode == SLUICE_OP_COMPARE_SWAP ? htobe64(request->compare) : 0;
	return 3;
}

/* Counts a burst, and hands it to the device. Gives back its last argument. */
static __rte_always_inline int publish(struct hca_sq *sq, struct position at,
				       const uint8_t *last_wqe, int result)
{
	rte_be64_t control = *(const rte_be64_t *)last_wqe;

	sq->next_block = at.block;
	__atomic_store_n(&sq->wq.posted, at.posted, __ATOMIC_RELAXED);
	return ring_doorbell(&sq->uar, sq->record, at.block, control, result);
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

static const struct hca_wq *queue_to_enable(const struct sluice_send *request)
{
	const struct hca_qp *target = hca_qp_of(request->enable.qp);

	return request->opcode == SLUICE_OP_SEND_ENABLE ? &target->sq.wq : &target->rq.wq;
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
	return hca_wq_has_posted(queue_to_enable(request), request->enable.count) ? 0 : -ERANGE;
}

static bool has_one_word(const struct sluice_send *request)
{
	return request->sge_count == 1 && request->sges->length == ATOMIC_BYTES;
}

static int check_special(const struct sluice_qp *qp, const struct sluice_send *request)
{
	if (request->opcode == SLUICE_OP_ATOMIC_WRITE)
		return has_one_word(request) ? 0 : -EINVAL;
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

static int check_destination(const struct sluice_qp *qp, const struct sluice_send *request)
{
	bool is_dc = qp->attr.transport == SLUICE_TRANSPORT_DC_INITIATOR;
	const struct sluice_ah *ah = is_dc ? request->dc_peer : request->datagram.ah;

	if (qp->attr.transport == SLUICE_TRANSPORT_XRC_INITIATOR)
		return request->remote_srq > HCA_NUMBER_MASK ? -EINVAL : 0;
	if ((!is_dc && request->datagram.qpn > HCA_NUMBER_MASK) || ah == NULL ||
	    ah->is_dc_peer != is_dc)
		return -EINVAL;
	return ah->pd == qp->pd ? 0 : -EXDEV;
}

/* The one check of a request. Returns the length of its message, or an error. */
static __rte_always_inline int64_t check(const struct hca_qp *qp, const struct sluice_send *request)
{
	const struct hca_sq *sq = &qp->sq;
	bool is_inline = (request->flags & SLUICE_SEND_INLINE) != 0;
	uint64_t length = 0;
	int error;

	if (request->opcode >= RTE_DIM(operations) ||
	    (sq->opcodes & HCA_OPCODE_BIT(request->opcode)) == 0 ||
	    (request->flags & ~HCA_SEND_FLAGS) != 0)
		return -EOPNOTSUPP;
	uint8_t traits = operations[request->opcode].traits;

	if (unlikely((traits & IS_SPECIAL) != 0))
		return check_special(&qp->public, request);
	if (request->opcode == SLUICE_OP_READ_INVALIDATE && request->sge_count == 0)
		return -EINVAL;
	if (sq->is_addressed && (error = check_destination(&qp->public, request)) != 0)
		return error;
	if (request->sge_count > sq->sges)
		return -E2BIG;
	if ((traits & FETCHES) != 0 &&
	    (is_inline || ((traits & HAS_OPERANDS) != 0 && !has_one_word(request))))
		return -EINVAL;
	uint32_t most = is_inline ? sq->inline_bytes : sq->longest_message;

	for (unsigned int i = 0; i < request->sge_count; i++) {
		length += request->sges[i].length;
		if (length > most)
			return -EMSGSIZE;
	}
	return (int64_t)length;
}

int hca_check_send(const struct sluice_qp *qp, const struct sluice_send *request)
{
	int error = hca_wq_error(&hca_qp_of(qp)->sq.wq);

	return error != 0 ? error : (int)RTE_MIN(check(hca_qp_of(qp), request), 0);
}

/* What the transport puts after the control segment. Returns how many segments that is. */
static uint32_t put_transport(const struct hca_qp *qp, uint8_t *wqe,
			      const struct sluice_send *request)
{
	struct hw_address_vector *vector = (struct hw_address_vector *)(wqe + HW_SEGMENT_BYTES);

	if (qp->public.attr.transport == SLUICE_TRANSPORT_XRC_INITIATOR) {
		bool sends_nothing = (HCA_OPCODE_BIT(request->opcode) &
				      (CROSS_CHANNEL_OPCODES | HCA_OPCODE(NOP))) != 0;

		*(struct hw_xrc_segment *)vector = (struct hw_xrc_segment){
			.srq = sends_nothing ? 0 : htobe32(request->remote_srq & HCA_NUMBER_MASK)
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
	uint16_t count = request->enable.count;

	if (!hca_wq_awaits(queue_to_enable(request), count))
		return 0;
	if (request->opcode == SLUICE_OP_SEND_ENABLE)
		count = target->sq.ends[count & target->sq.block_mask];
	return put_wait_segment(body, target->public.number, count);
}

/* The fence that SLUICE_SEND_FENCE sets includes the small one, and the strong one has both. */
static void add_fence(uint8_t *wqe, uint8_t fence)
{
	struct hw_control_segment *control = (struct hw_control_segment *)wqe;

	if (fence == HW_WQE_FENCE_STRONG || (control->flags & HW_WQE_FENCE_MASK) == 0)
		control->flags = (control->flags & ~HW_WQE_FENCE_MASK) | fence;
}

static __rte_noinline struct position build_special(const struct hca_qp *qp, struct position at,
						    uint8_t *wqe, const struct sluice_send *request)
{
	struct hw_control_segment *control = (struct hw_control_segment *)wqe;
	bool is_umr = operations[request->opcode].wqe_opcode == HW_WQE_UMR;
	uint32_t transport = is_umr ? 0 : put_transport(qp, wqe, request);
	/* The opcode's own segments follow this one, which `segments` includes. */
	uint8_t *body = wqe + (size_t)transport * HW_SEGMENT_BYTES;
	uint32_t segments = 0; /* which asks for a NOP */
	uint32_t immediate = 0;

	switch (request->opcode) {
	case SLUICE_OP_FLUSH:
		segments = put_headers(body, request, SLUICE_OP_FLUSH);
		((struct hw_remote_segment *)body)[1].reserved = htobe32(request->flush.length);
		immediate = request->flush.placement;
		if (request->flush.selectivity == SLUICE_SELECT_REGION)
			immediate |= HW_FLUSH_WHOLE_REGION;
		break;
	case SLUICE_OP_ATOMIC_WRITE:
		segments = put_headers(body, request, SLUICE_OP_ATOMIC_WRITE);
		segments += put_inline(body + (size_t)segments * HW_SEGMENT_BYTES, request->sges, 1,
				       ATOMIC_BYTES);
		break;
	case SLUICE_OP_WAIT:
		segments = put_wait_segment(body, hca_cq_of(request->wait.cq)->number,
					    (request->wait.count + request->wait.cq->growths - 1) &
						    SLUICE_CQ_COUNT_MASK);
		break;
	case SLUICE_OP_SEND_ENABLE:
	case SLUICE_OP_RECV_ENABLE:
		segments = put_enable(body, request);
		break;
	case SLUICE_OP_LOCAL_INVALIDATE:
		immediate = request->invalidate_key;
		segments = hca_put_invalidate(wqe, immediate);
		break;
	case SLUICE_OP_FAST_REGISTER:
		immediate = request->fast_register.mr->rkey;
		segments = hca_put_fast_register(&qp->public, wqe, request);
		break;
	case SLUICE_OP_BIND:
		immediate = request->bind.mw->rkey; /* the old one, which the next line replaces */
		segments = hca_put_bind(&qp->public, wqe, request);
		break;
	default:
		break;
	}
	at = put_control(&qp->sq, at, wqe, request, request->opcode,
			 segments != 0 ? transport + segments : 1, 0);
	control->immediate = htobe32(immediate);
	if (segments == 0)
		control->index_opcode =
			(control->index_opcode & ~RTE_BE32(UINT8_MAX)) | RTE_BE32(HW_WQE_NOP);
	if (request->opcode == SLUICE_OP_FAST_REGISTER)
		add_fence(wqe, qp->sq.register_fence);
	return at;
}

/* No device has this opcode: a fenced invalidation follows the READ, and completes for both. */
static struct position add_invalidation(const struct hca_qp *qp, struct position at, uint8_t *read,
					uint16_t read_block, const struct sluice_send *request)
{
	struct sluice_send invalidate = { .opcode = SLUICE_OP_LOCAL_INVALIDATE,
					  .invalidate_key = request->sges->lkey,
					  .flags = request->flags | SLUICE_SEND_FENCE };
	struct send_slot *first = &qp->sq.slots[read_block & qp->sq.block_mask];
	uint16_t block = at.block;

	at.posted--;
	at = build_special(qp, at, read + (size_t)(uint16_t)(block - read_block) * HW_BLOCK_BYTES,
			   &invalidate);
	qp->sq.slots[block & qp->sq.block_mask] = *first;
	first->opcode = HCA_FIRST_HALF;
	((struct hw_control_segment *)read)->flags &= ~HW_WQE_SIGNALED;
	return at;
}

/* Whether the largest request would pass the end of the ring. */
static __rte_always_inline bool may_wrap(const struct hca_sq *sq, uint16_t block)
{
	return (block & sq->block_mask) + sq->largest_wqe_blocks - 1 > sq->block_mask;
}

/* Any request, where it may be built whole. Returns what follows it. */
static __rte_always_inline struct position build(const struct hca_qp *qp, struct position at,
						 uint8_t *wqe, const struct sluice_send *request,
						 uint32_t length)
{
	const uint8_t opcode = request->opcode;
	struct hw_data_segment *next = (struct hw_data_segment *)wqe;

	if (unlikely((operations[opcode].traits & IS_SPECIAL) != 0))
		return build_special(qp, at, wqe, request);
	if (qp->sq.is_addressed)
		next += put_transport(qp, wqe, request);
	next += put_headers((uint8_t *)next, request, opcode);
	if ((request->flags & SLUICE_SEND_INLINE) != 0)
		next += put_inline((uint8_t *)next, request->sges, request->sge_count, length);
	else
		next = put_buffers(next, request->sges, request->sge_count);
	return put_control(&qp->sq, at, wqe, request, opcode,
			   RTE_PTR_DIFF(next, wqe) / sizeof(*next), length);
}

/* The same with all that only some requests need: wrapping, fences, and a note of the end. */
static __rte_noinline struct position build_in_full(struct hca_qp *qp, struct position at,
						    const struct sluice_send *request,
						    uint32_t length, uint16_t *last_block)
{
	struct hca_sq *sq = &qp->sq;
	uint8_t aside[LARGEST_REQUEST_BYTES] __rte_aligned(16);
	uint16_t block = at.block;
	uint8_t *wqe = block_at(sq, block);

	/* A request that might pass the end of the ring is built aside, and copied round. */
	if (may_wrap(sq, block))
		wqe = memset(aside, 0, (size_t)sq->largest_wqe_blocks * HW_BLOCK_BYTES);
	at = build(qp, at, wqe, request, length);
	/* The WQE after a UMR waits for it, as in mlx5_ib_post_send() in Linux's ib/wr.c. */
	if (sq->owes_fence)
		add_fence(wqe, HW_WQE_FENCE_SMALL);
	sq->owes_fence = operations[request->opcode].wqe_opcode == HW_WQE_UMR;
	if (request->opcode == SLUICE_OP_READ_INVALIDATE) {
		*last_block = at.block;
		at = add_invalidation(qp, at, wqe, block, request);
		sq->owes_fence = true;
	}
	if (wqe == aside) {
		for (; block != at.block; wqe += HW_BLOCK_BYTES)
			memcpy(block_at(sq, block++), wqe, HW_BLOCK_BYTES);
	}
	if (sq->ends != NULL)
		sq->ends[at.posted & sq->block_mask] = at.block;
	return at;
}

/*
 * Posts any request to any send queue. It goes on with a burst whose first requests, of one block
 * each, are built but not yet counted.
 */
static __rte_noinline int post_general(struct hca_sq *sq, const struct sluice_send *request,
				       const struct sluice_send *end, int built)
{
	struct hca_qp *qp = container_of(sq, struct hca_qp, sq);
	struct position at = position_after(sq, built);
	uint16_t last_block = at.block - 1;
	int64_t length = 0;

	for (; request < end && (length = check(qp, request)) >= 0; request++) {
		last_block = at.block;
		if (unlikely(sq->needs_full_build || may_wrap(sq, at.block)))
			at = build_in_full(qp, at, request, length, &last_block);
		else
			at = build(qp, at, block_at(sq, at.block), request, length);
	}
	uint16_t count = at.posted - sq->wq.posted;

	if (count == 0)
		return (int)length;
	if ((qp->public.attr.flags & SLUICE_QP_MANAGED_SEND) == 0)
		return publish(sq, at, block_at(sq, last_block), count);
	/* Neither the record nor the register: the enable stands for both. */
	sq->next_block = at.block;
	__atomic_store_n(&sq->wq.posted, at.posted, __ATOMIC_RELEASE);
	return count;
}

static int hca_lockless_post_general(struct sluice_qp *qp, const struct sluice_send *requests,
				     uint16_t wanted)
{
	struct hca_sq *sq = &hca_qp_of(qp)->sq;
	int count = admit(&sq->wq, wanted);

	return count > 0 ? post_general(sq, requests, requests + count, 0)
			 : refusal(&sq->wq, wanted);
}

/*
 * The fast loop, for RC and UC. Its requests have one buffer and take one block, so they cannot
 * wrap. A WRITE in a burst of 32 takes 48 instructions here, and 152 in post_general().
 */

/* With a constant opcode, this is a run of stores. */
static __rte_always_inline bool build_one_buffer(const struct hca_sq *sq, struct place place,
						 const struct sluice_send *request, uint8_t opcode)
{
	const struct sluice_sge *sge = request->sges;
	uint32_t length = sge->length;

	if (unlikely(length - 1 >= sq->longest_buffer))
		return false;
	uint32_t headers = 1 + ((operations[opcode].traits & HAS_REMOTE) != 0);

	put_buffer((struct hw_data_segment *)place.wqe + headers, sge, length);
	put_headers(place.wqe, request, opcode);
	fill_place(sq, place, request, opcode, headers + 1, length);
	return true;
}

static __rte_always_inline void put_short(const struct hca_sq *sq, struct place place,
					  const struct sluice_send *request, uint8_t opcode,
					  uint32_t length, uint32_t data_segments)
{
	uint32_t headers = 1 + ((operations[opcode].traits & HAS_REMOTE) != 0);
	uint8_t *data = place.wqe + headers * HW_SEGMENT_BYTES;

	copy_inline(data + sizeof(rte_be32_t), request->sges->address, length);
	hw_store_be32(data, length | HW_DATA_INLINE);
	put_headers(place.wqe, request, opcode);
	fill_place(sq, place, request, opcode, headers + data_segments, length);
}

/* The same for inline data of up to two segments, for which every connected QP has room. */
static __rte_always_inline bool build_inline(const struct hca_sq *sq, struct place place,
					     const struct sluice_send *request, uint8_t opcode)
{
	uint32_t length = request->sges->length;

	/* Within each of these ranges, the copy has few branches or none. */
	if (likely(length >= sizeof(uint64_t) && length <= INLINE_ROOM(1)))
		put_short(sq, place, request, opcode, length, 1);
	else if (length > 0 && length <= INLINE_ROOM(2))
		put_short(sq, place, request, opcode, length, 1 + (length > INLINE_ROOM(1)));
	else
		return false;
	return true;
}

static __rte_always_inline bool build_common(const struct hca_sq *sq, struct place place,
					     const struct sluice_send *request)
{
	uint32_t shape =
		SHAPE(request->opcode, request->sge_count, request->flags) & ~ANY_PLAIN_FLAGS;

	if (likely(shape == SHAPE(SLUICE_OP_WRITE, 1, 0)))
		return build_one_buffer(sq, place, request, SLUICE_OP_WRITE);
	if (shape == SHAPE(SLUICE_OP_WRITE, 1, SLUICE_SEND_INLINE))
		return build_inline(sq, place, request, SLUICE_OP_WRITE);
	if (shape == SHAPE(SLUICE_OP_SEND, 1, 0))
		return build_one_buffer(sq, place, request, SLUICE_OP_SEND);
	if (shape == SHAPE(SLUICE_OP_SEND, 1, SLUICE_SEND_INLINE))
		return build_inline(sq, place, request, SLUICE_OP_SEND);
	if (shape == sq->read_shape)
		return build_one_buffer(sq, place, request, SLUICE_OP_READ);
	if (shape == SHAPE(SLUICE_OP_WRITE_IMM, 1, 0))
		return build_one_buffer(sq, place, request, SLUICE_OP_WRITE_IMM);
	if (shape == SHAPE(SLUICE_OP_WRITE_IMM, 1, SLUICE_SEND_INLINE))
		return build_inline(sq, place, request, SLUICE_OP_WRITE_IMM);
	if (shape == SHAPE(SLUICE_OP_SEND_IMM, 1, 0))
		return build_one_buffer(sq, place, request, SLUICE_OP_SEND_IMM);
	if (shape == SHAPE(SLUICE_OP_SEND_IMM, 1, SLUICE_SEND_INLINE))
		return build_inline(sq, place, request, SLUICE_OP_SEND_IMM);
	return false;
}

/* Only a burst that passes the end of the ring finds each place afresh, at 25% more. */
static __rte_always_inline int post_blocks(struct hca_sq *sq, const struct sluice_send *request,
					   int count, bool wraps)
{
	const struct sluice_send *end = request + count;
	struct position at = position_after(sq, 0);
	struct place place = place_at(sq, at);
	uint8_t *last_wqe;

	do {
		if (unlikely(!build_common(sq, place, request)))
			return post_general(sq, request, end, count - (end - request));
		last_wqe = place.wqe;
		at = (struct position){ at.block + 1, at.posted + 1 };
		if (wraps) {
			place = place_at(sq, at);
		} else {
			/* The block counter wraps only where the ring does. */
			place.wqe += HW_BLOCK_BYTES;
			place.slot++;
			place.control += UINT64_C(1) << CONTROL_BLOCK_SHIFT;
			place.posted++;
		}
	} while (++request < end);
	return publish(sq, position_after(sq, count), last_wqe, count);
}

static __rte_noinline int post_round_the_end(struct hca_sq *sq, const struct sluice_send *requests,
					     int count)
{
	return post_blocks(sq, requests, count, true);
}

static __rte_noinline int post_burst(struct hca_sq *sq, const struct sluice_send *requests,
				     uint16_t wanted)
{
	int count = admit(&sq->wq, wanted);

	if (unlikely(count <= 0))
		return refusal(&sq->wq, wanted);
	if (unlikely((sq->next_block & sq->block_mask) + count - 1 > sq->block_mask))
		return post_round_the_end(sq, requests, count);
	return post_blocks(sq, requests, count, false);
}

/* A lone request is spared the set-up of the loop: it takes 113 instructions, and not 143. */
static __rte_noinline int hca_lockless_post_send(struct sluice_qp *qp,
						 const struct sluice_send *request, uint16_t wanted)
{
	struct hca_sq *sq = &hca_qp_of(qp)->sq;

	if (wanted != 1 || unlikely(room_in(&sq->wq) <= 0))
		return post_burst(sq, request, wanted);
	struct position at = position_after(sq, 0);
	struct place place = place_at(sq, at);

	if (unlikely(!build_common(sq, place, request)))
		return post_general(sq, request, request + 1, 0);
	return publish(sq, (struct position){ at.block + 1, place.posted }, place.wqe, 1);
}

/* For a QP with key operations: the fast loop knows nothing of the fence that follows one. */
static int hca_lockless_post_fenced(struct sluice_qp *qp, const struct sluice_send *requests,
				    uint16_t count)
{
	return unlikely(hca_qp_of(qp)->sq.owes_fence)
		       ? hca_lockless_post_general(qp, requests, count)
		       : hca_lockless_post_send(qp, requests, count);
}

static int locked_post_send(struct sluice_qp *qp, const struct sluice_send *requests,
			    uint16_t count)
{
	struct hca_lock *lock = &hca_qp_of(qp)->sq.lock;

	if (!hca_lock_enter(lock))
		return -EBUSY;
	return hca_lock_leave(lock, hca_qp_of(qp)->sq.lockless_post(qp, requests, count));
}

/* The HCA_OPCODE() of each request that such a QP takes. */
static uint32_t send_opcodes(const struct sluice_device_attr *device,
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

void hca_send_init(struct hca_qp *qp, enum hca_lock_mode mode)
{
	uint32_t transport = qp->public.attr.transport;
	bool signal_all = (qp->public.attr.flags & SLUICE_QP_SIGNAL_ALL) != 0;
	bool is_connected = transport == SLUICE_TRANSPORT_RC || transport == SLUICE_TRANSPORT_UC;
	bool is_plain = is_connected && qp->sq.ends == NULL;

	for (unsigned int flags = 0; flags <= HCA_SEND_FLAGS; flags++)
		qp->sq.control_flags[flags] =
			(signal_all || (flags & SLUICE_SEND_SIGNALED) ? HW_WQE_SIGNALED : 0) |
			(flags & SLUICE_SEND_FENCE ? HW_WQE_FENCE_SMALL_AND_FENCE : 0) |
			(flags & SLUICE_SEND_SOLICITED ? HW_WQE_SOLICITED : 0);
	qp->sq.is_addressed = !is_connected && qp->public.attr.send_depth != 0;
	qp->sq.needs_full_build =
		qp->sq.ends != NULL || (qp->public.attr.flags & SLUICE_QP_KEY_OPERATIONS) != 0;
	qp->sq.opcodes = send_opcodes(&qp->public.pd->device->attr, &qp->public.attr);
	qp->sq.read_shape =
		transport == SLUICE_TRANSPORT_RC ? SHAPE(SLUICE_OP_READ, 1, 0) : ANY_PLAIN_FLAGS;
	qp->sq.lockless_post = is_plain ? hca_lockless_post_send : hca_lockless_post_general;
	if (is_plain && (qp->public.attr.flags & SLUICE_QP_KEY_OPERATIONS) != 0)
		qp->sq.lockless_post = hca_lockless_post_fenced;
	qp->sq.lock.mode = mode;
	qp->public.head.post_send = mode == HCA_LOCK_NONE ? qp->sq.lockless_post : locked_post_send;
}
