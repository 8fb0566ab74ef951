/* SPDX-License-Identifier: BSD-3-Clause */
/* For an object that is on one of several tail queues, or on none, and has it in `queue`. */
#ifndef SLUICE_REQUEUE_H
#define SLUICE_REQUEUE_H

#include <sys/queue.h>

/* Moves the object to the tail of a queue, or with NULL only takes it off its own. */
#define REQUEUE(object, to) \
	do { \
		if ((object)->queue != NULL) \
			TAILQ_REMOVE((object)->queue, object, queue_link); \
		(object)->queue = (to); \
		if ((object)->queue != NULL) \
			TAILQ_INSERT_TAIL((object)->queue, object, queue_link); \
	} while (0)

#endif
