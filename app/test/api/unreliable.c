/* SPDX-License-Identifier: BSD-3-Clause */
/* UC. */
#include "topics.h"

static void make_pair(struct fixture *f)
{
	fixture_needs(f, SLUICE_CAP_UC);
	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UC },
		     &(struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_MTU, .mtu = 256 });
}

static void sends_and_writes_of_many_packets_arrive(void **state)
{
	static const uint8_t opcodes[] = { SLUICE_OP_SEND, SLUICE_OP_SEND_IMM,
					   SLUICE_OP_WRITE_IMM };
	struct fixture *f = *state;

	make_pair(f);
	fill_pattern(f->a.memory, 8192, 5);
	struct sluice_sge sge = end_sge(&f->a, 6144, 2048);

	post_one(f->a.qp, fixture_request(f, SLUICE_OP_WRITE, 9, &sge));
	expect_completion(f, f->a.cq, 9, SLUICE_SUCCESS);
	for (size_t i = 0; i < COUNT_OF(opcodes); i++) {
		sge = end_sge(&f->a, i * 2048, 2048);
		post_receive(&f->b, i, i * 2048, 2048);
		post_one(f->a.qp, fixture_request(f, opcodes[i], i, &sge));
		expect_completion(f, f->a.cq, i, SLUICE_SUCCESS);
		assert_int_equal(expect_completion(f, f->b.cq, i, SLUICE_SUCCESS).length, 2048);
	}
	assert_memory_equal(f->b.memory, f->a.memory, 8192);
}

static void a_refused_message_is_lost_and_the_next_arrives(void **state)
{
	struct fixture *f = *state;

	make_pair(f);
	fill_pattern(f->a.memory, 2000, 6);
	struct sluice_sge sge = end_sge(&f->a, 1000, 1000);
	struct sluice_send write = fixture_request(f, SLUICE_OP_WRITE, 2, &sge);

	write.rkey ^= 1;
	post_one(f->a.qp, fixture_request(f, SLUICE_OP_SEND, 1, &sge));
	post_one(f->a.qp, write);
	expect_completion(f, f->a.cq, 1, SLUICE_SUCCESS);
	expect_completion(f, f->a.cq, 2, SLUICE_SUCCESS);
	expect_no_completion(f, f->b.cq);
	post_receive(&f->b, 3, 0, 1000);
	sge = end_sge(&f->a, 0, 600);
	post_one(f->a.qp, fixture_request(f, SLUICE_OP_SEND, 3, &sge));
	assert_int_equal(expect_completion(f, f->b.cq, 3, SLUICE_SUCCESS).length, 600);
	assert_memory_equal(f->b.memory, f->a.memory, 600);
	assert_true(is_zero(f->b.memory + 600, 1400));
}

static void what_needs_an_answer_is_refused(void **state)
{
	static const uint8_t opcodes[] = { SLUICE_OP_READ, SLUICE_OP_FETCH_ADD, SLUICE_OP_FLUSH,
					   SLUICE_OP_ATOMIC_WRITE };
	struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_RNR_TIMER };
	struct fixture *f = *state;

	make_pair(f);
	struct sluice_sge sge = end_sge(&f->a, 0, 8);

	for (size_t i = 0; i < COUNT_OF(opcodes); i++) {
		struct sluice_send request = fixture_request(f, opcodes[i], 0, &sge);

		assert_int_equal(sluice_post_send(f->a.qp, &request, 1), -EOPNOTSUPP);
	}
	assert_refused(sluice_qp_modify(f->a.qp, SLUICE_QP_RTS, &params), EINVAL, "transport");
	assert_int_equal(sluice_qp_query(f->a.qp, NULL, &params), SLUICE_QP_RTS);
	assert_int_equal(params.access, SLUICE_ACCESS_REMOTE_WRITE);
}

static void a_failed_send_stops_only_sends_and_only_until_rts(void **state)
{
	struct fixture *f = *state;

	make_pair(f);
	struct sluice_sge good = end_sge(&f->a, 0, 600), bad = good, back = end_sge(&f->b, 0, 8);

	bad.lkey = ~bad.lkey;
	for (int round = 0; round < 2; round++) {
		post_receive(&f->a, 1, 0, 8);
		post_one(f->a.qp, fixture_request(f, SLUICE_OP_SEND, 2, &bad));
		expect_completion(f, f->a.cq, 2, SLUICE_LOCAL_PROTECTION_ERROR);
		assert_int_equal(sluice_qp_query(f->a.qp, NULL, NULL), SLUICE_QP_SEND_ERROR);
		post_one(f->b.qp, (struct sluice_send){ .opcode = SLUICE_OP_SEND,
							.sges = &back,
							.sge_count = 1 });
		expect_completion(f, f->a.cq, 1, SLUICE_SUCCESS);
		post_one(f->a.qp, fixture_request(f, SLUICE_OP_SEND, 3, &good));
		expect_completion(f, f->a.cq, 3, SLUICE_FLUSHED);
		assert_ok(sluice_qp_modify(f->a.qp, SLUICE_QP_RTS, NULL));
		post_receive(&f->b, 4, 0, 600);
		post_one(f->a.qp, fixture_request(f, SLUICE_OP_SEND, 5, &good));
		expect_completion(f, f->a.cq, 5, SLUICE_SUCCESS);
		assert_int_equal(expect_completion(f, f->b.cq, 4, SLUICE_SUCCESS).length, 600);
	}
	assert_refused(sluice_qp_modify(f->a.qp, SLUICE_QP_SEND_ERROR, NULL), EINVAL, "SQE");
}

int test_unreliable(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(sends_and_writes_of_many_packets_arrive),
		FIXTURE_TEST(a_refused_message_is_lost_and_the_next_arrives),
		FIXTURE_TEST(a_failed_send_stops_only_sends_and_only_until_rts),
		FIXTURE_TEST(what_needs_an_answer_is_refused),
	};

	return FIXTURE_RUN("unreliable", tests);
}
