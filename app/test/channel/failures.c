/* SPDX-License-Identifier: BSD-3-Clause */
/* Members that fail, and tasks that cannot finish. */
#include "nodes.h"

enum { A, B, C };

static void assert_stopped(struct rig *rig, struct sluice_task *task)
{
	struct sluice_group_wait wait;
	struct sluice_completion result;
	struct sluice_qp *qp;

	expect_no_task(&rig->fixture, rig->group);
	assert_int_equal(sluice_group_inspect(rig->group, &wait), 0);
	assert_refused(sluice_task_post(task, 0), ECANCELED, "make another");
	assert_refused(sluice_group_add_qp(rig->group, NULL, 0, &qp), ECANCELED, "make another");
	assert_int_equal(sluice_task_result(task, 0, &result), -ENODATA);
	for (unsigned int i = 0; i < RIG_PEERS; i++)
		assert_int_equal(sluice_qp_query(rig->members[i], NULL, NULL), SLUICE_QP_ERROR);
	assert_ok(sluice_group_cancel(rig->group));
	assert_ok(sluice_task_destroy(task));
}

static void a_failed_receive_fails_its_task_and_flushes_the_rest(void **state)
{
	struct rig *rig = *state;
	const struct fixture *fixture = &rig->fixture;
	struct sluice_task *task =
		relay_task(fixture, rig->group, rig->members[A], rig->members[B], 0, 8);

	for (uint64_t id = 0; id < 4; id++) {
		assert_ok(sluice_task_post(task, id));
		post_receive(&rig->peers[B], id, 0, 8);
	}
	peer_says(rig, A, "fits");
	peer_says(rig, A, "does not fit");
	/* The group is not polled until all is over. */
	peer_hears(rig, B, "fits");
	expect_completion(fixture, rig->peers[A].cq, 0, SLUICE_REMOTE_INVALID_REQUEST);
	if ((fixture->attr.capabilities & SLUICE_CAP_SOFTWARE) != 0)
		expect_no_completion(fixture, rig->peers[B].cq);
	else
		fixture_idle(fixture, 5);
	expect_task(fixture, rig->group, 0, SLUICE_SUCCESS);
	struct sluice_task_completion failed =
		expect_task(fixture, rig->group, 1, SLUICE_LOCAL_LENGTH_ERROR);

	assert_ptr_equal(failed.qp, rig->members[A]);
	assert_int_equal(failed.step, 0);
	assert_null(expect_task(fixture, rig->group, 2, SLUICE_FLUSHED).qp);
	assert_int_equal(expect_task(fixture, rig->group, 3, SLUICE_FLUSHED).step, SLUICE_NO_STEP);
	assert_stopped(rig, task);
}

/* The master waits for A, which stays silent, so only the library can notice. */
static void a_failure_is_found_while_the_task_waits_for_another_member(void **state)
{
	struct rig *rig = *state;
	struct sluice_task *task = new_task(rig->group);
	struct sluice_sge sge = end_sge(&rig->fixture.a, 0, 8);

	step_recv(&rig->fixture, task, rig->members[A], 0, 8);
	step_recv(&rig->fixture, task, rig->members[C], 8, 8); /* the failure flushes it */
	int step = sluice_task_send(
		task, rig->members[C],
		&(struct sluice_send){
			.opcode = SLUICE_OP_WRITE, .sges = &sge, .sge_count = 1, .rkey = 0xbad });

	sluice_task_wait_recvs(task, rig->members[A], 1);
	assert_ok(sluice_task_post(task, 5));
	struct sluice_task_completion failed =
		expect_task(&rig->fixture, rig->group, 5, SLUICE_REMOTE_ACCESS_ERROR);

	assert_ptr_equal(failed.qp, rig->members[C]);
	assert_int_equal(failed.step, step);
	assert_stopped(rig, task);
}

static void a_member_that_is_put_in_error_fails_the_task(void **state)
{
	struct rig *rig = *state;

	for (unsigned int victim = A; victim <= B; victim++) {
		rig_remake(rig, NULL, NULL, 0);
		struct sluice_task *task = relay_task(&rig->fixture, rig->group, rig->members[A],
						      rig->members[B], 0, 8);

		assert_ok(sluice_task_post(task, 1));
		assert_ok(sluice_qp_modify(rig->members[victim], SLUICE_QP_ERROR, NULL));
		if (victim == B)
			peer_says(rig, A, "go");
		assert_ptr_equal(expect_task(&rig->fixture, rig->group, 1, SLUICE_FLUSHED).qp,
				 rig->members[victim]);
		assert_stopped(rig, task);
	}
}

static void a_peer_that_is_gone_fails_the_task(void **state)
{
	static const struct sluice_qp_params hasty = { .mask = SLUICE_QP_PARAM_ACK_TIMEOUT,
						       .ack_timeout = 8 };
	struct rig *rig = *state;
	struct sluice_task *task = new_task(rig->group);
	struct sluice_endpoint nobody;
	struct sluice_qp *qp;

	assert_ok(sluice_group_add_qp(rig->group, NULL, 0, &qp));
	assert_ok(sluice_qp_endpoint(rig->fixture.a.qp, &nobody));
	assert_ok(sluice_qp_connect(qp, &nobody, &hasty));
	step_send(&rig->fixture, task, qp, 0, 8);
	assert_ok(sluice_task_post(task, 1));
	assert_ptr_equal(expect_task(&rig->fixture, rig->group, 1, SLUICE_RETRY_EXCEEDED).qp, qp);
	assert_stopped(rig, task);
}

static void a_stuck_task_is_seen_and_cancelled(void **state)
{
	struct rig *rig = *state;
	struct sluice_task *task = new_task(rig->group);
	struct sluice_group_wait wait;
	char words[128];

	assert_int_equal(sluice_group_inspect(rig->group, &wait), 0);
	step_recv(&rig->fixture, task, rig->members[C], 0, 8);
	step_recv(&rig->fixture, task, rig->members[C], 8, 8);
	sluice_task_wait_recvs(task, rig->members[C], 2);
	for (uint64_t id = 10; id < 13; id++) {
		assert_ok(sluice_task_post(task, id));
		peer_says(rig, C, "half");
	}
	wait = await_wait(&rig->fixture, rig->group, 11, 2, 1);
	assert_ptr_equal(wait.task, task);
	assert_ptr_equal(wait.qp, rig->members[C]);
	assert_int_equal(wait.opcode, SLUICE_OP_RECV);
	assert_int_equal(wait.wanted, 2);
	(void)snprintf(
		words, sizeof(words),
		"task 11 waits at step 2 with 1 of 2 receives on QP %#x, whose peer is QP %#x",
		sluice_qp_number(wait.qp), sluice_qp_number(rig->peers[C].qp));
	assert_contains(wait.text, words);

	assert_ok(sluice_group_cancel(rig->group));
	expect_task(&rig->fixture, rig->group, 10, SLUICE_SUCCESS);
	assert_null(expect_task(&rig->fixture, rig->group, 11, SLUICE_FLUSHED).qp);
	expect_task(&rig->fixture, rig->group, 12, SLUICE_FLUSHED);
	peer_says(rig, C, "late");
	assert_stopped(rig, task);
	assert_string_equal((const char *)rig->memory + 8, "half");
}

static void a_member_that_was_never_connected_is_named(void **state)
{
	struct rig *rig = *state;
	struct sluice_task *task = new_task(rig->group);
	struct sluice_qp *qp;

	assert_ok(sluice_group_add_qp(rig->group, NULL, 0, &qp));
	step_recv(&rig->fixture, task, qp, 0, 8);
	assert_ok(sluice_task_post(task, 1));
	struct sluice_group_wait wait = await_wait(&rig->fixture, rig->group, 1, SLUICE_NO_STEP, 0);

	assert_contains(wait.text, "is not connected");
}

int test_failures(void)
{
	static const struct CMUnitTest tests[] = {
		RIG_TEST(a_failed_receive_fails_its_task_and_flushes_the_rest),
		RIG_TEST(a_failure_is_found_while_the_task_waits_for_another_member),
		RIG_TEST(a_member_that_is_put_in_error_fails_the_task),
		RIG_TEST(a_peer_that_is_gone_fails_the_task),
		RIG_TEST(a_stuck_task_is_seen_and_cancelled),
		RIG_TEST(a_member_that_was_never_connected_is_named),
	};

	return RIG_RUN("failures", tests);
}
