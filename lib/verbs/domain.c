/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains, and the thread and parent domains that let queues go without locks. */
#include "face.h"

struct face_td {
	struct ibv_td ibv;
	struct face_object object;
};

static int destroy_pd(void *handle)
{
	struct face_pd *pd = handle;

	CONTROL(pd->ibv.context, 0);
	if (&pd->ibv == face_engine(pd->ibv.context)->cm_pd ||
	    __atomic_load_n(&pd->domains, __ATOMIC_RELAXED) != 0 ||
	    (pd->parent != NULL && face_uses_pd(&pd->ibv)))
		return face_error(EBUSY);
	if (pd->parent != NULL) {
		__atomic_fetch_sub(&pd->parent->domains, 1, __ATOMIC_RELAXED);
		return face_free(pd->ibv.context, &pd->object);
	}
	int error = sluice_pd_destroy(pd->pd);

	return error != 0 ? face_error(error) : face_free(pd->ibv.context, &pd->object);
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	return destroy_pd(pd);
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	CONTROL(context, face_null(EIO));
	struct face_pd *pd = calloc(1, sizeof(*pd));
	int error = pd != NULL ? sluice_pd_create(face_engine(context)->device, &pd->pd) : ENOMEM;

	if (error != 0)
		return face_discard(pd, error);
	pd->ibv.context = context;
	face_adopt(context, &pd->object, pd, destroy_pd);
	return &pd->ibv;
}

static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
					  struct ibv_parent_domain_init_attr *attr)
{
	CONTROL(context, face_null(EIO));
	if ((attr->comp_mask & ~IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT) != 0)
		return face_null(EOPNOTSUPP);
	if (attr->pd == NULL)
		return face_null(EINVAL);
	struct face_pd *pd = calloc(1, sizeof(*pd));

	if (pd == NULL)
		return NULL;
	pd->ibv.context = context;
	pd->parent = FACE(pd, attr->pd);
	pd->pd = pd->parent->pd;
	pd->single_threaded = attr->td != NULL;
	__atomic_fetch_add(&pd->parent->domains, 1, __ATOMIC_RELAXED);
	face_adopt(context, &pd->object, pd, destroy_pd);
	return &pd->ibv;
}

static int destroy_td(void *handle)
{
	struct face_td *td = handle;

	CONTROL(td->ibv.context, 0);
	return face_free(td->ibv.context, &td->object);
}

static int dealloc_td(struct ibv_td *td)
{
	return destroy_td(td);
}

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
	CONTROL(context, face_null(EIO));
	struct face_td *td = attr->comp_mask == 0 ? calloc(1, sizeof(*td)) : face_null(EOPNOTSUPP);

	if (td == NULL)
		return NULL;
	td->ibv.context = context;
	face_adopt(context, &td->object, td, destroy_td);
	return &td->ibv;
}

void face_domain_ops(struct verbs_context *ops)
{
	ops->alloc_parent_domain = alloc_parent_domain;
	ops->alloc_td = alloc_td;
	ops->dealloc_td = dealloc_td;
}
