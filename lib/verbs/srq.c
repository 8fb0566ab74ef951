/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues. */
#include "ibverbs.h"

#define XRC_MASK (IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ)
#define KNOWN_MASK (IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | XRC_MASK)

static int release_srq(void *handle)
{
	struct verbs_srq *srq = handle;
	int error = sluice_srq_destroy(srq->srq);

	if (error == 0)
		verbs_withdraw(srq->ibv.context, &to_context(srq->ibv.context)->events,
			       &srq->events);
	return error;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
	return verbs_destroy(&TO(srq, srq)->object);
}

static int read_attr(const struct ibv_srq_init_attr_ex *given, struct sluice_srq_attr *attr)
{
	uint32_t mask = given->comp_mask;
	enum ibv_srq_type type =
		(mask & IBV_SRQ_INIT_ATTR_TYPE) != 0 ? given->srq_type : IBV_SRQT_BASIC;

	if ((mask & ~KNOWN_MASK) != 0 || (type != IBV_SRQT_BASIC && type != IBV_SRQT_XRC))
		return EOPNOTSUPP;
	if ((mask & IBV_SRQ_INIT_ATTR_PD) == 0 || given->pd == NULL || given->attr.max_wr == 0)
		return EINVAL;
	attr->flags = TO(pd, given->pd)->single_threaded ? SLUICE_SRQ_SINGLE_THREADED : 0;
	attr->sges = given->attr.max_sge;
	attr->depth = given->attr.max_wr;
	if (type == IBV_SRQT_BASIC)
		return 0;
	if ((mask & XRC_MASK) != XRC_MASK || given->xrcd == NULL || given->cq == NULL)
		return EINVAL;
	attr->xrcd = TO(xrcd, given->xrcd)->domain->xrcd;
	attr->cq = TO(cq, given->cq)->cq;
	return 0;
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context,
				     struct ibv_srq_init_attr_ex *given)
{
	CONTROL(context, verbs_null(EIO));
	struct verbs_srq *srq = calloc(1, sizeof(*srq));
	struct sluice_srq_attr attr = { .context = srq };
	int error = srq != NULL ? read_attr(given, &attr) : ENOMEM;

	if (error == 0)
		error = sluice_srq_create(TO(pd, given->pd)->pd, &attr, &srq->srq);
	if (error != 0)
		return verbs_discard(srq, error);
	srq->ibv = (struct ibv_srq){ .context = context,
				     .srq_context = given->srq_context,
				     .pd = given->pd };
	given->attr.max_sge = RTE_MAX(attr.sges, 1u);
	srq->object.pd = &srq->ibv.pd;
	return verbs_adopt(context, &srq->object, srq, release_srq);
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct ibv_srq_init_attr_ex extended = { .srq_context = attr->srq_context,
						 .attr = attr->attr,
						 .comp_mask = IBV_SRQ_INIT_ATTR_PD,
						 .pd = pd };
	struct ibv_srq *srq = create_srq_ex(pd->context, &extended);

	attr->attr = extended.attr;
	return srq;
}

int ibv_modify_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr, int mask)
{
	CONTROL(ibv->context, verbs_error(EIO));
	/* Sluice resizes only within a depth that is named at the start, and verbs names none. */
	if ((mask & ~IBV_SRQ_LIMIT) != 0)
		return verbs_error(EOPNOTSUPP);
	return mask != 0 ? verbs_error(sluice_srq_arm(TO(srq, ibv)->srq, attr->srq_limit)) : 0;
}

int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *result)
{
	CONTROL(srq->context, verbs_error(EIO));
	struct sluice_srq_attr attr;
	int limit = sluice_srq_query(TO(srq, srq)->srq, &attr);

	if (limit < 0)
		return verbs_error(limit);
	*result = (struct ibv_srq_attr){ .max_wr = attr.depth,
					 .max_sge = attr.sges,
					 .srq_limit = limit };
	return 0;
}

static int get_number(struct ibv_srq *srq, uint32_t *number)
{
	*number = sluice_srq_number(TO(srq, srq)->srq);
	return 0;
}

void verbs_srq_ops(struct verbs_context *ops)
{
	ops->create_srq_ex = create_srq_ex;
	ops->get_srq_num = get_number;
}
