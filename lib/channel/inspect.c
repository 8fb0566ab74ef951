/* SPDX-License-Identifier: BSD-3-Clause */
/* Who waits for what. The master is at its first wait that the members' completions do not meet. */
#include <inttypes.h>
#include <stdio.h>

#include "group.h"

static void put_in_words(const struct member_queue *queue, struct sluice_group_wait *wait)
{
	struct sluice_qp_params params = { 0 };
	int state = sluice_qp_query(queue->qp, NULL, &params);
	char place[24] = "its end", peer[SLUICE_GID_TEXT_BYTES], about[96];

	if (wait->step != SLUICE_NO_STEP)
		(void)snprintf(place, sizeof(place), "step %u", wait->step);
	if (state < SLUICE_QP_RTR)
		(void)snprintf(about, sizeof(about), "which %s",
			       state < 0 ? "does not answer" : "is not connected");
	else if (state == SLUICE_QP_ERROR)
		(void)snprintf(about, sizeof(about), "which has failed");
	else
		(void)snprintf(about, sizeof(about), "whose peer is QP %#x at %s",
			       params.remote.qpn, sluice_gid_format(&params.remote.gid, peer));
	(void)snprintf(wait->text, sizeof(wait->text),
		       "task %" PRIu64 " waits at %s with %u of %u %s on QP %#x, %s", wait->id,
		       place, wait->completed, wait->wanted, queue_noun(queue),
		       sluice_qp_number(queue->qp), about);
}

static bool find_in_run(const struct run *run, struct sluice_group_wait *wait)
{
	const struct sluice_task *task = run->task;

	for (const struct master_wr *wr = task->master_wrs; wr < task->master_wrs + task->wr_count;
	     wr++) {
		const struct member_queue *queue = task->bursts[wr->burst].queue;
		uint32_t completed = queue->succeeded - queue->inspected;

		if (wr->opcode != SLUICE_OP_WAIT || completed >= wr->count)
			continue;
		*wait = (struct sluice_group_wait){
			.id = run->id,
			.task = run->task,
			.qp = queue->qp,
			.step = wr->step,
			.opcode = queue->receives ? SLUICE_OP_RECV : SLUICE_OP_SEND,
			.wanted = wr->count,
			.completed = completed,
		};
		put_in_words(queue, wait);
		return true;
	}
	for (uint32_t i = 0; i < task->burst_count; i++)
		task->bursts[i].queue->inspected += task->bursts[i].count;
	return false;
}

int sluice_group_inspect_sized(struct sluice_group *group, struct sluice_group_wait *result,
			       size_t size)
{
	struct sluice_group_wait wait = { .text = "no task waits" };
	struct member *member;
	bool found = false;

	if (group == NULL || result == NULL)
		return FAIL_NULL("group and wait");
	if (!group->stopped) {
		group_take_all(group);
		SLIST_FOREACH (member, &group->members, in_group) {
			member->sends.inspected = member->sends.retired;
			member->recvs.inspected = member->recvs.retired;
		}
		for (uint32_t run = group->runs_retired; !found && run != group->runs_posted; run++)
			found = find_in_run(group_run(group, run), &wait);
	}
	copy_attr_out(result, size, &wait, sizeof(wait));
	return found;
}
