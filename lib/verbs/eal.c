/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting the EAL inside a program that knows nothing of it. */
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_lcore.h>
#include <rte_log.h>
#include <rte_mempool.h>

#include "eal_hooks.h"
#include "runtime.h"
#include "settings.h"
#include "thread.h"
#include "ulimits.h"

/* Each November's release begins the next. */
#define DPDK_ABI (RTE_VER_YEAR + (RTE_VER_MONTH == 11))

/*
 * DPDK's heap of ordinary pages holds only the frames of each share, and a port's rings. It is no
 * larger than they need, because mlockall() fills it.
 */
#define SHARE_MEGABYTES 32ul
#define BUSY_SHARE_MEGABYTES 96ul
#define MOST_SHARES 64ul
#define HUGE_PAGE_BYTES (2u << 20)

struct start {
	bool needs_drivers;
	bool is_for_a_card; /* which needs huge pages */
	bool is_ours;       /* the program had not started the EAL itself */
	unsigned long megabytes;
	pid_t process;
	int error;
	char why[1024];
};

static unsigned long megabytes_for(const char *spec, const struct start *start)
{
	const char *shares = strstr(spec, ",shares=");
	bool is_busy = start->needs_drivers || strstr(spec, "memif=") != NULL ||
		       strstr(spec, "bottleneck_mbps=") != NULL;
	unsigned long count =
		shares != NULL ? strtoul(shares + strcspn(shares, "0123456789"), NULL, 0) : 1;

	if (start->is_for_a_card)
		return SHARE_MEGABYTES / 2;
	return RTE_MIN(RTE_MAX(count, 1ul), MOST_SHARES) *
	       (is_busy ? BUSY_SHARE_MEGABYTES : SHARE_MEGABYTES);
}

/* The EAL pins the thread that starts it, and its own threads take that one's signal mask. */
static void *start_on_this_thread(void *argument)
{
	struct start *start = argument;
	bool verbose = getenv(SETTING_VERBOSE) != NULL;
	char lcores[32], memory[32], pools[sizeof(RTE_EAL_PMD_PATH) + 64];
	const char *arguments[] = { "sluice-run",
				    lcores,
				    start->is_for_a_card ? "--in-memory" : "--no-huge",
				    "--no-shconf",
				    "--no-telemetry",
				    "--iova-mode=va",
				    verbose ? "--log-level=*:notice" : "--log-level=*:critical",
				    memory,
				    start->needs_drivers ? "--allow=ffff:ff:1f.7" : "--no-pci",
				    pools,
				    "--",
				    NULL };

	(void)snprintf(lcores, sizeof(lcores), "--lcores=0@%d", RTE_MAX(sched_getcpu(), 0));
	(void)snprintf(memory, sizeof(memory), "-m%lu", start->megabytes);
	(void)snprintf(pools, sizeof(pools), "-d" RTE_EAL_PMD_PATH "/librte_mempool_ring.so.%d",
		       DPDK_ABI);
	rte_openlog_stream(stderr);
	eal_hooks_begin(start->needs_drivers);
	int taken = sluice_eal_init(RTE_DIM(arguments) - 1, (char **)arguments, 0);

	eal_hooks_end();
	start->is_ours = taken >= 0;
	if (taken >= 0)
		return NULL;
	start->error = taken;
	(void)snprintf(
		start->why, sizeof(start->why), "%s%s", sluice_last_error(),
		start->is_for_a_card
			? "; a card needs huge pages: run \"sudo sysctl vm.nr_hugepages=512\""
			: "");
	return NULL;
}

int verbs_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
	return -verbs_complain(-thread_start(thread, run, argument), "cannot start a thread");
}

int verbs_complain(int error, const char *what)
{
	char limits[ULIMIT_TEXT_BYTES];

	if (error == 0)
		return 0;
	bool is_critical = ulimit_describe(error, limits) || error == ENFILE || error == ENOSPC;

	rte_log(is_critical ? RTE_LOG_CRIT : RTE_LOG_NOTICE, RTE_LOGTYPE_USER1,
		"sluice-run: %s: %s%s\n", what, strerror(error), limits);
	return error;
}

static void note_pool(struct rte_mempool *pool, void *found)
{
	if (strncmp(pool->name, "sluice", strlen("sluice")) == 0)
		*(struct rte_mempool **)found = pool;
}

/* A child's heap is a copy of its parent's, and it needs the room of the parent's frames. */
static void free_inherited_pools(void)
{
	struct rte_mempool *pool;

	do {
		pool = NULL;
		rte_mempool_walk(note_pool, &pool);
		rte_mempool_free(pool);
	} while (pool != NULL);
}

static void start_eal(struct start *start, const char *spec)
{
	pthread_t thread = 0;

	start->needs_drivers = strstr(spec, "port=") != NULL;
	start->is_for_a_card = strncmp(spec, "soft", strlen("soft")) != 0;
	start->megabytes = megabytes_for(spec, start);
	start->why[0] = '\0';
	if (start->is_for_a_card && !ulimit_allows_file(HUGE_PAGE_BYTES)) {
		start->error = -verbs_complain(EFBIG, "a card needs a file for each huge page");
		return;
	}
	start->error = 0;
	int error = verbs_start_thread(&thread, start_on_this_thread, start);

	if (error == 0)
		pthread_join(thread, NULL);
	else
		start->error = error;
}

int verbs_start_eal(const char *spec, const char **why)
{
	static struct start start;
	bool is_child = start.process != 0 && start.process != getpid();

	/* Huge pages stay shared, so a child must leave the heap alone. */
	if (is_child && start.is_for_a_card) {
		*why = "the card is the parent's: fork before it is opened";
		return -EBUSY;
	}
	if (is_child && start.is_ours)
		free_inherited_pools();
	/* The program may have started it. A start that a limit refused may be tried again. */
	if (start.process == 0 && rte_lcore_count() == 0)
		start_eal(&start, spec);
	if (start.error == 0 || rte_lcore_count() != 0)
		start.process = getpid();
	if (start.error != 0)
		*why = start.why;
	return start.error;
}
