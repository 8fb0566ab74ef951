/* SPDX-License-Identifier: BSD-3-Clause */
/* Events wait on their objects, so raising one cannot fail and dropping them takes no search. */
#include <string.h>

#include "class.h"

static void update_wakeup(struct sluice_device *device)
{
	wakeup_set(&device->event_wakeup, !TAILQ_EMPTY(&device->sources));
}

static void remove_event(struct sluice_device *device, struct event_source *source,
			 unsigned int position)
{
	source->count--;
	memmove(source->types + position, source->types + position + 1, source->count - position);
	if (source->count == 0)
		TAILQ_REMOVE(&device->sources, source, link);
}

void class_raise_event(struct sluice_device *device, struct event_source *source,
		       enum sluice_event_type type)
{
	/* A repeat moves to the back, so that the last event about the link is the true one. */
	const uint8_t *earlier = memchr(source->types, type, source->count);

	if (earlier != NULL)
		remove_event(device, source, earlier - source->types);
	if (source->count == 0)
		TAILQ_INSERT_TAIL(&device->sources, source, link);
	source->types[source->count++] = type;
	update_wakeup(device);
}

void class_drop_events(struct sluice_device *device, struct event_source *source)
{
	if (source->count != 0)
		TAILQ_REMOVE(&device->sources, source, link);
	source->count = 0;
	update_wakeup(device);
}

int sluice_event_poll(struct sluice_device *device, struct sluice_event *event)
{
	if (device == NULL || event == NULL)
		return FAIL_NULL("device and event");
	LOCKED(&device->lock);
	/* A share that a second thread has run takes a lock from then on, so leave busy ones be. */
	for (unsigned int share = 0; share < device->attr.shares; share++) {
		if (sluice_device_rounds(device, share) == device->rounds_seen[share])
			device->ops->progress(device, share);
		device->rounds_seen[share] = sluice_device_rounds(device, share);
	}
	device->ops->collect_events(device);
	struct event_source *source = TAILQ_FIRST(&device->sources);

	if (source == NULL)
		return 0;
	*event = source->event;
	event->type = source->types[0];
	remove_event(device, source, 0);
	update_wakeup(device);
	return 1;
}

int sluice_event_fd(struct sluice_device *device)
{
	if (device == NULL)
		return FAIL_NULL("device");
	LOCKED(&device->lock);
	if (device->event_wakeup.is_open)
		return device->event_wakeup.fd;
	int interrupt_fd = device->ops->events_listen(device);
	int error =
		interrupt_fd < 0 ? interrupt_fd : wakeup_open(&device->event_wakeup, interrupt_fd);

	update_wakeup(device);
	return error != 0 ? error : device->event_wakeup.fd;
}

const char *sluice_event_text(enum sluice_event_type type)
{
	static const char *const texts[SLUICE_EVENT_TYPES] = {
		[SLUICE_EVENT_DEVICE_FAILED] = "the device failed",
		[SLUICE_EVENT_LINK_UP] = "the link came up",
		[SLUICE_EVENT_LINK_DOWN] = "the link went down",
		[SLUICE_EVENT_CQ_OVERRUN] = "the CQ overran: make it deeper, or poll it sooner",
		[SLUICE_EVENT_QP_ESTABLISHED] = "the QP had its first packet",
		[SLUICE_EVENT_QP_FATAL] = "the QP failed",
		[SLUICE_EVENT_QP_INVALID_REQUEST] = "the peer sent an invalid request",
		[SLUICE_EVENT_QP_ACCESS_ERROR] = "the peer used a bad key, range or right",
		[SLUICE_EVENT_SRQ_LIMIT] = "the SRQ fell below its limit",
		[SLUICE_EVENT_QP_LAST_WQE_REACHED] = "the QP will take no more from its SRQ",
		[SLUICE_EVENT_DC_KEY_VIOLATION] = "an initiator gave the DC target a wrong key",
	};

	return (unsigned int)type < SLUICE_EVENT_TYPES ? texts[type] : "unknown event";
}
