/* SPDX-License-Identifier: BSD-3-Clause */
#include "cores.h"

#include <sched.h>
#include <string.h>

#include <rte_common.h>
#include <rte_lcore.h>

#include <sluice.h>

#include "process.h"

static cpu_set_t allowed;

bool cores_are_scarce(void)
{
	return CPU_COUNT(&allowed) < 2;
}

static void skip_first_cpus(unsigned int count)
{
	cpu_set_t rest = allowed;

	for (int cpu = 0; cpu < CPU_SETSIZE && count > 0 && CPU_COUNT(&rest) > 1; cpu++) {
		count -= CPU_ISSET(cpu, &rest) != 0;
		CPU_CLR(cpu, &rest);
	}
	(void)sched_setaffinity(0, sizeof(rest), &rest);
}

static bool find_other_cpus(cpu_set_t *others)
{
	cpu_set_t ours;

	if (sched_getaffinity(0, sizeof(ours), &ours) != 0)
		return false;
	CPU_AND(&ours, &ours, &allowed);
	CPU_XOR(others, &allowed, &ours);
	return CPU_COUNT(others) > 0;
}

/* Both ends of a pair got the same lcores, so the second moves to the next, or to any other CPU. */
static void leave_main_lcore(void)
{
	unsigned int next = rte_get_next_lcore(-1, 1, 0);
	cpu_set_t cpus;

	if (next < RTE_MAX_LCORE)
		cpus = rte_lcore_cpuset(next);
	else if (!find_other_cpus(&cpus))
		return;
	(void)sched_setaffinity(0, sizeof(cpus), &cpus);
}

static bool eal_was_given(const struct options *options, const char *argument)
{
	for (int i = 1; i < options->eal_argc; i++) {
		if (strcmp(options->eal_argv[i], argument) == 0)
			return true;
	}
	return false;
}

static int start_eal(const struct options *options, unsigned int service_cores)
{
	static char in_memory[] = "--in-memory", no_shconf[] = "--no-shconf";
	static char *argv[256];
	int argc = options->eal_argc;

	if (argc + 2 > (int)RTE_DIM(argv))
		return fail("there are too many EAL arguments");
	memcpy(argv, options->eal_argv, argc * sizeof(*argv));
	/* Two processes cannot share the files that EAL makes by default. */
	if (options->pair && argc > 1 && !eal_was_given(options, in_memory) &&
	    !eal_was_given(options, no_shconf)) {
		bool legacy = eal_was_given(options, "--no-huge") ||
			      eal_was_given(options, "--legacy-mem");

		argv[argc] = argv[argc - 1];
		argv[argc++ - 1] = legacy ? no_shconf : in_memory;
	}
	return sluice_eal_init(argc, argv, service_cores) < 0 ? fail_to("start DPDK") : 0;
}

int cores_start_eal(const struct options *options, unsigned int service_cores, bool second_end)
{
	bool user_chose = options->eal_argc > 1;

	(void)sched_getaffinity(0, sizeof(allowed), &allowed);
	if (second_end && !user_chose)
		skip_first_cpus(1 + service_cores);
	if (start_eal(options, service_cores) != 0)
		return -1;
	if (second_end && user_chose && options->pair)
		leave_main_lcore();
	return 0;
}
