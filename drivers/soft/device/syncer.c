/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/syncer.h"

#include <errno.h>
#include <linux/magic.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <rte_common.h>

#include "log.h"

struct syncer {
	pthread_mutex_t lock;
	pthread_cond_t wanted;
	pthread_t thread;
	uint8_t *address;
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

static const char *obstacle_in_mapping(const char *permissions, const char *path)
{
	struct statfs filesystem;
	struct stat file;

	if (permissions[3] != 's')
		return "it is not a shared mapping";
	if (stat(path, &file) != 0 || !(S_ISREG(file.st_mode) || S_ISBLK(file.st_mode)))
		return "it does not map a file that still has its name, or a block device";
	if (S_ISREG(file.st_mode) &&
	    (statfs(path, &filesystem) != 0 || filesystem.f_type == TMPFS_MAGIC ||
	     (uint32_t)filesystem.f_type == RAMFS_MAGIC ||
	     (uint32_t)filesystem.f_type == HUGETLBFS_MAGIC))
		return "its file is kept only in memory";
	return NULL;
}

static const char *find_obstacle(uintptr_t start, uintptr_t end)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	const char *obstacle = NULL;
	char *line = NULL;
	size_t size = 0;

	if (maps == NULL)
		return "/proc/self/maps cannot be read";
	while (obstacle == NULL && start < end && getline(&line, &size, maps) > 0) {
		char *rest;
		uintptr_t from = strtoull(line, &rest, 16);
		uintptr_t to = strtoull(rest + 1, &rest, 16);

		if (to <= start)
			continue;
		if (from > start)
			break;
		rest[strcspn(rest, "\n")] = '\0';
		obstacle = obstacle_in_mapping(rest + 1, rest + strcspn(rest, "/"));
		start = to;
	}
	free(line);
	(void)fclose(maps);
	return obstacle == NULL && start < end ? "it is not all mapped" : obstacle;
}

static void free_syncer(struct syncer *syncer)
{
	pthread_cond_destroy(&syncer->wanted);
	pthread_mutex_destroy(&syncer->lock);
	free(syncer);
}

/* On DAX, msync() is the kernel's write-back of the CPU's caches. Called with the lock held. */
static void sync_once(struct syncer *syncer)
{
	uint8_t *first = RTE_PTR_ALIGN_FLOOR(syncer->address + syncer->first, getpagesize());
	size_t length = syncer->address + syncer->end - first;

	syncer->started = syncer->requested;
	syncer->busy = true;
	pthread_mutex_unlock(&syncer->lock);
	int error = msync(first, length, MS_SYNC) == 0 ? 0 : errno;

	pthread_mutex_lock(&syncer->lock);
	syncer->busy = false;
	if (error != 0 && !syncer->stopping) {
		LOG_WARNING_LINE(
			"msync failed (%s): persistent flushes of this region fail until the "
			"storage is mended and it is registered again",
			strerror(error));
		__atomic_store_n(&syncer->failed, true, __ATOMIC_RELEASE);
	} else if (!syncer->failed) {
		__atomic_store_n(&syncer->succeeded, syncer->started, __ATOMIC_RELEASE);
	}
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

struct syncer *syncer_create(void *address, size_t length, const char **obstacle)
{
	*obstacle = find_obstacle((uintptr_t)address, (uintptr_t)address + length);
	if (*obstacle != NULL)
		return NULL;
	struct syncer *syncer = calloc(1, sizeof(*syncer));

	*obstacle = "no thread can be started to sync it";
	if (syncer == NULL)
		return NULL;
	syncer->address = address;
	pthread_mutex_init(&syncer->lock, NULL);
	pthread_cond_init(&syncer->wanted, NULL);
	if (!start_thread(syncer)) {
		free_syncer(syncer);
		return NULL;
	}
	return syncer;
}

void syncer_destroy(struct syncer *syncer)
{
	if (syncer == NULL)
		return;
	pthread_t thread = syncer->thread;

	pthread_mutex_lock(&syncer->lock);
	bool busy = syncer->busy;

	syncer->stopping = true;
	syncer->abandoned = busy;
	pthread_cond_signal(&syncer->wanted);
	pthread_mutex_unlock(&syncer->lock);
	if (busy) {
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
