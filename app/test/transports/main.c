/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A workout of each kind over a link with every kind of fault.
 *
 * SLUICE_TEST_SEED chooses the work and the faults, and SLUICE_TEST_LENGTH multiplies the work.
 */
#include "../device/random.h"
#include "topics.h"
#include "workout.h"

#define ROUNDS 300
#define MOST_KINDS 32

static struct fixture fixture;

static int open_device(void **state)
{
	char arguments[128];

	(void)state;
	print_message("SLUICE_TEST_SEED=%u SLUICE_TEST_LENGTH=%u\n", test_seed(), test_length());
	(void)snprintf(arguments, sizeof(arguments),
		       "loss=2%%,reorder=4%%,duplicate=4%%,corrupt=2%%,seed=%u", test_seed());
	fixture_open(&fixture, arguments);
	return 0;
}

static int close_device(void **state)
{
	(void)state;
	fixture_close(&fixture);
	return 0;
}

static void it_matches_the_model(void **state)
{
	static const char *const counters[] = { "fault_lost", "fault_reordered", "fault_duplicated",
						"drop_icrc" };
	const struct workout_kind *kind = *state;
	bool is_ud = kind->transport == SLUICE_TRANSPORT_UD;
	bool is_reliable = !is_ud && kind->transport != SLUICE_TRANSPORT_UC;
	uint64_t inlined = fixture_counter(&fixture, "rx_inline");
	uint64_t not_ready = fixture_counter(&fixture, "out_of_buffer");
	uint64_t before[COUNT_OF(counters)];
	struct workout_result result;

	for (size_t i = 0; i < COUNT_OF(counters); i++)
		before[i] = fixture_counter(&fixture, counters[i]);
	if (!workout_run(fixture.device, 0, kind, kind - workout_kinds, ROUNDS * test_length(),
			 &result))
		fail_msg("%s", result.failure);
	print_message("%u requests, %u of %u messages, %u key operations, %u stale keys\n",
		      result.requests, result.messages_received, result.messages_sent,
		      result.key_operations, result.stale_keys);
	for (size_t i = 0; i < COUNT_OF(counters); i++)
		assert_true(fixture_counter(&fixture, counters[i]) > before[i]);
	assert_int_equal(fixture_counter(&fixture, "rx_inline") > inlined,
			 kind->inline_receive_bytes != 0);
	assert_int_equal(fixture_counter(&fixture, "out_of_buffer") > not_ready, is_reliable);
	assert_true(result.messages_received > result.messages_sent / 2);
	assert_true(is_ud || result.stale_keys > 0);
}

static int test_transports(void)
{
	struct CMUnitTest tests[MOST_KINDS];
	size_t count = 0;

	for (const struct workout_kind *kind = workout_kinds; kind->name != NULL; kind++)
		tests[count++] = (struct CMUnitTest){ .name = kind->name,
						      .test_func = it_matches_the_model,
						      .initial_state = (void *)(uintptr_t)kind };
	return _cmocka_run_group_tests("transports", tests, count, open_device, close_device);
}

int main(int argc, char **argv)
{
	static const struct topic topics[] = { { "transports", test_transports },
					       { "invalidation", test_invalidation } };

	unsetenv("SLUICE_TEST_DEVICE");
	return fixture_main(argc, argv, topics, COUNT_OF(topics));
}
