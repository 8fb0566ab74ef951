/* SPDX-License-Identifier: BSD-3-Clause */
/* lib/verbs in the sweep. Its thread is stopped, and the waits do that thread's chores. */
#ifndef SLUICE_TEST_FAILING_VERBS_H
#define SLUICE_TEST_FAILING_VERBS_H

#include "ibverbs.h"
#include "sweep.h"

#define VERBS_RIGHTS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

/* Verbs has three ways to fail: with NULL, with an errno, and with -1. */
#define MAKE(call) \
	__extension__({ \
		__typeof__(call) made_; \
		CALL((errno = 0, made_ = (call)) != NULL ? 0 : failure_of(errno)); \
		made_; \
	})
#define VERB(call) CALL(-(call))
#define RDMA(call) CALL((errno = 0, (call)) == 0 ? 0 : failure_of(errno))

/* A failure that sets no errno matches no cause. */
static inline int failure_of(int error)
{
	return error != 0 ? -error : -EDOM;
}

/* The stage of a process whose device is open, on a local link. */
extern const struct setting verbs_setting;
extern struct ibv_context *verbs_context;

/* Until the descriptor is readable. */
void await_readable(int fd);
struct ibv_pd *make_pd(struct ibv_context *context);
/* A WRITE within the stage's memory, which is checked. */
void post_write(struct ibv_qp *qp, const struct ibv_mr *mr);
void await_write(struct ibv_cq *cq);
struct ibv_mr *make_mr(struct ibv_pd *pd);

/* verbs_cm.c */
void verbs_connections(void);
void verbs_groups_and_endpoints(void);

#endif
