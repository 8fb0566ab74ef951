/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/srq.h"

#include <stdlib.h>

#include "device/command.h"

#define LOG_SEGMENT_BYTES 4
#define MAX_LOG_PAGE_SIZE 31
#define RMP_READY 1

bool soft_srq_take(struct soft_hca *hca, struct soft_srq *srq, uint16_t *index)
{
	const rte_be32_t *record = soft_dma_at(&hca->host, srq->record, sizeof(*record), false);
	uint16_t left = record != NULL ? rte_be_to_cpu_32(hw_observe32(record)) - srq->taken : 0;
	struct hw_next_segment link;

	if (left == 0 || !soft_ring_read(&srq->ring, (uint32_t)srq->head << srq->log_stride, &link,
					 sizeof(link)))
		return false;
	*index = srq->head;
	srq->head = rte_be_to_cpu_16(link.next) & ((1U << srq->log_size) - 1);
	srq->taken++;
	if (left - 1 < srq->limit) {
		srq->limit = 0;
		soft_event_raise(hca, &(struct hw_eqe){ .type = HW_EVENT_SRQ_LIMIT,
							.queue.number = rte_cpu_to_be_32(
								srq->object.number) });
	}
	return true;
}

static void count_users(struct soft_srq *srq, int change)
{
	srq->pd->users += change;
	if (srq->xrcd != NULL) {
		srq->xrcd->users += change;
		srq->cq->object.users += change;
	}
}

static void release_srq(struct soft_hca *hca __rte_unused, struct soft_object *object)
{
	struct soft_srq *srq = (struct soft_srq *)object;

	count_users(srq, -1);
	soft_memory_release(&srq->memory);
}

static const struct soft_object_type rmp_type = { .name = "RMP", .release = release_srq };
static const struct soft_object_type xrc_srq_type = { .name = "XRC SRQ", .release = release_srq };
static const struct soft_object_type xrcd_type = { .name = "XRC domain" };

static int create(struct soft_command *command, const struct soft_srq *wanted, const uint8_t *pages,
		  unsigned int log_page_size, unsigned int page_offset)
{
	if (wanted->pd == NULL)
		return REFUSE(command, BAD_RESOURCE, "its PD does not exist");
	if (wanted->log_size > SOFT_LOG_MAX_QUEUE_DEPTH || wanted->log_stride < LOG_SEGMENT_BYTES ||
	    1U << wanted->log_stride > SOFT_MAX_RECEIVE_WQE_BYTES ||
	    log_page_size > MAX_LOG_PAGE_SIZE || wanted->record == 0 ||
	    wanted->record % sizeof(rte_be32_t) != 0)
		return REFUSE(command, BAD_PARAMETER, "a bad size, stride or doorbell record");
	struct soft_srq *srq = soft_allocate(sizeof(*srq));
	uint32_t bytes = 1U << (wanted->log_size + wanted->log_stride);

	if (srq == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for a shared receive queue");
	*srq = *wanted;
	srq->ring = (struct soft_ring){ &srq->memory, 0, bytes - 1 };
	int status = soft_take_queue_pages(command, &srq->memory, pages, log_page_size, page_offset,
					   bytes);

	if (status != HW_STATUS_OK) {
		free(srq);
		return status;
	}
	count_users(srq, 1);
	return soft_publish(command, SOFT_SRQS, &srq->object);
}

static int create_rmp(struct soft_command *command)
{
	const uint8_t *wq = HW_AT(rmpc, HW_AT(create_rmp_in, command->in, ctx), wq);
	struct soft_srq wanted = {
		.object.type = &rmp_type,
		.pd = soft_find(command->hca, SOFT_PDS, HW_GET(wq, wq, pd)),
		.record = HW_GET(wq, wq, dbr_addr),
		.limit = HW_GET(wq, wq, lwm),
		.log_size = HW_GET(wq, wq, log_wq_sz),
		.log_stride = HW_GET(wq, wq, log_wq_stride),
	};

	if (HW_GET(wq, wq, wq_type) != 0 || HW_GET(wq, wq, wq_signature) ||
	    HW_GET(wq, wq, wq_umem_valid) || HW_GET(wq, wq, dbr_umem_valid))
		return REFUSE(command, BAD_PARAMETER, "only plain linked lists are implemented");
	return create(command, &wanted, HW_AT(wq, wq, pas), HW_GET(wq, wq, log_wq_pg_sz),
		      HW_GET(wq, wq, page_offset));
}

static int create_xrc_srq(struct soft_command *command)
{
	const uint8_t *context = HW_AT(create_xrc_srq_in, command->in, xrc_srq_context_entry);
	const struct soft_hca *hca = command->hca;
	struct soft_srq wanted = {
		.object.type = &xrc_srq_type,
		.pd = soft_find(hca, SOFT_PDS, HW_GET(xrc_srqc, context, pd)),
		.record = hw_load_be64(HW_AT(xrc_srqc, context, db_record_addr_h)),
		.limit = HW_GET(xrc_srqc, context, lwm),
		.log_size = HW_GET(xrc_srqc, context, log_xrc_srq_size),
		.log_stride = LOG_SEGMENT_BYTES + HW_GET(xrc_srqc, context, log_rq_stride),
		.xrcd = soft_find(hca, SOFT_XRCDS, HW_GET(xrc_srqc, context, xrcd)),
		.cq = soft_find(hca, SOFT_CQS, HW_GET(xrc_srqc, context, cqn)),
		.user_index = rte_cpu_to_be_32(HW_GET(xrc_srqc, context, user_index)),
	};

	if (wanted.xrcd == NULL || wanted.cq == NULL)
		return REFUSE(command, BAD_RESOURCE, "its domain or CQ does not exist");
	if (HW_GET(xrc_srqc, context, wq_signature) || HW_GET(xrc_srqc, context, dbr_umem_valid) ||
	    HW_GET(create_xrc_srq_in, command->in, xrc_srq_umem_valid))
		return REFUSE(command, BAD_PARAMETER,
			      "signatures and umem queues are not implemented");
	wanted.share = wanted.cq->share;
	return create(command, &wanted, HW_AT(create_xrc_srq_in, command->in, pas),
		      HW_GET(xrc_srqc, context, log_page_size),
		      HW_GET(xrc_srqc, context, page_offset));
}

static void describe_rmp(const struct soft_srq *srq, uint8_t *context)
{
	uint8_t *wq = HW_AT(rmpc, context, wq);

	HW_SET(rmpc, context, state, RMP_READY);
	HW_SET(wq, wq, pd, srq->pd->number);
	HW_SET(wq, wq, lwm, srq->limit);
	HW_SET(wq, wq, log_wq_sz, srq->log_size);
	HW_SET(wq, wq, log_wq_stride, srq->log_stride);
}

static void describe_xrc_srq(const struct soft_srq *srq, uint8_t *context)
{
	HW_SET(xrc_srqc, context, pd, srq->pd->number);
	HW_SET(xrc_srqc, context, xrcd, srq->xrcd->number);
	HW_SET(xrc_srqc, context, cqn, srq->cq->object.number);
	HW_SET(xrc_srqc, context, lwm, srq->limit);
	HW_SET(xrc_srqc, context, log_xrc_srq_size, srq->log_size);
	HW_SET(xrc_srqc, context, log_rq_stride, srq->log_stride - LOG_SEGMENT_BYTES);
}

static int command_srq(struct soft_command *command)
{
	const struct soft_object_type *type =
		command->opcode >= HW_CMD_CREATE_RMP ? &rmp_type : &xrc_srq_type;
	struct soft_srq *srq =
		soft_table_find_typed(&command->hca->tables[SOFT_SRQS], command->object, type);
	const uint8_t *in = command->in;

	if (srq == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no %s %#x", type->name,
			      command->object);
	switch (command->opcode) {
	case HW_CMD_MODIFY_RMP:
		if (HW_GET(rmp_bitmask, HW_AT(modify_rmp_in, in, bitmask), lwm))
			srq->limit =
				HW_GET(wq, HW_AT(rmpc, HW_AT(modify_rmp_in, in, ctx), wq), lwm);
		return HW_STATUS_OK;
	case HW_CMD_ARM_XRC_SRQ:
		srq->limit = HW_GET(arm_xrc_srq_in, in, lwm);
		return HW_STATUS_OK;
	case HW_CMD_QUERY_RMP:
		describe_rmp(srq, HW_AT(query_rmp_out, command->out, rmp_context));
		return HW_STATUS_OK;
	case HW_CMD_QUERY_XRC_SRQ:
		describe_xrc_srq(srq,
				 HW_AT(query_xrc_srq_out, command->out, xrc_srq_context_entry));
		return HW_STATUS_OK;
	default:
		return soft_unpublish(command, SOFT_SRQS, type);
	}
}

static int alloc_xrcd(struct soft_command *command)
{
	return soft_publish_plain(command, SOFT_XRCDS, &xrcd_type);
}

static int dealloc_xrcd(struct soft_command *command)
{
	return soft_unpublish(command, SOFT_XRCDS, &xrcd_type);
}

const struct soft_command_entry soft_srq_commands[] = {
	{ HW_CMD_CREATE_RMP, SOFT_RUNNING, HW_SIZE(create_rmp_in), 0, create_rmp },
	{ HW_CMD_MODIFY_RMP, SOFT_RUNNING, HW_SIZE(modify_rmp_in), 0, command_srq },
	{ HW_CMD_QUERY_RMP, SOFT_RUNNING, 0, HW_SIZE(query_rmp_out), command_srq },
	{ HW_CMD_DESTROY_RMP, SOFT_RUNNING, 0, 0, command_srq },
	{ HW_CMD_CREATE_XRC_SRQ, SOFT_RUNNING, HW_SIZE(create_xrc_srq_in), 0, create_xrc_srq },
	{ HW_CMD_ARM_XRC_SRQ, SOFT_RUNNING, 0, 0, command_srq },
	{ HW_CMD_QUERY_XRC_SRQ, SOFT_RUNNING, 0, HW_SIZE(query_xrc_srq_out), command_srq },
	{ HW_CMD_DESTROY_XRC_SRQ, SOFT_RUNNING, 0, 0, command_srq },
	{ HW_CMD_ALLOC_XRCD, SOFT_RUNNING, 0, 0, alloc_xrcd },
	{ HW_CMD_DEALLOC_XRCD, SOFT_RUNNING, 0, 0, dealloc_xrcd },
	{ 0 },
};
