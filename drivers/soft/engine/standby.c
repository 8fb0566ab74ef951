/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * While the program is away, the standby sleeps until a share has work. While the program polls,
 * every frame would end such a sleep, so it naps by the clock and reads one count. Its naps grow as
 * long as the program polls during each, and after one in which it did not, the standby runs the
 * share. That also serves a program that polls and then spins on its memory.
 */
#include "standby.h"

#include <errno.h>
#include <linux/types.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "log.h"

#define US UINT64_C(1000)
#define MS (1000 * US)
/* Naps grow by a quarter up to the long one, and reach the longest after a second of polling. */
#define SHORTEST_NAP (15 * US)
#define LONG_NAP (2 * MS)
#define LONGEST_NAP (8 * MS)
/* The program's own sleeper will run the share, so the standby is only its safety net. */
#define NAP_BESIDE_SLEEPER (32 * MS)
/* A program whose polls are further apart than this leaves most of the work undone. */
#define POLL_GAP (250 * US)
/* A sleep costs a membarrier(), and a system call for whoever ends it. */
#define NAPS_BEFORE_SLEEP 16
/* It spins this long for more work, once the program has left the share to it for long enough. */
#define SPIN (40 * US)
#define ABSENCE (2 * MS)
#define EAGER_RETRIES 8

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static uint64_t after(uint64_t now, uint64_t timeout)
{
	return now + RTE_MIN(timeout, UINT64_MAX - now);
}

int standby_init(struct standby *standby, const struct soft_engines *engines)
{
	uint64_t now = now_ns();

	*standby = (struct standby){ .kick_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				     .count = engines->count };
	if (standby->kick_fd < 0)
		return FAIL(EMFILE, "no eventfd for the standby thread (%s): raise \"ulimit -n\"",
			    strerror(errno));
	for (unsigned int i = 0; i < standby->count; i++) {
		standby->watches[i] = (struct standby_watch){ .engine = engines->each[i],
							      .nap = SHORTEST_NAP,
							      .looked_at = now,
							      .worked_at = now,
							      .unpolled_naps = NAPS_BEFORE_SLEEP };
		engines->each[i]->standby_fd = standby->kick_fd;
	}
	return 0;
}

void standby_release(struct standby *standby)
{
	close(standby->kick_fd);
}

/*
 * Since Linux 6.12 a thread with a short time slice takes the CPU at once when it wakes. A
 * real-time policy is dropped, as the thread could then spin for an lcore that it has preempted.
 */
static void ask_for_short_slices(void)
{
	struct {
		__u32 size, policy;
		__u64 flags;
		__s32 nice;
		__u32 priority;
		__u64 runtime, deadline, period;
	} attr;

	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) == 0 &&
	    (attr.policy == SCHED_OTHER || attr.priority != 0)) {
		attr.policy = SCHED_OTHER;
		attr.priority = 0;
		attr.runtime = 100 * US;
		syscall(SYS_sched_setattr, 0, &attr, 0);
	}
	prctl(PR_SET_TIMERSLACK, 1 * US);
}

static void adopt_this_thread(struct standby *standby)
{
	standby->thread = biased_lock_this_thread();
	for (unsigned int i = 0; i < standby->count; i++)
		biased_lock_appoint_standby(&standby->watches[i].engine->lock);
	ask_for_short_slices();
}

int standby_wait(struct standby *standby, struct pollfd *fds, unsigned int count,
		 uint64_t timeout_ns, bool eager)
{
	struct pollfd all[STANDBY_MAX_FDS + 1 + SOFT_MAX_SHARES];
	struct pollfd *kick = all + count, *shares = kick + 1;
	uint64_t now = now_ns(), until = after(now, timeout_ns);
	eventfd_t kicks;
	int ready = 0;

	if (standby->thread != biased_lock_this_thread())
		adopt_this_thread(standby);
	for (unsigned int i = 0; i < count; i++)
		all[i] = fds[i];
	*kick = (struct pollfd){ .fd = standby->kick_fd, .events = POLLIN };
	for (unsigned int i = 0; i < standby->count; i++) {
		struct standby_watch *watch = &standby->watches[i];

		if (eager && !standby->is_eager && !watch->sleeps)
			watch->due = 0;
		until = RTE_MIN(until, watch->due);
		shares[i] = (struct pollfd){ .fd = watch->sleeps ? watch->engine->link.end->sleep_fd
								 : -1,
					     .events = POLLIN };
	}
	standby->is_eager = eager;
	uint64_t left = until > now ? until - now : 0;
	struct timespec limit = { .tv_sec = left / (1000 * MS), .tv_nsec = left % (1000 * MS) };

	if (ppoll(all, count + 1 + standby->count, until != UINT64_MAX ? &limit : NULL, NULL) < 0)
		return -errno;
	if (kick->revents != 0)
		(void)eventfd_read(kick->fd, &kicks);
	for (unsigned int i = 0; i < standby->count; i++) {
		struct standby_watch *watch = &standby->watches[i];

		if (watch->sleeps && (shares[i].revents != 0 || kick->revents != 0)) {
			watch->is_woken = true;
			watch->due = 0;
		}
	}
	for (unsigned int i = 0; i < count; i++) {
		fds[i].revents = all[i].revents;
		ready += all[i].revents != 0;
	}
	return ready;
}

static void get_up(struct standby_watch *watch)
{
	if (watch->sleeps)
		engine_standby_get_up(watch->engine);
	watch->sleeps = watch->is_woken = false;
}

static void nap_for(struct standby_watch *watch, uint64_t now, uint64_t length)
{
	get_up(watch);
	watch->nap = length;
	watch->due = now + length;
}

static void nap_longer(struct standby_watch *watch, uint64_t now)
{
	uint64_t length = watch->nap + watch->nap / (watch->nap < LONG_NAP ? 4 : 128);

	watch->unpolled_naps = 0;
	watch->is_busy = false;
	nap_for(watch, now, RTE_MIN(length, LONGEST_NAP));
}

/*
 * Runs the share until it is idle, or for a spin if so told. A poll ends that at once. Returns
 * whether there was work.
 */
static bool run_share(struct standby_watch *watch, uint64_t *now, bool spins)
{
	uint64_t until = *now + SPIN;
	bool worked = false, works;

	do {
		works = soft_share_run(&watch->engine->share);
		worked |= works;
		*now = now_ns();
	} while ((works || spins) && *now < until && engine_polls(watch->engine) == watch->polls);
	if (worked)
		watch->worked_at = *now;
	return worked;
}

/* The sleeper may have been woken and have gone on to other things. */
static void look_beside_sleeper(struct standby_watch *watch, uint64_t now)
{
	bool worked = now - watch->polled_at > ABSENCE && run_share(watch, &now, false);

	watch->unpolled_naps = 0;
	nap_for(watch, now, worked ? SHORTEST_NAP : RTE_MIN(2 * watch->nap, NAP_BESIDE_SLEEPER));
}

/* Whoever is inside may be waiting for this CPU, and may stay there for a long time. */
static void give_way(struct standby_watch *watch, uint64_t now, bool eager)
{
	if (eager && ++watch->refusals <= EAGER_RETRIES) {
		get_up(watch);
		sched_yield();
		watch->due = 0;
	} else {
		nap_longer(watch, now);
	}
}

static void take_over(struct standby_watch *watch, uint64_t now, bool eager)
{
	uint64_t began = now, timeout, visits = biased_lock_visits(&watch->engine->lock);
	bool spins = watch->is_busy && !eager && now - watch->polled_at > ABSENCE;

	watch->is_busy = run_share(watch, &now, spins);
	if (biased_lock_visits(&watch->engine->lock) == visits) {
		give_way(watch, now, eager);
		return;
	}
	watch->refusals = 0;
	/* Linux delays a thread that has had over half of a CPU until the next tick. */
	watch->nap = RTE_MIN(SHORTEST_NAP + 2 * (now - began), LONG_NAP);
	if (eager)
		watch->unpolled_naps = NAPS_BEFORE_SLEEP;
	if (watch->unpolled_naps < NAPS_BEFORE_SLEEP) {
		watch->unpolled_naps++;
		nap_for(watch, now, watch->nap);
	} else if (!watch->is_busy &&
		   engine_standby_sleep(watch->engine, now - watch->worked_at, &timeout)) {
		watch->sleeps = true;
		watch->nap = SHORTEST_NAP;
		watch->due = after(now, timeout);
	} else {
		get_up(watch);
		watch->due = 0;
	}
}

static void look_at(struct standby_watch *watch, uint64_t now, bool eager)
{
	uint64_t polls = engine_polls(watch->engine) - watch->polls;
	bool is_polled = polls > 0 && polls * POLL_GAP >= now - watch->looked_at;

	watch->polls += polls;
	watch->looked_at = now;
	if (polls > 0)
		watch->polled_at = now;
	if (watch->is_woken)
		get_up(watch);
	if (engine_has_sleeper(watch->engine))
		look_beside_sleeper(watch, now);
	else if (is_polled && !eager)
		nap_longer(watch, now);
	else
		take_over(watch, now, eager);
}

void standby_look(struct standby *standby)
{
	for (unsigned int i = 0; i < standby->count; i++) {
		uint64_t now = now_ns();

		if (now >= standby->watches[i].due)
			look_at(&standby->watches[i], now, standby->is_eager);
	}
}
