/* SPDX-License-Identifier: BSD-3-Clause */
/* Notifiers. Arming and taking leave the device's lock alone, so no command holds them up. */
#include <stdlib.h>

#include "class.h"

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
	if (check_bits("the notifier's flags", flags, 0) != 0)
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
	int error = device->ops->vector_leave(device, notifier->vector);

	if (error != 0)
		return class_unlock(device, error);
	wakeup_close(&notifier->wakeup);
	device->notifiers--;
	pthread_mutex_destroy(&notifier->lock);
	free(notifier);
	return class_unlock(device, 0);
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
	pthread_mutex_lock(&notifier->lock);
	set_fired(notifier, cq, fired);
	pthread_mutex_unlock(&notifier->lock);
}

int class_check_notifier_poll(const struct sluice_notifier *notifier, struct sluice_cq **cqs,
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
	int error = class_check_notifier_poll(notifier, cqs, capacity);
	unsigned int count = 0;

	if (error != 0)
		return error;
	notifier->device->ops->vector_collect(notifier->device, notifier->vector);
	pthread_mutex_lock(&notifier->lock);
	for (; count < capacity && !TAILQ_EMPTY(&notifier->fired); count++) {
		cqs[count] = TAILQ_FIRST(&notifier->fired);
		set_fired(notifier, cqs[count], false);
	}
	pthread_mutex_unlock(&notifier->lock);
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
