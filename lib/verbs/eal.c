/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting the EAL inside a program that knows nothing of it. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_log.h>
#include <rte_memory.h>

#include "eal_shield.h"
#include "engine.h"
#include "settings.h"

/* Each November's release begins the next. */
#define DPDK_ABI (RTE_VER_YEAR + (RTE_VER_MONTH == 11))

struct start {
	bool needs_drivers;
	bool is_for_a_card; /* which needs huge pages */
	pid_t process;
	int error;
};

/*
 * The EAL maps its heap from a shared file, which a child of fork() would share too. This puts
 * private memory with the same contents in its place, while nothing else can be using it.
 */
static int make_private(const struct rte_memseg_list *list, const struct rte_memseg *first,
			size_t bytes, void *unused __rte_unused)
{
	int fd = rte_memseg_get_fd_thread_unsafe(first);
	uint8_t *heap = list->base_va;

	if (fd < 0)
		return 0;
	if (mmap(heap, bytes, PROT_READ | PROT_WRITE,
		 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == MAP_FAILED)
		return -1;
	for (off_t data, hole = 0; (data = lseek(fd, hole, SEEK_DATA)) >= 0;) {
		hole = lseek(fd, data, SEEK_HOLE);
		if (pread(fd, heap + data, hole - data, data) != hole - data)
			return -1;
	}
	return 0;
}

/* The EAL pins the thread that starts it, and its own threads take that one's signal mask. */
static void *start_on_this_thread(void *argument)
{
	struct start *start = argument;
	bool verbose = getenv(SETTING_VERBOSE) != NULL;
	char lcores[32], pools[sizeof(RTE_EAL_PMD_PATH) + 64];
	const char *arguments[] = { "sluice-run",
				    lcores,
				    start->is_for_a_card ? "--in-memory" : "--no-huge",
				    "--no-shconf",
				    "--no-telemetry",
				    "--iova-mode=va",
				    "--log-level=*:critical",
				    verbose ? "--log-level=*:notice" : "--log-level=*:critical",
				    start->is_for_a_card ? "-m16" : "-m1024",
				    start->needs_drivers ? "--allow=ffff:ff:1f.7" : "--no-pci",
				    pools,
				    "--",
				    NULL };

	(void)snprintf(lcores, sizeof(lcores), "--lcores=0@%d", RTE_MAX(sched_getcpu(), 0));
	(void)snprintf(pools, sizeof(pools), "-d" RTE_EAL_PMD_PATH "/librte_mempool_ring.so.%d",
		       DPDK_ABI);
	rte_openlog_stream(stderr);
	eal_shield_raise(start->needs_drivers);
	int taken = sluice_eal_init(RTE_DIM(arguments) - 1, (char **)arguments, 0);

	eal_shield_lower();
	if (taken < 0 && taken != -EALREADY)
		start->error = taken;
	else if (taken >= 0 && !start->is_for_a_card)
		start->error = rte_memseg_contig_walk(make_private, NULL) == 0 ? 0 : -ENOMEM;
	return NULL;
}

int face_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
	pthread_attr_t attr;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attr);
	int error = pthread_attr_setsigmask_np(&attr, &all);

	if (error == 0)
		error = pthread_create(thread, &attr, run, argument);
	pthread_attr_destroy(&attr);
	return -error;
}

static int refuse_card(int error, const char *why)
{
	rte_log(RTE_LOG_CRIT, RTE_LOGTYPE_USER1, "sluice-run: %s\n", why);
	return error;
}

int face_start_eal(const char *spec)
{
	static struct start start;
	pthread_t thread = 0;

	/* Huge pages stay shared, so a child must leave the heap alone. */
	if (start.is_for_a_card && start.process != 0 && start.process != getpid())
		return refuse_card(-EBUSY, "the card is the parent's: fork before it is opened");
	if (start.process != 0)
		return start.error;
	start.needs_drivers = strstr(spec, "port=") != NULL || strstr(spec, "memif=") != NULL;
	start.is_for_a_card = strncmp(spec, "soft", strlen("soft")) != 0;
	int error = face_start_thread(&thread, start_on_this_thread, &start);

	if (error != 0)
		return error;
	pthread_join(thread, NULL);
	start.process = getpid();
	if (start.error != 0 && start.is_for_a_card)
		return refuse_card(
			start.error,
			"a card needs huge pages: run \"sudo sysctl vm.nr_hugepages=512\"");
	return start.error;
}
