/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Changing and querying QPs. Each transition carries the fields that __mlx5_ib_modify_qp() in
 * Linux's ib/qp.c would send for the same verbs call.
 */
#include <rte_bitops.h>

#include "hca_verbs.h"

#define LOG_ACK_REQUEST_INTERVAL 8
#define LOG_LARGEST_DATAGRAM 12
#define ACCESS_OPTIONS (HW_QP_OPT_READ | HW_QP_OPT_WRITE | HW_QP_OPT_ATOMIC)

static uint32_t service_of(const struct sluice_qp_attr *attr)
{
	switch (attr->transport) {
	case SLUICE_TRANSPORT_UD:
		return (attr->flags & SLUICE_QP_GSI) != 0 ? HW_SERVICE_QP1 : HW_SERVICE_UD;
	case SLUICE_TRANSPORT_UC:
		return HW_SERVICE_UC;
	case SLUICE_TRANSPORT_XRC_INITIATOR:
	case SLUICE_TRANSPORT_XRC_TARGET:
		return HW_SERVICE_XRC;
	case SLUICE_TRANSPORT_DC_INITIATOR:
		return HW_SERVICE_DCI;
	default:
		return HW_SERVICE_RC;
	}
}

static bool is_reliable(const struct sluice_qp *qp)
{
	return qp->attr.transport != SLUICE_TRANSPORT_UD &&
	       qp->attr.transport != SLUICE_TRANSPORT_UC;
}

void hca_qp_describe_owners(uint8_t *context, const struct sluice_pd *pd,
			    const struct sluice_qp_attr *attr)
{
	const struct hca_placeholders *xrc = &hca_verbs_of(pd->device)->placeholders;
	const struct sluice_srq *srq = class_is_xrc(attr)  ? xrc->srq
				       : class_is_dc(attr) ? xrc->plain_srq
							   : attr->srq;

	HW_SET(qpc, context, st, service_of(attr));
	HW_SET(qpc, context, pm_state, HW_QP_MIGRATED);
	HW_SET(qpc, context, pd, pd->number);
	HW_SET(qpc, context, cqn_snd, hca_cq_of(attr->send_cq)->number);
	HW_SET(qpc, context, cqn_rcv, hca_cq_of(attr->recv_cq)->number);
	if (srq != NULL) {
		HW_SET(qpc, context, rq_type, HW_RQ_SHARED);
		HW_SET(qpc, context, srqn_rmpn_xrqn, srq->number);
	}
	if (class_is_xrc(attr) || class_is_dc(attr))
		HW_SET(qpc, context, xrcd, (attr->xrcd != NULL ? attr->xrcd : &xrc->xrcd)->number);
}

static void describe_responder(const struct hca_core *core, uint8_t *context,
			       const struct sluice_qp *qp, const struct sluice_qp_params *params)
{
	const struct sluice_endpoint *remote = &params->remote;
	uint8_t *path = HW_AT(qpc, context, primary_address_path);

	HW_SET(qpc, context, mtu, mtu_code(params->mtu));
	HW_SET(qpc, context, log_msg_max, HCA_CAP(core, log_max_msg));
	HW_SET(ads, path, vhca_port_num, HCA_PORT);
	HW_SET(ads, path, src_addr_index, params->address_index);
	HW_SET(ads, path, eth_prio, params->service_level);
	/* Each of its requests has the rest. */
	if (class_is_dc(&qp->attr))
		return;
	HW_SET(qpc, context, remote_qpn, remote->qpn);
	HW_SET(qpc, context, next_rcv_psn, remote->psn);
	if (is_reliable(qp)) {
		HW_SET(qpc, context, log_rra_max, rte_log2_u32(params->responder_depth));
		HW_SET(qpc, context, min_rnr_nak, params->rnr_timer);
	}
	HW_SET(ads, path, hop_limit, params->hop_limit);
	HW_SET(ads, path, tclass, params->traffic_class);
	HW_SET(ads, path, dscp, params->traffic_class >> 2);
	HW_SET(ads, path, udp_sport, hca_source_port(core, qp->number, remote->qpn));
	memcpy(HW_AT(ads, path, rgid_rip), &remote->gid, sizeof(remote->gid));
	memcpy(HW_AT(ads, path, rmac_47_32), remote->mac, sizeof(remote->mac));
}

/* Returns the optional fields that it has set. */
static uint32_t describe_options(const struct hca_core *core, uint8_t *context,
				 enum sluice_qp_state state, const struct sluice_qp_params *params)
{
	uint32_t access = params->access;
	uint32_t options = 0;

	if ((params->mask & SLUICE_QP_PARAM_RNR_TIMER) != 0 && state == SLUICE_QP_RTS) {
		HW_SET(qpc, context, min_rnr_nak, params->rnr_timer);
		options |= HW_QP_OPT_RNR_TIMER;
	}
	if ((params->mask & SLUICE_QP_PARAM_ACCESS) == 0 && state == SLUICE_QP_RTS)
		return options;
	context[HW_EXTENSION_QP_FLUSH_BYTE] = hca_flush_rights(access);
	/* READs and atomics can be allowed only from RTR on, with a depth to serve them. */
	if (state == SLUICE_QP_INIT || params->responder_depth == 0)
		access &= SLUICE_ACCESS_REMOTE_WRITE;
	HW_SET(qpc, context, rwe, (access & SLUICE_ACCESS_REMOTE_WRITE) != 0);
	HW_SET(qpc, context, rre, (access & SLUICE_ACCESS_REMOTE_READ) != 0);
	if ((access & SLUICE_ACCESS_REMOTE_ATOMIC) != 0) {
		HW_SET(qpc, context, rae, 1);
		HW_SET(qpc, context, atomic_mode,
		       hca_atomic_mode(core, HCA_ATOMIC_CAP(core, atomic_size_qp)));
	}
	return options | ACCESS_OPTIONS;
}

/* The same for UD. As in Linux it has the largest MTU, but QP 1 has the least, and a fixed Q_Key.
 */
static uint32_t describe_datagrams(uint8_t *context, const struct sluice_qp *qp,
				   enum sluice_qp_state state,
				   const struct sluice_qp_params *params)
{
	bool is_qp1 = (qp->attr.flags & SLUICE_QP_GSI) != 0;
	uint32_t log_mtu = is_qp1 ? HW_QP1_LOG_MTU : LOG_LARGEST_DATAGRAM;

	HW_SET(qpc, context, mtu, mtu_code(1u << log_mtu));
	HW_SET(qpc, context, log_msg_max, log_mtu);
	HW_SET(qpc, context, q_key, params->qkey);
	HW_SET(qpc, context, deth_sqpn, qp->source_qpn);
	if (state == SLUICE_QP_RTR || is_qp1)
		HW_SET(ads, HW_AT(qpc, context, primary_address_path), vhca_port_num, HCA_PORT);
	if (is_qp1 || (params->mask & SLUICE_QP_PARAM_QKEY) == 0)
		return 0;
	return HW_QP_OPT_QKEY;
}

static int move_forward(struct hca_core *core, struct sluice_qp *qp, enum sluice_qp_state state,
			const struct sluice_qp_params *params)
{
	uint8_t in[HW_SIZE(init2rtr_qp_in)] = { 0 };
	uint8_t *context = HW_AT(init2rtr_qp_in, in, qpc);
	uint8_t *path = HW_AT(qpc, context, primary_address_path);
	bool is_ud = qp->attr.transport == SLUICE_TRANSPORT_UD;
	uint32_t options = is_ud ? describe_datagrams(context, qp, state, params)
				 : describe_options(core, context, state, params);
	uint16_t opcode;

	if (qp->attr.transport == SLUICE_TRANSPORT_UC)
		options &= HW_QP_OPT_WRITE;
	if (class_is_dc(&qp->attr))
		options = 0;
	hca_qp_describe_owners(context, qp->pd, &qp->attr);
	HW_SET(qpc, context, log_ack_req_freq, LOG_ACK_REQUEST_INTERVAL);
	/* The device goes to SQE by itself, so only it knows. */
	if (qp->state == SLUICE_QP_RTS && !is_reliable(qp) &&
	    hca_qp_state(qp) == SLUICE_QP_SEND_ERROR) {
		opcode = HW_CMD_SQERR2RTS_QP;
	} else if (qp->state == state) {
		opcode = state == SLUICE_QP_INIT ? HW_CMD_INIT2INIT_QP : HW_CMD_RTS2RTS_QP;
	} else if (state == SLUICE_QP_INIT) {
		opcode = HW_CMD_RST2INIT_QP;
		options = 0;
		HW_SET(ads, path, vhca_port_num, HCA_PORT);
		HW_SET(qpc, context, dbr_addr, hca_qp_of(qp)->memory.record.iova);
		HW_SET(qpc, context, counter_set_id, core->counter_set);
	} else if (state == SLUICE_QP_RTR) {
		opcode = HW_CMD_INIT2RTR_QP;
		if (!is_ud)
			describe_responder(core, context, qp, params);
	} else {
		opcode = HW_CMD_RTR2RTS_QP;
		HW_SET(qpc, context, next_send_psn, params->send_psn);
		if (is_reliable(qp)) {
			HW_SET(qpc, context, log_sra_max, rte_log2_u32(params->initiator_depth));
			HW_SET(qpc, context, retry_count, params->retries);
			HW_SET(qpc, context, rnr_retry, params->rnr_retries);
			HW_SET(ads, path, ack_timeout, params->ack_timeout);
		}
	}
	HW_SET(cmd_in, in, object, qp->number);
	HW_SET(init2rtr_qp_in, in, opt_param_mask, options);
	return hca_command_in(core, opcode, in, sizeof(in), NULL);
}

/* A QP in ERROR takes requests, and flushes them. */
static void set_capacities(struct hca_qp *qp, enum sluice_qp_state state)
{
	if (qp->public.attr.send_depth == 0)
		return;
	if (state == SLUICE_QP_RTS || state == SLUICE_QP_ERROR)
		hca_wq_open(&qp->sq.wq, qp->public.attr.send_depth);
	else
		hca_wq_close(&qp->sq.wq, -ENOTCONN);
	if (qp->public.attr.recv_depth == 0)
		return;
	if (state != SLUICE_QP_RESET)
		hca_wq_open(&qp->rq.wq, qp->public.attr.recv_depth);
	else
		hca_wq_close(&qp->rq.wq, -ENOTCONN);
}

int hca_qp_modify(struct sluice_qp *qp, enum sluice_qp_state state,
		  const struct sluice_qp_params *params)
{
	struct hca_core *core = hca_core_of(qp->pd->device);
	bool may_be_receiving = qp->state == SLUICE_QP_RTR || qp->state == SLUICE_QP_RTS;
	int error = 0;

	if (hca_is_dc_target(&qp->attr)) {
		error = hca_dc_target_modify(hca_qp_of(qp), state, params);
	} else if (state == SLUICE_QP_RESET) {
		/* A shared receive that a message has begun to fill comes back only if flushed. */
		if (may_be_receiving && qp->attr.recv_depth == 0)
			error = hca_release(core, HW_CMD_2ERR_QP, qp->number);
		if (error == 0)
			error = hca_release(core, HW_CMD_2RST_QP, qp->number);
	} else if (state == SLUICE_QP_ERROR) {
		error = hca_command_object(core, HW_CMD_2ERR_QP, qp->number);
	} else {
		error = move_forward(core, qp, state, params);
	}
	if (error == 0 && !core->failed)
		set_capacities(hca_qp_of(qp), state);
	return error;
}

int hca_qp_state(struct sluice_qp *qp)
{
	uint8_t out[HW_SIZE(query_qp_out)];

	/* Nothing but the driver changes a DC target's state. */
	if (hca_is_dc_target(&qp->attr))
		return qp->state;
	int error = hca_query_object(hca_core_of(qp->pd->device), HW_CMD_QUERY_QP, qp->number, out,
				     sizeof(out));

	if (error != 0)
		return error;
	switch (HW_GET(qpc, HW_AT(query_qp_out, out, qpc), state)) {
	case HW_QP_RESET:
		return SLUICE_QP_RESET;
	case HW_QP_INIT:
		return SLUICE_QP_INIT;
	case HW_QP_RTR:
		return SLUICE_QP_RTR;
	case HW_QP_RTS:
		return SLUICE_QP_RTS;
	case HW_QP_SEND_ERROR:
		return SLUICE_QP_SEND_ERROR;
	default:
		return SLUICE_QP_ERROR;
	}
}

/* How many requests come before a block. A card's counter need not rest on the start of a WQE. */
static uint16_t requests_before(const struct hca_sq *sq, uint16_t block)
{
	if (block == sq->next_block || sq->largest_wqe_blocks == 0)
		return sq->wq.posted;
	uint16_t count = sq->slots[block & sq->block_mask].posted;

	return hca_wq_awaits(&sq->wq, count) ? count - 1 : hca_wq_completed(&sq->wq);
}

int hca_qp_query_counts(struct sluice_qp *public, struct sluice_qp_counts *counts)
{
	struct hca_qp *qp = hca_qp_of(public);
	uint8_t out[HW_SIZE(query_qp_out)];

	if (hca_is_dc_target(&public->attr)) {
		*counts = (struct sluice_qp_counts){ 0 };
		return 0;
	}
	/* So that the slots stay those of the blocks that the device names. */
	hca_lock_wait(&qp->sq.lock);
	int error = hca_query_object(hca_core_of(public->pd->device), HW_CMD_QUERY_QP,
				     public->number, out, sizeof(out));

	if (error != 0)
		return hca_lock_leave(&qp->sq.lock, error);
	const uint8_t *context = HW_AT(query_qp_out, out, qpc);
	uint16_t sends = qp->sq.wq.posted;
	uint16_t recvs = hca_wq_posted(&qp->rq.wq);

	*counts = (struct sluice_qp_counts){
		.send = { sends, sends,
			  requests_before(&qp->sq, HW_GET(qpc, context, hw_sq_wqebb_counter)),
			  hca_wq_completed(&qp->sq.wq) },
		.recv = { recvs, recvs, HW_GET(qpc, context, hw_rq_counter) & SLUICE_QP_COUNT_MASK,
			  hca_wq_completed(&qp->rq.wq) },
	};
	if ((qp->public.attr.flags & SLUICE_QP_MANAGED_SEND) != 0)
		counts->send.enabled =
			requests_before(&qp->sq, HW_GET(qpc, context, sw_sq_wqebb_counter));
	if ((qp->public.attr.flags & SLUICE_QP_MANAGED_RECV) != 0)
		counts->recv.enabled = HW_GET(qpc, context, sw_rq_counter) & SLUICE_QP_COUNT_MASK;
	return hca_lock_leave(&qp->sq.lock, 0);
}
