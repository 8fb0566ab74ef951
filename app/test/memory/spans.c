/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of spans, beside a model that has an entry for each address. */
#include "spans.h"
#include "../device/random.h"
#include "topics.h"

#define ADDRESSES 48u

struct entry {
	uint64_t since; /* 0 in a gap */
	enum span_kind kind;
};

static void compare(const struct spans *spans, const struct entry *model, struct random *random,
		    uint64_t now)
{
	uint32_t start = random_below(random, ADDRESSES), gap = start;
	uint32_t end = start + 1 + random_below(random, ADDRESSES - start);
	uint64_t time = now - random_below(random, RTE_MIN(now, UINT64_C(8)));
	enum span_kind least = random_below(random, SPAN_PLAIN + 1);
	bool overlaps = false;

	while (gap < end && model[gap].since != 0 && model[gap].since <= time &&
	       model[gap].kind >= least)
		gap++;
	for (uint32_t at = start; at < end; at++)
		overlaps |= model[at].since != 0;
	assert_int_equal(spans_first_gap(spans, start, end, time, least), gap);
	assert_int_equal(spans_overlap(spans, start, end), overlaps);
}

static void it_agrees_with_the_model(void **state __rte_unused)
{
	struct span room[ADDRESSES];
	struct spans spans = { .all = room, .capacity = ADDRESSES };
	struct entry model[ADDRESSES] = { 0 };
	struct random random = random_stream(1);

	for (uint64_t now = 1; now < UINT64_C(20000) * test_length(); now++) {
		uint32_t start = random_below(&random, ADDRESSES);
		uint32_t end = start + 1 + random_below(&random, RTE_MIN(ADDRESSES - start, 16u));
		bool removes = one_in(&random, 2);
		enum span_kind kind = random_below(&random, SPAN_PLAIN + 1);

		if (removes)
			spans_remove(&spans, start, end);
		else
			spans_add(&spans, start, end, now, kind);
		for (struct entry *entry = model + start; entry < model + end; entry++) {
			entry->since = removes ? 0 : entry->since != 0 ? entry->since : now;
			entry->kind = removes ? SPAN_NOTED : RTE_MAX(entry->kind, kind);
		}
		for (int i = 0; i < 8; i++)
			compare(&spans, model, &random, now);
	}
}

static void a_full_table_makes_no_false_hole(void **state __rte_unused)
{
	struct span room[1];
	struct spans spans = { .all = room, .capacity = 1 };

	spans_add(&spans, 10, 20, 1, SPAN_WATCHED);
	spans_add(&spans, 30, 40, 1, SPAN_WATCHED);
	spans_remove(&spans, 14, 16);
	assert_int_equal(spans.count, 1);
	assert_int_equal(spans_first_gap(&spans, 10, 20, 1, SPAN_NOTED), 20);
	assert_int_equal(spans_first_gap(&spans, 10, 20, 1, SPAN_WATCHED), 10);
}

int test_spans(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_agrees_with_the_model),
		cmocka_unit_test(a_full_table_makes_no_false_hole),
	};

	return cmocka_run_group_tests_name("spans", tests, NULL, NULL);
}
