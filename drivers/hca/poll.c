/* SPDX-License-Identifier: BSD-3-Clause */
/* Polling, in bursts and one completion at a time. Both styles decode with take(). */
#include "hw_barrier.h"
#include "queue.h"

/* A device that runs inside poll gets the CPU when the CQ is empty, and at least this often. */
#define POLLS_PER_PROGRESS 8
/* Of a CQE's opcode_qpn as it lies in memory. No QP is cached under the other bits. */
#define QPN_BITS RTE_BE32(HCA_NUMBER_MASK)
#define NO_QPN (~QPN_BITS)

static __rte_always_inline bool is_written(struct cq_cursor at)
{
	return ((hw_observe8(&at.entry->opcode_owner) ^ at.owner) & HW_CQE_OWNER) == 0;
}

static __rte_always_inline void step(const struct hca_cq *cq, struct cq_cursor *at)
{
	if (unlikely(++at->entry == cq->end)) {
		at->entry = cq->first;
		at->owner ^= HW_CQE_OWNER;
	}
}

/* Lets the device write over the entries that have been consumed. */
static __rte_always_inline void give_back(struct hca_cq *cq)
{
	hw_publish32(&cq->record->consumed, htobe32(cq->consumed & HCA_NUMBER_MASK));
}

static __rte_always_inline int when_empty(const struct hca_cq *cq)
{
	return __atomic_load_n(&cq->error, __ATOMIC_RELAXED);
}

/* Leaves the entry's QP in last_qp. Scrubbing sees to it that only a faulty device names none. */
static __rte_always_inline bool find_qp(struct hca_cq *cq, const struct hw_cqe *cqe)
{
	rte_be32_t qpn = cqe->opcode_qpn & QPN_BITS;

	if (likely(qpn == cq->last_qpn))
		return true;
	struct hca_qp *qp = hca_table_find(cq->qps, be32toh(qpn));

	if (unlikely(qp == NULL))
		return false;
	cq->last_qp = qp;
	cq->last_qpn = qpn;
	return true;
}

/* Each release here pairs with the acquire in post.c's admit(), which then reuses the slot. */
static __rte_always_inline void finish_send(struct hca_qp *qp, const struct hw_cqe *cqe,
					    struct sluice_completion *out)
{
	const struct send_slot *slot = &qp->sq.slots[be16toh(cqe->wqe_counter) & qp->sq.block_mask];

	*out = (struct sluice_completion){
		.id = slot->id, .qp = &qp->public, .length = slot->length, .opcode = slot->opcode
	};
	__atomic_store_n(&qp->sq.gate.completed, slot->posted, __ATOMIC_RELEASE);
}

static __rte_always_inline void finish_receive(struct hca_qp *qp, struct sluice_completion *out)
{
	uint16_t completed = qp->rq.gate.completed;

	*out = (struct sluice_completion){ .id = qp->rq.ids[completed & qp->rq.mask],
					   .qp = &qp->public,
					   .opcode = SLUICE_OP_RECV };
	__atomic_store_n(&qp->rq.gate.completed, completed + 1, __ATOMIC_RELEASE);
}

static __rte_always_inline uint8_t opcode_of(const struct hw_cqe *cqe)
{
	return cqe->opcode_owner >> HW_CQE_OPCODE_SHIFT;
}

static __rte_always_inline bool has_imm(const struct hw_cqe *cqe)
{
	return opcode_of(cqe) == HW_CQE_RECEIVE_IMM || opcode_of(cqe) == HW_CQE_RECEIVE_WRITE_IMM;
}

static __rte_always_inline void note_error(const struct hw_cqe *cqe, struct sluice_completion *out)
{
	static const uint8_t statuses[UINT8_MAX + 1] = {
		[HW_SYNDROME_LOCAL_LENGTH] = SLUICE_LOCAL_LENGTH_ERROR,
		[HW_SYNDROME_LOCAL_QP_OPERATION] = SLUICE_LOCAL_OPERATION_ERROR,
		[HW_SYNDROME_LOCAL_PROTECTION] = SLUICE_LOCAL_PROTECTION_ERROR,
		[HW_SYNDROME_FLUSHED] = SLUICE_FLUSHED,
		[HW_SYNDROME_BAD_RESPONSE] = SLUICE_BAD_RESPONSE,
		[HW_SYNDROME_LOCAL_ACCESS] = SLUICE_LOCAL_ACCESS_ERROR,
		[HW_SYNDROME_REMOTE_INVALID_REQUEST] = SLUICE_REMOTE_INVALID_REQUEST,
		[HW_SYNDROME_REMOTE_ACCESS] = SLUICE_REMOTE_ACCESS_ERROR,
		[HW_SYNDROME_REMOTE_OPERATION] = SLUICE_REMOTE_OPERATION_ERROR,
		[HW_SYNDROME_RETRY_EXCEEDED] = SLUICE_RETRY_EXCEEDED,
		[HW_SYNDROME_RNR_RETRY_EXCEEDED] = SLUICE_RNR_RETRY_EXCEEDED,
		[HW_SYNDROME_ABORTED] = SLUICE_REMOTE_ABORTED,
	};
	uint8_t status = statuses[cqe->error.syndrome];

	out->status = status != SLUICE_SUCCESS ? status : SLUICE_GENERAL_ERROR;
	out->vendor_error = cqe->error.vendor_syndrome;
	out->length = 0;
}

/* Decodes an entry and frees the requests that it completes. What a caller ignores compiles away.
 */
static __rte_always_inline void take(struct hca_cq *cq, const struct hw_cqe *cqe,
				     struct sluice_completion *out)
{
	uint8_t opcode = opcode_of(cqe);

	if (unlikely(!find_qp(cq, cqe))) {
		*out = (struct sluice_completion){ .status = SLUICE_GENERAL_ERROR };
	} else if (likely(opcode == HW_CQE_REQUEST)) {
		finish_send(cq->last_qp, cqe, out);
	} else if (likely(opcode <= HW_CQE_RECEIVE_INVALIDATE)) {
		finish_receive(cq->last_qp, out);
		out->length = be32toh(cqe->length);
		if (has_imm(cqe)) {
			out->imm = be32toh(cqe->immediate);
			out->flags = SLUICE_COMPLETION_IMM;
			if (opcode == HW_CQE_RECEIVE_WRITE_IMM)
				out->opcode = SLUICE_OP_RECV_WRITE_IMM;
		}
	} else {
		if (opcode == HW_CQE_REQUEST_ERROR)
			finish_send(cq->last_qp, cqe, out);
		else
			finish_receive(cq->last_qp, out);
		note_error(cqe, out);
	}
}

static __rte_noinline int hca_lockless_poll(struct sluice_cq *public,
					    struct sluice_completion *completions,
					    uint16_t capacity)
{
	struct hca_cq *cq = hca_cq_of(public);
	struct cq_cursor at = cq->next;
	unsigned int count = 0;

	if (!is_written(at))
		return when_empty(cq);
	if (unlikely(capacity == 0))
		return 0;
	do {
		take(cq, at.entry, completions++);
		step(cq, &at);
	} while (++count < capacity && is_written(at));
	cq->next = at;
	cq->consumed += count;
	give_back(cq);
	return count;
}

static __rte_always_inline int advance(struct hca_cq *cq)
{
	struct sluice_completion completion;

	if (!is_written(cq->next))
		return 0;
	cq->current = cq->next.entry;
	take(cq, cq->next.entry, &completion);
	step(cq, &cq->next);
	cq->consumed++;
	cq->public.head.id = completion.id;
	cq->public.head.status = completion.status;
	cq->public.head.opcode = completion.opcode;
	cq->public.current_qp = completion.qp;
	cq->public.current_length = completion.length;
	return 1;
}

static __rte_noinline int hca_lockless_start(struct sluice_cq *cq)
{
	return advance(hca_cq_of(cq)) ? 1 : when_empty(hca_cq_of(cq));
}

static __rte_noinline int hca_lockless_next(struct sluice_cq *cq)
{
	return advance(hca_cq_of(cq));
}

static __rte_noinline void hca_lockless_end(struct sluice_cq *cq)
{
	hca_cq_of(cq)->current = NULL;
	give_back(hca_cq_of(cq));
}

static __rte_always_inline void lend_cpu(struct hca_cq *cq)
{
	if (!is_written(cq->next) || ++cq->busy_polls % POLLS_PER_PROGRESS == 0)
		cq->uar.progress(cq->uar.context);
}

static int hca_lockless_poll_inline(struct sluice_cq *cq, struct sluice_completion *completions,
				    uint16_t capacity)
{
	lend_cpu(hca_cq_of(cq));
	return hca_lockless_poll(cq, completions, capacity);
}

static int hca_lockless_start_inline(struct sluice_cq *cq)
{
	lend_cpu(hca_cq_of(cq));
	return hca_lockless_start(cq);
}

static int guarded_poll(struct sluice_cq *public, struct sluice_completion *completions,
			uint16_t capacity)
{
	struct hca_cq *cq = hca_cq_of(public);

	if (!hca_guard_enter(&cq->guard))
		return -EBUSY;
	return hca_guard_leave(&cq->guard, cq->unguarded.poll(public, completions, capacity));
}

/* With a completion, it holds the guard until guarded_end(). */
static int guarded_start(struct sluice_cq *public)
{
	struct hca_cq *cq = hca_cq_of(public);

	if (!hca_guard_enter(&cq->guard))
		return -EBUSY;
	int result = cq->unguarded.start(public);

	return result > 0 ? result : hca_guard_leave(&cq->guard, result);
}

static void guarded_end(struct sluice_cq *cq)
{
	hca_lockless_end(cq);
	hca_guard_leave(&hca_cq_of(cq)->guard, 0);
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

uint32_t hca_cq_read_imm(const struct sluice_cq *cq)
{
	const struct hw_cqe *cqe = hca_cq_of(cq)->current;

	return cqe != NULL && has_imm(cqe) ? be32toh(cqe->immediate) : 0;
}

uint32_t hca_cq_read_flags(const struct sluice_cq *cq)
{
	const struct hw_cqe *cqe = hca_cq_of(cq)->current;

	return cqe != NULL && has_imm(cqe) ? SLUICE_COMPLETION_IMM : 0;
}

uint64_t hca_cq_read_timestamp(const struct sluice_cq *cq)
{
	const struct hw_cqe *cqe = hca_cq_of(cq)->current;

	return cqe != NULL ? be64toh(cqe->timestamp) & cq->device->attr.timestamp_mask : 0;
}

/* The entry that is this far past the next one. */
static struct hw_cqe *entry_ahead(const struct hca_cq *cq, size_t distance)
{
	size_t mask = cq->end - cq->first - 1;

	return &cq->first[(cq->next.entry - cq->first + distance) & mask];
}

/* Packs the entries of other QPs toward the newest, in order, and returns how many that frees. */
static size_t close_gaps(struct hca_cq *cq, rte_be32_t qpn)
{
	size_t waiting = 0;
	size_t dropped = 0;

	for (struct cq_cursor at = cq->next;
	     waiting < (size_t)(cq->end - cq->first) && is_written(at); step(cq, &at))
		waiting++;
	while (waiting-- > 0) {
		const struct hw_cqe *entry = entry_ahead(cq, waiting);

		if ((entry->opcode_qpn & QPN_BITS) == qpn) {
			dropped++;
		} else if (dropped > 0) {
			struct hw_cqe *gap = entry_ahead(cq, waiting + dropped);
			uint8_t owner = gap->opcode_owner & HW_CQE_OWNER;

			*gap = *entry;
			gap->opcode_owner = (entry->opcode_owner & ~HW_CQE_OWNER) | owner;
		}
	}
	return dropped;
}

void hca_cq_scrub(struct hca_cq *cq, const struct hca_qp *qp)
{
	hca_guard_wait(&cq->guard);
	size_t dropped = close_gaps(cq, htobe32(qp->public.number));

	for (size_t i = 0; i < dropped; i++)
		step(cq, &cq->next);
	cq->consumed += dropped;
	/* In the middle of a poll, the current entry has to stay readable until the end. */
	if (cq->current == NULL)
		give_back(cq);
	if (cq->public.current_qp == &qp->public)
		cq->public.current_qp = NULL;
	cq->last_qpn = NO_QPN;
	hca_guard_leave(&cq->guard, 0);
}
