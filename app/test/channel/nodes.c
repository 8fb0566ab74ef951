/* SPDX-License-Identifier: BSD-3-Clause */
#include "nodes.h"

const struct sluice_qp_params patient = { .mask = SLUICE_QP_PARAM_ACK_TIMEOUT, .ack_timeout = 19 };

int rig_group_setup(void **state)
{
	static struct rig rig;

	fixture_open(&rig.fixture, "");
	end_create(&rig.fixture, &rig.fixture.a, NULL, NULL);
	rig.memory = rig.fixture.a.memory;
	*state = &rig;
	return 0;
}

int rig_teardown(void **state)
{
	struct rig *rig = *state;

	assert_ok(sluice_group_destroy(rig->group));
	rig->group = NULL;
	for (unsigned int i = 0; i < RIG_PEERS; i++)
		end_destroy(&rig->peers[i]);
	return 0;
}

void rig_remake(struct rig *rig, const struct sluice_group_attr *group_attr,
		const struct sluice_qp_attr *qp_attr, uint32_t member_flags)
{
	rig_teardown((void **)&rig);
	memset(rig->memory, 0, END_BYTES);
	assert_ok(sluice_group_create(rig->fixture.pd, group_attr, &rig->group));
	for (unsigned int i = 0; i < RIG_PEERS; i++) {
		assert_ok(sluice_group_add_qp(rig->group, qp_attr, member_flags, &rig->members[i]));
		end_create(&rig->fixture, &rig->peers[i], NULL,
			   &(struct sluice_qp_attr){ .inline_bytes = 64 });
		qps_connect(rig->members[i], rig->peers[i].qp, &patient);
	}
}

int rig_setup(void **state)
{
	rig_remake(*state, NULL, NULL, 0);
	return 0;
}

void peer_says(const struct rig *rig, unsigned int peer, const char *text)
{
	struct sluice_sge sge = { (void *)text, strlen(text) + 1, 0 };

	post_one(rig->peers[peer].qp, (struct sluice_send){ .opcode = SLUICE_OP_SEND,
							    .flags = SLUICE_SEND_INLINE,
							    .sges = &sge,
							    .sge_count = 1 });
}

void peer_hears(const struct rig *rig, unsigned int peer, const char *text)
{
	assert_int_equal(await_completion(&rig->fixture, rig->peers[peer].cq).status,
			 SLUICE_SUCCESS);
	assert_string_equal((const char *)rig->peers[peer].memory, text);
}

void link_groups(struct sluice_group *const groups[2], const uint32_t flags[2],
		 const struct sluice_qp_params *params, struct sluice_qp *qps[2])
{
	for (unsigned int side = 0; side < 2; side++)
		assert_ok(sluice_group_add_qp(groups[side], NULL, flags[side], &qps[side]));
	qps_connect(qps[0], qps[1], params);
}

struct sluice_task *new_task(struct sluice_group *group)
{
	struct sluice_task *task;

	assert_ok(sluice_task_create(group, &task));
	return task;
}

int step_recv(const struct fixture *fixture, struct sluice_task *task, struct sluice_qp *qp,
	      size_t offset, uint32_t length)
{
	struct sluice_sge sge = end_sge(&fixture->a, offset, length);

	return sluice_task_recv(
		task, qp, &(struct sluice_recv){ .id = offset, .sges = &sge, .sge_count = 1 });
}

int step_send(const struct fixture *fixture, struct sluice_task *task, struct sluice_qp *qp,
	      size_t offset, uint32_t length)
{
	struct sluice_sge sge = end_sge(&fixture->a, offset, length);

	return sluice_task_send(
		task, qp,
		&(struct sluice_send){ .opcode = SLUICE_OP_SEND, .sges = &sge, .sge_count = 1 });
}

struct sluice_task *relay_task(const struct fixture *fixture, struct sluice_group *group,
			       struct sluice_qp *from, struct sluice_qp *to, size_t offset,
			       uint32_t length)
{
	struct sluice_task *task = new_task(group);

	assert_int_equal(step_recv(fixture, task, from, offset, length), 0);
	assert_int_equal(sluice_task_wait_recvs(task, from, 1), 1);
	assert_int_equal(step_send(fixture, task, to, offset, length), 2);
	return task;
}

struct sluice_task_completion expect_task(const struct fixture *fixture, struct sluice_group *group,
					  uint64_t id, enum sluice_status status)
{
	struct sluice_task_completion completion;
	uint64_t started = now_ms();
	int count;

	while ((count = sluice_group_poll(group, &completion, 1)) == 0)
		fixture_wait(fixture, started);
	assert_int_equal(count, 1);
	if (completion.status != status)
		assert_string_equal(sluice_status_text(completion.status),
				    sluice_status_text(status));
	assert_int_equal(completion.id, id);
	return completion;
}

void expect_no_task(const struct fixture *fixture, struct sluice_group *group)
{
	struct sluice_task_completion completion;

	fixture_idle(fixture, 5);
	/* Often enough to have looked at every member. */
	for (unsigned int i = 0; i < 4 * RIG_PEERS; i++)
		assert_int_equal(sluice_group_poll(group, &completion, 1), 0);
}

struct sluice_group_wait await_wait(const struct fixture *fixture, struct sluice_group *group,
				    uint64_t id, uint32_t step, uint32_t completed)
{
	struct sluice_group_wait wait;

	for (uint64_t started = now_ms();; fixture_wait(fixture, started)) {
		assert_int_equal(sluice_group_inspect(group, &wait), 1);
		if (wait.id == id && wait.step == step && wait.completed == completed)
			return wait;
	}
}
