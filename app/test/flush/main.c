/* SPDX-License-Identifier: BSD-3-Clause */
/* FLUSH and ATOMIC WRITE, from lib/flush down to the wire and the disk. */
#include "fixture.h"
#include "topics.h"

int main(int argc, char **argv)
{
	static const struct topic topics[] = {
		{ "flusher", test_flusher },
		{ "rights", test_rights },
		{ "storage", test_storage },
		{ "syncs", test_syncs },
		{ "wire", test_wire },
		{ "files", test_files },
		{ "failing_disk", test_failing_disk },
	};

	return fixture_main(argc, argv, topics, COUNT_OF(topics));
}
