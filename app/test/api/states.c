/* SPDX-License-Identifier: BSD-3-Clause */
/* Connecting, and the state machine beneath it. */
#include "topics.h"

static const struct sluice_send empty_write = { .id = 9,
						.opcode = SLUICE_OP_WRITE,
						.flags = SLUICE_SEND_SIGNALED };

static void reset_both(struct fixture *f)
{
	assert_ok(sluice_qp_modify(f->a.qp, SLUICE_QP_RESET, NULL));
	assert_ok(sluice_qp_modify(f->b.qp, SLUICE_QP_RESET, NULL));
}

static void the_states_can_be_walked_by_hand(void **state)
{
	struct fixture *f = *state;
	struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_REMOTE };
	struct sluice_recv receive = { 0 };
	struct sluice_endpoint of_b;

	reset_both(f);
	assert_int_equal(sluice_qp_query(f->b.qp, NULL, NULL), SLUICE_QP_RESET);
	assert_int_equal(sluice_post_recv(f->b.qp, &receive, 1), -ENOTCONN);
	assert_ok(sluice_qp_endpoint(f->a.qp, &params.remote));
	assert_ok(sluice_qp_endpoint(f->b.qp, &of_b));
	assert_refused(sluice_qp_modify(f->b.qp, SLUICE_QP_RTR, &params), EINVAL, "RESET to RTR");
	assert_ok(sluice_qp_modify(f->b.qp, SLUICE_QP_INIT, NULL));
	assert_refused(sluice_qp_modify(f->b.qp, SLUICE_QP_INIT, &params), EINVAL, "does not take");
	assert_ok(sluice_qp_modify(f->b.qp, SLUICE_QP_INIT, NULL));
	assert_refused(sluice_qp_modify(f->b.qp, SLUICE_QP_RTR, NULL), EINVAL, "needs the peer");
	assert_ok(sluice_qp_modify(f->b.qp, SLUICE_QP_RTR, &params));
	assert_int_equal(sluice_qp_query(f->b.qp, NULL, NULL), SLUICE_QP_RTR);
	assert_int_equal(sluice_post_send(f->b.qp, &empty_write, 1), -ENOTCONN);

	assert_ok(sluice_qp_connect(f->a.qp, &of_b, NULL));
	post_one(f->a.qp, empty_write);
	expect_completion(f, f->a.cq, empty_write.id, SLUICE_SUCCESS);
	assert_ptr_equal(await_event(f, SLUICE_EVENT_QP_ESTABLISHED).context, &f->b);
	assert_ok(sluice_qp_modify(f->b.qp, SLUICE_QP_RTS, NULL));
	post_one(f->b.qp, empty_write);
	expect_completion(f, f->b.cq, empty_write.id, SLUICE_SUCCESS);
	assert_refused(sluice_qp_connect(f->a.qp, &of_b, NULL), EISCONN, "RESET");
}

static void error_flushes_what_was_and_is_posted(void **state)
{
	struct fixture *f = *state;

	post_receive(&f->a, 1, 0, 8);
	post_receive(&f->a, 2, 0, 8);
	assert_ok(sluice_qp_modify(f->a.qp, SLUICE_QP_ERROR, NULL));
	expect_completion(f, f->a.cq, 1, SLUICE_FLUSHED);
	expect_completion(f, f->a.cq, 2, SLUICE_FLUSHED);
	post_one(f->a.qp, empty_write);
	expect_completion(f, f->a.cq, empty_write.id, SLUICE_FLUSHED);
}

static void reset_drops_everything_and_the_qp_connects_again(void **state)
{
	struct fixture *f = *state;
	struct sluice_sge sge = end_sge(&f->a, 0, 8);

	post_receive(&f->b, 1, 0, 8);
	post_receive(&f->b, 2, 0, 8);
	post_one(f->a.qp, fixture_request(f, SLUICE_OP_SEND, 3, &sge));
	expect_completion(f, f->a.cq, 3, SLUICE_SUCCESS);
	reset_both(f);
	expect_no_completion(f, f->b.cq);
	qps_connect(f->a.qp, f->b.qp, NULL);
	post_receive(&f->b, 4, 0, 8);
	post_one(f->a.qp, fixture_request(f, SLUICE_OP_SEND, 5, &sge));
	expect_completion(f, f->b.cq, 4, SLUICE_SUCCESS);
	expect_completion(f, f->a.cq, 5, SLUICE_SUCCESS);
}

static void connect_settles_on_what_both_ends_can_do(void **state)
{
	struct fixture *f = *state;
	struct sluice_endpoint ours;
	struct sluice_endpoint theirs;
	struct sluice_qp_params params;

	reset_both(f);
	assert_ok(sluice_qp_endpoint(f->a.qp, &ours));
	assert_ok(sluice_qp_endpoint(f->b.qp, &theirs));
	theirs.mtu = 512;
	theirs.responder_depth = 3;
	assert_ok(sluice_qp_connect(f->a.qp, &theirs, NULL));
	assert_int_equal(sluice_qp_query(f->a.qp, NULL, &params), SLUICE_QP_RTS);
	assert_int_equal(params.mtu, 512);
	assert_int_equal(params.initiator_depth, 2);
	assert_int_equal(params.send_psn, ours.psn);
	assert_int_equal(params.remote.qpn, sluice_qp_number(f->b.qp));
	assert_int_equal(params.ack_timeout, 20);
}

static void a_refused_connect_leaves_the_qp_as_it_was(void **state)
{
	struct fixture *f = *state;
	struct sluice_endpoint peer;

	reset_both(f);
	assert_ok(sluice_qp_endpoint(f->b.qp, &peer));
#define REFUSED(error, words, ...) \
	assert_refused( \
		sluice_qp_connect(f->a.qp, &peer, &(struct sluice_qp_params){ __VA_ARGS__ }), \
		error, words)
	REFUSED(EOPNOTSUPP, "mask", .mask = 1u << 30);
	REFUSED(EINVAL, "MTU is 1500", .mask = SLUICE_QP_PARAM_MTU, .mtu = 1500);
	REFUSED(EINVAL, "retries is 8", .mask = SLUICE_QP_PARAM_RETRIES, .retries = 8);
	REFUSED(EINVAL, "send_psn", .mask = SLUICE_QP_PARAM_SEND_PSN, .send_psn = 1u << 24);
	peer.mtu = 256;
	REFUSED(EINVAL, "the peer can use", .mask = SLUICE_QP_PARAM_MTU, .mtu = 512);
	assert_ok(sluice_gid_parse("192.0.2.9", &peer.gid));
	REFUSED(EINVAL, "same IP version", 0);
	peer = (struct sluice_endpoint){ 0 };
	REFUSED(EINVAL, "unicast", 0);
#undef REFUSED
	assert_int_equal(sluice_qp_query(f->a.qp, NULL, NULL), SLUICE_QP_RESET);
}

static void the_address_can_be_chosen_when_connecting(void **state)
{
	struct fixture *f = *state;
	int index = sluice_address_add(f->device, "192.0.2.77");
	struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_ADDRESS_INDEX,
					   .address_index = index + 1 };
	struct sluice_endpoint of_a, of_b;

	reset_both(f);
	assert_ok(sluice_qp_endpoint(f->a.qp, &of_a));
	assert_ok(sluice_qp_endpoint(f->b.qp, &of_b));
	assert_ok(sluice_address_gid(f->device, index, &of_a.gid));
	of_b.gid = of_a.gid;
	assert_refused(sluice_qp_connect(f->a.qp, &of_b, &params), EINVAL, "address");
	params.address_index = index;
	assert_ok(sluice_qp_connect(f->a.qp, &of_b, &params));
	assert_ok(sluice_qp_connect(f->b.qp, &of_a, &params));
	post_one(f->a.qp, empty_write);
	expect_completion(f, f->a.cq, empty_write.id, SLUICE_SUCCESS);
	assert_int_equal(sluice_address_remove(f->device, index), -EBUSY);
	fixture_pair(f, NULL, NULL, NULL);
	assert_ok(sluice_address_remove(f->device, index));
}

int test_states(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(the_states_can_be_walked_by_hand),
		FIXTURE_TEST(error_flushes_what_was_and_is_posted),
		FIXTURE_TEST(reset_drops_everything_and_the_qp_connects_again),
		FIXTURE_TEST(connect_settles_on_what_both_ends_can_do),
		FIXTURE_TEST(a_refused_connect_leaves_the_qp_as_it_was),
		FIXTURE_TEST(the_address_can_be_chosen_when_connecting),
	};

	return FIXTURE_RUN("states", tests);
}
