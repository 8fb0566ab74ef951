/* SPDX-License-Identifier: BSD-3-Clause */
/* The cross-channel WQEs. A queue that waits is on its CQ's list and nowhere else. */
#include "silent_wqes.h"

#define HALF_OF_COUNTER 0x8000u

static uint8_t run_wait(struct soft_queue *queue, uint32_t number, uint32_t index)
{
	struct soft_cq *cq = soft_table_find(&queue->queues->cqs, number);

	soft_cq_stop_waiting(&queue->waiter);
	if (cq == NULL || cq->uar != queue->uar)
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	/* An extension: a card is not known to tell an error from the completion that was meant. */
	if (queue->queues->has_extensions && cq->has_error &&
	    soft_cq_index_is_reached(cq->first_error, index))
		return HW_SYNDROME_ABORTED;
	if (soft_cq_index_is_reached(index, cq->produced - 1))
		return HW_SYNDROME_NONE;
	if (cq->failed)
		return HW_SYNDROME_ABORTED;
	queue->waiter.index = index;
	queue->waiter.sender = &queue->sender;
	LIST_INSERT_HEAD(&cq->waiters, &queue->waiter, on_cq);
	return SOFT_STILL_WAITING;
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

static uint8_t run_enable(struct soft_queue *queue, uint32_t number, uint16_t counter, bool sends)
{
	struct soft_queue *target = soft_table_find(&queue->queues->queues, number);

	if (target == NULL || target->kind != SOFT_QP || target->uar != queue->uar ||
	    target->state == HW_QP_RESET)
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	struct soft_send_queue *sq = &target->sq;
	struct soft_receive_queue *rq = &target->rq;

	if (sends ? !sq->managed || !raise_counter(&sq->posted, sq->completed, sq->size, counter)
		  : !rq->managed || !raise_counter(&rq->posted, rq->completed, rq->size, counter))
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	soft_share_wake(target->share, &target->sender);
	return HW_SYNDROME_NONE;
}

uint8_t soft_run_cross_channel(struct soft_queue *queue, uint8_t opcode, struct soft_buffers *rest)
{
	struct hw_wait_segment segment;

	if (!queue->is_master || !soft_take_segments(rest, &segment, sizeof(segment)))
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	uint32_t number = rte_be_to_cpu_32(segment.object) & SOFT_NUMBER_MASK;
	uint32_t index = rte_be_to_cpu_32(segment.index);

	if (opcode == HW_WQE_WAIT)
		return run_wait(queue, number, index);
	return run_enable(queue, number, index, opcode == HW_WQE_SEND_ENABLE);
}
