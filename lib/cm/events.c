/* SPDX-License-Identifier: BSD-3-Clause */
/* Events: queueing them on their connections, polling for them, and waiting for them. */
#include <assert.h>
#include <unistd.h>

#include <rte_bitops.h>

#include "cm.h"

#define IDLE_MICROSECONDS 100

static_assert(sizeof(struct sluice_cm_event) == 288 + 3 * sizeof(void *), "events cannot grow");

void cm_raise(struct sluice_connection *connection, enum sluice_cm_event_type type)
{
	if (connection->released)
		return;
	if (connection->events == 0)
		TAILQ_INSERT_TAIL(&connection->cm->events, connection, event_link);
	connection->events |= 1u << type;
}

void cm_drop_events(struct sluice_connection *connection)
{
	if (connection->events != 0)
		TAILQ_REMOVE(&connection->cm->events, connection, event_link);
	connection->events = 0;
}

void cm_keep_private_data(struct sluice_connection *connection, const struct cm_message *message,
			  uint32_t bytes)
{
	memcpy(connection->private_data, message->private_data, bytes);
	connection->private_bytes = bytes;
}

static void take_event(struct sluice_connection *connection, struct sluice_cm_event *event)
{
	uint32_t type = rte_bsf32(connection->events);

	*event = (struct sluice_cm_event){
		.type = type,
		.status = type > SLUICE_CM_ESTABLISHED ? connection->status : 0,
		.connection = connection,
		.listener = connection->listener,
		.context = connection->context,
		.peer = connection->peer.gid,
		.address_index = connection->peer.address_index,
		.mtu = connection->params.mtu,
		.local_port = connection->local_port,
		.peer_port = connection->peer_port,
		.reason = type > SLUICE_CM_ESTABLISHED ? connection->reason : 0,
		.responder_depth = connection->params.responder_depth,
		.initiator_depth = connection->params.initiator_depth,
		.private_bytes = connection->private_bytes,
		.peer_qpn = connection->offer.qpn,
		.peer_qkey = connection->offer.qkey,
		.peer_rnr_retries = connection->offer.rnr_retries,
	};
	memcpy(event->private_data, connection->private_data, connection->private_bytes);
	connection->private_bytes = 0;
	if (connection->listener != NULL)
		REQUEUE(connection, &connection->listener->seen);
	if (connection->events == 1u << type)
		cm_drop_events(connection);
	connection->events &= ~(1u << type);
}

int sluice_cm_poll(struct sluice_cm *cm, struct sluice_cm_event *events, uint16_t capacity)
{
	int error = cm_work(cm);
	int count = 0;

	while (count < capacity && !TAILQ_EMPTY(&cm->events))
		take_event(TAILQ_FIRST(&cm->events), &events[count++]);
	return count == 0 && error < 0 ? error : count;
}

/* Waits for an event of this connection, or else for a request to this listener. */
static int await_event(struct sluice_cm *cm, struct sluice_connection *connection,
		       const struct sluice_listener *listener, int timeout_ms,
		       struct sluice_cm_event *event)
{
	uint64_t deadline = deadline_of(timeout_ms);

	for (;;) {
		int work = cm_work(cm);
		struct sluice_connection *next =
			connection != NULL ? connection : TAILQ_FIRST(&listener->unseen);

		if (next != NULL && next->events != 0) {
			take_event(next, event);
			return 0;
		}
		if (work < 0)
			return FAIL(-work, "%s has failed: destroy its objects and close it",
				    cm->port.name);
		if (timeout_ms == 0)
			return -ETIMEDOUT;
		if (deadline_passed(deadline))
			return FAIL(ETIMEDOUT, "%s in %d ms: wait longer, or check the peer",
				    connection != NULL ? "the connection had no event"
						       : "no request came",
				    timeout_ms);
		if (work == 0)
			usleep(IDLE_MICROSECONDS);
	}
}

int sluice_cm_await_request(struct sluice_listener *listener, struct sluice_cm_event *event,
			    int timeout_ms)
{
	if (listener == NULL || event == NULL)
		return FAIL_NULL("listener and event");
	return await_event(listener->cm, NULL, listener, timeout_ms, event);
}

const char *sluice_cm_reason_text(unsigned int reason)
{
	static const char *const texts[] = {
		[SLUICE_CM_REASON_NO_RESOURCES] = "the peer has no room for it; try again later",
		[SLUICE_CM_REASON_TIMEOUT] = "the peer stopped waiting",
		[SLUICE_CM_REASON_UNSUPPORTED] = "the peer does not support the request",
		[SLUICE_CM_REASON_UNKNOWN_CONNECTION] = "the peer knows of no such connection",
		[SLUICE_CM_REASON_NO_LISTENER] = "nothing listens on that port; start the server",
		[SLUICE_CM_REASON_TRANSPORT] = "the peer does not take this transport",
		[SLUICE_CM_REASON_STALE] =
			"the peer still has a connection to this QP; use another",
		[SLUICE_CM_REASON_ADDRESS] = "the peer cannot use these addresses",
		[SLUICE_CM_REASON_MTU] = "the peer takes none of our MTUs",
		[SLUICE_CM_REASON_PROGRAM] = "the peer's program rejected it",
		[SLUICE_CM_REASON_VERSION] = "the peer speaks another version of the protocol",
	};

	return reason < RTE_DIM(texts) && texts[reason] != NULL
		       ? texts[reason]
		       : "the peer gave another of the InfiniBand specification's reasons";
}

static const char *cause_of(const struct sluice_cm_event *event)
{
	switch (-event->status) {
	case ECONNREFUSED:
		return sluice_cm_reason_text(event->reason);
	case ETIMEDOUT:
		return "no answer came in time; check that the peer runs, or raise timeout_ms";
	case ECONNRESET:
		return "the peer has died or lost track of it; connect again";
	case ESTALE:
		return "the peer has lost track of it; connect again";
	case EHOSTUNREACH:
	case ENETUNREACH:
	case ENOBUFS:
		return sluice_neigh_error_text(event->status);
	default:
		return "the QP could not be connected, for the reason that was logged";
	}
}

int sluice_cm_await(struct sluice_connection *connection, struct sluice_cm_event *event,
		    int timeout_ms)
{
	char peer[SLUICE_GID_TEXT_BYTES];
	struct sluice_cm_event unwanted;

	if (connection == NULL)
		return FAIL_NULL("connection");
	if (connection->state >= CM_TIME_WAIT && connection->events == 0)
		return FAIL(ENOTCONN, "the connection has ended: release it");
	if (event == NULL)
		event = &unwanted;
	*event = (struct sluice_cm_event){ 0 };
	int error = await_event(connection->cm, connection, NULL, timeout_ms, event);

	if (error != 0 || event->status == 0)
		return error;
	return FAIL(-event->status, "the connection with %s port %u ended: %s",
		    sluice_gid_format(&event->peer, peer), event->peer_port, cause_of(event));
}
