/* SPDX-License-Identifier: BSD-3-Clause */
/* How far queues have come. */
#include "class.h"

uint32_t sluice_qp_sends_posted(const struct sluice_qp *qp)
{
	return qp->pd->device->ops->qp_level(qp, true).posted;
}

uint32_t sluice_qp_recvs_posted(const struct sluice_qp *qp)
{
	return qp->pd->device->ops->qp_level(qp, false).posted;
}

uint32_t sluice_qp_send_room(const struct sluice_qp *qp)
{
	return qp->pd->device->ops->qp_level(qp, true).room;
}

uint32_t sluice_qp_recv_room(const struct sluice_qp *qp)
{
	return qp->pd->device->ops->qp_level(qp, false).room;
}

int sluice_qp_retire(struct sluice_qp *qp, uint32_t sends, uint32_t recvs)
{
	return qp->pd->device->ops->qp_retire(qp, sends, recvs);
}

int sluice_cq_skip(struct sluice_cq *cq, uint32_t count)
{
	if ((cq->attr.flags & SLUICE_CQ_IGNORE_OVERRUN) == 0)
		return -EPERM;
	return cq->device->ops->cq_skip(cq, count);
}

int sluice_cq_query_count(struct sluice_cq *cq, uint32_t *produced)
{
	if (cq == NULL || produced == NULL)
		return FAIL_NULL("cq and produced");
	class_lock(cq->device);
	return class_unlock(cq->device, cq->device->ops->cq_query_count(cq, produced));
}

int sluice_qp_query_counts_sized(struct sluice_qp *qp, struct sluice_qp_counts *counts, size_t size)
{
	struct sluice_qp_counts ours;

	if (qp == NULL || counts == NULL)
		return FAIL_NULL("qp and counts");
	struct sluice_device *device = qp->pd->device;

	class_lock(device);
	int error = class_unlock(device, device->ops->qp_query_counts(qp, &ours));

	if (error == 0)
		copy_attr_out(counts, size, &ours, sizeof(ours));
	return error;
}
