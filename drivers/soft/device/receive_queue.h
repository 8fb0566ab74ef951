/* SPDX-License-Identifier: BSD-3-Clause */
/* Where a QP's messages land: the oldest WQE of its own queue, or one taken from a shared queue. */
#ifndef SLUICE_SOFT_RECEIVE_QUEUE_H
#define SLUICE_SOFT_RECEIVE_QUEUE_H

#include "device/qp.h"
#include "device/srq.h"

/* Whether there is a WQE to fill. It stays the same one until its CQE is claimed. */
static inline bool soft_rq_has_buffer(struct soft_qp *qp)
{
	struct soft_receive_queue *rq = &qp->rq;

	if (rq->completed != rq->posted)
		return true;
	if (rq->srq != 0) {
		if (!rq->has_taken)
			rq->has_taken =
				soft_srq_take(qp->hca, soft_find_srq(qp->hca, rq->srq), &rq->taken);
		return rq->has_taken;
	}
	/* A failed QP flushes what was never enabled, too. */
	return rq->size != 0 && (!rq->managed || qp->state == HW_QP_ERROR) &&
	       soft_qp_read_record(qp, offsetof(struct hw_qp_record, receive), rq->completed,
				   rq->size, &rq->posted) &&
	       rq->completed != rq->posted;
}

static inline struct soft_buffers soft_rq_buffers(const struct soft_qp *qp)
{
	const struct soft_receive_queue *rq = &qp->rq;

	if (rq->srq != 0)
		return soft_srq_buffers(soft_find_srq(qp->hca, rq->srq), rq->taken);
	return (struct soft_buffers){ &rq->ring, qp->pd, (uint32_t)rq->completed << rq->log_stride,
				      (1U << rq->log_stride) / HW_SEGMENT_BYTES };
}

static inline enum hw_cqe_syndrome soft_rq_scatter(struct soft_qp *qp, uint32_t offset,
						   const void *from, uint32_t length)
{
	struct soft_buffers buffers = soft_rq_buffers(qp);

	return soft_buffers_scatter(qp->hca, &buffers, offset, from, length);
}

struct hw_cqe *soft_rq_claim_shared_cqe(struct soft_qp *qp, struct soft_cq **cq);

/* Uses up the WQE, and gives a CQE to fill in and publish on *cq. NULL if the QP has failed. */
static inline struct hw_cqe *soft_rq_claim_cqe(struct soft_qp *qp, struct soft_cq **cq)
{
	*cq = qp->rq.cq;
	if (qp->rq.srq != 0)
		return soft_rq_claim_shared_cqe(qp, cq);
	return soft_qp_claim_cqe(qp, *cq, 0, qp->rq.completed++);
}

void soft_rq_complete_in_error(struct soft_qp *qp, enum hw_cqe_syndrome syndrome);
/* Completes every WQE that is the QP's own as flushed, and says whether there were any. */
bool soft_rq_flush(struct soft_qp *qp);

#endif
