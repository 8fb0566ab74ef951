/* SPDX-License-Identifier: BSD-3-Clause */
/* The end that listens: REQ and then REP or REJ, or SIDR_REQ and then SIDR_REP. */
#include <stdlib.h>

#include "cm.h"

/* Bounds on the timeout that a peer may ask for: 17 ms and 17 s. */
#define LEAST_TIMEOUT_CODE 12u
#define MOST_TIMEOUT_CODE 22u

/* It stands for all of the port's addresses, and comes before each of them. */
static const struct sluice_gid any_address;

static struct index_key key_of(uint64_t service, const struct sluice_gid *address)
{
	struct index_key key = index_number(service);

	memcpy(&key.words[1], address, sizeof(*address));
	return key;
}

static struct sluice_listener *find_listener(struct sluice_cm *cm, uint32_t address_index,
					     const struct cm_message *request)
{
	struct index_node *node =
		index_find(&cm->listeners, key_of(request->service, &any_address));
	struct sluice_gid address;

	if (node == NULL && sluice_address_gid(cm->gsi.device, address_index, &address) == 0)
		node = index_find(&cm->listeners, key_of(request->service, &address));
	struct sluice_listener *listener = INDEX_OWNER(node, struct sluice_listener, by_service);
	uint32_t flags = request->kind == CM_SIDR_REQ ? SLUICE_CM_DATAGRAM : 0;

	return listener != NULL && listener->attr.flags == flags ? listener : NULL;
}

static bool is_taken(struct sluice_cm *cm, uint64_t service, const struct sluice_gid *address)
{
	const struct index_node *first = index_from(&cm->listeners, key_of(service, &any_address));

	if (gid_equal(address, &any_address))
		return first != NULL && first->key.words[0] == service;
	return index_find(&cm->listeners, key_of(service, &any_address)) != NULL ||
	       index_find(&cm->listeners, key_of(service, address)) != NULL;
}

int sluice_cm_listen_sized(struct sluice_cm *cm, const char *address, uint16_t port,
			   const struct sluice_listen_attr *attr, size_t size,
			   struct sluice_listener **result)
{
	struct sluice_listener wanted = { .cm = cm, .port = port };
	struct sluice_gid gid = any_address;

	if (cm == NULL || result == NULL)
		return FAIL_NULL("cm and listener");
	int error =
		copy_attr_in("sluice_listen_attr", &wanted.attr, sizeof(wanted.attr), attr, size);

	if (error == 0 && address != NULL)
		error = sluice_gid_parse(address, &gid);
	if (error != 0)
		return error;
	if (address != NULL && gid_find_index(cm->gsi.device, &gid, true) < 0)
		return FAIL(EADDRNOTAVAIL,
			    "the port does not have %s: give it that with ip=", address);
	if (check_bits("the listener's flags", wanted.attr.flags, SLUICE_CM_DATAGRAM) != 0 ||
	    check_bits("the listener's reserved field", wanted.attr.reserved, 0) != 0)
		return -EOPNOTSUPP;
	if (port == 0)
		return FAIL(EINVAL, "the port is 0: give 1 to 65535");
	if (wanted.attr.mtu != 0 && !mtu_is_valid(wanted.attr.mtu))
		return FAIL(EINVAL, "the MTU is %u: give 256, 512, 1024, 2048, 4096 or 0",
			    wanted.attr.mtu);
	if (is_taken(cm, cm_service(wanted.attr.flags, port), &gid))
		return FAIL(EADDRINUSE, "port %u has a listener: choose another", port);
	if (wanted.attr.backlog == 0)
		wanted.attr.backlog = UINT32_MAX;
	if (wanted.attr.mtu == 0 || wanted.attr.mtu > cm->port.mtu)
		wanted.attr.mtu = cm->port.mtu;
	struct sluice_listener *listener = malloc(sizeof(*listener));

	if (listener == NULL)
		return FAIL(ENOMEM, "no memory for a listener");
	*listener = wanted;
	TAILQ_INIT(&listener->unseen);
	TAILQ_INIT(&listener->seen);
	index_put(&cm->listeners, &listener->by_service,
		  key_of(cm_service(wanted.attr.flags, port), &gid));
	*result = listener;
	return 0;
}

int sluice_cm_unlisten(struct sluice_listener *listener)
{
	struct sluice_connection *each;

	if (listener == NULL)
		return 0;
	while ((each = TAILQ_FIRST(&listener->unseen)) != NULL) {
		cm_send_rej(each, SLUICE_CM_REASON_NO_LISTENER, NULL, 0);
		cm_end(each, SLUICE_CM_REJECTED, 0);
	}
	while ((each = TAILQ_FIRST(&listener->seen)) != NULL) {
		each->listener = NULL;
		REQUEUE(each, NULL);
	}
	index_remove(&listener->cm->listeners, &listener->by_service);
	free(listener);
	return 0;
}

/* As cm_dup_req_handler(), but a REP or a REJ that was lost is sent again at once. */
static void take_repeat(struct sluice_connection *connection, const struct cm_message *req)
{
	if (connection->is_lookup) {
		if (connection->last.kind == CM_SIDR_REP)
			cm_send_last(connection);
	} else if (connection->state == CM_REQ_RCVD) {
		cm_compose(connection, CM_MRA)->service_timeout = CM_SERVICE_TIMEOUT;
		cm_send_last(connection);
	} else if (connection->state == CM_REP_SENT || connection->last.kind == CM_REJ) {
		cm_send_last(connection);
	} else if (connection->state == CM_TIME_WAIT) {
		cm_refuse(connection->cm, &connection->peer, req, SLUICE_CM_REASON_STALE, 0);
	}
}

/* Gives the reason to refuse it, or 0. */
static enum sluice_cm_reason find_fault(struct sluice_cm *cm, const struct cm_peer *peer,
					const struct cm_message *req,
					const struct sluice_listener *listener)
{
	struct sluice_gid local;

	if (req->version != CM_CLASS_VERSION)
		return SLUICE_CM_REASON_VERSION;
	if (listener == NULL)
		return SLUICE_CM_REASON_NO_LISTENER;
	if (req->transport != CM_TRANSPORT_RC)
		return SLUICE_CM_REASON_TRANSPORT;
	if (req->ip_header_version != 0 || req->ip_version != (gid_is_ipv4(&peer->gid) ? 4 : 6))
		return SLUICE_CM_REASON_UNSUPPORTED;
	if (req->kind == CM_SIDR_REQ)
		return 0;
	if (req->qpn <= SLUICE_GSI_QPN)
		return SLUICE_CM_REASON_UNSUPPORTED;
	if (sluice_address_gid(cm->gsi.device, peer->address_index, &local) != 0 ||
	    !gid_equal(&req->remote_gid, &local) || !gid_equal(&req->local_gid, &peer->gid))
		return SLUICE_CM_REASON_ADDRESS;
	if (req->mtu == 0 || mtu_of_code(req->mtu) > listener->attr.mtu)
		return SLUICE_CM_REASON_MTU;
	return cm_end_stale(cm, peer, req) ? SLUICE_CM_REASON_STALE : 0;
}

/*
 * The peer says how long it may take, which is the longest that we wait. If it expects us to take
 * less, we begin with that.
 */
static void take_timeouts(struct sluice_connection *connection, const struct cm_message *req)
{
	uint32_t longest = RTE_MAX((uint32_t)req->local_timeout, LEAST_TIMEOUT_CODE);

	longest = RTE_MIN(longest, MOST_TIMEOUT_CODE);
	connection->timeout_ms = connection->longest_ms = cm_timeout_ms(longest);
	if (req->remote_timeout >= LEAST_TIMEOUT_CODE && req->remote_timeout < longest)
		connection->timeout_ms = cm_timeout_ms(req->remote_timeout);
	connection->attempts = req->cm_retries + 1;
}

static void adopt(struct sluice_connection *connection, struct sluice_listener *listener,
		  const struct cm_message *req)
{
	struct sluice_qp_params *params = &connection->params;

	connection->passive = true;
	connection->is_lookup = req->kind == CM_SIDR_REQ;
	connection->context = listener->attr.context;
	connection->local_port = listener->port;
	connection->peer_port = req->source_port;
	connection->last.transaction = req->transaction;
	if (!connection->is_lookup) {
		take_timeouts(connection, req);
		params->mtu = mtu_of_code(req->mtu);
		params->traffic_class = req->traffic_class;
		params->service_level = req->service_level & MAX_SERVICE_LEVEL;
		params->ack_timeout = req->ack_timeout;
		params->retries = req->retries;
	}
	cm_read_offer(connection, req);
	cm_keep_private_data(connection, req,
			     connection->is_lookup ? SLUICE_CM_LOOKUP_BYTES
						   : SLUICE_CM_CONNECT_BYTES);
	cm_set_state(connection, CM_REQ_RCVD);
	cm_set_timer(connection, deadline_in(cm_timeout_ms(CM_SERVICE_TIMEOUT)));
	connection->listener = listener;
	REQUEUE(connection, &listener->unseen);
	listener->unanswered++;
	cm_raise(connection, SLUICE_CM_REQUEST);
}

void cm_take_req(struct sluice_cm *cm, const struct cm_peer *peer, const struct cm_message *req)
{
	struct sluice_connection *connection = cm_find_request(cm, peer, req);

	if (connection != NULL) {
		take_repeat(connection, req);
		return;
	}
	struct sluice_listener *listener = find_listener(cm, peer->address_index, req);
	enum sluice_cm_reason reason = find_fault(cm, peer, req, listener);

	if (reason != 0) {
		cm_refuse(cm, peer, req, reason, listener != NULL ? listener->attr.mtu : 0);
		return;
	}
	/* Silence makes the peer try again, by when the program may have caught up. */
	if (listener->unanswered >= listener->attr.backlog)
		return;
	if (cm_connection_new(cm, peer, &connection) == 0)
		adopt(connection, listener, req);
	else
		cm_refuse(cm, peer, req, SLUICE_CM_REASON_NO_RESOURCES, 0);
}

static int check_unanswered(const struct sluice_connection *connection)
{
	if (connection->state == CM_REQ_RCVD)
		return 0;
	if (connection->passive && connection->qpn == 0 && connection->status != 0)
		return FAIL(ECONNRESET, "the peer has stopped waiting: release the connection");
	return FAIL(EINVAL, "the connection is not a request that waits for its answer");
}

int sluice_cm_accept_sized(struct sluice_connection *connection, struct sluice_qp *qp,
			   const struct sluice_cm_params *params, size_t size,
			   size_t qp_params_size)
{
	struct cm_choices choices;

	if (connection == NULL)
		return FAIL_NULL("connection");
	int error = check_unanswered(connection);

	if (error == 0)
		error = cm_read_choices(connection->cm, qp, connection, params, size,
					qp_params_size, &choices);
	if (error != 0)
		return error;
	if (connection->is_lookup) {
		struct cm_message *rep = cm_compose(connection, CM_SIDR_REP);

		cm_make_sidr_rep(rep, cm_service(SLUICE_CM_DATAGRAM, connection->local_port), 0);
		rep->qpn = choices.cm.qpn;
		rep->qkey = choices.cm.qkey;
		if (choices.cm.private_bytes != 0)
			memcpy(rep->private_data, choices.cm.private_data,
			       choices.cm.private_bytes);
		cm_send_last(connection);
		cm_end(connection, SLUICE_CM_ESTABLISHED, 0);
		cm_drop_events(connection);
		return 0;
	}
	if (qp != NULL && choices.address_index != connection->peer.address_index)
		return FAIL(EINVAL,
			    "the request came to another address than the QP's: make the QP with "
			    "address_index %u, as the event gives",
			    connection->peer.address_index);
	cm_follow_mac(connection);
	struct sluice_connection before = *connection;

	cm_apply_choices(connection, qp, &choices);
	error = cm_connect_qp(connection);
	if (error != 0) {
		*connection = before;
		return error;
	}
	if (qp != NULL)
		class_qp_set_connection(qp, true);
	struct cm_message *rep = cm_compose(connection, CM_REP);

	cm_write_offer(connection, rep);
	if (choices.cm.private_bytes != 0)
		memcpy(rep->private_data, choices.cm.private_data, choices.cm.private_bytes);
	connection->private_bytes = 0;
	cm_send_until_answered(connection, CM_REP_SENT);
	return 0;
}

int sluice_cm_reject(struct sluice_connection *connection, const void *private_data,
		     uint32_t private_bytes)
{
	if (connection == NULL || (private_data == NULL && private_bytes != 0))
		return FAIL_NULL("connection and private_data");
	int error = connection->state == CM_REP_RCVD ? 0 : check_unanswered(connection);

	if (error == 0)
		error = check_limit("private_bytes", private_bytes,
				    connection->is_lookup ? SLUICE_CM_ANSWER_BYTES
							  : SLUICE_CM_REJECT_BYTES);
	if (error != 0)
		return error;
	cm_send_rej(connection, SLUICE_CM_REASON_PROGRAM, private_data, private_bytes);
	cm_end(connection, SLUICE_CM_REJECTED, 0);
	cm_drop_events(connection);
	return 0;
}

int sluice_cm_establish(struct sluice_connection *connection)
{
	if (connection == NULL)
		return FAIL_NULL("connection");
	if (connection->state < CM_REP_RCVD)
		return FAIL(ENOTCONN, "the connection has not been accepted");
	if (connection->state == CM_REP_RCVD) {
		cm_compose(connection, CM_RTU);
		cm_send_last(connection);
	}
	if (connection->state < CM_ESTABLISHED) {
		cm_set_state(connection, CM_ESTABLISHED);
		cm_raise(connection, SLUICE_CM_ESTABLISHED);
	}
	return 0;
}

int sluice_cm_set_context(struct sluice_connection *connection, void *context)
{
	if (connection == NULL)
		return FAIL_NULL("connection");
	connection->context = context;
	return 0;
}
