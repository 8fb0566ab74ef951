/* SPDX-License-Identifier: BSD-3-Clause */
/* From the connection manager's events to rdma_cm's, and from there to the program. */
#include "cma.h"

#define TIME_WAIT_MS 1000
/* The statuses of a SIDR_REP that refuses a lookup. */
#define LOOKUP_UNSUPPORTED 1
#define LOOKUP_REJECTED 2

bool cma_reserve_event(struct runtime *runtime)
{
	struct cma_registry *registry = runtime->cm_registry;

	if (registry->spare_event == NULL)
		registry->spare_event = malloc(sizeof(*registry->spare_event));
	return registry->spare_event != NULL;
}

void cma_raise(struct cma_id *owner, const struct rdma_cm_event *rdma)
{
	struct cma_event *event = owner->runtime->cm_registry->spare_event;
	const struct rdma_conn_param *conn = &rdma->param.conn; /* UD's private data is there too */

	owner->runtime->cm_registry->spare_event = NULL;
	*event = (struct cma_event){ .queued.owner = &owner->events, .rdma = *rdma };
	if (conn->private_data_len != 0)
		event->rdma.param.conn.private_data =
			memcpy(event->private_data, conn->private_data, conn->private_data_len);
	LOCKED(&verbs_lock);
	event_queue_push(cma_queue(owner), &event->queued);
}

static struct rdma_cm_event describe(struct cma_id *id, enum rdma_cm_event_type type,
				     const struct sluice_cm_event *given)
{
	struct rdma_cm_event event = { .id = &id->rdma, .event = type };
	struct sluice_qp_params agreed = { 0 };

	if (cma_is_datagram(id)) {
		event.param.ud = (struct rdma_ud_param){ .ah_attr = cma_ah_attr(id, &id->peer),
							 .qp_num = given->peer_qpn,
							 .qkey = given->peer_qkey };
	} else if (given->type <= SLUICE_CM_RESPONSE) {
		sluice_cm_query(id->connection, &agreed);
		id->peer_rnr_retries = given->peer_rnr_retries;
		event.param.conn =
			(struct rdma_conn_param){ .responder_resources = given->responder_depth,
						  .initiator_depth = given->initiator_depth,
						  .retry_count = agreed.retries,
						  .rnr_retry_count = given->peer_rnr_retries,
						  .qp_num = given->peer_qpn };
	}
	if (given->private_bytes != 0) {
		event.param.conn.private_data = given->private_data;
		event.param.conn.private_data_len = given->private_bytes;
	}
	return event;
}

static void take_request(struct cma_id *listener, const struct sluice_cm_event *request)
{
	const struct runtime *runtime = listener->runtime;
	struct directory_entry entry;
	struct sluice_qp_params agreed;
	struct cma_id *id = NULL;

	/* The peer's program used these addresses. On a local link they are not the devices'. */
	if (!directory_find(&runtime->directory, cma_space(listener), request->peer_port, &entry) ||
	    !gid_equal(&entry.member, &request->peer)) {
		entry = (struct directory_entry){ .address = request->peer };
		sluice_address_gid(runtime->device, request->address_index, &entry.destination);
	}
	if (listener->sibling != NULL && !cma_listens_for(listener, &entry.destination))
		listener = listener->sibling;
	if (cma_listens_for(listener, &entry.destination))
		id = cma_id_create(listener->runtime, listener->rdma.channel,
				   listener->rdma.context, listener->rdma.ps);
	if (id == NULL) {
		sluice_cm_release(request->connection);
		return;
	}
	id->state = CMA_CONNECTING;
	id->connection = request->connection;
	sluice_cm_set_context(id->connection, id);
	REQUEUE(id, &listener->unseen);
	if (!cma_is_datagram(id) && sluice_cm_query(id->connection, &agreed) == 0) {
		id->traffic_class = agreed.traffic_class;
		id->ack_timeout = agreed.ack_timeout;
	}
	cma_write_address(&id->rdma.route.addr.src_storage, &entry.destination,
			  request->local_port);
	cma_write_address(&id->rdma.route.addr.dst_storage, &entry.address, request->peer_port);
	cma_id_place(id, request->address_index);
	cma_set_peer(id, &request->peer);
	cma_describe_path(id);
	struct rdma_cm_event event = describe(id, RDMA_CM_EVENT_CONNECT_REQUEST, request);

	event.listen_id = &listener->rdma;
	cma_raise(listener, &event);
}

static void take_news(struct cma_id *id, const struct sluice_cm_event *news)
{
	static const enum rdma_cm_event_type types[] = {
		[SLUICE_CM_RESPONSE] = RDMA_CM_EVENT_CONNECT_RESPONSE,
		[SLUICE_CM_ESTABLISHED] = RDMA_CM_EVENT_ESTABLISHED,
		[SLUICE_CM_REJECTED] = RDMA_CM_EVENT_REJECTED,
		[SLUICE_CM_FAILED] = RDMA_CM_EVENT_UNREACHABLE,
		[SLUICE_CM_DISCONNECTED] = RDMA_CM_EVENT_DISCONNECTED,
	};
	struct rdma_cm_event event = describe(id, types[news->type], news);

	if (news->type == SLUICE_CM_ESTABLISHED && id->state == CMA_CONNECTED)
		return;
	if (news->type == SLUICE_CM_REJECTED && cma_is_datagram(id)) {
		event.event = RDMA_CM_EVENT_UNREACHABLE;
		event.status = news->reason == SLUICE_CM_REASON_PROGRAM ? LOOKUP_REJECTED
									: LOOKUP_UNSUPPORTED;
	} else if (news->type == SLUICE_CM_REJECTED) {
		event.status = news->reason;
	} else if (news->type == SLUICE_CM_FAILED && news->status == -ECONNRESET &&
		   !cma_is_datagram(id)) {
		/* The peer has died, and Linux would have sent this for it. */
		event.event = RDMA_CM_EVENT_REJECTED;
		event.status = SLUICE_CM_REASON_PROGRAM;
	} else if (news->type == SLUICE_CM_FAILED) {
		event.status = news->status;
	} else if (news->type == SLUICE_CM_DISCONNECTED && id->queue == NULL) {
		id->due = deadline_in(TIME_WAIT_MS);
		REQUEUE(id, &id->runtime->cm_registry->in_time_wait);
	}
	if (news->type != SLUICE_CM_RESPONSE)
		id->state = news->type == SLUICE_CM_ESTABLISHED ? CMA_CONNECTED : CMA_ENDED;
	cma_raise(id, &event);
}

bool cma_take_events(struct runtime *runtime)
{
	struct cma_registry *registry = runtime->cm_registry;
	struct sluice_cm_event event;
	struct cma_id *each, *next;

	if (!cma_reserve_event(runtime))
		return false;
	while (cma_reserve_event(runtime) && sluice_cm_poll(runtime->cm, &event, 1) > 0) {
		struct cma_id *id = event.context;

		if (event.type == SLUICE_CM_REQUEST)
			take_request(id, &event);
		else if (id->state != CMA_ENDED)
			take_news(id, &event);
	}
	for (each = TAILQ_FIRST(&registry->awaiting_listener);
	     each != NULL && cma_reserve_event(runtime); each = next) {
		next = TAILQ_NEXT(each, queue_link);
		cma_try_connect(each);
	}
	while ((each = TAILQ_FIRST(&registry->in_time_wait)) != NULL &&
	       deadline_passed(each->due) && cma_reserve_event(runtime)) {
		REQUEUE(each, NULL);
		/* A synchronous ID would take it for the answer to a call. */
		if (!each->is_synchronous)
			cma_raise(each,
				  &(struct rdma_cm_event){ .id = &each->rdma,
							   .event = RDMA_CM_EVENT_TIMEWAIT_EXIT });
	}
	return true;
}

/* As librdmacm's ucma_process_conn_resp(). */
static int take_response(struct cma_id *id, struct rdma_cm_event *event)
{
	int error = cma_connect_qp(id, NULL);

	/* If the peer has given up meanwhile, the event that says so comes next. */
	if (error == 0 && id->state == CMA_CONNECTING)
		error = cma_establish(id);
	event->event = error == 0 ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_CONNECT_ERROR;
	if (error != 0 && id->state == CMA_CONNECTING)
		rdma_reject(&id->rdma, NULL, 0);
	return error;
}

/* What librdmacm's rdma_get_cm_event() does to an ID and its QP. */
static void act_on(struct rdma_cm_event *event)
{
	struct cma_id *id = cma_id(event->id);

	CONTROL_SCOPE;
	LOCKED(&id->runtime->cm_lock);
	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		REQUEUE(id, NULL);
		if (cma_id(event->listen_id)->is_synchronous)
			rdma_migrate_id(&id->rdma, NULL);
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		if (id->rdma.qp != NULL)
			event->status = -abs(take_response(id, event));
		break;
	case RDMA_CM_EVENT_REJECTED:
		cma_stop_qp(id);
		id->has_seen_end = true;
		break;
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_DISCONNECTED:
		id->has_seen_end = true;
		break;
	case RDMA_CM_EVENT_MULTICAST_JOIN:
		event->status = -cma_attach_group(id, &event->param.ud.ah_attr.grh.dgid);
		if (event->status != 0)
			event->event = RDMA_CM_EVENT_MULTICAST_ERROR;
		break;
	default:
		break;
	}
}

int rdma_get_cm_event(struct rdma_event_channel *rdma, struct rdma_cm_event **result)
{
	struct cma_channel *channel = (struct cma_channel *)rdma;

	if (channel->runtime->inherited)
		return verbs_minus_one(EIO);
	struct cma_event *event = (struct cma_event *)event_queue_take(&channel->events);

	if (event == NULL)
		return -1;
	act_on(&event->rdma);
	*result = &event->rdma;
	return 0;
}

int rdma_ack_cm_event(struct rdma_cm_event *rdma)
{
	if (rdma == NULL)
		return verbs_minus_one(EINVAL);
	struct cma_event *event = container_of(rdma, struct cma_event, rdma);

	if (event->queued.owner != NULL)
		event_acknowledge(event->queued.owner, 1);
	free(event);
	return 0;
}

int cma_finish(struct cma_id *id, int error)
{
	struct rdma_cm_id *rdma = &id->rdma;

	if (error != 0 || !id->is_synchronous)
		return verbs_minus_one(error);
	if (rdma->event != NULL)
		rdma_ack_cm_event(rdma->event);
	rdma->event = NULL;
	if (rdma_get_cm_event(rdma->channel, &rdma->event) != 0)
		return -1;
	return verbs_minus_one(rdma->event->status > 0 ? ECONNREFUSED : rdma->event->status);
}
