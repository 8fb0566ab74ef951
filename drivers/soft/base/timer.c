/* SPDX-License-Identifier: BSD-3-Clause */
#include "timer.h"

#include <rte_bitops.h>
#include <rte_common.h>
#include <rte_cycles.h>

/* A tick is 25 to 50 us, so a turn outlasts the usual ACK timeout. */
#define TICKS_PER_SECOND 40000

void timer_wheel_init(struct timer_wheel *wheel, uint64_t now)
{
	wheel->tick_shift = rte_log2_u64(rte_get_tsc_hz() / TICKS_PER_SECOND);
	wheel->tick = now >> wheel->tick_shift;
	for (unsigned int i = 0; i < TIMER_SLOTS; i++)
		LIST_INIT(&wheel->slots[i]);
}

static void unfile(struct timer *timer)
{
	if (timer->filed_for != 0)
		LIST_REMOVE(timer, in_slot);
	timer->filed_for = 0;
}

void timer_remove(struct timer *timer)
{
	unfile(timer);
	timer_stop(timer);
}

void timer_file(struct timer_wheel *wheel, struct timer *timer)
{
	uint64_t tick = timer->deadline >> wheel->tick_shift;

	tick = RTE_MAX(tick, wheel->tick + 1);
	tick = RTE_MIN(tick, wheel->tick + TIMER_SLOTS - 1);
	unfile(timer);
	timer->filed_for = tick << wheel->tick_shift;
	LIST_INSERT_HEAD(&wheel->slots[tick % TIMER_SLOTS], timer, in_slot);
}

uint64_t timer_wheel_next(const struct timer_wheel *wheel)
{
	for (uint64_t tick = wheel->tick + 1; tick < wheel->tick + TIMER_SLOTS; tick++) {
		if (!LIST_EMPTY(&wheel->slots[tick % TIMER_SLOTS]))
			return tick << wheel->tick_shift;
	}
	return UINT64_MAX;
}

bool timer_wheel_turn(struct timer_wheel *wheel, uint64_t now)
{
	uint64_t last = now >> wheel->tick_shift;
	bool expired = false;
	struct timer *timer;

	if (last - wheel->tick > TIMER_SLOTS)
		wheel->tick = last - TIMER_SLOTS;
	while (wheel->tick < last) {
		wheel->tick++;
		while ((timer = LIST_FIRST(&wheel->slots[wheel->tick % TIMER_SLOTS])) != NULL) {
			unfile(timer);
			if (timer->deadline > now) {
				timer_file(wheel, timer);
			} else if (timer_is_running(timer)) {
				timer_stop(timer);
				timer->expire(timer);
				expired = true;
			}
		}
	}
	return expired;
}
