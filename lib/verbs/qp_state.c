/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's transitions. A mask is held to the standard's rules, so that a mistake shows here too. */
#include "ibverbs.h"

#define RESPONDER (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define REQUESTER (IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY)
#define PEER (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)
#define PLACE (IBV_QP_PKEY_INDEX | IBV_QP_PORT)
#define NOT_COVERED (IBV_QP_ALT_PATH | IBV_QP_EN_SQD_ASYNC_NOTIFY | IBV_QP_CAP | IBV_QP_RATE_LIMIT)

struct rule {
	int required;
	int optional;
};

static const enum sluice_qp_state states[] = {
	[IBV_QPS_RESET] = SLUICE_QP_RESET, [IBV_QPS_INIT] = SLUICE_QP_INIT,
	[IBV_QPS_RTR] = SLUICE_QP_RTR,     [IBV_QPS_RTS] = SLUICE_QP_RTS,
	[IBV_QPS_ERR] = SLUICE_QP_ERROR,
};

/* Linux's modify_qp_mask() passes over what only the other half of an XRC pair has. */
static int without_other_half(enum ibv_qp_type type, int mask)
{
	if (type == IBV_QPT_XRC_SEND)
		return mask & ~RESPONDER;
	return type == IBV_QPT_XRC_RECV ? mask & ~REQUESTER : mask;
}

/* As qp_state_table in Linux's core/verbs.c. Sluice knows which transitions there are. */
static struct rule rule_of(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to)
{
	bool is_ud = type == IBV_QPT_UD;
	int entry = is_ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
	int responder = type == IBV_QPT_RC || type == IBV_QPT_XRC_RECV ? RESPONDER : 0;
	int requester = type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND ? REQUESTER : 0;
	int running = IBV_QP_CUR_STATE | entry | (responder & IBV_QP_MIN_RNR_TIMER) |
		      (is_ud ? 0 : IBV_QP_PATH_MIG_STATE);

	switch (to) {
	case IBV_QPS_INIT:
		return (struct rule){ from == IBV_QPS_RESET ? PLACE | entry : 0, PLACE | entry };
	case IBV_QPS_RTR:
		return (struct rule){ is_ud ? 0 : PEER | responder, IBV_QP_PKEY_INDEX | entry };
	case IBV_QPS_RTS:
		if (from == IBV_QPS_RTS || from == IBV_QPS_SQE)
			return (struct rule){ 0, running };
		return (struct rule){ IBV_QP_SQ_PSN | requester |
					      (responder | requester ? IBV_QP_TIMEOUT : 0),
				      running };
	default:
		return (struct rule){ 0, 0 };
	}
}

static int check(const struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask,
		 enum ibv_qp_state to)
{
	struct rule rule = rule_of(qp->qp_type, qp->state, to);
	int missing = rule.required & ~mask;
	int extra = mask & ~(rule.required | rule.optional | IBV_QP_STATE);

	if (to == IBV_QPS_SQD || (mask & NOT_COVERED) != 0 ||
	    ((mask & IBV_QP_PATH_MIG_STATE) != 0 && attr->path_mig_state != IBV_MIG_MIGRATED))
		return REFUSE(EOPNOTSUPP,
			      "a QP has no SQD, alternate path, rate limit or resizing");
	if ((size_t)to >= RTE_DIM(states) || to == IBV_QPS_SQE)
		return REFUSE(EINVAL, "a QP cannot be put in state %d", to);
	if (missing != 0 || extra != 0)
		return REFUSE(EINVAL,
			      "from state %d to %d, add %#x to the QP's mask and leave out %#x",
			      qp->state, to, missing, extra);
	if (((mask & IBV_QP_PORT) != 0 && attr->port_num != VERBS_PORT) ||
	    ((mask & IBV_QP_PKEY_INDEX) != 0 && attr->pkey_index != 0))
		return REFUSE(EINVAL, "give the QP port_num 1 and pkey_index 0");
	if ((mask & IBV_QP_PATH_MTU) != 0 &&
	    (attr->path_mtu < IBV_MTU_256 || attr->path_mtu > IBV_MTU_4096))
		return REFUSE(EINVAL, "path_mtu %d is no enum ibv_mtu", attr->path_mtu);
	return 0;
}

static int read_peer(struct runtime *runtime, const struct ibv_qp_attr *attr,
		     struct sluice_qp_params *params)
{
	struct sluice_ah_attr path;
	int error = verbs_find_path(runtime, &attr->ah_attr, &path);

	params->mask |= SLUICE_QP_PARAM_REMOTE | SLUICE_QP_PARAM_ADDRESS_INDEX |
			SLUICE_QP_PARAM_MTU |
			(path.traffic_class != 0 ? SLUICE_QP_PARAM_TRAFFIC_CLASS : 0) |
			(path.service_level != 0 ? SLUICE_QP_PARAM_SERVICE_LEVEL : 0) |
			(path.hop_limit != 0 ? SLUICE_QP_PARAM_HOP_LIMIT : 0);
	params->remote = (struct sluice_endpoint){
		.gid = path.gid,
		.qpn = attr->dest_qp_num,
		.psn = attr->rq_psn & MAX_PSN,
		/* In verbs it is for the program to know what its peer serves. */
		.capabilities = SLUICE_ENDPOINT_FLUSH_VISIBILITY |
				SLUICE_ENDPOINT_FLUSH_PERSISTENCE | SLUICE_ENDPOINT_ATOMIC_WRITE,
	};
	memcpy(params->remote.mac, path.mac, sizeof(path.mac));
	params->mtu = mtu_of_code(attr->path_mtu);
	params->address_index = path.address_index;
	params->traffic_class = path.traffic_class;
	params->service_level = path.service_level;
	params->hop_limit = path.hop_limit;
	return error;
}

/* Rights that a QP or its device cannot give mean nothing on it. */
static uint32_t qp_rights(const struct runtime *runtime, unsigned int access)
{
	uint64_t has = runtime->attr.capabilities;
	uint32_t rights;

	verbs_rights(access, &rights);
	return rights & (SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ |
			 (has & SLUICE_CAP_ATOMIC ? SLUICE_ACCESS_REMOTE_ATOMIC : 0) |
			 (has & SLUICE_CAP_FLUSH_VISIBILITY ? SLUICE_FLUSH_ACCESS : 0));
}

/* Both into the parameters, and into the record that queries read. */
static void read_fields(const struct runtime *runtime, const struct ibv_qp_attr *attr, int mask,
			struct sluice_qp_params *params, struct ibv_qp_attr *record)
{
#define TAKE(bit, field, param, param_field, value) \
	if ((mask & (bit)) != 0) { \
		record->field = attr->field; \
		params->mask |= SLUICE_QP_PARAM_##param; \
		params->param_field = value; \
	}
	TAKE(IBV_QP_ACCESS_FLAGS, qp_access_flags, ACCESS, access,
	     qp_rights(runtime, attr->qp_access_flags))
	TAKE(IBV_QP_QKEY, qkey, QKEY, qkey, attr->qkey)
	TAKE(IBV_QP_SQ_PSN, sq_psn, SEND_PSN, send_psn, attr->sq_psn & MAX_PSN)
	TAKE(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, RESPONDER_DEPTH, responder_depth,
	     attr->max_dest_rd_atomic)
	TAKE(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic, INITIATOR_DEPTH, initiator_depth,
	     attr->max_rd_atomic)
	TAKE(IBV_QP_MIN_RNR_TIMER, min_rnr_timer, RNR_TIMER, rnr_timer, attr->min_rnr_timer)
	TAKE(IBV_QP_TIMEOUT, timeout, ACK_TIMEOUT, ack_timeout, attr->timeout)
	TAKE(IBV_QP_RETRY_CNT, retry_cnt, RETRIES, retries, attr->retry_cnt)
	TAKE(IBV_QP_RNR_RETRY, rnr_retry, RNR_RETRIES, rnr_retries, attr->rnr_retry)
#undef TAKE
	if ((mask & IBV_QP_PORT) != 0)
		record->port_num = attr->port_num;
	if ((mask & IBV_QP_AV) != 0) {
		record->ah_attr = attr->ah_attr;
		record->path_mtu = attr->path_mtu;
		record->dest_qp_num = attr->dest_qp_num;
		record->rq_psn = attr->rq_psn & MAX_PSN;
	}
}

int ibv_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask)
{
	CONTROL(ibv->context, verbs_error(EIO));
	struct verbs_qp *qp = TO(qp, ibv);
	enum ibv_qp_state to = (mask & IBV_QP_STATE) != 0 ? attr->qp_state : ibv->state;
	struct sluice_qp_params params = { 0 };
	struct ibv_qp_attr record = qp->attr;

	mask = without_other_half(ibv->qp_type, mask);
	int error = check(ibv, attr, mask, to);

	if (error == 0 && (mask & IBV_QP_AV) != 0)
		error = read_peer(qp->runtime, attr, &params);
	if (error != 0)
		return verbs_error(error);
	read_fields(qp->runtime, attr, mask, &params, &record);
	/* What was posted last may not have left, as it would have from a card. */
	if (to == IBV_QPS_ERR || to == IBV_QPS_RESET)
		progress_catch_up(qp->runtime);
	error = sluice_qp_modify(qp->qp, states[to], &params);
	if (error != 0)
		return verbs_error(error);
	qp->attr = to == IBV_QPS_RESET ? (struct ibv_qp_attr){ .cap = record.cap } : record;
	qp->has_given_rights =
		to != IBV_QPS_RESET && (qp->has_given_rights || (mask & IBV_QP_ACCESS_FLAGS) != 0);
	ibv->state = to;
	return 0;
}

int ibv_query_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask,
		 struct ibv_qp_init_attr *made_with)
{
	CONTROL(ibv->context, verbs_error(EIO));
	struct verbs_qp *qp = TO(qp, ibv);
	int state = sluice_qp_query(qp->qp, NULL, NULL);

	if (state < 0)
		return verbs_error(state);
	/* An older program's structure ends before the rate limit. */
	memcpy(attr, &qp->attr, offsetof(struct ibv_qp_attr, rate_limit));
	attr->qp_state = state == SLUICE_QP_ERROR        ? IBV_QPS_ERR
			 : state == SLUICE_QP_SEND_ERROR ? IBV_QPS_SQE
							 : ibv->state;
	attr->cur_qp_state = attr->qp_state;
	if (ibv->qp_type == IBV_QPT_UD)
		attr->path_mtu = mtu_code(qp->runtime->attr.mtu);
	if ((mask & IBV_QP_RATE_LIMIT) != 0)
		attr->rate_limit = 0;
	if ((mask & IBV_QP_STATE) != 0)
		ibv->state = attr->qp_state;
	*made_with = (struct ibv_qp_init_attr){ .qp_context = ibv->qp_context,
						.send_cq = ibv->send_cq,
						.recv_cq = ibv->recv_cq,
						.srq = ibv->srq,
						.cap = qp->attr.cap,
						.qp_type = ibv->qp_type,
						.sq_sig_all = qp->signals_all };
	return 0;
}
