/* SPDX-License-Identifier: BSD-3-Clause */
/* sluice-run verbs-checks TOPIC. It is linked to the system's libraries, and not to Sluice. */
#include "ends.h"

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*run)(void);
	} topics[] = {
		{ "objects", test_objects },         { "processes", test_processes },
		{ "connections", test_connections }, { "unsupported", test_unsupported },
		{ "threads", test_threads },         { "own_state", check_own_state },
		{ "idle_alone", check_idle_alone },
	};

	if (argc > 2)
		cmocka_set_test_filter(argv[2]);
	for (size_t i = 0; argc > 1 && i < sizeof(topics) / sizeof(topics[0]); i++) {
		if (strcmp(argv[1], topics[i].name) == 0)
			return topics[i].run();
	}
	(void)fputs("Usage: sluice-run verbs-checks TOPIC [CASE-PATTERN]\n", stderr);
	return 2;
}
