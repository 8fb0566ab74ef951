/* SPDX-License-Identifier: BSD-3-Clause */
/* Dropping the completions of a queue that is going away. */
#include "cqe_checks.h"

/* The entry that is this far past the next one. */
static struct hw_cqe *entry_ahead(const struct hca_cq *cq, size_t distance)
{
	return hca_cq_entry(cq, RTE_PTR_DIFF(cq->next.entry, cq->first) / cq->stride + distance);
}

/* Whether the entry is to go. If so, a shared receive that a QP holds with it is freed. */
static bool drop(const struct hca_cq *cq, const struct hw_cqe *entry, const struct hca_qp *qp,
		 const struct hca_srq *srq)
{
	if (xrc_srq_of(cq, entry) != srq)
		return false;
	if (qp == NULL)
		return true;
	if ((entry->opcode_qpn & QPN_BITS) != htobe32(qp->public.number))
		return false;
	if (qp->public.attr.srq != NULL && !is_request(entry) &&
	    awaits_shared_receive(hca_srq_of(qp->public.attr.srq), entry))
		finish_shared_receive(hca_srq_of(qp->public.attr.srq), entry);
	return true;
}

/* Packs the other entries toward the newest, in order, and returns how many that frees. */
static size_t close_gaps(struct hca_cq *cq, const struct hca_qp *qp, const struct hca_srq *srq)
{
	size_t waiting = count_waiting(cq);
	size_t dropped = 0;

	while (waiting-- > 0) {
		const struct hw_cqe *entry = entry_ahead(cq, waiting);

		if (drop(cq, entry, qp, srq)) {
			dropped++;
		} else if (dropped > 0) {
			struct hw_cqe *gap = entry_ahead(cq, waiting + dropped);
			uint8_t owner = gap->opcode_owner & HW_CQE_OWNER;

			if (has_wide_payload(cq, entry))
				gap[-1] = entry[-1];
			*gap = *entry;
			gap->opcode_owner = (entry->opcode_owner & ~HW_CQE_OWNER) | owner;
		}
	}
	return dropped;
}

void hca_cq_scrub(struct hca_cq *cq, const struct hca_qp *qp, const struct hca_srq *srq)
{
	hca_guard_wait(&cq->guard);
	size_t dropped = close_gaps(cq, qp, srq);

	for (size_t i = 0; i < dropped; i++)
		step(cq, &cq->next);
	cq->consumed += dropped;
	/* In the middle of a poll, the current entry has to stay readable until the end. */
	if (cq->current == NULL)
		give_back(cq);
	if (qp != NULL && cq->public.current_qp == &qp->public)
		cq->public.current_qp = NULL;
	cq->last_qpn = NO_QPN;
	hca_guard_leave(&cq->guard, 0);
}
