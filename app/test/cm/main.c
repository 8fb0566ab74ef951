/* SPDX-License-Identifier: BSD-3-Clause */
/* Ethernet queues, neighbours and the connection manager, through the public API alone. */
#include "node.h"

int main(int argc, char **argv)
{
	static const struct topic topics[] = {
		{ "frames", test_frames },           { "neighbours", test_neighbours },
		{ "connections", test_connections }, { "arguments", test_arguments },
		{ "protocol", test_protocol },       { "replay", test_replay },
		{ "faults", test_faults },           { "absences", test_absences },
		{ "crowds", test_crowds },           { "membership", test_membership },
	};

	return fixture_main(argc, argv, topics, COUNT_OF(topics));
}
