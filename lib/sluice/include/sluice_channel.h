/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Cross-channel groups: tasks that the device runs over several QPs while the program is away.
 *
 *     sluice_group_create(pd, NULL, &group);
 *     sluice_group_add_qp(group, NULL, 0, &a);      // and b and c; connect each as usual
 *     sluice_task_create(group, &task);
 *     sluice_task_recv(task, a, &first);
 *     sluice_task_recv(task, a, &second);
 *     sluice_task_wait_recvs(task, a, 2);
 *     sluice_task_send(task, b, &onward);
 *     sluice_task_send(task, c, &onward);
 *     sluice_task_post(task, id);                   // as often as you like
 *     sluice_group_poll(group, &completion, 1);     // one completion for each post
 *
 * - A task's steps start in order, and only a wait holds up those after it. The task completes when
 *   all its sends and receives have.
 * - A group runs its tasks one after another. Groups do not hold each other up.
 * - A group and its tasks belong to one thread at a time.
 * - A failure or a cancel stops the group for good: destroy it, and make another.
 */
#ifndef SLUICE_CHANNEL_H
#define SLUICE_CHANNEL_H

#include <stddef.h>
#include <stdint.h>

#include <sluice_cq.h>
#include <sluice_qp.h>
#include <sluice_work.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_group;
struct sluice_task;

struct sluice_group_attr {
	/** At least this many steps fit, of all the tasks in flight together. Default 256. */
	uint32_t depth;
	uint32_t share; /**< Of the whole group: see sluice_cq_attr. */
	uint32_t flags; /**< None is defined. */
	uint32_t reserved;
};

int sluice_group_create_sized(struct sluice_pd *pd, const struct sluice_group_attr *attr,
			      size_t size, struct sluice_group **group);

/**
 * Needs SLUICE_CAP_CROSS_CHANNEL.
 *
 * @param attr  NULL for the defaults.
 */
static inline int sluice_group_create(struct sluice_pd *pd, const struct sluice_group_attr *attr,
				      struct sluice_group **group)
{
	return sluice_group_create_sized(pd, attr, sizeof(*attr), group);
}

/**
 * Destroys its QPs and its tasks too. Tasks in flight are dropped, and give no completion. Gives
 * -EBUSY while the connection manager has a connection on one of its QPs.
 */
int sluice_group_destroy(struct sluice_group *group);

enum sluice_member_flag {
	/**
	 * Its receives take messages from the moment that their task is posted, rather than from
	 * their step. A peer that runs ahead then need not try again after an RNR NAK, but a buffer
	 * must not be one that an earlier step, or another task in flight, still uses.
	 */
	SLUICE_MEMBER_EARLY_RECV = 1 << 0,
};

int sluice_group_add_qp_sized(struct sluice_group *group, const struct sluice_qp_attr *attr,
			      size_t size, uint32_t flags, struct sluice_qp **qp);

/**
 * Makes an RC QP that is a member of the group. Connect and query it like any other; its peer may
 * be any RC QP. Only the group posts to it and destroys it.
 *
 * @param attr   NULL for the defaults. The group gives it CQs, so name none. Its depths default to
 *               the group's.
 * @param flags  enum sluice_member_flag.
 */
static inline int sluice_group_add_qp(struct sluice_group *group, const struct sluice_qp_attr *attr,
				      uint32_t flags, struct sluice_qp **qp)
{
	return sluice_group_add_qp_sized(group, attr, sizeof(*attr), flags, qp);
}

/** Makes a task with no steps. */
int sluice_task_create(struct sluice_group *group, struct sluice_task **task);
/** Gives -EBUSY until each of its posts has been polled. */
int sluice_task_destroy(struct sluice_task *task);

/*
 * The next four calls add a step to a task that has never been posted, and return its number,
 * counted from 0. They copy the request and its list of buffers. Once a step has been refused, the
 * task cannot be posted, so it is enough to check the post.
 */

/** Lets a member take one message. */
int sluice_task_recv(struct sluice_task *task, struct sluice_qp *qp,
		     const struct sluice_recv *request);
/**
 * Starts a request on a member's send queue: a SEND, WRITE, READ, atomic or FLUSH. Buffers are read
 * when the step runs, but inline and ATOMIC WRITE data each time that the task is posted.
 */
int sluice_task_send(struct sluice_task *task, struct sluice_qp *qp,
		     const struct sluice_send *request);
/** Waits for the next count of this task's receives on a member: those not yet waited for. */
int sluice_task_wait_recvs(struct sluice_task *task, struct sluice_qp *qp, uint32_t count);
/** The same for its sends. */
int sluice_task_wait_sends(struct sluice_task *task, struct sluice_qp *qp, uint32_t count);

/**
 * Posts all of the task or none of it, with no lock and no allocation. It may be in flight already.
 *
 * @param id  Comes back in its completion.
 * @return 0, or:
 *         - -ENOSPC: the group or a member is full. Poll a completion. This alone is not logged.
 *         - -EINVAL: it has no steps, or one was refused.
 *         - -ENOTCONN: it sends on a member that is not connected yet.
 *         - -EPROTO: a member was posted to, or reset, outside the group.
 *         - -ECANCELED: the group has stopped.
 */
int sluice_task_post(struct sluice_task *task, uint64_t id);

#define SLUICE_NO_STEP UINT32_MAX

struct sluice_task_completion {
	uint64_t id; /**< From the post. */
	struct sluice_task *task;
	struct sluice_qp *qp; /**< The member whose failure this reports, or NULL. */
	uint32_t step;        /**< The step of this task that failed, or SLUICE_NO_STEP. */
	uint8_t status;       /**< enum sluice_status. */
	uint8_t reserved[3];
};

/**
 * Takes up to capacity completions, in the order of their posts, and returns how many. It takes no
 * lock unless it meets a failure.
 *
 * Then it stops the group, as sluice_group_cancel() does, and the first unfinished task gets the
 * cause. Only a device with SLUICE_CAP_SOFTWARE is known to halt a task at a wait that failed: on
 * any other, later steps may run until this call sees the failure.
 *
 * @return With no task in flight, an error as from sluice_cq_poll().
 */
int sluice_group_poll(struct sluice_group *group, struct sluice_task_completion *completions,
		      uint16_t capacity);

/**
 * Gives the completion of a send or a receive step, with its length and immediate, from the last
 * post of this task that was polled.
 *
 * @return -ENODATA if there is none, or it failed.
 */
int sluice_task_result(const struct sluice_task *task, uint32_t step,
		       struct sluice_completion *completion);

/** What holds a group up. */
struct sluice_group_wait {
	uint64_t id; /**< Of the post. */
	struct sluice_task *task;
	struct sluice_qp *qp; /**< The member that it waits for. */
	uint32_t step;        /**< The wait, or SLUICE_NO_STEP for the one that ends every task. */
	uint32_t opcode;      /**< SLUICE_OP_RECV or SLUICE_OP_SEND: the queue that it waits for. */
	uint32_t wanted;      /**< Of this task's requests on that queue, from its first. */
	uint32_t completed;   /**< Of those. */
	char text[216];       /**< The same in words, with the member's peer and state. */
};

int sluice_group_inspect_sized(struct sluice_group *group, struct sluice_group_wait *wait,
			       size_t size);

/** Returns 1 and says what the group waits for, or 0 if it waits for nothing. */
static inline int sluice_group_inspect(struct sluice_group *group, struct sluice_group_wait *wait)
{
	return sluice_group_inspect_sized(group, wait, sizeof(*wait));
}

/**
 * Stops the group and puts every member in ERROR, since a receive cannot be taken back in any other
 * way. The next polls give each unfinished task SLUICE_FLUSHED; any part of it may have run.
 */
int sluice_group_cancel(struct sluice_group *group);

#ifdef __cplusplus
}
#endif

#endif
