/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests that post refuses: each has its own error, and the QP stays usable. */
#include "topics.h"

static void assert_still_usable(struct fixture *f)
{
	struct sluice_sge sge = end_sge(&f->a, 0, 64);

	fill_pattern(f->a.memory, sge.length, 3);
	post_one(f->a.qp, fixture_request(f, SLUICE_OP_WRITE, 99, &sge));
	expect_completion(f, f->a.cq, 99, SLUICE_SUCCESS);
	assert_memory_equal(f->b.memory, f->a.memory, sge.length);
}

static void a_signaled_completion_frees_the_requests_before_it(void **state)
{
	enum { DEPTH = 8 };
	struct fixture *f = *state;
	struct sluice_send burst[DEPTH + 2];

	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .send_depth = DEPTH }, NULL);
	struct sluice_sge sge = end_sge(&f->a, 0, 8);

	for (int i = 0; i < DEPTH + 2; i++) {
		burst[i] = fixture_request(f, SLUICE_OP_WRITE, i, &sge);
		burst[i].flags = i == 4 || i == DEPTH - 1 ? SLUICE_SEND_SIGNALED : 0;
	}
	assert_int_equal(sluice_post_send(f->a.qp, burst, DEPTH + 2), DEPTH);
	fixture_idle(f, 5);
	assert_int_equal(sluice_post_send(f->a.qp, burst, 1), -ENOSPC);
	assert_int_equal(sluice_post_send(f->a.qp, burst, 0), 0);
	expect_completion(f, f->a.cq, 4, SLUICE_SUCCESS);
	assert_int_equal(sluice_post_send(f->a.qp, burst, DEPTH), 5);
	expect_completion(f, f->a.cq, DEPTH - 1, SLUICE_SUCCESS);
	expect_completion(f, f->a.cq, 4, SLUICE_SUCCESS);
	expect_no_completion(f, f->a.cq);
	assert_still_usable(f);
}

static void signal_all_completes_every_request(void **state)
{
	struct fixture *f = *state;

	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .flags = SLUICE_QP_SIGNAL_ALL }, NULL);
	post_one(f->a.qp, (struct sluice_send){ .id = 5, .opcode = SLUICE_OP_WRITE });
	expect_completion(f, f->a.cq, 5, SLUICE_SUCCESS);
}

static void each_bad_request_has_its_own_error(void **state)
{
	struct fixture *f = *state;
	struct sluice_qp_attr attr = { .send_sges = 2, .inline_bytes = 40 };

	fixture_pair(f, NULL, &attr, NULL);
	assert_int_equal(sluice_qp_query(f->a.qp, &attr, NULL), SLUICE_QP_RTS);
	const struct {
		uint8_t opcode;
		uint8_t buffers;
		uint16_t flags;
		uint32_t length;
		int error;
	} cases[] = {
		{ SLUICE_OP_WRITE, 3, 0, 8, E2BIG },
		{ SLUICE_OP_WRITE, 1, SLUICE_SEND_INLINE, attr.inline_bytes + 1, EMSGSIZE },
		{ SLUICE_OP_WRITE, 1, 0, (1u << 31) + 1, EMSGSIZE },
		/* In 32 bits these would add up to 0 and to 8. */
		{ SLUICE_OP_SEND, 2, 0, 1u << 31, EMSGSIZE },
		{ SLUICE_OP_SEND, 2, SLUICE_SEND_INLINE, (1u << 31) + 4, EMSGSIZE },
		{ SLUICE_OP_READ, 1, SLUICE_SEND_INLINE, 8, EINVAL },
		{ SLUICE_OP_FETCH_ADD, 1, SLUICE_SEND_INLINE, 8, EINVAL },
		{ SLUICE_OP_FETCH_ADD, 1, 0, 4, EINVAL },
		{ SLUICE_OP_COMPARE_SWAP, 2, 0, 4, EINVAL },
		{ SLUICE_OP_RECV, 1, 0, 8, EOPNOTSUPP },
		{ SLUICE_OP_WRITE, 1, 1u << 15, 8, EOPNOTSUPP },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct sluice_sge good = end_sge(&f->a, 0, 8);
		struct sluice_sge sge = end_sge(&f->a, 0, cases[i].length);
		struct sluice_sge sges[] = { sge, sge, sge };
		struct sluice_send burst[] = { fixture_request(f, SLUICE_OP_WRITE, 1, &good),
					       fixture_request(f, cases[i].opcode, 2, sges),
					       fixture_request(f, SLUICE_OP_WRITE, 3, &good) };

		burst[1].sge_count = cases[i].buffers;
		burst[1].flags |= cases[i].flags;
		assert_int_equal(sluice_post_send(f->a.qp, burst, 3), 1);
		assert_int_equal(sluice_post_send(f->a.qp, burst + 1, 2), -cases[i].error);
		expect_completion(f, f->a.cq, 1, SLUICE_SUCCESS);
		assert_still_usable(f);
	}
}

static void bad_receives_are_told_apart(void **state)
{
	struct fixture *f = *state;

	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .recv_depth = 4 }, NULL);
	struct sluice_sge sges[] = { end_sge(&f->b, 0, 8), end_sge(&f->b, 0, (1u << 31) + 1) };
	struct sluice_recv burst[6] = { { 1, sges, 1, 0 },
					{ 2, sges, 2, 0 },
					{ 3, sges + 1, 1, 0 } };
	struct sluice_sge sge = end_sge(&f->a, 0, 8);

	assert_int_equal(sluice_post_recv(f->b.qp, burst, 3), 1);
	assert_int_equal(sluice_post_recv(f->b.qp, burst + 1, 1), -E2BIG);
	assert_int_equal(sluice_post_recv(f->b.qp, burst + 2, 1), -EMSGSIZE);
	assert_int_equal(sluice_post_recv(f->b.qp, burst + 3, 3), 3);
	assert_int_equal(sluice_post_recv(f->b.qp, burst, 1), -ENOSPC);
	post_one(f->a.qp, fixture_request(f, SLUICE_OP_SEND, 1, &sge));
	expect_completion(f, f->b.cq, 1, SLUICE_SUCCESS);
	assert_int_equal(sluice_post_recv(f->b.qp, burst, 1), 1);
}

static void a_full_queue_of_the_largest_requests_fits(void **state)
{
	struct fixture *f = *state;
	struct sluice_qp_attr attr = { .send_depth = 5, .inline_bytes = f->attr.max_inline_bytes };

	fixture_pair(f, NULL, &attr, NULL);
	assert_int_equal(sluice_qp_query(f->a.qp, &attr, NULL), SLUICE_QP_RTS);
	assert_in_range(attr.send_depth, 5, 10);
	fill_pattern(f->a.memory, attr.send_depth * attr.inline_bytes, 1);
	for (uint32_t i = 0; i <= attr.send_depth; i++) {
		struct sluice_sge sge = end_sge(&f->a, i * attr.inline_bytes, attr.inline_bytes);
		struct sluice_send request = fixture_request(f, SLUICE_OP_WRITE, i, &sge);

		request.flags |= SLUICE_SEND_INLINE;
		assert_int_equal(sluice_post_send(f->a.qp, &request, 1),
				 i < attr.send_depth ? 1 : -ENOSPC);
	}
	for (uint32_t i = 0; i < attr.send_depth; i++)
		expect_completion(f, f->a.cq, i, SLUICE_SUCCESS);
	assert_memory_equal(f->b.memory, f->a.memory, attr.send_depth * attr.inline_bytes);
}

int test_requests(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(a_signaled_completion_frees_the_requests_before_it),
		FIXTURE_TEST(signal_all_completes_every_request),
		FIXTURE_TEST(each_bad_request_has_its_own_error),
		FIXTURE_TEST(bad_receives_are_told_apart),
		FIXTURE_TEST(a_full_queue_of_the_largest_requests_fits),
	};

	return FIXTURE_RUN("requests", tests);
}
