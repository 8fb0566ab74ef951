/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_log.h>

#include "locked.h"
#include "settings.h"
#include "ulimits.h"

#define LID_COUNT 0xbfff /* the unicast ones, from 1 */
#define LINK_WAIT_MS 20000

static struct runtime *current;
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

static void after_fork_in_child(void)
{
	if (current != NULL)
		current->inherited = true;
	current = NULL;
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, after_fork_in_child);
}

/* With the process's ID for each "%p", so that processes need not share a capture. */
static char *device_spec(void)
{
	const char *given = getenv(SETTING_DEVICE);
	char *spec = NULL;
	size_t bytes;
	FILE *stream = open_memstream(&spec, &bytes);

	if (stream == NULL)
		return NULL;
	given = given != NULL ? given : "soft,local=" DEFAULT_LINK;
	for (const char *mark; (mark = strstr(given, "%p")) != NULL; given = mark + 2)
		(void)fprintf(stream, "%.*s%d", (int)(mark - given), given, getpid());
	(void)fputs(given, stream);
	return fclose(stream) == 0 ? spec : NULL;
}

static void show_lines_from(uint32_t level)
{
	if (getenv(SETTING_VERBOSE) == NULL)
		rte_log_set_level(rte_log_register("sluice"), level);
}

/*
 * Under the kernel's driver a card's link is up long before a program starts, so verbs programs do
 * not wait for it. Here it comes up only seconds after the card is opened. The software HCA's link
 * may depend on a peer that is started later.
 */
static int await_link(struct runtime *runtime)
{
	if (runtime->attr.link_up || (runtime->attr.capabilities & SLUICE_CAP_SOFTWARE) != 0)
		return 0;
	int error = sluice_device_await_link(runtime->device, LINK_WAIT_MS);

	if (error != -ETIMEDOUT)
		return error;
	rte_log(RTE_LOG_CRIT, RTE_LOGTYPE_USER1, "sluice-run: %s\n", sluice_last_error());
	return 0;
}

static int open_device(struct runtime *runtime, const char **why)
{
	char *spec = device_spec();

	if (spec == NULL)
		return -ENOMEM;
	/* If the EAL does not start, the one line about that is open_runtime()'s. */
	show_lines_from(RTE_LOG_ALERT);
	int error = verbs_start_eal(spec, why);

	show_lines_from(RTE_LOG_CRIT);
	if (error == 0)
		error = sluice_device_open(spec, &runtime->device);
	free(spec);
	if (error == 0)
		error = sluice_device_query(runtime->device, &runtime->attr);
	if (error == 0)
		error = await_link(runtime);
	if (error == 0)
		error = sluice_notifier_create(runtime->device, 0, &runtime->notifier);
	return error != 0 ? error : RTE_MIN(sluice_event_fd(runtime->device), 0);
}

/* Anywhere but among the local link's own addresses, peers will ask for our MAC. */
static int meet_neighbours(struct runtime *runtime)
{
	struct directory_entry entry = { 0 };
	uint8_t mac[6];

	if (sluice_address_gid(runtime->device, LOCAL_LINK_IPV4_INDEX, &entry.member) != 0 ||
	    sluice_local_mac(runtime->device, &entry.member, mac) != 0)
		return -runtime_start_cm(runtime);
	int error = directory_open(&runtime->directory, sluice_local_folder(runtime->device));

	if (error == 0)
		error = directory_claim_any(&runtime->directory, DIRECTORY_LIDS, 1, LID_COUNT,
					    LID_COUNT, &runtime->lid);
	if (error == 0)
		error = directory_publish(&runtime->directory, DIRECTORY_LIDS, runtime->lid,
					  &entry);
	return -error;
}

static void close_runtime(struct runtime *runtime)
{
	sluice_cm_destroy(runtime->cm);
	sluice_notifier_destroy(runtime->notifier);
	sluice_device_close(runtime->device);
	directory_close(&runtime->directory);
	free(runtime);
}

static struct runtime *open_runtime(void)
{
	struct runtime *runtime = calloc(1, sizeof(*runtime));
	char limits[ULIMIT_TEXT_BYTES] = "";
	const char *why = NULL;

	if (runtime == NULL)
		return NULL;
	runtime->cm_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	directory_init(&runtime->directory);
	int error = open_device(runtime, &why);

	if (error != 0 && why == NULL)
		why = sluice_last_error();
	if (error == 0)
		error = meet_neighbours(runtime);
	if (error == 0)
		error = progress_start(runtime);
	if (error == 0)
		return runtime;
	if (why == NULL || *why == '\0') {
		why = strerror(-error);
		ulimit_describe(-error, limits);
	}
	/* The program will say only that it found no device. */
	rte_log(RTE_LOG_CRIT, RTE_LOGTYPE_USER1, "sluice-run: no device: %s%s\n", why, limits);
	close_runtime(runtime);
	errno = -error;
	return NULL;
}

struct runtime *runtime_get(void)
{
	LOCKED(&opening);
	if (current == NULL)
		current = open_runtime();
	return current;
}

int runtime_start_cm(struct runtime *runtime)
{
	struct sluice_cm *cm = runtime->cm;
	int error = cm == NULL ? sluice_cm_create(runtime->device, NULL, &cm) : 0;

	if (error == 0)
		__atomic_store_n(&runtime->cm, cm, __ATOMIC_RELAXED);
	return -error;
}

void runtime_poll_cm(struct runtime *runtime)
{
	if (__atomic_load_n(&runtime->cm, __ATOMIC_RELAXED) == NULL)
		return;
	LOCKED(&runtime->cm_lock);
	/* Without IDs it only answers the neighbours. Without memory its events wait. */
	if (runtime->cm_registry == NULL || !runtime->cm_take_events(runtime))
		sluice_cm_poll(runtime->cm, NULL, 0);
}

void runtime_close_if_unused(void)
{
	if (!LIST_EMPTY(&current->contexts))
		return;
	close(current->progress.kick_fd);
	close_runtime(current);
	current = NULL;
}

/* If a signal's handler exits from inside a call, the process ends as though it were killed. */
__attribute__((destructor)) static void finish(void)
{
	struct runtime *runtime = current;

	if (runtime == NULL || scope_may_be_open())
		return;
	DATA_SCOPE;
	if (!progress_stop(runtime))
		return;
	if (runtime->cm_hang_up != NULL)
		runtime->cm_hang_up(runtime);
	sluice_device_progress(runtime->device, 0);
	scope_run_alone(runtime_close_if_unused);
}
