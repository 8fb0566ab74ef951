/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's receive queue. A message fills the oldest WQE, which stays the oldest until it completes.
 */
#ifndef SLUICE_SOFT_RECEIVE_QUEUE_H
#define SLUICE_SOFT_RECEIVE_QUEUE_H

#include "device/qp.h"

static inline bool soft_rq_has_buffer(struct soft_qp *qp)
{
	struct soft_receive_queue *rq = &qp->rq;

	if (rq->completed != rq->posted)
		return true;
	return rq->size != 0 &&
	       soft_qp_read_record(qp, offsetof(struct hw_qp_record, receive), rq->completed,
				   rq->size, &rq->posted) &&
	       rq->completed != rq->posted;
}

static inline enum hw_cqe_syndrome soft_rq_scatter(struct soft_qp *qp, uint32_t offset,
						   const void *from, uint32_t length)
{
	const struct soft_receive_queue *rq = &qp->rq;
	struct soft_buffers buffers = { &rq->ring, qp->pd,
					(uint32_t)rq->completed << rq->log_stride,
					(1U << rq->log_stride) / HW_SEGMENT_BYTES };

	return soft_buffers_scatter(qp->hca, &buffers, offset, from, length);
}

/* Uses up the oldest WQE, and gives its CQE to fill in and publish. NULL if the QP has failed. */
static inline struct hw_cqe *soft_rq_claim_cqe(struct soft_qp *qp)
{
	return soft_qp_claim_cqe(qp, qp->rq.cq, 0, qp->rq.completed++);
}

void soft_rq_complete_in_error(struct soft_qp *qp, enum hw_cqe_syndrome syndrome);
/* Completes every WQE as flushed, and says whether there were any. */
bool soft_rq_flush(struct soft_qp *qp);

#endif
