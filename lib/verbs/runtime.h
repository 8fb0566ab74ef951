/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The one device of a process, which all its contexts share, and the thread that keeps it going.
 * It is opened at the first call that needs it, and lasts until the process ends. The child of a
 * fork() leaves its parent's alone, and opens its own.
 */
#ifndef SLUICE_VERBS_RUNTIME_H
#define SLUICE_VERBS_RUNTIME_H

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

struct runtime {
	bool inherited; /* it is the parent's, and nothing of it may be used */
	struct progress progress;
	struct sluice_device *device;
	struct sluice_notifier *notifier;
	struct sluice_device_attr attr;
	LIST_HEAD(, device_context) contexts; /* under verbs_lock */

	/* On a local link that gave it its addresses, it has a LID and needs no neighbour table. */
	uint16_t lid;
	struct directory directory;

	pthread_mutex_t cm_lock; /* recursive; for all that follows, and every rdma_cm ID */
	struct sluice_cm *cm;
	struct ibv_context *cm_context;
	struct ibv_pd *cm_pd;
	struct cma_registry *cm_registry;
	/* Set with the registry. The first takes the manager's events, unless it lacks memory. */
	bool (*cm_take_events)(struct runtime *runtime);
	void (*cm_hang_up)(struct runtime *runtime); /* tells every peer that it is over */
};

/* A member's IPv4 address, by which rdma_cm and LIDs reach it. */
#define LOCAL_LINK_IPV4_INDEX 1

/* Within a control scope. NULL with errno if the device cannot be opened. */
struct runtime *runtime_get(void);
/* Once its thread has stopped. Other threads may still use what the program has left open. */
void runtime_close_if_unused(void);
/* With the cm_lock. Returns 0 or an errno. */
int runtime_start_cm(struct runtime *runtime);
/* Polls the connection manager, if there is one. */
void runtime_poll_cm(struct runtime *runtime);

/* eal.c. These return 0 or a negative errno. */
/* The thread takes no signal, so that all go to the program's own. */
int verbs_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);
/* After a failure *why may be a line that says more. */
int verbs_start_eal(const char *spec, const char **why);
/* Returns the errno, which may be 0. If a limit is behind it, that shows without --verbose. */
int verbs_complain(int error, const char *what);

/* progress.c */
int progress_start(struct runtime *runtime);
/* False if the thread did not stop. */
bool progress_stop(struct runtime *runtime);
/* Lets the device do what a card would have done by now, whichever thread is running it. */
void progress_catch_up(const struct runtime *runtime);
/* For a program that is about to sleep until something completes. */
void progress_expect_sleep(struct progress *progress);

/* The progress thread's chores, from events.c. */
void verbs_deliver_completions(struct runtime *runtime);
void verbs_deliver_events(struct runtime *runtime);

#endif
