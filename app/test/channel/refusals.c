/* SPDX-License-Identifier: BSD-3-Clause */
/* What is refused, with its reason, and that nothing of a refused task is posted. */
#include "nodes.h"

enum { A, B, C };

static void assert_nothing_posted(const struct rig *rig)
{
	for (unsigned int i = 0; i < RIG_PEERS; i++) {
		assert_int_equal(sluice_qp_sends_posted(rig->members[i]), 0);
		assert_int_equal(sluice_qp_recvs_posted(rig->members[i]), 0);
	}
}

static void bad_groups_and_members(void **state)
{
	struct rig *rig = *state;
	struct sluice_pd *pd = rig->fixture.pd;
	struct sluice_group *group;
	struct sluice_qp *qp;
	struct {
		struct sluice_group_attr attr;
		uint32_t later;
	} newer = { .later = 1 };

#define GROUP(...) sluice_group_create(pd, &(struct sluice_group_attr){ __VA_ARGS__ }, &group)
	assert_refused(sluice_group_create(NULL, NULL, &group), EINVAL, "NULL");
	assert_refused(GROUP(.flags = 1), EOPNOTSUPP, "flags");
	assert_refused(GROUP(.depth = UINT32_MAX), EINVAL, "depth");
	assert_refused(GROUP(.share = 1000), EINVAL, "share");
	assert_refused(sluice_group_create_sized(pd, &newer.attr, sizeof(newer), &group),
		       EOPNOTSUPP, "newer library");
#define MEMBER(...) sluice_group_add_qp(rig->group, &(struct sluice_qp_attr){ __VA_ARGS__ }, 0, &qp)
	assert_refused(MEMBER(.send_cq = rig->fixture.a.cq), EINVAL, "its CQs");
	assert_refused(MEMBER(.transport = SLUICE_TRANSPORT_UD), EOPNOTSUPP, "reliable");
	assert_refused(MEMBER(.flags = SLUICE_QP_MANAGED_RECV), EOPNOTSUPP, "QP flags");
	assert_refused(MEMBER(.recv_depth = UINT32_MAX), EINVAL, "recv_depth");
	assert_refused(MEMBER(.address_index = 9), EINVAL, "no address");
	assert_refused(sluice_group_add_qp(rig->group, NULL, 2, &qp), EOPNOTSUPP, "flags");
	assert_ok(sluice_group_destroy(NULL));
	assert_ok(sluice_task_destroy(NULL));
}

/* Its messages would complete on a CQ that only the group polls, and no task would own them. */
static void a_member_takes_no_srq(void **state)
{
	struct rig *rig = *state;
	struct sluice_qp_attr attr = { 0 };
	struct sluice_qp *qp;

	assert_ok(sluice_srq_create(rig->fixture.pd, NULL, &attr.srq));
	assert_refused(sluice_group_add_qp(rig->group, &attr, SLUICE_MEMBER_EARLY_RECV, &qp),
		       EINVAL, "leave srq NULL");
	assert_ok(sluice_srq_destroy(attr.srq));
}

static void a_step_names_only_a_member(void **state)
{
	struct rig *rig = *state;
	struct sluice_task *task = new_task(rig->group);
	struct sluice_group *other;
	struct sluice_qp *stranger;

	assert_refused(step_send(&rig->fixture, task, rig->peers[A].qp, 0, 8), EINVAL,
		       "not managed");
	assert_refused(sluice_task_wait_recvs(task, rig->peers[A].qp, 1), EINVAL, "an ordinary QP");
	assert_refused(step_recv(&rig->fixture, task, NULL, 0, 8), EINVAL, "needs a QP");
	assert_ok(sluice_group_create(rig->fixture.pd, NULL, &other));
	assert_ok(sluice_group_add_qp(other, NULL, 0, &stranger));
	assert_refused(step_recv(&rig->fixture, task, stranger, 0, 8), EINVAL, "not a member");
	assert_ok(sluice_group_destroy(other));
}

static void a_member_of_another_device(void **state)
{
	struct rig *rig = *state;
	struct sluice_device *device;
	struct sluice_pd *pd;
	struct sluice_group *other;
	struct sluice_qp *stranger;

	assert_ok(sluice_device_open("soft", &device));
	assert_ok(sluice_pd_create(device, &pd));
	assert_ok(sluice_group_create(pd, NULL, &other));
	assert_ok(sluice_group_add_qp(other, NULL, 0, &stranger));
	assert_refused(step_recv(&rig->fixture, new_task(rig->group), stranger, 0, 8), EXDEV,
		       "another device");
	assert_refused(sluice_qp_destroy(stranger), EBUSY, "sluice_group_destroy");
	assert_refused(sluice_pd_destroy(pd), EBUSY, "QP");
	assert_ok(sluice_group_destroy(other));
	assert_ok(sluice_pd_destroy(pd));
	assert_ok(sluice_device_close(device));
}

static void a_wait_that_could_never_end_spoils_the_task(void **state)
{
	struct rig *rig = *state;
	struct sluice_task *task = new_task(rig->group);

	assert_refused(sluice_task_post(task, 0), EINVAL, "no steps");
	step_recv(&rig->fixture, task, rig->members[A], 0, 8);
	step_recv(&rig->fixture, task, rig->members[A], 8, 8);
	assert_int_equal(sluice_task_wait_recvs(task, rig->members[A], 1), 2);
	assert_refused(sluice_task_wait_recvs(task, rig->members[A], 2), EINVAL, "leave 1 to wait");
	assert_refused(sluice_task_wait_sends(task, rig->members[A], 1), EINVAL, "leave 0 to wait");
	assert_refused(sluice_task_wait_recvs(task, rig->members[A], 0), EINVAL, "1 or more");
	step_send(&rig->fixture, task, rig->members[B], 0, 8);
	assert_refused(sluice_task_post(task, 0), EINVAL, "leave 1 to wait");
	assert_nothing_posted(rig);
}

static void bad_requests(void **state)
{
	struct rig *rig = *state;
	struct sluice_task *task = new_task(rig->group);
	struct sluice_qp *qp = rig->members[B];
	struct sluice_sge sges[2] = { end_sge(&rig->fixture.a, 4, 4),
				      end_sge(&rig->fixture.a, 100, 100) };

#define SEND(...) sluice_task_send(task, qp, &(struct sluice_send){ __VA_ARGS__ })
	assert_refused(sluice_task_send(task, qp, NULL), EINVAL, "NULL");
	assert_refused(SEND(.opcode = 99), EOPNOTSUPP, "opcode");
	assert_refused(SEND(.flags = 0x4000), EOPNOTSUPP, "flag");
	assert_refused(SEND(.opcode = SLUICE_OP_WAIT), EINVAL, "sluice_task_wait_recvs");
	assert_refused(SEND(.sge_count = 1), EINVAL, "no list");
	assert_refused(SEND(.sges = sges, .sge_count = 2), E2BIG, "send_sges");
	assert_refused(SEND(.opcode = SLUICE_OP_FETCH_ADD, .sges = sges, .sge_count = 1), EINVAL,
		       "do not suit");
	assert_refused(SEND(.flags = SLUICE_SEND_INLINE, .sges = sges + 1, .sge_count = 1),
		       EMSGSIZE, "inline_bytes");
	assert_refused(
		sluice_task_recv(task, qp, &(struct sluice_recv){ .sges = sges, .sge_count = 2 }),
		E2BIG, "recv_sges");
	assert_int_equal(step_recv(&rig->fixture, task, rig->members[A], 0, 4), 0);
	assert_int_equal(SEND(.flags = SLUICE_SEND_INLINE, .sges = sges, .sge_count = 1), 1);
	assert_int_equal(step_recv(&rig->fixture, task, rig->members[A], 7, 1), 2);
	assert_refused(SEND(.flags = SLUICE_SEND_INLINE, .sges = sges, .sge_count = 1), EINVAL,
		       "before step 2 has filled");
}

static void a_task_waits_for_its_members_to_be_connected(void **state)
{
	struct rig *rig = *state;
	struct sluice_endpoint itself;
	struct sluice_qp *late;

	assert_ok(sluice_group_add_qp(rig->group, NULL, 0, &late));
	struct sluice_task *task =
		relay_task(&rig->fixture, rig->group, rig->members[A], late, 0, 8);

	assert_refused(sluice_task_post(task, 0), ENOTCONN, "step 2");
	assert_nothing_posted(rig);
	assert_ok(sluice_qp_endpoint(late, &itself));
	assert_ok(sluice_qp_connect(late, &itself, &patient));
	assert_ok(sluice_task_post(task, 0));
	assert_refused(step_recv(&rig->fixture, task, late, 0, 8), EBUSY, "fixed");
	assert_refused(sluice_task_destroy(task), EBUSY, "in flight");
	assert_ok(sluice_task_post(task, 1));
}

static void a_full_group_or_member_takes_no_part_of_a_task(void **state)
{
	static const struct {
		struct sluice_group_attr group;
		struct sluice_qp_attr member;
	} limits[] = { { .group.depth = 8 },
		       { .member.send_depth = 2 },
		       { .member.recv_depth = 2 } };
	struct rig *rig = *state;

	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		rig_remake(rig, &limits[i].group, &limits[i].member, 0);
		struct sluice_task *task = relay_task(&rig->fixture, rig->group, rig->members[A],
						      rig->members[B], 0, 8);

		assert_ok(sluice_task_post(task, 0));
		for (uint64_t id = 1; id < 6; id++) {
			assert_ok(sluice_task_post(task, id));
			assert_int_equal(sluice_task_post(task, 99), -ENOSPC);
			assert_int_equal(sluice_qp_recvs_posted(rig->members[A]), id + 1);
			post_receive(&rig->peers[B], 0, 0, 8);
			peer_says(rig, A, "go");
			expect_task(&rig->fixture, rig->group, id - 1, SLUICE_SUCCESS);
		}
	}
}

static void a_task_that_could_never_fit(void **state)
{
	struct rig *rig = *state;

	rig_remake(rig, &(struct sluice_group_attr){ .depth = 2 },
		   &(struct sluice_qp_attr){ .send_depth = 1 }, 0);
	struct sluice_task *task = new_task(rig->group);

	assert_int_equal(step_send(&rig->fixture, task, rig->members[A], 0, 8), 0);
	assert_refused(step_send(&rig->fixture, task, rig->members[A], 0, 8), E2BIG, "send_depth");
	assert_int_equal(step_send(&rig->fixture, task, rig->members[B], 0, 8), 1);
	assert_refused(step_send(&rig->fixture, task, rig->members[C], 0, 8), E2BIG,
		       "group's depth");
}

static void a_post_behind_the_groups_back_is_noticed(void **state)
{
	struct rig *rig = *state;
	struct sluice_task *task =
		relay_task(&rig->fixture, rig->group, rig->members[A], rig->members[B], 0, 8);

	post_one(rig->members[B], (struct sluice_send){ .opcode = SLUICE_OP_SEND });
	assert_refused(sluice_task_post(task, 0), EPROTO, "outside its group");
	assert_int_equal(sluice_qp_recvs_posted(rig->members[A]), 0);
}

int test_refusals(void)
{
	static const struct CMUnitTest tests[] = {
		RIG_TEST(bad_groups_and_members),
		RIG_TEST(a_member_takes_no_srq),
		RIG_TEST(a_step_names_only_a_member),
		RIG_TEST(a_member_of_another_device),
		RIG_TEST(a_wait_that_could_never_end_spoils_the_task),
		RIG_TEST(bad_requests),
		RIG_TEST(a_task_waits_for_its_members_to_be_connected),
		RIG_TEST(a_full_group_or_member_takes_no_part_of_a_task),
		RIG_TEST(a_task_that_could_never_fit),
		RIG_TEST(a_post_behind_the_groups_back_is_noticed),
	};

	return RIG_RUN("refusals", tests);
}
