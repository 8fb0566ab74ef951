/* SPDX-License-Identifier: BSD-3-Clause */
#include "eq.h"

#include <errno.h>
#include <stdlib.h>

#include "hw_barrier.h"
#include "log.h"

#define INDEX_MASK 0xffffffu
/* Events that a driver cannot do without may use the last entries; a flood of others may not. */
#define RESERVED_SHARE 8
/* Two for each QP and CQ, so only a driver that never reads its EQ gets there. */
#define MOST_WAITING (2 * ((1U << SOFT_LOG_MAX_QPS) + (1U << SOFT_LOG_MAX_CQS)))

struct waiting_event {
	STAILQ_ENTRY(waiting_event) next;
	struct hw_eqe event;
};

/* The lock goes first, because the thread that wakes may take this CPU and then want the lock. */
static void unlock_and_interrupt(struct soft_queues *queues, struct soft_eq *eq)
{
	bool is_due = eq->armed && ((eq->produced - eq->consumed) & INDEX_MASK) != 0;

	eq->armed &= !is_due;
	rte_spinlock_unlock(&queues->event_lock);
	if (is_due && queues->keys.host.interrupt != NULL)
		queues->keys.host.interrupt(queues->keys.host.context, eq->vector);
}

static bool has_room(const struct soft_eq *eq, enum hw_event type)
{
	uint32_t size = 1U << eq->log_size;
	bool vital = type == HW_EVENT_COMMAND || type == HW_EVENT_PAGE_REQUEST ||
		     type == HW_EVENT_COMPLETION;

	return eq->ignores_overrun || ((eq->produced - eq->consumed) & INDEX_MASK) <
					      size - (vital ? 0 : size / RESERVED_SHARE);
}

static void put(struct soft_eq *eq, const struct hw_eqe *event)
{
	uint32_t slot = eq->produced & ((1U << eq->log_size) - 1);
	struct hw_eqe *entry =
		soft_memory_at(&eq->memory, slot * sizeof(*entry), sizeof(*entry), true);

	if (entry == NULL)
		return;
	memcpy(entry, event, offsetof(struct hw_eqe, owner));
	hw_publish8(&entry->owner, eq->produced >> eq->log_size & 1);
	eq->produced++;
}

/* A stranger can cause any number of key violations, and one says as much as many. */
static void keep_waiting(struct soft_eq *eq, const struct hw_eqe *event)
{
	if (event->type == HW_EVENT_DCT_KEY_VIOLATION || eq->waiting_count == MOST_WAITING)
		return;
	struct waiting_event *waiting = malloc(sizeof(*waiting));

	if (waiting == NULL) {
		LOG_FAILURE_SELDOM(ENOMEM, "no memory for an event, which is lost");
		return;
	}
	waiting->event = *event;
	STAILQ_INSERT_TAIL(&eq->waiting, waiting, next);
	eq->waiting_count++;
}

static void remove_first_waiting(struct soft_eq *eq)
{
	struct waiting_event *first = STAILQ_FIRST(&eq->waiting);

	STAILQ_REMOVE_HEAD(&eq->waiting, next);
	eq->waiting_count--;
	free(first);
}

void soft_eq_drop_waiting(struct soft_eq *eq)
{
	while (!STAILQ_EMPTY(&eq->waiting))
		remove_first_waiting(eq);
}

void soft_eq_write(struct soft_queues *queues, struct soft_eq *eq, const struct hw_eqe *event)
{
	rte_spinlock_lock(&queues->event_lock);
	if (has_room(eq, event->type))
		put(eq, event);
	else
		keep_waiting(eq, event);
	unlock_and_interrupt(queues, eq);
}

/* The first EQ from this number on that takes this type. */
static struct soft_eq *next_listener(const struct soft_queues *queues, enum hw_event type,
				     uint32_t number)
{
	for (; number < queues->eqs.end; number++) {
		struct soft_eq *eq = soft_table_find(&queues->eqs, number);

		if (eq != NULL && (eq->events >> type & 1))
			return eq;
	}
	return NULL;
}

bool soft_event_is_wanted(const struct soft_queues *queues, enum hw_event type)
{
	return next_listener(queues, type, 0) != NULL;
}

void soft_event_raise(struct soft_queues *queues, const struct hw_eqe *event)
{
	for (struct soft_eq *eq = next_listener(queues, event->type, 0); eq != NULL;
	     eq = next_listener(queues, event->type, eq->object.number + 1))
		soft_eq_write(queues, eq, event);
}

void soft_event_raise_for(struct soft_queues *queues, enum hw_event type, uint32_t number)
{
	soft_event_raise(
		queues, &(struct hw_eqe){ .type = type, .queue.number = rte_cpu_to_be_32(number) });
}

void soft_eq_doorbell(struct soft_queues *queues, uint32_t uar, uint32_t value, bool arm)
{
	struct soft_eq *eq = soft_table_find(&queues->eqs, value >> 24);

	if (eq == NULL || eq->uar->number != uar)
		return;
	rte_spinlock_lock(&queues->event_lock);
	eq->consumed = value & INDEX_MASK;
	eq->armed |= arm;
	for (const struct waiting_event *first;
	     (first = STAILQ_FIRST(&eq->waiting)) != NULL && has_room(eq, first->event.type);) {
		put(eq, &first->event);
		remove_first_waiting(eq);
	}
	unlock_and_interrupt(queues, eq);
}
