/* SPDX-License-Identifier: BSD-3-Clause */
/* The driver on the software HCA's imitations of cards, and on devices that lack capabilities. */
#include "topics.h"

int main(int argc, char **argv)
{
	static const struct topic topics[] = { { "habits", test_habits },
					       { "capabilities", test_capabilities } };

	unsetenv("SLUICE_TEST_DEVICE");
	return fixture_main(argc, argv, topics, COUNT_OF(topics));
}
