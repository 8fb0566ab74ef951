/* SPDX-License-Identifier: BSD-3-Clause */
/* Tests that reach inside the driver. They need the software HCA in this process. */
#include "topics.h"

int main(int argc, char **argv)
{
	static const struct topic topics[] = {
		{ "lacking", test_lacking },   { "layouts", test_layouts },
		{ "failures", test_failures }, { "bringup", test_bringup },
		{ "threads", test_threads },   { "no_iommu", test_no_iommu },
	};

	unsetenv("SLUICE_TEST_DEVICE");
	return fixture_main(argc, argv, topics, COUNT_OF(topics));
}
