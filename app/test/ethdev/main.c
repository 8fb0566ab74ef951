/* SPDX-License-Identifier: BSD-3-Clause */
/* Tests of net_sluice, through DPDK's ethdev API. */
#include "rig.h"

int main(int argc, char **argv)
{
	static const struct topic topics[] = {
		{ "life", test_life },       { "offloads", test_offloads },
		{ "filters", test_filters }, { "sharing", test_sharing },
		{ "trouble", test_trouble },
	};

	return fixture_main(argc, argv, topics, COUNT_OF(topics));
}
