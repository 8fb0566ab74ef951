/* SPDX-License-Identifier: BSD-3-Clause */
/* The answer to a lookup of a UD QP (SIDR). The question goes the way of a REQ. */
#include "cm.h"

enum status { FOUND, NO_SERVICE, REJECTED, NO_QP, REDIRECTED, BAD_VERSION };

static const enum sluice_cm_reason reasons[] = {
	[NO_SERVICE] = SLUICE_CM_REASON_NO_LISTENER, [REJECTED] = SLUICE_CM_REASON_PROGRAM,
	[NO_QP] = SLUICE_CM_REASON_NO_RESOURCES,     [REDIRECTED] = SLUICE_CM_REASON_UNSUPPORTED,
	[BAD_VERSION] = SLUICE_CM_REASON_VERSION,
};

void cm_write_answer(struct cm_message *answer, uint64_t service, enum sluice_cm_reason reason)
{
	answer->kind = CM_SIDR_REP;
	answer->service = service;
	answer->status = NO_SERVICE;
	for (enum status status = FOUND; status < RTE_DIM(reasons); status++) {
		if (reasons[status] == reason && status != REDIRECTED)
			answer->status = status;
	}
}

void cm_accept_lookup(struct sluice_connection *connection, const struct sluice_cm_params *given)
{
	struct cm_message *answer = cm_compose(connection, CM_SIDR_REP);

	cm_write_answer(answer, cm_service(SLUICE_CM_DATAGRAM, connection->local_port), 0);
	answer->qpn = given->qpn;
	answer->qkey = given->qkey;
	if (given->private_bytes != 0)
		memcpy(answer->private_data, given->private_data, given->private_bytes);
	cm_send_last(connection);
	cm_end(connection, SLUICE_CM_ESTABLISHED, 0);
	cm_drop_events(connection);
}

void cm_take_answer(struct sluice_connection *connection, const struct cm_message *answer)
{
	if (connection->state != CM_REQ_SENT)
		return;
	cm_keep_private_data(connection, answer, SLUICE_CM_ANSWER_BYTES);
	if (answer->status != FOUND) {
		connection->reason = answer->status < RTE_DIM(reasons)
					     ? reasons[answer->status]
					     : SLUICE_CM_REASON_UNSUPPORTED;
		cm_end(connection, SLUICE_CM_REJECTED, -ECONNREFUSED);
		return;
	}
	connection->offer.qpn = answer->qpn;
	connection->offer.qkey = answer->qkey;
	cm_end(connection, SLUICE_CM_ESTABLISHED, 0);
}
