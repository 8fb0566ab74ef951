/* SPDX-License-Identifier: BSD-3-Clause */
/* The pieces that WQEs are built from. */
#ifndef SLUICE_HCA_WQE_H
#define SLUICE_HCA_WQE_H

#include "hw_barrier.h"
#include "queue.h"

#define ATOMIC_BYTES 8
/* In the first 8 bytes of a control segment, taken as one number. */
#define CONTROL_BLOCK_SHIFT 40
#define CONTROL_OPCODE_SHIFT 32
/* In its last 8, taken as a little-endian one. */
#define CONTROL_FLAGS_SHIFT 24

/* What follows the control segment, and what the request may be. */
enum trait {
	HAS_REMOTE = 1 << 0,
	HAS_IMM = 1 << 1,
	HAS_OPERANDS = 1 << 2,
	FETCHES = 1 << 3, /* its buffers are written, so it cannot be inline */
	IS_BARE = 1 << 4, /* it has no buffers */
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
	[SLUICE_OP_FLUSH] = { HW_WQE_EXTENSION_FLUSH, HAS_REMOTE | IS_BARE },
	[SLUICE_OP_ATOMIC_WRITE] = { HW_WQE_EXTENSION_ATOMIC_WRITE, HAS_REMOTE },
	[SLUICE_OP_NOP] = { HW_WQE_NOP, IS_BARE },
	[SLUICE_OP_WAIT] = { HW_WQE_WAIT, IS_BARE },
	[SLUICE_OP_SEND_ENABLE] = { HW_WQE_SEND_ENABLE, IS_BARE },
	[SLUICE_OP_RECV_ENABLE] = { HW_WQE_RECV_ENABLE, IS_BARE },
	[SLUICE_OP_SEND_INVALIDATE] = { HW_WQE_SEND_INVALIDATE, HAS_IMM },
	[SLUICE_OP_READ_INVALIDATE] = { HW_WQE_READ, HAS_REMOTE | FETCHES },
	[SLUICE_OP_LOCAL_INVALIDATE] = { HW_WQE_UMR, IS_BARE },
	[SLUICE_OP_FAST_REGISTER] = { HW_WQE_UMR, IS_BARE },
	[SLUICE_OP_BIND] = { HW_WQE_UMR, IS_BARE },
};

/* Below 0 if the gate has closed on outstanding requests. Pairs with hca_gate_complete(). */
static __rte_always_inline int room_in(const struct gate *gate)
{
	uint16_t outstanding = gate->posted - hca_gate_completed(gate);

	return __atomic_load_n(&gate->capacity, __ATOMIC_RELAXED) - outstanding;
}

/* How many of count requests may be posted now. */
static __rte_always_inline int admit(const struct gate *gate, int count)
{
	return RTE_MIN(room_in(gate), count);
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

static __rte_always_inline uint8_t *block_at(const struct send_queue *sq, uint16_t block)
{
	return sq->ring + ((size_t)(block & sq->block_mask) << HW_BLOCK_SHIFT);
}

static __rte_always_inline struct place place_at(const struct send_queue *sq, struct position at)
{
	return (struct place){ .wqe = block_at(sq, at.block),
			       .slot = &sq->slots[at.block & sq->block_mask],
			       .control = (uint64_t)at.block << CONTROL_BLOCK_SHIFT | sq->qpn_word,
			       .posted = at.posted + 1 };
}

/* Writes the control segment, and notes what the completion is to say. */
static __rte_always_inline void fill_place(const struct send_queue *sq, struct place place,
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

/* The same for a WQE of any size, which may be built outside the ring. It moves past it. */
static __rte_always_inline void put_control(const struct send_queue *sq, struct position *at,
					    uint8_t *wqe, const struct sluice_send *request,
					    uint8_t opcode, uint32_t segments, uint32_t length)
{
	struct place place = place_at(sq, *at);

	place.wqe = wqe;
	fill_place(sq, place, request, opcode, segments, length);
	at->posted++;
	at->block += (segments + HW_SEGMENTS_PER_BLOCK - 1) / HW_SEGMENTS_PER_BLOCK;
}

/* Apart, so that posting to a card calls nothing and needs no stack frame. */
static __rte_noinline __rte_unused int ring_by_call(const struct send_queue *sq, rte_be64_t control,
						    int result)
{
	sq->uar.ring(sq->uar.context, control);
	return result;
}

/*
 * The WQEs, then the record, then the register: the device may act on either of the last two.
 * Gives back its last argument.
 */
static __rte_always_inline int ring_doorbell(struct send_queue *sq, struct position at,
					     const uint8_t *last_wqe, int result)
{
	rte_be64_t control = *(const rte_be64_t *)last_wqe;

	sq->next_block = at.block;
	__atomic_store_n(&sq->gate.posted, at.posted, __ATOMIC_RELAXED);
	hw_publish32(sq->record, htobe32(at.block));
	hw_barrier_before_register();
	if (sq->doorbell == NULL)
		return ring_by_call(sq, control, result);
	*sq->doorbell = control;
	return result;
}

/* Whether this QP knows the flags, and has the opcode among its first few. */
static __rte_always_inline bool is_offered(const struct send_queue *sq,
					   const struct sluice_send *request, uint32_t few)
{
	return request->opcode < few && (sq->opcodes & HCA_OPCODE_BIT(request->opcode)) != 0 &&
	       (request->flags & ~HCA_SEND_FLAGS) == 0;
}

/* Checks the buffers of a message, and returns its length. */
static __rte_always_inline int64_t measure(const struct send_queue *sq,
					   const struct sluice_send *request)
{
	uint64_t length = 0;

	if (request->sge_count > sq->sges)
		return -E2BIG;
	for (unsigned int i = 0; i < request->sge_count; i++)
		length += request->sges[i].length;
	uint8_t traits = operations[request->opcode].traits;
	bool is_inline = (request->flags & SLUICE_SEND_INLINE) != 0;

	if ((traits & HAS_OPERANDS) != 0 && (request->sge_count != 1 || length != ATOMIC_BYTES))
		return -EINVAL;
	if ((traits & FETCHES) != 0 && is_inline)
		return -EINVAL;
	if (length > (is_inline ? sq->inline_bytes : sq->longest_message))
		return -EMSGSIZE;
	return (int64_t)length;
}

/* All that follows the control segment of a message. Returns the segments, with that one. */
static __rte_always_inline uint32_t put_message(uint8_t *wqe, const struct sluice_send *request,
						uint32_t length)
{
	uint32_t segments = put_headers(wqe, request, request->opcode);
	struct hw_data_segment *data = (struct hw_data_segment *)wqe + segments;

	if ((request->flags & SLUICE_SEND_INLINE) != 0)
		return segments +
		       put_inline((uint8_t *)data, request->sges, request->sge_count, length);
	return segments + (put_buffers(data, request->sges, request->sge_count) - data);
}

/* Whether the largest request would pass the end of the ring. */
static __rte_always_inline bool may_wrap(const struct send_queue *sq, uint16_t block)
{
	return (block & sq->block_mask) + sq->largest_wqe_blocks - 1 > sq->block_mask;
}

/* post_keys.c. A put returns the segments of the WQE, and leaves its control segment alone. */
int hca_check_fast_register(const struct sluice_qp *qp, const struct sluice_send *request);
int hca_check_bind(const struct sluice_qp *qp, const struct sluice_send *request);
uint32_t hca_put_fast_register(const struct sluice_qp *qp, uint8_t *wqe,
			       const struct sluice_send *request);
uint32_t hca_put_bind(const struct sluice_qp *qp, uint8_t *wqe, const struct sluice_send *request);
uint32_t hca_put_invalidate(uint8_t *wqe, uint32_t key);

/* post_general.c */
int hca_lockless_post_general(struct sluice_qp *qp, const struct sluice_send *requests,
			      uint16_t wanted);
/* Finishes a burst that is built up to "at", and not yet counted. */
int hca_lockless_post_rest(struct send_queue *sq, const struct sluice_send *request,
			   const struct sluice_send *end, struct position at, uint16_t last_block);

#endif
