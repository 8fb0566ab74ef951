/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Posting. Sending is a straight loop over the commonest requests, which take one block and so
 * cannot wrap. At the first other request it hands the rest of the burst to post_send_any().
 */
#include "hw_barrier.h"
#include "queue.h"

#define LARGEST_WQE_BYTES (HW_SEGMENT_COUNT_MASK * HW_SEGMENT_BYTES)
#define ATOMIC_BYTES 8

/* The opcode, buffer count and flags of a request, as one number to compare. */
#define SHAPE(opcode, sges, flags) \
	((uint32_t)(opcode) | (uint32_t)(sges) << 8 | (uint32_t)(flags) << 16)
#define ANY_PLAIN_FLAGS SHAPE(0, 0, HCA_SEND_FLAGS & ~SLUICE_SEND_INLINE)

/* What follows the control segment, and what the request may be. */
enum trait {
	HAS_REMOTE = 1 << 0,
	HAS_IMM = 1 << 1,
	HAS_OPERANDS = 1 << 2,
	FETCHES = 1 << 3, /* its buffers are written, so it cannot be inline */
};

static const struct operation {
	uint8_t wqe_opcode;
	uint8_t traits;
} operations[] = {
	[SLUICE_OP_SEND] = { HW_WQE_SEND, 0 },
	[SLUICE_OP_SEND_IMM] = { HW_WQE_SEND_IMM, HAS_IMM },
	[SLUICE_OP_WRITE] = { HW_WQE_WRITE, HAS_REMOTE },
	[SLUICE_OP_WRITE_IMM] = { HW_WQE_WRITE_IMM, HAS_REMOTE | HAS_IMM },
	[SLUICE_OP_READ] = { HW_WQE_READ, HAS_REMOTE | FETCHES },
	[SLUICE_OP_COMPARE_SWAP] = { HW_WQE_COMPARE_SWAP, HAS_REMOTE | HAS_OPERANDS | FETCHES },
	[SLUICE_OP_FETCH_ADD] = { HW_WQE_FETCH_ADD, HAS_REMOTE | HAS_OPERANDS | FETCHES },
};

/* How many of count requests may be posted now. Pairs with the release in poll.c. */
static __rte_always_inline int admit(const struct gate *gate, int count)
{
	uint16_t outstanding = gate->posted - __atomic_load_n(&gate->completed, __ATOMIC_ACQUIRE);
	int room = __atomic_load_n(&gate->capacity, __ATOMIC_RELAXED) - outstanding;

	return RTE_MIN(room, count);
}

static __rte_always_inline int refusal(const struct gate *gate, int count)
{
	return count == 0 ? 0 : __atomic_load_n(&gate->refusal, __ATOMIC_RELAXED);
}

static __rte_always_inline void put_buffer(struct hw_data_segment *segment,
					   const struct sluice_sge *sge, uint32_t length)
{
	segment->length = htobe32(length);
	segment->lkey = htobe32(sge->lkey);
	segment->address = htobe64((uintptr_t)sge->address);
}

/* Lists the buffers that are not empty, and returns the end of the list. */
static __rte_always_inline struct hw_data_segment *
put_buffers(struct hw_data_segment *segment, const struct sluice_sge *sges, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		if (likely(sges[i].length != 0))
			put_buffer(segment++, &sges[i], sges[i].length & ~HW_DATA_INLINE);
	}
	return segment;
}

/* Moves that overlap instead of a call to memcpy(), which costs more than a short copy does. */
static __rte_always_inline void copy_inline(uint8_t *to, const uint8_t *from, size_t length)
{
	if (length >= 8) {
		for (size_t done = 0; done + 16 <= length; done += 16)
			memcpy(to + done, from + done, 16);
		if (length >= 16) {
			memcpy(to + length - 16, from + length - 16, 16);
		} else {
			memcpy(to, from, 8);
			memcpy(to + length - 8, from + length - 8, 8);
		}
	} else if (length >= 4) {
		memcpy(to, from, 4);
		memcpy(to + length - 4, from + length - 4, 4);
	} else if (length > 0) {
		to[0] = from[0];
		to[length / 2] = from[length / 2];
		to[length - 1] = from[length - 1];
	}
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

/* Where the next request goes. A burst keeps it in registers. */
struct position {
	uint16_t block;
	uint16_t posted;
};

/* Writes the control segment, and notes what the completion is to say. */
static __rte_always_inline void put_control(const struct send_queue *sq, struct position *at,
					    uint8_t *wqe, const struct sluice_send *request,
					    uint8_t opcode, uint32_t segments, uint32_t length)
{
	struct hw_control_segment *control = (struct hw_control_segment *)wqe;
	struct send_slot *slot = &sq->slots[at->block & sq->block_mask];
	uint8_t traits = operations[opcode].traits;

	control->index_opcode = htobe32((uint32_t)at->block << 8 | operations[opcode].wqe_opcode);
	control->qpn_segments = sq->qpn_word | htobe32(segments);
	hw_store_be32(&control->signature, sq->control_flags[request->flags]);
	control->immediate = (traits & HAS_IMM) != 0 ? htobe32(request->imm) : 0;
	slot->id = request->id;
	slot->length = (traits & FETCHES) != 0 ? length : 0;
	slot->posted = ++at->posted;
	slot->opcode = opcode;
	at->block += (segments + HW_SEGMENTS_PER_BLOCK - 1) / HW_SEGMENTS_PER_BLOCK;
}

static __rte_always_inline uint8_t *block_at(const struct send_queue *sq, uint16_t block)
{
	return sq->ring + ((size_t)(block & sq->block_mask) << HW_BLOCK_SHIFT);
}

/* The WQEs, then the record, then the register: the device may act on either of the last two. */
static __rte_always_inline void ring_doorbell(struct send_queue *sq, struct position at,
					      const uint8_t *last_wqe)
{
	rte_be64_t control = *(const rte_be64_t *)last_wqe;

	sq->next_block = at.block;
	sq->gate.posted = at.posted;
	hw_publish32(sq->record, htobe32(at.block));
	hw_barrier_before_register();
	if (sq->doorbell != NULL)
		*sq->doorbell = control;
	else
		sq->uar.ring(sq->uar.context, control);
}

/* Returns the length of the message. */
static __rte_always_inline int64_t check_request(const struct send_queue *sq,
						 const struct sluice_send *request)
{
	uint64_t length = 0;

	if (request->opcode >= RTE_DIM(operations) || (request->flags & ~HCA_SEND_FLAGS) != 0)
		return -EOPNOTSUPP;
	if (request->sge_count > sq->sges)
		return -E2BIG;
	for (unsigned int i = 0; i < request->sge_count; i++)
		length += request->sges[i].length;
	uint8_t traits = operations[request->opcode].traits;
	bool is_inline = (request->flags & SLUICE_SEND_INLINE) != 0;

	if ((traits & HAS_OPERANDS) != 0 && !sq->has_atomics)
		return -EOPNOTSUPP;
	if ((traits & HAS_OPERANDS) != 0 && (request->sge_count != 1 || length != ATOMIC_BYTES))
		return -EINVAL;
	if ((traits & FETCHES) != 0 && is_inline)
		return -EINVAL;
	if (length > (is_inline ? sq->inline_bytes : sq->longest_message))
		return -EMSGSIZE;
	return (int64_t)length;
}

/* Builds any request in one piece. Returns its segments. */
static __rte_always_inline uint32_t build_any(const struct send_queue *sq, struct position *at,
					      uint8_t *wqe, const struct sluice_send *request,
					      uint32_t length)
{
	uint32_t segments = put_headers(wqe, request, request->opcode);
	struct hw_data_segment *data = (struct hw_data_segment *)wqe + segments;

	if ((request->flags & SLUICE_SEND_INLINE) != 0)
		segments += put_inline((uint8_t *)data, request->sges, request->sge_count, length);
	else
		segments += put_buffers(data, request->sges, request->sge_count) - data;
	put_control(sq, at, wqe, request, request->opcode, segments, length);
	return segments;
}

/* The one place where a WQE may pass the end of the ring: it is built aside, and copied round. */
static __rte_noinline void build_wrapping(const struct send_queue *sq, struct position *at,
					  const struct sluice_send *request, uint32_t length)
{
	uint8_t aside[RTE_ALIGN_CEIL(LARGEST_WQE_BYTES, HW_BLOCK_BYTES)] __rte_aligned(16) = { 0 };
	uint16_t block = at->block;

	build_any(sq, at, aside, request, length);
	for (const uint8_t *from = aside; block != at->block; from += HW_BLOCK_BYTES)
		memcpy(block_at(sq, block++), from, HW_BLOCK_BYTES);
}

/* Goes on with a burst whose first requests, of one block each, are built but not yet counted. */
static __rte_noinline int post_send_any(struct send_queue *sq, const struct sluice_send *request,
					const struct sluice_send *end, int built)
{
	struct position at = { sq->next_block + built, sq->gate.posted + built };
	uint16_t last_block = at.block - 1;
	int64_t length = 0;

	for (; request < end && (length = check_request(sq, request)) >= 0; request++, built++) {
		last_block = at.block;
		if (likely((at.block & sq->block_mask) + sq->largest_wqe_blocks - 1 <=
			   sq->block_mask))
			build_any(sq, &at, block_at(sq, at.block), request, length);
		else
			build_wrapping(sq, &at, request, length);
	}
	if (built == 0)
		return (int)length;
	ring_doorbell(sq, at, block_at(sq, last_block));
	return built;
}

/* With a constant opcode, this is a run of stores. */
static __rte_always_inline bool build_one_buffer(const struct send_queue *sq, struct position *at,
						 uint8_t *wqe, const struct sluice_send *request,
						 uint8_t opcode)
{
	const struct sluice_sge *sge = request->sges;
	uint32_t length = sge->length;

	if (unlikely(length - 1 >= sq->longest_buffer))
		return false;
	uint32_t headers = 1 + ((operations[opcode].traits & HAS_REMOTE) != 0);

	put_buffer((struct hw_data_segment *)wqe + headers, sge, length);
	put_headers(wqe, request, opcode);
	put_control(sq, at, wqe, request, opcode, headers + 1, length);
	return true;
}

/* The same for inline data that fills one segment, as small messages mostly do. */
static __rte_always_inline bool build_one_word(const struct send_queue *sq, struct position *at,
					       uint8_t *wqe, const struct sluice_send *request,
					       uint8_t opcode)
{
	uint32_t length = request->sges->length;

	if (length < 8 || length > HW_SEGMENT_BYTES - sizeof(rte_be32_t))
		return false;
	uint32_t headers = 1 + ((operations[opcode].traits & HAS_REMOTE) != 0);
	uint8_t *data = wqe + headers * HW_SEGMENT_BYTES;

	copy_inline(data + sizeof(rte_be32_t), request->sges->address, length);
	hw_store_be32(data, length | HW_DATA_INLINE);
	put_headers(wqe, request, opcode);
	put_control(sq, at, wqe, request, opcode, headers + 1, length);
	return true;
}

static __rte_always_inline bool build_common(const struct send_queue *sq, struct position *at,
					     uint8_t *wqe, const struct sluice_send *request)
{
	uint32_t shape =
		SHAPE(request->opcode, request->sge_count, request->flags) & ~ANY_PLAIN_FLAGS;

	if (likely(shape == SHAPE(SLUICE_OP_WRITE, 1, 0)))
		return build_one_buffer(sq, at, wqe, request, SLUICE_OP_WRITE);
	if (shape == SHAPE(SLUICE_OP_WRITE, 1, SLUICE_SEND_INLINE))
		return build_one_word(sq, at, wqe, request, SLUICE_OP_WRITE);
	if (shape == SHAPE(SLUICE_OP_SEND, 1, 0))
		return build_one_buffer(sq, at, wqe, request, SLUICE_OP_SEND);
	if (shape == SHAPE(SLUICE_OP_SEND, 1, SLUICE_SEND_INLINE))
		return build_one_word(sq, at, wqe, request, SLUICE_OP_SEND);
	if (shape == SHAPE(SLUICE_OP_READ, 1, 0))
		return build_one_buffer(sq, at, wqe, request, SLUICE_OP_READ);
	return false;
}

static __rte_noinline int hca_lockless_post_send(struct sluice_qp *qp,
						 const struct sluice_send *request, uint16_t wanted)
{
	struct send_queue *sq = &hca_qp_of(qp)->sq;
	struct position at = { sq->next_block, sq->gate.posted };
	int count = admit(&sq->gate, wanted);
	uint8_t *wqe;

	if (unlikely(count <= 0))
		return refusal(&sq->gate, wanted);
	const struct sluice_send *end = request + count;

	do {
		wqe = block_at(sq, at.block);
		if (unlikely(!build_common(sq, &at, wqe, request)))
			return post_send_any(sq, request, end,
					     (uint16_t)(at.posted - sq->gate.posted));
	} while (++request < end);
	ring_doorbell(sq, at, wqe);
	return count;
}

static __rte_always_inline int build_receive(const struct recv_queue *rq, uint32_t index,
					     const struct sluice_recv *request)
{
	struct hw_data_segment *list = RTE_PTR_ADD(rq->ring, (size_t)index << rq->log_stride);
	struct hw_data_segment *end;

	if (likely(request->sge_count == 1 && (int32_t)request->sges->length > 0)) {
		put_buffer(list, request->sges, request->sges->length);
		end = list + 1;
	} else {
		if (request->sge_count > rq->sges)
			return -E2BIG;
		for (uint32_t i = 0; i < request->sge_count; i++) {
			if (request->sges[i].length > HW_DATA_INLINE)
				return -EMSGSIZE;
		}
		end = put_buffers(list, request->sges, request->sge_count);
	}
	if (RTE_PTR_DIFF(end, list) >> rq->log_stride == 0)
		*end = (struct hw_data_segment){ .lkey = htobe32(HW_LKEY_END_OF_LIST) };
	rq->ids[index] = request->id;
	return 0;
}

static __rte_noinline int
hca_lockless_post_recv(struct sluice_qp *qp, const struct sluice_recv *requests, uint16_t wanted)
{
	struct recv_queue *rq = &hca_qp_of(qp)->rq;
	int count = admit(&rq->gate, wanted);
	uint16_t posted = rq->gate.posted;

	if (unlikely(count <= 0))
		return refusal(&rq->gate, wanted);
	for (int i = 0; i < count; i++, posted++) {
		int error = build_receive(rq, posted & rq->mask, &requests[i]);

		if (unlikely(error != 0)) {
			if (i == 0)
				return error;
			count = i;
			break;
		}
	}
	rq->gate.posted = posted;
	hw_publish32(rq->record, htobe32(posted));
	return count;
}

static int guarded_post_send(struct sluice_qp *qp, const struct sluice_send *requests,
			     uint16_t count)
{
	struct guard *guard = &hca_qp_of(qp)->sq.guard;

	if (!hca_guard_enter(guard))
		return -EBUSY;
	return hca_guard_leave(guard, hca_lockless_post_send(qp, requests, count));
}

static int guarded_post_recv(struct sluice_qp *qp, const struct sluice_recv *requests,
			     uint16_t count)
{
	struct guard *guard = &hca_qp_of(qp)->rq.guard;

	if (!hca_guard_enter(guard))
		return -EBUSY;
	return hca_guard_leave(guard, hca_lockless_post_recv(qp, requests, count));
}

void hca_post_init(struct hca_qp *qp, enum guard_kind kind, bool signal_all)
{
	for (unsigned int flags = 0; flags <= HCA_SEND_FLAGS; flags++)
		qp->sq.control_flags[flags] =
			(signal_all || (flags & SLUICE_SEND_SIGNALED) ? HW_WQE_SIGNALED : 0) |
			(flags & SLUICE_SEND_FENCE ? HW_WQE_FENCE_SMALL_AND_FENCE : 0) |
			(flags & SLUICE_SEND_SOLICITED ? HW_WQE_SOLICITED : 0);
	qp->sq.guard.kind = kind;
	qp->rq.guard.kind = kind;
	qp->public.head.post_send = kind == GUARD_NONE ? hca_lockless_post_send : guarded_post_send;
	qp->public.head.post_recv = kind == GUARD_NONE ? hca_lockless_post_recv : guarded_post_recv;
}
