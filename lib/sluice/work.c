/* SPDX-License-Identifier: BSD-3-Clause */
/* What goes with posting and is not inline: checking requests, and how far queues have come. */
#include <assert.h>

#include "class.h"

static_assert(sizeof(void *) != 8 || sizeof(struct sluice_send) == 64, "requests cannot grow");

int sluice_check_send(const struct sluice_qp *qp, const struct sluice_send *request)
{
	return qp->pd->device->ops->check_send(qp, request);
}

int sluice_check_recv(const struct sluice_qp *qp, const struct sluice_recv *request)
{
	return qp->pd->device->ops->check_recv(qp, request);
}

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

const char *sluice_post_error_text(int error)
{
	switch (error) {
	case -ENOSPC:
		return "the queue is full: poll a signaled completion";
	case -E2BIG:
		return "more buffers than the queue was made for: raise send_sges or recv_sges";
	case -EMSGSIZE:
		return "longer than inline_bytes, the MTU of a datagram or the largest message";
	case -EINVAL:
		return "its buffers, flags or fields do not suit its opcode";
	case -EOPNOTSUPP:
		return "the device or the QP lacks this opcode or flag";
	case -EPERM:
		return "WAIT and the enables need a QP made with SLUICE_QP_CROSS_CHANNEL";
	case -EXDEV:
		return "it names an object of another device, share or PD";
	case -EACCES:
		return "the window would pass the ends or the rights of its region";
	case -ENXIO:
		return "the queue to enable is not managed: make its QP with a MANAGED flag";
	case -ERANGE:
		return "it would enable more than has been posted: post to the target first";
	case -ENOTCONN:
		return "the QP is not ready: connect it first";
	case -EBUSY:
		return "another thread is using this single-threaded queue";
	case -ENODEV:
		return "the device has failed: close it";
	default:
		return "not an error from posting";
	}
}
