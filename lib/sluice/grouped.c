/* SPDX-License-Identifier: BSD-3-Clause */
#include "class.h"

void class_qp_set_role(struct sluice_qp *qp, enum qp_role role)
{
	qp->role = role;
}

int class_qp_check_ungrouped(const struct sluice_qp *qp)
{
	static const char *const remedies[] = { [QP_CHILD] = "sluice_qpg_tx_destroy()",
						[QP_PARENT] = "sluice_qpg_destroy()",
						[QP_MEMBER] = "sluice_group_destroy()" };

	if (qp->role != QP_ALONE)
		return FAIL(EBUSY, "QP %#x belongs to a group: use %s", qp->number,
			    remedies[qp->role]);
	if (qp->memberships != 0)
		return FAIL(EBUSY, "QP %#x is in %u multicast groups: detach it first", qp->number,
			    qp->memberships);
	return 0;
}

int class_qp_send_as(struct sluice_qp *qp, uint32_t source_qpn)
{
	int error = sluice_qp_modify(qp, SLUICE_QP_RESET, NULL);

	if (error != 0)
		return error;
	qp->source_qpn = source_qpn;
	return sluice_qp_connect(qp, NULL, NULL);
}

int class_qp_spread(struct sluice_qp *parent, const uint8_t *key, const uint32_t *qpns,
		    uint32_t size)
{
	struct sluice_device *device = parent->pd->device;

	class_lock(device);
	return class_unlock(device, device->ops->qp_spread(parent, key, qpns, size));
}
