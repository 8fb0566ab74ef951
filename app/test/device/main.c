/* SPDX-License-Identifier: BSD-3-Clause */
/* Tests of the software HCA in this process: from the wire, from its front door, and in parts. */
#include "topics.h"

int main(int argc, char **argv)
{
	static const struct topic topics[] = {
		{ "commands", test_commands },
		{ "congestion", test_congestion },
		{ "cq_resize", test_cq_resize },
		{ "drops", test_drops },
		{ "ethernet", test_ethernet },
		{ "floods", test_floods },
		{ "icrc", test_icrc },
		{ "limits", test_limits },
		{ "other_shares", test_other_shares },
		{ "link", test_link },
		{ "numbers", test_numbers },
		{ "parts", test_parts },
		{ "placement", test_placement },
		{ "property", test_property },
		{ "queues", test_queues },
		{ "dc", test_dc },
		{ "random_input", test_random_input },
		{ "refusals", test_refusals },
		{ "requester", test_requester },
		{ "responder", test_responder },
		{ "retries", test_retries },
		{ "services", test_services },
	};

	unsetenv("SLUICE_TEST_DEVICE");
	return fixture_main(argc, argv, topics, COUNT_OF(topics));
}
