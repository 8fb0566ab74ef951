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

/* Goes on with a burst whose first requests, of one block each, are built but not yet counted. */
static __rte_noinline int post_send_any(struct send_queue *sq, const struct sluice_send *request,
					const struct sluice_send *end, int built)
{
	struct position at = { sq->next_block + built, sq->gate.posted + built };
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
	if (shape == sq->read_shape)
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
