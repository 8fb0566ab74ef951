/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A timing wheel. Every ACK pushes a deadline back, so that is a single store: the timer stays
 * where it was filed, and is filed again when its slot comes up. rte_timer would take a lock.
 */
#ifndef SLUICE_SOFT_TIMER_H
#define SLUICE_SOFT_TIMER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#define TIMER_SLOTS 4096u

/* Times are in TSC cycles. */
struct timer {
	uint64_t deadline;  /* 0 when stopped */
	uint64_t filed_for; /* when its slot comes up; 0 if it is in none */
	LIST_ENTRY(timer) in_slot;
	void (*expire)(struct timer *timer);
};

struct timer_wheel {
	uint64_t tick; /* slots up to this one are done */
	unsigned int tick_shift;
	LIST_HEAD(, timer) slots[TIMER_SLOTS];
};

void timer_wheel_init(struct timer_wheel *wheel, uint64_t now);
/* True if a timer expired. */
bool timer_wheel_turn(struct timer_wheel *wheel, uint64_t now);
/* No timer expires before this time, which is UINT64_MAX if none is filed. */
uint64_t timer_wheel_next(const struct timer_wheel *wheel);
void timer_file(struct timer_wheel *wheel, struct timer *timer);
/* Needed before a timer is freed. */
void timer_remove(struct timer *timer);

static inline bool timer_wheel_is_due(const struct timer_wheel *wheel, uint64_t now)
{
	return now >> wheel->tick_shift > wheel->tick;
}

static inline void timer_start(struct timer_wheel *wheel, struct timer *timer, uint64_t deadline)
{
	timer->deadline = deadline;
	if (timer->filed_for == 0 || deadline < timer->filed_for)
		timer_file(wheel, timer);
}

static inline void timer_stop(struct timer *timer)
{
	timer->deadline = 0;
}

static inline bool timer_is_running(const struct timer *timer)
{
	return timer->deadline != 0;
}

#endif
