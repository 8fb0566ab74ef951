/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains, thread and parent domains that let queues go without locks, and XRC's. */
#include <fcntl.h>

#include "ibverbs.h"

struct verbs_td {
	struct ibv_td ibv;
	struct verbs_object object;
};

static int release_pd(void *handle)
{
	struct verbs_pd *pd = handle;

	if (&pd->ibv == runtime_of(pd->ibv.context)->cm_pd ||
	    __atomic_load_n(&pd->domains, __ATOMIC_RELAXED) != 0 ||
	    (pd->parent != NULL && verbs_uses_pd(&pd->ibv)))
		return EBUSY;
	if (pd->parent == NULL)
		return sluice_pd_destroy(pd->pd);
	__atomic_fetch_sub(&pd->parent->domains, 1, __ATOMIC_RELAXED);
	return 0;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	return verbs_destroy(&TO(pd, pd)->object);
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	CONTROL(context, verbs_null(EIO));
	struct verbs_pd *pd = calloc(1, sizeof(*pd));
	int error = pd != NULL ? sluice_pd_create(runtime_of(context)->device, &pd->pd) : ENOMEM;

	if (error != 0)
		return verbs_discard(pd, error);
	pd->ibv.context = context;
	return verbs_adopt(context, &pd->object, pd, release_pd);
}

static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
					  struct ibv_parent_domain_init_attr *attr)
{
	CONTROL(context, verbs_null(EIO));
	if ((attr->comp_mask & ~IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT) != 0)
		return verbs_null(EOPNOTSUPP);
	if (attr->pd == NULL)
		return verbs_null(EINVAL);
	struct verbs_pd *pd = calloc(1, sizeof(*pd));

	if (pd == NULL)
		return NULL;
	pd->ibv.context = context;
	pd->parent = TO(pd, attr->pd);
	pd->pd = pd->parent->pd;
	pd->single_threaded = attr->td != NULL;
	__atomic_fetch_add(&pd->parent->domains, 1, __ATOMIC_RELAXED);
	return verbs_adopt(context, &pd->object, pd, release_pd);
}

static int dealloc_td(struct ibv_td *td)
{
	return verbs_destroy(&TO(td, td)->object);
}

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
	CONTROL(context, verbs_null(EIO));
	struct verbs_td *td =
		attr->comp_mask == 0 ? calloc(1, sizeof(*td)) : verbs_null(EOPNOTSUPP);

	if (td == NULL)
		return NULL;
	td->ibv.context = context;
	return verbs_adopt(context, &td->object, td, NULL);
}

#define XRCD_MASK (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS)

/* Under verbs_lock. Each process has its own device, so a file names a domain within one. */
static LIST_HEAD(, xrc_domain) domains;

static int destroy_domain(struct xrc_domain *domain)
{
	int error = sluice_xrcd_destroy(domain->xrcd);

	if (error != 0)
		return error;
	/* No file names it any more, and a second try destroys only what is left. */
	domain->xrcd = NULL;
	domain->inode = 0;
	DESTROY_PART(error, sluice_cq_destroy, domain->cq);
	DESTROY_PART(error, sluice_pd_destroy, domain->pd);
	if (error != 0)
		return error;
	LIST_REMOVE(domain, link);
	free(domain);
	return 0;
}

static int create_domain(struct runtime *runtime, const struct stat *file,
			 struct xrc_domain **result)
{
	struct xrc_domain *domain = malloc(sizeof(*domain));

	if (domain == NULL)
		return ENOMEM;
	*domain = (struct xrc_domain){
		.runtime = runtime, .device = file->st_dev, .inode = file->st_ino, .handles = 1
	};
	LIST_INSERT_HEAD(&domains, domain, link);
	int error = sluice_xrcd_create(runtime->device, &domain->xrcd);

	if (error == 0)
		error = sluice_pd_create(runtime->device, &domain->pd);
	if (error == 0)
		error = sluice_cq_create(runtime->device, &(struct sluice_cq_attr){ .depth = 1 },
					 &domain->cq);
	if (error != 0)
		destroy_domain(domain);
	else
		*result = domain;
	return error;
}

static int find_domain(struct runtime *runtime, const struct ibv_xrcd_init_attr *attr,
		       struct xrc_domain **result)
{
	struct stat file = { 0 };
	struct xrc_domain *each;

	if (attr->fd != -1 && fstat(attr->fd, &file) != 0)
		return EBADF;
	LOCKED(&verbs_lock);
	LIST_FOREACH (each, &domains, link) {
		if (each->runtime != runtime || each->inode == 0 || each->inode != file.st_ino ||
		    each->device != file.st_dev)
			continue;
		if ((attr->oflags & O_EXCL) != 0)
			return EINVAL;
		each->handles++;
		*result = each;
		return 0;
	}
	return (attr->oflags & O_CREAT) != 0 ? create_domain(runtime, &file, result) : EAGAIN;
}

static int release_xrcd(void *handle)
{
	struct xrc_domain *domain = TO(xrcd, handle)->domain;

	LOCKED(&verbs_lock);
	if (domain->handles == 1)
		return destroy_domain(domain);
	domain->handles--;
	return 0;
}

static int close_xrcd(struct ibv_xrcd *xrcd)
{
	return verbs_destroy(&TO(xrcd, xrcd)->object);
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	CONTROL(context, verbs_null(EIO));
	if (attr->comp_mask != XRCD_MASK)
		return verbs_null((attr->comp_mask & ~XRCD_MASK) != 0 ? EOPNOTSUPP : EINVAL);
	struct verbs_xrcd *xrcd = calloc(1, sizeof(*xrcd));
	int error = xrcd != NULL ? find_domain(runtime_of(context), attr, &xrcd->domain) : ENOMEM;

	if (error != 0)
		return verbs_discard(xrcd, error);
	xrcd->ibv.context = context;
	return verbs_adopt(context, &xrcd->object, xrcd, release_xrcd);
}

void verbs_domain_ops(struct verbs_context *ops)
{
	ops->alloc_parent_domain = alloc_parent_domain;
	ops->alloc_td = alloc_td;
	ops->dealloc_td = dealloc_td;
	ops->open_xrcd = open_xrcd;
	ops->close_xrcd = close_xrcd;
}
