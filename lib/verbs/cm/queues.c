/* SPDX-License-Identifier: BSD-3-Clause */
/* An ID's QP and SRQ, the CQs that are made for them, and the QP's attributes in each state. */
#include "cma.h"

#define PLACE (IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT)
/* The code of the longest wait, which Linux always asks for. */
#define PATIENT_RNR_TIMER 0

static int describe_qp(struct cma_id *id, struct ibv_qp_attr *attr, int *mask)
{
	struct sluice_qp_params agreed = { 0 };
	enum ibv_qp_state state = attr->qp_state;

	CMA_CONTROL(id, EIO);
	if (id->rdma.verbs == NULL || id->state == CMA_RETIRED || state < IBV_QPS_INIT ||
	    state > IBV_QPS_RTS)
		return EINVAL;
	memset(attr, 0, offsetof(struct ibv_qp_attr, rate_limit));
	attr->qp_state = state;
	attr->port_num = VERBS_PORT;
	if (cma_is_datagram(id)) {
		attr->qkey = RDMA_UDP_QKEY;
		attr->sq_psn = 0;
		if (state == IBV_QPS_INIT)
			*mask = PLACE | IBV_QP_QKEY;
		else
			*mask = IBV_QP_STATE | (state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0);
		return 0;
	}
	bool knows_peer = id->connection != NULL && sluice_cm_query(id->connection, &agreed) == 0;

	if (state == IBV_QPS_INIT) {
		attr->qp_access_flags = verbs_access(agreed.access);
		*mask = PLACE | IBV_QP_ACCESS_FLAGS;
		return 0;
	}
	if (!knows_peer)
		return EINVAL;
	if (state == IBV_QPS_RTR) {
		attr->ah_attr = cma_ah_attr(id, &agreed.remote.gid);
		attr->path_mtu = mtu_code(agreed.mtu);
		attr->dest_qp_num = agreed.remote.qpn;
		attr->rq_psn = agreed.remote.psn;
		attr->max_dest_rd_atomic = agreed.responder_depth;
		/* A peer that may run out of tries must get as long as a program has on Linux. */
		attr->min_rnr_timer = id->rnr_retries == CMA_ENDLESS_RETRIES ? agreed.rnr_timer
									     : PATIENT_RNR_TIMER;
		*mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
		return 0;
	}
	attr->sq_psn = agreed.send_psn;
	attr->timeout = id->ack_timeout;
	attr->retry_cnt = agreed.retries;
	attr->rnr_retry = id->peer_rnr_retries;
	attr->max_rd_atomic = agreed.initiator_depth;
	*mask = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
		IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	return 0;
}

int rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *attr, int *mask)
{
	return verbs_minus_one(describe_qp(cma_id(id), attr, mask));
}

static int advance(struct cma_id *id, struct ibv_qp *qp, enum ibv_qp_state last,
		   const struct rdma_conn_param *depths)
{
	bool has_given_rights = TO(qp, qp)->has_given_rights;
	int error = 0, mask;

	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= last && error == 0; state++) {
		struct ibv_qp_attr attr = { .qp_state = state };

		error = describe_qp(id, &attr, &mask);
		if (depths != NULL && depths->responder_resources != RDMA_MAX_RESP_RES)
			attr.max_dest_rd_atomic = depths->responder_resources;
		if (depths != NULL && depths->initiator_depth != RDMA_MAX_INIT_DEPTH)
			attr.max_rd_atomic = depths->initiator_depth;
		if (has_given_rights)
			attr.qp_access_flags = TO(qp, qp)->attr.qp_access_flags;
		if (error == 0)
			error = ibv_modify_qp(qp, &attr, mask);
		TO(qp, qp)->has_given_rights = has_given_rights;
	}
	return error;
}

int cma_connect_qp(struct cma_id *id, const struct rdma_conn_param *depths)
{
	return id->rdma.qp != NULL ? advance(id, id->rdma.qp, IBV_QPS_RTS, depths) : 0;
}

int cma_stop_qp(struct cma_id *id)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	return id->rdma.qp != NULL ? ibv_modify_qp(id->rdma.qp, &attr, IBV_QP_STATE) : 0;
}

void cma_track_objects(struct cma_id *id, bool tracks)
{
#define TRACK(kind, field) \
	verbs_refer(&id->references.field, &id->rdma.field, \
		    tracks && id->rdma.field != NULL ? &TO(kind, id->rdma.field)->object : NULL)
	TRACK(pd, pd);
	TRACK(qp, qp);
	TRACK(srq, srq);
	TRACK(cq, send_cq);
	TRACK(cq, recv_cq);
	TRACK(channel, send_cq_channel);
	TRACK(channel, recv_cq_channel);
#undef TRACK
}

/* The program may have put one CQ or channel in both fields, and destroying it clears both. */
static void destroy_cqs(struct rdma_cm_id *id)
{
	int saved = errno;

	cma_track_objects(cma_id(id), true);
	if (id->send_cq != NULL)
		ibv_destroy_cq(id->send_cq);
	if (id->recv_cq != NULL)
		ibv_destroy_cq(id->recv_cq);
	if (id->send_cq_channel != NULL)
		ibv_destroy_comp_channel(id->send_cq_channel);
	if (id->recv_cq_channel != NULL)
		ibv_destroy_comp_channel(id->recv_cq_channel);
	errno = saved;
}

/* NULL for an ID that has no device yet. */
static struct ibv_pd *pd_of(struct rdma_cm_id *id)
{
	return id->pd != NULL || id->verbs == NULL ? id->pd : cma_id(id)->runtime->cm_pd;
}

/* Unless the program has given one. */
static bool provide_cq(struct rdma_cm_id *id, uint32_t depth, struct ibv_comp_channel **channel,
		       struct ibv_cq **own, struct ibv_cq **wanted)
{
	if (*wanted != NULL)
		return true;
	if (*channel == NULL)
		*channel = ibv_create_comp_channel(id->verbs);
	if (*own == NULL && *channel != NULL)
		*own = ibv_create_cq(id->verbs, RTE_MAX((int)depth, 1), id, *channel, 0);
	*wanted = *own;
	return *own != NULL;
}

int rdma_create_qp_ex(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp *qp = NULL;

	if ((attr->comp_mask & IBV_QP_INIT_ATTR_PD) == 0 || attr->pd == NULL)
		attr->pd = pd_of(id);
	attr->comp_mask |= IBV_QP_INIT_ATTR_PD;
	if (id->qp != NULL || id->verbs == NULL || attr->pd->context != id->verbs)
		return verbs_minus_one(EINVAL);
	if (attr->qp_type != id->qp_type)
		return verbs_minus_one(EOPNOTSUPP);
	if (attr->srq == NULL)
		attr->srq = id->srq;
	if (provide_cq(id, attr->cap.max_send_wr, &id->send_cq_channel, &id->send_cq,
		       &attr->send_cq) &&
	    provide_cq(id, attr->cap.max_recv_wr, &id->recv_cq_channel, &id->recv_cq,
		       &attr->recv_cq))
		qp = ibv_create_qp_ex(id->verbs, attr);
	int error = qp == NULL
			    ? errno
			    : advance(cma_id(id), qp,
				      id->qp_type == IBV_QPT_UD ? IBV_QPS_RTS : IBV_QPS_INIT, NULL);

	if (qp == NULL || error != 0) {
		if (qp != NULL)
			ibv_destroy_qp(qp);
		destroy_cqs(id);
		return verbs_minus_one(error);
	}
	id->pd = qp->pd;
	id->qp = qp;
	cma_track_objects(cma_id(id), true);
	return 0;
}

int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex extended = verbs_extend_qp_attr(attr, pd);
	int result = rdma_create_qp_ex(id, &extended);

	if (result == 0)
		memcpy(attr, &extended, sizeof(*attr));
	return result;
}

void rdma_destroy_qp(struct rdma_cm_id *id)
{
	struct ibv_qp *qp = id->qp;

	if (cma_id(id)->runtime->inherited)
		return;
	{
		LOCKED(&cma_id(id)->runtime->cm_lock);
		cma_detach_groups(cma_id(id));
		id->qp = NULL;
	}
	/* It is refused if the program has attached it to a group itself. */
	if (qp != NULL && ibv_destroy_qp(qp) != 0)
		id->qp = qp;
	else
		destroy_cqs(id);
}

int rdma_create_srq_ex(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr)
{
	if ((attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) == 0 || attr->pd == NULL)
		attr->pd = pd_of(id);
	attr->comp_mask |= IBV_SRQ_INIT_ATTR_PD;
	if (id->srq != NULL || id->verbs == NULL || attr->pd->context != id->verbs)
		return verbs_minus_one(EINVAL);
	if ((attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) != 0 && attr->srq_type != IBV_SRQT_BASIC)
		return verbs_minus_one(EOPNOTSUPP);
	id->srq = ibv_create_srq_ex(id->verbs, attr);
	if (id->srq == NULL)
		return -1;
	id->pd = attr->pd;
	cma_track_objects(cma_id(id), true);
	return 0;
}

int rdma_create_srq(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct ibv_srq_init_attr_ex extended = { .srq_context = attr->srq_context,
						 .attr = attr->attr,
						 .comp_mask = IBV_SRQ_INIT_ATTR_PD,
						 .pd = pd };
	int result = rdma_create_srq_ex(id, &extended);

	attr->attr = extended.attr;
	return result;
}

void rdma_destroy_srq(struct rdma_cm_id *id)
{
	if (id->srq != NULL && ibv_destroy_srq(id->srq) == 0)
		id->srq = NULL;
}
