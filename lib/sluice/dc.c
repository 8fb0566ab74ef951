/* SPDX-License-Identifier: BSD-3-Clause */
/* What DC has beyond other QPs: peers, and access keys. */
#include <string.h>

#include "class.h"

static int check_transport(const struct sluice_qp *qp, enum sluice_transport transport)
{
	if (qp->attr.transport == transport)
		return 0;
	return FAIL(EINVAL, "QP %#x is not a DC %s: see sluice_dc.h", qp->number,
		    transport == SLUICE_TRANSPORT_DC_TARGET ? "target" : "initiator");
}

int sluice_dc_peer_create(struct sluice_qp *initiator, const struct sluice_endpoint *target,
			  uint64_t key, struct sluice_ah **peer)
{
	if (initiator == NULL || target == NULL || peer == NULL)
		return FAIL_NULL("initiator, target and peer");
	struct sluice_device *device = initiator->pd->device;
	const struct sluice_qp_params *ours = &initiator->params;

	LOCKED(&device->lock);
	struct sluice_ah_attr attr = { .gid = target->gid,
				       .traffic_class = ours->traffic_class,
				       .service_level = ours->service_level,
				       .hop_limit = ours->hop_limit,
				       .address_index = initiator->attr.address_index };

	if (check_transport(initiator, SLUICE_TRANSPORT_DC_INITIATOR) != 0)
		return -EINVAL;
	if (target->qpn == 0 || target->qpn > MAX_QPN)
		return FAIL(EINVAL, "no target has the number %#x: use sluice_qp_endpoint()",
			    target->qpn);
	if (target->mtu != 0 && target->mtu != ours->mtu)
		return FAIL(EINVAL,
			    "the target's MTU is %u and the initiator's %u: reset one, and connect "
			    "it with the other's",
			    target->mtu, ours->mtu);
	if (target->responder_depth != 0 && target->responder_depth < ours->initiator_depth)
		return FAIL(EINVAL,
			    "the target serves %u READs at once: reset the initiator, and connect "
			    "it with that initiator_depth",
			    target->responder_depth);
	if (class_check_peer(device, attr.address_index, &target->gid, target->mac) != 0)
		return -EINVAL;
	memcpy(attr.mac, target->mac, sizeof(attr.mac));
	int error = class_ah_create(initiator->pd, &attr, peer);

	if (error == 0) {
		(*peer)->is_dc_peer = true;
		device->ops->dc_peer_set_target(*peer, initiator, target->qpn, key);
	}
	return error;
}

int sluice_dc_target_arm(struct sluice_qp *target)
{
	if (target == NULL)
		return FAIL_NULL("target");
	LOCKED(&target->pd->device->lock);
	if (check_transport(target, SLUICE_TRANSPORT_DC_TARGET) != 0)
		return -EINVAL;
	if (target->state != SLUICE_QP_RTR && target->state != SLUICE_QP_RTS)
		return FAIL(EINVAL, "DC target %#x is drained: reset and connect it first",
			    target->number);
	return target->pd->device->ops->dc_target_arm(target);
}

int sluice_dc_target_violations(struct sluice_qp *target, uint32_t *count)
{
	if (target == NULL || count == NULL)
		return FAIL_NULL("target and count");
	if (check_transport(target, SLUICE_TRANSPORT_DC_TARGET) != 0)
		return -EINVAL;
	struct sluice_device *device = target->pd->device;

	class_lock(device);
	return class_unlock(device, device->ops->dc_target_violations(target, count));
}
