/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/receive_queue.h"

void soft_rq_complete_in_error(struct soft_qp *qp, enum hw_cqe_syndrome syndrome)
{
	struct hw_cqe *entry = soft_rq_claim_cqe(qp);

	if (entry == NULL)
		return;
	soft_cqe_set_error(entry, syndrome);
	soft_cq_publish(qp->rq.cq, entry, HW_CQE_RECEIVE_ERROR, false);
	soft_qp_counters(qp)->resp_cqe_error++;
}

bool soft_rq_flush(struct soft_qp *qp)
{
	uint32_t flushed = 0;

	/* Bounded, since a driver may post again for each completion. */
	for (; flushed < qp->rq.size && soft_rq_has_buffer(qp); flushed++)
		soft_rq_complete_in_error(qp, HW_SYNDROME_FLUSHED);
	return flushed > 0;
}
