/* SPDX-License-Identifier: BSD-3-Clause */
/* memif, and what a shared port copies. programs/test_ports.py has the kernel's interfaces. */
#include "topics.h"

int main(int argc, char **argv)
{
	static const struct topic topics[] = {
		{ "claims", test_claims },        { "memif", test_memif },
		{ "rings", test_memif_rings },    { "strangers", test_memif_strangers },
		{ "shared", test_shared_copies },
	};

	return fixture_main(argc, argv, topics, COUNT_OF(topics));
}
