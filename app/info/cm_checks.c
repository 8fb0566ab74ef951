/* SPDX-License-Identifier: BSD-3-Clause */
/* The self-tests of QP 1, of the connection manager, and of finding a real neighbour. */
#include <errno.h>

#include "checks.h"

#define CM_PORT 18515

/* One QP is both ends, as a port has only one QP 1. */
bool check_qp1(struct rig *rig, const struct feature *feature)
{
	struct sluice_qp_attr attr = { .send_cq = rig->requester.cq,
				       .recv_cq = rig->responder.cq,
				       .transport = SLUICE_TRANSPORT_UD,
				       .flags = SLUICE_QP_GSI };
	struct sluice_qp *requester = rig->requester.qp, *responder = rig->responder.qp, *qp;

	if (!rig_called(rig, sluice_qp_create(rig->pd, &attr, &qp)))
		return false;
	rig->requester.qp = rig->responder.qp = qp;
	bool passed = check_datagram(rig, feature);

	rig->requester.qp = requester;
	rig->responder.qp = responder;
	int error = sluice_qp_destroy(qp);

	return passed && rig_called(rig, error);
}

struct call {
	struct sluice_cm *cm;
	struct sluice_listener *listener;
	struct sluice_connection *caller;
	struct sluice_cm_event request;
};

static bool connect_ends(struct rig *rig, struct call *call)
{
	char address[SLUICE_GID_TEXT_BYTES];
	struct sluice_gid gid;

	if (!rig_called(rig, sluice_address_gid(rig->device, rig->address_index, &gid)))
		return false;
	sluice_gid_format(&gid, address);
	return rig_called(rig, sluice_qp_modify(rig->requester.qp, SLUICE_QP_RESET, NULL)) &&
	       rig_called(rig, sluice_qp_modify(rig->responder.qp, SLUICE_QP_RESET, NULL)) &&
	       rig_called(rig,
			  sluice_cm_listen(call->cm, address, CM_PORT, NULL, &call->listener)) &&
	       rig_called(rig, sluice_cm_connect(call->cm, rig->requester.qp, address, CM_PORT,
						 NULL, &call->caller)) &&
	       rig_called(rig,
			  sluice_cm_await_request(call->listener, &call->request, RIG_WAIT_MS)) &&
	       rig_called(rig,
			  sluice_cm_accept(call->request.connection, rig->responder.qp, NULL)) &&
	       rig_called(rig, sluice_cm_await(call->caller, NULL, RIG_WAIT_MS)) &&
	       rig_called(rig, sluice_cm_await(call->request.connection, NULL, RIG_WAIT_MS));
}

bool check_connection(struct rig *rig, const struct feature *feature)
{
	struct sluice_completion done;
	struct call call = { 0 };
	int error = sluice_cm_create(rig->device, NULL, &call.cm);

	if (error == -EOPNOTSUPP)
		return rig_skip(rig, sluice_last_error());
	bool passed =
		rig_called(rig, error) && connect_ends(rig, &call) &&
		rig_post(rig, (struct sluice_send){ .opcode = feature->opcode }, feature->bytes) &&
		rig_complete(rig, &rig->requester, SLUICE_SUCCESS, &done) &&
		rig_expect_copy(rig, &rig->responder, feature->bytes) &&
		rig_called(rig, sluice_cm_disconnect(call.caller)) &&
		rig_called(rig, sluice_cm_await(call.caller, NULL, RIG_WAIT_MS));

	sluice_cm_release(call.caller);
	sluice_cm_release(call.request.connection);
	sluice_cm_unlisten(call.listener);
	error = sluice_cm_destroy(call.cm);
	return passed && rig_called(rig, error);
}

bool has_gateway(struct sluice_device *device)
{
	struct sluice_address_attr address = { 0 };

	return sluice_address_query(device, 0, &address) == 0 && address.has_gateway;
}

/* This is the one test that needs an answer from the cable. */
bool check_gateway(struct rig *rig, const struct feature *feature)
{
	struct sluice_address_attr address = { 0 };
	struct sluice_neigh *neigh = NULL;
	uint8_t mac[6];
	bool passed =
		rig_called(rig, sluice_address_query(rig->device, 0, &address)) &&
		rig_called(rig, sluice_neigh_create(rig->device, NULL, &neigh)) &&
		rig_called(rig, sluice_neigh_await(neigh, 0, &address.gateway, mac, RIG_WAIT_MS));

	(void)feature;
	sluice_neigh_destroy(neigh);
	return passed;
}
