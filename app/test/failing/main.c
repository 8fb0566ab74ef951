/* SPDX-License-Identifier: BSD-3-Clause */
/* Each allocation and each firmware command fails in turn. See doc/internals/testing.md. */
#include <rte_log.h>

#include "sweep.h"

#define MOST_SCENARIOS 48

static const char *profile;

static void sweep_scenario(void **state)
{
	sweep(*state, profile);
}

static int sweep_all(const char *name)
{
	const struct scenario *lists[] = {
		device_scenarios, object_scenarios, layer_scenarios,
#ifdef HAVE_VERBS
		verbs_scenarios,
#endif
#ifdef HAVE_NET_SLUICE
		ethdev_scenarios,
#endif
	};
	struct CMUnitTest tests[MOST_SCENARIOS];
	size_t count = 0;

	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		for (const struct scenario *each = lists[i]; each->name != NULL; each++) {
			if (!each->has_fallback && strcmp(name, "full") != 0)
				continue;
			assert_in_range(count, 0, MOST_SCENARIOS - 1);
			tests[count++] = (struct CMUnitTest){ .name = each->name,
							      .test_func = sweep_scenario,
							      .initial_state = (void *)each };
		}
	}
	profile = name;
	/* There would be thousands of lines. sluice_last_error() still has each. */
	rte_log_set_level_pattern("sluice", RTE_LOG_ALERT);
	rte_log_set_level_pattern("pmd.net.sluice", RTE_LOG_ALERT);
	rte_log_set_level_pattern("lib.*", RTE_LOG_ALERT);
	rte_log_set_level(RTE_LOGTYPE_USER1, RTE_LOG_ALERT);
	return _cmocka_run_group_tests(name, tests, count, NULL, NULL);
}

static int test_full(void)
{
	return sweep_all("full");
}

static int test_connectx(void)
{
	return sweep_all("connectx");
}

int main(int argc, char **argv)
{
	static const struct topic topics[] = { { "full", test_full },
					       { "connectx", test_connectx } };
	int status = fixture_main_with_lcores(argc, argv, topics, COUNT_OF(topics), 0);

	sweep_print_totals();
	return status;
}
