/* SPDX-License-Identifier: BSD-3-Clause */
/* Tests of the software HCA in this process: from the wire, from its front door, and in parts. */
#include "topics.h"

int main(int argc, char **argv)
{
	static const struct topic topics[] = {
		{ "property", test_property },
	};

	unsetenv("SLUICE_TEST_DEVICE");
	return fixture_main(argc, argv, topics, COUNT_OF(topics));
}
