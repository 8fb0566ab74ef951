/* SPDX-License-Identifier: BSD-3-Clause */
/* The local link, a share's sleep and the shared port. */
#include "members.h"

int main(int argc, char **argv)
{
	static const struct topic topics[] = {
		{ "local", test_local },         { "strangers", test_strangers },
		{ "processes", test_processes }, { "sleep", test_sleep },
		{ "shared", test_shared },
	};

	if (argc > 1 && strcmp(argv[1], CHILD_OPTION) == 0)
		return child_main(argv);
	return fixture_main(argc, argv, topics, COUNT_OF(topics));
}
