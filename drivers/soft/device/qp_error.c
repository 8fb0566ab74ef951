/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's error state: entering it, and flushing. */
#include "device/qp.h"
#include "device/receive_queue.h"
#include "device/send_queue.h"

/* A receive has no doorbell, so a failed QP looks for late ones, less and less often. */
#define FIRST_FLUSH_INTERVAL_US 50u
#define LAST_FLUSH_INTERVAL_US 50000u

void soft_qp_raise(struct soft_qp *qp, enum hw_event event)
{
	/* A DC target outlives the failure of a session, and the initiator has been told. */
	if (qp->queue.object.type != &soft_qp_type)
		return;
	soft_event_raise(qp->hca, &(struct hw_eqe){ .type = event,
						    .queue.number = rte_cpu_to_be_32(
							    qp->queue.object.number) });
}

void soft_qp_fail(struct soft_qp *qp)
{
	struct soft_share *share = qp->queue.share;

	qp->owes_last_wqe_event |= qp->state != HW_QP_ERROR && qp->rq.srq != 0 && qp->xrcd == NULL;
	qp->state = HW_QP_ERROR;
	qp->flush_interval_us = FIRST_FLUSH_INTERVAL_US;
	soft_share_wake(share, &qp->queue.sender);
	/* Senders get no turn while the link is blocked, but timers do. */
	timer_start(&share->timers, &qp->timer, share->now);
}

void soft_qp_fail_with_event(struct soft_qp *qp, enum hw_event event)
{
	if (qp->state == HW_QP_ERROR)
		return;
	soft_qp_fail(qp);
	soft_qp_raise(qp, event);
}

void soft_qp_fail_send(struct soft_qp *qp, enum hw_cqe_syndrome syndrome)
{
	if (qp->state == HW_QP_ERROR)
		return;
	qp->sq.failure = syndrome;
	if (qp->transport != ROCE_UC && qp->transport != ROCE_UD) {
		soft_qp_fail(qp);
		return;
	}
	qp->state = HW_QP_SEND_ERROR;
	qp->requester.offset = 0;
	soft_sq_flush(qp);
}

void soft_qp_flush(struct soft_qp *qp)
{
	struct soft_share *share = qp->queue.share;
	bool flushed = soft_sq_flush(qp);

	flushed |= soft_rq_flush(qp);
	if (qp->owes_last_wqe_event)
		soft_qp_raise(qp, HW_EVENT_LAST_WQE_REACHED);
	qp->owes_last_wqe_event = false;
	if (qp->sq.size + qp->rq.size == 0)
		return;
	qp->flush_interval_us =
		flushed ? FIRST_FLUSH_INTERVAL_US
			: RTE_MIN(qp->flush_interval_us * 2, LAST_FLUSH_INTERVAL_US);
	timer_start(&share->timers, &qp->timer,
		    share->now + qp->hca->tsc_hz * qp->flush_interval_us / 1000000);
}
