/* SPDX-License-Identifier: BSD-3-Clause */
/* Letting the thread that runs a share sleep until there may be work. alarm.h says how. */
#include <errno.h>
#include <sched.h>

#include <rte_cycles.h>

#include "engine.h"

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

static bool has_work(struct soft_engine *engine, uint64_t now)
{
	return link_has_work(&engine->link, now) || doorbell_set_any(&engine->doorbells) ||
	       !TAILQ_EMPTY(&engine->share.line) ||
	       (!TAILQ_EMPTY(&engine->share.held_back) && engine->link.end->has_eased) ||
	       (engine->is_arbitrated && arbiter_has_work(&engine->arbiter, now));
}

static uint64_t ns_between(const struct soft_engine *engine, uint64_t from, uint64_t to)
{
	return to > from ? (uint64_t)((double)(to - from) * NS_PER_S / (double)engine->share.hz)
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
static bool fall_asleep(struct soft_engine *engine, uint64_t now, uint64_t silence_ns,
			uint64_t *timeout_ns)
{
	uint64_t until = UINT64_MAX;

	if (has_work(engine, now))
		return false;
	bool can_be_woken = link_ask_for_wake_ups(&engine->link, now, &until);

	if (has_work(engine, now))
		return false;
	until = RTE_MIN(until, timer_wheel_next(&engine->share.timers));
	*timeout_ns = until != UINT64_MAX ? ns_between(engine, now, until) : UINT64_MAX;
	if (!can_be_woken || (engine->is_arbitrated && arbiter_is_busy(&engine->arbiter)))
		*timeout_ns = RTE_MIN(*timeout_ns, nap_after(silence_ns));
	return true;
}

static bool replace_sleeper(struct soft_engine *engine, uint8_t from, uint8_t to)
{
	return __atomic_compare_exchange_n(&engine->sleeper, &from, to, false, __ATOMIC_ACQUIRE,
					   __ATOMIC_RELAXED);
}

static void get_up(struct soft_engine *engine)
{
	alarm_set(&engine->share.alarm, false);
	__atomic_store_n(&engine->sleeper, NOBODY, __ATOMIC_RELEASE);
}

static void drain_and_get_up(struct soft_engine *engine)
{
	eventfd_t rings;

	(void)eventfd_read(engine->share.alarm.fd, &rings);
	get_up(engine);
}

static bool put_program_to_sleep(struct soft_engine *engine, uint64_t *timeout_ns)
{
	uint64_t now = rte_rdtsc();

	/* The caller may not have seen all that came of the last work. */
	if (!engine->has_worked &&
	    fall_asleep(engine, now, ns_between(engine, engine->quiet_since, now), timeout_ns))
		return true;
	engine->has_worked = false;
	engine->quiet_since = now;
	return false;
}

int soft_share_sleep_begin(struct soft_share *share, uint64_t *timeout_ns)
{
	struct soft_engine *engine = engine_of(share);

	if (replace_sleeper(engine, STANDBY, PROGRAM)) {
		(void)eventfd_write(engine->standby_fd, 1);
	} else if (!replace_sleeper(engine, NOBODY, PROGRAM)) {
		if (engine_has_sleeper(engine))
			return -EBUSY;
		sched_yield(); /* the standby may be waiting for this CPU */
		return -EAGAIN;
	}
	bool as_owner = biased_lock_enter(&engine->lock);
	bool sleeps = false;

	if (as_owner || biased_lock_try(&engine->lock)) {
		sleeps = put_program_to_sleep(engine, timeout_ns);
		(as_owner ? biased_lock_leave : biased_lock_release)(&engine->lock);
	} else {
		sched_yield(); /* so may whoever is inside */
	}
	if (!sleeps) {
		get_up(engine);
		return -EAGAIN;
	}
	/* The standby may have drained the descriptor since. */
	if (__atomic_load_n(&engine->is_roused, __ATOMIC_SEQ_CST))
		(void)eventfd_write(engine->share.alarm.fd, 1);
	return engine->link.end->sleep_fd;
}

void soft_share_sleep_end(struct soft_share *share)
{
	struct soft_engine *engine = engine_of(share);

	(void)__atomic_exchange_n(&engine->is_roused, false, __ATOMIC_SEQ_CST);
	drain_and_get_up(engine);
}

void soft_share_rouse(struct soft_share *share)
{
	struct soft_engine *engine = engine_of(share);

	__atomic_store_n(&engine->is_roused, true, __ATOMIC_SEQ_CST);
	(void)eventfd_write(engine->share.alarm.fd, 1);
}

bool engine_has_sleeper(const struct soft_engine *engine)
{
	return __atomic_load_n(&engine->sleeper, __ATOMIC_RELAXED) == PROGRAM;
}

bool engine_standby_sleep(struct soft_engine *engine, uint64_t silence_ns, uint64_t *timeout_ns)
{
	if (!replace_sleeper(engine, NOBODY, STANDBY_MOVING) &&
	    !replace_sleeper(engine, STANDBY, STANDBY_MOVING))
		return false;
	bool sleeps = biased_lock_try_visit(&engine->lock);

	if (sleeps) {
		sleeps = fall_asleep(engine, rte_rdtsc(), silence_ns, timeout_ns);
		biased_lock_release(&engine->lock);
	}
	if (!sleeps) {
		drain_and_get_up(engine);
		return false;
	}
	/* A timer that is overdue waits for the program to read its port. */
	if (engine->link.ops->take != NULL && *timeout_ns == 0)
		*timeout_ns = nap_after(silence_ns);
	__atomic_store_n(&engine->sleeper, STANDBY, __ATOMIC_RELEASE);
	return true;
}

void engine_standby_get_up(struct soft_engine *engine)
{
	if (replace_sleeper(engine, STANDBY, STANDBY_MOVING))
		drain_and_get_up(engine);
}
