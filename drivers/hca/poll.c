/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Polling, in bursts and one completion at a time. Both styles decode the plain successes of plain
 * QPs with take(), and leave the first other entry, and the rest of its burst, to poll_general.c.
 * A burst that begins with a run of like entries for the last QP takes those in a tighter loop.
 */
#include "cqe_checks.h"

/* A device that runs inside poll gets the CPU when the CQ is empty, and at least this often. */
#define POLLS_PER_PROGRESS 8
#define WORD_BYTES 8u
/* Of a CQE's last byte. The second leaves out what tells the first four opcodes apart. */
#define KIND_BITS (UINT8_MAX << HW_CQE_OPCODE_SHIFT | HW_CQE_INLINE_MASK)
#define UNUSUAL_BITS (KIND_BITS & ~(HW_CQE_RECEIVE_IMM << HW_CQE_OPCODE_SHIFT))
#define SENT (HW_CQE_REQUEST << HW_CQE_OPCODE_SHIFT)
#define RECEIVED (HW_CQE_RECEIVE << HW_CQE_OPCODE_SHIFT)
#define RECEIVED_INLINE (RECEIVED | HW_CQE_INLINE_32)

static __rte_always_inline bool is_of_last_qp(const struct hca_cq *cq, const struct hw_cqe *cqe)
{
	return (cqe->opcode_qpn & QPN_BITS) == cq->last_qpn;
}

/* Leaves the entry's QP in last_qp, if it is a plain one. */
static __rte_always_inline bool find_plain_qp(struct hca_cq *cq, const struct hw_cqe *cqe)
{
	if (likely(is_of_last_qp(cq, cqe)))
		return true;
	rte_be32_t qpn = cqe->opcode_qpn & QPN_BITS;
	struct hca_qp *qp = hca_table_find(cq->qps, be32toh(qpn));

	if (unlikely(qp == NULL ||
		     (unlikely(qp->plain_cqs[0] != &cq->public) &&
		      qp->plain_cqs[1] != &cq->public) ||
		     serves_xrc(cq)))
		return false;
	cq->last_qp = qp;
	cq->last_qpn = qpn;
	return true;
}

/* The commonest inline receive: a word or two, for one buffer. */
static __rte_always_inline bool deliver_words(const struct hca_qp *qp, const struct hw_cqe *cqe)
{
	const struct hw_data_segment *buffer = oldest_receive(&qp->rq);
	uint32_t length = be32toh(cqe->length);
	uint32_t last_word = length - WORD_BYTES;

	if (last_word > WORD_BYTES || be32toh(buffer->length) < length)
		return false;
	uint8_t *to = (uint8_t *)(uintptr_t)be64toh(buffer->address);

	memcpy(to, cqe, WORD_BYTES);
	memcpy(to + last_word, (const uint8_t *)cqe + last_word, WORD_BYTES);
	return true;
}

/* Decodes an entry and frees the requests that it completes. What a caller ignores compiles away.
 */
static __rte_always_inline bool take(struct hca_cq *cq, const struct hw_cqe *cqe,
				     struct sluice_completion *out)
{
	uint8_t kind = cqe->opcode_owner;

	if (unlikely(!find_plain_qp(cq, cqe)))
		return false;
	if (likely((kind & KIND_BITS) == SENT))
		return finish_awaited_send(cq->last_qp, cqe, out);
	if (unlikely(receives_outstanding(cq->last_qp) == 0))
		return false;
	if (unlikely((kind & UNUSUAL_BITS) != 0) &&
	    ((kind & UNUSUAL_BITS) != HW_CQE_INLINE_32 || is_request(cqe) ||
	     cq->last_qp->public.attr.inline_receive_bytes == 0 ||
	     !deliver_words(cq->last_qp, cqe)))
		return false;
	finish_receive(cq->last_qp, out);
	note_message(cqe, out);
	return true;
}

static __rte_always_inline int end_burst(struct hca_cq *cq, unsigned int count)
{
	cq->consumed += count;
	give_back(cq);
	return (int)count;
}

/* Goes on with a burst that has taken "count" entries, and has room for the next, which is written.
 */
static __rte_noinline int poll_mixed(struct hca_cq *cq, struct sluice_completion *next,
				     unsigned int count, unsigned int capacity)
{
	struct cq_cursor at = cq->next;

	do {
		if (unlikely(!take(cq, at.entry, next))) {
			cq->next = at;
			return hca_lockless_poll_rest(cq, next, count, capacity);
		}
		next++;
		step(cq, &at);
	} while (++count < capacity && is_written(at));
	cq->next = at;
	return end_burst(cq, count);
}

/* The entry's KIND_BITS, and HW_CQE_OWNER if it is not yet written. */
static __rte_always_inline uint8_t kind_of(const struct hca_cq *cq, const struct hw_cqe *cqe)
{
	return (hw_observe8(&cqe->opcode_owner) ^ cq->next.owner) & (KIND_BITS | HW_CQE_OWNER);
}

static __rte_always_inline bool take_known(struct hca_qp *qp, const struct hw_cqe *cqe,
					   struct sluice_completion *out, uint8_t kind)
{
	if (kind == SENT)
		return finish_awaited_send(qp, cqe, out);
	if (kind == RECEIVED_INLINE && unlikely(!deliver_words(qp, cqe)))
		return false;
	finish_receive(qp, out);
	out->length = be32toh(cqe->length);
	return true;
}

/* There is room for the next entry, which is of this kind and of the last QP. */
static __rte_always_inline int poll_run(struct hca_cq *cq, struct sluice_completion *next,
					unsigned int count, unsigned int capacity,
					struct hw_cqe *cqe, uint8_t kind)
{
	struct hca_qp *qp = cq->last_qp;
	uint8_t found = kind;
	/* Receives are checked once for the run, which then ends where they do. */
	unsigned int most =
		kind == SENT ? capacity : RTE_MIN(capacity, count + receives_outstanding(qp));

	if (kind != SENT && unlikely(most == count))
		return poll_mixed(cq, next, count, capacity);
	while (take_known(qp, cqe, next, kind)) {
		cqe = entry_after(cq, cqe, &cq->next.owner);
		if (++count == most) {
			cq->next.entry = cqe;
			return most == capacity || !is_written(cq->next)
				       ? end_burst(cq, count)
				       : poll_mixed(cq, next + 1, count, capacity);
		}
		next++;
		found = kind_of(cq, cqe);
		if (found != kind || unlikely(!is_of_last_qp(cq, cqe)))
			break;
	}
	cq->next.entry = cqe;
	return (found & HW_CQE_OWNER) != 0 ? end_burst(cq, count)
					   : poll_mixed(cq, next, count, capacity);
}

static __rte_noinline int poll_more_receives(struct hca_cq *cq, struct sluice_completion *next,
					     unsigned int capacity, uint8_t kind)
{
	if (kind_of(cq, cq->next.entry) != kind || !is_of_last_qp(cq, cq->next.entry))
		return poll_mixed(cq, next, 1, capacity);
	return kind == RECEIVED ? poll_run(cq, next, 1, capacity, cq->next.entry, RECEIVED)
				: poll_run(cq, next, 1, capacity, cq->next.entry, RECEIVED_INLINE);
}

/* The first is taken apart, so that one which comes alone does not pay for a run's check. */
static __rte_always_inline int poll_receives(struct hca_cq *cq, struct sluice_completion *next,
					     unsigned int capacity, struct hw_cqe *cqe,
					     uint8_t kind)
{
	if (unlikely(receives_outstanding(cq->last_qp) == 0) ||
	    (kind == RECEIVED_INLINE &&
	     unlikely(cq->last_qp->public.attr.inline_receive_bytes == 0)) ||
	    !take_known(cq->last_qp, cqe, next, kind))
		return poll_mixed(cq, next, 0, capacity);
	cq->next.entry = entry_after(cq, cqe, &cq->next.owner);
	return is_written(cq->next) && capacity > 1
		       ? poll_more_receives(cq, next + 1, capacity, kind)
		       : end_burst(cq, 1);
}

static __rte_noinline int poll_inline_receives(struct hca_cq *cq, struct sluice_completion *next,
					       unsigned int capacity)
{
	return poll_receives(cq, next, capacity, cq->next.entry, RECEIVED_INLINE);
}

static __rte_noinline int hca_lockless_poll(struct sluice_cq *public,
					    struct sluice_completion *completions,
					    uint16_t capacity)
{
	struct hca_cq *cq = hca_cq_of(public);
	struct hw_cqe *cqe = cq->next.entry;
	uint8_t kind = kind_of(cq, cqe);

	if ((kind & HW_CQE_OWNER) != 0)
		return when_empty(cq);
	if (unlikely(capacity == 0))
		return 0;
	if (likely(is_of_last_qp(cq, cqe))) {
		if (likely(kind == SENT))
			return poll_run(cq, completions, 0, capacity, cqe, SENT);
		if (kind == RECEIVED)
			return poll_receives(cq, completions, capacity, cqe, RECEIVED);
		if (kind == RECEIVED_INLINE)
			return poll_inline_receives(cq, completions, capacity);
	}
	return poll_mixed(cq, completions, 0, capacity);
}

/* The next entry is written. */
static __rte_always_inline int advance(struct hca_cq *cq)
{
	struct sluice_completion completion;

	if (unlikely(!take(cq, cq->next.entry, &completion)))
		return hca_lockless_advance(cq);
	make_current(cq, &completion);
	return 1;
}

static __rte_noinline int hca_lockless_start(struct sluice_cq *public)
{
	struct hca_cq *cq = hca_cq_of(public);

	return is_written(cq->next) ? advance(cq) : when_empty(cq);
}

static __rte_noinline int hca_lockless_next(struct sluice_cq *public)
{
	struct hca_cq *cq = hca_cq_of(public);

	return is_written(cq->next) ? advance(cq) : 0;
}

static __rte_noinline void hca_lockless_end(struct sluice_cq *cq)
{
	hca_cq_of(cq)->current = NULL;
	give_back(hca_cq_of(cq));
}

static __rte_always_inline bool must_lend_cpu(struct hca_cq *cq)
{
	return !is_written(cq->next) || ++cq->busy_polls % POLLS_PER_PROGRESS == 0;
}

static __rte_noinline int
lend_cpu_and_poll(struct sluice_cq *cq, struct sluice_completion *completions, uint16_t capacity)
{
	hca_cq_of(cq)->uar.progress(hca_cq_of(cq)->uar.context);
	return hca_lockless_poll(cq, completions, capacity);
}

static int hca_lockless_poll_inline(struct sluice_cq *cq, struct sluice_completion *completions,
				    uint16_t capacity)
{
	return must_lend_cpu(hca_cq_of(cq)) ? lend_cpu_and_poll(cq, completions, capacity)
					    : hca_lockless_poll(cq, completions, capacity);
}

static int hca_lockless_start_inline(struct sluice_cq *public)
{
	struct hca_cq *cq = hca_cq_of(public);

	if (must_lend_cpu(cq))
		cq->uar.progress(cq->uar.context);
	return hca_lockless_start(public);
}

static int leave(struct hca_cq *cq, int result)
{
	hca_guard_leave(&cq->guard, 0);
	if (unlikely(__atomic_load_n(&cq->public.owes_growth, __ATOMIC_RELAXED)))
		class_cq_make_room(&cq->public);
	return result;
}

static int guarded_poll(struct sluice_cq *public, struct sluice_completion *completions,
			uint16_t capacity)
{
	struct hca_cq *cq = hca_cq_of(public);

	if (!hca_guard_enter(&cq->guard))
		return -EBUSY;
	return leave(cq, cq->unguarded.poll(public, completions, capacity));
}

/* With a completion, it holds the guard until guarded_end(). */
static int guarded_start(struct sluice_cq *public)
{
	struct hca_cq *cq = hca_cq_of(public);

	if (!hca_guard_enter(&cq->guard))
		return -EBUSY;
	int result = cq->unguarded.start(public);

	return result > 0 ? result : leave(cq, result);
}

static void guarded_end(struct sluice_cq *cq)
{
	hca_lockless_end(cq);
	leave(hca_cq_of(cq), 0);
}

void hca_poll_init(struct hca_cq *cq, enum guard_kind kind)
{
	bool runs_device = cq->uar.progress != NULL;

	cq->last_qpn = NO_QPN;
	cq->guard.kind = kind;
	cq->unguarded = (struct sluice_cq_head){
		.poll = runs_device ? hca_lockless_poll_inline : hca_lockless_poll,
		.start = runs_device ? hca_lockless_start_inline : hca_lockless_start,
		.next = hca_lockless_next,
		.end = hca_lockless_end,
	};
	cq->public.head = cq->unguarded;
	if (kind != GUARD_NONE) {
		cq->public.head.poll = guarded_poll;
		cq->public.head.start = guarded_start;
		cq->public.head.end = guarded_end;
	}
}
