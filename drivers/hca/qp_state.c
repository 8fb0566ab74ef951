/* SPDX-License-Identifier: BSD-3-Clause */
/* QP transitions. Each carries the fields that Linux would send for the same verbs call. */
#include <rte_bitops.h>

#include "queue.h"

#define LOG_ACK_REQUEST_INTERVAL 8
#define LOG_LARGEST_DATAGRAM 12
#define ACCESS_OPTIONS (HW_QP_OPT_READ | HW_QP_OPT_WRITE | HW_QP_OPT_ATOMIC)
#define EXTENDED_ATOMICS 0xcu
#define EXTENDED_ATOMIC_SIZES 0x1ffu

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

uint32_t hca_mtu_code(uint32_t mtu)
{
	return rte_log2_u32(mtu / SLUICE_MIN_MTU) + 1;
}

void hca_qp_describe_owners(uint8_t *context, const struct sluice_pd *pd,
			    const struct sluice_qp_attr *attr)
{
	const struct hca_xrc_stand_in *xrc = &hca_of(pd->device)->xrc;
	const struct sluice_srq *srq = class_is_xrc(attr)  ? xrc->srq
				       : class_is_dc(attr) ? xrc->plain_srq
							   : attr->srq;

	HW_SET(qpc, context, st, service_of(attr));
	HW_SET(qpc, context, pm_state, HW_QP_MIGRATED);
	HW_SET(qpc, context, pd, hca_pd_number(pd));
	HW_SET(qpc, context, cqn_snd, hca_cq_of(attr->send_cq)->number);
	HW_SET(qpc, context, cqn_rcv, hca_cq_of(attr->recv_cq)->number);
	if (srq != NULL) {
		HW_SET(qpc, context, rq_type, HW_RQ_SHARED);
		HW_SET(qpc, context, srqn_rmpn_xrqn, srq->number);
	}
	if (class_is_xrc(attr) || class_is_dc(attr))
		HW_SET(qpc, context, xrcd, (attr->xrcd != NULL ? attr->xrcd : &xrc->xrcd)->number);
}

/* With extended atomics the mode is the log of the largest operand. */
uint32_t hca_atomic_mode(const struct hca *hca, uint32_t sizes)
{
	if ((HCA_ATOMIC_CAP(hca, atomic_operations) & EXTENDED_ATOMICS) == 0)
		return HW_ATOMIC_MODE_STANDARD;
	return RTE_MAX(rte_fls_u32(sizes & EXTENDED_ATOMIC_SIZES) - 1,
		       (uint32_t)HW_ATOMIC_MODE_8_BYTES);
}

static void describe_access(const struct hca *hca, uint8_t *context, uint32_t access,
			    uint32_t responder_depth)
{
	context[HW_EXTENSION_QP_FLUSH_BYTE] = hca_flush_rights(access);
	if (responder_depth == 0)
		access &= SLUICE_ACCESS_REMOTE_WRITE;
	HW_SET(qpc, context, rwe, (access & SLUICE_ACCESS_REMOTE_WRITE) != 0);
	HW_SET(qpc, context, rre, (access & SLUICE_ACCESS_REMOTE_READ) != 0);
	if ((access & SLUICE_ACCESS_REMOTE_ATOMIC) != 0) {
		HW_SET(qpc, context, rae, 1);
		HW_SET(qpc, context, atomic_mode,
		       hca_atomic_mode(hca, HCA_ATOMIC_CAP(hca, atomic_size_qp)));
	}
}

static void describe_init(const struct hca *hca, uint8_t *context, const struct hca_qp *qp)
{
	HW_SET(ads, HW_AT(qpc, context, primary_address_path), vhca_port_num, HCA_PORT);
	HW_SET(qpc, context, dbr_addr, qp->record.iova);
	HW_SET(qpc, context, counter_set_id, hca->counter_set);
}

static void describe_responder(const struct hca *hca, uint8_t *context, const struct sluice_qp *qp,
			       const struct sluice_qp_params *params)
{
	const struct sluice_endpoint *remote = &params->remote;
	uint8_t *path = HW_AT(qpc, context, primary_address_path);

	HW_SET(qpc, context, mtu, hca_mtu_code(params->mtu));
	HW_SET(qpc, context, log_msg_max, HCA_CAP(hca, log_max_msg));
	HW_SET(ads, path, vhca_port_num, HCA_PORT);
	HW_SET(ads, path, src_addr_index, params->address_index);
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
	HW_SET(ads, path, udp_sport, hca_source_port(hca, hca_flow_label(qp->number, remote->qpn)));
	memcpy(HW_AT(ads, path, rgid_rip), &remote->gid, sizeof(remote->gid));
	memcpy(HW_AT(ads, path, rmac_47_32), remote->mac, sizeof(remote->mac));
}

static void describe_requester(uint8_t *context, const struct sluice_qp_params *params)
{
	HW_SET(qpc, context, log_sra_max, rte_log2_u32(params->initiator_depth));
	HW_SET(qpc, context, retry_count, params->retries);
	HW_SET(qpc, context, rnr_retry, params->rnr_retries);
	HW_SET(ads, HW_AT(qpc, context, primary_address_path), ack_timeout, params->ack_timeout);
}

/* Returns the optional fields that it has set. */
static uint32_t describe_options(const struct hca *hca, uint8_t *context,
				 enum sluice_qp_state state, const struct sluice_qp_params *params)
{
	uint32_t options = 0;

	/*
	 * READs and atomics can be allowed only from RTR on, when there is a depth to serve them.
	 */
	if ((params->mask & SLUICE_QP_PARAM_ACCESS) != 0 || state != SLUICE_QP_RTS) {
		describe_access(hca, context, params->access,
				state == SLUICE_QP_INIT ? 0 : params->responder_depth);
		options |= ACCESS_OPTIONS;
	}
	if ((params->mask & SLUICE_QP_PARAM_RNR_TIMER) != 0 && state == SLUICE_QP_RTS) {
		HW_SET(qpc, context, min_rnr_nak, params->rnr_timer);
		options |= HW_QP_OPT_RNR_TIMER;
	}
	return options;
}

/* The same for UD. As in Linux, its context has the largest MTU, and QP 1 has no optional Q_Key. */
static uint32_t describe_datagrams(uint8_t *context, const struct sluice_qp *qp,
				   enum sluice_qp_state state,
				   const struct sluice_qp_params *params)
{
	HW_SET(qpc, context, mtu, hca_mtu_code(SLUICE_MAX_MTU));
	HW_SET(qpc, context, log_msg_max, LOG_LARGEST_DATAGRAM);
	HW_SET(qpc, context, q_key, params->qkey);
	HW_SET(qpc, context, deth_sqpn, qp->source_qpn);
	if (state == SLUICE_QP_RTR)
		HW_SET(ads, HW_AT(qpc, context, primary_address_path), vhca_port_num, HCA_PORT);
	if ((qp->attr.flags & SLUICE_QP_GSI) != 0 || (params->mask & SLUICE_QP_PARAM_QKEY) == 0)
		return 0;
	return HW_QP_OPT_QKEY;
}

/* The device goes to SQE by itself, so only it knows. */
static bool has_send_error(struct sluice_qp *qp)
{
	return qp->state == SLUICE_QP_RTS && !is_reliable(qp) &&
	       hca_qp_state(qp) == SLUICE_QP_SEND_ERROR;
}

static int move_forward(struct hca *hca, struct sluice_qp *qp, enum sluice_qp_state state,
			const struct sluice_qp_params *params)
{
	uint8_t in[HW_SIZE(init2rtr_qp_in)] = { 0 };
	uint8_t *context = HW_AT(init2rtr_qp_in, in, qpc);
	bool is_ud = qp->attr.transport == SLUICE_TRANSPORT_UD;
	uint32_t options = is_ud ? describe_datagrams(context, qp, state, params)
				 : describe_options(hca, context, state, params);
	uint16_t opcode;

	if (qp->attr.transport == SLUICE_TRANSPORT_UC)
		options &= HW_QP_OPT_WRITE;
	if (class_is_dc(&qp->attr))
		options = 0;
	hca_qp_describe_owners(context, qp->pd, &qp->attr);
	HW_SET(qpc, context, log_ack_req_freq, LOG_ACK_REQUEST_INTERVAL);
	if (has_send_error(qp)) {
		opcode = HW_CMD_SQERR2RTS_QP;
	} else if (qp->state == state) {
		opcode = state == SLUICE_QP_INIT ? HW_CMD_INIT2INIT_QP : HW_CMD_RTS2RTS_QP;
	} else if (state == SLUICE_QP_INIT) {
		opcode = HW_CMD_RST2INIT_QP;
		options = 0;
		describe_init(hca, context, hca_qp_of(qp));
	} else if (state == SLUICE_QP_RTR) {
		opcode = HW_CMD_INIT2RTR_QP;
		if (!is_ud)
			describe_responder(hca, context, qp, params);
	} else {
		opcode = HW_CMD_RTR2RTS_QP;
		HW_SET(qpc, context, next_send_psn, params->send_psn);
		if (is_reliable(qp))
			describe_requester(context, params);
	}
	HW_SET(cmd_in, in, object, qp->number);
	HW_SET(init2rtr_qp_in, in, opt_param_mask, options);
	return hca_order(hca, opcode, in, sizeof(in), NULL);
}

/* A QP in ERROR takes requests, and flushes them. */
static void set_gates(struct hca_qp *qp, enum sluice_qp_state state)
{
	if (qp->public.attr.send_depth == 0)
		return;
	if (state == SLUICE_QP_RTS || state == SLUICE_QP_ERROR)
		hca_gate_open(&qp->sq.gate, qp->public.attr.send_depth);
	else
		hca_gate_close(&qp->sq.gate, -ENOTCONN);
	if (qp->public.attr.recv_depth == 0)
		return;
	if (state != SLUICE_QP_RESET)
		hca_gate_open(&qp->rq.gate, qp->public.attr.recv_depth);
	else
		hca_gate_close(&qp->rq.gate, -ENOTCONN);
}

static int reset(struct hca *hca, const struct sluice_qp *qp)
{
	bool may_be_receiving = qp->state == SLUICE_QP_RTR || qp->state == SLUICE_QP_RTS;
	int error = 0;

	/* A shared receive that a message has begun to fill comes back only as a flushed one. */
	if (may_be_receiving && qp->attr.recv_depth == 0)
		error = hca_release(hca, HW_CMD_2ERR_QP, qp->number);
	return error != 0 ? error : hca_release(hca, HW_CMD_2RST_QP, qp->number);
}

int hca_qp_modify(struct sluice_qp *qp, enum sluice_qp_state state,
		  const struct sluice_qp_params *params)
{
	struct hca *hca = hca_of(qp->pd->device);
	uint8_t in[HW_SIZE(cmd_in)] = { 0 };
	int error;

	HW_SET(cmd_in, in, object, qp->number);
	if (hca_is_dc_target(&qp->attr))
		error = hca_dc_target_modify(hca, hca_qp_of(qp), state, params);
	else if (state == SLUICE_QP_RESET)
		error = reset(hca, qp);
	else if (state == SLUICE_QP_ERROR)
		error = hca_order(hca, HW_CMD_2ERR_QP, in, sizeof(in), NULL);
	else
		error = move_forward(hca, qp, state, params);
	if (error == 0 && !hca->failed)
		set_gates(hca_qp_of(qp), state);
	return error;
}

int hca_qp_state(struct sluice_qp *qp)
{
	uint8_t out[HW_SIZE(query_qp_out)];

	/* Nothing but the driver changes a DC target's state. */
	if (hca_is_dc_target(&qp->attr))
		return qp->state;
	int error = hca_query_object(hca_of(qp->pd->device), HW_CMD_QUERY_QP, qp->number, out,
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
