/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the files of lib/channel share.
 *
 * A task's sends and receives go to its members' managed queues, where they lie still. Its waits
 * and enables go to the group's master QP. Every request is signaled and each queue has its own CQ,
 * so the Nth request of a queue gives the Nth completion of that CQ. Counts run modulo 2^32, which
 * every counter of the device divides.
 */
#ifndef SLUICE_CHANNEL_GROUP_H
#define SLUICE_CHANNEL_GROUP_H

#include "sluice_internal.h"

/* A member's send or receive queue. retired <= taken <= posted <= retired + depth. */
struct member_queue {
	struct sluice_qp *qp;
	struct sluice_cq *cq;
	struct member_queue *next; /* the group's queues form a ring */
	uint32_t depth;
	uint32_t posted;
	uint32_t taken;     /* from the CQ into the log */
	uint32_t retired;   /* with their tasks */
	uint32_t succeeded; /* those taken before the first error */
	uint32_t inspected; /* scratch for inspect.c */
	bool receives;
	bool managed;
	uint32_t log_mask;
	struct sluice_completion *log;
};

struct member {
	SLIST_ENTRY(member) in_group;
	struct member_queue sends;
	struct member_queue recvs;
};

/* What one task puts on one queue. */
struct burst {
	struct member_queue *queue;
	uint32_t count;
	uint32_t waited;
	uint32_t *steps; /* of each request */
	void *requests;  /* struct sluice_send or struct sluice_recv */
};

/* A work request of the master's: a wait or an enable, for the first count requests of a burst. */
struct master_wr {
	uint32_t burst;
	uint32_t count;
	uint32_t step;
	uint8_t opcode;
};

struct step {
	struct sluice_sge *sges; /* NULL for a wait */
	uint32_t sge_count;
	bool fills_buffers;
	struct sluice_completion result;
};

struct sluice_task {
	LIST_ENTRY(sluice_task) in_group;
	struct sluice_group *group;
	struct step *steps;
	struct burst *bursts;
	struct master_wr *master_wrs; /* with room for a last wait on each burst */
	uint32_t step_count;
	uint32_t burst_count;
	uint32_t wr_count;
	uint32_t in_flight;
	bool was_posted;
	bool has_results;
	char *refusal; /* why a step was refused, if memory allowed */
	bool was_refused;
};

/* One post of a task. */
struct run {
	struct sluice_task *task;
	uint64_t id;
};

/* Why a group stopped. */
struct fault {
	struct member_queue *queue; /* whose request number `succeeded` failed, or NULL */
	uint8_t status;
	bool was_reported;
};

struct sluice_group {
	struct sluice_qp *master;
	struct sluice_cq *master_cq;
	struct member_queue *watched; /* the next to be looked at for errors */
	struct run *runs;
	uint32_t run_mask;
	uint32_t runs_posted;
	uint32_t runs_ended; /* on the master */
	uint32_t runs_retired;
	uint32_t depth;
	uint32_t steps_in_flight;
	bool stopped;
	bool has_let_go; /* every QP has been put in ERROR */
	struct fault fault;
	struct sluice_send *master_wrs; /* as they are posted */
	struct sluice_pd *pd;
	struct sluice_device_attr device;
	uint32_t share;
	SLIST_HEAD(, member) members;
	LIST_HEAD(, sluice_task) tasks;
};

#define FAIL_STOPPED() \
	FAIL(ECANCELED, "the group has failed or was cancelled: destroy it, and make another")

/* Each step gives the master one request at most, and each burst, which has a step, one more. */
#define MASTER_WRS_PER_STEP 2

static inline struct run *group_run(const struct sluice_group *group, uint32_t number)
{
	return &group->runs[number & group->run_mask];
}

static inline const char *queue_noun(const struct member_queue *queue)
{
	return queue->receives ? "receives" : "sends";
}

/* task.c */
void task_free(struct sluice_task *task);
/* Logs an error that checking or posting a request gave, and returns it. */
int task_refuse_request(uint32_t step, const struct sluice_qp *qp, int error);

/* run.c */
/* Takes what every member has completed into its logs. */
void group_take_all(struct sluice_group *group);

#endif
