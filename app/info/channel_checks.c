/* SPDX-License-Identifier: BSD-3-Clause */
/* The cross-channel self-test: a send that must lie still until a message has come. */
#include "checks.h"

#define QUIET_WAITS 50

/* The rig's responder leaves its peer for a member of the group. */
static bool set_up(struct rig *rig, struct sluice_group *group, uint32_t bytes)
{
	struct sluice_sge sge = { rig->requester.bytes, bytes, sluice_mr_lkey(rig->requester.mr) };
	struct sluice_send send = { .opcode = SLUICE_OP_SEND, .sges = &sge, .sge_count = 1 };
	struct sluice_qp *member, *peer = rig->responder.qp;
	struct sluice_endpoint of_member, of_peer;
	struct sluice_task *task;

	if (sluice_group_add_qp(group, NULL, 0, &member) != 0 ||
	    sluice_qp_modify(peer, SLUICE_QP_RESET, NULL) != 0 ||
	    sluice_qp_endpoint(member, &of_member) != 0 ||
	    sluice_qp_endpoint(peer, &of_peer) != 0 ||
	    sluice_qp_connect(member, &of_peer, NULL) != 0 ||
	    sluice_qp_connect(peer, &of_member, NULL) != 0 || sluice_task_create(group, &task) != 0)
		return rig_fail(rig, "%s", sluice_last_error());
	sluice_task_recv(task, member, &(struct sluice_recv){ 0 });
	sluice_task_wait_recvs(task, member, 1);
	sluice_task_send(task, member, &send);
	return rig_post_receive(rig) &&
	       (sluice_task_post(task, 0) == 0 || rig_fail(rig, "%s", sluice_last_error()));
}

static bool run(struct rig *rig, struct sluice_group *group, uint32_t bytes)
{
	struct sluice_task_completion done;
	struct sluice_group_wait wait;
	unsigned int waited = 0;
	int result;

	while (waited < QUIET_WAITS)
		rig_wait(rig, &waited);
	if (!rig_expect_copy(rig, &rig->responder, 0))
		return rig_fail(rig, "a managed send left before it was enabled");
	result = sluice_post_send(rig->responder.qp,
				  &(struct sluice_send){ .opcode = SLUICE_OP_SEND }, 1);
	if (result < 0)
		return rig_fail(rig, "cannot post: %s", sluice_post_error_text(result));
	while ((result = sluice_group_poll(group, &done, 1)) == 0) {
		if (!rig_wait(rig, &waited))
			return sluice_group_inspect(group, &wait) == 1 &&
			       rig_fail(rig, "%s", wait.text);
	}
	if (result < 0 || done.status != SLUICE_SUCCESS)
		return rig_fail(
			rig, "the task failed: %s",
			sluice_status_text(result < 0 ? SLUICE_GENERAL_ERROR : done.status));
	return rig_expect_copy(rig, &rig->responder, bytes);
}

bool check_cross_channel(struct rig *rig, const struct feature *feature)
{
	struct sluice_group *group;

	if (sluice_group_create(rig->pd, NULL, &group) != 0)
		return rig_fail(rig, "%s", sluice_last_error());
	bool passed = set_up(rig, group, feature->bytes) && run(rig, group, feature->bytes);

	sluice_group_destroy(group);
	return passed;
}
