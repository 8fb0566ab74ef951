/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and destroying QPs and DC targets. */
#include <stdlib.h>
#include <sys/mman.h>

#include <rte_bitops.h>
#include <rte_cycles.h>

#include "command.h"
#include "dc.h"
#include "lazy_pages.h"
#include "qp_turn.h"
#include "requester.h"

#define QPS_PER_BLOCK 64
#define BLOCK_BYTES (QPS_PER_BLOCK * sizeof(struct qp_resources))

struct resource_block {
	LIST_ENTRY(resource_block) with_room;
	struct qp_resources *each;
	uint64_t taken; /* a bit for each */
};

static bool add_block(struct soft_hca *hca)
{
	struct resource_block *block = calloc(1, sizeof(*block));

	if (block == NULL)
		return false;
	block->each = lazy_pages_map(BLOCK_BYTES);
	if (block->each == NULL) {
		free(block);
		return false;
	}
	LIST_INSERT_HEAD(&hca->resources_with_room, block, with_room);
	return true;
}

static bool take_resources(struct soft_hca *hca, struct soft_qp *qp)
{
	if (LIST_EMPTY(&hca->resources_with_room) && !add_block(hca))
		return false;
	struct resource_block *block = LIST_FIRST(&hca->resources_with_room);

	qp->resource_block = block;
	qp->resources = &block->each[rte_bsf64(~block->taken)];
	block->taken |= block->taken + 1;
	if (block->taken == UINT64_MAX)
		LIST_REMOVE(block, with_room);
	return true;
}

static void free_resources(struct soft_hca *hca, struct soft_qp *qp)
{
	struct resource_block *block = qp->resource_block;

	if (block == NULL)
		return;
	if (block->taken == UINT64_MAX)
		LIST_INSERT_HEAD(&hca->resources_with_room, block, with_room);
	block->taken &= ~(UINT64_C(1) << (qp->resources - block->each));
	if (block->taken != 0)
		return;
	LIST_REMOVE(block, with_room);
	munmap(block->each, BLOCK_BYTES);
	free(block);
}

static void release_qp(struct soft_hca *hca, void *object)
{
	struct soft_qp *qp = object;

	if (hca->roce.qp1 == qp->queue.object.number)
		hca->roce.qp1 = 0;
	if (qp->roce != NULL) {
		engine_send_last_ack(qp);
		soft_qp_halt(qp);
	}
	soft_queue_release(hca, &qp->queue);
	soft_leave_groups(hca, qp);
	free(qp->rss);
	free(qp->requester.outstanding);
	free_resources(hca, qp);
}

const struct soft_object_type soft_qp_type = { SOFT_TYPE("QP", queues.queues, struct soft_qp),
					       .has_share = true, .takes_pages = true,
					       .release = release_qp };

static int choose_transport(struct soft_command *command, struct soft_qp *qp)
{
	switch (HW_GET(qpc, qp->context, st)) {
	case HW_SERVICE_RC:
		qp->transport = ROCE_RC;
		return HW_STATUS_OK;
	case HW_SERVICE_UC:
		qp->transport = ROCE_UC;
		return HW_STATUS_OK;
	case HW_SERVICE_QP1:
		if (command->hca->roce.qp1 != 0)
			return REFUSE(command, RESOURCE_BUSY, "the port has its QP 1 already");
		/* fall through */
	case HW_SERVICE_UD:
		qp->transport = ROCE_UD;
		return HW_STATUS_OK;
	case HW_SERVICE_XRC:
		qp->transport = ROCE_XRC;
		return HW_STATUS_OK;
	case HW_SERVICE_DCI:
		qp->transport = ROCE_DC;
		return HW_STATUS_OK;
	case HW_SERVICE_UMR:
		qp->transport = ROCE_NO_TRANSPORT;
		return HW_STATUS_OK;
	default:
		return REFUSE(command, BAD_PARAMETER, "its service type is not implemented");
	}
}

static int check_features(struct soft_command *command, const uint8_t *context)
{
	uint32_t rq_type = HW_GET(qpc, context, rq_type);

	if (HW_GET(qpc, context, pm_state) != HW_QP_MIGRATED)
		return REFUSE(command, BAD_PARAMETER, "path migration is not implemented");
	if (rq_type != HW_RQ_OWN && rq_type != HW_RQ_SHARED && rq_type != HW_RQ_NONE)
		return REFUSE(command, BAD_PARAMETER, "receive queue type %u is not implemented",
			      rq_type);
	if (HW_GET(qpc, context, wq_signature))
		return REFUSE(command, BAD_PARAMETER, "WQE signatures are not implemented");
	return HW_STATUS_OK;
}

/* An XRC QP has a domain, and each request names a queue in it. */
static int find_shared_queue(struct soft_command *command, struct soft_qp *qp)
{
	if (qp->transport == ROCE_XRC) {
		qp->queue.xrcd =
			soft_hold(command->hca, &soft_xrcd_type, HW_GET(qpc, qp->context, xrcd));
		if (qp->queue.xrcd == NULL || HW_GET(qpc, qp->context, rq_type) == HW_RQ_OWN)
			return REFUSE(command, BAD_RESOURCE,
				      "XRC takes a domain, and no receive queue");
	} else if (HW_GET(qpc, qp->context, rq_type) == HW_RQ_SHARED && qp->transport != ROCE_DC) {
		if (!soft_queue_attach_rmp(command->hca, &qp->queue,
					   HW_GET(qpc, qp->context, srqn_rmpn_xrqn)))
			return REFUSE(command, BAD_RESOURCE,
				      "its RMP is missing, or serves another share");
	}
	return HW_STATUS_OK;
}

static int find_objects(struct soft_command *command, struct soft_qp *qp)
{
	struct soft_hca *hca = command->hca;

	qp->queue.pd = soft_hold(hca, &soft_pd_type, HW_GET(qpc, qp->context, pd));
	qp->queue.uar = soft_hold(hca, &soft_uar_type, HW_GET(qpc, qp->context, uar_page));
	/* Linux names the PD of its UMR QP only at RST2INIT, and no UAR for an XRC target. */
	if ((qp->queue.pd == NULL && HW_GET(qpc, qp->context, st) != HW_SERVICE_UMR) ||
	    (qp->queue.uar == NULL && !HW_GET(qpc, qp->context, no_sq)) ||
	    !soft_queue_attach(hca, &qp->queue, SOFT_QP, HW_GET(qpc, qp->context, cqn_snd),
			       HW_GET(qpc, qp->context, cqn_rcv)))
		return REFUSE(command, BAD_RESOURCE,
			      "its PD, UAR or one of its CQs does not exist");
	if (qp->queue.sq.cq->share != qp->queue.rq.cq->share)
		return REFUSE(command, BAD_PARAMETER, "its two CQs belong to different shares");
	qp->queue.is_master = HW_GET(qpc, qp->context, cd_master);
	qp->queue.sq.managed = HW_GET(qpc, qp->context, cd_slave_send);
	qp->queue.rq.managed = HW_GET(qpc, qp->context, cd_slave_receive);
	if ((qp->queue.is_master || qp->queue.sq.managed || qp->queue.rq.managed) &&
	    (qp->queue.sq.cq->uar != qp->queue.uar || qp->queue.rq.cq->uar != qp->queue.uar))
		return REFUSE(command, BAD_PARAMETER,
			      "a cross-channel QP and its CQs need one UAR");
	return find_shared_queue(command, qp);
}

/* The size that a context's cs_req or cs_res asks for. False if the CQ's entries cannot hold it. */
static bool inline_size(uint32_t code, bool is_requester, const struct soft_cq *cq, uint8_t *bytes)
{
	*bytes = 0;
	if (code == (is_requester ? HW_INLINE_REPLY_32 : HW_INLINE_RECEIVE_32))
		*bytes = HW_CQE_INLINE_BYTES;
	else if (code == (is_requester ? HW_INLINE_REPLY_64 : HW_INLINE_RECEIVE_64))
		*bytes = HW_CQE_WIDE_INLINE_BYTES;
	return code == 0 || (*bytes != 0 && *bytes < 1U << cq->log_stride);
}

/* An XRC receive completes on its SRQ's CQ, and a datagram's CQE has no room to spare. */
static int choose_inline_sizes(struct soft_command *command, struct soft_qp *qp)
{
	if (!inline_size(HW_GET(qpc, qp->context, cs_req), true, qp->queue.sq.cq,
			 &qp->queue.sq.inline_bytes) ||
	    !inline_size(HW_GET(qpc, qp->context, cs_res), false, qp->queue.rq.cq,
			 &qp->queue.rq.inline_bytes) ||
	    (qp->queue.rq.inline_bytes != 0 && qp->transport != ROCE_RC &&
	     qp->transport != ROCE_UC))
		return REFUSE(command, BAD_PARAMETER,
			      "its CQs or its transport cannot take that inline size");
	return HW_STATUS_OK;
}

static int lay_out_rings(struct soft_command *command, struct soft_qp *qp)
{
	const uint8_t *context = qp->context;

	qp->queue.rq.log_stride =
		rte_log2_u32(HW_SEGMENT_BYTES) + HW_GET(qpc, context, log_rq_stride);
	if (HW_GET(qpc, context, rq_type) == HW_RQ_OWN)
		qp->queue.rq.size = 1U << HW_GET(qpc, context, log_rq_size);
	if (!HW_GET(qpc, context, no_sq))
		qp->queue.sq.size = 1U << HW_GET(qpc, context, log_sq_size);
	qp->queue.record = HW_GET(qpc, context, dbr_addr);
	int status = HW_GET(qpc, context, dbr_umem_valid)
			     ? soft_locate_record(command, context + UMEM_QPC_RECORD_ID,
						  &qp->queue.record)
			     : HW_STATUS_OK;

	if (status != HW_STATUS_OK)
		return status;
	if (1U << qp->queue.rq.log_stride > SOFT_MAX_RECEIVE_WQE_BYTES ||
	    qp->queue.record % sizeof(rte_be32_t) != 0 ||
	    (qp->queue.record == 0 && qp->queue.rq.size + qp->queue.sq.size > 0))
		return REFUSE(command, BAD_PARAMETER, "a bad receive stride or doorbell record");
	uint32_t rq_bytes = qp->queue.rq.size << qp->queue.rq.log_stride;
	uint32_t sq_bytes = qp->queue.sq.size * HW_BLOCK_BYTES;

	qp->queue.rq.ring = (struct soft_ring){ &qp->queue.memory, 0, rq_bytes - 1 };
	qp->queue.sq.ring = (struct soft_ring){ &qp->queue.memory, rq_bytes, sq_bytes - 1 };
	if (HW_GET(create_qp_in, command->in, wq_umem_valid))
		return soft_take_umem(command, &qp->queue.memory, command->in + UMEM_CREATE_QP_ID,
				      command->in + UMEM_CREATE_QP_OFFSET, rq_bytes + sq_bytes);
	return soft_take_queue_pages(command, &qp->queue.memory,
				     HW_AT(create_qp_in, command->in, pas),
				     HW_GET(qpc, context, log_page_size),
				     HW_GET(qpc, context, page_offset), rq_bytes + sq_bytes);
}

static int create_qp(struct soft_command *command)
{
	struct soft_hca *hca = command->hca;
	struct soft_qp *qp = command->object;

	memcpy(qp->context, HW_AT(create_qp_in, command->in, qpc), sizeof(qp->context));
	int status = check_features(command, qp->context);

	if (status == HW_STATUS_OK)
		status = choose_transport(command, qp);
	if (status == HW_STATUS_OK)
		status = find_objects(command, qp);
	if (status == HW_STATUS_OK)
		status = choose_inline_sizes(command, qp);
	if (status == HW_STATUS_OK)
		status = lay_out_rings(command, qp);
	if (status != HW_STATUS_OK)
		return status;
	soft_qp_init(qp, &engine_of(qp->queue.share)->roce);
	if (!take_resources(hca, qp) || (soft_qp_is_reliable(qp) && !requester_allocate(qp)))
		return REFUSE(command, NO_RESOURCES, "no memory for a QP's send state");
	/* So that its peers can tell it from an earlier QP of this number. */
	if (qp->transport == ROCE_DC)
		qp->resources->dc.session = rte_rdtsc();
	qp->queue.user_index = rte_cpu_to_be_32(HW_GET(qpc, qp->context, user_index));
	qp->queue.is_privileged = qp->transport == ROCE_NO_TRANSPORT;
	qp->queue.names_pages = HW_GET(qpc, qp->context, fre);
	if (HW_GET(qpc, qp->context, st) == HW_SERVICE_QP1) {
		soft_stop_all_shares(hca);
		hca->roce.qp1 = qp->queue.object.number;
	}
	return HW_STATUS_OK;
}

/* DC targets */

enum { DCT_ACTIVE = 0, DCT_DRAINED = 2 };

static bool send_nothing(struct soft_sender *sender __rte_unused)
{
	return false;
}

static void release_dct(struct soft_hca *hca, void *object)
{
	struct soft_dct *dct = object;

	for (struct dc_session *session = TAILQ_FIRST(&dct->oldest_first), *next; session != NULL;
	     session = next) {
		next = TAILQ_NEXT(session, by_age);
		engine_send_last_ack(&session->qp);
		soft_qp_halt(&session->qp);
		free(session);
	}
	soft_queue_release(hca, &dct->queue);
}

static const struct soft_object_type dct_type = { SOFT_TYPE("DCT", queues.queues, struct soft_dct),
						  .has_share = true, .takes_pages = true,
						  .release = release_dct };

static int create_dct(struct soft_command *command)
{
	struct soft_hca *hca = command->hca;
	struct soft_dct *dct = command->object;
	struct soft_queue *queue = &dct->queue;
	const uint8_t *context = HW_AT(create_dct_in, command->in, dct_context_entry);
	const uint32_t cqn = HW_GET(dctc, context, cqn);

	memcpy(dct->context, context, sizeof(dct->context));
	TAILQ_INIT(&dct->oldest_first);
	queue->sender.send = send_nothing;
	queue->user_index = rte_cpu_to_be_32(HW_GET(dctc, context, user_index));
	queue->pd = soft_hold(hca, &soft_pd_type, HW_GET(dctc, context, pd));
	if (queue->pd == NULL || !soft_queue_attach(hca, queue, SOFT_DCT, cqn, cqn) ||
	    !soft_queue_attach_rmp(hca, queue, HW_GET(dctc, context, srqn_xrqn)))
		return REFUSE(command, BAD_RESOURCE,
			      "it needs a PD, and a CQ and an RMP of one share");
	if (!soft_mtu_fits(hca, HW_GET(dctc, context, mtu)) ||
	    HW_GET(dctc, context, pkey_index) != 0 ||
	    (HW_GET(dctc, context, rae) &&
	     HW_GET(dctc, context, atomic_mode) == HW_ATOMIC_MODE_NONE))
		return REFUSE(command, BAD_PARAMETER, "a bad MTU, P_Key index or atomic mode");
	if (!inline_size(HW_GET(dctc, context, cs_res), false, queue->rq.cq,
			 &queue->rq.inline_bytes))
		return REFUSE(command, BAD_PARAMETER, "its CQ cannot take that inline size");
	return HW_STATUS_OK;
}

/* A message that is half received is flushed, and its initiator runs into its timeout. */
static int drain_dct(struct soft_command *command)
{
	struct soft_dct *dct = command->object;
	struct dc_session *session;

	dct->drained = true;
	TAILQ_FOREACH (session, &dct->oldest_first, by_age) {
		engine_send_last_ack(&session->qp);
		soft_rq_flush(&session->qp.queue);
		soft_qp_halt(&session->qp);
	}
	soft_event_raise_for(dct->queue.queues, HW_EVENT_DCT_DRAINED, dct->queue.object.number);
	return HW_STATUS_OK;
}

static int query_dct(struct soft_command *command)
{
	const struct soft_dct *dct = command->object;
	uint8_t *context = HW_AT(query_dct_out, command->out, dct_context_entry);

	memcpy(context, dct->context, sizeof(dct->context));
	HW_SET(dctc, context, state, dct->drained ? DCT_DRAINED : DCT_ACTIVE);
	HW_SET(dctc, context, dc_access_key_violation_count, dct->violations);
	return HW_STATUS_OK;
}

static int arm_dct(struct soft_command *command)
{
	((struct soft_dct *)command->object)->armed = true;
	return HW_STATUS_OK;
}

static int destroy_dct(struct soft_command *command)
{
	if (!((struct soft_dct *)command->object)->drained)
		return REFUSE(command, BAD_RESOURCE_STATE, "DRAIN_DCT must come first");
	return soft_destroy(command);
}

const struct soft_command_entry soft_qp_commands[] = {
	{ HW_CMD_CREATE_QP, .run = create_qp, .in = HW_SIZE(create_qp_in), .makes = &soft_qp_type },
	{ HW_CMD_DESTROY_QP, .run = soft_destroy, .names = &soft_qp_type },
	{ HW_CMD_CREATE_DCT, .run = create_dct, .in = HW_SIZE(create_dct_in), .makes = &dct_type },
	{ HW_CMD_QUERY_DCT, .run = query_dct, .out = HW_SIZE(query_dct_out), .names = &dct_type },
	{ HW_CMD_ARM_DCT_FOR_KEY_VIOLATION, .run = arm_dct, .names = &dct_type },
	{ HW_CMD_DRAIN_DCT, .run = drain_dct, .names = &dct_type },
	{ HW_CMD_DESTROY_DCT, .run = destroy_dct, .names = &dct_type },
	{ 0 },
};
