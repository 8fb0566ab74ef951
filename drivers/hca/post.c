/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Posting sends, in a straight loop over the commonest requests, which take one block and so
 * cannot wrap. At the first other request it hands the rest of the burst to post_send_any(), which
 * knows the plain messages of a connected QP. All else goes to post_general.c.
 */
#include "wqe.h"

/* The opcode, buffer count and flags of a request, as one number to compare. */
#define SHAPE(opcode, sges, flags) \
	((uint32_t)(opcode) | (uint32_t)(sges) << 8 | (uint32_t)(flags) << 16)
#define ANY_PLAIN_FLAGS SHAPE(0, 0, HCA_SEND_FLAGS & ~SLUICE_SEND_INLINE)
#define INLINE_ROOM(segments) ((segments)*HW_SEGMENT_BYTES - sizeof(rte_be32_t))

/* After so many more requests of one block each. */
static __rte_always_inline struct position position_after(const struct send_queue *sq, int built)
{
	return (struct position){ sq->next_block + built, sq->gate.posted + built };
}

/* Goes on with a burst whose first requests, of one block each, are built but not yet counted. */
static __rte_noinline int post_send_any(struct send_queue *sq, const struct sluice_send *request,
					const struct sluice_send *end, int built)
{
	struct position at = position_after(sq, built);
	uint16_t last_block = at.block - 1;

	for (; request < end; request++, built++) {
		int64_t length = is_offered(sq, request, SLUICE_OP_FETCH_ADD + 1)
					 ? measure(sq, request)
					 : -1;

		if (unlikely(length < 0 || may_wrap(sq, at.block)))
			return hca_lockless_post_rest(sq, request, end, at, last_block);
		uint8_t *wqe = block_at(sq, at.block);

		last_block = at.block;
		put_control(sq, &at, wqe, request, request->opcode,
			    put_message(wqe, request, length), length);
	}
	return ring_doorbell(sq, at, block_at(sq, last_block), built);
}

/* With a constant opcode, this is a run of stores. */
static __rte_always_inline bool build_one_buffer(const struct send_queue *sq, struct place place,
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

static __rte_always_inline void put_short(const struct send_queue *sq, struct place place,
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
static __rte_always_inline bool build_inline(const struct send_queue *sq, struct place place,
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

static __rte_always_inline bool build_common(const struct send_queue *sq, struct place place,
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

/* The block counter wraps only where the ring does. */
static __rte_always_inline void move_one_block(struct place *place)
{
	place->wqe += HW_BLOCK_BYTES;
	place->slot++;
	place->control += UINT64_C(1) << CONTROL_BLOCK_SHIFT;
	place->posted++;
}

/* Only a burst that passes the end of the ring pays for finding each place afresh. */
static __rte_always_inline int post_blocks(struct send_queue *sq, const struct sluice_send *request,
					   int count, bool wraps)
{
	const struct sluice_send *end = request + count;
	struct position at = position_after(sq, 0);
	struct place place = place_at(sq, at);
	uint8_t *last_wqe;

	do {
		if (unlikely(!build_common(sq, place, request)))
			return post_send_any(sq, request, end, count - (end - request));
		last_wqe = place.wqe;
		at = (struct position){ at.block + 1, at.posted + 1 };
		if (wraps)
			place = place_at(sq, at);
		else
			move_one_block(&place);
	} while (++request < end);
	return ring_doorbell(sq, position_after(sq, count), last_wqe, count);
}

static __rte_noinline int post_round_the_end(struct send_queue *sq,
					     const struct sluice_send *requests, int count)
{
	return post_blocks(sq, requests, count, true);
}

static __rte_noinline int post_burst(struct send_queue *sq, const struct sluice_send *requests,
				     uint16_t wanted)
{
	int count = admit(&sq->gate, wanted);

	if (unlikely(count <= 0))
		return refusal(&sq->gate, wanted);
	if (unlikely((sq->next_block & sq->block_mask) + count - 1 > sq->block_mask))
		return post_round_the_end(sq, requests, count);
	return post_blocks(sq, requests, count, false);
}

/* A lone request is spared the set-up of the loop, which costs nearly as much as building it. */
static __rte_noinline int hca_lockless_post_send(struct sluice_qp *qp,
						 const struct sluice_send *request, uint16_t wanted)
{
	struct send_queue *sq = &hca_qp_of(qp)->sq;

	if (wanted != 1 || unlikely(room_in(&sq->gate) <= 0))
		return post_burst(sq, request, wanted);
	struct position at = position_after(sq, 0);
	struct place place = place_at(sq, at);

	if (unlikely(!build_common(sq, place, request)))
		return post_send_any(sq, request, request + 1, 0);
	return ring_doorbell(sq, (struct position){ at.block + 1, place.posted }, place.wqe, 1);
}

/* For a QP with key operations: the fast loop knows nothing of the fence that follows one. */
static int hca_lockless_post_fenced(struct sluice_qp *qp, const struct sluice_send *requests,
				    uint16_t count)
{
	return unlikely(hca_qp_of(qp)->sq.owes_fence)
		       ? hca_lockless_post_general(qp, requests, count)
		       : hca_lockless_post_send(qp, requests, count);
}

static int guarded_post_send(struct sluice_qp *qp, const struct sluice_send *requests,
			     uint16_t count)
{
	struct guard *guard = &hca_qp_of(qp)->sq.guard;

	if (!hca_guard_enter(guard))
		return -EBUSY;
	return hca_guard_leave(guard, hca_qp_of(qp)->sq.unguarded_post(qp, requests, count));
}

void hca_post_init(struct hca_qp *qp, enum guard_kind kind)
{
	uint32_t transport = qp->public.attr.transport;
	bool signal_all = (qp->public.attr.flags & SLUICE_QP_SIGNAL_ALL) != 0;
	bool is_plain = (transport == SLUICE_TRANSPORT_RC || transport == SLUICE_TRANSPORT_UC) &&
			qp->sq.ends == NULL;

	for (unsigned int flags = 0; flags <= HCA_SEND_FLAGS; flags++)
		qp->sq.control_flags[flags] =
			(signal_all || (flags & SLUICE_SEND_SIGNALED) ? HW_WQE_SIGNALED : 0) |
			(flags & SLUICE_SEND_FENCE ? HW_WQE_FENCE_SMALL_AND_FENCE : 0) |
			(flags & SLUICE_SEND_SOLICITED ? HW_WQE_SOLICITED : 0);
	qp->sq.read_shape =
		transport == SLUICE_TRANSPORT_RC ? SHAPE(SLUICE_OP_READ, 1, 0) : ANY_PLAIN_FLAGS;
	qp->sq.unguarded_post = is_plain ? hca_lockless_post_send : hca_lockless_post_general;
	if (is_plain && (qp->public.attr.flags & SLUICE_QP_KEY_OPERATIONS) != 0)
		qp->sq.unguarded_post = hca_lockless_post_fenced;
	qp->sq.guard.kind = kind;
	qp->public.head.post_send = kind == GUARD_NONE ? qp->sq.unguarded_post : guarded_post_send;
}
