/* SPDX-License-Identifier: BSD-3-Clause */
/* What a peer might guess: keys, QP numbers and start PSNs. */
#include "shuffle.h"
#include "topics.h"

#define SAMPLES 64
#define CHURN 50000

static int compare(const void *one, const void *other)
{
	uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;

	return (a > b) - (a < b);
}

static void assert_distinct(uint32_t *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare);
	for (size_t i = 1; i < count; i++)
		assert_int_not_equal(values[i - 1], values[i]);
}

/* Every bit varies, and the steps are not alike. By chance that fails once in 10^15 runs. */
static void assert_unpredictable(const uint32_t values[SAMPLES], uint32_t bits)
{
	uint32_t varying = 0, alike = 0;

	for (size_t i = 2; i < SAMPLES; i++) {
		varying |= values[i] ^ values[0];
		alike += ((values[i] - 2 * values[i - 1] + values[i - 2]) & bits) == 0;
	}
	assert_int_equal(varying & bits, bits);
	assert_in_range(alike, 0, SAMPLES / 4);
}

static uint32_t make_key(const struct fixture *f)
{
	struct sluice_mr *mr;

	assert_ok(sluice_mr_register(f->pd, f->a.memory, 8, SLUICE_ACCESS_REMOTE_READ, &mr));
	uint32_t key = sluice_mr_rkey(mr);

	assert_ok(sluice_mr_deregister(mr));
	return key;
}

static void a_device_uses_every_bit(void **state)
{
	struct fixture *f = *state;
	uint32_t keys[SAMPLES], qpns[SAMPLES], psns[SAMPLES];

	for (size_t i = 0; i < SAMPLES; i++) {
		struct sluice_endpoint endpoint;
		struct sluice_qp *qp;

		assert_ok(sluice_qp_create(f->pd, &(struct sluice_qp_attr){ .send_cq = f->a.cq },
					   &qp));
		assert_ok(sluice_qp_endpoint(qp, &endpoint) | sluice_qp_destroy(qp));
		keys[i] = make_key(f);
		qpns[i] = endpoint.qpn;
		psns[i] = endpoint.psn;
	}
	assert_unpredictable(keys, UINT32_MAX);
	assert_unpredictable(keys, 0xff); /* which is all that a driver chooses on a card */
	assert_unpredictable(qpns, 0xffffff);
	assert_unpredictable(psns, 0xffffff);
}

static void a_restarted_device_gives_other_numbers(void **state)
{
	uint64_t first[2];

	(void)state;
	for (int start = 0; start < 2; start++) {
		struct fixture f = { 0 };

		fixture_open(&f, "");
		end_create(&f, &f.a, NULL, NULL);
		first[start] = (uint64_t)sluice_qp_number(f.a.qp) << 32 | sluice_mr_rkey(f.a.mr);
		fixture_close(&f);
	}
	assert_int_not_equal(first[0], first[1]);
}

static void a_dead_key_does_not_come_round_soon(void **state)
{
	static uint32_t indexes[CHURN];
	size_t last_use[256] = { 0 };

	for (size_t i = 0; i < CHURN; i++) {
		uint32_t key = make_key(*state);

		assert_true(last_use[key & 0xff] == 0 || i - last_use[key & 0xff] > 192);
		last_use[key & 0xff] = i;
		indexes[i] = key >> 8;
	}
	assert_distinct(indexes, CHURN);
}

static void a_window_goes_through_all_its_keys_in_no_plain_order(void **state)
{
	uint32_t keys[256] = { 0x12345678 };

	(void)state;
	for (size_t i = 1; i < COUNT_OF(keys); i++) {
		keys[i] = sluice_rkey_next(keys[i - 1]);
		assert_int_equal(keys[i] >> 8, keys[0] >> 8);
	}
	assert_unpredictable(keys, 0xff);
	assert_distinct(keys, COUNT_OF(keys));
}

static void a_shuffle_is_a_permutation(void **state)
{
	struct shuffle shuffle;

	(void)state;
	shuffle_init(&shuffle);
	for (uint32_t number = 0; number < 1U << 12; number++) {
		uint32_t shuffled = shuffle_apply(&shuffle, 12, 5, number);

		assert_in_range(shuffled, 0, (1U << 12) - 1);
		assert_int_equal(shuffle_undo(&shuffle, 12, 5, shuffled), number);
	}
}

int test_numbers(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(a_device_uses_every_bit),
		FIXTURE_TEST(a_restarted_device_gives_other_numbers),
		FIXTURE_TEST(a_dead_key_does_not_come_round_soon),
		FIXTURE_TEST(a_window_goes_through_all_its_keys_in_no_plain_order),
		FIXTURE_TEST(a_shuffle_is_a_permutation),
	};

	return FIXTURE_RUN("numbers", tests);
}
