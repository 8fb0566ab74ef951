/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Completion channels and asynchronous events. The progress thread holds verbs_lock from taking an
 * event to queueing it, so an object that has been destroyed has no event still on its way.
 */
#include "ibverbs.h"

#define BURST 16

struct async_event {
	struct queued_event queued;
	struct ibv_async_event ibv;
};

void verbs_withdraw(struct ibv_context *context, struct event_queue *queue,
		    struct event_owner *owner)
{
	event_queue_move(queue, owner, NULL);
	if (!to_context(context)->closing)
		event_await_acknowledgements(owner);
}

static int release_channel(void *handle)
{
	struct verbs_channel *channel = handle;

	if (__atomic_load_n(&channel->ibv.refcnt, __ATOMIC_RELAXED) != 0)
		return EBUSY;
	event_queue_close(&channel->events);
	return 0;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	return verbs_destroy(&TO(channel, channel)->object);
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	CONTROL(context, verbs_null(EIO));
	struct verbs_channel *channel = calloc(1, sizeof(*channel));
	int error = channel != NULL ? event_queue_open(&channel->events) : ENOMEM;

	if (error != 0)
		return verbs_discard(channel, error);
	channel->ibv = (struct ibv_comp_channel){ .context = context, .fd = channel->events.fd };
	return verbs_adopt(context, &channel->object, channel, release_channel);
}

void verbs_deliver_completions(struct runtime *runtime)
{
	struct sluice_cq *fired[BURST];

	LOCKED(&verbs_lock);
	int count = sluice_notifier_poll(runtime->notifier, fired, BURST);

	for (int i = 0; i < count; i++) {
		struct verbs_cq *cq = sluice_cq_context(fired[i]);
		struct queued_event *event = malloc(sizeof(*event));

		/* It fires again, so that the program is not left waiting. */
		if (event == NULL) {
			(void)sluice_cq_arm(fired[i], 0);
			continue;
		}
		event->owner = &cq->completions;
		event_queue_push(&TO(channel, cq->ibv.channel)->events, event);
	}
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **result, void **cq_context)
{
	struct runtime *runtime = runtime_of(channel->context);

	if (runtime->inherited)
		return verbs_minus_one(EIO);
	struct queued_event *event = event_queue_take(&TO(channel, channel)->events);

	if (event == NULL)
		return -1;
	struct verbs_cq *cq = container_of(event->owner, struct verbs_cq, completions);

	free(event);
	__atomic_store_n(&cq->is_announced, true, __ATOMIC_RELAXED);
	*result = ibv_cq_ex_to_cq(&cq->ibv);
	*cq_context = cq->ibv.cq_context;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int count)
{
	event_acknowledge(&TO(cq, cq)->completions, count);
}

static struct event_owner *owner_of(const struct ibv_async_event *event,
				    struct ibv_context **context)
{
	switch (event->event_type) {
	case IBV_EVENT_CQ_ERR:
		*context = event->element.cq->context;
		return &TO(cq, event->element.cq)->events;
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		*context = event->element.srq->context;
		return &TO(srq, event->element.srq)->events;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		*context = event->element.qp->context;
		return &TO(qp, event->element.qp)->events;
	default:
		return NULL;
	}
}

static void queue_async_event(struct device_context *context, struct event_owner *owner,
			      const struct ibv_async_event *ibv, struct async_event **spare)
{
	struct async_event *event = *spare != NULL ? *spare : malloc(sizeof(*event));

	*spare = NULL;
	if (event == NULL) {
		verbs_complain(ENOMEM, "a context has missed an event of the port's");
		return;
	}
	*event = (struct async_event){ .queued.owner = owner, .ibv = *ibv };
	event_queue_push(&context->events, &event->queued);
}

static void deliver(struct runtime *runtime, const struct sluice_event *event,
		    struct async_event **spare)
{
	static const enum ibv_event_type types[] = {
		[SLUICE_EVENT_DEVICE_FAILED] = IBV_EVENT_DEVICE_FATAL,
		[SLUICE_EVENT_LINK_UP] = IBV_EVENT_PORT_ACTIVE,
		[SLUICE_EVENT_LINK_DOWN] = IBV_EVENT_PORT_ERR,
		[SLUICE_EVENT_CQ_OVERRUN] = IBV_EVENT_CQ_ERR,
		[SLUICE_EVENT_QP_ESTABLISHED] = IBV_EVENT_COMM_EST,
		[SLUICE_EVENT_QP_FATAL] = IBV_EVENT_QP_FATAL,
		[SLUICE_EVENT_QP_INVALID_REQUEST] = IBV_EVENT_QP_REQ_ERR,
		[SLUICE_EVENT_QP_ACCESS_ERROR] = IBV_EVENT_QP_ACCESS_ERR,
		[SLUICE_EVENT_SRQ_LIMIT] = IBV_EVENT_SRQ_LIMIT_REACHED,
		[SLUICE_EVENT_QP_LAST_WQE_REACHED] = IBV_EVENT_QP_LAST_WQE_REACHED,
	};
	struct device_context *each;
	struct ibv_context *context = NULL;

	if (event->type >= RTE_DIM(types))
		return;
	struct ibv_async_event ibv = { .event_type = types[event->type] };

	if (event->type <= SLUICE_EVENT_LINK_DOWN) {
		ibv.element.port_num = VERBS_PORT;
		LIST_FOREACH (each, &runtime->contexts, link)
			queue_async_event(each, NULL, &ibv, spare);
	} else if (event->context != NULL) { /* or it is the connection manager's */
		ibv.element.qp = event->context;
		struct event_owner *owner = owner_of(&ibv, &context);

		if (owner != NULL)
			queue_async_event(to_context(context), owner, &ibv, spare);
	}
}

void verbs_deliver_events(struct runtime *runtime)
{
	struct async_event *spare = NULL;
	struct sluice_event event;

	LOCKED(&verbs_lock);
	/* An event stays with the device until there is memory for it. */
	while ((spare != NULL || (spare = malloc(sizeof(*spare))) != NULL) &&
	       sluice_event_poll(runtime->device, &event) > 0)
		deliver(runtime, &event, &spare);
	free(spare);
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *result)
{
	if (runtime_of(context)->inherited)
		return verbs_minus_one(EIO);
	struct async_event *event =
		(struct async_event *)event_queue_take(&to_context(context)->events);

	if (event == NULL)
		return -1;
	*result = event->ibv;
	free(event);
	return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
	struct ibv_context *context;
	struct event_owner *owner = owner_of(event, &context);

	if (owner != NULL)
		event_acknowledge(owner, 1);
}
