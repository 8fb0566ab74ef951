/* SPDX-License-Identifier: BSD-3-Clause */
/* Making, changing and destroying RQs. */
#include <stdlib.h>

#include "ethernet/queues.h"

static void release_rq(struct soft_hca *hca __rte_unused, struct soft_object *object)
{
	work_queue_release(&((struct ethernet_rq *)object)->work);
}

static const struct soft_object_type rq_type = { .name = "RQ", .release = release_rq };

static int build_rq(struct soft_command *command, struct ethernet_rq *rq)
{
	const uint8_t *context = HW_AT(create_rq_in, command->in, ctx);

	if (HW_GET(rqc, context, state) != HW_WQ_RESET)
		return REFUSE(command, BAD_PARAMETER, "it starts in reset");
	if (HW_GET(rqc, context, mem_rq_type) != 0 || HW_GET(rqc, context, hairpin) ||
	    HW_GET(rqc, context, delay_drop_en) || HW_GET(rqc, context, scatter_fcs) ||
	    HW_GET(rqc, context, ts_format) >= HW_TIMESTAMP_REAL_TIME)
		return REFUSE(command, BAD_PARAMETER, "it asks for a feature that is not offered");
	memcpy(rq->context, context, sizeof(rq->context));
	rq->object.type = &rq_type;
	rq->strips_vlan = !HW_GET(rqc, context, vsd);
	rq->work = (struct work_queue){
		.owner = &rq->object,
		.kind = WORK_QUEUE_RECEIVE,
		.user_index = rte_cpu_to_be_32(HW_GET(rqc, context, user_index)),
		.flushes = HW_GET(rqc, context, flush_in_error_en),
	};
	return work_queue_init(command, &rq->work, HW_AT(rqc, context, wq),
			       HW_GET(rqc, context, cqn));
}

static int create_rq(struct soft_command *command)
{
	struct ethernet_rq *rq = soft_allocate(sizeof(*rq));

	if (rq == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for an RQ");
	int status = build_rq(command, rq);

	if (status != HW_STATUS_OK) {
		free(rq);
		return status;
	}
	return soft_publish(command, SOFT_RQS, &rq->object);
}

static int modify_rq(struct soft_command *command)
{
	struct ethernet_rq *rq = soft_find(command->hca, SOFT_RQS, command->object);
	const uint8_t *context = HW_AT(modify_rq_in, command->in, ctx);
	uint64_t fields = HW_GET(modify_rq_in, command->in, modify_bitmask);

	if (rq == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no RQ %#x", command->object);
	if (fields & ~(uint64_t)HW_MODIFY_RQ_KEEP_VLAN)
		return REFUSE(command, BAD_PARAMETER,
			      "only its state and VLAN stripping can be set");
	int status =
		work_queue_move(command, &rq->work, HW_GET(modify_rq_in, command->in, rq_state),
				HW_GET(rqc, context, state));

	if (status != HW_STATUS_OK)
		return status;
	if (fields & HW_MODIFY_RQ_KEEP_VLAN)
		rq->strips_vlan = !HW_GET(rqc, context, vsd);
	if (rq->work.state == HW_WQ_ERROR)
		ethernet_rq_flush(rq);
	return HW_STATUS_OK;
}

static int query_rq(struct soft_command *command)
{
	const struct ethernet_rq *rq = soft_find(command->hca, SOFT_RQS, command->object);
	uint8_t *context = HW_AT(query_rq_out, command->out, rq_context);

	if (rq == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no RQ %#x", command->object);
	memcpy(context, rq->context, sizeof(rq->context));
	HW_SET(rqc, context, state, rq->work.state);
	HW_SET(rqc, context, vsd, !rq->strips_vlan);
	work_queue_describe(&rq->work, HW_AT(rqc, context, wq));
	return HW_STATUS_OK;
}

static int destroy_rq(struct soft_command *command)
{
	return soft_unpublish(command, SOFT_RQS, &rq_type);
}

const struct soft_command_entry soft_rq_commands[] = {
	{ HW_CMD_CREATE_RQ, SOFT_RUNNING, HW_SIZE(create_rq_in), 0, create_rq },
	{ HW_CMD_MODIFY_RQ, SOFT_RUNNING, HW_SIZE(modify_rq_in), 0, modify_rq },
	{ HW_CMD_QUERY_RQ, SOFT_RUNNING, 0, HW_SIZE(query_rq_out), query_rq },
	{ HW_CMD_DESTROY_RQ, SOFT_RUNNING, 0, 0, destroy_rq },
	{ 0 },
};
