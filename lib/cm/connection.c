/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeping and finding connections, their timers, and sending their messages. */
#include <stdlib.h>

#include "cm.h"

/* No message names a connection by 0. */
void cm_renew_id(struct sluice_connection *connection)
{
	struct index *ids = &connection->cm->ids;

	do
		connection->local_id = random_number();
	while (connection->local_id == 0 ||
	       index_find(ids, index_number(connection->local_id)) != NULL);
	index_put(ids, &connection->by_id, index_number(connection->local_id));
	connection->last.transaction = (uint64_t)random_number() << 32 | connection->local_id;
}

int cm_connection_new(struct sluice_cm *cm, const struct cm_peer *peer,
		      struct sluice_connection **result)
{
	/* At the limit, the oldest one that only waits for late copies gives way. */
	if (cm->connection_count == cm->max_connections) {
		if (TAILQ_EMPTY(&cm->spent))
			return -ENOSPC;
		cm_connection_free(TAILQ_FIRST(&cm->spent));
	}
	struct sluice_connection *connection = calloc(1, sizeof(*connection));

	if (connection == NULL)
		return -ENOMEM;
	connection->cm = cm;
	connection->peer = *peer;
	connection->psn = random_number() & MAX_PSN;
	cm_renew_id(connection);
	connection->params = class_default_qp_params(cm->gsi.device);
	connection->params.responder_depth = cm->port.max_responder_depth;
	connection->params.initiator_depth = cm->port.max_initiator_depth;
	connection->timeout_ms = CM_FIRST_TIMEOUT_MS;
	connection->longest_ms = CM_LONGEST_TIMEOUT_MS;
	connection->attempts = CM_MOST_ATTEMPTS;
	cm->connection_count++;
	*result = connection;
	return 0;
}

void cm_connection_free(struct sluice_connection *connection)
{
	struct sluice_cm *cm = connection->cm;

	cm_set_state(connection, CM_CLOSED);
	cm_drop_events(connection);
	index_remove(&cm->ids, &connection->by_id);
	cm->connection_count--;
	free(connection);
}

struct sluice_connection *cm_find(struct sluice_cm *cm, const struct cm_peer *peer,
				  const struct cm_message *message)
{
	struct sluice_connection *found =
		INDEX_OWNER(index_find(&cm->ids, index_number(message->remote_id)),
			    struct sluice_connection, by_id);

	if (found == NULL || !gid_equal(&found->peer.gid, &peer->gid))
		return NULL;
	/* Until it has answered, the peer's ID is not known. */
	return found->state == CM_REQ_SENT || found->remote_id == message->local_id ? found : NULL;
}

struct sluice_connection *cm_find_request(struct sluice_cm *cm, const struct cm_peer *peer,
					  const struct cm_message *message)
{
	struct index_key key =
		index_address(&peer->gid, message->local_id, message->kind == CM_SIDR_REQ);

	return INDEX_OWNER(index_find(&cm->requests, key), struct sluice_connection, by_request);
}

void cm_mark_released(struct sluice_connection *connection)
{
	connection->released = true;
	cm_drop_events(connection);
	if (connection->state == CM_TIME_WAIT)
		REQUEUE(connection, &connection->cm->spent);
}

static void list_if(bool wanted, struct index *index, struct index_node *node, struct index_key key)
{
	if (wanted)
		index_put(index, node, key);
	else
		index_remove(index, node);
}

static void list_by_member(struct sluice_connection *connection)
{
	uint64_t mac = 0;

	memcpy(&mac, connection->peer.mac, sizeof(connection->peer.mac));
	/* A request may still be answered by whoever has the MAC next. */
	if (connection->peer_life == 0 && connection->state > CM_REQ_SENT &&
	    connection->state <= CM_ESTABLISHED)
		connection->peer_life =
			class_peer_life(connection->cm->gsi.device, connection->peer.mac);
	list_if(connection->state >= CM_REQ_SENT && connection->state <= CM_DREQ_SENT,
		&connection->cm->members, &connection->by_member, index_number(mac));
}

void cm_follow_mac(struct sluice_connection *connection)
{
	struct cm_peer *peer = &connection->peer;
	uint8_t mac[sizeof(peer->mac)];

	if ((connection->state >= CM_REP_RCVD && connection->state <= CM_ESTABLISHED) ||
	    sluice_neigh_resolve(connection->cm->neigh, peer->address_index, &peer->gid, mac) !=
		    0 ||
	    memcmp(mac, peer->mac, sizeof(mac)) == 0)
		return;
	memcpy(peer->mac, mac, sizeof(mac));
	connection->peer_has_died = false;
	connection->peer_life = 0;
	list_by_member(connection);
}

void cm_set_timer(struct sluice_connection *connection, uint64_t due)
{
	list_if(due != 0, &connection->cm->timers, &connection->timer, index_number(due));
}

void cm_set_state(struct sluice_connection *connection, enum cm_state state)
{
	struct sluice_cm *cm = connection->cm;
	const struct sluice_gid *peer = &connection->peer.gid;

	if (connection->listener != NULL) {
		connection->listener->unanswered--;
		connection->listener = NULL;
	}
	connection->state = state;
	connection->mra_until = 0;
	cm_set_timer(connection, 0);
	REQUEUE(connection, state == CM_TIME_WAIT && connection->released ? &cm->spent : NULL);
	list_if(connection->passive && state != CM_CLOSED, &cm->requests, &connection->by_request,
		index_address(peer, connection->remote_id, connection->is_lookup));
	list_if(!connection->is_lookup && state >= CM_REQ_RCVD && state <= CM_ESTABLISHED,
		&cm->offers, &connection->by_offer,
		index_address(peer, connection->offer.guid, connection->offer.qpn));
	list_by_member(connection);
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
	cm_follow_mac(connection);
	gsi_send(&connection->cm->gsi, &connection->peer, &connection->last);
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
		cm_make_sidr_rep(&rej, message->service, reason);
	if (reason == SLUICE_CM_REASON_MTU) {
		rej.ari = (uint64_t)mtu_code(mtu) << CM_ARI_MTU_SHIFT;
		rej.ari_bytes = 1;
	}
	gsi_send(&cm->gsi, peer, &rej);
}
