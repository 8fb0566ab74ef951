/* SPDX-License-Identifier: BSD-3-Clause */
/* Making, arming and destroying CQs. */
#include "face.h"

#define KNOWN_FIELDS (IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP)

static int destroy_cq(void *handle)
{
	struct face_cq *cq = handle;
	struct ibv_context *context = cq->ibv.context;

	CONTROL(context, 0);
	/* Or the progress thread could be left with a CQ that had fired. Others need not stop it.
	 */
	bool may_fire = cq->ibv.channel != NULL;

	if (may_fire)
		face_lock();
	int error = sluice_cq_destroy(cq->cq);

	if (may_fire)
		face_unlock();
	if (error != 0)
		return face_error(error);
	face_withdraw(context, &face_context(context)->events, &cq->events);
	if (cq->ibv.channel != NULL) {
		face_withdraw(context, &FACE(channel, cq->ibv.channel)->events, &cq->completions);
		__atomic_fetch_sub(&cq->ibv.channel->refcnt, 1, __ATOMIC_RELAXED);
	}
	return face_free(context, &cq->object);
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	return destroy_cq(cq);
}

static int read_attr(const struct engine *engine, const struct ibv_cq_init_attr_ex *given,
		     struct sluice_cq_attr *attr)
{
	uint32_t flags = (given->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) != 0 ? given->flags : 0;

	if ((given->comp_mask & ~(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD)) != 0 ||
	    (flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED) != 0 ||
	    (given->wc_flags & ~KNOWN_FIELDS) != 0)
		return EOPNOTSUPP;
	if (given->cqe == 0 || given->cqe > FACE_MOST_CQ_DEPTH || given->comp_vector != 0)
		return EINVAL;
	attr->depth = given->cqe;
	attr->flags = flags != 0 ? SLUICE_CQ_SINGLE_THREADED : 0;
	attr->fields = SLUICE_CQ_FIELD_LENGTH | SLUICE_CQ_FIELD_IMM | SLUICE_CQ_FIELD_QP |
		       SLUICE_CQ_FIELD_SOURCE_QPN;
	if ((given->wc_flags & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP) != 0)
		attr->fields |= SLUICE_CQ_FIELD_TIMESTAMP;
	attr->notifier = given->channel != NULL ? engine->notifier : NULL;
	return 0;
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context,
				      struct ibv_cq_init_attr_ex *given)
{
	CONTROL(context, face_null(EIO));
	struct engine *engine = face_engine(context);
	struct face_cq *cq = calloc(1, sizeof(*cq));
	struct sluice_cq_attr attr = { .context = cq };
	int error = cq != NULL ? read_attr(engine, given, &attr) : ENOMEM;

	if (error == 0)
		error = sluice_cq_create(engine->device, &attr, &cq->cq);
	if (error != 0)
		return face_discard(cq, error);
	cq->engine = engine;
	cq->ibv.context = context;
	cq->ibv.channel = given->channel;
	cq->ibv.cq_context = given->cq_context;
	cq->ibv.cqe = (int)sluice_cq_depth(cq->cq);
	face_cq_ex_ops(&cq->ibv);
	if (given->channel != NULL)
		__atomic_fetch_add(&given->channel->refcnt, 1, __ATOMIC_RELAXED);
	face_adopt(context, &cq->object, cq, destroy_cq);
	return &cq->ibv;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int depth, void *cq_context,
			     struct ibv_comp_channel *channel, int vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = depth, .cq_context = cq_context, .channel = channel, .comp_vector = vector
	};

	return ibv_cq_ex_to_cq(create_cq_ex(context, &attr));
}

int ibv_resize_cq(struct ibv_cq *cq, int depth)
{
	CONTROL(cq->context, face_error(EIO));
	if (depth <= 0 || (unsigned int)depth > FACE_MOST_CQ_DEPTH)
		return face_error(EINVAL);
	/* What has been posted would have completed on a card, and must count. */
	progress_catch_up(FACE(cq, cq)->engine);
	int error = sluice_cq_resize(FACE(cq, cq)->cq, depth);

	cq->cqe = (int)sluice_cq_depth(FACE(cq, cq)->cq);
	return face_error(error == -EBUSY ? EINVAL : error);
}

static int arm(struct ibv_cq *ibv, int solicited_only)
{
	struct face_cq *cq = FACE(cq, ibv);

	if (cq->engine->inherited)
		return face_error(EIO);
	if (ibv->channel == NULL)
		return 0;
	DATA_SCOPE;
	progress_expect_sleep(&cq->engine->progress);
	/* Programs arm and then poll, and some count on a completion for each event. */
	bool again = __atomic_load_n(&cq->is_announced, __ATOMIC_RELAXED);

	return face_error(sluice_cq_arm(cq->cq, (solicited_only ? SLUICE_ARM_SOLICITED : 0) |
							(again ? SLUICE_ARM_AGAIN : 0)));
}

void face_cq_ops(struct verbs_context *ops)
{
	ops->create_cq_ex = create_cq_ex;
	ops->context.ops.req_notify_cq = arm;
}
