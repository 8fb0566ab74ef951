/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Requests: pacing them, repeating them with back-off, and giving up.
 *
 * A peer has room for only so many messages. Thousands of requests at once would overrun it, and
 * so would their repeats, all together again. So only a few are sent in a short time, and one more
 * for each message that comes back.
 */
#include "cm.h"

#define MOST_CREDITS (GSI_DEPTH / 2)
#define REFILL_MS 10

static void send_request(struct sluice_connection *connection)
{
	cm_set_timer(connection, deadline_in(connection->interval_ms));
	cm_send_last(connection);
}

void cm_send_paced(struct sluice_cm *cm, uint64_t now, uint32_t messages)
{
	struct sluice_connection *next;

	cm->credits = RTE_MIN(cm->credits + messages, (uint32_t)MOST_CREDITS);
	if (now >= cm->next_refill) {
		cm->credits = MOST_CREDITS;
		cm->next_refill = now + REFILL_MS;
	}
	for (; cm->credits > 0 && (next = TAILQ_FIRST(&cm->waiting)) != NULL; cm->credits--) {
		REQUEUE(next, NULL);
		send_request(next);
	}
}

static void queue_request(struct sluice_connection *connection)
{
	cm_set_timer(connection, 0);
	REQUEUE(connection, &connection->cm->waiting);
	cm_send_paced(connection->cm, deadline_in(0), 0);
}

void cm_send_until_answered(struct sluice_connection *connection, enum cm_state state)
{
	cm_set_state(connection, state);
	connection->attempts_left = connection->attempts - 1;
	connection->interval_ms = connection->timeout_ms;
	/* A REP is an answer too, and its REQ has had a credit. */
	if (state == CM_REP_SENT)
		send_request(connection);
	else
		queue_request(connection);
}

void cm_time_out(struct sluice_connection *connection)
{
	if (connection->state == CM_RESOLVING) {
		cm_resolve(connection);
		return;
	}
	if (connection->state == CM_TIME_WAIT) {
		cm_set_state(connection, CM_CLOSED);
		if (connection->released)
			cm_connection_free(connection);
		return;
	}
	/* A living member of a local link has the message, and will read it when it runs. */
	bool patient = !deadline_passed(connection->mra_until) ||
		       (!connection->has_given_attempts &&
			class_is_living_member(connection->cm->gsi.device, connection->peer.mac));
	bool gives_up = !patient && connection->attempts_left == 0;

	if (gives_up && connection->state == CM_DREQ_SENT) {
		cm_end(connection, SLUICE_CM_DISCONNECTED, -ETIMEDOUT);
	} else if (gives_up) {
		cm_send_rej(connection,
			    connection->state == CM_REQ_RCVD ? SLUICE_CM_REASON_NO_RESOURCES
							     : SLUICE_CM_REASON_TIMEOUT,
			    NULL, 0);
		cm_end(connection, SLUICE_CM_FAILED, -ETIMEDOUT);
	} else if (connection->state == CM_REQ_RCVD || connection->state == CM_REP_RCVD) {
		/* It waits for this end's program, and has no request to repeat. */
		cm_set_timer(connection, deadline_in(cm_timeout_ms(CM_SERVICE_TIMEOUT)));
	} else {
		connection->attempts_left -= !patient;
		connection->interval_ms =
			RTE_MIN(2 * connection->interval_ms, connection->longest_ms);
		if (!patient)
			neigh_probe(connection->cm->neigh, connection->peer.address_index,
				    &connection->peer.gid);
		queue_request(connection);
	}
}
