/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Questions: sending them in turn, repeating them with back-off, and giving up.
 *
 * A peer has room for only so many messages. Thousands of questions at once would overrun it, and
 * so would their repeats, all together again. So only a few are sent in a short time, and one more
 * for each message that comes back.
 */
#include "cm.h"

#define TURNS (GSI_DEPTH / 2)
#define TURNS_MS 10

static void send_question(struct sluice_connection *connection)
{
	cm_set_timer(connection, deadline_in(connection->interval_ms));
	cm_send_last(connection);
}

void cm_give_turns(struct sluice_cm *cm, uint64_t now, uint32_t messages)
{
	struct sluice_connection *next;

	cm->turns = RTE_MIN(cm->turns + messages, (uint32_t)TURNS);
	if (now >= cm->next_turns) {
		cm->turns = TURNS;
		cm->next_turns = now + TURNS_MS;
	}
	for (; cm->turns > 0 && (next = TAILQ_FIRST(&cm->waiting)) != NULL; cm->turns--) {
		cm_enqueue(next, NULL);
		send_question(next);
	}
}

static void await_turn(struct sluice_connection *connection)
{
	cm_set_timer(connection, 0);
	cm_enqueue(connection, &connection->cm->waiting);
	cm_give_turns(connection->cm, deadline_in(0), 0);
}

void cm_ask(struct sluice_connection *connection, enum cm_state state)
{
	cm_set_state(connection, state);
	connection->attempts_left = connection->attempts - 1;
	connection->interval_ms = connection->timeout_ms;
	/* A REP is an answer too, and its REQ has had a turn. */
	if (state == CM_REP_SENT)
		send_question(connection);
	else
		await_turn(connection);
}

/* A living member of a local link has the message, and will read it when it runs. */
static bool is_patient(const struct sluice_connection *connection)
{
	return !deadline_passed(connection->patient_until) ||
	       (!connection->has_given_attempts &&
		class_is_living_member(connection->cm->gsi.device, connection->peer.mac));
}

static void give_up(struct sluice_connection *connection)
{
	if (connection->state == CM_DREQ_SENT) {
		cm_end(connection, SLUICE_CM_DISCONNECTED, -ETIMEDOUT);
		return;
	}
	cm_send_rej(connection,
		    connection->state == CM_REQ_TAKEN ? SLUICE_CM_REASON_NO_RESOURCES
						      : SLUICE_CM_REASON_TIMEOUT,
		    NULL, 0);
	cm_end(connection, SLUICE_CM_FAILED, -ETIMEDOUT);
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
	bool patient = is_patient(connection);

	if (!patient && connection->attempts_left == 0) {
		give_up(connection);
	} else if (connection->state == CM_REQ_TAKEN || connection->state == CM_REP_TAKEN) {
		/* It waits for this end's program, and has no question to repeat. */
		cm_set_timer(connection, deadline_in(cm_timeout_ms(CM_SERVICE_TIMEOUT)));
	} else {
		connection->attempts_left -= !patient;
		connection->interval_ms =
			RTE_MIN(2 * connection->interval_ms, connection->longest_ms);
		if (!patient)
			neigh_probe(connection->cm->neigh, connection->peer.address_index,
				    &connection->peer.gid);
		await_turn(connection);
	}
}
