/* SPDX-License-Identifier: BSD-3-Clause */
#include "event_queue.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/uio.h>
#include <unistd.h>

#include "runtime.h"

pthread_mutex_t verbs_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t acknowledged = PTHREAD_COND_INITIALIZER;

/* The lock's holder may be gone. */
static void after_fork_in_child(void)
{
	verbs_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	acknowledged = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
}

RTE_INIT(watch_forks)
{
	pthread_atfork(NULL, NULL, after_fork_in_child);
}

int event_queue_open(struct event_queue *queue)
{
	TAILQ_INIT(&queue->events);
	queue->fd = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
	return queue->fd >= 0 ? 0 : verbs_complain(errno, "no descriptor for events");
}

void event_queue_close(struct event_queue *queue)
{
	for (struct queued_event *next, *each = TAILQ_FIRST(&queue->events); each != NULL;
	     each = next) {
		next = TAILQ_NEXT(each, link);
		free(each);
	}
	close(queue->fd);
}

void event_queue_push(struct event_queue *queue, struct queued_event *event)
{
	struct event_owner *owner = event->owner;

	TAILQ_INSERT_TAIL(&queue->events, event, link);
	event->next_of_owner = NULL;
	if (owner != NULL) {
		*(owner->first != NULL ? &owner->last->next_of_owner : &owner->first) = event;
		owner->last = event;
	}
	(void)eventfd_write(queue->fd, 1);
}

struct queued_event *event_queue_take(struct event_queue *queue)
{
	struct queued_event *event = NULL;
	eventfd_t one;

	/* The event that was counted may have been moved since. */
	while (event == NULL && eventfd_read(queue->fd, &one) == 0) {
		LOCKED(&verbs_lock);
		event = TAILQ_FIRST(&queue->events);
		if (event != NULL) {
			TAILQ_REMOVE(&queue->events, event, link);
			if (event->owner != NULL) {
				event->owner->first = event->next_of_owner;
				event->owner->unacknowledged++;
			}
		}
	}
	return event;
}

void event_queue_move(struct event_queue *queue, struct event_owner *owner, struct event_queue *to)
{
	eventfd_t one;

	LOCKED(&verbs_lock);
	struct queued_event *each = owner->first;

	owner->first = NULL;
	for (struct queued_event *next; each != NULL; each = next) {
		next = each->next_of_owner;
		TAILQ_REMOVE(&queue->events, each, link);
		/* Whether the descriptor blocks is the program's choice. */
		(void)!preadv2(queue->fd, &(struct iovec){ &one, sizeof(one) }, 1, -1, RWF_NOWAIT);
		if (to != NULL)
			event_queue_push(to, each);
		else
			free(each);
	}
}

void event_acknowledge(struct event_owner *owner, unsigned int count)
{
	LOCKED(&verbs_lock);
	owner->unacknowledged -= count < owner->unacknowledged ? count : owner->unacknowledged;
	pthread_cond_broadcast(&acknowledged);
}

void event_await_acknowledgements(const struct event_owner *owner)
{
	scope_allow_fork();
	pthread_mutex_lock(&verbs_lock);
	while (owner->unacknowledged != 0)
		pthread_cond_wait(&acknowledged, &verbs_lock);
	pthread_mutex_unlock(&verbs_lock);
	scope_forbid_fork();
}
