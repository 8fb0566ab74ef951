/* SPDX-License-Identifier: BSD-3-Clause */
/* The choice of bus addresses. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "vfio_iova.h"

#define PAGE UINT64_C(4096)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

/* A 39-bit Intel IOMMU, which keeps the interrupt window for itself. */
static const struct iova_range intel[] = { { 0, 0xfee00000 }, { 0xfef00000, 512 * GIB } };

static void expect_gap(const struct iova_range *reserved, size_t count, uint64_t start,
		       uint64_t end)
{
	struct iova_range gap = iova_largest_gap(intel, 2, reserved, count);

	assert_int_equal(gap.start, start);
	assert_int_equal(gap.end, end);
}

static void the_window_avoids_reserved_ranges(void **state)
{
	(void)state;
	expect_gap(NULL, 0, 0xfef00000, 512 * GIB);
	expect_gap((struct iova_range[]){ { 40 * GIB, 70 * GIB }, { 4 * GIB, 41 * GIB } }, 2,
		   70 * GIB, 512 * GIB);
	expect_gap((struct iova_range[]){ { 500 * GIB, 900 * GIB }, { 4 * GIB, 20 * GIB } }, 2,
		   20 * GIB, 500 * GIB);
	expect_gap((struct iova_range[]){ { 0, 2 * MIB }, { 4 * GIB, 600 * GIB } }, 2, 2 * MIB,
		   0xfee00000);
	expect_gap((struct iova_range[]){ { 0, UINT64_MAX } }, 1, 0, 0);
}

static void a_full_pool_refuses_and_freed_neighbours_join(void **state)
{
	struct iova_run runs[4];
	struct iova_run extra;
	struct iova_pool pool;

	(void)state;
	iova_pool_init(&pool, (struct iova_range){ GIB, GIB + 4 * PAGE });
	assert_false(iova_take(&pool, UINT64_MAX - PAGE + 1, PAGE, 0, &extra));
	for (int i = 0; i < 4; i++)
		assert_true(iova_take(&pool, PAGE, PAGE, 0, &runs[i]));
	assert_false(iova_take(&pool, PAGE, PAGE, 0, &extra));
	iova_give_back(&pool, &runs[0]);
	iova_give_back(&pool, &runs[2]);
	assert_false(iova_take(&pool, 2 * PAGE, PAGE, 0, &extra));
	iova_give_back(&pool, &runs[1]);
	assert_true(iova_take(&pool, 3 * PAGE, PAGE, 0, &extra));
	assert_int_equal(extra.range.start, GIB);
}

static void random_runs_never_overlap_and_stay_low(void **state)
{
	enum { RUNS = 200, STEPS = 50000 };
	unsigned short seed[3] = { 1, 2, 3 };
	struct iova_run runs[RUNS];
	bool taken[RUNS] = { false };
	struct iova_pool pool;

	(void)state;
	iova_pool_init(&pool, (struct iova_range){ 4 * GIB, UINT64_C(1) << 48 });
	for (int step = 0; step < STEPS; step++) {
		long i = nrand48(seed) % RUNS;
		uint64_t size = (1 + nrand48(seed) % 1024) * PAGE;
		uint64_t alignment = size >= 2 * MIB ? 2 * MIB : PAGE;
		uint64_t offset = nrand48(seed) * PAGE;

		if (taken[i])
			iova_give_back(&pool, &runs[i]);
		assert_true(iova_take(&pool, size, alignment, offset, &runs[i]));
		taken[i] = true;

		struct iova_range got = runs[i].range;

		assert_int_equal(got.end - got.start, size);
		assert_int_equal(got.start % alignment, offset % alignment);
		/* In all 100 GiB is taken, but never more than 800 MiB at a time. */
		assert_in_range(got.start, 4 * GIB, 12 * GIB);
		for (long j = 0; j < RUNS; j++)
			assert_true(j == i || !taken[j] || runs[j].range.end <= got.start ||
				    got.end <= runs[j].range.start);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_window_avoids_reserved_ranges),
		cmocka_unit_test(a_full_pool_refuses_and_freed_neighbours_join),
		cmocka_unit_test(random_runs_never_overlap_and_stay_low),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
