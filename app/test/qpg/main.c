/* SPDX-License-Identifier: BSD-3-Clause */
/* QP groups and UD multicast. */
#include "site.h"

int main(int argc, char **argv)
{
	static const struct topic topics[] = {
		{ "hash", test_hash },
		{ "multicast", test_multicast },
		{ "rules", test_rules },
		{ "spreading", test_spreading },
	};

	return fixture_main(argc, argv, topics, COUNT_OF(topics));
}
