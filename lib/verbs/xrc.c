/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC domains. Each process has its own device, so a file names a domain within one process. */
#include <fcntl.h>

#include "face.h"

#define REQUIRED_MASK (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS)

static LIST_HEAD(, xrc_domain) domains; /* under face_lock() */

static int destroy_domain(struct xrc_domain *domain)
{
	int error = sluice_xrcd_destroy(domain->xrcd);

	if (error != 0)
		return error;
	/* No file names it any more, and a second try destroys only what is left. */
	domain->xrcd = NULL;
	domain->inode = 0;
	error = sluice_cq_destroy(domain->cq);
	if (error != 0)
		return error;
	domain->cq = NULL;
	error = sluice_pd_destroy(domain->pd);
	if (error != 0)
		return error;
	LIST_REMOVE(domain, link);
	free(domain);
	return 0;
}

static int create_domain(struct engine *engine, const struct stat *file, struct xrc_domain **result)
{
	struct xrc_domain *domain = malloc(sizeof(*domain));

	if (domain == NULL)
		return ENOMEM;
	*domain = (struct xrc_domain){
		.engine = engine, .device = file->st_dev, .inode = file->st_ino, .handles = 1
	};
	LIST_INSERT_HEAD(&domains, domain, link);
	int error = sluice_xrcd_create(engine->device, &domain->xrcd);

	if (error == 0)
		error = sluice_pd_create(engine->device, &domain->pd);
	if (error == 0)
		error = sluice_cq_create(engine->device, &(struct sluice_cq_attr){ .depth = 1 },
					 &domain->cq);
	if (error != 0)
		destroy_domain(domain);
	else
		*result = domain;
	return error;
}

static int find_domain(struct engine *engine, const struct ibv_xrcd_init_attr *attr,
		       struct xrc_domain **result)
{
	struct stat file = { 0 };
	struct xrc_domain *each;

	if (attr->fd != -1 && fstat(attr->fd, &file) != 0)
		return EBADF;
	LIST_FOREACH (each, &domains, link) {
		if (each->engine != engine || each->inode == 0 || each->inode != file.st_ino ||
		    each->device != file.st_dev)
			continue;
		if ((attr->oflags & O_EXCL) != 0)
			return EINVAL;
		each->handles++;
		*result = each;
		return 0;
	}
	return (attr->oflags & O_CREAT) != 0 ? create_domain(engine, &file, result) : EAGAIN;
}

static int destroy_xrcd(void *handle)
{
	struct face_xrcd *xrcd = handle;
	int error = 0;

	CONTROL(xrcd->ibv.context, 0);
	face_lock();
	if (xrcd->domain->handles > 1)
		xrcd->domain->handles--;
	else
		error = destroy_domain(xrcd->domain);
	face_unlock();
	return error != 0 ? face_error(error) : face_free(xrcd->ibv.context, &xrcd->object);
}

static int close_xrcd(struct ibv_xrcd *xrcd)
{
	return destroy_xrcd(xrcd);
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	CONTROL(context, face_null(EIO));
	if (attr->comp_mask != REQUIRED_MASK)
		return face_null((attr->comp_mask & ~REQUIRED_MASK) != 0 ? EOPNOTSUPP : EINVAL);
	struct face_xrcd *xrcd = calloc(1, sizeof(*xrcd));

	if (xrcd == NULL)
		return NULL;
	face_lock();
	int error = find_domain(face_engine(context), attr, &xrcd->domain);

	face_unlock();
	if (error != 0)
		return face_discard(xrcd, error);
	xrcd->ibv.context = context;
	face_adopt(context, &xrcd->object, xrcd, destroy_xrcd);
	return &xrcd->ibv;
}

void face_xrc_ops(struct verbs_context *ops)
{
	ops->open_xrcd = open_xrcd;
	ops->close_xrcd = close_xrcd;
}
