/* SPDX-License-Identifier: BSD-3-Clause */
/* Making, changing and destroying Ethernet SQs and RQs, and the TISes that SQs send through. */
#include "command.h"

static void release_tis(struct soft_hca *hca __rte_unused, void *object)
{
	soft_count_users(((struct ethernet_tis *)object)->domain, -1);
}

static const struct soft_object_type tis_type = { SOFT_TYPE("TIS", tises, struct ethernet_tis),
						  .release = release_tis };

/* Its priority is taken and makes no difference: a frame's headers give it its priority. */
static int create_tis(struct soft_command *command)
{
	const uint8_t *context = HW_AT(create_tis_in, command->in, ctx);
	struct ethernet_tis *tis = command->object;

	tis->domain = soft_hold(command->hca, &soft_transport_domain_type,
				HW_GET(tisc, context, transport_domain));
	if (tis->domain == NULL)
		return REFUSE(command, BAD_RESOURCE, "its transport domain does not exist");
	if (HW_GET(tisc, context, tls_en) || HW_GET(tisc, context, underlay_qpn) != 0)
		return REFUSE(command, BAD_PARAMETER, "TLS and underlay QPs are not implemented");
	return HW_STATUS_OK;
}

static int modify_tis(struct soft_command *command)
{
	if (HW_GET(modify_tis_in, command->in, bitmask) & ~(uint64_t)HW_MODIFY_TIS_PRIORITY)
		return REFUSE(command, BAD_PARAMETER, "only its priority can be set");
	return HW_STATUS_OK;
}

/* What an SQ and an RQ have in common. `wq` is that part of the context. */
static int set_up_queue(struct soft_command *command, struct soft_queue *queue,
			enum soft_queue_kind kind, const uint8_t *wq, uint32_t cqn)
{
	const uint32_t log_stride = HW_GET(wq, wq, log_wq_stride), stride = 1U << log_stride;

	if (HW_GET(wq, wq, wq_type) != HW_WQ_CYCLIC || HW_GET(wq, wq, wq_signature) ||
	    HW_GET(wq, wq, cd_slave) || HW_GET(wq, wq, shampo_enable))
		return REFUSE(command, BAD_PARAMETER, "only plain cyclic rings are implemented");
	if (HW_GET(wq, wq, log_wq_sz) > SOFT_LOG_MAX_QUEUE_DEPTH ||
	    (kind == SOFT_SQ ? stride != HW_BLOCK_BYTES
			     : stride < HW_SEGMENT_BYTES || stride > SOFT_MAX_RECEIVE_WQE_BYTES))
		return REFUSE(command, BAD_PARAMETER, "a bad ring size or stride");
	/* Linux's "drop RQ" names no PD, and never gets a buffer. */
	queue->pd = soft_hold(command->hca, &soft_pd_type, HW_GET(wq, wq, pd));
	if (!soft_queue_attach(command->hca, queue, kind, cqn, cqn) ||
	    (queue->pd == NULL && HW_GET(wq, wq, pd) != 0))
		return REFUSE(command, BAD_RESOURCE, "its CQ or PD does not exist");
	const uint32_t size = 1U << HW_GET(wq, wq, log_wq_sz), bytes = size * stride;
	const struct soft_ring ring = { &queue->memory, 0, bytes - 1 };

	if (kind == SOFT_SQ) {
		queue->sq.ring = ring;
		queue->sq.size = size;
	} else {
		queue->rq.ring = ring;
		queue->rq.size = size;
		queue->rq.log_stride = log_stride;
	}
	queue->record = HW_GET(wq, wq, dbr_addr);
	int status = HW_GET(wq, wq, dbr_umem_valid)
			     ? soft_locate_record(command, wq + UMEM_WQ_RECORD_ID, &queue->record)
			     : HW_STATUS_OK;

	if (status != HW_STATUS_OK)
		return status;
	if (queue->record == 0 || queue->record % sizeof(rte_be32_t) != 0)
		return REFUSE(command, BAD_PARAMETER, "a bad doorbell record");
	if (HW_GET(wq, wq, wq_umem_valid))
		return soft_take_umem(command, &queue->memory, wq + UMEM_WQ_ID, wq + UMEM_WQ_OFFSET,
				      bytes);
	return soft_take_queue_pages(command, &queue->memory, HW_AT(wq, wq, pas),
				     HW_GET(wq, wq, log_wq_pg_sz), HW_GET(wq, wq, page_offset),
				     bytes);
}

static enum hw_wq_state state_of(const struct soft_queue *queue)
{
	return queue->state == HW_QP_RESET ? HW_WQ_RESET
	       : queue->state == HW_QP_RTS ? HW_WQ_READY
					   : HW_WQ_ERROR;
}

/* For a raw packet QP that is not yet in RTS, Linux takes the SQ from reset to reset or error. */
static bool may_move(uint8_t from, uint8_t to)
{
	return to == HW_WQ_RESET || to == HW_WQ_ERROR || (to == HW_WQ_READY && from != HW_WQ_ERROR);
}

static int move(struct soft_command *command, struct soft_queue *queue, uint8_t from, uint8_t to)
{
	if (from != state_of(queue) || !may_move(from, to))
		return REFUSE(command, BAD_RESOURCE_STATE,
			      "it is in state %u, and cannot go from %u to %u", state_of(queue),
			      from, to);
	queue->state = to == HW_WQ_RESET   ? HW_QP_RESET
		       : to == HW_WQ_READY ? HW_QP_RTS
					   : HW_QP_ERROR;
	if (to == HW_WQ_RESET) {
		queue->sq.completed = queue->sq.started = queue->sq.posted = 0;
		queue->rq.completed = queue->rq.posted = 0;
	}
	return HW_STATUS_OK;
}

static void release_sq(struct soft_hca *hca, void *object)
{
	struct ethernet_sq *sq = object;

	soft_queue_release(hca, &sq->queue);
	soft_count_users(sq->tis, -1);
}

static const struct soft_object_type sq_type = { SOFT_TYPE("SQ", queues.queues, struct ethernet_sq),
						 .has_share = true, .takes_pages = true,
						 .release = release_sq };

/* As mlx5_query_min_inline() in Linux's core/vport.c. */
static bool wants_inline_header(const struct soft_profile *profile)
{
	uint32_t mode = HW_GET(per_protocol_networking_offload_caps, profile->caps[HW_CAP_ETHERNET],
			       wqe_inline_mode);

	return mode == HW_INLINE_L2 ||
	       (mode == HW_INLINE_AS_VPORT && profile->min_inline_mode != HW_VPORT_INLINE_NONE);
}

static int create_sq(struct soft_command *command)
{
	struct ethernet_sq *sq = command->object;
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
		sq->tis = soft_hold(command->hca, &tis_type, HW_GET(sqc, context, tis_num_0));
	sq->queue.uar = soft_hold(command->hca, &soft_uar_type, HW_GET(wq, ring, uar_page));
	if (sq->queue.uar == NULL || (tis_count == 1 && sq->tis == NULL))
		return REFUSE(command, BAD_RESOURCE, "its UAR or TIS does not exist");
	memcpy(sq->context, context, sizeof(sq->context));
	sq->queue.user_index = rte_cpu_to_be_32(HW_GET(sqc, context, user_index));
	sq->flushes = HW_GET(sqc, context, flush_in_error_en);
	sq->needs_inline_header = wants_inline_header(&command->hca->profile);
	sq->queue.sender.send = ethernet_sq_take_turn;
	int status = set_up_queue(command, &sq->queue, SOFT_SQ, ring, HW_GET(sqc, context, cqn));

	if (status == HW_STATUS_OK)
		sq->ethernet = &engine_of(sq->queue.share)->ethernet;
	return status;
}

static int modify_sq(struct soft_command *command)
{
	struct ethernet_sq *sq = command->object;

	if (HW_GET(modify_sq_in, command->in, modify_bitmask) != 0)
		return REFUSE(command, BAD_PARAMETER, "only its state can be set");
	int status = move(command, &sq->queue, HW_GET(modify_sq_in, command->in, sq_state),
			  HW_GET(sqc, HW_AT(modify_sq_in, command->in, ctx), state));

	if (sq->queue.state == HW_QP_RESET) {
		sq->segments_sent = 0;
	} else if (sq->queue.state == HW_QP_ERROR) {
		/* It only flushes from now on, which no pause may hold up. */
		soft_share_dismiss(sq->queue.share, &sq->queue.sender);
		sq->queue.sender.uses_port = false;
		soft_share_wake(sq->queue.share, &sq->queue.sender);
	}
	return status;
}

static int query_sq(struct soft_command *command)
{
	const struct ethernet_sq *sq = command->object;
	uint8_t *context = HW_AT(query_sq_out, command->out, sq_context);

	memcpy(context, sq->context, sizeof(sq->context));
	HW_SET(sqc, context, state, state_of(&sq->queue));
	HW_SET(wq, HW_AT(sqc, context, wq), hw_counter, sq->queue.sq.completed);
	HW_SET(wq, HW_AT(sqc, context, wq), sw_counter, sq->queue.sq.posted);
	return HW_STATUS_OK;
}

static void release_rq(struct soft_hca *hca, void *rq)
{
	soft_queue_release(hca, rq);
}

const struct soft_object_type soft_rq_type = { SOFT_TYPE("RQ", rqs, struct ethernet_rq),
					       .has_share = true, .release = release_rq };

static int create_rq(struct soft_command *command)
{
	struct ethernet_rq *rq = command->object;
	const uint8_t *context = HW_AT(create_rq_in, command->in, ctx);

	if (HW_GET(rqc, context, state) != HW_WQ_RESET)
		return REFUSE(command, BAD_PARAMETER, "it starts in reset");
	if (HW_GET(rqc, context, mem_rq_type) != 0 || HW_GET(rqc, context, hairpin) ||
	    HW_GET(rqc, context, delay_drop_en) || HW_GET(rqc, context, scatter_fcs) ||
	    HW_GET(rqc, context, ts_format) >= HW_TIMESTAMP_REAL_TIME)
		return REFUSE(command, BAD_PARAMETER, "it asks for a feature that is not offered");
	memcpy(rq->context, context, sizeof(rq->context));
	rq->strips_vlan = !HW_GET(rqc, context, vsd);
	rq->queue.user_index = rte_cpu_to_be_32(HW_GET(rqc, context, user_index));
	rq->flushes = HW_GET(rqc, context, flush_in_error_en);
	return set_up_queue(command, &rq->queue, SOFT_RQ, HW_AT(rqc, context, wq),
			    HW_GET(rqc, context, cqn));
}

static int modify_rq(struct soft_command *command)
{
	struct ethernet_rq *rq = command->object;
	const uint8_t *context = HW_AT(modify_rq_in, command->in, ctx);
	uint64_t fields = HW_GET(modify_rq_in, command->in, modify_bitmask);

	if (fields & ~(uint64_t)HW_MODIFY_RQ_KEEP_VLAN)
		return REFUSE(command, BAD_PARAMETER,
			      "only its state and VLAN stripping can be set");
	int status = move(command, &rq->queue, HW_GET(modify_rq_in, command->in, rq_state),
			  HW_GET(rqc, context, state));

	if (status != HW_STATUS_OK)
		return status;
	if (fields & HW_MODIFY_RQ_KEEP_VLAN)
		rq->strips_vlan = !HW_GET(rqc, context, vsd);
	if (rq->queue.state == HW_QP_ERROR)
		ethernet_rq_flush(rq);
	return HW_STATUS_OK;
}

static int query_rq(struct soft_command *command)
{
	const struct ethernet_rq *rq = command->object;
	uint8_t *context = HW_AT(query_rq_out, command->out, rq_context);

	memcpy(context, rq->context, sizeof(rq->context));
	HW_SET(rqc, context, state, state_of(&rq->queue));
	HW_SET(rqc, context, vsd, !rq->strips_vlan);
	HW_SET(wq, HW_AT(rqc, context, wq), hw_counter, rq->queue.rq.completed);
	HW_SET(wq, HW_AT(rqc, context, wq), sw_counter, rq->queue.rq.posted);
	return HW_STATUS_OK;
}

const struct soft_command_entry soft_wq_commands[] = {
	{ HW_CMD_CREATE_TIS, .run = create_tis, .in = HW_SIZE(create_tis_in), .makes = &tis_type },
	{ HW_CMD_MODIFY_TIS, .run = modify_tis, .in = HW_SIZE(modify_tis_in), .names = &tis_type },
	{ HW_CMD_DESTROY_TIS, .run = soft_destroy, .names = &tis_type },
	{ HW_CMD_CREATE_SQ, .run = create_sq, .in = HW_SIZE(create_sq_in), .makes = &sq_type },
	{ HW_CMD_MODIFY_SQ, .run = modify_sq, .in = HW_SIZE(modify_sq_in), .names = &sq_type },
	{ HW_CMD_QUERY_SQ, .run = query_sq, .out = HW_SIZE(query_sq_out), .names = &sq_type },
	{ HW_CMD_DESTROY_SQ, .run = soft_destroy, .names = &sq_type },
	{ HW_CMD_CREATE_RQ, .run = create_rq, .in = HW_SIZE(create_rq_in), .makes = &soft_rq_type },
	{ HW_CMD_MODIFY_RQ, .run = modify_rq, .in = HW_SIZE(modify_rq_in), .names = &soft_rq_type },
	{ HW_CMD_QUERY_RQ, .run = query_rq, .out = HW_SIZE(query_rq_out), .names = &soft_rq_type },
	{ HW_CMD_DESTROY_RQ, .run = soft_destroy, .names = &soft_rq_type },
	{ 0 },
};
