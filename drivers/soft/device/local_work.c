/* SPDX-License-Identifier: BSD-3-Clause */
/* NOP, and the cross-channel WQEs. A QP that waits is on its CQ's list and nowhere else. */
#include "device/local_work.h"

#define STILL_WAITING 0xff
#define HALF_OF_COUNTER 0x8000u

static bool index_is_reached(uint32_t index, uint32_t reached)
{
	return ((reached - index) & ROCE_NUMBER_MASK) < ROCE_PSN_HALF;
}

void soft_cq_stop_waiting(struct soft_cq_waiter *waiter)
{
	if (waiter->sender != NULL)
		LIST_REMOVE(waiter, on_cq);
	waiter->sender = NULL;
}

void soft_cq_wake_waiters(struct soft_cq *cq, bool all)
{
	struct soft_cq_waiter *next;

	for (struct soft_cq_waiter *waiter = LIST_FIRST(&cq->waiters); waiter != NULL;
	     waiter = next) {
		next = LIST_NEXT(waiter, on_cq);
		if (all || index_is_reached(waiter->index, cq->produced - 1)) {
			soft_share_wake(cq->share, waiter->sender);
			soft_cq_stop_waiting(waiter);
		}
	}
}

static uint8_t run_wait(struct soft_qp *qp, uint32_t number, uint32_t index)
{
	struct soft_cq *cq = soft_find(qp->hca, SOFT_CQS, number);

	soft_cq_stop_waiting(&qp->waiter);
	if (cq == NULL || cq->uar != qp->uar)
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	/* An extension: a card is not known to tell an error from the completion that was meant. */
	if (qp->hca->has_extensions && cq->has_error && index_is_reached(cq->first_error, index))
		return HW_SYNDROME_ABORTED;
	if (index_is_reached(index, cq->produced - 1))
		return HW_SYNDROME_NONE;
	if (cq->failed)
		return HW_SYNDROME_ABORTED;
	qp->waiter.index = index;
	qp->waiter.sender = &qp->queue.sender;
	LIST_INSERT_HEAD(&cq->waiters, &qp->waiter, on_cq);
	return STILL_WAITING;
}

/* An enable never takes anything back. */
static bool raise_counter(uint16_t *posted, uint16_t completed, uint32_t size, uint16_t counter)
{
	if ((uint16_t)(counter - *posted) > HALF_OF_COUNTER)
		return true;
	if ((uint16_t)(counter - completed) > size)
		return false;
	*posted = counter;
	return true;
}

static uint8_t run_enable(struct soft_qp *qp, uint32_t number, uint16_t counter, bool sends)
{
	struct soft_qp *target = soft_find_qp(qp->hca, number);

	if (target == NULL || target->uar != qp->uar || target->state == HW_QP_RESET)
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	struct soft_send_queue *sq = &target->sq;
	struct soft_receive_queue *rq = &target->rq;

	if (sends ? !sq->managed || !raise_counter(&sq->posted, sq->completed, sq->size, counter)
		  : !rq->managed || !raise_counter(&rq->posted, rq->completed, rq->size, counter))
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	soft_share_wake(target->queue.share, &target->queue.sender);
	return HW_SYNDROME_NONE;
}

static uint8_t run_cross_channel(struct soft_qp *qp, struct soft_work *work)
{
	struct hw_wait_segment segment;
	struct hw_xrc_segment skipped;

	if (!qp->is_master || qp->transport == ROCE_UD || qp->transport == ROCE_DC ||
	    (qp->transport == ROCE_XRC &&
	     !soft_take_segments(&work->buffers, &skipped, sizeof(skipped))) ||
	    !soft_take_segments(&work->buffers, &segment, sizeof(segment)))
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	uint32_t number = rte_be_to_cpu_32(segment.object) & ROCE_NUMBER_MASK;
	uint32_t index = rte_be_to_cpu_32(segment.index);

	if (work->opcode == HW_WQE_WAIT)
		return run_wait(qp, number, index);
	return run_enable(qp, number, index, work->opcode == HW_WQE_SEND_ENABLE);
}

bool soft_run_local_work(struct soft_qp *qp, struct soft_work *work)
{
	uint8_t result = work->opcode == HW_WQE_NOP   ? HW_SYNDROME_NONE
			 : work->opcode == HW_WQE_UMR ? soft_run_umr(qp, work)
						      : run_cross_channel(qp, work);

	if (result == STILL_WAITING)
		return false;
	if (result != HW_SYNDROME_NONE) {
		soft_qp_fail_send(qp, result);
		return false;
	}
	qp->sq.started += work->blocks;
	soft_sq_complete(qp, work->opcode, work->flags, work->blocks, 0);
	return qp->state == HW_QP_RTS;
}
