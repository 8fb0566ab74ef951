/* SPDX-License-Identifier: BSD-3-Clause */
/* The timing wheel, the set of doorbells, the biased lock and the bottleneck, each on its own. */
#include <pthread.h>
#include <sched.h>

#include "biased_lock.h"
#include "bottleneck.h"
#include "doorbell_set.h"
#include "random.h"
#include "timer.h"
#include "topics.h"

#define TIMERS 64
#define RINGERS 3
#define RINGS_EACH 2000
#define PASSES 20000

static struct timer_wheel wheel;
static struct timer timers[TIMERS];
static uint64_t deadlines[TIMERS]; /* the model: 0 for a timer that is stopped */
static uint64_t wheel_now;
static uint32_t expiries;

static void start_timer(size_t index, uint64_t delay)
{
	deadlines[index] = wheel_now + delay;
	timer_start(&wheel, &timers[index], deadlines[index]);
}

static void expire(struct timer *timer)
{
	size_t index = timer - timers;

	assert_in_range(deadlines[index], 1, wheel_now);
	deadlines[index] = 0;
	if (++expiries % 4 == 0)
		start_timer(index, 1 + expiries % 1000);
}

/* From a fraction of a tick to several turns of the wheel. */
static uint64_t some_time(struct random *random, unsigned int log_most_ticks)
{
	return random_below(random, 1U << random_below(random, log_most_ticks + 5)) *
	       (UINT64_C(1) << wheel.tick_shift) / 16;
}

static void timers_expire_once_and_within_two_ticks(void **state)
{
	struct random random = random_stream(0);

	(void)state;
	wheel_now = UINT64_C(1) << 50;
	timer_wheel_init(&wheel, wheel_now);
	for (size_t i = 0; i < TIMERS; i++)
		timers[i] = (struct timer){ .expire = expire };
	for (uint32_t step = 0; step < 50000 * test_length(); step++) {
		size_t index = random_below(&random, TIMERS);

		if (one_in(&random, 4)) {
			(one_in(&random, 2) ? timer_stop : timer_remove)(&timers[index]);
			deadlines[index] = 0;
		} else {
			start_timer(index, some_time(&random, 14));
		}
		wheel_now += some_time(&random, one_in(&random, 100) ? 14 : 6);
		if (timer_wheel_is_due(&wheel, wheel_now))
			timer_wheel_turn(&wheel, wheel_now);
		for (size_t i = 0; i < TIMERS; i++) {
			if (deadlines[i] != 0 &&
			    deadlines[i] + (UINT64_C(2) << wheel.tick_shift) < wheel_now)
				fail_msg("timer %zu is overdue at step %u", i, step);
		}
	}
	assert_true(expiries > 10000);
}

static struct doorbell_set doorbells;
static uint8_t answered[DOORBELL_SET_CAPACITY];

static void count_answer(void *context, uint32_t number)
{
	(void)context;
	answered[number]++;
}

static void each_doorbell_is_answered_once(void **state)
{
	(void)state;
	for (uint32_t stride = 1; stride < DOORBELL_SET_CAPACITY; stride = stride * 8 + 1) {
		memset(answered, 0, sizeof(answered));
		assert_false(doorbell_set_any(&doorbells));
		for (uint32_t number = 0; number < 2 * DOORBELL_SET_CAPACITY; number++) {
			if (number % DOORBELL_SET_CAPACITY % stride == 0)
				doorbell_set_ring(&doorbells, number % DOORBELL_SET_CAPACITY);
		}
		assert_true(doorbell_set_any(&doorbells));
		doorbell_set_collect(&doorbells, count_answer, NULL);
		doorbell_set_collect(&doorbells, count_answer, NULL);
		for (uint32_t number = 0; number < DOORBELL_SET_CAPACITY; number++)
			assert_int_equal(answered[number], number % stride == 0);
	}
}

/* Like doorbell records. Their doorbells share a word, which the collector clears as a whole. */
static uint32_t posted[RINGERS];
static uint32_t noticed[RINGERS];

static void *post_and_ring(void *argument)
{
	uint32_t *own = argument;

	for (uint32_t count = 1; count <= RINGS_EACH; count++) {
		__atomic_store_n(own, count, __ATOMIC_RELAXED);
		doorbell_set_ring(&doorbells, own - posted);
	}
	return NULL;
}

static void notice(void *context, uint32_t number)
{
	(void)context;
	noticed[number] = __atomic_load_n(&posted[number], __ATOMIC_RELAXED);
}

static void the_last_ring_from_another_thread_is_never_lost(void **state)
{
	pthread_t threads[RINGERS];

	(void)state;
	for (int round = 0; round < 100; round++) {
		memset(noticed, 0, sizeof(noticed));
		for (int i = 0; i < RINGERS; i++)
			assert_ok(pthread_create(&threads[i], NULL, post_and_ring, &posted[i]));
		for (int i = 0; i < RINGS_EACH; i++) {
			if (doorbell_set_any(&doorbells))
				doorbell_set_collect(&doorbells, notice, NULL);
		}
		for (int i = 0; i < RINGERS; i++)
			assert_ok(pthread_join(threads[i], NULL));
		if (doorbell_set_any(&doorbells))
			doorbell_set_collect(&doorbells, notice, NULL);
		for (int i = 0; i < RINGERS; i++)
			assert_int_equal(noticed[i], RINGS_EACH);
	}
}

static struct biased_lock lock;
static volatile uint64_t guarded_count; /* loses increments if two are inside at once */
static bool commands_are_done;

static void count_slowly(void)
{
	uint64_t count = guarded_count;

	for (int i = 0; i < 8; i++)
		rte_pause();
	guarded_count = count + 1;
}

/* As soft_share_run() does. */
static bool pass(void)
{
	bool as_owner = biased_lock_enter(&lock);

	if (!as_owner && !biased_lock_try(&lock))
		return false;
	count_slowly();
	(as_owner ? biased_lock_leave : biased_lock_release)(&lock);
	return true;
}

static void *keep_passing(void *argument)
{
	uint64_t *passes = argument;

	while (*passes < PASSES || !__atomic_load_n(&commands_are_done, __ATOMIC_RELAXED)) {
		if (pass())
			++*passes;
		else
			sched_yield();
	}
	return NULL;
}

static void check_exclusion(unsigned int runners)
{
	uint64_t started = now_ms();
	uint64_t passes[2] = { 0 };
	uint64_t commands = 0;
	pthread_t threads[2];

	biased_lock_init(&lock);
	guarded_count = 0;
	commands_are_done = false;
	for (unsigned int i = 0; i < runners; i++)
		assert_ok(pthread_create(&threads[i], NULL, keep_passing, &passes[i]));
	for (; commands < 10 || now_ms() - started < 200; commands++) {
		biased_lock_take(&lock);
		count_slowly();
		biased_lock_release(&lock);
		for (uint64_t i = 0; i < commands % 256; i++)
			rte_pause();
	}
	__atomic_store_n(&commands_are_done, true, __ATOMIC_RELAXED);
	for (unsigned int i = 0; i < runners; i++)
		assert_ok(pthread_join(threads[i], NULL));
	assert_int_equal(guarded_count, commands + passes[0] + passes[1]);
}

static void a_command_shuts_out_the_owner(void **state)
{
	(void)state;
	check_exclusion(1);
}

static void runners_that_come_and_go_shut_each_other_out(void **state)
{
	(void)state;
	check_exclusion(2);
}

static void *pass_once(void *argument)
{
	return pass() ? argument : NULL;
}

static void a_steady_runner_passes_without_the_lock(void **state)
{
	pthread_t visitor;
	void *passed;

	(void)state;
	biased_lock_init(&lock);
	if (!lock.can_have_owner) {
		print_message("skipped: this kernel refuses membarrier()\n");
		skip();
	}
	assert_false(biased_lock_enter(&lock));
	assert_true(pass());
	biased_lock_take(&lock);
	biased_lock_release(&lock);
	assert_true(biased_lock_enter(&lock));
	biased_lock_leave(&lock);
	assert_ok(pthread_create(&visitor, NULL, pass_once, &lock));
	assert_ok(pthread_join(visitor, &passed));
	assert_non_null(passed);
	for (int turn = 0; turn < BIASED_LOCK_TURNS_TO_OWN; turn++) {
		assert_false(biased_lock_enter(&lock));
		assert_true(pass());
	}
	assert_true(biased_lock_enter(&lock));
	biased_lock_leave(&lock);
}

static void a_bottleneck_keeps_its_rate_on_a_slow_clock(void **state __rte_unused)
{
	static struct bottleneck bottleneck;
	struct soft_counters counters = { 0 };
	struct rte_mbuf frame = { .data_len = 101 };
	unsigned int through = 0;

	bottleneck_init(&bottleneck,
			&(struct bottleneck_settings){
				.mbps = 100000, .buffer_bytes = 1 << 20, .mark_bytes = 1 << 20 },
			&counters);
	/* At 25 MHz, such a frame and its gap take a quarter of a tick. */
	bottleneck.cycles_per_byte = 25e6 * 8 / 100e9;
	for (int i = 0; i < 400; i++)
		bottleneck_put(&bottleneck, &frame, 0, 1000);
	while (bottleneck_take(&bottleneck, 1000 + 50) != NULL)
		through++;
	assert_in_range(through, 200, 204);
}

int test_parts(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(timers_expire_once_and_within_two_ticks),
		cmocka_unit_test(each_doorbell_is_answered_once),
		cmocka_unit_test(the_last_ring_from_another_thread_is_never_lost),
		cmocka_unit_test(a_command_shuts_out_the_owner),
		cmocka_unit_test(runners_that_come_and_go_shut_each_other_out),
		cmocka_unit_test(a_steady_runner_passes_without_the_lock),
		cmocka_unit_test(a_bottleneck_keeps_its_rate_on_a_slow_clock),
	};

	return cmocka_run_group_tests_name("parts", tests, NULL, NULL);
}
