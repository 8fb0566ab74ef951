/* SPDX-License-Identifier: BSD-3-Clause */
/* A control call is stopped in each of its long steps, while another thread works on. */
#include <pthread.h>

#include "topics.h"

#define LARGE ((size_t)16 << 20)
#define DEEP 60000
#define PATIENCE_SECONDS 20

static struct fixture *fixture;
static unsigned int steps, steps_held_up;
static pthread_t helper;

/* A WRITE and its completion, and what needs the device's lock: events and a command. */
static void *work(void *unused __rte_unused)
{
	struct sluice_event event;
	struct sluice_pd *pd;

	assert_int_equal(write_to(fixture, fixture->b.mr, fixture->b.memory, 8), SLUICE_SUCCESS);
	assert_true(sluice_event_poll(fixture->device, &event) >= 0);
	assert_ok(sluice_pd_create(fixture->device, &pd));
	assert_ok(sluice_pd_destroy(pd));
	return NULL;
}

static void work_meanwhile(void)
{
	struct timespec deadline = { .tv_sec = time(NULL) + PATIENCE_SECONDS };

	if (steps_held_up > 0)
		return;
	steps++;
	assert_ok(pthread_create(&helper, NULL, work, NULL));
	steps_held_up += pthread_timedjoin_np(helper, NULL, &deadline) != 0;
}

static void begin(void **state)
{
	fixture = *state;
	steps = steps_held_up = 0;
	stand_ins = (struct stand_ins){ .during_long_step = work_meanwhile };
}

static void expect_work_in(unsigned int least_steps)
{
	stand_ins.during_long_step = NULL;
	if (steps_held_up > 0)
		pthread_join(helper, NULL);
	assert_int_equal(steps_held_up, 0);
	assert_true(steps >= least_steps);
}

static void registering_holds_nothing_for_long(void **state)
{
	uint8_t *bytes = map_filled(NULL, LARGE, OLD);

	begin(state);
	struct sluice_mr *mr = register_all(fixture, bytes, LARGE);

	expect_work_in(1);
	/* The kernel holds the mmap lock for each call. */
	assert_in_range(stand_ins.longest_populate, 1, 2 << 20);
	assert_ok(sluice_mr_deregister(mr));
	assert_ok(munmap(bytes, LARGE));
}

/* Every share waits while the device reads a command. */
static void any_iova_takes_a_short_command(void **state)
{
	const struct fixture *f = *state;
	uint8_t *bytes = map_filled(NULL, LARGE, OLD);
	/* It has only the offset in a page in common with the address, and crosses 1 GiB. */
	uintptr_t iova = ((uintptr_t)1 << 30) - LARGE / 2 + (~(uintptr_t)bytes & 4096);
	struct sluice_mr *mr;

	stand_ins.longest_command = 0;
	assert_ok(sluice_mr_register_at(f->pd, bytes, LARGE, iova, ALL_REMOTE_ACCESS, &mr));
	assert_in_range(stand_ins.longest_command, 1, 512);
	for (size_t at = 0; at < LARGE; at += LARGE / 2 - 8192) {
		assert_int_equal(write_to(f, mr, (void *)(iova + at), 16384), SLUICE_SUCCESS);
		assert_true(is_filled(bytes + at, 16384, SENT));
	}
	assert_ok(sluice_mr_deregister(mr));
	assert_ok(munmap(bytes, LARGE));
}

static void a_deep_cq_is_made_and_destroyed_aside(void **state)
{
	struct sluice_cq *cq;

	begin(state);
	assert_ok(
		sluice_cq_create(fixture->device, &(struct sluice_cq_attr){ .depth = DEEP }, &cq));
	assert_ok(sluice_cq_destroy(cq));
	expect_work_in(2);
}

/* The other thread polls this very CQ, so the new ring was made for an index that has passed. */
static void a_cq_is_polled_while_it_is_resized(void **state)
{
	begin(state);
	assert_ok(sluice_cq_resize(fixture->a.cq, 16383));
	expect_work_in(1);
	for (unsigned int i = 0; i < 16400; i++) {
		struct sluice_completion none;

		assert_int_equal(write_to(fixture, fixture->b.mr, fixture->b.memory, 8),
				 SLUICE_SUCCESS);
		assert_int_equal(sluice_cq_poll(fixture->a.cq, &none, 1), 0);
	}
	begin(state);
	assert_ok(sluice_cq_resize(fixture->a.cq, 7));
	expect_work_in(1);
}

int test_stalls(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(registering_holds_nothing_for_long),
		FIXTURE_TEST(any_iova_takes_a_short_command),
		FIXTURE_TEST(a_deep_cq_is_made_and_destroyed_aside),
		FIXTURE_TEST(a_cq_is_polled_while_it_is_resized),
	};

	return FIXTURE_RUN("stalls", tests);
}
