/* SPDX-License-Identifier: BSD-3-Clause */
/* What a command on one share's queue does to the other shares. */
#include <pthread.h>
#include <unistd.h>

#include "../device_objects.h"
#include "topics.h"

static struct fixture fixture;
static struct soft_hca *hca;

/* Nothing else runs the shares, so one's clock moves only when a command stops it. */
static int open_device(void **state)
{
	(void)state;
	fixture_open(&fixture, "shares=2,progress=inline");
	hca = soft_hca_behind(fixture.device);
	return 0;
}

static int close_device(void **state)
{
	(void)state;
	fixture_close(&fixture);
	return 0;
}

static void a_queues_whole_life_stops_no_other_share(void **state)
{
	const struct soft_share *own = soft_hca_share(hca, 0), *other = soft_hca_share(hca, 1);
	struct sluice_qp_attr attr = { 0 };
	struct sluice_srq *srq;
	struct sluice_qp *a, *b;
	struct sluice_pd *pd;

	(void)state;
	const uint64_t own_before = own->now, other_before = other->now;

	assert_ok(sluice_cq_create(fixture.device, NULL, &attr.send_cq));
	assert_ok(sluice_srq_create(fixture.pd, NULL, &srq));
	attr.recv_cq = attr.send_cq;
	assert_ok(sluice_qp_create(fixture.pd, &attr, &a));
	assert_ok(sluice_qp_create(fixture.pd, &attr, &b));
	qps_connect(a, b, &(struct sluice_qp_params){ 0 });
	assert_ok(sluice_cq_resize(attr.send_cq, 2 * sluice_cq_depth(attr.send_cq)));
	assert_ok(sluice_qp_modify(a, SLUICE_QP_ERROR, NULL));
	assert_ok(sluice_qp_destroy(a) | sluice_qp_destroy(b) | sluice_srq_destroy(srq));
	assert_ok(sluice_cq_destroy(attr.send_cq));
	assert_int_not_equal(own->now, own_before);
	assert_int_equal(other->now, other_before);

	assert_ok(sluice_pd_create(fixture.device, &pd));
	assert_int_not_equal(other->now, other_before);
	assert_ok(sluice_pd_destroy(pd));
}

static void *destroy(void *cq)
{
	return sluice_cq_destroy(cq) == 0 ? cq : NULL;
}

/* This thread plays the other share, which has just looked the CQ up. */
static void a_queue_is_freed_only_after_the_others_rounds(void **state)
{
	struct sluice_cq *cq;
	pthread_t thread;
	void *result = NULL;

	(void)state;
	assert_ok(sluice_cq_create(fixture.device, NULL, &cq));
	rcu_running = &hca->rcu.readers[1];
	rcu_go_online();
	assert_ok(pthread_create(&thread, NULL, destroy, cq));
	usleep(100000);
	int joined = pthread_tryjoin_np(thread, NULL);

	rcu_go_offline();
	rcu_running = NULL;
	assert_int_equal(joined, EBUSY);
	assert_ok(pthread_join(thread, &result));
	assert_ptr_equal(result, cq);
}

int test_other_shares(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_queues_whole_life_stops_no_other_share),
		cmocka_unit_test(a_queue_is_freed_only_after_the_others_rounds),
	};

	return cmocka_run_group_tests_name("other_shares", tests, open_device, close_device);
}
