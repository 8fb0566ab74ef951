/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/receive_queue.h"

struct hw_cqe *soft_rq_claim_shared_cqe(struct soft_qp *qp, struct soft_cq **cq)
{
	const struct soft_srq *srq = soft_find_srq(qp->hca, qp->rq.srq);

	qp->rq.has_taken = false;
	if (qp->xrcd == NULL)
		return soft_qp_claim_cqe(qp, *cq, 0, qp->rq.taken);
	/* An XRC queue has its own CQ, and may have been destroyed in the middle of a message. */
	if (srq == NULL || srq->xrcd != qp->xrcd || srq->share != qp->queue.share)
		return NULL;
	*cq = srq->cq;
	struct hw_cqe *entry = soft_qp_claim_cqe(qp, *cq, 0, qp->rq.taken);

	/* An index of all ones asks for the first version of the CQE, which names the queue. */
	if (entry != NULL)
		entry->user_index = srq->user_index != RTE_BE32(ROCE_NUMBER_MASK)
					    ? srq->user_index
					    : rte_cpu_to_be_32(srq->object.number);
	return entry;
}

void soft_rq_complete_in_error(struct soft_qp *qp, enum hw_cqe_syndrome syndrome)
{
	struct soft_cq *cq;
	struct hw_cqe *entry = soft_rq_claim_cqe(qp, &cq);

	if (entry == NULL)
		return;
	soft_cqe_set_error(entry, syndrome);
	soft_cq_publish(cq, entry, HW_CQE_RECEIVE_ERROR, false);
	soft_qp_counters(qp)->resp_cqe_error++;
}

bool soft_rq_flush(struct soft_qp *qp)
{
	/* Bounded, since a driver may post again for each completion. */
	uint32_t most = qp->rq.srq != 0 ? qp->rq.has_taken : qp->rq.size;
	uint32_t flushed = 0;

	for (; flushed < most && soft_rq_has_buffer(qp); flushed++)
		soft_rq_complete_in_error(qp, HW_SYNDROME_FLUSHED);
	return flushed > 0;
}
