/* SPDX-License-Identifier: BSD-3-Clause */
/* Sluice as a guest in someone else's program, on the device that $SLUICE_TEST_DEVICE names. */
#include "topics.h"

bool device_is_local(void)
{
	return strncmp(fixture_spec(""), "soft", strlen("soft")) == 0;
}

const char *self_running(void)
{
	return device_is_local() ? "progress=service" : "";
}

int main(int argc, char **argv)
{
	static const struct topic topics[] = {
		/* First, so that it sees what is started or installed only once. */
		{ "tidy", test_tidy },
		{ "sleep", test_sleep },
		{ "lcores", test_lcores },
	};

	return fixture_main_with_lcores(argc, argv, topics, COUNT_OF(topics), 1 + WORKERS);
}
