/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The thread that delivers events and serves the connection manager. It is also lent to the device
 * as its standby, so that a frame wakes one thread, and not two, on its way to the program.
 */
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "deadline.h"
#include "runtime.h"

/* For this long after a program has armed a CQ, its polls are taken to be brief. */
#define EVENT_MEMORY_MS 50
/* For the connection manager's timers and the device's health. */
#define TICK_MS 50
/* On a device that runs by itself, nothing wakes the thread for the manager's messages. */
#define CARD_TICK_MS 8
#define STOP_SECONDS 2
/* One that may have begun already, one to send, and one for an answer from this process. */
#define CATCH_UP_ROUNDS 3
#define CATCH_UP_MS 10000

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
		*until = now + EVENT_MEMORY_MS;
	}
	return now < *until;
}

static void *run(void *argument)
{
	struct runtime *runtime = argument;
	struct progress *progress = &runtime->progress;
	bool is_inline = (runtime->attr.capabilities & SLUICE_CAP_INLINE_PROGRESS) != 0;
	enum { KICK, COMPLETIONS, EVENTS };
	struct pollfd fds[] = {
		[KICK] = { .fd = progress->kick_fd, .events = POLLIN },
		[COMPLETIONS] = { .fd = sluice_notifier_fd(runtime->notifier), .events = POLLIN },
		[EVENTS] = { .fd = sluice_event_fd(runtime->device), .events = POLLIN },
	};
	uint64_t now = deadline_in(0), next_tick = 0, eager_until = 0;
	eventfd_t kicks;

	pthread_setname_np(pthread_self(), "sluice-progress");
	while (!__atomic_load_n(&progress->stopping, __ATOMIC_RELAXED)) {
		bool eager = awaits_events(progress, now, &eager_until);
		int ready = sluice_standby_run(runtime->device, fds, RTE_DIM(fds),
					       is_inline ? TICK_MS : CARD_TICK_MS,
					       eager ? SLUICE_STANDBY_EAGER : 0);

		if (ready > 0 && fds[KICK].revents != 0)
			(void)eventfd_read(fds[KICK].fd, &kicks);
		if (ready > 0 && fds[COMPLETIONS].revents != 0)
			verbs_deliver_completions(runtime);
		now = deadline_in(0);
		if ((ready > 0 && fds[EVENTS].revents != 0) || now >= next_tick) {
			next_tick = now + TICK_MS;
			verbs_deliver_events(runtime);
		}
		runtime_poll_cm(runtime);
	}
	return NULL;
}

int progress_start(struct runtime *runtime)
{
	struct progress *progress = &runtime->progress;
	int error = sluice_standby_stop(runtime->device);

	if (error != 0)
		return error;
	progress->kick_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (progress->kick_fd < 0)
		return -errno;
	error = verbs_start_thread(&progress->thread, run, runtime);
	if (error != 0)
		close(progress->kick_fd);
	return error;
}

bool progress_stop(struct runtime *runtime)
{
	struct timespec deadline = { .tv_sec = time(NULL) + STOP_SECONDS };

	__atomic_store_n(&runtime->progress.stopping, true, __ATOMIC_RELAXED);
	(void)eventfd_write(runtime->progress.kick_fd, 1);
	return pthread_timedjoin_np(runtime->progress.thread, NULL, &deadline) == 0;
}

void progress_catch_up(const struct runtime *runtime)
{
	if ((runtime->attr.capabilities & SLUICE_CAP_INLINE_PROGRESS) == 0)
		return;
	uint64_t first = sluice_device_rounds(runtime->device, 0);
	uint64_t deadline = deadline_in(CATCH_UP_MS);

	for (uint64_t seen = first; seen - first < CATCH_UP_ROUNDS && !deadline_passed(deadline);) {
		uint64_t before = seen;

		sluice_device_progress(runtime->device, 0);
		seen = sluice_device_rounds(runtime->device, 0);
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
