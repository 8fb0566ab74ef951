/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The thread that delivers events and serves the connection manager. It is also lent to the device
 * as its standby, so that a frame wakes one thread, and not two, on its way to the program.
 */
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "runtime.h"

#define US UINT64_C(1000)
#define MS (1000 * US)
/* For this long after a program has armed a CQ, its polls are taken to be brief. */
#define EVENT_MEMORY (50 * MS)
/* For the connection manager's timers and the device's health. */
#define TICK_MS 50
/* On a device that runs by itself, nothing wakes the thread for the manager's messages. */
#define CARD_TICK_MS 8
#define STOP_SECONDS 2
/* One that may have begun already, one to send, and one for an answer from this process. */
#define CATCH_UP_ROUNDS 3
#define CATCH_UP_DEADLINE (10000 * MS)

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

static bool awaits_events(struct progress *progress, uint64_t now, uint64_t *until)
{
	/* Pairs with progress_expect_sleep(): one of the two sees the other's flag. */
	if (now >= *until)
		__atomic_store_n(&progress->napping, true, __ATOMIC_SEQ_CST);
	if (take_flag(&progress->armed)) {
		__atomic_store_n(&progress->napping, false, __ATOMIC_RELAXED);
		*until = now + EVENT_MEMORY;
	}
	return now < *until;
}

static void *run(void *argument)
{
	struct engine *engine = argument;
	struct progress *progress = &engine->progress;
	bool is_inline = (engine->attr.capabilities & SLUICE_CAP_INLINE_PROGRESS) != 0;
	enum { KICK, COMPLETIONS, EVENTS };
	struct pollfd fds[] = {
		[KICK] = { .fd = progress->kick_fd, .events = POLLIN },
		[COMPLETIONS] = { .fd = sluice_notifier_fd(engine->notifier), .events = POLLIN },
		[EVENTS] = { .fd = sluice_event_fd(engine->device), .events = POLLIN },
	};
	uint64_t now = now_ns(), next_tick = 0, eager_until = 0;
	eventfd_t kicks;

	pthread_setname_np(pthread_self(), "sluice-progress");
	while (!__atomic_load_n(&progress->stopping, __ATOMIC_RELAXED)) {
		bool eager = awaits_events(progress, now, &eager_until);
		int ready = sluice_standby_run(engine->device, fds, RTE_DIM(fds),
					       is_inline ? TICK_MS : CARD_TICK_MS,
					       eager ? SLUICE_STANDBY_EAGER : 0);

		if (ready > 0 && fds[KICK].revents != 0)
			(void)eventfd_read(fds[KICK].fd, &kicks);
		if (ready > 0 && fds[COMPLETIONS].revents != 0)
			face_deliver_completions(engine);
		now = now_ns();
		if ((ready > 0 && fds[EVENTS].revents != 0) || now >= next_tick) {
			next_tick = now + TICK_MS * MS;
			face_deliver_events(engine);
		}
		cma_work(engine);
	}
	return NULL;
}

int progress_start(struct engine *engine)
{
	struct progress *progress = &engine->progress;
	int error = sluice_standby_stop(engine->device);

	if (error != 0)
		return error;
	progress->kick_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (progress->kick_fd < 0)
		return -errno;
	error = face_start_thread(&progress->thread, run, engine);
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
