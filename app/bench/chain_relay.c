/* SPDX-License-Identifier: BSD-3-Clause */
/* The two relays of chain_lat. A request's id is its slot. */
#include <rte_common.h>

#include "chain.h"
#include "process.h"

int chain_end_open(struct chain_end *end)
{
	struct sluice_qp_attr attr = { .flags = SLUICE_QP_SINGLE_THREADED | SLUICE_QP_SIGNAL_ALL };

	if (sluice_cq_create(end->device.handle,
			     &(struct sluice_cq_attr){ .flags = SLUICE_CQ_SINGLE_THREADED },
			     &end->cq) != 0)
		return fail_to("make a CQ");
	attr.send_cq = end->cq;
	for (int leg = 0; leg < CHAIN_LEGS; leg++) {
		if (sluice_qp_create(end->device.pd, &attr, &end->qps[leg]) != 0)
			return fail_to("make a QP");
	}
	return 0;
}

void chain_end_close(struct chain_end *end)
{
	for (int leg = 0; leg < CHAIN_LEGS; leg++) {
		sluice_qp_destroy(end->qps[leg]);
		end->qps[leg] = NULL;
	}
	sluice_cq_destroy(end->cq);
	end->cq = NULL;
}

int chain_relay_open(struct chain_relay *relay, bool offloaded)
{
	if (!offloaded)
		return chain_end_open(&relay->end);
	if (sluice_group_create(relay->end.device.pd, NULL, &relay->group) != 0)
		return fail_to("make a group");
	for (int leg = 0; leg < CHAIN_LEGS; leg++) {
		if (sluice_group_add_qp(relay->group, NULL, SLUICE_MEMBER_EARLY_RECV,
					&relay->end.qps[leg]) != 0)
			return fail_to("add a QP to the group");
	}
	return 0;
}

void chain_relay_close(struct chain_relay *relay)
{
	if (relay->group != NULL)
		relay->end.qps[TO_RELAY] = relay->end.qps[FROM_RELAY] = NULL;
	sluice_group_destroy(relay->group);
	relay->group = NULL;
	chain_end_close(&relay->end);
}

static int post_task(struct chain_relay *relay, uint64_t slot)
{
	struct sluice_sge sge = chain_slot(&relay->end, slot);
	struct sluice_qp **qps = relay->end.qps;
	struct sluice_task *task;

	if (sluice_task_create(relay->group, &task) != 0)
		return fail_to("make a task");
	sluice_task_recv(task, qps[TO_RELAY],
			 &(struct sluice_recv){ .sges = &sge, .sge_count = 1 });
	sluice_task_wait_recvs(task, qps[TO_RELAY], 1);
	sluice_task_send(
		task, qps[FROM_RELAY],
		&(struct sluice_send){ .opcode = SLUICE_OP_SEND, .sges = &sge, .sge_count = 1 });
	return sluice_task_post(task, slot) != 0 ? fail_to("post a task") : 0;
}

static int post_request(const struct chain_end *end, enum chain_leg leg, uint64_t slot)
{
	struct sluice_sge sge = chain_slot(end, slot);
	struct sluice_recv recv = { .id = slot, .sges = &sge, .sge_count = 1 };
	struct sluice_send send = {
		.id = slot, .opcode = SLUICE_OP_SEND, .sges = &sge, .sge_count = 1
	};
	int posted = leg == TO_RELAY ? sluice_post_recv(end->qps[leg], &recv, 1)
				     : sluice_post_send(end->qps[leg], &send, 1);

	return posted < 0 ? fail("the relay cannot post: %s", sluice_post_error_text(posted)) : 0;
}

int chain_relay_start(struct chain_relay *relay)
{
	for (uint64_t slot = 0; slot < CHAIN_SLOTS; slot++) {
		if (relay->group != NULL ? post_task(relay, slot)
					 : post_request(&relay->end, TO_RELAY, slot))
			return -1;
	}
	return 0;
}

static int post_tasks_again(struct sluice_group *group)
{
	struct sluice_task_completion done[CHAIN_SLOTS];
	int count = sluice_group_poll(group, done, RTE_DIM(done));

	for (int i = 0; i < count; i++) {
		if (done[i].status != SLUICE_SUCCESS)
			return fail("the relay's task failed: %s",
				    sluice_status_text(done[i].status));
		if (sluice_task_post(done[i].task, done[i].id) != 0)
			return fail_to("post a task");
	}
	return count < 0 ? fail("the relay's device has failed") : 0;
}

static int forward(const struct chain_end *end)
{
	struct sluice_completion done[CHAIN_SLOTS];
	int count = sluice_cq_poll(end->cq, done, RTE_DIM(done));

	for (int i = 0; i < count; i++) {
		if (done[i].status != SLUICE_SUCCESS)
			return fail("the relay failed: %s", sluice_status_text(done[i].status));
		if (post_request(end, done[i].opcode == SLUICE_OP_RECV ? FROM_RELAY : TO_RELAY,
				 done[i].id) != 0)
			return -1;
	}
	return count < 0 ? fail("the relay's device has failed") : 0;
}

int chain_relay_tend(struct chain_relay *relay)
{
	return relay->group != NULL ? post_tasks_again(relay->group) : forward(&relay->end);
}
