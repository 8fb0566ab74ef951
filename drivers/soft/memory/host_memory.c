/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A range is followed in the best of three ways that its mapping allows. The kernel tells the
 * watcher when it goes. Or it is shared, and gets a second mapping that keeps its pages. Or it is
 * only noted, and goes when sluice_mr_forget_range() says so.
 */
#include "host_memory.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "access.h"
#include "lazy_pages.h"
#include "log.h"
#include "mapping.h"
#include "spans.h"
#include "watcher.h"

/* The kernel holds the process's mmap lock for a whole call, which stops its other threads. */
#define STEP_BYTES ((uintptr_t)2 << 20)
/*
 * A watched mapping may no longer merge with its neighbours, and a second mapping is one more.
 * These leave the program over a third of the 65,530 that Linux allows by default.
 */
#define MOST_WATCHED 32768u
#define MOST_SECOND_MAPPINGS 8192u
/* Up to this, touching the pages costs less than asking the kernel for them. */
#define MOST_TOUCHED_BYTES ((size_t)16 << 10)
#define MOST_SPANS (2 * MOST_WATCHED)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned int devices;
static unsigned int second_mappings;
static bool lacks_watcher;
static bool has_warned;

struct range {
	uintptr_t start;
	uintptr_t end;
};

static struct range pages_of(uintptr_t address, size_t length)
{
	uintptr_t page = getpagesize();

	return (struct range){ RTE_ALIGN_FLOOR(address, page),
			       RTE_ALIGN_FLOOR(address + length + page - 1, page) };
}

static size_t step_from(uintptr_t at, uintptr_t end)
{
	return RTE_MIN(end - at, STEP_BYTES - at % STEP_BYTES);
}

static void after_fork_in_child(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	watcher_after_fork();
	access_after_fork();
	fault_handler_after_fork();
}

RTE_INIT(watch_forks)
{
	pthread_atfork(NULL, NULL, after_fork_in_child);
}

void host_memory_open(void)
{
	pthread_mutex_lock(&lock);
	devices++;
	pthread_mutex_unlock(&lock);
}

/* Returns the room that the spans had. */
static struct span *replace_spans(struct span *room)
{
	struct spans *spans = access_lock();
	struct span *before = spans->all;

	access_stop_all();
	*spans = (struct spans){ .all = room, .capacity = room != NULL ? MOST_SPANS : 0 };
	access_unlock();
	return before;
}

void host_memory_close(void)
{
	pthread_mutex_lock(&lock);
	if (--devices == 0) {
		watcher_stop();
		fault_handler_give_signals_back();
		lacks_watcher = false;
		struct span *room = replace_spans(NULL);

		if (room != NULL)
			munmap(room, MOST_SPANS * sizeof(*room));
	}
	pthread_mutex_unlock(&lock);
}

static int populate(void *address, size_t length, bool writable)
{
	struct range pages = pages_of((uintptr_t)address, length);
	int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;

	for (uintptr_t at = pages.start, step; at < pages.end; at += step) {
		step = step_from(at, pages.end);
		if (madvise((void *)at, step, advice) == 0)
			continue;
		/* Before Linux 5.14 the advice is unknown, and only the mapping can be checked. */
		if (madvise((void *)at, 0, advice) != 0 &&
		    msync((void *)at, pages.end - at, MS_ASYNC) == 0)
			return 0;
		return FAIL(EFAULT,
			    "the %zu bytes at %p are not all mapped and %s: check the range, and "
			    "that any file behind it is long enough and has room%s",
			    length, address, writable ? "writable" : "readable",
			    writable ? ", or register it without write rights" : "");
	}
	return 0;
}

static bool is_shortage(int error)
{
	return error == -ENOMEM || error == -EMFILE || error == -ENFILE || error == -EAGAIN;
}

/* A kernel or a filter that refuses the watcher is no error. */
static int prepare(void)
{
	bool has_room = access_lock()->all != NULL;

	access_unlock();
	if (!has_room) {
		struct span *room = lazy_pages_map(MOST_SPANS * sizeof(*room));

		if (room == NULL)
			return -ENOMEM;
		replace_spans(room);
	}
	int error = watcher_is_running() || lacks_watcher ? 0 : watcher_start();

	if (error == 0 || is_shortage(error))
		return error;
	LOG_INFO_LINE("userfaultfd() is refused (%s), so the kernel will not say when registered "
		      "memory is unmapped",
		      strerror(-error));
	lacks_watcher = true;
	return 0;
}

static uintptr_t first_below(enum span_kind kind, struct range range)
{
	uintptr_t gap = spans_first_gap(access_lock(), range.start, range.end, UINT64_MAX, kind);

	access_unlock();
	return gap;
}

static bool may_watch_more(void)
{
	bool has_room = access_lock()->count < MOST_WATCHED;

	access_unlock();
	if (!has_room && !has_warned)
		LOG_WARNING_LINE("regions lie in over %u mappings, and no more will be watched for "
				 "unmapping: deregister regions before their memory is unmapped",
				 MOST_WATCHED);
	has_warned |= !has_room;
	return has_room;
}

/*
 * Until the kernel watches the mapping, other threads may unmap parts of it without our hearing of
 * that. So its bounds are asked for again.
 */
static void note_watched(struct range ours, enum span_kind kind)
{
	struct mapping mapping;

	access_lock();
	uint64_t before = access_generation();

	access_unlock();
	bool is_known = mapping_find(ours.start, &mapping) == 0;
	struct spans *spans = access_lock();

	if (is_known && access_generation() == before)
		spans_add(spans, mapping.start, mapping.end, before, kind);
	spans_add(spans, ours.start, ours.end, access_generation(), kind);
	access_unlock();
}

/* Whole steps, so that many small regions take few spans. */
static void note_unwatched(struct range range)
{
	struct spans *spans = access_lock();

	spans_add(spans, RTE_ALIGN_FLOOR(range.start, STEP_BYTES),
		  RTE_ALIGN_FLOOR(range.end + STEP_BYTES - 1, STEP_BYTES), access_generation(),
		  SPAN_NOTED);
	access_unlock();
}

/* Returns 1 if the range may hold a shared mapping that is not watched. */
static int watch(struct range range)
{
	int unwatched = 0;

	while ((range.start = first_below(SPAN_WATCHED, range)) < range.end) {
		if (!may_watch_more())
			return 1;
		/* Without /proc, the range is all that is known of its mapping. */
		struct mapping mapping;
		int error = mapping_find(range.start, &mapping);

		if (is_shortage(error))
			return error;
		if (error != 0)
			mapping = (struct mapping){ .start = range.start, .end = range.end };
		struct range ours = { range.start, RTE_MIN(range.end, mapping.end) };

		/* shmdt() sends no event. */
		if (!mapping.is_system_v && watcher_add(mapping.start, mapping.end) == 0)
			note_watched(ours, mapping.is_writable && !mapping.is_shared
						   ? SPAN_PLAIN
						   : SPAN_WATCHED);
		else
			unwatched |= mapping.is_shared;
		range.start = ours.end;
	}
	return unwatched;
}

/* These go round any library that stands in for libc's calls, which would see an unmapping. */
static void unmap_second(struct range range)
{
	for (uintptr_t at = range.start, step; at < range.end; at += step) {
		step = step_from(at, range.end);
		syscall(SYS_munmap, at, step);
	}
}

/* Returns where, or 0. The kernel copies only a shared mapping, and only the first in the range. */
static uintptr_t map_again(struct range range)
{
	struct mapping mapping;
	size_t length = range.end - range.start;

	if (__atomic_load_n(&second_mappings, __ATOMIC_RELAXED) >= MOST_SECOND_MAPPINGS)
		return 0;
	long second = syscall(SYS_mremap, range.start, 0, length, MREMAP_MAYMOVE, 0);

	if (second == -1)
		return 0;
	if (mapping_find(range.start, &mapping) != 0 || mapping.end < range.end) {
		unmap_second((struct range){ second, second + length });
		return 0;
	}
	__atomic_fetch_add(&second_mappings, 1, __ATOMIC_RELAXED);
	return second;
}

static int follow_anew(struct range range, uint64_t *iova)
{
	int error = prepare();
	int shared = error != 0 ? error : lacks_watcher ? 1 : watch(range);
	uintptr_t second = shared > 0 ? map_again(range) : 0;

	if (second != 0)
		*iova += second - range.start;
	else if (shared >= 0 && first_below(SPAN_WATCHED, range) < range.end)
		note_unwatched(range);
	return RTE_MIN(shared, 0);
}

/*
 * A small region in plain memory that is watched already takes one system call. DPDK's heap is not
 * followed, since a card too reaches whatever DPDK puts there.
 */
int host_memory_map(void *address, size_t length, bool writable, uint64_t *iova)
{
	struct range range = pages_of((uintptr_t)address, length);

	*iova = (uintptr_t)address;
	if (mapping_is_dpdks((uintptr_t)address))
		return populate(address, length, writable);
	if (watcher_catch_up() != 0)
		return FAIL(ETIMEDOUT, "another thread has been unmapping memory for a minute: "
				       "register the region when it has done");
	if (length <= MOST_TOUCHED_BYTES && first_below(SPAN_PLAIN, range) == range.end &&
	    access_touch(address, length, writable))
		return 0;
	int error = populate(address, length, writable);

	if (error != 0 || first_below(SPAN_WATCHED, range) == range.end)
		return error;
	pthread_mutex_lock(&lock);
	error = follow_anew(range, iova);
	pthread_mutex_unlock(&lock);
	if (error != 0)
		return FAIL(-error,
			    "the %zu bytes at %p cannot be watched for unmapping (%s): raise "
			    "\"ulimit %s\"",
			    length, address, strerror(-error),
			    error == -ENOMEM   ? "-v"
			    : error == -EAGAIN ? "-u"
					       : "-n");
	return 0;
}

void host_memory_unmap(void *address, size_t length, uint64_t iova)
{
	if (iova == (uintptr_t)address)
		return;
	unmap_second(pages_of(iova, length));
	__atomic_fetch_sub(&second_mappings, 1, __ATOMIC_RELAXED);
}

void host_memory_forget(const void *address, size_t length)
{
	struct range range = pages_of((uintptr_t)address, length);
	struct spans *spans = access_lock();

	if (length > 0 && spans_overlap(spans, range.start, range.end)) {
		access_stop_all();
		spans_remove(spans, range.start, range.end);
	}
	access_unlock();
}
