/* SPDX-License-Identifier: BSD-3-Clause */
/* Notifiers. Arming and taking leave the device's lock alone, so no command holds them up. */
#include <poll.h>
#include <stdlib.h>

#include <rte_common.h>

#include "class.h"
#include "deadline.h"

/* As often as the driver samples the firmware's heartbeat. */
#define HEALTH_INTERVAL_MS 1000

static int attach(struct sluice_notifier *notifier)
{
	struct sluice_device *device = notifier->device;
	int interrupt_fd = device->ops->vector_join(device, &notifier->vector);

	if (interrupt_fd < 0)
		return interrupt_fd;
	int error = wakeup_open(&notifier->wakeup, interrupt_fd);

	if (error != 0)
		device->ops->vector_leave(device, notifier->vector);
	else
		device->notifiers++;
	return error;
}

int sluice_notifier_create(struct sluice_device *device, uint32_t flags,
			   struct sluice_notifier **result)
{
	if (device == NULL || result == NULL)
		return FAIL_NULL("device and notifier");
	if (class_check_bits("the notifier's flags", flags, 0) != 0)
		return -EOPNOTSUPP;
	struct sluice_notifier *notifier = calloc(1, sizeof(*notifier));

	if (notifier == NULL)
		return FAIL(ENOMEM, "no memory for a notifier");
	notifier->device = device;
	class_lock(device);
	int error = class_unlock(device, attach(notifier));

	if (error != 0) {
		free(notifier);
		return error;
	}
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

	class_lock(device);
	if (notifier->cqs != 0)
		return class_unlock(
			device, FAIL(EBUSY, "%u CQs still name the notifier: destroy them first",
				     notifier->cqs));
	wakeup_close(&notifier->wakeup);
	device->ops->vector_leave(device, notifier->vector);
	device->notifiers--;
	pthread_mutex_destroy(&notifier->lock);
	free(notifier);
	return class_unlock(device, 0);
}

int sluice_notifier_fd(const struct sluice_notifier *notifier)
{
	return notifier != NULL ? notifier->wakeup.fd : FAIL_NULL("notifier");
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
	pthread_mutex_lock(&notifier->lock);
	set_fired(notifier, cq, fired);
	pthread_mutex_unlock(&notifier->lock);
}

int sluice_notifier_poll(struct sluice_notifier *notifier, struct sluice_cq **cqs,
			 unsigned int capacity)
{
	unsigned int count = 0;

	if (notifier == NULL || cqs == NULL)
		return FAIL_NULL("notifier and cqs");
	if (capacity == 0)
		return FAIL(EINVAL, "there is no room for a CQ: give a capacity of 1 or more");
	notifier->device->ops->vector_collect(notifier->device, notifier->vector);
	pthread_mutex_lock(&notifier->lock);
	for (; count < capacity && !TAILQ_EMPTY(&notifier->fired); count++) {
		cqs[count] = TAILQ_FIRST(&notifier->fired);
		set_fired(notifier, cqs[count], false);
	}
	pthread_mutex_unlock(&notifier->lock);
	return count;
}

/* Whoever holds the lock is in a command, which does the same. */
static void watch_health(struct sluice_device *device)
{
	if (pthread_mutex_trylock(&device->lock) != 0)
		return;
	device->ops->collect_events(device);
	class_unlock(device, 0);
}

static int sleep_once(struct sluice_notifier *notifier, int timeout_ms)
{
	struct pollfd readable = { .fd = notifier->wakeup.fd, .events = POLLIN };

	return poll(&readable, 1, timeout_ms) < 0 ? -errno : 0;
}

int sluice_notifier_wait(struct sluice_notifier *notifier, struct sluice_cq **cqs,
			 unsigned int capacity, int timeout_ms)
{
	uint64_t now = deadline_in(0);
	uint64_t deadline = timeout_ms < 0 ? UINT64_MAX : now + timeout_ms;
	uint64_t next_check = now + HEALTH_INTERVAL_MS;
	int count = sluice_notifier_poll(notifier, cqs, capacity);

	while (count == 0) {
		count = sleep_once(notifier, RTE_MIN(deadline, next_check) - now);
		now = deadline_in(0);
		if (now >= next_check) {
			watch_health(notifier->device);
			next_check = now + HEALTH_INTERVAL_MS;
		}
		if (count == 0)
			count = sluice_notifier_poll(notifier, cqs, capacity);
		if (now >= deadline)
			break;
	}
	return count;
}

int sluice_cq_arm(struct sluice_cq *cq, uint32_t flags)
{
	if (cq == NULL)
		return FAIL_NULL("cq");
	if (class_check_bits("the flags to arm a CQ", flags, SLUICE_ARM_SOLICITED) != 0)
		return -EOPNOTSUPP;
	if (cq->attr.notifier == NULL)
		return FAIL(EINVAL, "the CQ has nowhere to fire: make it with a notifier");
	return cq->device->ops->cq_arm(cq, (flags & SLUICE_ARM_SOLICITED) != 0);
}
