/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/dct.h"

#include <stdlib.h>

#include "device/command.h"
#include "device/inline_receive.h"
#include "device/receive_queue.h"
#include "engine/last_acks.h"

enum { DCT_ACTIVE = 0, DCT_DRAINED = 2 };

static bool send_nothing(struct soft_sender *sender __rte_unused)
{
	return false;
}

static void count_users(struct soft_dct *dct, int change)
{
	dct->pd->users += change;
	dct->cq->object.users += change;
	dct->srq->object.users += change;
}

static void release_dct(struct soft_hca *hca __rte_unused, struct soft_object *object)
{
	struct soft_dct *dct = (struct soft_dct *)object;

	soft_share_dismiss(dct->queue.share, &dct->queue.sender);
	for (struct dc_session *session = TAILQ_FIRST(&dct->oldest_first), *next; session != NULL;
	     session = next) {
		next = TAILQ_NEXT(session, by_age);
		soft_qp_send_last_ack(&session->qp);
		soft_qp_halt(&session->qp);
		free(session);
	}
	count_users(dct, -1);
}

const struct soft_object_type soft_dct_type = { .name = "DCT", .release = release_dct };

static int read_context(struct soft_command *command, struct soft_dct *dct)
{
	const struct soft_hca *hca = command->hca;
	const uint8_t *context = dct->context;

	dct->pd = soft_find(hca, SOFT_PDS, HW_GET(dctc, context, pd));
	dct->cq = soft_find(hca, SOFT_CQS, HW_GET(dctc, context, cqn));
	dct->srq = soft_find_srq(hca, HW_GET(dctc, context, srqn_xrqn));
	if (dct->pd == NULL || dct->cq == NULL || dct->srq == NULL || dct->srq->xrcd != NULL ||
	    (dct->srq->object.users != 0 && dct->srq->share != dct->cq->share))
		return REFUSE(command, BAD_RESOURCE,
			      "it needs a PD, and a CQ and an RMP of one share");
	if (!soft_mtu_fits(hca, HW_GET(dctc, context, mtu)) ||
	    HW_GET(dctc, context, pkey_index) != 0 ||
	    (HW_GET(dctc, context, rae) &&
	     HW_GET(dctc, context, atomic_mode) == HW_ATOMIC_MODE_NONE))
		return REFUSE(command, BAD_PARAMETER, "a bad MTU, P_Key index or atomic mode");
	if (!soft_inline_size(HW_GET(dctc, context, cs_res), false, dct->cq, &dct->inline_bytes))
		return REFUSE(command, BAD_PARAMETER, "its CQ cannot take that inline size");
	return HW_STATUS_OK;
}

static int create_dct(struct soft_command *command)
{
	int status = soft_claim_pages(command);

	if (status != HW_STATUS_OK)
		return status;
	struct soft_dct *dct = soft_allocate(sizeof(*dct));

	if (dct == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for a DCT");
	memcpy(dct->context, HW_AT(create_dct_in, command->in, dct_context_entry),
	       sizeof(dct->context));
	status = read_context(command, dct);
	if (status != HW_STATUS_OK) {
		free(dct);
		return status;
	}
	dct->queue = (struct soft_queue){ .object.type = &soft_dct_type,
					  .share = dct->cq->share,
					  .sender.send = send_nothing };
	dct->srq->share = dct->queue.share;
	TAILQ_INIT(&dct->oldest_first);
	count_users(dct, 1);
	return soft_publish(command, SOFT_QUEUES, &dct->queue.object);
}

/* A message that is half received is flushed, and its initiator runs into its timeout. */
static void drain(struct soft_hca *hca, struct soft_dct *dct)
{
	struct dc_session *session;

	dct->drained = true;
	TAILQ_FOREACH (session, &dct->oldest_first, by_age) {
		soft_qp_send_last_ack(&session->qp);
		soft_rq_flush(&session->qp);
		soft_qp_halt(&session->qp);
	}
	soft_event_raise(hca, &(struct hw_eqe){
				      .type = HW_EVENT_DCT_DRAINED,
				      .queue.number = rte_cpu_to_be_32(dct->queue.object.number) });
}

static void describe(const struct soft_dct *dct, uint8_t *context)
{
	memcpy(context, dct->context, sizeof(dct->context));
	HW_SET(dctc, context, state, dct->drained ? DCT_DRAINED : DCT_ACTIVE);
	HW_SET(dctc, context, dc_access_key_violation_count, dct->violations);
}

static int command_dct(struct soft_command *command)
{
	struct soft_dct *dct = soft_table_find_typed(&command->hca->tables[SOFT_QUEUES],
						     command->object, &soft_dct_type);

	if (dct == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no DCT %#x", command->object);
	switch (command->opcode) {
	case HW_CMD_QUERY_DCT:
		describe(dct, HW_AT(query_dct_out, command->out, dct_context_entry));
		return HW_STATUS_OK;
	case HW_CMD_ARM_DCT_FOR_KEY_VIOLATION:
		dct->armed = true;
		return HW_STATUS_OK;
	case HW_CMD_DRAIN_DCT:
		drain(command->hca, dct);
		return HW_STATUS_OK;
	default:
		if (!dct->drained)
			return REFUSE(command, BAD_RESOURCE_STATE, "DRAIN_DCT must come first");
		return soft_unpublish(command, SOFT_QUEUES, &soft_dct_type);
	}
}

const struct soft_command_entry soft_dct_commands[] = {
	{ HW_CMD_CREATE_DCT, SOFT_RUNNING, HW_SIZE(create_dct_in), 0, create_dct },
	{ HW_CMD_QUERY_DCT, SOFT_RUNNING, 0, HW_SIZE(query_dct_out), command_dct },
	{ HW_CMD_ARM_DCT_FOR_KEY_VIOLATION, SOFT_RUNNING, 0, 0, command_dct },
	{ HW_CMD_DRAIN_DCT, SOFT_RUNNING, 0, 0, command_dct },
	{ HW_CMD_DESTROY_DCT, SOFT_RUNNING, 0, 0, command_dct },
	{ 0 },
};
