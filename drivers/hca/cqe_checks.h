/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Whether an entry completes a request that is outstanding. One that does not comes from a faulty
 * device, and must neither be reported with an old id nor be copied to an old buffer.
 */
#ifndef SLUICE_HCA_CQE_CHECKS_H
#define SLUICE_HCA_CQE_CHECKS_H

#include "cqe.h"

/* In an SRQ's `busy`. The WQE that is only spoken for has 1. */
#define SRQ_WQE_POSTED 2

static __rte_always_inline const struct send_slot *slot_of(const struct hca_qp *qp,
							   const struct hw_cqe *cqe)
{
	return &qp->sq.slots[be16toh(cqe->wqe_counter) & qp->sq.block_mask];
}

/* Only the poller changes `completed`. The slot of an earlier request has a count before it. */
static __rte_always_inline bool awaits_send(const struct hca_qp *qp, const struct hw_cqe *cqe)
{
	return (int16_t)(qp->sq.gate.completed - slot_of(qp, cqe)->posted) < 0;
}

/* awaits_send() and finish_send() in one, which saves loading the count again. */
static __rte_always_inline bool finish_awaited_send(struct hca_qp *qp, const struct hw_cqe *cqe,
						    struct sluice_completion *out)
{
	const struct send_slot *slot = slot_of(qp, cqe);
	uint16_t posted = slot->posted;

	if (unlikely(!awaits_send(qp, cqe)))
		return false;
	*out = (struct sluice_completion){ .qp = &qp->public };
	out->id = slot->id;
	out->length = slot->length;
	out->opcode = slot->opcode;
	hca_gate_complete(&qp->sq.gate, posted);
	return true;
}

static __rte_always_inline uint16_t receives_outstanding(const struct hca_qp *qp)
{
	return __atomic_load_n(&qp->rq.gate.posted, __ATOMIC_RELAXED) - qp->rq.gate.completed;
}

static __rte_always_inline bool awaits_shared_receive(const struct hca_srq *srq,
						      const struct hw_cqe *cqe)
{
	return __atomic_load_n(&srq->busy[be16toh(cqe->wqe_counter) & srq->mask],
			       __ATOMIC_RELAXED) == SRQ_WQE_POSTED;
}

static __rte_always_inline bool has_wide_payload(const struct hca_cq *cq, const struct hw_cqe *cqe)
{
	return (cqe->opcode_owner & HW_CQE_INLINE_64) != 0 && cq->stride > sizeof(*cqe);
}

#endif
