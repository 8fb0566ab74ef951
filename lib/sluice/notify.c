/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Notifiers. Each keeps the CQs that have fired in a list with a lock of its own. A thread that
 * waits on one meanwhile does for the device what a polling thread would.
 */
#include <poll.h>
#include <stdlib.h>

#include <rte_cycles.h>

#include "class.h"
#include "deadline.h"

/* As often as the driver samples the firmware's heartbeat. */
#define HEALTH_INTERVAL_MS 1000
/* A share's other sleeper runs it for us, but gives no word when it leaves. */
#define STAND_BY_MS 5
#define NS_PER_MS (NS_PER_S / MS_PER_S)

int sluice_notifier_create(struct sluice_device *device, uint32_t flags,
			   struct sluice_notifier **result)
{
	if (device == NULL || result == NULL)
		return FAIL_NULL("device and notifier");
	if (check_bits("the notifier's flags", flags, 0) != 0)
		return -EOPNOTSUPP;
	struct sluice_notifier *notifier = calloc(1, sizeof(*notifier));

	if (notifier == NULL)
		return FAIL(ENOMEM, "no memory for a notifier");
	notifier->device = device;
	LOCKED(&device->lock);
	int interrupt_fd = device->ops->vector_join(device, &notifier->vector);
	int error = interrupt_fd < 0 ? interrupt_fd : wakeup_open(&notifier->wakeup, interrupt_fd);

	if (error != 0) {
		if (interrupt_fd >= 0)
			device->ops->vector_leave(device, notifier->vector);
		free(notifier);
		return error;
	}
	device->notifiers++;
	pthread_mutex_init(&notifier->lock, NULL);
	TAILQ_INIT(&notifier->fired);
	*result = notifier;
	return 0;
}

int sluice_notifier_destroy(struct sluice_notifier *notifier)
{
	if (notifier == NULL)
		return 0;
	struct sluice_device *device = notifier->device;

	LOCKED(&device->lock);
	if (notifier->cqs != 0)
		return FAIL(EBUSY, "%u CQs still name the notifier: destroy them first",
			    notifier->cqs);
	int error = device->ops->vector_leave(device, notifier->vector);

	if (error != 0)
		return error;
	wakeup_close(&notifier->wakeup);
	device->notifiers--;
	pthread_mutex_destroy(&notifier->lock);
	free(notifier);
	return 0;
}

int sluice_notifier_fd(const struct sluice_notifier *notifier)
{
	return notifier != NULL ? notifier->wakeup.fd : FAIL_NULL("notifier");
}

void class_notifier_count(struct sluice_notifier *notifier, uint32_t share, int change)
{
	if (notifier == NULL)
		return;
	notifier->cqs += change;
	__atomic_fetch_add(&notifier->cqs_of_share[share], change, __ATOMIC_RELAXED);
}

static void set_fired(struct sluice_notifier *notifier, struct sluice_cq *cq, bool fired)
{
	if (fired && !cq->has_fired)
		TAILQ_INSERT_TAIL(&notifier->fired, cq, fired_link);
	else if (!fired && cq->has_fired)
		TAILQ_REMOVE(&notifier->fired, cq, fired_link);
	cq->has_fired = fired;
	wakeup_set(&notifier->wakeup, !TAILQ_EMPTY(&notifier->fired));
}

void class_cq_set_fired(struct sluice_cq *cq, bool fired)
{
	struct sluice_notifier *notifier = cq->attr.notifier;

	if (notifier == NULL)
		return;
	LOCKED(&notifier->lock);
	set_fired(notifier, cq, fired);
}

static int check_notifier_poll(const struct sluice_notifier *notifier, struct sluice_cq **cqs,
			       unsigned int capacity)
{
	if (notifier == NULL || cqs == NULL)
		return FAIL_NULL("notifier and cqs");
	if (capacity == 0)
		return FAIL(EINVAL, "there is no room for a CQ: give a capacity of 1 or more");
	return 0;
}

int sluice_notifier_poll(struct sluice_notifier *notifier, struct sluice_cq **cqs,
			 unsigned int capacity)
{
	int error = check_notifier_poll(notifier, cqs, capacity);
	unsigned int count = 0;

	if (error != 0)
		return error;
	notifier->device->ops->vector_collect(notifier->device, notifier->vector);
	LOCKED(&notifier->lock);
	for (; count < capacity && !TAILQ_EMPTY(&notifier->fired); count++) {
		cqs[count] = TAILQ_FIRST(&notifier->fired);
		set_fired(notifier, cqs[count], false);
	}
	return count;
}

int sluice_cq_arm(struct sluice_cq *cq, uint32_t flags)
{
	if (cq == NULL)
		return FAIL_NULL("cq");
	if (check_bits("the flags to arm a CQ", flags, SLUICE_ARM_SOLICITED | SLUICE_ARM_AGAIN) !=
	    0)
		return -EOPNOTSUPP;
	if (cq->attr.notifier == NULL)
		return FAIL(EINVAL, "the CQ has nowhere to fire: make it with a notifier");
	return cq->device->ops->cq_arm(cq, flags);
}

/* Returns whether the notifier is readable, or -EINTR. */
static int sleep_once(struct sluice_notifier *notifier, uint64_t timeout_ns)
{
	struct sluice_device *device = notifier->device;
	bool runs_inline = (device->attr.capabilities & SLUICE_CAP_INLINE_PROGRESS) != 0;
	unsigned int shares = runs_inline ? device->attr.shares : 0;
	struct pollfd fds[SLUICE_MAX_SHARES + 1];

	for (unsigned int i = 0; i < shares; i++) {
		uint64_t longest = 0;

		/* poll() ignores a negative descriptor. */
		fds[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
		if (__atomic_load_n(&notifier->cqs_of_share[i], __ATOMIC_RELAXED) == 0)
			continue;
		sluice_device_progress(device, i);
		fds[i].fd = sluice_device_sleep_begin(device, i, &longest);
		if (fds[i].fd < 0)
			longest = fds[i].fd == -EAGAIN ? 0 : STAND_BY_MS * NS_PER_MS;
		timeout_ns = RTE_MIN(timeout_ns, longest);
	}
	fds[shares] = (struct pollfd){ .fd = notifier->wakeup.fd, .events = POLLIN };
	struct timespec limit = { .tv_sec = timeout_ns / NS_PER_S,
				  .tv_nsec = timeout_ns % NS_PER_S };
	int result = ppoll(fds, shares + 1, &limit, NULL) < 0 ? -errno : fds[shares].revents != 0;

	for (unsigned int i = 0; i < shares; i++) {
		if (fds[i].fd >= 0)
			sluice_device_sleep_end(device, i);
	}
	return result;
}

int sluice_notifier_wait(struct sluice_notifier *notifier, struct sluice_cq **cqs,
			 unsigned int capacity, int timeout_ms)
{
	uint64_t now = deadline_in(0);
	uint64_t deadline = deadline_of(timeout_ms);
	int result = check_notifier_poll(notifier, cqs, capacity);

	while (result == 0) {
		uint64_t next_check = __atomic_load_n(&notifier->next_check, __ATOMIC_RELAXED);

		if (now >= next_check) {
			/* Whoever holds the lock is in a command, which checks the health too. */
			if (pthread_mutex_trylock(&notifier->device->lock) == 0) {
				notifier->device->ops->collect_events(notifier->device);
				class_unlock(notifier->device, 0);
			}
			next_check = now + HEALTH_INTERVAL_MS;
			__atomic_store_n(&notifier->next_check, next_check, __ATOMIC_RELAXED);
		}
		result = sleep_once(notifier, (RTE_MIN(deadline, next_check) - now) * NS_PER_MS);
		if (result > 0)
			result = sluice_notifier_poll(notifier, cqs, capacity);
		now = deadline_in(0);
		if (now >= deadline)
			break;
	}
	return result;
}
