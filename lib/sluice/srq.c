/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues, and the XRC domains that hold them. */
#include <stdlib.h>

#include "class.h"

#define DEFAULT_DEPTH 128u

int class_check_claim(const char *what, const struct share_claim *claim, const struct sluice_cq *cq)
{
	if (claim->users == 0 || claim->share == cq->attr.share)
		return 0;
	return FAIL(EXDEV, "the %s serves share %u, and the CQ is on %u: make one for each share",
		    what, claim->share, cq->attr.share);
}

void class_count_claim(struct share_claim *claim, const struct sluice_cq *cq, int change)
{
	claim->share = cq->attr.share;
	claim->users += change;
}

int sluice_xrcd_create(struct sluice_device *device, struct sluice_xrcd **result)
{
	if (device == NULL || result == NULL)
		return FAIL_NULL("device and xrcd");
	if (CLASS_NEED(device, true, SLUICE_CAP_XRC) != 0)
		return -EOPNOTSUPP;
	struct sluice_xrcd *xrcd = calloc(1, sizeof(*xrcd));

	if (xrcd == NULL)
		return FAIL(ENOMEM, "no memory for an XRC domain");
	class_lock(device);
	int error = device->ops->xrcd_create(device, &xrcd->number);

	if (error == 0) {
		xrcd->device = device;
		device->xrcds++;
		*result = xrcd;
	} else {
		free(xrcd);
	}
	return class_unlock(device, error);
}

int sluice_xrcd_destroy(struct sluice_xrcd *xrcd)
{
	if (xrcd == NULL)
		return 0;
	struct sluice_device *device = xrcd->device;
	int error;

	class_lock(device);
	if (xrcd->members.users != 0)
		error = FAIL(EBUSY, "the XRC domain still has %u SRQs and QPs: destroy them first",
			     xrcd->members.users);
	else
		error = device->ops->xrcd_destroy(device, xrcd->number);
	if (error == 0) {
		device->xrcds--;
		free(xrcd);
	}
	return class_unlock(device, error);
}

int class_check_xrcd(const struct sluice_device *device, const struct sluice_xrcd *xrcd,
		     const struct sluice_cq *cq)
{
	if (xrcd->device != device || cq->device != device)
		return FAIL(EXDEV, "the XRC domain or the CQ belongs to another device: make them "
				   "on the PD's");
	return class_check_claim("XRC domain", &xrcd->members, cq);
}

int class_check_srq_cq(const struct sluice_cq *cq)
{
	if ((cq->attr.flags & SLUICE_CQ_IGNORE_OVERRUN) == 0)
		return 0;
	return FAIL(
		EINVAL,
		"only polling frees an SRQ's receives: use a CQ without SLUICE_CQ_IGNORE_OVERRUN");
}

static int check_attr(const struct sluice_device *device, const struct sluice_srq_attr *attr)
{
	const struct sluice_device_attr *limits = &device->attr;

	if (CLASS_NEED(device, true, SLUICE_CAP_SRQ) != 0 ||
	    check_bits("the SRQ's flags", attr->flags, SLUICE_SRQ_SINGLE_THREADED) != 0)
		return -EOPNOTSUPP;
	if (check_limit("the SRQ's sges", attr->sges, limits->max_srq_sges) != 0 ||
	    check_limit("the SRQ's depth", attr->depth,
			RTE_MIN(attr->max_depth, limits->max_srq_depth)) != 0 ||
	    check_limit("max_depth", attr->max_depth, limits->max_srq_depth) != 0)
		return -EINVAL;
	if ((attr->xrcd == NULL) != (attr->cq == NULL))
		return FAIL(EINVAL, "an XRC SRQ needs both xrcd and cq, and any other SRQ neither");
	if (attr->xrcd == NULL)
		return 0;
	return class_check_srq_cq(attr->cq) != 0 ? -EINVAL
						 : class_check_xrcd(device, attr->xrcd, attr->cq);
}

static void count_uses(struct sluice_pd *pd, const struct sluice_srq_attr *attr, int change)
{
	pd->others += change;
	if (attr->cq != NULL) {
		class_count_claim(&attr->xrcd->members, attr->cq, change);
		attr->cq->queues += change;
		attr->cq->requests += (int64_t)change * attr->max_depth;
	} else {
		pd->device->srq_requests += (int64_t)change * attr->max_depth;
	}
}

int sluice_srq_create_sized(struct sluice_pd *pd, const struct sluice_srq_attr *given, size_t size,
			    struct sluice_srq **srq)
{
	struct sluice_srq_attr attr;

	if (pd == NULL || srq == NULL)
		return FAIL_NULL("pd and srq");
	int error = copy_attr_in("sluice_srq_attr", &attr, sizeof(attr), given, size);

	if (error != 0)
		return error;
	uint32_t most = attr.max_depth != 0 ? attr.max_depth : pd->device->attr.max_srq_depth;

	attr.sges = RTE_MAX(attr.sges, 1u);
	if (attr.depth == 0)
		attr.depth = RTE_MIN(DEFAULT_DEPTH, most);
	if (attr.max_depth == 0)
		attr.max_depth = attr.depth;
	class_lock(pd->device);
	error = check_attr(pd->device, &attr);
	if (error == 0)
		error = pd->device->ops->srq_create(pd, &attr, srq);
	if (error == 0) {
		(*srq)->events.event =
			(struct sluice_event){ .srq = *srq, .context = attr.context };
		count_uses(pd, &(*srq)->attr, 1);
	}
	if (class_unlock(pd->device, error) != 0 || attr.cq == NULL)
		return error;
	error = class_cq_make_room(attr.cq);
	if (error != 0) {
		sluice_srq_destroy(*srq);
		*srq = NULL;
	}
	return error;
}

int sluice_srq_destroy(struct sluice_srq *srq)
{
	if (srq == NULL)
		return 0;
	struct sluice_pd *pd = srq->pd;
	struct sluice_srq_attr attr = srq->attr;
	int error;

	if (attr.cq != NULL)
		pd->device->ops->cq_lock(attr.cq, true);
	class_lock(pd->device);
	if (srq->qps.users != 0)
		error = FAIL(EBUSY, "%u QPs still use the SRQ: destroy them first", srq->qps.users);
	else
		error = pd->device->ops->srq_destroy(srq);
	if (attr.cq != NULL)
		pd->device->ops->cq_lock(attr.cq, false);
	if (error == 0)
		count_uses(pd, &attr, -1);
	return class_unlock(pd->device, error);
}

uint32_t sluice_srq_number(const struct sluice_srq *srq)
{
	return srq->number;
}

int sluice_srq_resize(struct sluice_srq *srq, uint32_t depth)
{
	if (srq == NULL)
		return FAIL_NULL("srq");
	struct sluice_device *device = srq->pd->device;

	if (depth == 0 || depth > srq->attr.max_depth)
		return FAIL(EINVAL,
			    "the SRQ cannot have depth %u: give 1 to %u, or make it with a larger "
			    "max_depth",
			    depth, srq->attr.max_depth);
	class_lock(device);
	int error = device->ops->srq_resize(srq, depth);

	if (error == 0)
		srq->attr.depth = depth;
	return class_unlock(device, error);
}

int sluice_srq_arm(struct sluice_srq *srq, uint32_t limit)
{
	if (srq == NULL)
		return FAIL_NULL("srq");
	struct sluice_device *device = srq->pd->device;

	class_lock(device);
	int error = check_limit("the SRQ's limit", limit, srq->attr.depth);

	return class_unlock(device, error != 0 ? error : device->ops->srq_arm(srq, limit));
}

int sluice_srq_query_sized(struct sluice_srq *srq, struct sluice_srq_attr *attr, size_t size)
{
	if (srq == NULL)
		return FAIL_NULL("srq");
	struct sluice_device *device = srq->pd->device;

	class_lock(device);
	copy_attr_out(attr, size, &srq->attr, sizeof(srq->attr));
	return class_unlock(device, device->ops->srq_limit(srq));
}
