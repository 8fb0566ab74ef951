/* SPDX-License-Identifier: BSD-3-Clause */
#include "syncer.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "deadline.h"
#include "log.h"
#include "storage.h"
#include "sync_files.h"
#include "thread.h"

/* How long a flush waits for the program to lend a thread, before one of ours takes over. */
#define FIRST_LOAN_MS 50
#define NEXT_LOAN_MS 2000
/* A sync has hung once it takes this long, which Linux says of any task, and more for its size. */
#define HUNG_MS 120000
#define SLOWEST_BYTES_PER_MS 4096

struct syncer {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	unsigned int holders; /* the region, and each thread that serves it */
	bool has_thread;
	pthread_t thread;
	bool is_thread_wanted; /* by the program, so that it does not give way to a lent one */
	bool is_lent;      /* the program has lent a thread, and has not let a flush wait since */
	uint64_t deadline; /* of the running sync, or else for the wanted one to start */
	uint8_t *address;
	struct sync_file *files;
	size_t first; /* the next sync covers from here to `end` */
	size_t end;
	uint64_t requested; /* these three count syncs */
	uint64_t started;
	uint64_t succeeded;
	/* For good: the kernel may have dropped the pages that it could not write. */
	bool failed;
	bool busy;
	bool is_hung;
	bool stopping;
};

static void free_syncer(struct syncer *syncer)
{
	sync_files_close(syncer->files);
	pthread_cond_destroy(&syncer->changed);
	pthread_mutex_destroy(&syncer->lock);
	free(syncer);
}

/* With the lock held. syncer_state() reads the deadline without it. */
static void set_deadline(struct syncer *syncer, uint64_t milliseconds)
{
	__atomic_store_n(&syncer->deadline, deadline_in(milliseconds), __ATOMIC_RELAXED);
}

static void await_loan(struct syncer *syncer)
{
	set_deadline(syncer, syncer->is_lent ? NEXT_LOAN_MS : FIRST_LOAN_MS);
}

/* Called with the lock held. */
static void sync_once(struct syncer *syncer)
{
	const uint8_t *first = syncer->address + syncer->first;
	size_t length = syncer->end - syncer->first;

	syncer->started = syncer->requested;
	syncer->busy = true;
	set_deadline(syncer, HUNG_MS + length / SLOWEST_BYTES_PER_MS);
	pthread_mutex_unlock(&syncer->lock);
	const char *failure = sync_files_sync(syncer->files, first, length);

	pthread_mutex_lock(&syncer->lock);
	syncer->busy = false;
	syncer->is_hung = false;
	await_loan(syncer);
	pthread_cond_broadcast(&syncer->changed);
	if (syncer->stopping || syncer->failed)
		return;
	if (failure == NULL) {
		__atomic_store_n(&syncer->succeeded, syncer->started, __ATOMIC_RELEASE);
		return;
	}
	LOG_WARNING_LINE(
		"a sync failed (%s): persistent flushes of the region at %p fail until the "
		"storage is mended and it is registered again",
		failure, syncer->address);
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
	pthread_mutex_unlock(&syncer->lock);
}

static bool has_work(const struct syncer *syncer)
{
	return !syncer->busy && syncer->started != syncer->requested;
}

bool syncer_serve(struct syncer *syncer, int timeout_ms)
{
	uint64_t until = deadline_of(timeout_ms);
	struct timespec deadline = { .tv_sec = until / 1000, .tv_nsec = until % 1000 * 1000000 };

	pthread_mutex_lock(&syncer->lock);
	syncer->is_lent = true;
	while (!syncer->stopping && !has_work(syncer) &&
	       pthread_cond_clockwait(&syncer->changed, &syncer->lock, CLOCK_MONOTONIC,
				      &deadline) == 0)
		;
	bool is_wanted = !syncer->stopping && has_work(syncer);

	if (is_wanted)
		sync_once(syncer);
	unlock_and_let_go(syncer);
	return is_wanted;
}

static void *serve_to_the_end(void *argument)
{
	struct syncer *syncer = argument;

	pthread_mutex_lock(&syncer->lock);
	while (!syncer->stopping) {
		if (has_work(syncer) && (syncer->is_thread_wanted || !syncer->is_lent))
			sync_once(syncer);
		else
			pthread_cond_wait(&syncer->changed, &syncer->lock);
	}
	unlock_and_let_go(syncer);
	return NULL;
}

/* It is not tied to the CPU of the lcore that made it. */
static int start_thread(struct syncer *syncer)
{
	int error = thread_start(&syncer->thread, serve_to_the_end, syncer);

	if (error != 0)
		return FAIL(-error, "no thread can be started for syncs: %s", strerror(-error));
	thread_unpin(syncer->thread);
	pthread_setname_np(syncer->thread, "sluice-sync");
	syncer->has_thread = true;
	syncer->holders++;
	return 0;
}

int syncer_start_thread(struct syncer *syncer)
{
	pthread_mutex_lock(&syncer->lock);
	int error = syncer->has_thread || syncer->stopping ? 0 : start_thread(syncer);

	syncer->is_thread_wanted = error == 0;
	pthread_cond_broadcast(&syncer->changed);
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
	pthread_mutex_init(&syncer->lock, NULL);
	pthread_cond_init(&syncer->changed, NULL);
	*obstacle = sync_files_open(address, length, &syncer->files);
	if (*obstacle == NULL)
		return syncer;
	int error = errno;

	free_syncer(syncer);
	errno = error;
	return NULL;
}

/* A command's answer has no room for the reason. No guest gets this far, to flood the log. */
struct syncer *syncer_create(void *address, size_t length, const char **obstacle)
{
	struct syncer *syncer = try_to_create(address, length, obstacle);
	int error = errno;

	if (syncer == NULL)
		LOG_WARNING_LINE("the memory at %p cannot persist: %s", address, *obstacle);
	errno = error;
	return syncer;
}

void syncer_destroy(struct syncer *syncer)
{
	if (syncer == NULL)
		return;
	pthread_mutex_lock(&syncer->lock);
	syncer->stopping = true;
	pthread_cond_broadcast(&syncer->changed);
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
	*shared = syncer->requested != syncer->started;
	if (!*shared && !syncer->busy)
		await_loan(syncer);
	syncer->first = *shared ? RTE_MIN(syncer->first, offset) : offset;
	syncer->end = *shared ? RTE_MAX(syncer->end, offset + length) : offset + length;
	syncer->requested = syncer->started + 1;
	uint64_t ticket = syncer->requested;

	pthread_mutex_unlock(&syncer->lock);
	pthread_cond_broadcast(&syncer->changed);
	return ticket;
}

/* Either no thread has taken the sync up, or the disk has hung. False if there is no hope. */
static bool handle_delay(struct syncer *syncer)
{
	bool has_hope = true;

	pthread_mutex_lock(&syncer->lock);
	bool is_late = deadline_passed(syncer->deadline);

	if (is_late && syncer->busy) {
		if (!syncer->is_hung)
			LOG_WARNING_LINE("a sync has hung: persistent flushes of the region at %p "
					 "fail until its storage answers; see dmesg",
					 syncer->address);
		syncer->is_hung = true;
		has_hope = false;
	} else if (is_late && has_work(syncer)) {
		syncer->is_lent = false;
		has_hope = syncer->has_thread || start_thread(syncer) == 0;
		await_loan(syncer);
		pthread_cond_broadcast(&syncer->changed);
	}
	pthread_mutex_unlock(&syncer->lock);
	return has_hope;
}

enum sync_state syncer_state(struct syncer *syncer, uint64_t ticket)
{
	bool failed = __atomic_load_n(&syncer->failed, __ATOMIC_ACQUIRE);

	if (__atomic_load_n(&syncer->succeeded, __ATOMIC_ACQUIRE) >= ticket)
		return SYNC_DONE;
	if (!failed && deadline_passed(__atomic_load_n(&syncer->deadline, __ATOMIC_RELAXED)))
		failed = !handle_delay(syncer);
	return failed ? SYNC_FAILED : SYNC_PENDING;
}
