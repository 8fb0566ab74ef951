/* SPDX-License-Identifier: BSD-3-Clause */
/* Four lcores with a share and queues each, while the main one makes and destroys objects. */
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_launch.h>
#include <rte_lcore.h>
#include <rte_service.h>

#include "../device/random.h"
#include "topics.h"
#include "workout.h"

/* Lcore 1 stays a service lcore. */
#define FIRST_WORKER 2
#define ROUNDS 40
#define CHURN_PAUSE_MICROSECONDS 5000

struct worker {
	unsigned int index;
	uint32_t rounds;
	uint32_t requests;
	struct workout_result result;
	/* The EAL's own handshake is in code that a sanitizer does not see. */
	atomic_bool is_done;
};

static struct fixture fixture;
static struct worker workers[WORKERS];

static int take_lcores(void **state __rte_unused)
{
	print_message("SLUICE_TEST_SEED=%u SLUICE_TEST_LENGTH=%u\n", test_seed(), test_length());
	for (unsigned int i = 0; i < WORKERS; i++)
		assert_ok(rte_service_lcore_del(FIRST_WORKER + i));
	return 0;
}

static void launch(lcore_function_t *function, unsigned int count, uint32_t rounds)
{
	for (unsigned int i = 0; i < count; i++) {
		workers[i] = (struct worker){ .index = i, .rounds = rounds };
		assert_ok(rte_eal_remote_launch(function, &workers[i], FIRST_WORKER + i));
	}
}

/* The kinds are dealt out in turn. */
static int work_out(void *argument)
{
	struct worker *worker = argument;

	for (unsigned int i = 0; workout_kinds[i].name != NULL; i++) {
		if ((i + test_seed()) % WORKERS != worker->index)
			continue;
		if (!workout_run(fixture.device, worker->index, &workout_kinds[i], i,
				 worker->rounds, &worker->result))
			break;
		worker->requests += worker->result.requests;
	}
	worker->is_done = true;
	return 0;
}

/* Objects on a share that is being polled, and whatever else a main lcore does now and then. */
static void churn(unsigned int share)
{
	struct sluice_endpoint itself;
	struct sluice_event event;
	struct end end;

	end_create(&fixture, &end, &(struct sluice_cq_attr){ .share = share }, NULL);
	assert_ok(sluice_qp_endpoint(end.qp, &itself));
	assert_ok(sluice_qp_connect(end.qp, &itself, NULL));
	assert_true(sluice_event_poll(fixture.device, &event) >= 0);
	fixture_counter(&fixture, "rx_write_requests");
	end_destroy(&end);
	usleep(CHURN_PAUSE_MICROSECONDS);
}

static void run_workers(const char *arguments, uint32_t rounds)
{
	unsigned int churns = 0;
	char all[160];

	(void)snprintf(all, sizeof(all), "shares=%d%s", WORKERS, arguments);
	fixture_open(&fixture, all);
	launch(work_out, WORKERS, rounds * test_length());
	/* A workout has its own deadlines. */
	for (unsigned int i = 0; i < WORKERS; i++) {
		while (!workers[i].is_done)
			churn(churns++ % WORKERS);
	}
	rte_eal_mp_wait_lcore();
	for (unsigned int i = 0; i < WORKERS; i++) {
		assert_string_equal(workers[i].result.failure, "");
		assert_true(workers[i].requests >= rounds);
	}
	assert_true(churns > 0);
}

static void each_lcore_matches_the_model(void **state __rte_unused)
{
	char faults[80];

	(void)snprintf(faults, sizeof(faults), ",loss=2%%,reorder=4%%,duplicate=4%%,seed=%u",
		       test_seed());
	run_workers(device_is_local() ? faults : "", device_is_local() ? ROUNDS : ROUNDS / 10);
	assert_true(!device_is_local() || fixture_counter(&fixture, "fault_lost") > 0);
	fixture_close(&fixture);
}

static void each_lcore_matches_the_model_on_a_service(void **state __rte_unused)
{
	fixture_needs_inproc_device();
	run_workers(",progress=service", ROUNDS / 10);
	fixture_close(&fixture);
}

static int post_without_a_lock(void *argument)
{
	struct worker *worker = argument;

	worker->requests = sluice_post_recv(fixture.a.qp, &(struct sluice_recv){ 0 }, 1);
	worker->is_done = true;
	return 0;
}

static void two_lcores_post_to_a_single_threaded_qp(void **state __rte_unused)
{
	fixture_open(&fixture, "");
	fixture_pair(&fixture, NULL, &(struct sluice_qp_attr){ .flags = SLUICE_QP_SINGLE_THREADED },
		     NULL);
	launch(post_without_a_lock, 2, 0);
	rte_eal_mp_wait_lcore();
	assert_true(workers[0].is_done && workers[1].is_done);
	fixture_close(&fixture);
}

static void a_buffer_is_used_before_its_completion(void **state __rte_unused)
{
	fixture_open(&fixture, "progress=service");
	fixture_pair(&fixture, NULL, NULL, NULL);
	struct sluice_sge sge = end_sge(&fixture.a, 0, 8);

	post_one(fixture.a.qp, fixture_request(&fixture, SLUICE_OP_READ, 1, &sge));
	*(volatile uint8_t *)sge.address = 1;
	expect_completion(&fixture, fixture.a.cq, 1, SLUICE_SUCCESS);
	fixture_close(&fixture);
}

int test_lcores(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_lcore_matches_the_model),
		cmocka_unit_test(each_lcore_matches_the_model_on_a_service),
	};
	/* These break the API's rules, to show that ThreadSanitizer is not blind. */
	const struct CMUnitTest races[] = {
		cmocka_unit_test(two_lcores_post_to_a_single_threaded_qp),
		cmocka_unit_test(a_buffer_is_used_before_its_completion),
	};

	if (getenv("SLUICE_TEST_RACES") != NULL)
		return cmocka_run_group_tests_name("races", races, take_lcores, NULL);
	return cmocka_run_group_tests_name("lcores", tests, take_lcores, NULL);
}
