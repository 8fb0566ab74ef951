/* SPDX-License-Identifier: BSD-3-Clause */
/* Tasks that succeed. */
#include "nodes.h"

enum { A, B, C };
#define TEXT 32

/* test_channel.py reads this case's capture, and knows its words. */
static void sends_leave_after_two_receives(void **state)
{
	struct rig *rig = *state;
	const struct fixture *fixture = &rig->fixture;
	struct sluice_task *task = new_task(rig->group);

	(void)snprintf((char *)rig->memory + 100, TEXT, "onward to B");
	(void)snprintf((char *)rig->memory + 200, TEXT, "onward to C");
	(void)snprintf((char *)rig->memory + 300, TEXT, "back to A");
	step_recv(fixture, task, rig->members[A], 0, TEXT);
	step_recv(fixture, task, rig->members[A], TEXT, TEXT);
	sluice_task_wait_recvs(task, rig->members[A], 2);
	step_send(fixture, task, rig->members[B], 100, TEXT);
	step_send(fixture, task, rig->members[C], 200, TEXT);
	sluice_task_wait_sends(task, rig->members[C], 1);
	step_send(fixture, task, rig->members[A], 300, TEXT);
	for (uint64_t id = 0; id < 3; id++)
		assert_ok(sluice_task_post(task, id));
	for (uint64_t id = 0; id < 3; id++) {
		post_receive(&rig->peers[A], 0, 0, TEXT);
		post_receive(&rig->peers[B], 0, 0, TEXT);
		peer_says(rig, A, "first");
		await_wait(fixture, rig->group, id, 2, 1);
		expect_no_completion(fixture, rig->peers[B].cq);
		peer_says(rig, A, "second");
		peer_hears(rig, B, "onward to B");
		/* C has no receive yet, so the send to it cannot complete. */
		expect_no_completion(fixture, rig->peers[A].cq);
		post_receive(&rig->peers[C], 0, 0, TEXT);
		peer_hears(rig, C, "onward to C");
		peer_hears(rig, A, "back to A");
		assert_ptr_equal(expect_task(fixture, rig->group, id, SLUICE_SUCCESS).task, task);
	}
	expect_no_task(fixture, rig->group);
}

/* One buffer serves every post, since a receive is opened only when its step is reached. */
static void a_buffer_is_not_overwritten_while_it_is_in_use(void **state)
{
	static const char *const words[] = { "one", "two", "three" };
	struct rig *rig = *state;
	struct sluice_task *task =
		relay_task(&rig->fixture, rig->group, rig->members[A], rig->members[B], 0, TEXT);

	for (unsigned int i = 0; i < COUNT_OF(words); i++) {
		assert_ok(sluice_task_post(task, i));
		peer_says(rig, A, words[i]);
	}
	for (unsigned int i = 0; i < COUNT_OF(words); i++) {
		await_wait(&rig->fixture, rig->group, i, SLUICE_NO_STEP, 0);
		fixture_idle(&rig->fixture, 2);
		post_receive(&rig->peers[B], 0, 0, TEXT);
		peer_hears(rig, B, words[i]);
		expect_task(&rig->fixture, rig->group, i, SLUICE_SUCCESS);
	}
}

static void an_early_receive_does_not_wait_for_its_step(void **state)
{
	struct rig *rig = *state;

	for (uint32_t flags = 0; flags <= SLUICE_MEMBER_EARLY_RECV; flags++) {
		rig_remake(rig, NULL, NULL, flags);
		struct sluice_task *task = new_task(rig->group);

		step_recv(&rig->fixture, task, rig->members[A], 0, TEXT);
		sluice_task_wait_recvs(task, rig->members[A], 1);
		step_recv(&rig->fixture, task, rig->members[B], TEXT, TEXT);
		assert_ok(sluice_task_post(task, 1));
		post_one(rig->peers[B].qp, (struct sluice_send){ .opcode = SLUICE_OP_SEND,
								 .flags = SLUICE_SEND_SIGNALED });
		if (flags != 0)
			expect_completion(&rig->fixture, rig->peers[B].cq, 0, SLUICE_SUCCESS);
		else
			expect_no_completion(&rig->fixture, rig->peers[B].cq);
		expect_no_task(&rig->fixture, rig->group);
		peer_says(rig, A, "go");
		expect_task(&rig->fixture, rig->group, 1, SLUICE_SUCCESS);
	}
}

static void results_are_those_of_the_post_last_polled(void **state)
{
	struct rig *rig = *state;
	struct sluice_task *task = new_task(rig->group);
	int step = step_recv(&rig->fixture, task, rig->members[A], 64, TEXT);
	struct sluice_completion result;

	assert_refused(sluice_task_result(task, step, &result), ENODATA, "poll a post");
	for (uint32_t i = 1; i <= 3; i++) {
		struct sluice_sge sge = end_sge(&rig->peers[A], 0, i);

		assert_ok(sluice_task_post(task, i));
		post_one(rig->peers[A].qp, (struct sluice_send){ .opcode = SLUICE_OP_SEND_IMM,
								 .imm = 100 + i,
								 .sges = &sge,
								 .sge_count = 1 });
	}
	for (uint32_t i = 1; i <= 3; i++) {
		expect_task(&rig->fixture, rig->group, i, SLUICE_SUCCESS);
		assert_ok(sluice_task_result(task, step, &result));
		assert_int_equal(result.id, 64);
		assert_ptr_equal(result.qp, rig->members[A]);
		assert_int_equal(result.length, i);
		assert_int_equal(result.imm, 100 + i);
	}
	assert_refused(sluice_task_result(task, 1, &result), EINVAL, "no send or receive");
}

static void step_remote(struct rig *rig, struct sluice_task *task, unsigned int peer,
			struct sluice_send request, size_t offset, uint32_t length)
{
	struct sluice_sge sge = end_sge(&rig->fixture.a, offset, length);

	request.sges = &sge;
	request.sge_count = 1;
	request.remote_address = (uintptr_t)rig->peers[peer].memory + offset;
	request.rkey = sluice_mr_rkey(rig->peers[peer].mr);
	assert_true(sluice_task_send(task, rig->members[peer], &request) >= 0);
}

static void what_is_fetched_from_one_peer_is_written_to_another(void **state)
{
	enum { COUNTER = 0, BLOCK = 4096, BLOCK_BYTES = 70001 };
	struct rig *rig = *state;
	struct sluice_task *task = new_task(rig->group);
	const struct sluice_send write = { .opcode = SLUICE_OP_WRITE };

	fill_pattern(rig->peers[A].memory + BLOCK, BLOCK_BYTES, 1);
	step_remote(rig, task, A, (struct sluice_send){ .opcode = SLUICE_OP_READ }, BLOCK,
		    BLOCK_BYTES);
	step_remote(rig, task, A,
		    (struct sluice_send){ .opcode = SLUICE_OP_FETCH_ADD, .swap_or_add = 5 },
		    COUNTER, 8);
	sluice_task_wait_sends(task, rig->members[A], 1);
	step_remote(rig, task, B, write, BLOCK, BLOCK_BYTES);
	sluice_task_wait_sends(task, rig->members[A], 1);
	step_remote(rig, task, C, write, COUNTER, 8);
	for (uint64_t id = 0; id < 2; id++)
		assert_ok(sluice_task_post(task, id));
	for (uint64_t id = 0; id < 2; id++)
		expect_task(&rig->fixture, rig->group, id, SLUICE_SUCCESS);
	assert_memory_equal(rig->peers[B].memory + BLOCK, rig->peers[A].memory + BLOCK,
			    BLOCK_BYTES);
	assert_int_equal(*(uint64_t *)rig->peers[A].memory, 10);
	assert_memory_equal(rig->peers[C].memory, rig->memory, 8);
	assert_false(is_zero(rig->peers[C].memory, 8));
}

/* The device counts such a queue in blocks, of which these requests take several. */
static void long_inline_requests_are_released_one_by_one(void **state)
{
	enum { LENGTH = 200 };
	struct rig *rig = *state;
	struct sluice_qp_attr attr = { .inline_bytes = LENGTH, .send_depth = 4 };
	struct sluice_qp *qp;

	if ((rig->fixture.attr.capabilities & SLUICE_CAP_SOFTWARE) == 0) {
		assert_true(sluice_group_add_qp(rig->group, &attr, 0, &qp) < 0);
		assert_contains(sluice_last_error(), "inline");
		return;
	}
	rig_remake(rig, NULL, &attr, 0);
	struct sluice_task *task = new_task(rig->group);
	struct sluice_send write = { .opcode = SLUICE_OP_WRITE, .flags = SLUICE_SEND_INLINE };

	step_remote(rig, task, B, write, 0, LENGTH);
	step_recv(&rig->fixture, task, rig->members[A], 4096, TEXT);
	sluice_task_wait_sends(task, rig->members[B], 1);
	sluice_task_wait_recvs(task, rig->members[A], 1);
	step_remote(rig, task, B, write, LENGTH, LENGTH);
	for (uint32_t i = 0; i < 10; i++) {
		fill_pattern(rig->memory, 2 * (size_t)LENGTH, i);
		memset(rig->peers[B].memory, 0, 2 * (size_t)LENGTH);
		assert_ok(sluice_task_post(task, i));
		await_wait(&rig->fixture, rig->group, i, 3, 0);
		assert_true(is_zero(rig->peers[B].memory + LENGTH, LENGTH));
		peer_says(rig, A, "go");
		expect_task(&rig->fixture, rig->group, i, SLUICE_SUCCESS);
		assert_memory_equal(rig->peers[B].memory, rig->memory, 2 * (size_t)LENGTH);
	}
}

static void a_flush_is_a_step_where_the_device_has_it(void **state)
{
	struct rig *rig = *state;
	struct sluice_task *task = new_task(rig->group);
	struct sluice_send flush = { .opcode = SLUICE_OP_FLUSH,
				     .flush = { 8, SLUICE_PLACEMENT_VISIBILITY },
				     .remote_address = (uintptr_t)rig->peers[A].memory };
	struct sluice_qp_params rights = { .mask = SLUICE_QP_PARAM_ACCESS,
					   .access = SLUICE_ACCESS_FLUSH_VISIBILITY };
	struct sluice_completion result;
	struct sluice_mr *mr;

	if ((rig->fixture.attr.capabilities & SLUICE_CAP_FLUSH_VISIBILITY) == 0) {
		assert_refused(sluice_task_send(task, rig->members[A], &flush), EOPNOTSUPP,
			       "lacks");
		return;
	}
	assert_ok(sluice_qp_modify(rig->peers[A].qp, SLUICE_QP_RTS, &rights));
	assert_ok(sluice_mr_register(rig->fixture.pd, rig->peers[A].memory, 8, rights.access, &mr));
	flush.rkey = sluice_mr_rkey(mr);
	assert_int_equal(sluice_task_send(task, rig->members[A], &flush), 0);
	assert_ok(sluice_task_post(task, 1));
	expect_task(&rig->fixture, rig->group, 1, SLUICE_SUCCESS);
	assert_ok(sluice_task_result(task, 0, &result));
	assert_int_equal(result.opcode, SLUICE_OP_FLUSH);
	assert_ok(sluice_mr_deregister(mr));
}

/* The device refuses a wait or an enable that crosses from one share's UAR to another's. */
static void each_group_keeps_to_its_share(void **state)
{
	struct sluice_task_completion done[4];
	struct sluice_group *groups[2];
	struct sluice_qp *qps[2];
	struct fixture fixture;

	(void)state;
	fixture_needs_inproc_device();
	fixture_open(&fixture, "shares=2");
	end_create(&fixture, &fixture.a, NULL, NULL);
	for (uint32_t share = 0; share < 2; share++)
		assert_ok(sluice_group_create(
			fixture.pd, &(struct sluice_group_attr){ .share = share }, &groups[share]));
	link_groups(groups, (uint32_t[2]){ 0 }, &patient, qps);
	assert_int_equal(sluice_qp_share(qps[1]), 1);
	struct sluice_task *ask = new_task(groups[0]);
	struct sluice_task *echo = relay_task(&fixture, groups[1], qps[1], qps[1], 100, TEXT);

	fill_pattern(fixture.a.memory, TEXT, 1);
	step_recv(&fixture, ask, qps[0], 200, TEXT);
	step_send(&fixture, ask, qps[0], 0, TEXT);
	for (uint64_t id = 0; id < 4; id++)
		assert_ok(sluice_task_post(echo, id) | sluice_task_post(ask, id));
	for (uint64_t id = 0; id < 4; id++)
		expect_task(&fixture, groups[0], id, SLUICE_SUCCESS);
	assert_memory_equal(fixture.a.memory + 200, fixture.a.memory, TEXT);
	/* The first three echoes had ended before the last began, so one poll has them. */
	assert_int_equal(sluice_group_poll(groups[1], done, 3), 3);
	assert_int_equal(done[2].id, 2);
	expect_task(&fixture, groups[1], 3, SLUICE_SUCCESS);
	assert_ok(sluice_group_destroy(groups[0]) | sluice_group_destroy(groups[1]));
	fixture_close(&fixture);
}

static void a_waiting_group_holds_up_no_other_qp(void **state)
{
	struct rig *rig = *state;
	struct fixture *fixture = &rig->fixture;
	struct sluice_group *others[2];
	struct sluice_qp *qps[2];
	struct sluice_task *tasks[2];

	rig_remake(rig, NULL, &(struct sluice_qp_attr){ .access = SLUICE_ACCESS_REMOTE_WRITE }, 0);
	assert_ok(sluice_task_post(
		relay_task(fixture, rig->group, rig->members[A], rig->members[B], 0, TEXT), 7));
	for (unsigned int side = 0; side < 2; side++) {
		assert_ok(sluice_group_create(fixture->pd, NULL, &others[side]));
		tasks[side] = new_task(others[side]);
	}
	link_groups(others, (uint32_t[2]){ 0 }, &patient, qps);
	step_recv(fixture, tasks[0], qps[0], 100, TEXT);
	step_send(fixture, tasks[1], qps[1], 200, TEXT);
	for (unsigned int side = 0; side < 2; side++)
		assert_ok(sluice_task_post(tasks[side], side));
	for (unsigned int side = 0; side < 2; side++)
		expect_task(fixture, others[side], side, SLUICE_SUCCESS);
	for (unsigned int side = 0; side < 2; side++)
		assert_ok(sluice_group_destroy(others[side]));
	/* Even a member whose send is held back still answers its peer. */
	post_one(rig->peers[B].qp,
		 (struct sluice_send){ .opcode = SLUICE_OP_WRITE, .flags = SLUICE_SEND_SIGNALED });
	expect_completion(fixture, rig->peers[B].cq, 0, SLUICE_SUCCESS);
	await_wait(fixture, rig->group, 7, 1, 0);
}

/* The master takes three orders for each post, so its counter wraps too. */
static void a_relay_runs_on_across_the_wrap_of_every_queue(void **state)
{
	enum { BATCH = 64, MESSAGES = 1032 * BATCH };
	struct rig *rig = *state;
	const struct fixture *fixture = &rig->fixture;
	struct sluice_task *tasks[BATCH];

	fixture_needs_inproc_device();
	rig_remake(rig, NULL, NULL, SLUICE_MEMBER_EARLY_RECV);
	uint64_t *sent = (uint64_t *)rig->peers[A].memory;
	const uint64_t *heard = (uint64_t *)rig->peers[B].memory;

	for (size_t i = 0; i < BATCH; i++)
		tasks[i] =
			relay_task(fixture, rig->group, rig->members[A], rig->members[B], 8 * i, 8);
	for (uint64_t first = 1; first < MESSAGES; first += BATCH) {
		for (size_t i = 0; i < BATCH; i++) {
			assert_ok(sluice_task_post(tasks[i], first + i));
			post_receive(&rig->peers[B], i, 8 * i, 8);
		}
		for (size_t i = 0; i < BATCH; i++) {
			struct sluice_sge sge = end_sge(&rig->peers[A], 8 * i, 8);

			sent[i] = first + i;
			post_one(rig->peers[A].qp,
				 (struct sluice_send){ .opcode = SLUICE_OP_SEND,
						       .flags = SLUICE_SEND_SIGNALED,
						       .sges = &sge,
						       .sge_count = 1 });
			expect_task(fixture, rig->group, first + i, SLUICE_SUCCESS);
			expect_completion(fixture, rig->peers[A].cq, 0, SLUICE_SUCCESS);
			expect_completion(fixture, rig->peers[B].cq, i, SLUICE_SUCCESS);
			assert_int_equal(heard[i], first + i);
		}
	}
}

int test_tasks(void)
{
	static const struct CMUnitTest tests[] = {
		RIG_TEST(sends_leave_after_two_receives),
		RIG_TEST(a_buffer_is_not_overwritten_while_it_is_in_use),
		RIG_TEST(an_early_receive_does_not_wait_for_its_step),
		RIG_TEST(results_are_those_of_the_post_last_polled),
		RIG_TEST(what_is_fetched_from_one_peer_is_written_to_another),
		RIG_TEST(long_inline_requests_are_released_one_by_one),
		RIG_TEST(a_flush_is_a_step_where_the_device_has_it),
		cmocka_unit_test(each_group_keeps_to_its_share),
		RIG_TEST(a_waiting_group_holds_up_no_other_qp),
		RIG_TEST(a_relay_runs_on_across_the_wrap_of_every_queue),
	};

	return RIG_RUN("tasks", tests);
}
