/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs that take no events, and that give their CQs no depth. */
#include <pthread.h>

#include "topics.h"

#define DEPTH 1024
#define QPS 3

static void post_signaled_nops(struct sluice_qp *qp, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		post_one(qp, (struct sluice_send){ .id = i,
						   .opcode = SLUICE_OP_NOP,
						   .flags = SLUICE_SEND_SIGNALED });
}

static void polling_alone_learns_of_an_overrun(void **state)
{
	struct fixture *f = *state;
	struct sluice_completion completion;
	uint64_t started = now_ms();
	int result;

	fixture_pair(f, &(struct sluice_cq_attr){ .depth = 3 }, NULL, NULL);
	post_signaled_nops(f->a.qp, 32);
	fixture_idle(f, 100);
	while ((result = sluice_cq_poll(f->a.cq, &completion, 1)) >= 0)
		fixture_wait(f, started);
	assert_int_equal(result, -EOVERFLOW);
	assert_ptr_equal(await_event(f, SLUICE_EVENT_CQ_OVERRUN).cq, f->a.cq);
}

static void await_count(const struct fixture *f, struct sluice_cq *cq, uint32_t wanted)
{
	uint32_t count = 0;

	for (uint64_t started = now_ms(); count != wanted; fixture_wait(f, started))
		assert_ok(sluice_cq_query_count(cq, &count));
}

static void a_cq_of_the_default_depth_holds_all_that_its_qps_complete(void **state)
{
	struct fixture *f = *state;
	struct sluice_qp *qps[QPS];
	struct sluice_endpoint itself;
	struct sluice_cq *cq;

	assert_ok(sluice_cq_create(f->device, NULL, &cq));
	for (unsigned int i = 0; i < QPS; i++) {
		struct sluice_qp_attr attr = { .send_cq = cq, .send_depth = DEPTH };

		assert_ok(sluice_qp_create(f->pd, &attr, &qps[i]));
		assert_in_range(sluice_cq_depth(cq), (i + 1) * DEPTH, 4 * QPS * DEPTH);
		assert_ok(sluice_qp_endpoint(qps[i], &itself));
		assert_ok(sluice_qp_connect(qps[i], &itself, NULL));
		post_signaled_nops(qps[i], DEPTH);
		await_count(f, cq, (i + 1) * DEPTH);
	}
	for (unsigned int i = 0; i < QPS * DEPTH; i++)
		assert_ptr_equal(expect_completion(f, cq, i % DEPTH, SLUICE_SUCCESS).qp,
				 qps[i / DEPTH]);

	/* A WAIT counts completions alone, though each growth took an entry. */
	fixture_needs(f, SLUICE_CAP_CROSS_CHANNEL);
	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .flags = SLUICE_QP_CROSS_CHANNEL }, NULL);
	post_one(f->a.qp, (struct sluice_send){ .opcode = SLUICE_OP_WAIT,
						.flags = SLUICE_SEND_SIGNALED,
						.wait = { cq, QPS * DEPTH + 1 } });
	expect_no_completion(f, f->a.cq);
	post_signaled_nops(qps[0], 1);
	expect_completion(f, f->a.cq, 0, SLUICE_SUCCESS);
	for (unsigned int i = 0; i < QPS; i++)
		assert_ok(sluice_qp_destroy(qps[i]));
	assert_ok(sluice_cq_destroy(cq));
}

static void *make_deep_qp(void *argument)
{
	struct fixture *f = argument;
	struct sluice_qp_attr attr = { .send_cq = f->a.cq, .send_depth = 8 * DEPTH };

	return sluice_qp_create(f->pd, &attr, &f->b.qp) == 0 ? f : NULL;
}

/* The poller waits for the other thread, as it might for a lock of the program's. */
static void a_cq_grows_once_its_poller_has_left(void **state)
{
	struct fixture *f = *state;

	for (int is_other_thread = 0; is_other_thread < 2; is_other_thread++) {
		void *made = NULL;
		pthread_t thread;

		fixture_pair(f, NULL, NULL, NULL);
		assert_ok(sluice_qp_destroy(f->b.qp));
		post_signaled_nops(f->a.qp, 1);
		for (uint64_t started = now_ms(); sluice_cq_start(f->a.cq) != 1;)
			fixture_wait(f, started);
		if (is_other_thread)
			assert_ok(pthread_create(&thread, NULL, make_deep_qp, f) ||
				  pthread_join(thread, &made));
		else
			made = make_deep_qp(f);
		sluice_cq_end(f->a.cq);
		assert_non_null(made);
		assert_true(sluice_cq_depth(f->a.cq) >= 8 * DEPTH);
		end_destroy(&f->b);
	}
}

static void a_cq_has_room_for_each_of_its_srqs_once(void **state)
{
	struct fixture *f = *state;
	struct sluice_srq *srqs[4];
	struct sluice_qp *qps[16];
	struct sluice_cq *cq;

	assert_ok(sluice_cq_create(f->device, NULL, &cq));
	for (size_t i = 0; i < COUNT_OF(srqs); i++)
		assert_ok(sluice_srq_create(
			f->pd, &(struct sluice_srq_attr){ .depth = 4 * DEPTH - 1 }, &srqs[i]));
	for (size_t i = 0; i < COUNT_OF(qps); i++) {
		struct sluice_qp_attr attr = { .send_cq = cq, .send_depth = 1, .srq = srqs[i % 4] };

		assert_ok(sluice_qp_create(f->pd, &attr, &qps[i]));
	}
	assert_in_range(sluice_cq_depth(cq), 16 * DEPTH, 32 * DEPTH);
	for (size_t i = 0; i < COUNT_OF(qps); i++)
		assert_ok(sluice_qp_destroy(qps[i]));
	for (size_t i = 0; i < COUNT_OF(srqs); i++)
		assert_ok(sluice_srq_destroy(srqs[i]));
	assert_ok(sluice_cq_destroy(cq));
}

int test_neglect(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(a_cq_grows_once_its_poller_has_left, fixture_teardown),
		cmocka_unit_test_teardown(a_cq_has_room_for_each_of_its_srqs_once,
					  fixture_teardown),
		cmocka_unit_test_teardown(polling_alone_learns_of_an_overrun, fixture_teardown),
		cmocka_unit_test_teardown(a_cq_of_the_default_depth_holds_all_that_its_qps_complete,
					  fixture_teardown),
	};

	return cmocka_run_group_tests_name("neglect", tests, fixture_group_setup,
					   fixture_group_teardown);
}
