/* SPDX-License-Identifier: BSD-3-Clause */
/* Making a manager, and its work: handing out messages and running timers. */
#include <stdlib.h>
#include <unistd.h>

#include <rte_byteorder.h>

#include "cm.h"

/* By then its sender has repeated it. */
#define HOLD_MS 5000
#define DRAIN_MS 5000
#define DRAIN_STEP_MICROSECONDS 1000

int sluice_cm_create_sized(struct sluice_device *device, const struct sluice_cm_attr *attr,
			   size_t size, struct sluice_cm **result)
{
	struct sluice_cm_attr given;

	if (device == NULL || result == NULL)
		return FAIL_NULL("device and cm");
	int error = copy_attr_in("sluice_cm_attr", &given, sizeof(given), attr, size);

	if (error != 0)
		return error;
	if (given.neigh != NULL && neigh_device(given.neigh) != device)
		return FAIL(EXDEV, "the neighbour table is another device's: give this one's");
	struct sluice_cm *cm = calloc(1, sizeof(*cm));

	if (cm == NULL)
		return FAIL(ENOMEM, "no memory for a connection manager");
	TAILQ_INIT(&cm->events);
	TAILQ_INIT(&cm->waiting);
	TAILQ_INIT(&cm->spent);
	error = sluice_device_query(device, &cm->port);
	cm->guid = rte_be_to_cpu_64(guid_of_mac(cm->port.mac));
	cm->max_connections = given.max_connections != 0 ? given.max_connections : cm->port.max_qps;
	cm->neigh = given.neigh;
	cm->owns_neigh = given.neigh == NULL;
	if (error == 0 && cm->owns_neigh)
		error = sluice_neigh_create(
			device, &(struct sluice_neigh_attr){ .share = given.share }, &cm->neigh);
	if (error == 0)
		error = gsi_open(&cm->gsi, device, given.share);
	cm->has_started = error == 0;
	if (cm->has_started)
		neigh_set_managed(cm->neigh, true);
	if (error != 0)
		sluice_cm_destroy(cm);
	else
		*result = cm;
	return error;
}

static struct sluice_connection *connection_of(struct index_node *node)
{
	return INDEX_OWNER(node, struct sluice_connection, by_id);
}

void sluice_cm_drain(struct sluice_cm *cm)
{
	uint64_t deadline = deadline_in(DRAIN_MS);

	for (int work = 0; !TAILQ_EMPTY(&cm->waiting) && work >= 0 && !deadline_passed(deadline);) {
		work = cm_work(cm);
		if (work == 0)
			usleep(DRAIN_STEP_MICROSECONDS);
	}
}

int sluice_cm_destroy(struct sluice_cm *cm)
{
	if (cm == NULL)
		return 0;
	if (index_first(&cm->listeners) != NULL)
		return FAIL(EBUSY, "the connection manager still listens: unlisten first");
	for (struct index_node *node = index_first(&cm->ids); node != NULL;
	     node = index_next(node)) {
		if (!connection_of(node)->released)
			return FAIL(EBUSY, "the connection manager still has connections: release "
					   "them first");
	}
	sluice_cm_drain(cm);
	for (struct index_node *node; (node = index_first(&cm->ids)) != NULL;)
		cm_connection_free(connection_of(node));
	int error = gsi_close(&cm->gsi);

	if (error != 0)
		return error;
	if (cm->has_started)
		neigh_set_managed(cm->neigh, false);
	error = cm->owns_neigh ? sluice_neigh_destroy(cm->neigh) : 0;
	if (error == 0)
		free(cm);
	return error;
}

struct sluice_neigh *sluice_cm_neigh(struct sluice_cm *cm)
{
	return cm->neigh;
}

int sluice_cm_route(struct sluice_cm *cm, const char *address)
{
	struct sluice_gid peer;

	if (cm == NULL)
		return FAIL_NULL("cm");
	int error = sluice_gid_parse(address, &peer);

	return error != 0 ? error : sluice_neigh_route(cm->neigh, &peer);
}

/* A completion does not say which MAC its datagram came from. */
static int find_mac(struct sluice_cm *cm, struct cm_peer *peer)
{
	return sluice_neigh_resolve(cm->neigh, peer->address_index, &peer->gid, peer->mac);
}

/*
 * A DREQ or REP is of a connection that we have forgotten. The answer lets the peer finish, as
 * that of cm_issue_drep() does.
 */
static void answer(struct sluice_cm *cm, const struct cm_peer *peer,
		   const struct cm_message *message)
{
	struct cm_message drep = { .kind = CM_DREP,
				   .transaction = message->transaction,
				   .local_id = message->remote_id,
				   .remote_id = message->local_id };

	if (message->kind == CM_DREQ)
		gsi_send(&cm->gsi, peer, &drep);
	else if (message->kind == CM_REP)
		cm_refuse(cm, peer, message, SLUICE_CM_REASON_UNKNOWN_CONNECTION, 0);
	else
		cm_take_req(cm, peer, message);
}

static void serve_held_requests(struct sluice_cm *cm, uint64_t now)
{
	uint32_t kept = 0;

	for (struct held_request *held = cm->held; held < cm->held + cm->held_count; held++) {
		int error = now < held->until ? find_mac(cm, &held->peer) : -ETIMEDOUT;

		if (error == 0)
			answer(cm, &held->peer, &held->message);
		else if (error == -EINPROGRESS)
			memmove(&cm->held[kept++], held, sizeof(*held));
	}
	cm->held_count = kept;
}

/* With too many waiting, one from an unknown MAC is dropped, to spare the neighbour table. */
static void answer_or_hold(struct sluice_cm *cm, struct cm_peer *peer,
			   const struct cm_message *message)
{
	bool full = cm->held_count == CM_HELD_REQUESTS;

	if (full && !neigh_has_mac_for(cm->neigh, peer->address_index, &peer->gid))
		return;
	int error = find_mac(cm, peer);

	if (error == 0)
		answer(cm, peer, message);
	else if (error == -EINPROGRESS && !full)
		cm->held[cm->held_count++] =
			(struct held_request){ *peer, *message, deadline_in(HOLD_MS) };
}

/* As cm_mra_handler(), but the request is still repeated, in case its answer is lost. */
static void take_mra(struct sluice_connection *connection, const struct cm_message *mra)
{
	enum cm_state waiting = mra->about == CM_ABOUT_REQ ? CM_REQ_SENT : CM_REP_SENT;
	uint32_t code = RTE_MIN((uint32_t)mra->service_timeout, CM_SERVICE_TIMEOUT);

	if (mra->about <= CM_ABOUT_REP && connection->state == waiting &&
	    connection->mra_until == 0)
		connection->mra_until = deadline_in(cm_timeout_ms(code));
}

static void take_message(struct sluice_cm *cm, struct cm_peer *peer,
			 const struct cm_message *message)
{
	if (message->kind == CM_REQ || message->kind == CM_SIDR_REQ) {
		answer_or_hold(cm, peer, message);
		return;
	}
	if (message->version != CM_CLASS_VERSION)
		return;
	struct sluice_connection *connection = message->kind == CM_REJ && message->remote_id == 0
						       ? cm_find_request(cm, peer, message)
						       : cm_find(cm, peer, message);

	if (connection == NULL && (message->kind == CM_DREQ || message->kind == CM_REP))
		answer_or_hold(cm, peer, message);
	else if (connection == NULL || connection->is_lookup != (message->kind == CM_SIDR_REP))
		return;
	else if (connection->is_lookup)
		cm_take_sidr_rep(connection, message);
	else if (message->kind == CM_MRA)
		take_mra(connection, message);
	else if (message->kind == CM_REJ)
		cm_take_rej(connection, message);
	else if (message->kind == CM_REP && !connection->passive)
		cm_take_rep(connection, message);
	else if (message->kind == CM_RTU && connection->state == CM_REP_SENT)
		sluice_cm_establish(connection);
	else if (message->kind == CM_DREQ)
		cm_take_dreq(connection, message);
	else if (message->kind == CM_DREP && connection->state == CM_DREQ_SENT)
		cm_end(connection, SLUICE_CM_DISCONNECTED, connection->status);
}

int cm_work(struct sluice_cm *cm)
{
	struct cm_message message;
	struct cm_peer peer;
	int frames = sluice_neigh_poll(cm->neigh);
	int messages = 0;

	for (int result; messages < GSI_DEPTH; messages++) {
		result = gsi_receive(&cm->gsi, &peer, &message);
		if (result < 0)
			return result;
		if (result == GSI_EMPTY)
			break;
		if (result == GSI_MESSAGE)
			take_message(cm, &peer, &message);
	}
	uint64_t now = deadline_in(0);

	/* A frame may be the answer that a held message is waiting for. */
	if (now != cm->last_tick || frames > 0) {
		cm->last_tick = now;
		serve_held_requests(cm, now);
	}
	for (struct index_node *due; (due = index_due(&cm->timers, now)) != NULL;)
		cm_time_out(INDEX_OWNER(due, struct sluice_connection, timer));
	/* What a member sent before it died is read first. */
	if (now >= cm->next_peer_check && messages < GSI_DEPTH)
		cm_check_peers(cm, now);
	cm_send_paced(cm, now, messages);
	return frames + messages;
}
