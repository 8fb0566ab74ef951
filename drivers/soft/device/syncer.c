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

#include "device/device_dax.h"
#include "device/storage.h"
#include "log.h"

struct syncer {
	pthread_mutex_t lock;
	pthread_cond_t wanted;
	pthread_t thread;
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
	bool abandoned;
};

static void free_syncer(struct syncer *syncer)
{
	if (syncer->is_device_dax)
		device_dax_close(&syncer->dax);
	pthread_cond_destroy(&syncer->wanted);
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

static void *serve(void *argument)
{
	struct syncer *syncer = argument;

	pthread_mutex_lock(&syncer->lock);
	while (!syncer->stopping) {
		if (syncer->started == syncer->requested)
			pthread_cond_wait(&syncer->wanted, &syncer->lock);
		else
			sync_once(syncer);
	}
	bool abandoned = syncer->abandoned;

	pthread_mutex_unlock(&syncer->lock);
	if (abandoned)
		free_syncer(syncer);
	return NULL;
}

/* It takes none of the program's signals, and is not tied to the CPU of the lcore that made it. */
static bool start_thread(struct syncer *syncer)
{
	sigset_t all;
	sigset_t before;
	cpu_set_t anywhere;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(&syncer->thread, NULL, serve, syncer);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error != 0)
		return false;
	memset(&anywhere, 0xff, sizeof(anywhere));
	pthread_setaffinity_np(syncer->thread, sizeof(anywhere), &anywhere);
	pthread_setname_np(syncer->thread, "sluice-sync");
	return true;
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
	syncer->address = address;
	syncer->is_device_dax = storage.dax_device != 0;
	pthread_mutex_init(&syncer->lock, NULL);
	pthread_cond_init(&syncer->wanted, NULL);
	if (syncer->is_device_dax)
		*obstacle = device_dax_open(&syncer->dax, storage.dax_device);
	if (*obstacle == NULL && !start_thread(syncer))
		*obstacle = "no thread can be started to sync it";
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
	pthread_t thread = syncer->thread;

	pthread_mutex_lock(&syncer->lock);
	/* The memory may be unmapped next. That is nothing to msync(), but a write-back faults. */
	bool abandoned = syncer->busy && !syncer->is_device_dax;

	syncer->stopping = true;
	syncer->abandoned = abandoned;
	pthread_cond_signal(&syncer->wanted);
	pthread_mutex_unlock(&syncer->lock);
	if (abandoned) {
		pthread_detach(thread);
		return;
	}
	pthread_join(thread, NULL);
	free_syncer(syncer);
}

uint64_t syncer_request(struct syncer *syncer, size_t offset, size_t length, bool *shared)
{
	pthread_mutex_lock(&syncer->lock);
	*shared = syncer->requested != syncer->started;
	syncer->first = *shared ? RTE_MIN(syncer->first, offset) : offset;
	syncer->end = *shared ? RTE_MAX(syncer->end, offset + length) : offset + length;
	syncer->requested = syncer->started + 1;
	uint64_t ticket = syncer->requested;

	pthread_mutex_unlock(&syncer->lock);
	pthread_cond_signal(&syncer->wanted);
	return ticket;
}

enum sync_state syncer_state(const struct syncer *syncer, uint64_t ticket)
{
	bool failed = __atomic_load_n(&syncer->failed, __ATOMIC_ACQUIRE);

	if (__atomic_load_n(&syncer->succeeded, __ATOMIC_ACQUIRE) >= ticket)
		return SYNC_DONE;
	return failed ? SYNC_FAILED : SYNC_PENDING;
}
