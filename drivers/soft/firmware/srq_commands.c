/* SPDX-License-Identifier: BSD-3-Clause */
/* Making, changing and destroying shared receive queues: RMPs, and XRC SRQs. */
#include <stdlib.h>

#include "command.h"

#define LOG_SEGMENT_BYTES 4
#define MAX_LOG_PAGE_SIZE 31
#define RMP_READY 1

static void release_srq(struct soft_hca *hca __rte_unused, void *object)
{
	struct soft_srq *srq = object;

	soft_count_users(srq->pd, -1);
	soft_count_users(srq->xrcd, -1);
	soft_count_users(srq->cq, -1);
	soft_memory_release(&srq->memory);
}

const struct soft_object_type soft_rmp_type = { SOFT_TYPE("RMP", queues.srqs, struct soft_srq),
						.has_share = true, .release = release_srq };
static const struct soft_object_type xrc_srq_type = { SOFT_TYPE("XRC SRQ", queues.srqs,
								struct soft_srq),
						      .has_share = true, .release = release_srq };

static int take_ring(struct soft_command *command, struct soft_srq *srq, const uint8_t *pages,
		     unsigned int log_page_size, unsigned int page_offset)
{
	if (srq->pd == NULL)
		return REFUSE(command, BAD_RESOURCE, "its PD does not exist");
	if (srq->log_size > SOFT_LOG_MAX_QUEUE_DEPTH || srq->log_stride < LOG_SEGMENT_BYTES ||
	    1U << srq->log_stride > SOFT_MAX_RECEIVE_WQE_BYTES ||
	    log_page_size > MAX_LOG_PAGE_SIZE || srq->record == 0 ||
	    srq->record % sizeof(rte_be32_t) != 0)
		return REFUSE(command, BAD_PARAMETER, "a bad size, stride or doorbell record");
	uint32_t bytes = 1U << (srq->log_size + srq->log_stride);

	srq->ring = (struct soft_ring){ &srq->memory, 0, bytes - 1 };
	return soft_take_queue_pages(command, &srq->memory, pages, log_page_size, page_offset,
				     bytes);
}

static int create_rmp(struct soft_command *command)
{
	const uint8_t *wq = HW_AT(rmpc, HW_AT(create_rmp_in, command->in, ctx), wq);
	struct soft_srq *srq = command->object;

	srq->pd = soft_hold(command->hca, &soft_pd_type, HW_GET(wq, wq, pd));
	srq->record = HW_GET(wq, wq, dbr_addr);
	srq->limit = HW_GET(wq, wq, lwm);
	srq->log_size = HW_GET(wq, wq, log_wq_sz);
	srq->log_stride = HW_GET(wq, wq, log_wq_stride);
	if (HW_GET(wq, wq, wq_type) != 0 || HW_GET(wq, wq, wq_signature) ||
	    HW_GET(wq, wq, wq_umem_valid) || HW_GET(wq, wq, dbr_umem_valid))
		return REFUSE(command, BAD_PARAMETER, "only plain linked lists are implemented");
	return take_ring(command, srq, HW_AT(wq, wq, pas), HW_GET(wq, wq, log_wq_pg_sz),
			 HW_GET(wq, wq, page_offset));
}

static int create_xrc_srq(struct soft_command *command)
{
	const uint8_t *context = HW_AT(create_xrc_srq_in, command->in, xrc_srq_context_entry);
	struct soft_hca *hca = command->hca;
	struct soft_srq *srq = command->object;

	srq->pd = soft_hold(hca, &soft_pd_type, HW_GET(xrc_srqc, context, pd));
	srq->record = hw_load_be64(HW_AT(xrc_srqc, context, db_record_addr_h));
	srq->limit = HW_GET(xrc_srqc, context, lwm);
	srq->log_size = HW_GET(xrc_srqc, context, log_xrc_srq_size);
	srq->log_stride = LOG_SEGMENT_BYTES + HW_GET(xrc_srqc, context, log_rq_stride);
	srq->xrcd = soft_hold(hca, &soft_xrcd_type, HW_GET(xrc_srqc, context, xrcd));
	srq->cq = soft_hold(hca, &soft_cq_type, HW_GET(xrc_srqc, context, cqn));
	srq->user_index = rte_cpu_to_be_32(HW_GET(xrc_srqc, context, user_index));
	if (srq->xrcd == NULL || srq->cq == NULL)
		return REFUSE(command, BAD_RESOURCE, "its domain or CQ does not exist");
	if (HW_GET(xrc_srqc, context, wq_signature) || HW_GET(xrc_srqc, context, dbr_umem_valid) ||
	    HW_GET(create_xrc_srq_in, command->in, xrc_srq_umem_valid))
		return REFUSE(command, BAD_PARAMETER,
			      "signatures and umem queues are not implemented");
	srq->share = srq->cq->share;
	return take_ring(command, srq, HW_AT(create_xrc_srq_in, command->in, pas),
			 HW_GET(xrc_srqc, context, log_page_size),
			 HW_GET(xrc_srqc, context, page_offset));
}

static int query_rmp(struct soft_command *command)
{
	const struct soft_srq *srq = command->object;
	uint8_t *context = HW_AT(query_rmp_out, command->out, rmp_context);
	uint8_t *wq = HW_AT(rmpc, context, wq);

	HW_SET(rmpc, context, state, RMP_READY);
	HW_SET(wq, wq, pd, srq->pd->number);
	HW_SET(wq, wq, lwm, srq->limit);
	HW_SET(wq, wq, log_wq_sz, srq->log_size);
	HW_SET(wq, wq, log_wq_stride, srq->log_stride);
	return HW_STATUS_OK;
}

static int query_xrc_srq(struct soft_command *command)
{
	const struct soft_srq *srq = command->object;
	uint8_t *context = HW_AT(query_xrc_srq_out, command->out, xrc_srq_context_entry);

	HW_SET(xrc_srqc, context, pd, srq->pd->number);
	HW_SET(xrc_srqc, context, xrcd, srq->xrcd->number);
	HW_SET(xrc_srqc, context, cqn, srq->cq->object.number);
	HW_SET(xrc_srqc, context, lwm, srq->limit);
	HW_SET(xrc_srqc, context, log_xrc_srq_size, srq->log_size);
	HW_SET(xrc_srqc, context, log_rq_stride, srq->log_stride - LOG_SEGMENT_BYTES);
	return HW_STATUS_OK;
}

static int set_limit(struct soft_command *command)
{
	struct soft_srq *srq = command->object;
	const uint8_t *in = command->in;

	if (command->opcode == HW_CMD_ARM_XRC_SRQ)
		srq->limit = HW_GET(arm_xrc_srq_in, in, lwm);
	else if (HW_GET(rmp_bitmask, HW_AT(modify_rmp_in, in, bitmask), lwm))
		srq->limit = HW_GET(wq, HW_AT(rmpc, HW_AT(modify_rmp_in, in, ctx), wq), lwm);
	return HW_STATUS_OK;
}

const struct soft_command_entry soft_srq_commands[] = {
	{ HW_CMD_CREATE_RMP, .run = create_rmp, .in = HW_SIZE(create_rmp_in),
	  .makes = &soft_rmp_type },
	{ HW_CMD_MODIFY_RMP, .run = set_limit, .in = HW_SIZE(modify_rmp_in),
	  .names = &soft_rmp_type },
	{ HW_CMD_QUERY_RMP, .run = query_rmp, .out = HW_SIZE(query_rmp_out),
	  .names = &soft_rmp_type },
	{ HW_CMD_DESTROY_RMP, .run = soft_destroy, .names = &soft_rmp_type },
	{ HW_CMD_CREATE_XRC_SRQ, .run = create_xrc_srq, .in = HW_SIZE(create_xrc_srq_in),
	  .makes = &xrc_srq_type },
	{ HW_CMD_ARM_XRC_SRQ, .run = set_limit, .names = &xrc_srq_type },
	{ HW_CMD_QUERY_XRC_SRQ, .run = query_xrc_srq, .out = HW_SIZE(query_xrc_srq_out),
	  .names = &xrc_srq_type },
	{ HW_CMD_DESTROY_XRC_SRQ, .run = soft_destroy, .names = &xrc_srq_type },
	{ 0 },
};
