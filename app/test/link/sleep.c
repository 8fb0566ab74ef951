/* SPDX-License-Identifier: BSD-3-Clause */
/* A share's sleep: what ends it, and that nothing else does. */
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

#include <rte_pause.h>

#include "members.h"

#define PATIENCE_MS 60000

static uint64_t timeout_ns;

static int fall_asleep(const struct fixture *fixture, unsigned int share)
{
	uint64_t started = now_ms();
	int fd;

	while ((fd = sluice_device_sleep_begin(fixture->device, share, &timeout_ns)) == -EAGAIN)
		fixture_wait(fixture, started);
	assert_true(fd >= 0);
	return fd;
}

static bool is_woken(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) == 1;
}

static int fall_sound_asleep(const struct fixture *fixture, unsigned int share)
{
	int fd = fall_asleep(fixture, share);

	assert_false(is_woken(fd));
	return fd;
}

static void expect_woken(const struct fixture *fixture, unsigned int share, int fd)
{
	assert_true(is_woken(fd));
	sluice_device_sleep_end(fixture->device, share);
}

static void post_small(const struct end *from, const struct end *to)
{
	post_write(from, (uintptr_t)to->memory, sluice_mr_rkey(to->mr), 8);
}

static void an_idle_share_sleeps_for_ever_until_it_is_told_to_wake(void **state)
{
	(void)state;
	member_join(0, "");
	fixture_open(&members[1], "");
	for (struct fixture *member = members; member < members + 2; member++) {
		int fd = fall_sound_asleep(member, 0);
		uint64_t rounds = sluice_device_rounds(member->device, 0);

		assert_true(timeout_ns == SLUICE_SLEEP_FOREVER);
		assert_int_equal(sluice_device_wait(member->device, 0, 0), -EBUSY);
		sluice_device_progress(member->device, 0);
		assert_int_equal(sluice_device_rounds(member->device, 0), rounds + 1);
		assert_false(is_woken(fd));
		sluice_device_wake(member->device, 0);
		expect_woken(member, 0, fd);
		assert_false(is_woken(fd));
		sluice_device_wake(member->device, 0);
		assert_int_equal(fall_asleep(member, 0), fd);
		expect_woken(member, 0, fd);
	}
}

static void a_frame_ends_it_on_a_new_channel_and_on_an_old_one(void **state)
{
	struct fixture *one = member_join(0, ""), *other = member_join(1, "");

	(void)state;
	ends_pair(one, &one->a, other, &other->a, NULL, &no_timeout);
	for (int i = 0; i < 3; i++) {
		int fd = fall_sound_asleep(other, 0);

		post_small(&one->a, &other->a);
		sluice_device_progress(one->device, 0);
		expect_woken(other, 0, fd);
		assert_int_equal(members_await(one->a.cq).status, SLUICE_SUCCESS);
	}
}

static void room_in_a_congested_ring_ends_it(void **state)
{
	struct fixture *one = member_join(0, ""), *other = member_join(1, "");

	(void)state;
	ends_pair(one, &one->a, other, &other->a,
		  &(struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UC,
					    .access = SLUICE_ACCESS_REMOTE_WRITE },
		  NULL);
	post_write(&one->a, (uintptr_t)other->a.memory, sluice_mr_rkey(other->a.mr), END_BYTES);
	int fd = fall_sound_asleep(one, 0);

	if (timeout_ns == SLUICE_SLEEP_FOREVER && fixture_counter(one, "drop_link_stalled") > 0) {
		print_message(
			"skipped: this machine is so busy that the member counts as stalled\n");
		skip();
	}
	sluice_device_progress(other->device, 0);
	expect_woken(one, 0, fd);
}

static void a_post_a_passed_frame_and_a_command_each_end_it(void **state)
{
	struct fixture *fixture = &members[0];

	(void)state;
	fixture_open(fixture, "shares=2");
	ends_pair(fixture, &fixture->a, fixture, &fixture->b, NULL, &no_timeout);
	int sender = fall_sound_asleep(fixture, 0), receiver = fall_sound_asleep(fixture, 1);

	post_small(&fixture->a, &fixture->b);
	expect_woken(fixture, 0, sender);
	assert_false(is_woken(receiver));
	sluice_device_progress(fixture->device, 0);
	expect_woken(fixture, 1, receiver);
	assert_int_equal(members_await(fixture->a.cq).status, SLUICE_SUCCESS);

	post_receive(&fixture->b, 1, 0, 8);
	fall_sound_asleep(fixture, 1);
	assert_ok(sluice_qp_modify(fixture->b.qp, SLUICE_QP_ERROR, NULL));
	expect_woken(fixture, 1, receiver);
}

/* Or a completion that polling one CQ left in another would be slept on. */
static void no_sleep_begins_straight_after_work(void **state)
{
	struct fixture *fixture = &members[0];

	(void)state;
	fixture_open(fixture, "");
	ends_pair(fixture, &fixture->a, fixture, &fixture->b, NULL, &no_timeout);
	post_small(&fixture->a, &fixture->b);
	fixture_idle(fixture, 0);
	assert_int_equal(sluice_device_sleep_begin(fixture->device, 0, &timeout_ns), -EAGAIN);
	assert_true(sluice_device_sleep_begin(fixture->device, 0, &timeout_ns) >= 0);
}

static void timers_limit_it(void **state)
{
	const struct sluice_qp_params brief = { .mask = SLUICE_QP_PARAM_ACK_TIMEOUT,
						.ack_timeout = 10 };
	struct fixture *one = member_join(0, "");
	struct sluice_completion completion;
	uint64_t started = now_ms();

	(void)state;
	ends_pair(one, &one->a, one, &one->b, NULL, &brief);
	assert_ok(sluice_qp_modify(one->b.qp, SLUICE_QP_RESET, NULL));
	post_small(&one->a, &one->b);
	while (sluice_cq_poll(one->a.cq, &completion, 1) == 0) {
		assert_ok(sluice_device_wait(one->device, 0, PATIENCE_MS));
		assert_true(now_ms() - started < PATIENCE_MS);
	}
	assert_int_equal(completion.status, SLUICE_RETRY_EXCEEDED);
	/* It slept through the eight timeouts, and did not spin. */
	assert_true(sluice_device_rounds(one->device, 0) < 200);
}

static void a_port_that_cannot_signal_gets_naps(void **state)
{
	(void)state;
	fixture_open(&members[0], "port=[net_null_sleep,no-rx=1]");
	fall_sound_asleep(&members[0], 0);
	assert_in_range(timeout_ns, 1, 8000000);
}

static void bad_calls_are_refused(void **state)
{
	(void)state;
	fixture_open(&members[0], "");
	fixture_open(&members[1], "progress=service");
	assert_refused(sluice_device_wait(members[0].device, 1, 0), EINVAL, "at most 0");
	assert_refused(sluice_device_sleep_begin(members[0].device, 0, NULL), EINVAL, "timeout_ns");
	assert_refused(sluice_device_wait(members[1].device, 0, 0), EOPNOTSUPP, "by itself");
}

static bool must_stop;

static void *run_and_sleep(void *argument)
{
	while (!__atomic_load_n(&must_stop, __ATOMIC_RELAXED)) {
		sluice_device_progress(argument, 0);
		sluice_device_wait(argument, 0, -1);
	}
	return NULL;
}

/* This thread only posts, and watches its memory. */
static void no_post_from_another_thread_is_slept_through(void **state)
{
	struct fixture *fixture = &members[0];
	uint64_t started = now_ms();
	pthread_t thread;

	(void)state;
	fixture_open(fixture, "");
	ends_pair(fixture, &fixture->a, fixture, &fixture->b, NULL, &no_timeout);
	must_stop = false;
	assert_ok(pthread_create(&thread, NULL, run_and_sleep, fixture->device));
	for (uint64_t i = 1; i < 100 || now_ms() - started < 500; i++) {
		*(uint64_t *)fixture->a.memory = i;
		post_small(&fixture->a, &fixture->b);
		while (*(volatile uint64_t *)fixture->b.memory != i) {
			assert_true(now_ms() - started < PATIENCE_MS);
			sched_yield();
		}
		for (unsigned int pause = 0; pause < i % 200; pause++)
			rte_pause();
		for (int n = 0; i % 64 == 0 && n < 64; n++)
			assert_int_equal(members_await(fixture->a.cq).status, SLUICE_SUCCESS);
	}
	__atomic_store_n(&must_stop, true, __ATOMIC_RELAXED);
	sluice_device_wake(fixture->device, 0);
	assert_ok(pthread_join(thread, NULL));
}

static long sleeps_of_other_threads(void)
{
	struct rusage all, own;

	assert_ok(getrusage(RUSAGE_THREAD, &own) | getrusage(RUSAGE_SELF, &all));
	return all.ru_nvcsw - own.ru_nvcsw;
}

static void an_idle_service_lcore_sleeps_and_still_serves(void **state)
{
	struct fixture *one = member_join(0, ""), *other = member_join(1, "progress=service");
	uint64_t started = now_ms();

	(void)state;
	ends_pair(one, &one->a, other, &other->a, NULL, &no_timeout);
	for (long before = sleeps_of_other_threads(); sleeps_of_other_threads() < before + 10;) {
		assert_true(now_ms() - started < PATIENCE_MS);
		assert_ok(sluice_device_wait(one->device, 0, 10));
		sluice_device_progress(one->device, 0);
	}
	write_and_check(&one->a, &other->a, END_BYTES);
}

int test_sleep(void)
{
	const struct CMUnitTest tests[] = {
		LINK_TEST(an_idle_share_sleeps_for_ever_until_it_is_told_to_wake),
		LINK_TEST(a_frame_ends_it_on_a_new_channel_and_on_an_old_one),
		LINK_TEST(room_in_a_congested_ring_ends_it),
		LINK_TEST(a_post_a_passed_frame_and_a_command_each_end_it),
		LINK_TEST(no_sleep_begins_straight_after_work),
		LINK_TEST(timers_limit_it),
		LINK_TEST(a_port_that_cannot_signal_gets_naps),
		LINK_TEST(bad_calls_are_refused),
		LINK_TEST(no_post_from_another_thread_is_slept_through),
		LINK_TEST(an_idle_service_lcore_sleeps_and_still_serves),
	};

	return cmocka_run_group_tests_name("sleep", tests, NULL, NULL);
}
