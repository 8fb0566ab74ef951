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

/*
 * Who has the share's alarm and descriptor. The program's sleeper takes them from the standby,
 * unless that is just falling asleep or getting up.
 */
enum sleeper { NOBODY, PROGRAM, STANDBY, STANDBY_MOVING };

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

/* Inside the share. False if there is work. */
static bool fall_asleep(struct soft_share *share, uint64_t now, uint64_t silence_ns,
			uint64_t *timeout_ns)
{
	struct link *link = &share->link;

	if (has_work(share, now))
		return false;
	uint64_t until =
		link->local != NULL ? local_ask_for_wake_ups(link->local, now) : UINT64_MAX;
	bool needs_polling = link_needs_polling(link);
	/* The alarm stays set through the standby's naps on a port, and one fence serves them all.
	 */
	bool is_fenced = needs_polling && link->port_id != PORT_NONE && alarm_is_set(&link->alarm);

	alarm_set(&link->alarm, true);
	bool can_be_woken = !is_fenced && link_fence_wakers(link) && !needs_polling;

	if (has_work(share, now))
		return false;
	until = RTE_MIN(until, timer_wheel_next(&share->timers));
	*timeout_ns = until != UINT64_MAX ? ns_between(share, now, until) : UINT64_MAX;
	if (!can_be_woken)
		*timeout_ns = RTE_MIN(*timeout_ns, nap_after(silence_ns));
	return true;
}

static bool replace_sleeper(struct soft_share *share, uint8_t from, uint8_t to)
{
	return __atomic_compare_exchange_n(&share->sleeper, &from, to, false, __ATOMIC_ACQUIRE,
					   __ATOMIC_RELAXED);
}

static void get_up(struct soft_share *share)
{
	alarm_set(&share->link.alarm, false);
	__atomic_store_n(&share->sleeper, NOBODY, __ATOMIC_RELEASE);
}

static void drain_and_get_up(struct soft_share *share)
{
	eventfd_t rings;

	(void)eventfd_read(share->link.alarm.fd, &rings);
	get_up(share);
}

static bool put_program_to_sleep(struct soft_share *share, uint64_t *timeout_ns)
{
	uint64_t now = rte_rdtsc();

	/* The caller may not have seen all that came of the last work. */
	if (!share->has_worked &&
	    fall_asleep(share, now, ns_between(share, share->quiet_since, now), timeout_ns))
		return true;
	share->has_worked = false;
	share->quiet_since = now;
	return false;
}

int soft_share_sleep_begin(struct soft_share *share, uint64_t *timeout_ns)
{
	if (replace_sleeper(share, STANDBY, PROGRAM)) {
		(void)eventfd_write(share->standby_fd, 1);
	} else if (!replace_sleeper(share, NOBODY, PROGRAM)) {
		if (soft_share_has_sleeper(share))
			return -EBUSY;
		sched_yield(); /* the standby may be waiting for this CPU */
		return -EAGAIN;
	}
	bool as_owner = gate_enter_as_owner(&share->gate);
	bool sleeps = false;

	if (as_owner || gate_try_close(&share->gate)) {
		sleeps = put_program_to_sleep(share, timeout_ns);
		(as_owner ? gate_leave_as_owner : gate_open)(&share->gate);
	} else {
		sched_yield(); /* so may whoever is inside */
	}
	if (!sleeps) {
		get_up(share);
		return -EAGAIN;
	}
	/* The standby may have drained the descriptor since. */
	if (__atomic_load_n(&share->is_roused, __ATOMIC_SEQ_CST))
		(void)eventfd_write(share->link.alarm.fd, 1);
	return link_sleep_fd(&share->link);
}

void soft_share_sleep_end(struct soft_share *share)
{
	(void)__atomic_exchange_n(&share->is_roused, false, __ATOMIC_SEQ_CST);
	drain_and_get_up(share);
}

void soft_share_rouse(struct soft_share *share)
{
	__atomic_store_n(&share->is_roused, true, __ATOMIC_SEQ_CST);
	(void)eventfd_write(share->link.alarm.fd, 1);
}

bool soft_share_has_sleeper(const struct soft_share *share)
{
	return __atomic_load_n(&share->sleeper, __ATOMIC_RELAXED) == PROGRAM;
}

bool soft_share_standby_sleep(struct soft_share *share, uint64_t silence_ns, uint64_t *timeout_ns)
{
	if (!replace_sleeper(share, NOBODY, STANDBY_MOVING) &&
	    !replace_sleeper(share, STANDBY, STANDBY_MOVING))
		return false;
	bool sleeps = gate_try_visit(&share->gate);

	if (sleeps) {
		sleeps = fall_asleep(share, rte_rdtsc(), silence_ns, timeout_ns);
		gate_open(&share->gate);
	}
	if (!sleeps) {
		drain_and_get_up(share);
		return false;
	}
	/* A timer that is overdue waits for the program to read its port. */
	if (share->link.handed != NULL && *timeout_ns == 0)
		*timeout_ns = nap_after(silence_ns);
	__atomic_store_n(&share->sleeper, STANDBY, __ATOMIC_RELEASE);
	return true;
}

void soft_share_standby_get_up(struct soft_share *share)
{
	if (replace_sleeper(share, STANDBY, STANDBY_MOVING))
		drain_and_get_up(share);
}

uint64_t soft_share_rounds(const struct soft_share *share)
{
	return __atomic_load_n(&share->rounds, __ATOMIC_RELAXED);
}
