/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection's QP: what the program chose, what the two ends agree, and its rights. */
#include "cm.h"

#define PARAM(name) SLUICE_QP_PARAM_##name
#define CHOSEN_PARAMS \
	(PARAM(ACCESS) | PARAM(MTU) | PARAM(RESPONDER_DEPTH) | PARAM(INITIATOR_DEPTH) | \
	 PARAM(TRAFFIC_CLASS) | PARAM(HOP_LIMIT) | PARAM(RNR_TIMER) | PARAM(ACK_TIMEOUT) | \
	 PARAM(RETRIES) | PARAM(RNR_RETRIES) | PARAM(SERVICE_LEVEL))
#define MOST_TIMEOUT_MS 3600000u

/* RC has no use for the Q_Key of a REQ or REP, so ours carries this tag and our capabilities. */
#define CAPABILITY_TAG 0x534c4300u
#define CAPABILITY_BITS 0xffu

/* Here, because the QP would refuse them only after they had been promised to the peer. */
static int check_qp_params(const struct sluice_qp_params *given, bool accepting)
{
	struct sluice_qp_params params = { .mtu = SLUICE_MIN_MTU };
	uint32_t refused = given->mask & ~(CHOSEN_PARAMS & ~(accepting ? PARAM(MTU) : 0));

	if (refused != 0)
		return FAIL(
			EINVAL,
			"the connection manager sets mask bits %#x itself: clear them, and limit "
			"a listener's MTU in sluice_listen_attr",
			refused);
	qp_params_overlay(&params, given);
	if (!mtu_is_valid(params.mtu))
		return FAIL(EINVAL, "the MTU is %u: give 256, 512, 1024, 2048 or 4096", params.mtu);
	return qp_params_check_ranges(&params);
}

static int check_qp(const struct sluice_cm *cm, struct sluice_qp *qp, uint32_t *address_index)
{
	struct sluice_qp_attr attr;
	int state = sluice_qp_query(qp, &attr, NULL);

	if (state < 0)
		return state;
	if (sluice_qp_device(qp) != cm->gsi.device)
		return FAIL(EXDEV,
			    "the QP is on another device: use that one's connection manager");
	if (attr.transport != SLUICE_TRANSPORT_RC)
		return FAIL(EOPNOTSUPP, "the connection manager connects only RC QPs");
	if (state > SLUICE_QP_INIT)
		return FAIL(EISCONN, "QP %#x has been connected: take it to RESET first",
			    sluice_qp_number(qp));
	if (class_qp_check_no_connection(qp) != 0)
		return -EBUSY;
	*address_index = attr.address_index;
	return 0;
}

int cm_read_choices(const struct sluice_cm *cm, struct sluice_qp *qp,
		    const struct sluice_connection *accepted, const struct sluice_cm_params *params,
		    size_t size, size_t qp_params_size, struct cm_choices *choices)
{
	const struct sluice_cm_params *given = &choices->cm;
	int error =
		copy_attr_in("sluice_cm_params", &choices->cm, sizeof(choices->cm), params, size);

	if (error == 0)
		error = copy_attr_in("sluice_qp_params", &choices->qp, sizeof(choices->qp),
				     given->qp, qp_params_size);
	if (error == 0)
		error = check_bits("peer_capabilities", given->peer_capabilities, CAPABILITY_BITS);
	if (error == 0)
		error = check_bits("the connection's flags", given->flags,
				   SLUICE_CM_DATAGRAM | SLUICE_CM_ANSWERED_DEPTHS);
	if (error != 0)
		return error;
	bool accepting = accepted != NULL;
	bool is_lookup = accepting ? accepted->is_lookup : given->flags & SLUICE_CM_DATAGRAM;
	uint32_t most_bytes = accepting ? SLUICE_CM_ACCEPT_BYTES : SLUICE_CM_CONNECT_BYTES;

	if (is_lookup)
		most_bytes = accepting ? SLUICE_CM_ANSWER_BYTES : SLUICE_CM_LOOKUP_BYTES;
	if (given->private_data == NULL && given->private_bytes != 0)
		return FAIL(EINVAL, "private_bytes is %u, so private_data must not be NULL",
			    given->private_bytes);
	if (check_limit("private_bytes", given->private_bytes, most_bytes) != 0 ||
	    check_limit("attempts", given->attempts, CM_MOST_ATTEMPTS) != 0 ||
	    check_limit("timeout_ms", given->timeout_ms, MOST_TIMEOUT_MS) != 0 ||
	    check_qp_params(&choices->qp, accepting) != 0)
		return -EINVAL;
	if (qp != NULL && (is_lookup || given->qpn != 0))
		return FAIL(EINVAL,
			    "neither a lookup nor qpn goes with a QP: give NULL for the QP");
	if (qp != NULL)
		return check_qp(cm, qp, &choices->address_index);
	if ((accepting || !is_lookup) && (given->qpn <= SLUICE_GSI_QPN || given->qpn > MAX_QPN))
		return FAIL(EINVAL,
			    "the QP is NULL and qpn is %#x: give a QP, or the number of one",
			    given->qpn);
	choices->address_index = given->address_index;
	return 0;
}

void cm_apply_choices(struct sluice_connection *connection, struct sluice_qp *qp,
		      const struct cm_choices *choices)
{
	struct sluice_qp_params *params = &connection->params;
	struct sluice_qp_params most = *params;

	connection->takes_answered_depths = (choices->cm.flags & SLUICE_CM_ANSWERED_DEPTHS) != 0;
	if (connection->takes_answered_depths) {
		most.responder_depth = connection->cm->port.max_responder_depth;
		most.initiator_depth = connection->cm->port.max_initiator_depth;
	}
	qp_params_overlay(params, &choices->qp);
	params->mtu = RTE_MIN(params->mtu, most.mtu);
	params->responder_depth = RTE_MIN(params->responder_depth, most.responder_depth);
	params->initiator_depth = RTE_MIN(params->initiator_depth, most.initiator_depth);
	connection->qp = qp;
	connection->qpn = qp != NULL ? sluice_qp_number(qp) : choices->cm.qpn;

	connection->offer.capabilities |= choices->cm.peer_capabilities;
	if (choices->cm.context != NULL)
		connection->context = choices->cm.context;
	if (choices->cm.timeout_ms != 0)
		connection->timeout_ms = connection->longest_ms = choices->cm.timeout_ms;
	connection->has_given_attempts = choices->cm.attempts != 0;
	if (choices->cm.attempts != 0)
		connection->attempts = choices->cm.attempts;
}

/* Each end serves no more than the other will send, and sends no more than the other serves. */
void cm_read_offer(struct sluice_connection *connection, const struct cm_message *message)
{
	struct sluice_qp_params *params = &connection->params;

	connection->remote_id = message->local_id;
	connection->offer.guid = message->guid;
	connection->offer.qpn = message->qpn;
	connection->offer.psn = message->psn;
	connection->offer.rnr_retries = message->rnr_retries;
	connection->offer.responder_depth = message->responder_depth;
	if ((message->qkey & ~CAPABILITY_BITS) == CAPABILITY_TAG)
		connection->offer.capabilities = message->qkey & CAPABILITY_BITS;
	if (connection->takes_answered_depths) {
		params->responder_depth = connection->cm->port.max_responder_depth;
		params->initiator_depth = connection->cm->port.max_initiator_depth;
	}
	params->responder_depth = RTE_MIN(params->responder_depth, message->initiator_depth);
	params->initiator_depth = RTE_MIN(params->initiator_depth, message->responder_depth);
	if ((params->mask & PARAM(RNR_RETRIES)) == 0)
		params->rnr_retries = message->rnr_retries;
}

void cm_write_offer(const struct sluice_connection *connection, struct cm_message *message)
{
	message->guid = connection->cm->guid;
	message->qkey = CAPABILITY_TAG | endpoint_capabilities(connection->cm->port.capabilities);
	message->qpn = connection->qpn;
	message->psn = connection->psn;
	message->responder_depth = connection->params.responder_depth;
	message->initiator_depth = connection->params.initiator_depth;
	message->rnr_retries = connection->params.rnr_retries;
}

/* Those of cm_init_qp_init_attr(), and FLUSH. */
static uint32_t default_rights(uint64_t has, uint8_t responder_depth)
{
	uint64_t flushes = SLUICE_CAP_FLUSH_VISIBILITY | SLUICE_CAP_FLUSH_PERSISTENCE;

	if (responder_depth == 0)
		return SLUICE_ACCESS_REMOTE_WRITE;
	return SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ |
	       (has & SLUICE_CAP_ATOMIC ? SLUICE_ACCESS_REMOTE_ATOMIC : 0) |
	       (has & flushes ? SLUICE_FLUSH_ACCESS : 0);
}

/* Each end names the PSN that it wants to receive first: see cm_rep_handler(). */
static struct sluice_qp_params agreed_params(const struct sluice_connection *connection)
{
	struct sluice_qp_params params = connection->params;

	params.remote =
		(struct sluice_endpoint){ .gid = connection->peer.gid,
					  .mtu = params.mtu,
					  .qpn = connection->offer.qpn,
					  .psn = connection->psn,
					  .responder_depth = connection->offer.responder_depth,
					  .capabilities = connection->offer.capabilities };
	memcpy(params.remote.mac, connection->peer.mac, sizeof(params.remote.mac));
	bool has_rights =
		(params.mask & PARAM(ACCESS)) != 0 ||
		(connection->qp != NULL && class_qp_given_rights(connection->qp, &params.access));

	if (!has_rights)
		params.access =
			default_rights(connection->cm->port.capabilities, params.responder_depth);
	params.send_psn = connection->offer.psn;
	params.address_index = connection->peer.address_index;
	params.mask = CHOSEN_PARAMS | PARAM(SEND_PSN) | PARAM(ADDRESS_INDEX);
	if (!has_rights)
		params.mask |= PARAM(DEFAULT_ACCESS);
	return params;
}

int cm_connect_qp(struct sluice_connection *connection)
{
	if (connection->qp == NULL)
		return 0;
	struct sluice_qp_params params = agreed_params(connection);
	int error = sluice_qp_connect(connection->qp, &params.remote, &params);

	connection->qp_connected = error == 0;
	return error;
}

int sluice_cm_query_sized(struct sluice_connection *connection, struct sluice_qp_params *params,
			  size_t size)
{
	if (connection == NULL || params == NULL)
		return FAIL_NULL("connection and params");
	if (connection->is_lookup || connection->offer.qpn == 0)
		return FAIL(ENOTCONN,
			    "the peer has offered no RC QP: wait for REQUEST or RESPONSE");
	if (connection->state == CM_REQ_RCVD)
		cm_follow_mac(connection);
	struct sluice_qp_params agreed = agreed_params(connection);

	copy_attr_out(params, size, &agreed, sizeof(agreed));
	return 0;
}
