/* SPDX-License-Identifier: BSD-3-Clause */
/* Making, changing and destroying SQs, and the TISes that they send through. */
#include <stdlib.h>

#include "ethernet/queues.h"

static void release_tis(struct soft_hca *hca __rte_unused, struct soft_object *object)
{
	((struct ethernet_tis *)object)->domain->users--;
}

static const struct soft_object_type tis_type = { .name = "TIS", .release = release_tis };

/* Its priority is taken and makes no difference: the link has one traffic class. */
static int create_tis(struct soft_command *command)
{
	const uint8_t *context = HW_AT(create_tis_in, command->in, ctx);
	struct soft_object *domain = soft_find(command->hca, SOFT_TRANSPORT_DOMAINS,
					       HW_GET(tisc, context, transport_domain));

	if (domain == NULL)
		return REFUSE(command, BAD_RESOURCE, "its transport domain does not exist");
	if (HW_GET(tisc, context, tls_en) || HW_GET(tisc, context, underlay_qpn) != 0)
		return REFUSE(command, BAD_PARAMETER, "TLS and underlay QPs are not implemented");
	struct ethernet_tis *tis = malloc(sizeof(*tis));

	if (tis == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for a TIS");
	*tis = (struct ethernet_tis){ .object.type = &tis_type, .domain = domain };
	domain->users++;
	return soft_publish(command, SOFT_TISES, &tis->object);
}

static int modify_tis(struct soft_command *command)
{
	if (soft_find(command->hca, SOFT_TISES, command->object) == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no TIS %#x", command->object);
	if (HW_GET(modify_tis_in, command->in, bitmask) & ~(uint64_t)HW_MODIFY_TIS_PRIORITY)
		return REFUSE(command, BAD_PARAMETER, "only its priority can be set");
	return HW_STATUS_OK;
}

static int destroy_tis(struct soft_command *command)
{
	return soft_unpublish(command, SOFT_TISES, &tis_type);
}

static void release_sq(struct soft_hca *hca __rte_unused, struct soft_object *object)
{
	struct ethernet_sq *sq = (struct ethernet_sq *)object;

	soft_share_dismiss(sq->queue.share, &sq->queue.sender);
	work_queue_release(&sq->work);
	sq->uar->users--;
	if (sq->tis != NULL)
		sq->tis->object.users--;
}

static const struct soft_object_type sq_type = { .name = "SQ", .release = release_sq };

static int build_sq(struct soft_command *command, struct ethernet_sq *sq)
{
	const uint8_t *context = HW_AT(create_sq_in, command->in, ctx);
	const uint8_t *ring = HW_AT(sqc, context, wq);
	uint32_t tis_count = HW_GET(sqc, context, tis_lst_sz);

	if (HW_GET(sqc, context, state) != HW_WQ_RESET || tis_count > 1)
		return REFUSE(command, BAD_PARAMETER, "it starts in reset, with one TIS at most");
	if (HW_GET(sqc, context, cd_master) || HW_GET(sqc, context, hairpin) ||
	    HW_GET(sqc, context, reg_umr) || HW_GET(sqc, context, allow_swp) ||
	    HW_GET(sqc, context, allow_multi_pkt_send_wqe) ||
	    HW_GET(sqc, context, packet_pacing_rate_limit_index) != 0 ||
	    HW_GET(sqc, context, ts_format) >= HW_TIMESTAMP_REAL_TIME)
		return REFUSE(command, BAD_PARAMETER, "it asks for a feature that is not offered");
	if (tis_count == 1)
		sq->tis = soft_find(command->hca, SOFT_TISES, HW_GET(sqc, context, tis_num_0));
	sq->uar = soft_find(command->hca, SOFT_UARS, HW_GET(wq, ring, uar_page));
	if (sq->uar == NULL || (tis_count == 1 && sq->tis == NULL))
		return REFUSE(command, BAD_RESOURCE, "its UAR or TIS does not exist");
	memcpy(sq->context, context, sizeof(sq->context));
	sq->work = (struct work_queue){
		.owner = &sq->queue.object,
		.kind = WORK_QUEUE_SEND,
		.user_index = rte_cpu_to_be_32(HW_GET(sqc, context, user_index)),
		.flushes = HW_GET(sqc, context, flush_in_error_en),
	};
	return work_queue_init(command, &sq->work, ring, HW_GET(sqc, context, cqn));
}

static int create_sq(struct soft_command *command)
{
	int status = soft_claim_pages(command);

	if (status != HW_STATUS_OK)
		return status;
	struct ethernet_sq *sq = soft_allocate(sizeof(*sq));

	if (sq == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for an SQ");
	status = build_sq(command, sq);
	if (status != HW_STATUS_OK) {
		free(sq);
		return status;
	}
	sq->queue.object.type = &sq_type;
	sq->queue.share = sq->work.cq->share;
	sq->queue.sender.send = ethernet_sq_take_turn;
	sq->uar->users++;
	if (sq->tis != NULL)
		sq->tis->object.users++;
	return soft_publish(command, SOFT_QUEUES, &sq->queue.object);
}

static struct ethernet_sq *named_sq(const struct soft_command *command)
{
	return soft_table_find_typed(&command->hca->tables[SOFT_QUEUES], command->object, &sq_type);
}

static int modify_sq(struct soft_command *command)
{
	struct ethernet_sq *sq = named_sq(command);

	if (sq == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no SQ %#x", command->object);
	if (HW_GET(modify_sq_in, command->in, modify_bitmask) != 0)
		return REFUSE(command, BAD_PARAMETER, "only its state can be set");
	int status =
		work_queue_move(command, &sq->work, HW_GET(modify_sq_in, command->in, sq_state),
				HW_GET(sqc, HW_AT(modify_sq_in, command->in, ctx), state));

	if (sq->work.state == HW_WQ_RESET)
		sq->segments_sent = 0;
	else if (sq->work.state == HW_WQ_ERROR)
		soft_share_wake(sq->queue.share, &sq->queue.sender);
	return status;
}

static int query_sq(struct soft_command *command)
{
	const struct ethernet_sq *sq = named_sq(command);
	uint8_t *context = HW_AT(query_sq_out, command->out, sq_context);

	if (sq == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no SQ %#x", command->object);
	memcpy(context, sq->context, sizeof(sq->context));
	HW_SET(sqc, context, state, sq->work.state);
	work_queue_describe(&sq->work, HW_AT(sqc, context, wq));
	return HW_STATUS_OK;
}

static int destroy_sq(struct soft_command *command)
{
	return soft_unpublish(command, SOFT_QUEUES, &sq_type);
}

const struct soft_command_entry soft_sq_commands[] = {
	{ HW_CMD_CREATE_TIS, SOFT_RUNNING, HW_SIZE(create_tis_in), 0, create_tis },
	{ HW_CMD_MODIFY_TIS, SOFT_RUNNING, HW_SIZE(modify_tis_in), 0, modify_tis },
	{ HW_CMD_DESTROY_TIS, SOFT_RUNNING, 0, 0, destroy_tis },
	{ HW_CMD_CREATE_SQ, SOFT_RUNNING, HW_SIZE(create_sq_in), 0, create_sq },
	{ HW_CMD_MODIFY_SQ, SOFT_RUNNING, HW_SIZE(modify_sq_in), 0, modify_sq },
	{ HW_CMD_QUERY_SQ, SOFT_RUNNING, 0, HW_SIZE(query_sq_out), query_sq },
	{ HW_CMD_DESTROY_SQ, SOFT_RUNNING, 0, 0, destroy_sq },
	{ 0 },
};
