/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC domains, and the objects that stand in for what XRC and DC QPs lack, as in Linux. */
#include "hca.h"

int hca_xrcd_create(struct sluice_device *device, uint32_t *number)
{
	return hca_order(hca_of(device), HW_CMD_ALLOC_XRCD, NULL, 0, number);
}

int hca_xrcd_destroy(struct sluice_device *device, uint32_t number)
{
	return hca_release(hca_of(device), HW_CMD_DEALLOC_XRCD, number);
}

static void destroy_stand_ins(struct hca *hca)
{
	struct hca_xrc_stand_in *xrc = &hca->xrc;

	if (xrc->plain_srq != NULL)
		hca_srq_destroy(xrc->plain_srq);
	if (xrc->srq != NULL)
		hca_srq_destroy(xrc->srq);
	if (xrc->cq != NULL)
		hca_cq_destroy(xrc->cq);
	if (xrc->pd != NULL)
		hca_pd_destroy(xrc->pd);
	hca_xrcd_destroy(&hca->public, xrc->xrcd.number);
	*xrc = (struct hca_xrc_stand_in){ .users = 0 };
}

static int create_stand_ins(struct hca *hca)
{
	struct hca_xrc_stand_in *xrc = &hca->xrc;
	int error = hca_xrcd_create(&hca->public, &xrc->xrcd.number);

	if (error != 0)
		return error;
	error = hca_pd_create(&hca->public, &xrc->pd);
	if (error == 0)
		error = hca_cq_create(&hca->public, &(struct sluice_cq_attr){ .depth = 1 },
				      &xrc->cq);
	struct sluice_srq_attr attr = {
		.sges = 1, .depth = 1, .max_depth = 1, .xrcd = &xrc->xrcd, .cq = xrc->cq
	};

	if (error == 0)
		error = hca_srq_create(xrc->pd, &attr, &xrc->srq);
	attr.xrcd = NULL;
	attr.cq = NULL;
	if (error == 0)
		error = hca_srq_create(xrc->pd, &attr, &xrc->plain_srq);
	if (error != 0)
		destroy_stand_ins(hca);
	return error;
}

int hca_xrc_join(struct hca *hca)
{
	int error = hca->xrc.users == 0 ? create_stand_ins(hca) : 0;

	if (error == 0)
		hca->xrc.users++;
	return error;
}

void hca_xrc_leave(struct hca *hca)
{
	if (--hca->xrc.users == 0)
		destroy_stand_ins(hca);
}
