/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC domains. */
#include <stdlib.h>

#include "class.h"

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
