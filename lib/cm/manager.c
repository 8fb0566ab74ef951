/* SPDX-License-Identifier: BSD-3-Clause */
/* Making a manager, and its work: handing out messages and running timers. */
#include <stdlib.h>

#include <rte_byteorder.h>

#include "../neigh/neigh.h"
#include "cm.h"

#define DEFAULT_CONNECTIONS 4096
#define MOST_CONNECTIONS 65536u
#define MESSAGES_PER_POLL 64

/* The modified EUI-64, as Linux makes it for a RoCE port. */
static uint64_t guid_of(const uint8_t *mac)
{
	const uint8_t bytes[] = { mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5] };
	rte_be64_t guid;

	memcpy(&guid, bytes, sizeof(guid));
	return rte_be_to_cpu_64(guid);
}

static int start(struct sluice_cm *cm, struct sluice_device *device,
		 const struct sluice_cm_attr *attr)
{
	int error = sluice_device_query(device, &cm->port);

	cm->guid = guid_of(cm->port.mac);
	cm->neigh = attr->neigh;
	cm->owns_neigh = attr->neigh == NULL;
	if (error == 0 && cm->owns_neigh)
		error = sluice_neigh_create(
			device, &(struct sluice_neigh_attr){ .share = attr->share }, &cm->neigh);
	return error != 0 ? error : gsi_open(&cm->gsi, device, attr->share);
}

int sluice_cm_create_sized(struct sluice_device *device, const struct sluice_cm_attr *attr,
			   size_t size, struct sluice_cm **result)
{
	struct sluice_cm_attr given;

	if (device == NULL || result == NULL)
		return FAIL_NULL("device and cm");
	int error = class_copy_in("sluice_cm_attr", &given, sizeof(given), attr, size);

	if (error == 0)
		error = class_check_limit("max_connections", given.max_connections,
					  MOST_CONNECTIONS);
	if (error != 0)
		return error;
	uint32_t slots = given.max_connections != 0 ? given.max_connections : DEFAULT_CONNECTIONS;
	struct sluice_cm *cm = calloc(1, sizeof(*cm) + slots * sizeof(struct sluice_connection *));

	if (cm == NULL)
		return FAIL(ENOMEM, "no memory for a connection manager");
	cm->slot_count = slots;
	TAILQ_INIT(&cm->connections);
	TAILQ_INIT(&cm->timers);
	TAILQ_INIT(&cm->events);
	error = start(cm, device, &given);
	if (error != 0)
		sluice_cm_destroy(cm);
	else
		*result = cm;
	return error;
}

int sluice_cm_destroy(struct sluice_cm *cm)
{
	const struct sluice_connection *each;

	if (cm == NULL)
		return 0;
	if (!LIST_EMPTY(&cm->listeners))
		return FAIL(EBUSY, "the connection manager still listens: unlisten first");
	TAILQ_FOREACH (each, &cm->connections, link) {
		if (!each->released)
			return FAIL(EBUSY, "the connection manager still has connections: release "
					   "them first");
	}
	int error = gsi_close(&cm->gsi);

	if (error == 0 && cm->owns_neigh)
		error = sluice_neigh_destroy(cm->neigh);
	if (error != 0)
		return error;
	for (uint32_t slot = 0; slot < cm->slot_count; slot++)
		free(cm->slots[slot]);
	free(cm);
	return 0;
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

/* A DREQ or REP is of a connection that we have forgotten. The answer lets the peer finish. */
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

static void serve_held_requests(struct sluice_cm *cm)
{
	uint32_t kept = 0;

	for (struct held_request *held = cm->held; held < cm->held + cm->held_count; held++) {
		int error = find_mac(cm, &held->peer);

		if (error == 0)
			answer(cm, &held->peer, &held->message);
		else if (error == -EINPROGRESS)
			memmove(&cm->held[kept++], held, sizeof(*held));
	}
	cm->held_count = kept;
}

/* With too many strangers waiting, another is dropped. So they cannot fill the neighbour table. */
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
		cm->held[cm->held_count++] = (struct held_request){ *peer, *message };
}

/* The question is still repeated meanwhile, in case its answer is lost. */
static void take_mra(struct sluice_connection *connection, const struct cm_message *mra)
{
	enum cm_state waiting = mra->about == CM_ABOUT_REQ ? CM_REQ_SENT : CM_REP_SENT;
	uint32_t code = RTE_MIN((uint32_t)mra->service_timeout, CM_SERVICE_TIMEOUT);

	if (mra->about <= CM_ABOUT_REP && connection->state == waiting &&
	    connection->patient_until == 0)
		connection->patient_until = deadline_in(cm_timeout_ms(code));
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
		cm_take_answer(connection, message);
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

/* A timer that fires affects no connection but its own. */
static void run_timers(struct sluice_cm *cm, uint64_t now)
{
	struct sluice_connection *next;

	for (struct sluice_connection *each = TAILQ_FIRST(&cm->timers); each != NULL; each = next) {
		next = TAILQ_NEXT(each, timer_link);
		if (now >= each->due)
			cm_time_out(each);
	}
}

int cm_work(struct sluice_cm *cm)
{
	struct cm_message message;
	struct cm_peer peer;
	int frames = sluice_neigh_poll(cm->neigh);
	int messages = 0;

	for (int result; messages < MESSAGES_PER_POLL; messages++) {
		result = gsi_receive(&cm->gsi, &peer, &message);
		if (result < 0)
			return result;
		if (result == GSI_EMPTY)
			break;
		if (result == GSI_MESSAGE)
			take_message(cm, &peer, &message);
	}
	uint64_t now = deadline_in(0);

	/* A frame may be the answer that a connection is waiting for. */
	if (now != cm->last_tick || frames > 0) {
		cm->last_tick = now;
		serve_held_requests(cm);
		run_timers(cm, now);
	}
	return frames + messages;
}
