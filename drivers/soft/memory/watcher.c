/* SPDX-License-Identifier: BSD-3-Clause */
#include "watcher.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "access.h"
#include "deadline.h"
#include "spans.h"
#include "thread.h"

/* UFFD_FEATURE_WP_ASYNC, with which Linux 6.7 and later watch mappings of any file. */
#define ANY_KIND_OF_MAPPING (1u << 15)
#define EVENTS (UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMAP)
#define EVENTS_AT_ONCE 16
#define CATCH_UP_DEADLINE_MS 60000

static int events = -1;
static int stop = -1;
static pthread_t thread;

/* Reading lets the program's call return, so no access may be under way by then. */
static void take_events(void)
{
	struct uffd_msg taken[EVENTS_AT_ONCE];
	struct spans *spans = access_lock();

	access_stop_all();
	ssize_t count = read(events, taken, sizeof(taken)) / (ssize_t)sizeof(*taken);

	for (const struct uffd_msg *event = taken; event < taken + count; event++) {
		if (event->event == UFFD_EVENT_UNMAP)
			spans_remove(spans, event->arg.remove.start, event->arg.remove.end);
		else if (event->event == UFFD_EVENT_REMAP)
			spans_remove(spans, event->arg.remap.from,
				     event->arg.remap.from + event->arg.remap.len);
	}
	access_unlock();
}

/* It allocates nothing, since free() may be what waits for it. */
static void *run(void *unused __rte_unused)
{
	struct pollfd waits[] = { { .fd = events, .events = POLLIN },
				  { .fd = stop, .events = POLLIN } };

	while (waits[1].revents == 0 && (waits[0].revents & ~POLLIN) == 0) {
		if (poll(waits, RTE_DIM(waits), -1) > 0 && waits[0].revents == POLLIN)
			take_events();
	}
	/* A process that was cloned without fork()'s handlers may keep the descriptor open. */
	struct spans *spans = access_lock();

	for (const struct span *span = spans->all; span < spans->all + spans->count; span++) {
		if (span->kind != SPAN_NOTED && waits[1].revents == POLLIN)
			ioctl(events, UFFDIO_UNREGISTER,
			      &(struct uffdio_range){ span->start, span->end - span->start });
	}
	access_unlock();
	/* Before this thread ends, which may unmap. */
	if (waits[1].revents == POLLIN)
		close(waits[0].fd);
	return NULL;
}

static int open_events(void)
{
	int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
	struct uffdio_api newer = { .api = UFFD_API, .features = EVENTS | ANY_KIND_OF_MAPPING };
	struct uffdio_api older = { .api = UFFD_API, .features = EVENTS };

	if (fd < 0)
		return -errno;
	if (ioctl(fd, UFFDIO_API, &newer) == 0 || ioctl(fd, UFFDIO_API, &older) == 0)
		return fd;
	close(fd);
	return -ENOSYS;
}

static void close_descriptors(void)
{
	if (events >= 0)
		close(events);
	if (stop >= 0)
		close(stop);
	stop = -1;
	__atomic_store_n(&events, -1, __ATOMIC_RELAXED);
}

int watcher_start(void)
{
	int fd = open_events();

	if (fd < 0)
		return fd;
	__atomic_store_n(&events, fd, __ATOMIC_RELAXED);
	stop = eventfd(0, EFD_CLOEXEC);
	int error = stop < 0 ? -errno : thread_start(&thread, run, NULL);

	if (error != 0) {
		close_descriptors();
		return error;
	}
	/* It must not wait for the lcore that happened to start it. */
	thread_unpin(thread);
	pthread_setname_np(thread, "sluice-unmaps");
	return 0;
}

bool watcher_is_running(void)
{
	return __atomic_load_n(&events, __ATOMIC_RELAXED) >= 0;
}

void watcher_stop(void)
{
	if (!watcher_is_running())
		return;
	(void)eventfd_write(stop, 1);
	pthread_join(thread, NULL);
	__atomic_store_n(&events, -1, __ATOMIC_RELAXED);
	close_descriptors();
}

void watcher_after_fork(void)
{
	close_descriptors();
}

int watcher_add(uintptr_t start, uintptr_t end)
{
	struct uffdio_register request = { .range = { start, end - start },
					   .mode = UFFDIO_REGISTER_MODE_WP };

	return ioctl(events, UFFDIO_REGISTER, &request) == 0 ? 0 : -errno;
}

/* The kernel says so before it looks at the request, which is empty. */
static bool is_change_pending(int fd)
{
	return ioctl(fd, UFFDIO_WRITEPROTECT, &(struct uffdio_writeprotect){ 0 }) != 0 &&
	       errno == EAGAIN;
}

int watcher_catch_up(void)
{
	int fd = __atomic_load_n(&events, __ATOMIC_RELAXED);

	if (fd < 0 || !is_change_pending(fd))
		return 0;
	for (uint64_t deadline = deadline_in(CATCH_UP_DEADLINE_MS); is_change_pending(fd);) {
		if (deadline_passed(deadline))
			return -ETIMEDOUT;
		sched_yield();
	}
	return 0;
}
