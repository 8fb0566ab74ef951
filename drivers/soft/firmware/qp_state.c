/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's transitions. Each takes its fields into the QP's context, and QUERY_QP gives them back. */
#include "command.h"
#include "qp_turn.h"
#include "requester.h"
#include "responder.h"

#define RIGHTS_OPTIONS (HW_QP_OPT_READ | HW_QP_OPT_WRITE | HW_QP_OPT_ATOMIC)
#define PORT_OPTIONS (HW_QP_OPT_PKEY_INDEX | HW_QP_OPT_QKEY | HW_QP_OPT_PORT)
#define RUNNING_OPTIONS \
	(RIGHTS_OPTIONS | HW_QP_OPT_QKEY | HW_QP_OPT_RNR_TIMER | HW_QP_OPT_MIGRATION_STATE | \
	 HW_QP_OPT_COUNTER_SET)

#define TAKE(field) HW_SET(qpc, qp->context, field, HW_GET(qpc, given, field))
#define PATH_OF(context) HW_AT(qpc, context, primary_address_path)

struct transition {
	uint16_t opcode;
	uint8_t from;
	uint8_t to;
	uint32_t options; /* that it may have */
	uint32_t implied; /* options that it always has */
	/* Checks, and then takes, the fields that it requires. May be NULL. */
	int (*take)(struct soft_command *command, struct soft_qp *qp, const uint8_t *given);
};

static bool is_qp1(const struct soft_qp *qp)
{
	return HW_GET(qpc, qp->context, st) == HW_SERVICE_QP1;
}

static int check_options(struct soft_command *command, const uint8_t *given, uint32_t options)
{
	if (given[HW_EXTENSION_QP_FLUSH_BYTE] != 0 && !command->hca->queues.has_extensions)
		return REFUSE(command, BAD_PARAMETER, "profile=connectx has no flush rights");
	if (((options & HW_QP_OPT_PORT) && HW_GET(ads, PATH_OF(given), vhca_port_num) != 1) ||
	    ((options & HW_QP_OPT_PKEY_INDEX) && HW_GET(ads, PATH_OF(given), pkey_index) != 0))
		return REFUSE(command, BAD_PARAMETER, "there is only port 1 and P_Key index 0");
	if ((options & HW_QP_OPT_MIGRATION_STATE) && HW_GET(qpc, given, pm_state) != HW_QP_MIGRATED)
		return REFUSE(command, BAD_PARAMETER, "path migration is not implemented");
	if ((options & HW_QP_OPT_ATOMIC) && HW_GET(qpc, given, rae) &&
	    HW_GET(qpc, given, atomic_mode) == HW_ATOMIC_MODE_NONE)
		return REFUSE(command, BAD_PARAMETER, "the atomic right needs an atomic mode");
	return HW_STATUS_OK;
}

static void take_options(struct soft_qp *qp, const uint8_t *given, uint32_t options)
{
	if (options & HW_QP_OPT_READ)
		TAKE(rre);
	if (options & HW_QP_OPT_WRITE) {
		TAKE(rwe);
		qp->context[HW_EXTENSION_QP_FLUSH_BYTE] = given[HW_EXTENSION_QP_FLUSH_BYTE];
	}
	if (options & HW_QP_OPT_QKEY)
		TAKE(q_key);
	if (options & HW_QP_OPT_ATOMIC) {
		TAKE(rae);
		TAKE(atomic_mode);
	}
	if (options & HW_QP_OPT_RNR_TIMER)
		TAKE(min_rnr_nak);
	if (options & HW_QP_OPT_COUNTER_SET)
		TAKE(counter_set_id);
	HW_SET(ads, PATH_OF(qp->context), vhca_port_num, 1);
	qp->rights = (HW_GET(qpc, qp->context, rre) ? SOFT_REMOTE_READ : 0) |
		     (HW_GET(qpc, qp->context, rwe) ? SOFT_REMOTE_WRITE : 0) |
		     (HW_GET(qpc, qp->context, rae) ? SOFT_REMOTE_ATOMIC : 0) |
		     soft_flush_rights(qp->context[HW_EXTENSION_QP_FLUSH_BYTE]);
	qp->qkey = is_qp1(qp) ? ROCE_QP1_QKEY : HW_GET(qpc, qp->context, q_key);
	qp->responder.rnr_timer = HW_GET(qpc, qp->context, min_rnr_nak);
}

static int take_path(struct soft_command *command, struct soft_qp *qp, const uint8_t *given)
{
	const struct roce_port *port = &command->hca->roce;
	const uint8_t *path = PATH_OF(given);
	uint32_t index = HW_GET(ads, path, src_addr_index);
	struct roce_destination destination = {
		.source_port = HW_GET(ads, path, udp_sport),
		.qpn = HW_GET(qpc, given, remote_qpn),
		.flow_label = HW_GET(ads, path, flow_label),
		.traffic_class = HW_GET(ads, path, dscp) << 2 | HW_GET(ads, path, ecn),
		.hop_limit = HW_GET(ads, path, hop_limit),
		.priority = HW_GET(ads, path, eth_prio),
	};

	if (!port->is_enabled)
		return REFUSE(command, BAD_SYSTEM_STATE, "RoCE is not enabled on the vport");
	if (index >= SOFT_ADDRESSES || !port->addresses[index].valid || HW_GET(ads, path, fl))
		return REFUSE(command, BAD_PARAMETER, "there is no RoCE address %u", index);
	if (!command->hca->function.driver_sets_source_port)
		destination.source_port = ROCE_FIRST_SOURCE_PORT | qp->queue.object.number;
	else if (destination.source_port < ROCE_FIRST_SOURCE_PORT)
		return REFUSE(command, BAD_PARAMETER, "the UDP source port is out of range");
	memcpy(destination.gid, HW_AT(ads, path, rgid_rip), sizeof(destination.gid));
	memcpy(&destination.mac, HW_AT(ads, path, rmac_47_32), RTE_ETHER_ADDR_LEN);
	roce_path_init(&qp->path, &port->addresses[index], &destination);
	struct frame_marks marks = frame_marks_at(qp->path.header, sizeof(qp->path.header));

	if (priority_is_in(port->priorities, marks, port->reacting)) {
		destination.traffic_class = marks.dscp << 2 | ROCE_ECN_CAPABLE;
		roce_path_init(&qp->path, &port->addresses[index], &destination);
	}
	qp->has_dcqcn = true;
	qp->queue.sender.marks = qp->responder.sender.marks = marks;
	qp->queue.sender.uses_port = qp->responder.sender.uses_port =
		!rte_is_same_ether_addr(&destination.mac, &command->hca->link.mac);
	qp->queue.sender.destination = soft_destination_at(qp->path.header);
	qp->responder.sender.destination = qp->queue.sender.destination;
	qp->queue.sender.is_connected = true;
	memcpy(PATH_OF(qp->context), path, HW_SIZE(ads));
	TAKE(remote_qpn);
	return HW_STATUS_OK;
}

bool soft_mtu_fits(const struct soft_hca *hca, uint32_t code)
{
	uint32_t mtu = 1U << (SOFT_MTU_CODE_TO_SHIFT + code);

	return code != 0 && mtu <= ROCE_MAX_MTU &&
	       mtu + HW_ROCE_OVERHEAD + HW_PORT_MTU_OVERHEAD <= hca->function.mtu;
}

static int take_receive_side(struct soft_command *command, struct soft_qp *qp, const uint8_t *given)
{
	uint32_t mtu_shift = SOFT_MTU_CODE_TO_SHIFT + HW_GET(qpc, given, mtu);
	uint32_t mtu = 1U << mtu_shift;

	if (qp->transport == ROCE_UD || qp->transport == ROCE_NO_TRANSPORT) {
		TAKE(mtu);
		qp->mtu_shift = rte_log2_u32(ROCE_MAX_MTU);
		return HW_STATUS_OK;
	}
	if (!soft_mtu_fits(command->hca, HW_GET(qpc, given, mtu)))
		return REFUSE(command, BAD_PARAMETER,
			      "MTU %u does not fit the port's frames of %u bytes", mtu,
			      command->hca->function.mtu);
	if (HW_GET(qpc, given, log_rra_max) > SOFT_LOG_MAX_READS)
		return REFUSE(command, BAD_PARAMETER, "it serves up to %u READs", SOFT_MAX_READS);
	int status = qp->transport == ROCE_DC ? HW_STATUS_OK : take_path(command, qp, given);

	if (status != HW_STATUS_OK)
		return status;
	TAKE(mtu);
	TAKE(log_msg_max);
	TAKE(log_rra_max);
	qp->mtu_shift = mtu_shift;
	responder_start(&qp->responder, HW_GET(qpc, given, next_rcv_psn),
			1U << HW_GET(qpc, given, log_rra_max));
	return HW_STATUS_OK;
}

static int take_send_side(struct soft_command *command, struct soft_qp *qp, const uint8_t *given)
{
	struct requester_settings settings = {
		.first_psn = HW_GET(qpc, given, next_send_psn),
		.max_reads = 1U << HW_GET(qpc, given, log_sra_max),
		.ack_timeout = HW_GET(ads, PATH_OF(given), ack_timeout),
		.retries = HW_GET(qpc, given, retry_count),
		.rnr_retries = HW_GET(qpc, given, rnr_retry),
	};

	if (settings.max_reads > SOFT_MAX_READS)
		return REFUSE(command, BAD_PARAMETER, "it issues up to %u READs", SOFT_MAX_READS);
	TAKE(deth_sqpn);
	qp->source_qpn = is_qp1(qp) ? 1 : HW_GET(qpc, given, deth_sqpn);
	if (qp->source_qpn == 0)
		qp->source_qpn = qp->queue.object.number;
	TAKE(log_sra_max);
	TAKE(retry_count);
	TAKE(rnr_retry);
	HW_SET(ads, PATH_OF(qp->context), ack_timeout, settings.ack_timeout);
	requester_start(qp, &settings);
	return HW_STATUS_OK;
}

static int take_late_pd(struct soft_command *command, struct soft_qp *qp, const uint8_t *given)
{
	if (qp->queue.pd != NULL)
		return HW_STATUS_OK;
	qp->queue.pd = soft_hold(command->hca, &soft_pd_type, HW_GET(qpc, given, pd));
	if (qp->queue.pd == NULL)
		return REFUSE(command, BAD_RESOURCE, "its PD does not exist");
	HW_SET(qpc, qp->context, pd, qp->queue.pd->number);
	return HW_STATUS_OK;
}

/* What was posted in SQE is flushed, whether or not the share has got round to it. */
static int flush_sends(struct soft_command *command, struct soft_qp *qp,
		       const uint8_t *given __rte_unused)
{
	soft_sq_flush(&qp->queue);
	if (qp->queue.state != HW_QP_SEND_ERROR)
		return REFUSE(command, BAD_QP_STATE, "the QP has failed");
	return HW_STATUS_OK;
}

/* The states are those of IBTA 10.3.1, and the options those of opt_mask in Linux's mlx5/qp.c. */
static const struct transition transitions[] = {
	{ HW_CMD_RST2INIT_QP, HW_QP_RESET, HW_QP_INIT, 0,
	  RIGHTS_OPTIONS | PORT_OPTIONS | HW_QP_OPT_COUNTER_SET, take_late_pd },
	{ HW_CMD_INIT2INIT_QP, HW_QP_INIT, HW_QP_INIT, RIGHTS_OPTIONS | PORT_OPTIONS, 0, NULL },
	{ HW_CMD_INIT2RTR_QP, HW_QP_INIT, HW_QP_RTR,
	  RIGHTS_OPTIONS | HW_QP_OPT_PKEY_INDEX | HW_QP_OPT_QKEY, HW_QP_OPT_RNR_TIMER,
	  take_receive_side },
	{ HW_CMD_RTR2RTS_QP, HW_QP_RTR, HW_QP_RTS, RUNNING_OPTIONS, 0, take_send_side },
	{ HW_CMD_RTS2RTS_QP, HW_QP_RTS, HW_QP_RTS, RUNNING_OPTIONS, 0, NULL },
	{ HW_CMD_SQERR2RTS_QP, HW_QP_SEND_ERROR, HW_QP_RTS, RIGHTS_OPTIONS | HW_QP_OPT_QKEY, 0,
	  flush_sends },
};

static int advance(struct soft_command *command)
{
	struct soft_qp *qp = command->object;
	const uint8_t *given = HW_AT(init2rtr_qp_in, command->in, qpc);
	uint32_t options = HW_GET(init2rtr_qp_in, command->in, opt_param_mask);
	const struct transition *transition = transitions;

	while (transition->opcode != command->opcode)
		transition++;
	if (qp->queue.state != transition->from)
		return REFUSE(command, BAD_QP_STATE, "the QP is in state %u", qp->queue.state);
	if (options & ~transition->options)
		return REFUSE(command, BAD_PARAMETER,
			      "options %#x do not belong to this transition",
			      options & ~transition->options);
	options |= transition->implied;
	int status = check_options(command, given, options);

	if (status == HW_STATUS_OK && transition->take != NULL)
		status = transition->take(command, qp, given);
	if (status != HW_STATUS_OK)
		return status;
	take_options(qp, given, options);
	qp->queue.state = transition->to;
	/* What an enable released before now had no doorbell. */
	if (qp->queue.sq.managed)
		soft_share_wake(qp->queue.share, &qp->queue.sender);
	return HW_STATUS_OK;
}

static int reset(struct soft_command *command)
{
	struct soft_qp *qp = command->object;

	engine_send_last_ack(qp);
	soft_qp_halt(qp);
	qp->queue.state = HW_QP_RESET;
	qp->established = false;
	qp->queue.sq.completed = 0;
	qp->queue.sq.started = 0;
	qp->queue.sq.posted = 0;
	qp->queue.sq.failure = HW_SYNDROME_NONE;
	qp->queue.rq.completed = 0;
	qp->queue.rq.posted = 0;
	qp->queue.rq.has_taken = false;
	qp->queue.owes_last_wqe_event = false;
	return HW_STATUS_OK;
}

static int query(struct soft_command *command)
{
	const struct soft_qp *qp = command->object;
	uint8_t *context = HW_AT(query_qp_out, command->out, qpc);

	memcpy(context, qp->context, sizeof(qp->context));
	HW_SET(qpc, context, state, qp->queue.state);
	HW_SET(qpc, context, next_send_psn, qp->requester.fresh_psn);
	HW_SET(qpc, context, last_acked_psn, qp->requester.unacked_psn - 1);
	HW_SET(qpc, context, next_rcv_psn, qp->responder.expected_psn);
	HW_SET(qpc, context, rmsn, qp->responder.msn);
	HW_SET(qpc, context, hw_sq_wqebb_counter, qp->queue.sq.completed);
	HW_SET(qpc, context, sw_sq_wqebb_counter, qp->queue.sq.posted);
	HW_SET(qpc, context, hw_rq_counter, qp->queue.rq.completed);
	HW_SET(qpc, context, sw_rq_counter, qp->queue.rq.posted);
	return HW_STATUS_OK;
}

static int fail(struct soft_command *command)
{
	soft_queue_fail(command->object);
	soft_queue_flush(command->object);
	return HW_STATUS_OK;
}

#define ADVANCE .run = advance, .in = HW_SIZE(init2rtr_qp_in), .names = &soft_qp_type

const struct soft_command_entry soft_qp_state_commands[] = {
	{ HW_CMD_RST2INIT_QP, ADVANCE },
	{ HW_CMD_INIT2INIT_QP, ADVANCE },
	{ HW_CMD_INIT2RTR_QP, ADVANCE },
	{ HW_CMD_RTR2RTS_QP, ADVANCE },
	{ HW_CMD_RTS2RTS_QP, ADVANCE },
	{ HW_CMD_SQERR2RTS_QP, ADVANCE },
	{ HW_CMD_2ERR_QP, .run = fail, .names = &soft_qp_type },
	{ HW_CMD_2RST_QP, .run = reset, .names = &soft_qp_type },
	{ HW_CMD_QUERY_QP, .run = query, .out = HW_BYTE_OFFSET(query_qp_out, qpc) + HW_SIZE(qpc),
	  .names = &soft_qp_type },
	{ 0 },
};
