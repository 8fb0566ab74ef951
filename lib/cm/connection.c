/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeping and finding connections, their timers, and sending their messages. */
#include <stdlib.h>
#include <sys/random.h>

#include <rte_cycles.h>

#include "cm.h"

#define PSN_MASK 0xffffffu
#define SLOT_BITS 16
#define SLOT_MASK ((1u << SLOT_BITS) - 1)

/* Not rte_rand(), which a program may seed. */
uint32_t cm_random(void)
{
	uint32_t value;

	if (getrandom(&value, sizeof(value), GRND_NONBLOCK) != sizeof(value))
		value = (uint32_t)rte_rdtsc();
	return value;
}

/* The upper half is never 0, and never what it was. */
void cm_renew_id(struct sluice_connection *connection)
{
	uint32_t old = connection->local_id >> SLOT_BITS;
	uint32_t upper = (old + cm_random() % (UINT16_MAX - 1)) % UINT16_MAX + 1;

	connection->local_id = upper << SLOT_BITS | (connection->local_id & SLOT_MASK);
	connection->last.transaction = (uint64_t)cm_random() << 32 | connection->local_id;
}

/* When all are taken, the oldest one that only waits for late copies gives way. */
static int free_slot(struct sluice_cm *cm)
{
	struct sluice_connection *each;

	for (uint32_t tried = 0; tried < cm->slot_count; tried++) {
		cm->next_slot = (cm->next_slot + 1) % cm->slot_count;
		if (cm->slots[cm->next_slot] == NULL)
			return (int)cm->next_slot;
	}
	TAILQ_FOREACH (each, &cm->connections, link) {
		if (each->released && each->state == CM_TIME_WAIT) {
			int slot = (int)(each->local_id & SLOT_MASK);

			cm_connection_free(each);
			return slot;
		}
	}
	return -1;
}

int cm_connection_new(struct sluice_cm *cm, const struct cm_peer *peer,
		      struct sluice_connection **result)
{
	int slot = free_slot(cm);
	struct sluice_connection *connection = slot >= 0 ? calloc(1, sizeof(*connection)) : NULL;

	if (connection == NULL)
		return slot >= 0 ? -ENOMEM : -ENOSPC;
	connection->cm = cm;
	connection->peer = *peer;
	connection->local_id = slot;
	connection->psn = cm_random() & PSN_MASK;
	cm_renew_id(connection);
	cm_default_params(connection);
	cm->slots[slot] = connection;
	TAILQ_INSERT_TAIL(&cm->connections, connection, link);
	*result = connection;
	return 0;
}

void cm_connection_free(struct sluice_connection *connection)
{
	struct sluice_cm *cm = connection->cm;

	cm_set_timer(connection, 0);
	cm_drop_events(connection);
	cm->slots[connection->local_id & SLOT_MASK] = NULL;
	TAILQ_REMOVE(&cm->connections, connection, link);
	free(connection);
}

struct sluice_connection *cm_find(struct sluice_cm *cm, const struct cm_peer *peer,
				  const struct cm_message *message)
{
	uint32_t slot = message->remote_id & SLOT_MASK;
	struct sluice_connection *found = slot < cm->slot_count ? cm->slots[slot] : NULL;

	if (found == NULL || found->local_id != message->remote_id ||
	    !cm_same_gid(&found->peer.gid, &peer->gid))
		return NULL;
	/* Until it has answered, the peer's ID is not known. */
	return found->state == CM_REQ_SENT || found->remote_id == message->local_id ? found : NULL;
}

struct sluice_connection *cm_find_request(struct sluice_cm *cm, const struct cm_peer *peer,
					  const struct cm_message *message)
{
	struct sluice_connection *each;

	TAILQ_FOREACH (each, &cm->connections, link) {
		if (each->passive && each->state != CM_CLOSED &&
		    each->is_lookup == (message->kind == CM_SIDR_REQ) &&
		    each->remote_id == message->local_id &&
		    cm_same_gid(&each->peer.gid, &peer->gid))
			return each;
	}
	return NULL;
}

void cm_set_timer(struct sluice_connection *connection, uint64_t due)
{
	if (connection->due == 0 && due != 0)
		TAILQ_INSERT_TAIL(&connection->cm->timers, connection, timer_link);
	if (connection->due != 0 && due == 0)
		TAILQ_REMOVE(&connection->cm->timers, connection, timer_link);
	connection->due = due;
}

void cm_set_state(struct sluice_connection *connection, enum cm_state state)
{
	if (connection->listener != NULL) {
		connection->listener->unanswered--;
		connection->listener = NULL;
	}
	connection->state = state;
	connection->patient_until = 0;
	if (state == CM_ESTABLISHED || state == CM_CLOSED)
		cm_set_timer(connection, 0);
}

struct cm_message *cm_compose(struct sluice_connection *connection, enum cm_kind kind)
{
	connection->last = (struct cm_message){ .kind = kind,
						.transaction = connection->last.transaction,
						.local_id = connection->local_id,
						.remote_id = connection->remote_id };
	return &connection->last;
}

void cm_send_last(struct sluice_connection *connection)
{
	gsi_send(&connection->cm->gsi, &connection->peer, &connection->last);
}

void cm_ask(struct sluice_connection *connection, enum cm_state state)
{
	cm_set_state(connection, state);
	connection->attempts_left = connection->attempts - 1;
	cm_set_timer(connection, deadline_in(connection->timeout_ms));
	cm_send_last(connection);
}

void cm_refuse(struct sluice_cm *cm, const struct cm_peer *peer, const struct cm_message *message,
	       enum sluice_cm_reason reason, uint32_t mtu)
{
	struct cm_message rej = { .kind = CM_REJ,
				  .transaction = message->transaction,
				  .local_id = message->remote_id,
				  .remote_id = message->local_id,
				  .about = message->kind == CM_REQ ? CM_ABOUT_REQ : CM_ABOUT_REP,
				  .reason = reason };

	if (message->kind == CM_SIDR_REQ)
		cm_write_answer(&rej, message->service, reason);
	if (reason == SLUICE_CM_REASON_MTU) {
		rej.detail = (uint64_t)cm_mtu_code(mtu) << CM_DETAIL_MTU_SHIFT;
		rej.detail_bytes = 1;
	}
	gsi_send(&cm->gsi, peer, &rej);
}
