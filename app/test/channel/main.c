/* SPDX-License-Identifier: BSD-3-Clause */
/* Tests of cross-channel groups, through the public API, on $SLUICE_TEST_DEVICE. */
#include "nodes.h"

int main(int argc, char **argv)
{
	static const struct topic topics[] = {
		{ "tasks", test_tasks },       { "refusals", test_refusals },
		{ "failures", test_failures }, { "asleep", test_asleep },
		{ "property", test_property },
	};

	return fixture_main(argc, argv, topics, COUNT_OF(topics));
}
