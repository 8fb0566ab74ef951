/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Events that wait for the program: a context's, a completion channel's or an rdma_cm channel's.
 * The descriptor is readable exactly while one waits, and taking one blocks, is interrupted and is
 * cancelled as reading the kernel's descriptor would be.
 */
#ifndef SLUICE_VERBS_EVENT_QUEUE_H
#define SLUICE_VERBS_EVENT_QUEUE_H

#include <sys/queue.h>

#include "locked.h"

/* An object that has events. It cannot go until those that were taken are acknowledged. */
struct event_owner {
	unsigned int unacknowledged;
	struct queued_event *first; /* of those that wait, all in one queue */
	struct queued_event *last;
};

/* The start of an event, which comes from malloc(). */
struct queued_event {
	TAILQ_ENTRY(queued_event) link;
	struct event_owner *owner; /* or NULL */
	struct queued_event *next_of_owner;
};

struct event_queue {
	int fd;
	TAILQ_HEAD(, queued_event) events;
};

/* One short lock for every queue, and for the lists of contexts and of their objects. */
extern pthread_mutex_t verbs_lock;

/* Returns 0 or an errno. */
int event_queue_open(struct event_queue *queue);
void event_queue_close(struct event_queue *queue);
/* With verbs_lock. */
void event_queue_push(struct event_queue *queue, struct queued_event *event);
/* NULL with errno. */
struct queued_event *event_queue_take(struct event_queue *queue);
/* Moves an owner's events to another queue, or drops them if that is NULL. */
void event_queue_move(struct event_queue *queue, struct event_owner *owner, struct event_queue *to);

void event_acknowledge(struct event_owner *owner, unsigned int count);
/* Within a control scope. */
void event_await_acknowledgements(const struct event_owner *owner);

#endif
