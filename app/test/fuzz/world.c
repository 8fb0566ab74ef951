/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Time passes only when an input says so or the library sleeps, random numbers start afresh for
 * each input, and any memory persists. The linker sends the library's calls here: see meson.build.
 */
#include <pthread.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_log.h>

#include "fuzz.h"
#include "random.h"
#include "storage.h"
#include "sync_files.h"
#include "syncer.h"
#include "table.h"
#include "thread.h"

#define MICROSECONDS_PER_SECOND 1000000

int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_usleep(useconds_t length);
int __wrap_pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *lock, clockid_t clock,
				  const struct timespec *deadline);
ssize_t __wrap_getrandom(void *bytes, size_t length, unsigned int flags);
const char *__wrap_storage_identify(const void *address, size_t length, struct storage *storage);
__typeof__(sync_files_open) __wrap_sync_files_open;
__typeof__(sync_files_sync) __wrap_sync_files_sync;
__typeof__(soft_table_shuffle) __wrap_soft_table_shuffle;
__typeof__(syncer_state) __real_syncer_state, __wrap_syncer_state;
__typeof__(thread_start) __real_thread_start, __wrap_thread_start;

int world_sync_error;
static uint64_t microseconds = MICROSECONDS_PER_SECOND;
static struct random dice;
static unsigned int log_lines;
static bool shows_log;
static bool awaits_sync;

uint64_t fuzz_cycles(void)
{
	return microseconds * (rte_get_tsc_hz() / MICROSECONDS_PER_SECOND);
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	/* libFuzzer keeps its own time by the other. */
	if (clock != CLOCK_MONOTONIC)
		return __real_clock_gettime(clock, now);
	now->tv_sec = microseconds / MICROSECONDS_PER_SECOND;
	now->tv_nsec = microseconds % MICROSECONDS_PER_SECOND * 1000;
	return 0;
}

int __wrap_usleep(useconds_t length)
{
	microseconds += length;
	return 0;
}

/* There is no other thread to wait for. */
int __wrap_pthread_cond_clockwait(pthread_cond_t *condition __rte_unused,
				  pthread_mutex_t *lock __rte_unused, clockid_t clock __rte_unused,
				  const struct timespec *deadline __rte_unused)
{
	return ETIMEDOUT;
}

ssize_t __wrap_getrandom(void *bytes, size_t length, unsigned int flags __rte_unused)
{
	random_fill(&dice, bytes, length);
	return (ssize_t)length;
}

const char *__wrap_storage_identify(const void *address __rte_unused, size_t length __rte_unused,
				    struct storage *storage)
{
	*storage = (struct storage){ 0 };
	return NULL;
}

const char *__wrap_sync_files_open(const void *address __rte_unused, size_t length __rte_unused,
				   struct sync_file **files)
{
	*files = NULL;
	return NULL;
}

const char *__wrap_sync_files_sync(struct sync_file *files __rte_unused,
				   const void *address __rte_unused, size_t length __rte_unused)
{
	return world_sync_error != 0 ? strerror(world_sync_error) : NULL;
}

/* Seeds name objects by their numbers. */
bool __wrap_soft_table_shuffle(struct soft_table *table __rte_unused)
{
	return true;
}

enum sync_state __wrap_syncer_state(struct syncer *syncer, uint64_t ticket)
{
	awaits_sync = true;
	enum sync_state state = __real_syncer_state(syncer, ticket);

	awaits_sync = false;
	return state;
}

/* With a thread for syncs, an input would not run the same way twice. */
int __wrap_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	return awaits_sync ? -EAGAIN : __real_thread_start(thread, run, argument);
}

static ssize_t count_line(void *cookie __rte_unused, const char *text, size_t length)
{
	log_lines++;
	if (shows_log)
		(void)fwrite(text, 1, length, stderr);
	return (ssize_t)length;
}

void world_open(void)
{
	FILE *log = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = count_line });

	assert_non_null(log);
	assert_ok(rte_openlog_stream(log));
	shows_log = setting("SLUICE_FUZZ_LOG", 0);
}

void world_begin(void)
{
	dice = (struct random){ { 1, 2, 3 } };
	microseconds += 1000 - microseconds % 1000;
	log_lines = 0;
	world_sync_error = 0;
}

void world_wait(uint8_t n)
{
	microseconds += UINT64_C(1) << n % 28;
}

unsigned int world_log_lines(void)
{
	return log_lines;
}
