/* SPDX-License-Identifier: BSD-3-Clause */
/* The end that listens: REQ, and then REP or REJ. */
#include "cm.h"

/* Bounds on the timeout that a peer may ask for: 17 ms and 17 s. */
#define LEAST_TIMEOUT_CODE 12u
#define MOST_TIMEOUT_CODE 22u

static void take_repeat(struct sluice_connection *connection, const struct cm_message *req)
{
	if (connection->is_lookup) {
		if (connection->last.kind == CM_SIDR_REP)
			cm_send_last(connection);
	} else if (connection->state == CM_REQ_TAKEN) {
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
		params->ack_timeout = req->ack_timeout;
		params->retries = req->retries;
	}
	cm_read_offer(connection, req);
	cm_keep_private_data(connection, req,
			     connection->is_lookup ? SLUICE_CM_LOOKUP_BYTES
						   : SLUICE_CM_CONNECT_BYTES);
	cm_set_state(connection, CM_REQ_TAKEN);
	cm_set_timer(connection, deadline_in(cm_timeout_ms(CM_SERVICE_TIMEOUT)));
	connection->listener = listener;
	cm_enqueue(connection, &listener->unseen);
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
	struct sluice_listener *listener = cm_find_listener(cm, peer->address_index, req);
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
	if (connection->state == CM_REQ_TAKEN)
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
		cm_accept_lookup(connection, &choices.cm);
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
	cm_ask(connection, CM_REP_SENT);
	return 0;
}

int sluice_cm_reject(struct sluice_connection *connection, const void *private_data,
		     uint32_t private_bytes)
{
	if (connection == NULL || (private_data == NULL && private_bytes != 0))
		return FAIL_NULL("connection and private_data");
	int error = connection->state == CM_REP_TAKEN ? 0 : check_unanswered(connection);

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
	if (connection->state < CM_REP_TAKEN)
		return FAIL(ENOTCONN, "the connection has not been accepted");
	if (connection->state == CM_REP_TAKEN) {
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
