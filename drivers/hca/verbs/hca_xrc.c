/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC domains, and the placeholders for what XRC and DC QPs lack. */
#include "hca_health.h"
#include "hca_verbs.h"

int hca_xrcd_create(struct sluice_device *device, uint32_t *number)
{
	return hca_command_in(hca_core_of(device), HW_CMD_ALLOC_XRCD, NULL, 0, number);
}

int hca_xrcd_destroy(struct sluice_device *device, uint32_t number)
{
	return hca_release(hca_core_of(device), HW_CMD_DEALLOC_XRCD, number);
}

int hca_placeholders_create(struct sluice_device *device)
{
	struct hca_placeholders *xrc = &hca_verbs_of(device)->placeholders;
	int error = xrc->has_xrcd ? 0 : hca_xrcd_create(device, &xrc->xrcd.number);

	xrc->has_xrcd = error == 0;
	if (error == 0 && xrc->pd == NULL)
		error = hca_pd_create(device, &xrc->pd);
	if (error == 0 && xrc->cq == NULL)
		error = hca_cq_create(device, &(struct sluice_cq_attr){ .depth = 1 }, &xrc->cq);
	struct sluice_srq_attr attr = {
		.sges = 1, .depth = 1, .max_depth = 1, .xrcd = &xrc->xrcd, .cq = xrc->cq
	};

	if (error == 0 && xrc->srq == NULL)
		error = hca_srq_create(xrc->pd, &attr, &xrc->srq);
	attr.xrcd = NULL;
	attr.cq = NULL;
	if (error == 0 && xrc->plain_srq == NULL)
		error = hca_srq_create(xrc->pd, &attr, &xrc->plain_srq);
	return error;
}

static int try_to_destroy(struct sluice_device *device)
{
	struct hca_placeholders *xrc = &hca_verbs_of(device)->placeholders;
	int error = 0;

	DESTROY_PART(error, hca_srq_destroy, xrc->plain_srq);
	DESTROY_PART(error, hca_srq_destroy, xrc->srq);
	DESTROY_PART(error, hca_cq_destroy, xrc->cq);
	DESTROY_PART(error, hca_pd_destroy, xrc->pd);
	return error == 0 && xrc->has_xrcd ? hca_xrcd_destroy(device, xrc->xrcd.number) : error;
}

void hca_placeholders_destroy(struct sluice_device *device)
{
	if (try_to_destroy(device) == 0)
		return;
	/* Nobody can try again, and a device that has been stopped refuses nothing. */
	hca_fail(hca_core_of(device));
	try_to_destroy(device);
}
