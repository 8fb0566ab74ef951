/* SPDX-License-Identifier: BSD-3-Clause */
/* The end that connects: finding the peer, then REQ, REP and RTU, or SIDR_REQ and SIDR_REP. */
#include "cm.h"

#define FIRST_DYNAMIC_PORT 49152u
/* The neighbour table gives up long before this, unless it has been told not to. */
#define RESOLVE_MS 120000
/* For a member of a local link to start, whose address gives its MAC. */
#define ABSENCE_MS 2000
/* A connection looks again after this part of the time that it has waited. */
#define LOOKS 8
/* Enough for every smaller MTU, and for a stale connection or two. */
#define MOST_RESTARTS 7

static uint32_t timeout_code(uint32_t milliseconds)
{
	uint32_t code = 0;

	while (cm_timeout_ms(code) < milliseconds)
		code++;
	return code;
}

/* There an IPv4 address follows 12 bytes of zeros. */
static struct sluice_gid as_in_ip_header(struct sluice_gid gid)
{
	if (gid_is_ipv4(&gid))
		memset(gid.bytes, 0, GID_IPV4_OFFSET);
	return gid;
}

static void compose_req(struct sluice_connection *connection, const struct sluice_gid *local,
			const struct sluice_cm_params *given)
{
	const struct sluice_qp_params *params = &connection->params;
	struct cm_message *req =
		cm_compose(connection, connection->is_lookup ? CM_SIDR_REQ : CM_REQ);

	cm_write_offer(connection, req);
	req->service = cm_service(given->flags, connection->peer_port);
	req->transport = CM_TRANSPORT_RC;
	/* Linux waits for us by the second, at every attempt. */
	req->remote_timeout = timeout_code(connection->timeout_ms);
	req->local_timeout = timeout_code(connection->longest_ms);
	req->cm_retries = connection->attempts - 1;
	req->retries = params->retries;
	req->pkey = CM_DEFAULT_PKEY;
	req->local_lid = req->remote_lid = CM_PERMISSIVE_LID;
	req->traffic_class = params->traffic_class;
	req->service_level = params->service_level;
	req->hop_limit = params->hop_limit;
	req->ack_timeout = params->ack_timeout;
	req->local_gid = *local;
	req->remote_gid = connection->peer.gid;
	req->ip_version = gid_is_ipv4(local) ? 4 : 6;
	req->source_port = connection->local_port;
	req->source_ip = as_in_ip_header(*local);
	req->destination_ip = as_in_ip_header(connection->peer.gid);
	if (given->private_bytes != 0)
		memcpy(req->private_data, given->private_data, given->private_bytes);
}

/* A program that names an MTU knows its path, and no ping is sent. */
static int find_path(struct sluice_connection *connection, uint64_t waited)
{
	struct cm_peer *peer = &connection->peer;
	struct sluice_neigh *neigh = connection->cm->neigh;
	int result = sluice_neigh_resolve(neigh, peer->address_index, &peer->gid, peer->mac);

	if (result == 0 && class_peer_state(connection->cm->gsi.device, peer->mac) == PEER_DEAD)
		return waited < ABSENCE_MS ? -EINPROGRESS : -EHOSTUNREACH;
	if (result != 0 || connection->is_lookup ||
	    (connection->params.mask & SLUICE_QP_PARAM_MTU) != 0)
		return result;
	result = sluice_neigh_path_mtu(neigh, peer->address_index, &peer->gid);
	if (result > 0)
		connection->params.mtu = result;
	return RTE_MIN(result, 0);
}

void cm_resolve(struct sluice_connection *connection)
{
	uint64_t waited = deadline_in(0) - connection->began;
	int error = find_path(connection, waited);

	if (error == 0) {
		connection->last.mtu = mtu_code(connection->params.mtu);
		cm_send_until_answered(connection, CM_REQ_SENT);
	} else if (error != -EINPROGRESS) {
		cm_end(connection, SLUICE_CM_FAILED, error);
	} else if (waited > RESOLVE_MS) {
		cm_end(connection, SLUICE_CM_FAILED, -EHOSTUNREACH);
	} else {
		cm_set_timer(connection,
			     deadline_in(RTE_MIN(1 + waited / LOOKS, NEIGH_FAILURE_MS / 2)));
	}
}

int sluice_cm_connect_sized(struct sluice_cm *cm, struct sluice_qp *qp, const char *address,
			    uint16_t port, const struct sluice_cm_params *params, size_t size,
			    size_t qp_params_size, struct sluice_connection **result)
{
	struct cm_choices choices;
	struct sluice_gid local;

	if (cm == NULL || address == NULL || result == NULL)
		return FAIL_NULL("cm, address and connection");
	int error = cm_read_choices(cm, qp, NULL, params, size, qp_params_size, &choices);

	if (error != 0)
		return error;
	struct cm_peer peer = { .address_index = choices.address_index };

	error = sluice_gid_parse(address, &peer.gid);
	if (error != 0)
		return error;
	if (port == 0)
		return FAIL(EINVAL, "the port is 0: give the one that the peer listens on");
	if (sluice_neigh_resolve(cm->neigh, peer.address_index, &peer.gid, peer.mac) ==
	    -ENETUNREACH) {
		int index = sluice_neigh_route(cm->neigh, &peer.gid);

		if (index < 0)
			return index;
		return FAIL(
			ENETUNREACH,
			"the QP's address has no route to %s: make it with address_index %d, as "
			"sluice_cm_route() gives",
			address, index);
	}
	error = sluice_address_gid(cm->gsi.device, peer.address_index, &local);
	if (error != 0)
		return error;
	struct sluice_connection *connection;

	error = cm_connection_new(cm, &peer, &connection);
	if (error == -ENOMEM)
		return FAIL(ENOMEM, "no memory for a connection");
	if (error != 0)
		return FAIL(ENOSPC,
			    "no room for more than %u connections: release some, or raise "
			    "max_connections",
			    cm->max_connections);
	connection->peer_port = port;
	connection->local_port = choices.cm.local_port != 0 ? choices.cm.local_port
							    : FIRST_DYNAMIC_PORT | random_number();
	connection->is_lookup = (choices.cm.flags & SLUICE_CM_DATAGRAM) != 0;
	cm_apply_choices(connection, qp, &choices);
	compose_req(connection, &local, &choices.cm);
	if (qp != NULL)
		class_qp_set_connection(qp, true);
	connection->began = deadline_in(0);
	cm_resolve(connection);
	*result = connection;
	return 0;
}

void cm_take_rep(struct sluice_connection *connection, const struct cm_message *rep)
{
	/* Our RTU or REJ was lost, or the peer must go on waiting: see cm_dup_rep_handler(). */
	if (connection->last.kind == CM_RTU || connection->last.kind == CM_REJ ||
	    connection->state == CM_REP_RCVD)
		cm_send_last(connection);
	if (connection->state != CM_REQ_SENT)
		return;
	bool stale = cm_end_stale(connection->cm, &connection->peer, rep);

	cm_follow_mac(connection);
	cm_read_offer(connection, rep);
	int error = stale ? -ESTALE : cm_connect_qp(connection);

	if (error != 0) {
		cm_send_rej(connection,
			    stale ? SLUICE_CM_REASON_STALE : SLUICE_CM_REASON_NO_RESOURCES, NULL,
			    0);
		cm_end(connection, SLUICE_CM_FAILED, error);
		return;
	}
	cm_keep_private_data(connection, rep, SLUICE_CM_ACCEPT_BYTES);
	cm_set_state(connection, CM_REP_RCVD);
	if (connection->qp != NULL) {
		sluice_cm_establish(connection);
		return;
	}
	struct cm_message *mra = cm_compose(connection, CM_MRA);

	mra->about = CM_ABOUT_REP;
	mra->service_timeout = CM_SERVICE_TIMEOUT;
	connection->attempts_left = 0;
	cm_set_timer(connection, deadline_in(cm_timeout_ms(CM_SERVICE_TIMEOUT)));
	cm_raise(connection, SLUICE_CM_RESPONSE);
}

void cm_take_sidr_rep(struct sluice_connection *connection, const struct cm_message *rep)
{
	if (connection->state != CM_REQ_SENT)
		return;
	cm_keep_private_data(connection, rep, SLUICE_CM_ANSWER_BYTES);
	connection->reason = cm_sidr_reason(rep);
	if (connection->reason != 0) {
		cm_end(connection, SLUICE_CM_REJECTED, -ECONNREFUSED);
		return;
	}
	connection->offer.qpn = rep->qpn;
	connection->offer.qkey = rep->qkey;
	cm_end(connection, SLUICE_CM_ESTABLISHED, 0);
}

bool cm_restart(struct sluice_connection *connection, const struct cm_message *rej)
{
	struct cm_message *req = &connection->last;
	uint32_t offered = rej->ari_bytes > 0 ? rej->ari >> CM_ARI_MTU_SHIFT : 0;
	bool smaller =
		rej->reason == SLUICE_CM_REASON_MTU && connection->params.mtu > SLUICE_MIN_MTU;

	if ((!smaller && rej->reason != SLUICE_CM_REASON_STALE) ||
	    connection->restarts++ == MOST_RESTARTS)
		return false;
	/* With a new ID, a late copy of that REJ means nothing. */
	cm_renew_id(connection);
	req->local_id = connection->local_id;
	if (smaller) {
		req->mtu = offered > 0 && offered < req->mtu ? offered : req->mtu - 1;
		connection->params.mtu = mtu_of_code(req->mtu);
		cm_send_until_answered(connection, CM_REQ_SENT);
	} else {
		/* The peer is ending what it remembered of this QP, so ask when that is done. */
		cm_set_state(connection, CM_REQ_SENT);
		connection->attempts_left = connection->attempts;
		cm_set_timer(connection, deadline_in(connection->timeout_ms));
	}
	return true;
}
