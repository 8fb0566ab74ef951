/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and destroying QPs. */
#include "ibverbs.h"

#define OPS(name) IBV_QP_EX_WITH_##name
#define UD_OPS (OPS(SEND) | OPS(SEND_WITH_IMM))
#define KEY_OPS (OPS(LOCAL_INV) | OPS(BIND_MW))
#define UC_OPS (UD_OPS | KEY_OPS | OPS(SEND_WITH_INV) | OPS(RDMA_WRITE) | OPS(RDMA_WRITE_WITH_IMM))
#define KNOWN_MASK \
	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD | IBV_QP_INIT_ATTR_CREATE_FLAGS | \
	 IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)

static int release_qp(void *handle)
{
	struct verbs_qp *qp = handle;
	struct ibv_context *context = qp->ibv.qp_base.context;

	while (to_context(context)->closing && !LIST_EMPTY(&qp->groups) &&
	       ibv_detach_mcast(handle, &LIST_FIRST(&qp->groups)->gid, 0) == 0)
		continue;
	/* What was posted last may not have left, as it would have from a card. */
	progress_catch_up(qp->runtime);
	int error = sluice_qp_destroy(qp->qp);

	if (error != 0)
		return error;
	verbs_withdraw(context, &to_context(context)->events, &qp->events);
	free(qp->batch);
	return 0;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	return verbs_destroy(&TO(qp, qp)->object);
}

/* Each is one more than Sluice's, so that 0 stands for none. */
static const uint8_t transports[] = {
	[IBV_QPT_RC] = 1 + SLUICE_TRANSPORT_RC,
	[IBV_QPT_UC] = 1 + SLUICE_TRANSPORT_UC,
	[IBV_QPT_UD] = 1 + SLUICE_TRANSPORT_UD,
	[IBV_QPT_XRC_SEND] = 1 + SLUICE_TRANSPORT_XRC_INITIATOR,
	[IBV_QPT_XRC_RECV] = 1 + SLUICE_TRANSPORT_XRC_TARGET,
};

static uint64_t offered_ops(uint64_t capabilities, enum ibv_qp_type type)
{
	uint64_t ops = UC_OPS | OPS(RDMA_READ);

	if (type == IBV_QPT_UD || type == IBV_QPT_UC)
		return type == IBV_QPT_UD ? UD_OPS : UC_OPS;
	if ((capabilities & SLUICE_CAP_ATOMIC) != 0)
		ops |= OPS(ATOMIC_CMP_AND_SWP) | OPS(ATOMIC_FETCH_AND_ADD);
	if ((capabilities & SLUICE_CAP_ATOMIC_WRITE) != 0)
		ops |= OPS(ATOMIC_WRITE);
#ifdef HAVE_IBV_WR_FLUSH
	if ((capabilities & SLUICE_CAP_FLUSH_VISIBILITY) != 0)
		ops |= OPS(FLUSH);
#endif
	return ops;
}

static int create_target(struct verbs_qp *qp, const struct ibv_qp_init_attr_ex *given,
			 struct sluice_qp_attr *attr)
{
	if (given->xrcd == NULL)
		return EINVAL;
	const struct xrc_domain *domain = TO(xrcd, given->xrcd)->domain;

	attr->xrcd = domain->xrcd;
	attr->send_cq = domain->cq;
	return sluice_qp_create(domain->pd, attr, &qp->qp);
}

static int create_with_queues(struct verbs_qp *qp, const struct ibv_qp_init_attr_ex *given,
			      struct sluice_qp_attr *attr)
{
	bool receives = given->qp_type != IBV_QPT_XRC_SEND;
	bool may_bind = given->qp_type != IBV_QPT_UD &&
			(qp->runtime->attr.capabilities & SLUICE_CAP_WINDOWS) != 0;

	if (given->pd == NULL || given->send_cq == NULL || (receives && given->recv_cq == NULL))
		return EINVAL;
	const struct verbs_pd *pd = TO(pd, given->pd);

	attr->send_cq = TO(cq, given->send_cq)->cq;
	attr->recv_cq = receives ? TO(cq, given->recv_cq)->cq : NULL;
	attr->srq = receives && given->srq != NULL ? TO(srq, given->srq)->srq : NULL;
	attr->flags = (given->sq_sig_all ? SLUICE_QP_SIGNAL_ALL : 0) |
		      (pd->single_threaded ? SLUICE_QP_SINGLE_THREADED : 0) |
		      (given->create_flags != 0 ? SLUICE_QP_BLOCK_MULTICAST_LOOPBACK : 0) |
		      (may_bind ? SLUICE_QP_KEY_OPERATIONS : 0);
	/* To Sluice, 0 would mean its default. */
	attr->send_depth = RTE_MAX(given->cap.max_send_wr, 1u);
	attr->send_sges = given->cap.max_send_sge;
	attr->inline_bytes = given->cap.max_inline_data;
	if (receives && given->srq == NULL) {
		attr->recv_depth = RTE_MAX(given->cap.max_recv_wr, 1u);
		attr->recv_sges = given->cap.max_recv_sge;
	}
	if (attr->send_depth > verbs_most_requests(qp->runtime) ||
	    attr->recv_depth > verbs_most_requests(qp->runtime))
		return EINVAL;
	return sluice_qp_create(pd->pd, attr, &qp->qp);
}

/* A Sluice QP is made further along. */
static int start_in_reset(struct verbs_qp *qp, const struct ibv_qp_init_attr_ex *given)
{
	struct sluice_qp_attr attr;
	int error = sluice_qp_modify(qp->qp, SLUICE_QP_RESET, NULL);

	if (error == 0)
		error = RTE_MIN(sluice_qp_query(qp->qp, &attr, NULL), 0);
	if (error != 0)
		return error;
	qp->attr.cap = (struct ibv_qp_cap){
		.max_send_wr = RTE_MIN(attr.send_depth, verbs_most_requests(qp->runtime)),
		.max_recv_wr = attr.recv_depth,
		.max_send_sge = attr.send_sges,
		.max_recv_sge = attr.recv_depth != 0 ? attr.recv_sges : 0,
		.max_inline_data = attr.inline_bytes,
	};
	return (given->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0 ? verbs_batch_create(qp)
									 : 0;
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *asked)
{
	CONTROL(context, verbs_null(EIO));
	struct ibv_qp_init_attr_ex given = { 0 };
	uint32_t mask = asked->comp_mask;
	struct verbs_qp *qp = calloc(1, sizeof(*qp));
	struct sluice_qp_attr attr = { .context = qp };

	if (qp == NULL)
		return NULL;
	/* An older program's structure ends sooner. */
	memcpy(&given, asked,
	       (mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0
		       ? sizeof(given)
		       : offsetof(struct ibv_qp_init_attr_ex, max_tso_header));
	qp->runtime = runtime_of(context);
	qp->signals_all = given.sq_sig_all != 0;
	qp->ibv.qp_base = (struct ibv_qp){ .context = context,
					   .qp_context = given.qp_context,
					   .send_cq = given.send_cq,
					   .recv_cq = given.recv_cq,
					   .srq = given.srq,
					   .qp_type = given.qp_type };
	if ((mask & IBV_QP_INIT_ATTR_PD) == 0)
		given.pd = NULL;
	if ((mask & IBV_QP_INIT_ATTR_XRCD) == 0)
		given.xrcd = NULL;
	if ((mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) == 0)
		given.create_flags = 0;
	if ((size_t)given.qp_type >= RTE_DIM(transports) || transports[given.qp_type] == 0 ||
	    (mask & ~KNOWN_MASK) != 0 ||
	    (given.create_flags & ~IBV_QP_CREATE_BLOCK_SELF_MCAST_LB) != 0 ||
	    (given.send_ops_flags & ~offered_ops(qp->runtime->attr.capabilities, given.qp_type)) !=
		    0)
		return verbs_discard(qp, EOPNOTSUPP);
	attr.transport = transports[given.qp_type] - 1;
	int error = given.qp_type == IBV_QPT_XRC_RECV ? create_target(qp, &given, &attr)
						      : create_with_queues(qp, &given, &attr);

	if (error == 0)
		error = start_in_reset(qp, &given);
	if (error != 0) {
		sluice_qp_destroy(qp->qp);
		return verbs_discard(qp, error);
	}
	qp->ibv.qp_base.pd = given.pd;
	qp->ibv.qp_base.qp_num = sluice_qp_number(qp->qp);
	asked->cap = qp->attr.cap;
	qp->object.pd = &qp->ibv.qp_base.pd;
	return verbs_adopt(context, &qp->object, qp, release_qp);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex extended = verbs_extend_qp_attr(attr, pd);
	struct ibv_qp *qp = create_qp_ex(pd->context, &extended);

	attr->cap = extended.cap;
	return qp;
}

void verbs_qp_ops(struct verbs_context *ops)
{
	ops->create_qp_ex = create_qp_ex;
}
