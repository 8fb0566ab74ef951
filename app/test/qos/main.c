/* SPDX-License-Identifier: BSD-3-Clause */
/* Tests of priorities, pauses, ETS, DCQCN's settings and the physical port. */
#include "qos_topics.h"

uint64_t link_counter(struct sluice_device *device, const char *name)
{
	struct sluice_counter counters[128];

	for (int i = sluice_link_counters(device, counters, COUNT_OF(counters)); i-- > 0;) {
		if (strcmp(counters[i].name, name) == 0)
			return counters[i].value;
	}
	fail_msg("the port has no counter %s", name);
	return 0;
}

int main(int argc, char **argv)
{
	static const struct topic topics[] = {
		{ "settings", test_settings }, { "physical", test_physical },
		{ "pauses", test_pauses },     { "congestion", test_congestion },
		{ "incast", test_incast },
	};

	unsetenv("SLUICE_TEST_DEVICE");
	return fixture_main(argc, argv, topics, COUNT_OF(topics));
}
