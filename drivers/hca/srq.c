/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Making, arming and destroying shared receive queues. The firmware calls an ordinary one an RMP.
 */
#include <rte_bitops.h>

#include "queue.h"

#define MOST_LOG_SRQS 24u
#define RMP_READY 1
#define ARM_XRC_SRQ 1

void hca_srq_limits(const struct hca *hca, struct sluice_device_attr *attr)
{
	if (HCA_CAP(hca, log_max_srq) == 0 || HCA_CAP(hca, log_max_srq_sz) == 0)
		return;
	attr->valid |= SLUICE_DEVICE_ATTR_SRQ;
	attr->capabilities |= SLUICE_CAP_SRQ;
	attr->max_srqs = 1u << RTE_MIN(HCA_CAP(hca, log_max_srq), MOST_LOG_SRQS);
	attr->max_srq_depth =
		(1u << RTE_MIN(HCA_CAP(hca, log_max_srq_sz), HCA_MOST_LOG_ENTRIES)) - 1;
	attr->max_srq_sges = attr->max_recv_sges - 1;
	if (HCA_CAP(hca, xrc)) {
		attr->capabilities |= SLUICE_CAP_XRC;
		attr->max_xrcds = 1u << RTE_MIN(HCA_CAP(hca, log_max_xrcd), MOST_LOG_SRQS);
	}
}

static int create_rmp(struct hca *hca, struct hca_srq *srq)
{
	uint8_t in[HW_SIZE(create_rmp_in)] = { 0 };
	uint8_t *context = HW_AT(create_rmp_in, in, ctx);
	uint8_t *wq = HW_AT(rmpc, context, wq);

	HW_SET(rmpc, context, state, RMP_READY);
	HW_SET(wq, wq, log_wq_stride, srq->log_stride);
	HW_SET(wq, wq, log_wq_sz, rte_log2_u32(srq->mask + 1));
	HW_SET(wq, wq, pd, hca_pd_number(srq->public.pd));
	HW_SET(wq, wq, dbr_addr, srq->record.iova);
	return hca_create_queue(hca, HW_CMD_CREATE_RMP, in, sizeof(in), &srq->ring,
				&srq->public.number);
}

static int create_xrc_srq(struct hca *hca, struct hca_srq *srq)
{
	uint8_t in[HW_SIZE(create_xrc_srq_in)] = { 0 };
	uint8_t *context = HW_AT(create_xrc_srq_in, in, xrc_srq_context_entry);
	struct hca_cq *cq = hca_cq_of(srq->public.attr.cq);

	__atomic_store_n(&cq->serves_xrc, true, __ATOMIC_RELAXED);
	HW_SET(xrc_srqc, context, log_rq_stride, srq->log_stride - rte_log2_u32(HW_SEGMENT_BYTES));
	HW_SET(xrc_srqc, context, log_xrc_srq_size, rte_log2_u32(srq->mask + 1));
	HW_SET(xrc_srqc, context, pd, hca_pd_number(srq->public.pd));
	HW_SET(xrc_srqc, context, xrcd, srq->public.attr.xrcd->number);
	HW_SET(xrc_srqc, context, cqn, cq->number);
	if (HCA_CAP(hca, cqe_version) == 1)
		HW_SET(xrc_srqc, context, user_index, HCA_NO_USER_INDEX);
	hw_store_be64(HW_AT(xrc_srqc, context, db_record_addr_h), srq->record.iova);
	return hca_create_queue(hca, HW_CMD_CREATE_XRC_SRQ, in, sizeof(in), &srq->ring,
				&srq->public.number);
}

static bool is_xrc(const struct sluice_srq *srq)
{
	return srq->attr.xrcd != NULL;
}

static int release(struct hca *hca, const struct sluice_srq *srq)
{
	return hca_release(hca, is_xrc(srq) ? HW_CMD_DESTROY_XRC_SRQ : HW_CMD_DESTROY_RMP,
			   srq->number);
}

static int create_on_device(struct hca *hca, struct hca_srq *srq)
{
	size_t bytes = (size_t)(srq->mask + 1) << srq->log_stride;
	int error = hca_dma_alloc(&hca->dma, RTE_MAX(bytes, (size_t)HW_PAGE_SIZE), &srq->ring);

	if (error == 0)
		error = hca_dma_alloc(&hca->dma, sizeof(rte_be32_t), &srq->record);
	if (error == 0)
		error = is_xrc(&srq->public) ? create_xrc_srq(hca, srq) : create_rmp(hca, srq);
	if (error != 0)
		return error;
	error = hca_table_add(&hca->srqs, srq->public.number, srq);
	if (error != 0)
		release(hca, &srq->public);
	return error;
}

static void free_srq(struct hca *hca, struct hca_srq *srq)
{
	hca_dma_free(&hca->dma, &srq->ring);
	hca_dma_free(&hca->dma, &srq->record);
	free(srq);
}

int hca_srq_create(struct sluice_pd *pd, const struct sluice_srq_attr *attr,
		   struct sluice_srq **result)
{
	struct hca *hca = hca_of(pd->device);
	uint32_t entries = rte_align32pow2(attr->max_depth + 1);
	struct hca_srq *srq =
		hca_alloc_lines(sizeof(*srq) + entries * (sizeof(*srq->ids) + sizeof(*srq->busy)));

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
	hca_post_srq_init(
		srq, hca_guard_kind(attr->flags & SLUICE_SRQ_SINGLE_THREADED, hca->thread_checks));
	int error = create_on_device(hca, srq);

	if (error != 0)
		free_srq(hca, srq);
	else
		*result = &srq->public;
	return error;
}

/* No firmware can resize one, so the ring stays, and the poster uses more or less of it. */
int hca_srq_resize(struct sluice_srq *public, uint32_t depth)
{
	struct hca_srq *srq = hca_srq_of(public);
	uint32_t outstanding = 0;

	hca_guard_wait(&srq->guard);
	for (uint32_t i = 0; i <= srq->mask; i++)
		outstanding +=
			i != srq->next && __atomic_load_n(&srq->busy[i], __ATOMIC_RELAXED) != 0;
	if (outstanding > depth)
		return hca_guard_leave(&srq->guard,
				       FAIL(EBUSY,
					    "the SRQ has %u receives outstanding: give at least "
					    "that depth, or let them complete",
					    outstanding));
	srq->usable = depth + 1;
	return hca_guard_leave(&srq->guard, 0);
}

static int arm_rmp(struct sluice_srq *srq, uint32_t limit)
{
	uint8_t in[HW_SIZE(modify_rmp_in)] = { 0 };
	uint8_t *context = HW_AT(modify_rmp_in, in, ctx);

	HW_SET(cmd_in, in, object, srq->number);
	HW_SET(modify_rmp_in, in, rmp_state, RMP_READY);
	HW_SET(rmp_bitmask, HW_AT(modify_rmp_in, in, bitmask), lwm, 1);
	HW_SET(rmpc, context, state, RMP_READY);
	HW_SET(wq, HW_AT(rmpc, context, wq), lwm, limit);
	return hca_order(hca_of(srq->pd->device), HW_CMD_MODIFY_RMP, in, sizeof(in), NULL);
}

int hca_srq_arm(struct sluice_srq *srq, uint32_t limit)
{
	uint8_t in[HW_SIZE(arm_xrc_srq_in)] = { 0 };

	if (!is_xrc(srq))
		return arm_rmp(srq, limit);
	HW_SET(cmd_in, in, op_mod, ARM_XRC_SRQ);
	HW_SET(cmd_in, in, object, srq->number);
	HW_SET(arm_xrc_srq_in, in, lwm, limit);
	return hca_order(hca_of(srq->pd->device), HW_CMD_ARM_XRC_SRQ, in, sizeof(in), NULL);
}

static int limit_of_rmp(struct sluice_srq *srq)
{
	uint8_t out[HW_SIZE(query_rmp_out)];
	int error = hca_query_object(hca_of(srq->pd->device), HW_CMD_QUERY_RMP, srq->number, out,
				     sizeof(out));

	return error != 0 ? error
			  : (int)HW_GET(wq, HW_AT(rmpc, HW_AT(query_rmp_out, out, rmp_context), wq),
					lwm);
}

int hca_srq_limit(struct sluice_srq *srq)
{
	uint8_t out[HW_SIZE(query_xrc_srq_out)];

	if (!is_xrc(srq))
		return limit_of_rmp(srq);
	int error = hca_query_object(hca_of(srq->pd->device), HW_CMD_QUERY_XRC_SRQ, srq->number,
				     out, sizeof(out));

	return error != 0 ? error
			  : (int)HW_GET(xrc_srqc,
					HW_AT(query_xrc_srq_out, out, xrc_srq_context_entry), lwm);
}

int hca_srq_destroy(struct sluice_srq *srq)
{
	struct hca *hca = hca_of(srq->pd->device);
	int error = release(hca, srq);

	if (error != 0)
		return error;
	if (is_xrc(srq))
		hca_cq_scrub(hca_cq_of(srq->attr.cq), NULL, hca_srq_of(srq));
	/* Or an event of this SRQ's could be taken for one of the next with its number. */
	hca_events_poll(hca);
	class_drop_events(&hca->public, &srq->events);
	hca_table_remove(&hca->srqs, srq->number);
	free_srq(hca, hca_srq_of(srq));
	return 0;
}
