/* SPDX-License-Identifier: BSD-3-Clause */
/* The ways in which a connection ends: REJ, DREQ and DREP, and release. */
#include "cm.h"

#define LEAST_TIME_WAIT_MS 1000u
/* Long enough for a peer whose answer was lost to ask again, more than once. */
#define TIME_WAIT_TIMEOUTS 4
#define TIME_WAIT_LONGEST_TIMEOUTS 2

/* A device that has failed has stopped its QPs. */
static int try_to_stop_qp(struct sluice_connection *connection)
{
	int error = connection->qp_connected
			    ? sluice_qp_modify(connection->qp, SLUICE_QP_ERROR, NULL)
			    : 0;

	if (error != 0 && error != -ENODEV)
		return error;
	connection->qp_connected = false;
	return 0;
}

static void stop_qp(struct sluice_connection *connection)
{
	try_to_stop_qp(connection);
	connection->qp_connected = false;
	if (connection->qp != NULL)
		class_qp_set_connection(connection->qp, false);
	connection->qp = NULL;
}

void cm_end(struct sluice_connection *connection, enum sluice_cm_event_type type, int status)
{
	uint32_t wait_ms = RTE_MAX(connection->timeout_ms * TIME_WAIT_TIMEOUTS,
				   connection->longest_ms * TIME_WAIT_LONGEST_TIMEOUTS);

	/* A request that ends before the program has seen it never was. */
	if ((connection->events & 1u << SLUICE_CM_REQUEST) != 0)
		cm_mark_released(connection);
	stop_qp(connection);
	cm_set_state(connection, CM_TIME_WAIT);
	cm_set_timer(connection, deadline_in(RTE_MAX(wait_ms, LEAST_TIME_WAIT_MS)));
	connection->status = status;
	if (type == SLUICE_CM_FAILED)
		connection->private_bytes = 0;
	cm_raise(connection, type);
}

void cm_send_rej(struct sluice_connection *connection, enum sluice_cm_reason reason,
		 const void *private_data, uint32_t private_bytes)
{
	/* A lookup cannot be withdrawn. */
	if (connection->is_lookup && !connection->passive)
		return;
	struct cm_message *rej = cm_compose(connection, CM_REJ);

	rej->reason = reason;
	if (connection->is_lookup) {
		cm_make_sidr_rep(rej, cm_service(SLUICE_CM_DATAGRAM, connection->local_port),
				 reason);
	} else if (reason == SLUICE_CM_REASON_TIMEOUT) {
		/* We may not know the peer's ID, so cm_acquire_rejected_id() goes by our GUID. */
		rej->about = CM_ABOUT_OTHER;
		rej->ari = connection->cm->guid;
		rej->ari_bytes = sizeof(rej->ari);
	} else if (connection->state == CM_REQ_RCVD) {
		rej->about = CM_ABOUT_REQ;
	} else {
		rej->about = connection->state < CM_REP_SENT ? CM_ABOUT_REP : CM_ABOUT_OTHER;
	}
	if (private_bytes != 0)
		memcpy(rej->private_data, private_data, private_bytes);
	cm_send_last(connection);
}

static void send_dreq(struct sluice_connection *connection)
{
	stop_qp(connection);
	connection->last.transaction = (uint64_t)random_number() << 32 | connection->local_id;
	cm_compose(connection, CM_DREQ)->qpn = connection->offer.qpn;
	cm_send_until_answered(connection, CM_DREQ_SENT);
}

/* As cm_match_req() and cm_rep_handler(), which know a QP by its number and its GUID. */
bool cm_end_stale(struct sluice_cm *cm, const struct cm_peer *peer,
		  const struct cm_message *message)
{
	struct index_key key = index_address(&peer->gid, message->guid, message->qpn);
	struct sluice_connection *old =
		INDEX_OWNER(index_find(&cm->offers, key), struct sluice_connection, by_offer);

	if (old == NULL)
		return false;
	if (old->state == CM_ESTABLISHED) {
		send_dreq(old);
		old->status = -ECONNRESET;
	} else {
		cm_send_rej(old, SLUICE_CM_REASON_STALE, NULL, 0);
		cm_end(old, SLUICE_CM_FAILED, -ESTALE);
	}
	return true;
}

/* As cm_rej_handler(). */
void cm_take_rej(struct sluice_connection *connection, const struct cm_message *rej)
{
	if (connection->state == CM_RESOLVING || connection->state >= CM_TIME_WAIT ||
	    (connection->state == CM_REQ_SENT && cm_restart(connection, rej)))
		return;
	connection->reason = rej->reason;
	if (connection->state >= CM_ESTABLISHED) {
		cm_end(connection, SLUICE_CM_DISCONNECTED, -ECONNRESET);
		return;
	}
	cm_keep_private_data(connection, rej, SLUICE_CM_REJECT_BYTES);
	cm_end(connection, SLUICE_CM_REJECTED, -ECONNREFUSED);
}

/* As cm_dreq_handler(): it must name our QP, and it is answered again in TIME_WAIT. */
void cm_take_dreq(struct sluice_connection *connection, const struct cm_message *dreq)
{
	if (connection->state < CM_REP_RCVD || dreq->qpn != connection->qpn)
		return;
	/* A peer that connected can disconnect only once it has sent its RTU. */
	if (connection->passive)
		sluice_cm_establish(connection);
	if (connection->state < CM_TIME_WAIT)
		cm_end(connection, SLUICE_CM_DISCONNECTED, connection->status);
	connection->last.transaction = dreq->transaction;
	cm_compose(connection, CM_DREP);
	cm_send_last(connection);
}

int sluice_cm_disconnect(struct sluice_connection *connection)
{
	if (connection == NULL)
		return FAIL_NULL("connection");
	if (connection->state < CM_REP_SENT)
		return FAIL(ENOTCONN,
			    "the connection is not established: release it to give it up");
	if (connection->state > CM_ESTABLISHED)
		return 0;
	int error = try_to_stop_qp(connection);

	if (error == 0)
		send_dreq(connection);
	return error;
}

/* The REJ or DREQ is the one that cm_destroy_id() sends in that state. */
int sluice_cm_release(struct sluice_connection *connection)
{
	if (connection == NULL)
		return 0;
	cm_mark_released(connection);
	if (connection->state == CM_RESOLVING || connection->state == CM_CLOSED) {
		stop_qp(connection);
		cm_connection_free(connection);
	} else if (connection->state == CM_ESTABLISHED) {
		send_dreq(connection);
	} else if (connection->state < CM_ESTABLISHED) {
		cm_send_rej(connection,
			    connection->passive ? SLUICE_CM_REASON_PROGRAM
						: SLUICE_CM_REASON_TIMEOUT,
			    NULL, 0);
		cm_end(connection, SLUICE_CM_REJECTED, 0);
	}
	return 0;
}
