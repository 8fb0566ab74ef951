/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The thread that stands in for a card. It delivers events, and runs a device that has no CPU of
 * its own whenever the program's polling does not.
 *
 * While the program is away, or waits for events, the thread sleeps until the device has work.
 * While the program polls, such a sleep would be ended by every frame, so the thread naps by the
 * clock instead. Its naps grow as long as the program polls during each, and after one in which it
 * did not, the thread runs the device. That serves a program that polls and then spins on memory.
 */
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <linux/types.h>

#include "engine.h"

#define US UINT64_C(1000)
#define MS (1000 * US)
#define SHORTEST_NAP (15 * US)
#define LONGEST_NAP (2 * MS)
#define MOST_UNPOLLED_NAPS 16
/* For this long after a program has armed a CQ, its polls are taken to be brief. */
#define EVENT_MEMORY (50 * MS)
/* For the connection manager's timers and the device's health. */
#define TICK (50 * MS)
/* On a device that runs by itself, nothing wakes the thread for the manager's messages. */
#define CARD_TICK (8 * MS)
/* It spins this long for more work, once the program has left the CPU to it for long enough. */
#define SPIN (40 * US)
#define ABSENCE (2 * MS)
#define STOP_SECONDS 2
/* One that may have begun already, one to send, and one for an answer from this process. */
#define CATCH_UP_ROUNDS 3
#define CATCH_UP_DEADLINE (10000 * MS)

struct worker {
	struct engine *engine;
	uint64_t next_tick;
};

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static bool take_flag(bool *flag)
{
	return __atomic_load_n(flag, __ATOMIC_SEQ_CST) &&
	       __atomic_exchange_n(flag, false, __ATOMIC_SEQ_CST);
}

static bool is_stopping(const struct worker *worker)
{
	return __atomic_load_n(&worker->engine->progress.stopping, __ATOMIC_RELAXED);
}

/* Waits for that descriptor, if it is one, or for anything to deliver, and then delivers it. */
static void wait_and_deliver(struct worker *worker, int fd, uint64_t timeout)
{
	struct engine *engine = worker->engine;
	enum { GIVEN, KICK, COMPLETIONS, EVENTS };
	struct pollfd fds[] = {
		[GIVEN] = { .fd = fd, .events = POLLIN },
		[KICK] = { .fd = engine->progress.kick_fd, .events = POLLIN },
		[COMPLETIONS] = { .fd = sluice_notifier_fd(engine->notifier), .events = POLLIN },
		[EVENTS] = { .fd = sluice_event_fd(engine->device), .events = POLLIN },
	};
	eventfd_t kicks;

	(void)ppoll(fds, RTE_DIM(fds), &(struct timespec){ .tv_nsec = RTE_MIN(timeout, TICK) },
		    NULL);
	if (fd >= 0)
		sluice_device_sleep_end(engine->device, 0);
	if (fds[KICK].revents != 0)
		(void)eventfd_read(fds[KICK].fd, &kicks);
	if (fds[COMPLETIONS].revents != 0)
		face_deliver_completions(engine);
	uint64_t now = now_ns();

	if (fds[EVENTS].revents != 0 || now >= worker->next_tick) {
		worker->next_tick = now + TICK;
		face_deliver_events(engine);
	}
}

static void run_device(struct engine *engine, uint64_t time)
{
	uint64_t until = time != 0 ? now_ns() + time : 0;

	do
		sluice_device_progress(engine->device, 0);
	while (time != 0 && now_ns() < until);
	cma_work(engine);
}

/* Returns when the program polls, unless it has lately waited for events. */
static void serve(struct worker *worker)
{
	struct engine *engine = worker->engine;
	uint64_t began = now_ns(), last_arming = 0, timeout;
	bool is_busy = false;

	while (!is_stopping(worker)) {
		uint64_t now = now_ns();

		if (take_flag(&engine->progress.armed))
			last_arming = now;
		bool awaits_events = now - last_arming < EVENT_MEMORY;

		if (take_flag(&engine->progress.polled) && !awaits_events)
			return;
		bool spins = is_busy && !awaits_events && now - began > ABSENCE;

		run_device(engine, spins ? SPIN : 0);
		int fd = sluice_device_sleep_begin(engine->device, 0, &timeout);

		is_busy = fd < 0;
		if (!is_busy || spins || awaits_events || now >= worker->next_tick)
			wait_and_deliver(worker, fd, is_busy ? 0 : timeout);
	}
}

/* Returns when the program has stopped polling, or is about to wait for an event. */
static void nap(struct worker *worker)
{
	struct progress *progress = &worker->engine->progress;
	uint64_t length = SHORTEST_NAP;

	/* Pairs with progress_expect_sleep(): one of the two sees the other's flag. */
	__atomic_store_n(&progress->napping, true, __ATOMIC_SEQ_CST);
	for (int unpolled = 0; unpolled < MOST_UNPOLLED_NAPS && !is_stopping(worker) &&
			       !__atomic_load_n(&progress->armed, __ATOMIC_SEQ_CST);) {
		wait_and_deliver(worker, -1, length);
		if (take_flag(&progress->polled)) {
			unpolled = 0;
			length = RTE_MIN(length + length / 4, LONGEST_NAP);
			if (length > SHORTEST_NAP * 16)
				cma_work(worker->engine);
			continue;
		}
		uint64_t began = now_ns();

		run_device(worker->engine, 0);
		unpolled++;
		/* Linux delays a thread that has had over half of a CPU until the next tick. */
		length = RTE_MIN(SHORTEST_NAP + 2 * (now_ns() - began), LONGEST_NAP);
	}
	__atomic_store_n(&progress->napping, false, __ATOMIC_RELAXED);
}

/* Since Linux 6.12 a thread with a short time slice takes the CPU at once when it wakes. */
static void ask_for_short_slices(void)
{
	struct {
		__u32 size, policy;
		__u64 flags;
		__s32 nice;
		__u32 priority;
		__u64 runtime, deadline, period;
	} attr;

	prctl(PR_SET_TIMERSLACK, 1 * US);
	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) != 0 ||
	    attr.policy != SCHED_OTHER)
		return;
	attr.runtime = 100 * US;
	syscall(SYS_sched_setattr, 0, &attr, 0);
}

static void *run(void *engine)
{
	struct worker worker = { .engine = engine };
	bool is_inline = (worker.engine->attr.capabilities & SLUICE_CAP_INLINE_PROGRESS) != 0;

	pthread_setname_np(pthread_self(), "sluice-progress");
	ask_for_short_slices();
	while (is_inline && !is_stopping(&worker)) {
		serve(&worker);
		nap(&worker);
	}
	while (!is_stopping(&worker)) {
		wait_and_deliver(&worker, -1, CARD_TICK);
		cma_work(engine);
	}
	return NULL;
}

int progress_start(struct engine *engine)
{
	struct progress *progress = &engine->progress;

	progress->kick_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (progress->kick_fd < 0)
		return -errno;
	int error = face_start_thread(&progress->thread, run, engine);

	if (error != 0)
		close(progress->kick_fd);
	return error;
}

bool progress_stop(struct engine *engine)
{
	struct timespec deadline = { .tv_sec = time(NULL) + STOP_SECONDS };

	__atomic_store_n(&engine->progress.stopping, true, __ATOMIC_RELAXED);
	(void)eventfd_write(engine->progress.kick_fd, 1);
	return pthread_timedjoin_np(engine->progress.thread, NULL, &deadline) == 0;
}

void progress_catch_up(const struct engine *engine)
{
	if ((engine->attr.capabilities & SLUICE_CAP_INLINE_PROGRESS) == 0)
		return;
	uint64_t first = sluice_device_rounds(engine->device, 0);
	uint64_t deadline = now_ns() + CATCH_UP_DEADLINE;

	for (uint64_t seen = first; seen - first < CATCH_UP_ROUNDS && now_ns() < deadline;) {
		uint64_t before = seen;

		sluice_device_progress(engine->device, 0);
		seen = sluice_device_rounds(engine->device, 0);
		if (seen == before)
			sched_yield();
	}
}

void progress_expect_sleep(struct progress *progress)
{
	__atomic_store_n(&progress->armed, true, __ATOMIC_SEQ_CST);
	if (take_flag(&progress->napping))
		(void)eventfd_write(progress->kick_fd, 1);
}
