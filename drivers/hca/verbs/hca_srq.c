/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Making, arming and destroying shared receive queues, with the commands of Linux's ib/srq_cmd.c.
 * The firmware calls an ordinary one an RMP. XRC domains are here too.
 */
#include <rte_bitops.h>

#include "cache_lines.h"
#include "hca_health.h"
#include "hca_verbs.h"

#define RMP_READY 1
#define ARM_XRC_SRQ 1

static int create_rmp(struct hca_core *core, struct hca_srq *srq)
{
	uint8_t in[HW_SIZE(create_rmp_in)] = { 0 };
	uint8_t *context = HW_AT(create_rmp_in, in, ctx);
	uint8_t *wq = HW_AT(rmpc, context, wq);

	HW_SET(rmpc, context, state, RMP_READY);
	HW_SET(wq, wq, log_wq_stride, srq->log_stride);
	HW_SET(wq, wq, log_wq_sz, rte_log2_u32(srq->mask + 1));
	HW_SET(wq, wq, pd, srq->public.pd->number);
	HW_SET(wq, wq, dbr_addr, srq->memory.record.iova);
	return hca_create_queue(core, HW_CMD_CREATE_RMP, in, sizeof(in), &srq->memory.ring,
				&srq->public.number);
}

static int create_xrc_srq(struct hca_core *core, struct hca_srq *srq)
{
	uint8_t in[HW_SIZE(create_xrc_srq_in)] = { 0 };
	uint8_t *context = HW_AT(create_xrc_srq_in, in, xrc_srq_context_entry);
	struct hca_cq *cq = hca_cq_of(srq->public.attr.cq);

	__atomic_store_n(&cq->xrc_srqs, &hca_verbs_of(cq->public.device)->srqs, __ATOMIC_RELAXED);
	HW_SET(xrc_srqc, context, log_rq_stride, srq->log_stride - rte_log2_u32(HW_SEGMENT_BYTES));
	HW_SET(xrc_srqc, context, log_xrc_srq_size, rte_log2_u32(srq->mask + 1));
	HW_SET(xrc_srqc, context, pd, srq->public.pd->number);
	HW_SET(xrc_srqc, context, xrcd, srq->public.attr.xrcd->number);
	HW_SET(xrc_srqc, context, cqn, cq->number);
	if (HCA_CAP(core, cqe_version) == 1)
		HW_SET(xrc_srqc, context, user_index, HCA_NO_USER_INDEX);
	hw_store_be64(HW_AT(xrc_srqc, context, db_record_addr_h), srq->memory.record.iova);
	return hca_create_queue(core, HW_CMD_CREATE_XRC_SRQ, in, sizeof(in), &srq->memory.ring,
				&srq->public.number);
}

static bool is_xrc(const struct sluice_srq *srq)
{
	return srq->attr.xrcd != NULL;
}

static uint16_t destroy_opcode(const struct sluice_srq *srq)
{
	return is_xrc(srq) ? HW_CMD_DESTROY_XRC_SRQ : HW_CMD_DESTROY_RMP;
}

int hca_srq_create(struct sluice_pd *pd, const struct sluice_srq_attr *attr,
		   struct sluice_srq **result)
{
	struct hca_verbs *verbs = hca_verbs_of(pd->device);
	struct hca_core *core = verbs->core;
	uint32_t entries = rte_align32pow2(attr->max_depth + 1);
	struct hca_srq *srq = allocate_cache_lines(
		sizeof(*srq) + entries * (sizeof(*srq->ids) + sizeof(*srq->busy)));

	if (srq == NULL)
		return FAIL(ENOMEM, "no memory for an SRQ");
	srq->public.pd = pd;
	srq->public.attr = *attr;
	srq->public.attr.max_depth = entries - 1;
	srq->ids = (uint64_t *)(srq + 1);
	srq->busy = (uint8_t *)(srq->ids + entries);
	srq->busy[srq->next] = 1;
	srq->mask = entries - 1;
	/* The first segment of a WQE is its link. */
	srq->log_stride = rte_log2_u32((attr->sges + 1) * HW_SEGMENT_BYTES);
	srq->usable = attr->depth + 1;
	hca_srq_init(srq,
		     hca_lock_mode(attr->flags & SLUICE_SRQ_SINGLE_THREADED, verbs->thread_checks));
	int error = hca_queue_memory_alloc(&core->dma, (size_t)entries << srq->log_stride,
					   &srq->memory);

	if (error == 0)
		error = is_xrc(&srq->public) ? create_xrc_srq(core, srq) : create_rmp(core, srq);
	if (error == 0)
		error = hca_object_add(core, &verbs->srqs, srq->public.number, srq,
				       destroy_opcode(&srq->public));
	if (error != 0) {
		hca_queue_memory_free(&core->dma, &srq->memory);
		free(srq);
		return error;
	}
	*result = &srq->public;
	return 0;
}

/* No firmware can resize one, so the ring stays, and the poster uses more or less of it. */
int hca_srq_resize(struct sluice_srq *public, uint32_t depth)
{
	struct hca_srq *srq = hca_srq_of(public);
	uint32_t outstanding = 0;

	hca_lock_wait(&srq->lock);
	for (uint32_t i = 0; i <= srq->mask; i++)
		outstanding +=
			i != srq->next && __atomic_load_n(&srq->busy[i], __ATOMIC_RELAXED) != 0;
	if (outstanding > depth)
		return hca_lock_leave(&srq->lock,
				      FAIL(EBUSY,
					   "the SRQ has %u receives outstanding: give at least "
					   "that depth, or let them complete",
					   outstanding));
	srq->usable = depth + 1;
	return hca_lock_leave(&srq->lock, 0);
}

int hca_srq_arm(struct sluice_srq *srq, uint32_t limit)
{
	struct hca_core *core = hca_core_of(srq->pd->device);
	uint8_t in[HW_SIZE(modify_rmp_in)] = { 0 };
	uint8_t *context = HW_AT(modify_rmp_in, in, ctx);

	HW_SET(cmd_in, in, object, srq->number);
	if (is_xrc(srq)) {
		HW_SET(cmd_in, in, op_mod, ARM_XRC_SRQ);
		HW_SET(arm_xrc_srq_in, in, lwm, limit);
		return hca_command_in(core, HW_CMD_ARM_XRC_SRQ, in, HW_SIZE(arm_xrc_srq_in), NULL);
	}
	HW_SET(modify_rmp_in, in, rmp_state, RMP_READY);
	HW_SET(rmp_bitmask, HW_AT(modify_rmp_in, in, bitmask), lwm, 1);
	HW_SET(rmpc, context, state, RMP_READY);
	HW_SET(wq, HW_AT(rmpc, context, wq), lwm, limit);
	return hca_command_in(core, HW_CMD_MODIFY_RMP, in, sizeof(in), NULL);
}

int hca_srq_limit(struct sluice_srq *srq)
{
	struct hca_core *core = hca_core_of(srq->pd->device);
	uint8_t rmp[HW_SIZE(query_rmp_out)], xrc[HW_SIZE(query_xrc_srq_out)];
	int error = is_xrc(srq) ? hca_query_object(core, HW_CMD_QUERY_XRC_SRQ, srq->number, xrc,
						   sizeof(xrc))
				: hca_query_object(core, HW_CMD_QUERY_RMP, srq->number, rmp,
						   sizeof(rmp));

	if (error != 0)
		return error;
	if (is_xrc(srq))
		return HW_GET(xrc_srqc, HW_AT(query_xrc_srq_out, xrc, xrc_srq_context_entry), lwm);
	return HW_GET(wq, HW_AT(rmpc, HW_AT(query_rmp_out, rmp, rmp_context), wq), lwm);
}

int hca_srq_destroy(struct sluice_srq *srq)
{
	struct hca_verbs *verbs = hca_verbs_of(srq->pd->device);
	int error = hca_release(verbs->core, destroy_opcode(srq), srq->number);

	if (error != 0)
		return error;
	if (is_xrc(srq))
		hca_cq_clean(hca_cq_of(srq->attr.cq), NULL, hca_srq_of(srq));
	hca_object_remove(verbs->core, &verbs->srqs, srq->number);
	class_drop_events(srq->pd->device, &srq->events);
	hca_queue_memory_free(&verbs->core->dma, &hca_srq_of(srq)->memory);
	free(srq);
	return 0;
}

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
