/* SPDX-License-Identifier: BSD-3-Clause */
/* The UD self-test. */
#include <string.h>

#include "checks.h"

bool check_datagram(struct rig *rig, const struct feature *feature)
{
	struct sluice_send request = { .opcode = SLUICE_OP_SEND };
	struct sluice_ah_attr attr = { 0 };
	struct sluice_completion done;
	struct sluice_endpoint peer;
	struct sluice_grh grh;
	struct sluice_ah *ah;

	if (!rig_called(rig, sluice_qp_endpoint(rig->responder.qp, &peer)))
		return false;
	attr.gid = peer.gid;
	memcpy(attr.mac, peer.mac, sizeof(attr.mac));
	if (!rig_post_receive(rig) || !rig_called(rig, sluice_ah_create(rig->pd, &attr, &ah)))
		return false;
	request.datagram = (struct sluice_send_datagram){ ah, peer.qpn, peer.qkey };
	bool posted = rig_post(rig, request, feature->bytes);

	sluice_ah_destroy(ah);
	if (!posted || !rig_complete(rig, &rig->responder, SLUICE_SUCCESS, &done))
		return false;
	if (done.source_qpn != sluice_qp_number(rig->requester.qp) ||
	    sluice_grh_parse(rig->responder.bytes, done.flags, &grh) != 0 ||
	    memcmp(&grh.source, &peer.gid, sizeof(peer.gid)) != 0)
		return rig_fail(rig, "the datagram names the wrong sender");
	return (done.length == SLUICE_GRH_BYTES + feature->bytes &&
		memcmp(rig->responder.bytes + SLUICE_GRH_BYTES, rig->requester.bytes,
		       feature->bytes) == 0) ||
	       rig_fail(rig, "the datagram arrived changed");
}
