/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_lcore.h>
#include <rte_service.h>

#include <sluice_eal.h>

#include "eal_start.h"
#include "log.h"
#include "sluice_driver.h"
#include "ulimits.h"

#define ENOUGH_HUGE_BYTES ((size_t)256 << 20)
/*
 * Ordinary pages are taken only when touched, but the EAL keeps a record for each from the start.
 */
#define MOST_ORDINARY_MEGABYTES 1024L
#define LEAST_ORDINARY_MEGABYTES 32L
#define HUGE_PAGE_SIZES 2

/* Free pages in sysfs may be reserved or forbidden, so ask for them as the EAL will. */
static bool huge_pages_available(void)
{
	int fd = memfd_create("sluice", MFD_CLOEXEC | MFD_HUGETLB);

	if (fd < 0)
		return false;
	void *pages = mmap(NULL, ENOUGH_HUGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	struct stat file;
	/* The EAL makes a file of each page. */
	bool has_files = fstat(fd, &file) == 0 && ulimit_allows_file(file.st_blksize);

	if (pages != MAP_FAILED)
		munmap(pages, ENOUGH_HUGE_BYTES);
	close(fd);
	return pages != MAP_FAILED && has_files && eal_has_room_for_huge_pages(HUGE_PAGE_SIZES);
}

static long ordinary_megabytes(void)
{
	long machine = sysconf(_SC_PHYS_PAGES) / ((1 << 20) / sysconf(_SC_PAGESIZE));
	long megabytes = RTE_MIN(machine / 4, MOST_ORDINARY_MEGABYTES);

	/* Under a limit, most of the room is left to the program and to its queues. */
	while (megabytes / 2 >= LEAST_ORDINARY_MEGABYTES &&
	       !eal_has_room_for_heap((size_t)megabytes * 3 << 20))
		megabytes /= 2;
	return megabytes;
}

/* Writes "0@cpu,1@cpu,...", going round the allowed CPUs again if there are too few. */
static int place_lcores(unsigned int lcores, char *text, size_t size)
{
	cpu_set_t allowed;
	size_t length = 0;
	int cpu = -1;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
		return FAIL(errno, "cannot read this thread's CPUs: %s", strerror(errno));
	if (lcores > (unsigned int)CPU_COUNT(&allowed))
		LOG_WARNING_LINE("%u lcores take turns on %d CPUs, which is slow", lcores,
				 CPU_COUNT(&allowed));
	for (unsigned int lcore = 0; lcore < lcores; lcore++) {
		do
			cpu = (cpu + 1) % CPU_SETSIZE;
		while (!CPU_ISSET(cpu, &allowed));
		length += snprintf(text + length, size - length, "%s%u@%d", lcore > 0 ? "," : "",
				   lcore, cpu);
	}
	return 0;
}

static int start_with_chosen_arguments(const char *program, unsigned int service_cores)
{
	char lcores[RTE_MAX_LCORE * sizeof("1024@1024,")];
	char megabytes[24];
	/* Allowing only an absent address probes nothing, yet lets port=PCI-ADDRESS probe later. */
	const char *arguments[16] = { program,
				      "--lcores",
				      lcores,
				      "--allow=ffff:ff:1f.7",
				      "--iova-mode=va",
				      "--no-telemetry",
				      "--log-level=lib.*:warning" };
	int count = 0;
	int error = place_lcores(1 + service_cores, lcores, sizeof(lcores));

	if (error != 0)
		return error;
	while (arguments[count] != NULL)
		count++;
	if (huge_pages_available()) {
		arguments[count++] = "--in-memory";
	} else {
		(void)snprintf(megabytes, sizeof(megabytes), "-m%ld", ordinary_megabytes());
		arguments[count++] = "--no-huge";
		arguments[count++] = "--no-shconf";
		arguments[count++] = megabytes;
	}
	rte_openlog_stream(stderr);
	error = eal_start(count, (char **)arguments, service_cores);
	/* Unlike the EAL's -s, this leaves each one asleep until a device needs it. */
	for (unsigned int lcore = 1; error >= 0 && lcore <= service_cores; lcore++) {
		error = rte_service_lcore_add(lcore);
		if (error != 0)
			return FAIL(-error, "cannot make lcore %u a service core: %s", lcore,
				    strerror(-error));
	}
	return RTE_MIN(error, 0);
}

static bool may_leave_files;

static bool shares_files(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "--in-memory") == 0 || strcmp(argv[i], "--no-shconf") == 0)
			return false;
	}
	return true;
}

int sluice_eal_init(int argc, char **argv, unsigned int service_cores)
{
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "--") != 0)
			continue;
		bool shares = shares_files(i, argv);
		int taken = eal_start(i + 1, argv, 0);

		may_leave_files |= taken >= 0 && shares;
		return taken;
	}
	if (service_cores >= RTE_MAX_LCORE)
		return FAIL(EINVAL, "%u service cores: this DPDK has room for %d", service_cores,
			    RTE_MAX_LCORE - 1);
	return start_with_chosen_arguments(argc > 0 ? argv[0] : "sluice", service_cores);
}

void sluice_eal_cleanup(void)
{
	if (may_leave_files) {
		driver_ops.finish();
		rte_eal_cleanup();
	}
	may_leave_files = false;
}

const char *sluice_last_error(void)
{
	return log_last_error();
}

const char *sluice_version(void)
{
	return SLUICE_VERSION;
}
