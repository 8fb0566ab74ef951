/* SPDX-License-Identifier: BSD-3-Clause */
/* What sluice-bench cannot show while the device is right: that --verify notices wrong data. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "../bench/histogram.h"
#include "../bench/verify.h"

#define MESSAGE_BYTES 29

static void any_wrong_byte_is_a_mismatch(void **state)
{
	struct lane lanes[2] = { 0 };
	struct session session = { .lanes = lanes };
	char data[MESSAGE_BYTES];

	(void)state;
	verify_fill(&session, lanes, 5, data, sizeof(data));
	verify_check(&session, lanes, 5, data, sizeof(data));
	assert_int_equal(session.errors, 0);
	for (size_t i = 0; i < sizeof(data); i++) {
		data[i] ^= 1;
		verify_check(&session, lanes, 5, data, sizeof(data));
		data[i] ^= 1;
		assert_int_equal(session.errors, i + 1);
	}
	verify_check(&session, lanes, 6, data, sizeof(data));
	verify_check(&session, &lanes[1], 5, data, sizeof(data));
	assert_int_equal(session.errors, sizeof(data) + 2);
}

static void a_fetch_that_brings_nothing_is_a_mismatch(void **state)
{
	static const uint8_t opcodes[] = { SLUICE_OP_READ, SLUICE_OP_FETCH_ADD,
					   SLUICE_OP_COMPARE_SWAP };

	(void)state;
	for (size_t i = 0; i < sizeof(opcodes); i++) {
		char slot[8] = { 0 };
		struct sluice_send request = { 0 };
		struct sluice_sge sge = { 0 };
		struct lane lane = { .slots = slot, .requests = &request, .sges = &sge };
		struct session session = { .plan = { .opcode = opcodes[i], .size = sizeof(slot) },
					   .lanes = &lane,
					   .client_slots = 1,
					   .server_slots = 1 };

		verify_prepare(&session, &lane, &request, 1);
		verify_completed(&session, &lane, 1);
		assert_int_equal(session.errors, 1);
	}
}

static void an_atomic_done_twice_is_a_mismatch(void **state)
{
	uint64_t counter = 3 * ATOMIC_STEP;
	struct lane lane = { .slots = (char *)&counter };
	struct session session = {
		.plan = { .opcode = SLUICE_OP_FETCH_ADD, .qps = 1, .verify = true }, .lanes = &lane
	};

	(void)state;
	verify_totals(&session, 3);
	assert_int_equal(session.errors, 0);
	verify_totals(&session, 2);
	assert_int_equal(session.errors, 1);
}

static void losses_and_duplicates_are_told_apart(void **state)
{
	static const struct {
		uint32_t imm;
		bool is_new;
	} arrivals[] = { { UINT32_MAX, true }, { UINT32_MAX, false }, { 1, true },  { 0, true },
			 { 0, false },         { 100, true },         { 37, true }, { 1, false } };
	struct sequence sequence = { .end = UINT32_MAX - 5 };

	(void)state;
	for (size_t i = 0; i < sizeof(arrivals) / sizeof(*arrivals); i++)
		assert_int_equal(
			sequence_add(&sequence, sequence_number(&sequence, arrivals[i].imm)),
			arrivals[i].is_new);
	assert_int_equal(sequence.end, (UINT64_C(1) << 32) + 101);
}

static void only_a_later_write_excuses_wrong_bytes(void **state)
{
	struct lane lane = { 0 };
	struct session session = { .plan.size = MESSAGE_BYTES, .lanes = &lane, .receives = 4 };
	char data[MESSAGE_BYTES];

	(void)state;
	verify_fill(&session, &lane, 5, data, sizeof(data));
	assert_true(verify_check_unless_overwritten(&session, &lane, 5, data));
	assert_int_equal(session.errors, 0);
	data[9] ^= 1;
	assert_true(verify_check_unless_overwritten(&session, &lane, 5, data));
	assert_int_equal(session.errors, 1);
	verify_fill(&session, &lane, 6, data, 16);
	assert_true(verify_check_unless_overwritten(&session, &lane, 5, data));
	assert_int_equal(session.errors, 2);
	verify_fill(&session, &lane, 13, data, 16);
	assert_false(verify_check_unless_overwritten(&session, &lane, 5, data));
	assert_int_equal(session.errors, 2);
}

static void percentiles_are_within_a_bucket(void **state)
{
	static struct histogram histogram;

	(void)state;
	for (uint64_t sample = 1; sample <= 100000; sample++)
		histogram_add(&histogram, sample);
	assert_int_equal((uint64_t)histogram_quantile(&histogram, 0), 1);
	assert_in_range((uint64_t)histogram_quantile(&histogram, 0.5), 49800, 50200);
	assert_in_range((uint64_t)histogram_quantile(&histogram, 0.99), 98604, 99396);
	histogram_add(&histogram, UINT64_MAX);
	assert_true(histogram_quantile(&histogram, 1) > 0.996 * (double)UINT64_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_wrong_byte_is_a_mismatch),
		cmocka_unit_test(a_fetch_that_brings_nothing_is_a_mismatch),
		cmocka_unit_test(an_atomic_done_twice_is_a_mismatch),
		cmocka_unit_test(losses_and_duplicates_are_told_apart),
		cmocka_unit_test(only_a_later_write_excuses_wrong_bytes),
		cmocka_unit_test(percentiles_are_within_a_bucket),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
