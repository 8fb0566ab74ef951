/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting tasks, polling them, and stopping a group. */
#include <rte_branch_prediction.h>

#include "group.h"

#define MASTER_BURST 16

static bool has_failed(const struct member_queue *queue)
{
	return queue->succeeded != queue->taken;
}

static const struct sluice_completion *logged(const struct member_queue *queue, uint32_t number)
{
	return &queue->log[number & queue->log_mask];
}

/* Takes what has come. Polling is also what frees the requests' places in the queue. */
static void take(struct member_queue *queue)
{
	while (queue->taken != queue->posted) {
		uint32_t index = queue->taken & queue->log_mask;
		int room = (int)RTE_MIN(queue->posted - queue->taken, queue->log_mask + 1 - index);
		int count = sluice_cq_poll(queue->cq, &queue->log[index], room);

		queue->taken += RTE_MAX(count, 0);
		while (queue->succeeded != queue->taken &&
		       logged(queue, queue->succeeded)->status == SLUICE_SUCCESS)
			queue->succeeded++;
		if (count < room)
			break;
	}
}

void group_take_all(struct sluice_group *group)
{
	struct member *member;

	SLIST_FOREACH (member, &group->members, in_group) {
		take(&member->sends);
		take(&member->recvs);
	}
}

/* One failure flushes much else, so a flush is the cause only if nothing tells more. */
static void suspect(struct fault *fault, struct member_queue *queue)
{
	if (!has_failed(queue))
		return;
	uint8_t status = logged(queue, queue->succeeded)->status;

	if (fault->queue == NULL || (fault->status == SLUICE_FLUSHED && status != SLUICE_FLUSHED))
		*fault = (struct fault){ .queue = queue, .status = status };
}

static int stop_members(struct sluice_group *group, int error)
{
	struct member *member;

	SLIST_FOREACH (member, &group->members, in_group) {
		int refusal = sluice_qp_modify(member->sends.qp, SLUICE_QP_ERROR, NULL);

		error = error != 0 ? error : refusal;
	}
	group->has_let_go = error == 0;
	return error;
}

/* The status stands unless a member has failed. The device has let go of all buffers afterwards. */
static __rte_cold int stop(struct sluice_group *group, uint8_t status,
			   struct member_queue *first_seen)
{
	struct member *member;
	int error = sluice_qp_modify(group->master, SLUICE_QP_ERROR, NULL);

	group->stopped = true;
	group->fault = (struct fault){ .status = status };
	group_take_all(group);
	if (first_seen != NULL)
		suspect(&group->fault, first_seen);
	SLIST_FOREACH (member, &group->members, in_group) {
		suspect(&group->fault, &member->recvs);
		suspect(&group->fault, &member->sends);
	}
	return stop_members(group, error);
}

int sluice_group_cancel(struct sluice_group *group)
{
	if (group == NULL)
		return FAIL_NULL("group");
	if (!group->stopped)
		return stop(group, SLUICE_FLUSHED, NULL);
	return group->has_let_go ? 0
				 : stop_members(group, sluice_qp_modify(group->master,
									SLUICE_QP_ERROR, NULL));
}

static __rte_cold int finish_describing(struct sluice_task *task)
{
	if (task->was_refused)
		return FAIL(EINVAL, "a step of this task was refused, so make it again: %s",
			    task->refusal != NULL ? task->refusal : "no memory");
	if (task->step_count == 0)
		return FAIL(EINVAL, "the task has no steps: add a send or a receive");
	for (uint32_t i = 0; i < task->burst_count; i++) {
		const struct burst *burst = &task->bursts[i];
		const struct sluice_send *sends = burst->requests;

		for (uint32_t n = 0; !burst->queue->receives && n < burst->count; n++) {
			int error = sluice_check_send(burst->queue->qp, &sends[n]);

			if (error != 0)
				return task_refuse_request(burst->steps[n], burst->queue->qp,
							   error);
		}
	}
	for (uint32_t i = 0; i < task->burst_count; i++) {
		if (task->bursts[i].waited < task->bursts[i].count)
			task->master_wrs[task->wr_count++] =
				(struct master_wr){ .burst = i,
						    .count = task->bursts[i].count,
						    .step = SLUICE_NO_STEP,
						    .opcode = SLUICE_OP_WAIT };
	}
	task->was_posted = true;
	return 0;
}

static bool is_in_step(const struct member_queue *queue)
{
	uint32_t posted = queue->receives ? sluice_qp_recvs_posted(queue->qp)
					  : sluice_qp_sends_posted(queue->qp);

	return posted == (queue->posted & SLUICE_QP_COUNT_MASK);
}

static int check_room(const struct sluice_task *task)
{
	if (task->group->steps_in_flight + task->step_count > task->group->depth)
		return -ENOSPC;
	for (uint32_t i = 0; i < task->burst_count; i++) {
		const struct member_queue *queue = task->bursts[i].queue;

		if (queue->posted - queue->retired + task->bursts[i].count > queue->depth)
			return -ENOSPC;
		if (unlikely(!is_in_step(queue)))
			return FAIL(EPROTO,
				    "QP %#x was posted to or reset outside its group, whose counts "
				    "are now wrong: destroy the group",
				    sluice_qp_number(queue->qp));
	}
	return 0;
}

static void write_master_wrs(const struct sluice_task *task, struct sluice_send *requests)
{
	for (uint32_t i = 0; i < task->wr_count; i++) {
		const struct master_wr *wr = &task->master_wrs[i];
		const struct member_queue *queue = task->bursts[wr->burst].queue;
		uint32_t count = queue->posted + wr->count;

		requests[i].opcode = wr->opcode;
		/* The last is a wait, and its completion is the task's. */
		requests[i].flags = i + 1 == task->wr_count ? SLUICE_SEND_SIGNALED : 0;
		if (wr->opcode == SLUICE_OP_WAIT)
			requests[i].wait = (struct sluice_send_wait){ queue->cq, count };
		else
			requests[i].enable = (struct sluice_send_enable){ queue->qp, count };
	}
}

static bool post_burst(const struct burst *burst)
{
	struct member_queue *queue = burst->queue;
	int count = queue->receives ? sluice_post_recv(queue->qp, burst->requests, burst->count)
				    : sluice_post_send(queue->qp, burst->requests, burst->count);

	queue->posted += RTE_MAX(count, 0);
	return count == (int)burst->count;
}

int sluice_task_post(struct sluice_task *task, uint64_t id)
{
	struct sluice_group *group = task->group;
	int error = unlikely(group->stopped) ? FAIL_STOPPED() : 0;
	bool posted = true;

	if (unlikely(!task->was_posted) && error == 0)
		error = finish_describing(task);
	if (error == 0)
		error = check_room(task);
	if (error != 0)
		return error;
	write_master_wrs(task, group->master_wrs);
	for (uint32_t i = 0; posted && i < task->burst_count; i++)
		posted = post_burst(&task->bursts[i]);
	if (unlikely(!posted || sluice_post_send(group->master, group->master_wrs,
						 task->wr_count) != (int)task->wr_count)) {
		/* All was checked, so the device has failed or a member was reset. */
		stop(group, SLUICE_GENERAL_ERROR, NULL);
		return FAIL_STOPPED();
	}
	*group_run(group, group->runs_posted++) = (struct run){ task, id };
	group->steps_in_flight += task->step_count;
	task->in_flight++;
	return 0;
}

/* Whether every request of the oldest run has succeeded. */
static bool has_succeeded(struct sluice_group *group, const struct sluice_task *task)
{
	for (uint32_t i = 0; i < task->burst_count; i++) {
		struct member_queue *queue = task->bursts[i].queue;
		uint32_t count = task->bursts[i].count;

		if (queue->succeeded - queue->retired < count && !group->stopped) {
			take(queue);
			if (unlikely(has_failed(queue)))
				stop(group, SLUICE_GENERAL_ERROR, queue);
		}
		if (queue->succeeded - queue->retired < count)
			return false;
	}
	return true;
}

static void keep_results(struct sluice_task *task)
{
	for (const struct burst *burst = task->bursts; burst < task->bursts + task->burst_count;
	     burst++) {
		for (uint32_t i = 0; i < burst->count; i++)
			task->steps[burst->steps[i]].result =
				*logged(burst->queue, burst->queue->retired++);
	}
}

static __rte_cold void report_fault(struct fault *fault, struct sluice_task_completion *completion)
{
	const struct sluice_task *task = completion->task;
	const struct member_queue *queue = fault->queue;

	completion->status = fault->was_reported ? SLUICE_FLUSHED : fault->status;
	if (!fault->was_reported && queue != NULL) {
		uint32_t index = queue->succeeded - queue->retired;

		completion->qp = queue->qp;
		for (uint32_t i = 0; i < task->burst_count; i++) {
			if (task->bursts[i].queue == queue && index < task->bursts[i].count)
				completion->step = task->bursts[i].steps[index];
		}
	}
	fault->was_reported = true;
}

/* Gives the oldest run's completion, if it has one. */
static bool retire(struct sluice_group *group, struct sluice_task_completion *completion)
{
	const struct run *run = group_run(group, group->runs_retired);
	struct sluice_task *task = run->task;
	bool succeeded = !group->fault.was_reported && has_succeeded(group, task);

	if (!succeeded && !group->stopped)
		return false;
	*completion = (struct sluice_task_completion){ .id = run->id,
						       .task = task,
						       .step = SLUICE_NO_STEP };
	if (likely(succeeded))
		keep_results(task);
	else
		report_fault(&group->fault, completion);
	task->has_results = succeeded;
	task->in_flight--;
	group->steps_in_flight -= task->step_count;
	group->runs_retired++;
	return true;
}

static int poll_master(struct sluice_group *group)
{
	struct sluice_completion ended[MASTER_BURST];
	int count = sluice_cq_poll(group->master_cq, ended, RTE_DIM(ended));
	bool failed = count < 0;

	for (int i = 0; i < count; i++)
		failed |= ended[i].status != SLUICE_SUCCESS;
	if (likely(!failed))
		group->runs_ended += count;
	else if (!group->stopped)
		stop(group, SLUICE_GENERAL_ERROR, NULL);
	return count;
}

/*
 * A member that fails need not wake the master, which may wait for another. One queue for each
 * idle poll finds it, at a cost that does not grow with the group.
 */
static void watch_next(struct sluice_group *group)
{
	struct member_queue *queue = group->watched;

	group->watched = queue->next;
	take(queue);
	if (unlikely(has_failed(queue)))
		stop(group, SLUICE_GENERAL_ERROR, queue);
}

int sluice_group_poll(struct sluice_group *group, struct sluice_task_completion *completions,
		      uint16_t capacity)
{
	int polled = poll_master(group);
	int count = 0;

	if (group->runs_retired == group->runs_posted)
		return RTE_MIN(polled, 0);
	if (polled == 0 && !group->stopped)
		watch_next(group);
	while (count < capacity &&
	       group->runs_retired != (group->stopped ? group->runs_posted : group->runs_ended) &&
	       retire(group, &completions[count]))
		count++;
	return count;
}
