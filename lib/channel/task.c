/* SPDX-License-Identifier: BSD-3-Clause */
/* Describing a task. Whatever a post could refuse is refused here, so that none stops half way. */
#include <stdlib.h>
#include <string.h>

#include "group.h"

#define FAIL_NO_MEMORY() FAIL(ENOMEM, "no memory for a step")

int sluice_task_create(struct sluice_group *group, struct sluice_task **result)
{
	if (group == NULL || result == NULL)
		return FAIL_NULL("group and task");
	struct sluice_task *task = calloc(1, sizeof(*task));

	if (task == NULL)
		return FAIL(ENOMEM, "no memory for a task");
	task->group = group;
	LIST_INSERT_HEAD(&group->tasks, task, in_group);
	*result = task;
	return 0;
}

void task_free(struct sluice_task *task)
{
	for (uint32_t i = 0; i < task->step_count; i++)
		free(task->steps[i].sges);
	for (uint32_t i = 0; i < task->burst_count; i++) {
		free(task->bursts[i].steps);
		free(task->bursts[i].requests);
	}
	free(task->steps);
	free(task->bursts);
	free(task->master_wrs);
	free(task->refusal);
	free(task);
}

int sluice_task_destroy(struct sluice_task *task)
{
	if (task == NULL)
		return 0;
	if (task->in_flight > 0)
		return FAIL(EBUSY,
			    "the task has %u posts in flight: poll them, after "
			    "sluice_group_cancel() if they cannot finish",
			    task->in_flight);
	LIST_REMOVE(task, in_group);
	task_free(task);
	return 0;
}

/* Makes *array, which is a pointer to any type, hold this many elements. */
static bool resize(void *array, size_t count, size_t element_size)
{
	void *larger = reallocarray(*(void **)array, count, element_size);

	if (larger != NULL)
		*(void **)array = larger;
	return larger != NULL;
}

static int refuse_non_member(const struct sluice_group *group, struct sluice_qp *qp)
{
	struct sluice_qp_attr attr = { 0 };
	uint32_t number = sluice_qp_number(qp);

	if (sluice_qp_device(qp) != sluice_pd_device(group->pd))
		return FAIL(EXDEV,
			    "QP %#x belongs to another device, and a task runs on one: give that "
			    "device a group of its own",
			    number);
	sluice_qp_query(qp, &attr, NULL);
	return FAIL(EINVAL, "QP %#x is %s: use one that sluice_group_add_qp() made for this group",
		    number,
		    (attr.flags & SLUICE_QP_MANAGED_SEND) != 0 ? "not a member of the task's group"
							       : "an ordinary QP, and not managed");
}

/* Finds the member that a new step names, and makes room for the step. */
static int begin_step(struct sluice_task *task, struct sluice_qp *qp, struct member **member)
{
	size_t steps = (size_t)task->step_count + 1;

	if (qp == NULL)
		return FAIL(EINVAL, "a step needs a QP: name a member of the group");
	if (task->was_posted)
		return FAIL(EBUSY, "the task has been posted, so it is fixed: make another");
	if (steps > task->group->depth)
		return FAIL(E2BIG, "the task has more than %u steps: raise the group's depth",
			    task->group->depth);
	if (!resize(&task->steps, steps, sizeof(*task->steps)) ||
	    !resize(&task->bursts, task->burst_count + 1, sizeof(*task->bursts)) ||
	    !resize(&task->master_wrs, steps * MASTER_WRS_PER_STEP, sizeof(*task->master_wrs)))
		return FAIL_NO_MEMORY();
	SLIST_FOREACH (*member, &task->group->members, in_group) {
		if ((*member)->sends.qp == qp)
			return 0;
	}
	return refuse_non_member(task->group, qp);
}

static int end_step(struct sluice_task *task, int error)
{
	if (error == 0)
		return (int)task->step_count++;
	if (!task->was_refused && !task->was_posted) {
		task->was_refused = true;
		task->refusal = strdup(sluice_last_error());
	}
	return error;
}

static struct burst *burst_of(struct sluice_task *task, struct member_queue *queue)
{
	for (uint32_t i = 0; i < task->burst_count; i++) {
		if (task->bursts[i].queue == queue)
			return &task->bursts[i];
	}
	task->bursts[task->burst_count] = (struct burst){ .queue = queue };
	return &task->bursts[task->burst_count++];
}

/* A run of requests on one queue takes one enable. */
static void add_enable(struct sluice_task *task, const struct burst *burst)
{
	struct master_wr enable = {
		.burst = burst - task->bursts,
		.count = burst->count,
		.step = task->step_count,
		.opcode = burst->queue->receives ? SLUICE_OP_RECV_ENABLE : SLUICE_OP_SEND_ENABLE,
	};
	uint32_t count = task->wr_count;

	if (count == 0 || task->master_wrs[count - 1].burst != enable.burst ||
	    task->master_wrs[count - 1].opcode != enable.opcode)
		task->wr_count++;
	task->master_wrs[task->wr_count - 1] = enable;
}

/* The step has its own copy of the buffer list, which the request must name already. */
static int add_request(struct sluice_task *task, struct member_queue *queue, const void *request,
		       size_t size, struct step step)
{
	struct burst *burst = burst_of(task, queue);
	size_t count = (size_t)burst->count + 1;
	int error = 0;

	if (count > queue->depth)
		error = FAIL(E2BIG, "the task has more than %u %s on QP %#x: raise its %s",
			     queue->depth, queue_noun(queue), sluice_qp_number(queue->qp),
			     queue->receives ? "recv_depth" : "send_depth");
	else if (step.sges == NULL || !resize(&burst->requests, count, size) ||
		 !resize(&burst->steps, count, sizeof(*burst->steps)))
		error = FAIL_NO_MEMORY();
	if (error != 0) {
		free(step.sges);
		return error;
	}
	memcpy((char *)burst->requests + burst->count * size, request, size);
	burst->steps[burst->count++] = task->step_count;
	task->steps[task->step_count] = step;
	if (queue->managed)
		add_enable(task, burst);
	return 0;
}

static struct step step_for(const struct sluice_sge *sges, uint32_t count, bool fills_buffers)
{
	struct step step = { .sges = calloc(count + 1, sizeof(*sges)),
			     .sge_count = count,
			     .fills_buffers = fills_buffers };

	if (step.sges != NULL && count > 0)
		memcpy(step.sges, sges, count * sizeof(*sges));
	return step;
}

static int check_list(const struct sluice_sge *sges, uint32_t count)
{
	if (count > 0 && sges == NULL)
		return FAIL(EINVAL, "the request has %u buffers and no list: set sges", count);
	return 0;
}

int task_refuse_request(uint32_t step, const struct sluice_qp *qp, int error)
{
	return FAIL(-error, "QP %#x refuses step %u: %s", sluice_qp_number(qp), step,
		    sluice_post_error_text(error));
}

static int add_recv(struct sluice_task *task, struct sluice_qp *qp, const struct sluice_recv *given)
{
	struct member *member;
	int error = given != NULL ? begin_step(task, qp, &member) : FAIL_NULL("request");

	if (error == 0)
		error = check_list(given->sges, given->sge_count);
	if (error != 0)
		return error;
	error = sluice_check_recv(qp, given);
	if (error != 0)
		return task_refuse_request(task->step_count, qp, error);
	struct step step = step_for(given->sges, given->sge_count, true);
	struct sluice_recv request = *given;

	request.sges = step.sges;
	return add_request(task, &member->recvs, &request, sizeof(request), step);
}

int sluice_task_recv(struct sluice_task *task, struct sluice_qp *qp,
		     const struct sluice_recv *request)
{
	return task != NULL ? end_step(task, add_recv(task, qp, request)) : FAIL_NULL("task");
}

static bool fetches(uint8_t opcode)
{
	return opcode == SLUICE_OP_READ || opcode == SLUICE_OP_COMPARE_SWAP ||
	       opcode == SLUICE_OP_FETCH_ADD;
}

static bool overlap(const struct sluice_sge *a, const struct sluice_sge *b)
{
	return RTE_MAX((uintptr_t)a->address, (uintptr_t)b->address) <
	       RTE_MIN((uintptr_t)a->address + a->length, (uintptr_t)b->address + b->length);
}

static bool step_fills(const struct step *step, const struct sluice_send *request)
{
	for (uint32_t i = 0; step->fills_buffers && i < step->sge_count; i++) {
		for (uint32_t j = 0; j < request->sge_count; j++) {
			if (overlap(&step->sges[i], &request->sges[j]))
				return true;
		}
	}
	return false;
}

static int check_send(const struct sluice_task *task, const struct sluice_qp *qp,
		      const struct sluice_send *request)
{
	if (request->opcode == SLUICE_OP_WAIT || request->opcode == SLUICE_OP_SEND_ENABLE ||
	    request->opcode == SLUICE_OP_RECV_ENABLE)
		return FAIL(EINVAL, "the group makes a task's WAITs and enables itself: use "
				    "sluice_task_wait_recvs() or sluice_task_wait_sends()");
	int error = check_list(request->sges, request->sge_count);

	if (error != 0)
		return error;
	error = sluice_check_send(qp, request);
	/* The first post looks again, so the member may be connected until then. */
	if (error != 0 && error != -ENOTCONN)
		return task_refuse_request(task->step_count, qp, error);
	if ((request->flags & SLUICE_SEND_INLINE) == 0 && request->opcode != SLUICE_OP_ATOMIC_WRITE)
		return 0;
	for (uint32_t i = 0; i < task->step_count; i++) {
		if (step_fills(&task->steps[i], request))
			return FAIL(
				EINVAL,
				"inline and ATOMIC WRITE data is copied at the post, before step "
				"%u has filled that buffer: use a plain SEND or WRITE",
				i);
	}
	return 0;
}

static int add_send(struct sluice_task *task, struct sluice_qp *qp, const struct sluice_send *given)
{
	struct member *member;
	int error = given != NULL ? begin_step(task, qp, &member) : FAIL_NULL("request");

	if (error == 0)
		error = check_send(task, qp, given);
	if (error != 0)
		return error;
	struct step step = step_for(given->sges, given->sge_count, fetches(given->opcode));
	struct sluice_send request = *given;

	request.sges = step.sges;
	return add_request(task, &member->sends, &request, sizeof(request), step);
}

int sluice_task_send(struct sluice_task *task, struct sluice_qp *qp,
		     const struct sluice_send *request)
{
	return task != NULL ? end_step(task, add_send(task, qp, request)) : FAIL_NULL("task");
}

static int add_wait(struct sluice_task *task, struct sluice_qp *qp, bool receives, uint32_t count)
{
	struct member *member;
	int error = begin_step(task, qp, &member);

	if (error != 0)
		return error;
	if (count == 0)
		return FAIL(EINVAL, "a wait for nothing: give a count of 1 or more");
	struct burst *burst = burst_of(task, receives ? &member->recvs : &member->sends);

	if (count > burst->count - burst->waited)
		return FAIL(EINVAL,
			    "the wait could never end: it is for %u %s on QP %#x, and the steps "
			    "before it leave %u to wait for",
			    count, queue_noun(burst->queue), sluice_qp_number(qp),
			    burst->count - burst->waited);
	burst->waited += count;
	task->steps[task->step_count] = (struct step){ 0 };
	task->master_wrs[task->wr_count++] = (struct master_wr){ .burst = burst - task->bursts,
								 .count = burst->waited,
								 .step = task->step_count,
								 .opcode = SLUICE_OP_WAIT };
	return 0;
}

int sluice_task_wait_recvs(struct sluice_task *task, struct sluice_qp *qp, uint32_t count)
{
	return task != NULL ? end_step(task, add_wait(task, qp, true, count)) : FAIL_NULL("task");
}

int sluice_task_wait_sends(struct sluice_task *task, struct sluice_qp *qp, uint32_t count)
{
	return task != NULL ? end_step(task, add_wait(task, qp, false, count)) : FAIL_NULL("task");
}

int sluice_task_result(const struct sluice_task *task, uint32_t step,
		       struct sluice_completion *completion)
{
	if (task == NULL || completion == NULL)
		return FAIL_NULL("task and completion");
	if (step >= task->step_count || task->steps[step].sges == NULL)
		return FAIL(EINVAL, "step %u is no send or receive: give the number that one got",
			    step);
	if (!task->has_results)
		return FAIL(ENODATA, "the task has no results: poll a post of it that succeeds");
	*completion = task->steps[step].result;
	return 0;
}
