/* SPDX-License-Identifier: BSD-3-Clause */
/* Letting the thread that runs a share sleep until there may be work. link/alarm.h says how. */
#include <errno.h>
#include <sched.h>

#include <rte_cycles.h>

#include "device/device.h"

/* Where nothing can signal, a nap is a small part of the silence before it. */
#define NAP_DIVISOR 8
#define SHORTEST_NAP_NS 20000u
#define LONGEST_NAP_NS 2000000u
/* Naps of that length still take some percent of a core, so a long silence earns longer ones. */
#define DOZE_DIVISOR 128
#define LONGEST_DOZE_NS 8000000u

static bool has_work(struct soft_share *share, uint64_t now)
{
	struct link *link = &share->link;

	return link_has_work(link, now) || bells_any(&share->bells) || !TAILQ_EMPTY(&share->line) ||
	       (!TAILQ_EMPTY(&share->held_back) && link->local->has_eased);
}

static uint64_t ns_between(const struct soft_share *share, uint64_t from, uint64_t to)
{
	return to > from ? (uint64_t)((double)(to - from) * NS_PER_S / (double)share->hca->tsc_hz)
			 : 0;
}

static uint64_t nap_after(uint64_t silence_ns)
{
	uint64_t nap = RTE_MIN(silence_ns / NAP_DIVISOR, LONGEST_NAP_NS);
	uint64_t doze = RTE_MIN(silence_ns / DOZE_DIVISOR, LONGEST_DOZE_NS);

	nap = RTE_MAX(nap, SHORTEST_NAP_NS);
	return RTE_MAX(nap, doze);
}

static bool fall_asleep(struct soft_share *share, uint64_t *timeout_ns)
{
	struct link *link = &share->link;
	uint64_t now = rte_rdtsc();

	/* The caller may not have seen all that came of it. */
	if (share->has_worked || has_work(share, now)) {
		share->has_worked = false;
		share->quiet_since = now;
		return false;
	}
	uint64_t until =
		link->local != NULL ? local_ask_for_wake_ups(link->local, now) : UINT64_MAX;

	alarm_set(&link->alarm, true);
	bool can_be_woken = link_fence_wakers(link) && !link_needs_polling(link);

	if (has_work(share, now))
		return false;
	until = RTE_MIN(until, timer_wheel_next(&share->timers));
	*timeout_ns = until != UINT64_MAX ? ns_between(share, now, until) : UINT64_MAX;
	if (!can_be_woken)
		*timeout_ns =
			RTE_MIN(*timeout_ns, nap_after(ns_between(share, share->quiet_since, now)));
	return true;
}

static void get_up(struct soft_share *share)
{
	alarm_set(&share->link.alarm, false);
	__atomic_store_n(&share->has_sleeper, false, __ATOMIC_RELEASE);
}

int soft_share_sleep_begin(struct soft_share *share, uint64_t *timeout_ns)
{
	if (__atomic_exchange_n(&share->has_sleeper, true, __ATOMIC_ACQUIRE))
		return -EBUSY;
	bool as_owner = gate_enter_as_owner(&share->gate);
	bool sleeps = false;

	if (as_owner || gate_try_close(&share->gate)) {
		sleeps = fall_asleep(share, timeout_ns);
		(as_owner ? gate_leave_as_owner : gate_open)(&share->gate);
	} else {
		sched_yield(); /* whoever is inside may be waiting for this CPU */
	}
	if (sleeps)
		return share->link.local != NULL ? share->link.local->epoll : share->link.alarm.fd;
	get_up(share);
	return -EAGAIN;
}

void soft_share_sleep_end(struct soft_share *share)
{
	eventfd_t rings;

	(void)eventfd_read(share->link.alarm.fd, &rings);
	get_up(share);
}

void soft_share_rouse(struct soft_share *share)
{
	(void)eventfd_write(share->link.alarm.fd, 1);
}

uint64_t soft_share_rounds(const struct soft_share *share)
{
	return __atomic_load_n(&share->rounds, __ATOMIC_RELAXED);
}
