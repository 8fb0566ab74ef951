/* SPDX-License-Identifier: BSD-3-Clause */
#include "cq.h"

#include <stdlib.h>

#include <rte_cycles.h>

#include "hw_regs.h"

void soft_cq_fail(struct soft_cq *cq, uint8_t reason)
{
	cq->failed = true;
	cq->limit = cq->produced;
	soft_cq_wake_waiters(cq, true);
	soft_event_raise(cq->queues,
			 &(struct hw_eqe){ .type = HW_EVENT_CQ_ERROR,
					   .cq_error = { .cqn = rte_cpu_to_be_32(cq->object.number),
							 .syndrome = reason } });
}

bool soft_cq_count_unread(struct soft_cq *cq, uint32_t *unread)
{
	const struct hw_cq_record *record =
		soft_dma_at(&cq->queues->keys.host, cq->record, sizeof(*record), false);

	if (record == NULL)
		return false;
	uint32_t consumed = rte_be_to_cpu_32(hw_observe32(&record->consumed));

	if (consumed != cq->last_record)
		cq->resizes_unreported = 0;
	cq->last_record = consumed;
	*unread = (cq->produced - consumed - cq->resizes_unreported) & SOFT_CQ_INDEX_MASK;
	return true;
}

bool soft_cq_find_room(struct soft_cq *cq)
{
	uint32_t size = 1U << cq->log_size;
	uint32_t unread = 0;

	if (cq->failed)
		return false;
	if (!cq->ignores_overrun && !soft_cq_count_unread(cq, &unread)) {
		soft_cq_fail(cq, HW_CQ_ERROR_ACCESS);
		return false;
	}
	if (unread >= size) {
		cq->share->counters.cq_overflow++;
		soft_cq_fail(cq, HW_CQ_ERROR_OVERRUN);
		return false;
	}
	cq->limit = cq->produced + size - unread;
	return true;
}

void soft_cq_raise_event(struct timer *timer)
{
	struct soft_cq *cq = container_of(timer, struct soft_cq, timer);

	timer_stop(timer);
	cq->produced_at_event = cq->produced;
	cq->arming = SOFT_CQ_UNARMED;
	cq->has_fired = true;
	soft_eq_write(cq->queues, cq->eq,
		      &(struct hw_eqe){ .type = HW_EVENT_COMPLETION,
					.queue.number = rte_cpu_to_be_32(cq->object.number) });
}

void soft_cq_notify(struct soft_cq *cq)
{
	if (cq->period_us == 0 ||
	    (cq->max_count != 0 && cq->produced - cq->produced_at_event >= cq->max_count))
		soft_cq_raise_event(&cq->timer);
	else if (!timer_is_running(&cq->timer))
		soft_share_start_timer(cq->share, &cq->timer, cq->period_us);
}

void soft_cq_arm(struct soft_cq *cq, uint32_t request)
{
	bool solicited_only = request & HW_CQ_ARM_SOLICITED;
	uint8_t sequence = request >> HW_CQ_ARM_SEQUENCE_SHIFT & HW_CQ_ARM_SEQUENCE_MASK;

	/* With the old number, the driver has yet to see the event that it is asking for. */
	if (cq->has_fired && sequence == cq->arm_sequence)
		return;
	cq->has_fired = false;
	cq->arm_sequence = sequence;
	uint32_t unread = (cq->produced - request) & SOFT_CQ_INDEX_MASK;
	uint8_t arming = solicited_only ? SOFT_CQ_ARMED_SOLICITED : SOFT_CQ_ARMED;

	cq->arming = RTE_MAX(cq->arming, arming);
	if (unread > (solicited_only ? cq->produced - cq->produced_at_solicited : 0))
		soft_cq_notify(cq);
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
		if (all || soft_cq_index_is_reached(waiter->index, cq->produced - 1)) {
			soft_share_wake(cq->share, waiter->sender);
			soft_cq_stop_waiting(waiter);
		}
	}
}
