/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The libibverbs face. Each object is the structure that verbs.h declares, followed by the Sluice
 * object behind it. Errors are positive, as in verbs, and are left in errno too.
 */
#ifndef SLUICE_VERBS_FACE_H
#define SLUICE_VERBS_FACE_H

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Of all that this library defines, it exports what these headers declare. */
#pragma GCC visibility push(default)
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>
#pragma GCC visibility pop

#include <rte_branch_prediction.h>
#include <rte_log.h>

#include "arguments.h"
#include "event_queue.h"
#include "runtime.h"

#define FACE_PORT 1
#define FACE_PKEY 0xffff
/* A deeper CQ would take too much of DPDK's heap. */
#define FACE_MOST_CQ_DEPTH ((1u << 20) - 1)

/* A pointer of rdma_cm's to an object that the program may destroy, which makes it NULL. */
struct face_reference {
	LIST_ENTRY(face_reference) link;
	void **pointer; /* or NULL */
};

/* Lets closing a context destroy what the program has left in it, as the kernel does. */
struct face_object {
	TAILQ_ENTRY(face_object) link;
	int (*destroy)(void *handle);
	void *handle;
	struct ibv_pd *const *pd; /* the handle's field, if it has one */
	LIST_HEAD(, face_reference) references;
};

struct face_context {
	struct verbs_context verbs; /* which ends in the ibv_context */
	struct engine *engine;
	LIST_ENTRY(face_context) link;
	struct event_queue events;
	TAILQ_HEAD(, face_object) objects; /* the newest first */
	bool closing;
};

struct face_pd {
	struct ibv_pd ibv;
	struct sluice_pd *pd;
	struct face_pd *parent; /* of a parent domain: the PD that it stands for */
	bool single_threaded;
	unsigned int domains;
	struct face_object object;
};

struct face_mr {
	struct ibv_mr ibv;
	struct sluice_mr *mr;
	uint64_t iova;
	unsigned int access;
	struct face_object object;
};

struct face_mw {
	struct ibv_mw ibv;
	struct sluice_mw *mw;
	struct face_object object;
};

struct face_ah {
	struct ibv_ah ibv;
	struct sluice_ah *ah;
	struct face_object object;
};

struct face_channel {
	struct ibv_comp_channel ibv;
	struct event_queue events;
	struct face_object object;
};

struct face_cq {
	struct ibv_cq_ex ibv; /* which begins as an ibv_cq does */
	struct sluice_cq *cq;
	struct engine *engine;
	uint32_t empty_polls; /* in a row */
	bool is_announced;    /* the program has taken an event, and has not polled since */
	struct event_owner completions;
	struct event_owner events;
	struct face_object object;
};

struct face_srq {
	struct ibv_srq ibv;
	struct sluice_srq *srq;
	struct event_owner events;
	struct face_object object;
};

struct face_xrcd {
	struct ibv_xrcd ibv;
	struct xrc_domain {
		LIST_ENTRY(xrc_domain) link;
		struct engine *engine;
		struct sluice_xrcd *xrcd;
		/* A target QP has neither in verbs, and needs both in Sluice. */
		struct sluice_pd *pd;
		struct sluice_cq *cq;
		dev_t device;
		ino_t inode; /* or 0 */
		unsigned int handles;
	} * domain;
	struct face_object object;
};

struct face_group {
	LIST_ENTRY(face_group) link;
	union ibv_gid gid;
};

struct face_qp {
	struct ibv_qp_ex ibv;
	struct sluice_qp *qp;
	struct engine *engine;
	struct batch *batch;     /* only if it was made for ibv_wr_*() */
	struct ibv_qp_attr attr; /* as the program has set them */
	bool signals_all;
	bool has_given_rights;          /* by the program, and not by rdma_cm */
	LIST_HEAD(, face_group) groups; /* that it is attached to, under face_lock() */
	struct event_owner events;
	struct face_object object;
};

#define FACE(kind, handle) ((struct face_##kind *)(handle))

static inline struct face_context *face_context(struct ibv_context *context)
{
	return container_of(context, struct face_context, verbs.context);
}

static inline struct engine *face_engine(struct ibv_context *context)
{
	return face_context(context)->engine;
}

/* Gives the errno, and with --verbose says why. Sluice's own calls say so for themselves. */
#define FACE_REFUSE(error, format, ...) \
	(rte_log(RTE_LOG_NOTICE, RTE_LOGTYPE_USER1, "sluice-run: " format "\n", ##__VA_ARGS__), \
	 (error))

/* These take an errno of either sign. */
static inline int face_error(int error)
{
	if (error != 0)
		errno = abs(error);
	return abs(error);
}

static inline int face_minus_one(int error)
{
	face_error(error);
	return error != 0 ? -1 : 0;
}

static inline void *face_null(int error)
{
	face_error(error);
	return NULL;
}

static inline void *face_discard(void *unfinished, int error)
{
	free(unfinished);
	return face_null(error);
}

/* Begins a control call, which in the child of a fork() returns this for a parent's object. */
#define CONTROL(context, in_child) \
	if (face_engine(context)->inherited) \
		return in_child; \
	CONTROL_SCOPE

/* context.c */
struct ibv_device *face_device(void);
void face_adopt(struct ibv_context *context, struct face_object *object, void *handle,
		int (*destroy)(void *handle));
/* Replaces what the reference was. A NULL object only ends it. */
void face_refer(struct face_reference *reference, void *pointer, struct face_object *object);
/* Whether an object of the context was made with this PD. */
bool face_uses_pd(const struct ibv_pd *pd);
/* Once its Sluice object is gone. It frees the handle, and returns 0. */
int face_free(struct ibv_context *context, struct face_object *object);

/* cm/id.c. Closes the context that IDs share, and all that is in it. No ID may be left. */
void cma_close(struct engine *engine);

/* events.c. Drops the events that wait, and waits until the others are acknowledged. */
void face_withdraw(struct ibv_context *context, struct event_queue *queue,
		   struct event_owner *owner);

/* memory.c. False for a flag that Sluice has no right for. */
bool face_rights(unsigned int access, uint32_t *rights);
unsigned int face_access(uint32_t rights);

/* address.c. The way to a peer or a group, for which it may have to ask. */
int face_find_path(struct engine *engine, const struct ibv_ah_attr *attr,
		   struct sluice_ah_attr *path);
/* The first of the port's addresses of this one's IP version, or -1. */
int face_address_like(const struct engine *engine, const struct sluice_gid *gid);
/* The index of this address of the port's, or -1. */
int face_address_index(const struct engine *engine, const struct sluice_gid *gid);

/* Sluice's limit is for the smallest requests, and one that may bind a window takes four times
 * that. */
static inline uint32_t face_most_requests(const struct engine *engine)
{
	return engine->attr.max_send_depth / 4;
}

static inline struct ibv_qp_init_attr_ex face_extend_qp_attr(const struct ibv_qp_init_attr *attr,
							     struct ibv_pd *pd)
{
	return (struct ibv_qp_init_attr_ex){ .qp_context = attr->qp_context,
					     .send_cq = attr->send_cq,
					     .recv_cq = attr->recv_cq,
					     .srq = attr->srq,
					     .cap = attr->cap,
					     .qp_type = attr->qp_type,
					     .sq_sig_all = attr->sq_sig_all,
					     .comp_mask = IBV_QP_INIT_ATTR_PD,
					     .pd = pd };
}

/* Each fills in its file's operations. */
void face_query_ops(struct verbs_context *ops);
void face_memory_ops(struct verbs_context *ops);
void face_domain_ops(struct verbs_context *ops);
void face_cq_ops(struct verbs_context *ops);
void face_poll_ops(struct verbs_context *ops);
void face_srq_ops(struct verbs_context *ops);
void face_xrc_ops(struct verbs_context *ops);
void face_qp_ops(struct verbs_context *ops);
void face_post_ops(struct verbs_context *ops);
void face_cq_ex_ops(struct ibv_cq_ex *cq);

/* batch.c. The batch is freed with free(). */
int face_batch_create(struct face_qp *qp);

#endif
