/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * libibverbs on Sluice. Each object is the structure that verbs.h declares, followed by the Sluice
 * object behind it. Errors are positive, as in verbs, and are left in errno too.
 */
#ifndef SLUICE_VERBS_IBVERBS_H
#define SLUICE_VERBS_IBVERBS_H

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

#define VERBS_PORT 1
#define VERBS_PKEY 0xffff
/* A deeper CQ would take too much of DPDK's heap. */
#define MOST_CQ_DEPTH ((1u << 20) - 1)

/* A pointer of rdma_cm's to an object that the program may destroy, which makes it NULL. */
struct verbs_reference {
	LIST_ENTRY(verbs_reference) link;
	void **pointer; /* or NULL */
};

/* Lets closing a context destroy what the program has left in it, as the kernel does. */
struct verbs_object {
	TAILQ_ENTRY(verbs_object) link;
	struct ibv_context *context;
	int (*release)(void *handle); /* destroys what is behind the handle, or is NULL */
	void *handle;
	struct ibv_pd *const *pd; /* the handle's field, if it has one */
	LIST_HEAD(, verbs_reference) references;
};

struct device_context {
	struct verbs_context verbs; /* which ends in the ibv_context */
	struct runtime *runtime;
	LIST_ENTRY(device_context) link;
	struct event_queue events;
	TAILQ_HEAD(, verbs_object) objects; /* the newest first */
	bool closing;
};

struct verbs_pd {
	struct ibv_pd ibv;
	struct sluice_pd *pd;
	struct verbs_pd *parent; /* of a parent domain: the PD that it stands for */
	bool single_threaded;
	unsigned int domains;
	struct verbs_object object;
};

struct verbs_mr {
	struct ibv_mr ibv;
	struct sluice_mr *mr;
	uint64_t iova;
	unsigned int access;
	struct verbs_object object;
};

struct verbs_mw {
	struct ibv_mw ibv;
	struct sluice_mw *mw;
	struct verbs_object object;
};

struct verbs_ah {
	struct ibv_ah ibv;
	struct sluice_ah *ah;
	struct verbs_object object;
};

struct verbs_channel {
	struct ibv_comp_channel ibv;
	struct event_queue events;
	struct verbs_object object;
};

struct verbs_cq {
	struct ibv_cq_ex ibv; /* which begins as an ibv_cq does */
	struct sluice_cq *cq;
	struct runtime *runtime;
	uint32_t empty_polls; /* in a row */
	bool is_announced;    /* the program has taken an event, and has not polled since */
	struct event_owner completions;
	struct event_owner events;
	struct verbs_object object;
};

struct verbs_srq {
	struct ibv_srq ibv;
	struct sluice_srq *srq;
	struct event_owner events;
	struct verbs_object object;
};

struct xrc_domain {
	LIST_ENTRY(xrc_domain) link;
	struct runtime *runtime;
	struct sluice_xrcd *xrcd;
	/* A target QP has neither in verbs, and needs both in Sluice. */
	struct sluice_pd *pd;
	struct sluice_cq *cq;
	dev_t device;
	ino_t inode; /* or 0 */
	unsigned int handles;
};

struct verbs_xrcd {
	struct ibv_xrcd ibv;
	struct xrc_domain *domain;
	struct verbs_object object;
};

struct verbs_group {
	LIST_ENTRY(verbs_group) link;
	union ibv_gid gid;
};

struct verbs_qp {
	struct ibv_qp_ex ibv;
	struct sluice_qp *qp;
	struct runtime *runtime;
	struct batch *batch;     /* only if it was made for ibv_wr_*() */
	struct ibv_qp_attr attr; /* as the program has set them */
	bool signals_all;
	bool has_given_rights;           /* by the program, and not by rdma_cm */
	LIST_HEAD(, verbs_group) groups; /* that it is attached to, under verbs_lock */
	struct event_owner events;
	struct verbs_object object;
};

#define TO(kind, handle) ((struct verbs_##kind *)(handle))

static inline struct device_context *to_context(struct ibv_context *context)
{
	return container_of(context, struct device_context, verbs.context);
}

static inline struct runtime *runtime_of(struct ibv_context *context)
{
	return to_context(context)->runtime;
}

/* Gives the errno, and with --verbose says why. Sluice's own calls say so for themselves. */
#define REFUSE(error, format, ...) \
	(rte_log(RTE_LOG_NOTICE, RTE_LOGTYPE_USER1, "sluice-run: " format "\n", ##__VA_ARGS__), \
	 (error))

/* These take an errno of either sign. */
static inline int verbs_error(int error)
{
	if (error != 0)
		errno = abs(error);
	return abs(error);
}

static inline int verbs_minus_one(int error)
{
	verbs_error(error);
	return error != 0 ? -1 : 0;
}

static inline void *verbs_null(int error)
{
	verbs_error(error);
	return NULL;
}

static inline void *verbs_discard(void *unfinished, int error)
{
	free(unfinished);
	return verbs_null(error);
}

/* Begins a control call, which in the child of a fork() returns this for a parent's object. */
#define CONTROL(context, in_child) \
	if (runtime_of(context)->inherited) \
		return in_child; \
	CONTROL_SCOPE

/* context.c */
struct ibv_device *verbs_device(void);
/* Lists a new object in its context, and returns the handle. */
void *verbs_adopt(struct ibv_context *context, struct verbs_object *object, void *handle,
		  int (*release)(void *handle));
/* Every object's destroy call. It frees the handle, unless releasing it fails. */
int verbs_destroy(struct verbs_object *object);
/* Replaces what the reference was. A NULL object only ends it. */
void verbs_refer(struct verbs_reference *reference, void *pointer, struct verbs_object *object);
/* Whether an object of the context was made with this PD. */
bool verbs_uses_pd(const struct ibv_pd *pd);

/* events.c. Drops the events that wait, and waits until the others are acknowledged. */
void verbs_withdraw(struct ibv_context *context, struct event_queue *queue,
		    struct event_owner *owner);

/* memory.c. False for a flag that Sluice has no right for. */
bool verbs_rights(unsigned int access, uint32_t *rights);
unsigned int verbs_access(uint32_t rights);

/* address.c. The way to a peer or a group, for which it may have to ask. */
int verbs_find_path(struct runtime *runtime, const struct ibv_ah_attr *attr,
		    struct sluice_ah_attr *path);

/* Sluice's limit is for the smallest requests, and one that may bind a window is four of those. */
static inline uint32_t verbs_most_requests(const struct runtime *runtime)
{
	return runtime->attr.max_send_depth / 4;
}

static inline struct ibv_qp_init_attr_ex verbs_extend_qp_attr(const struct ibv_qp_init_attr *attr,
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
void verbs_query_ops(struct verbs_context *ops);
void verbs_memory_ops(struct verbs_context *ops);
void verbs_domain_ops(struct verbs_context *ops);
void verbs_cq_ops(struct verbs_context *ops);
void verbs_srq_ops(struct verbs_context *ops);
void verbs_qp_ops(struct verbs_context *ops);
void verbs_post_ops(struct verbs_context *ops);

/* post.c, for ibv_wr_*(). The batch is freed with free(). */
int verbs_batch_create(struct verbs_qp *qp);

#endif
