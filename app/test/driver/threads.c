/* SPDX-License-Identifier: BSD-3-Clause */
/* The checks that a debug build puts on single-threaded queues. */
#include <pthread.h>

#include "hca_verbs.h"
#include "topics.h"

static const struct sluice_send request = { .opcode = SLUICE_OP_WRITE,
					    .flags = SLUICE_SEND_SIGNALED };

static void *post_one_request(void *fixture)
{
	return (void *)(intptr_t)sluice_post_send(((struct fixture *)fixture)->a.qp, &request, 1);
}

static void *poll_once(void *fixture)
{
	struct sluice_completion completion;

	return (void *)(intptr_t)sluice_cq_poll(((struct fixture *)fixture)->a.cq, &completion, 1);
}

static int on_another_thread(void *(*call)(void *), struct fixture *f)
{
	pthread_t thread;
	void *result;

	assert_ok(pthread_create(&thread, NULL, call, f));
	assert_ok(pthread_join(thread, &result));
	return (int)(intptr_t)result;
}

static void open_checked(struct fixture *f)
{
	fixture_open(f, "");
#ifdef SLUICE_THREAD_CHECKS
	assert_true(hca_verbs_of(f->device)->thread_checks);
#else
	assert_false(hca_verbs_of(f->device)->thread_checks);
	hca_verbs_of(f->device)->thread_checks = true;
#endif
	fixture_pair(f, &(struct sluice_cq_attr){ .flags = SLUICE_CQ_SINGLE_THREADED },
		     &(struct sluice_qp_attr){ .flags = SLUICE_QP_SINGLE_THREADED }, NULL);
}

static void a_second_thread_in_a_cq_is_caught(void **state __rte_unused)
{
	uint64_t started = now_ms();
	struct fixture f;

	open_checked(&f);
	post_one(f.a.qp, request);
	while (sluice_cq_start(f.a.cq) == 0)
		fixture_wait(&f, started);
	assert_int_equal(on_another_thread(poll_once, &f), -EBUSY);
	sluice_cq_end(f.a.cq);
	/* Taking turns is allowed. */
	assert_int_equal(on_another_thread(poll_once, &f), 0);
	fixture_close(&f);
}

static int intruder_result;

static void intrude_from_the_doorbell(void *fixture, rte_be64_t control __rte_unused)
{
	intruder_result = on_another_thread(post_one_request, fixture);
}

static void a_second_thread_in_a_send_queue_is_caught(void **state __rte_unused)
{
	struct fixture f;

	open_checked(&f);
	assert_int_equal(on_another_thread(post_one_request, &f), 1);
	hca_qp_of(f.a.qp)->sq.uar =
		(struct uar){ .ring = intrude_from_the_doorbell, .context = &f };
	post_one(f.a.qp, request);
	assert_int_equal(intruder_result, -EBUSY);
	fixture_close(&f);
}

int test_threads(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_second_thread_in_a_cq_is_caught),
		cmocka_unit_test(a_second_thread_in_a_send_queue_is_caught),
	};

	return cmocka_run_group_tests_name("threads", tests, NULL, NULL);
}
