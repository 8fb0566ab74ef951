/* SPDX-License-Identifier: BSD-3-Clause */
/* Tests of the software HCA in this process: from the wire, from its front door, and in parts. */
#include "topics.h"

int main(int argc, char **argv)
{
	static const struct topic topics[] = {
		{ "drops", test_drops },         { "icrc", test_icrc },
		{ "link", test_link },           { "property", test_property },
		{ "refusals", test_refusals },   { "requester", test_requester },
		{ "responder", test_responder }, { "retries", test_retries },
	};

	unsetenv("SLUICE_TEST_DEVICE");
	return fixture_main(argc, argv, topics, COUNT_OF(topics));
}
