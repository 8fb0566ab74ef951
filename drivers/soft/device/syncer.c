/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/syncer.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>

#include "deadline.h"
#include "device/device_dax.h"
#include "device/storage.h"
#include "log.h"

/* How long a flush waits for a program that has never served the region. */
#define FIRST_SERVICE_MS 2000

struct syncer {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	unsigned int holders; /* the region, and each thread that serves it */
	bool has_thread;
	pthread_t thread;
	bool was_served;
	uint64_t service_deadline; /* for that, once a sync is wanted */
	uint8_t *address;
	bool is_device_dax;
	struct device_dax dax;
	size_t first; /* the next sync covers from here to `end` */
	size_t end;
	uint64_t requested; /* these three count syncs */
	uint64_t started;
	uint64_t succeeded;
	/* For good: the kernel may have dropped the pages that it could not write. */
	bool failed;
	bool busy;
	bool stopping;
};

static void free_syncer(struct syncer *syncer)
{
	if (syncer->is_device_dax)
		device_dax_close(&syncer->dax);
	pthread_cond_destroy(&syncer->changed);
	pthread_mutex_destroy(&syncer->lock);
	free(syncer);
}

/* Returns 0 or an errno. For a file on DAX, msync() has the kernel write back the CPU's caches. */
static int make_persistent(const struct syncer *syncer, uint8_t *first, const uint8_t *end)
{
	if (syncer->is_device_dax)
		return device_dax_sync(&syncer->dax, first, end - first);
	first = RTE_PTR_ALIGN_FLOOR(first, getpagesize());
	return msync(first, end - first, MS_SYNC) == 0 ? 0 : errno;
}

/* Called with the lock held. */
static void sync_once(struct syncer *syncer)
{
	uint8_t *first = syncer->address + syncer->first;
	const uint8_t *end = syncer->address + syncer->end;

	syncer->started = syncer->requested;
	syncer->busy = true;
	pthread_mutex_unlock(&syncer->lock);
	int error = make_persistent(syncer, first, end);

	pthread_mutex_lock(&syncer->lock);
	syncer->busy = false;
	pthread_cond_broadcast(&syncer->changed);
	if (syncer->stopping || syncer->failed)
		return;
	if (error == 0) {
		__atomic_store_n(&syncer->succeeded, syncer->started, __ATOMIC_RELEASE);
		return;
	}
	LOG_WARNING_LINE("a sync failed (%s): persistent flushes of this region fail until the "
			 "storage is mended and it is registered again",
			 strerror(error));
	__atomic_store_n(&syncer->failed, true, __ATOMIC_RELEASE);
}

static void unlock_and_let_go(struct syncer *syncer)
{
	bool was_last = --syncer->holders == 0;

	pthread_mutex_unlock(&syncer->lock);
	if (was_last)
		free_syncer(syncer);
}

void syncer_hold(struct syncer *syncer)
{
	pthread_mutex_lock(&syncer->lock);
	syncer->holders++;
	__atomic_store_n(&syncer->was_served, true, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&syncer->lock);
}

/* With the lock held. False once the syncer is stopping, or at the deadline if there is one. */
static bool await_request(struct syncer *syncer, const struct timespec *deadline)
{
	while (!syncer->stopping && (syncer->busy || syncer->started == syncer->requested)) {
		if (deadline == NULL)
			pthread_cond_wait(&syncer->changed, &syncer->lock);
		else if (pthread_cond_clockwait(&syncer->changed, &syncer->lock, CLOCK_MONOTONIC,
						deadline) != 0)
			return false;
	}
	return !syncer->stopping;
}

bool syncer_serve(struct syncer *syncer, int timeout_ms)
{
	uint64_t until = deadline_of(timeout_ms);
	struct timespec deadline = { .tv_sec = until / 1000, .tv_nsec = until % 1000 * 1000000 };

	pthread_mutex_lock(&syncer->lock);
	bool is_wanted = await_request(syncer, &deadline);

	if (is_wanted)
		sync_once(syncer);
	unlock_and_let_go(syncer);
	return is_wanted;
}

static void *serve_to_the_end(void *argument)
{
	struct syncer *syncer = argument;

	pthread_mutex_lock(&syncer->lock);
	while (await_request(syncer, NULL))
		sync_once(syncer);
	unlock_and_let_go(syncer);
	return NULL;
}

/* It takes none of the program's signals, and is not tied to the CPU of the lcore that made it. */
static int start_thread(struct syncer *syncer)
{
	sigset_t all;
	sigset_t before;
	cpu_set_t anywhere;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(&syncer->thread, NULL, serve_to_the_end, syncer);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error != 0)
		return FAIL(error, "no thread can be started for syncs (%s): raise \"ulimit -u\"",
			    strerror(error));
	memset(&anywhere, 0xff, sizeof(anywhere));
	pthread_setaffinity_np(syncer->thread, sizeof(anywhere), &anywhere);
	pthread_setname_np(syncer->thread, "sluice-sync");
	syncer->has_thread = true;
	syncer->holders++;
	return 0;
}

int syncer_start_thread(struct syncer *syncer)
{
	pthread_mutex_lock(&syncer->lock);
	int error = syncer->has_thread || syncer->stopping ? 0 : start_thread(syncer);

	unlock_and_let_go(syncer);
	return error;
}

static struct syncer *try_to_create(void *address, size_t length, const char **obstacle)
{
	struct storage storage;

	*obstacle = storage_identify(address, length, &storage);
	if (*obstacle != NULL)
		return NULL;
	struct syncer *syncer = calloc(1, sizeof(*syncer));

	if (syncer == NULL) {
		*obstacle = "there is no memory to keep track of its syncs";
		return NULL;
	}
	syncer->holders = 1;
	syncer->address = address;
	syncer->is_device_dax = storage.dax_device != 0;
	pthread_mutex_init(&syncer->lock, NULL);
	pthread_cond_init(&syncer->changed, NULL);
	if (syncer->is_device_dax)
		*obstacle = device_dax_open(&syncer->dax, storage.dax_device);
	if (*obstacle == NULL)
		return syncer;
	free_syncer(syncer);
	return NULL;
}

/* A command's answer has no room for the reason. No guest gets this far, to flood the log. */
struct syncer *syncer_create(void *address, size_t length, const char **obstacle)
{
	struct syncer *syncer = try_to_create(address, length, obstacle);

	if (syncer == NULL)
		LOG_WARNING_LINE("the memory at %p cannot persist: %s", address, *obstacle);
	return syncer;
}

void syncer_destroy(struct syncer *syncer)
{
	if (syncer == NULL)
		return;
	pthread_mutex_lock(&syncer->lock);
	syncer->stopping = true;
	pthread_cond_broadcast(&syncer->changed);
	/* The memory may be unmapped next. That is nothing to msync(), but a write-back faults. */
	while (syncer->busy && syncer->is_device_dax)
		pthread_cond_wait(&syncer->changed, &syncer->lock);
	pthread_t thread = syncer->thread;
	bool has_thread = syncer->has_thread;
	bool busy = syncer->busy;

	unlock_and_let_go(syncer);
	if (has_thread && busy)
		pthread_detach(thread);
	else if (has_thread)
		pthread_join(thread, NULL);
}

uint64_t syncer_request(struct syncer *syncer, size_t offset, size_t length, bool *shared)
{
	pthread_mutex_lock(&syncer->lock);
	if (syncer->requested == 0)
		syncer->service_deadline = deadline_in(FIRST_SERVICE_MS);
	*shared = syncer->requested != syncer->started;
	syncer->first = *shared ? RTE_MIN(syncer->first, offset) : offset;
	syncer->end = *shared ? RTE_MAX(syncer->end, offset + length) : offset + length;
	syncer->requested = syncer->started + 1;
	uint64_t ticket = syncer->requested;

	pthread_mutex_unlock(&syncer->lock);
	pthread_cond_signal(&syncer->changed);
	return ticket;
}

static void check_service(struct syncer *syncer)
{
	pthread_mutex_lock(&syncer->lock);
	if (!syncer->was_served && !syncer->failed && deadline_passed(syncer->service_deadline)) {
		LOG_WARNING_LINE(
			"no thread syncs the region at %p, so its persistent flushes fail: "
			"register it again, and call sluice_mr_start_sync_thread() or "
			"sluice_mr_serve_sync()",
			syncer->address);
		__atomic_store_n(&syncer->failed, true, __ATOMIC_RELEASE);
	}
	pthread_mutex_unlock(&syncer->lock);
}

enum sync_state syncer_state(struct syncer *syncer, uint64_t ticket)
{
	if (!__atomic_load_n(&syncer->was_served, __ATOMIC_RELAXED))
		check_service(syncer);
	bool failed = __atomic_load_n(&syncer->failed, __ATOMIC_ACQUIRE);

	if (__atomic_load_n(&syncer->succeeded, __ATOMIC_ACQUIRE) >= ticket)
		return SYNC_DONE;
	return failed ? SYNC_FAILED : SYNC_PENDING;
}
