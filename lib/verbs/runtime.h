/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The one device of a process, which all its contexts share, and the thread that keeps it going.
 * It is opened at the first call that needs it, and lasts until the process ends. The child of a
 * fork() leaves its parent's alone, and opens its own.
 */
#ifndef SLUICE_VERBS_ENGINE_H
#define SLUICE_VERBS_ENGINE_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>

#include <rte_common.h>

#include <sluice.h>

#include "directory.h"
#include "scope.h"

/* What the data path and the progress thread tell each other. */
struct progress {
	bool armed;   /* a CQ has been, since the thread last looked */
	bool napping; /* the thread is leaving the device to the program's polls */
	bool stopping;
	int kick_fd;
	pthread_t thread;
};

struct engine {
	bool inherited; /* it is the parent's, and nothing of it may be used */
	struct progress progress;
	struct sluice_device *device;
	struct sluice_notifier *notifier;
	struct sluice_device_attr attr;
	LIST_HEAD(, face_context) contexts; /* under face_lock() */

	/* On a local link that gave it its addresses, it has a LID and needs no neighbour table. */
	uint16_t lid;
	struct directory directory;

	pthread_mutex_t cm_lock; /* recursive; for all that follows, and every rdma_cm ID */
	struct sluice_cm *cm;
	struct ibv_context *cm_context;
	struct ibv_pd *cm_pd;
	struct cma_registry *cm_registry;
};

/* A member's IPv4 address, by which rdma_cm and LIDs reach it. */
#define ENGINE_LOCAL_ADDRESS 1

/* Within a control scope. NULL with errno if the device cannot be opened. */
struct engine *engine_get(void);
/* Once its thread has stopped. Other threads may still use what the program has left open. */
void engine_close_if_unused(void);
/* With the cm_lock. Returns 0 or an errno. */
int engine_start_cm(struct engine *engine);
uint64_t engine_guid(const struct engine *engine);

/* eal.c. These return 0 or a negative errno. */
/* The thread takes no signal, so that all go to the program's own. */
int face_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);
/* After a failure *why may be a line that says more. */
int face_start_eal(const char *spec, const char **why);
/* Returns the errno, which may be 0. If a limit is behind it, that shows without --verbose. */
int face_complain(int error, const char *what);

/* progress.c */
int progress_start(struct engine *engine);
/* False if the thread did not stop. */
bool progress_stop(struct engine *engine);
/* Lets the device do what a card would have done by now, whichever thread is running it. */
void progress_catch_up(const struct engine *engine);
/* For a program that is about to sleep until something completes. */
void progress_expect_sleep(struct progress *progress);

/* The progress thread's chores, from events.c and cm/events.c. */
void face_deliver_completions(struct engine *engine);
void face_deliver_events(struct engine *engine);
void cma_work(struct engine *engine);
/* Tells every peer that its connection is over. */
void cma_hang_up(struct engine *engine);

#endif
