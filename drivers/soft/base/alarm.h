/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Wakes the thread that sleeps on a share.
 *
 * Whoever makes work stores it and then reads `asleep`, with no fence. The sleeper sets `asleep`,
 * fences every thread with membarrier(), and then looks for work. So one of them sees the other.
 */
#ifndef SLUICE_SOFT_ALARM_H
#define SLUICE_SOFT_ALARM_H

#include <stdbool.h>
#include <sys/eventfd.h>

#include <rte_common.h>

struct alarm {
	bool asleep;
	int fd; /* an eventfd */
};

static inline bool alarm_is_set(const struct alarm *alarm)
{
	return __atomic_load_n(&alarm->asleep, __ATOMIC_RELAXED);
}

static inline void alarm_set(struct alarm *alarm, bool asleep)
{
	__atomic_store_n(&alarm->asleep, asleep, __ATOMIC_RELAXED);
}

static inline void alarm_ring(struct alarm *alarm)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (__builtin_expect(alarm_is_set(alarm), false) &&
	    __atomic_exchange_n(&alarm->asleep, false, __ATOMIC_RELAXED))
		(void)eventfd_write(alarm->fd, 1);
}

#endif
