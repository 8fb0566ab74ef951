/* SPDX-License-Identifier: BSD-3-Clause */
/* What goes with posting, and is not inline. */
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
