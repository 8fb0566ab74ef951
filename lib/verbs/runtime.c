/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_log.h>

#include "event_queue.h"
#include "settings.h"
#include "ulimits.h"

#define LID_COUNT 0xbfff /* the unicast ones, from 1 */

static struct engine *current;
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

static void after_fork_in_child(void)
{
	face_lock_forget();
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

static int open_device(struct engine *engine, const char **why)
{
	char *spec = device_spec();

	if (spec == NULL)
		return -ENOMEM;
	/* If the EAL does not start, the one line about that is open_engine()'s. */
	show_lines_from(RTE_LOG_ALERT);
	int error = face_start_eal(spec, why);

	show_lines_from(RTE_LOG_CRIT);
	if (error == 0)
		error = sluice_device_open(spec, &engine->device);
	free(spec);
	if (error == 0)
		error = sluice_device_query(engine->device, &engine->attr);
	if (error == 0)
		error = sluice_notifier_create(engine->device, 0, &engine->notifier);
	return error != 0 ? error : RTE_MIN(sluice_event_fd(engine->device), 0);
}

/* Anywhere but among the local link's own addresses, peers will ask for our MAC. */
static int meet_neighbours(struct engine *engine)
{
	struct directory_entry entry = { 0 };
	uint8_t mac[6];

	if (sluice_address_gid(engine->device, ENGINE_LOCAL_ADDRESS, &entry.member) != 0 ||
	    sluice_local_mac(engine->device, &entry.member, mac) != 0)
		return -engine_start_cm(engine);
	int error = directory_open(&engine->directory, sluice_local_folder(engine->device));

	if (error == 0)
		error = directory_claim_any(&engine->directory, DIRECTORY_LIDS, 1, LID_COUNT,
					    &engine->lid);
	if (error == 0)
		error = directory_publish(&engine->directory, DIRECTORY_LIDS, engine->lid, &entry);
	return -error;
}

static void close_engine(struct engine *engine)
{
	sluice_cm_destroy(engine->cm);
	sluice_notifier_destroy(engine->notifier);
	sluice_device_close(engine->device);
	directory_close(&engine->directory);
	free(engine);
}

static struct engine *open_engine(void)
{
	struct engine *engine = calloc(1, sizeof(*engine));
	char limits[ULIMIT_TEXT_BYTES] = "";
	const char *why = NULL;

	if (engine == NULL)
		return NULL;
	engine->cm_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	directory_init(&engine->directory);
	int error = open_device(engine, &why);

	if (error != 0 && why == NULL)
		why = sluice_last_error();
	if (error == 0)
		error = meet_neighbours(engine);
	if (error == 0)
		error = progress_start(engine);
	if (error == 0)
		return engine;
	if (why == NULL || *why == '\0') {
		why = strerror(-error);
		ulimit_describe(-error, limits);
	}
	/* The program will say only that it found no device. */
	rte_log(RTE_LOG_CRIT, RTE_LOGTYPE_USER1, "sluice-run: no device: %s%s\n", why, limits);
	close_engine(engine);
	errno = -error;
	return NULL;
}

struct engine *engine_get(void)
{
	pthread_mutex_lock(&opening);
	if (current == NULL)
		current = open_engine();
	struct engine *engine = current;

	pthread_mutex_unlock(&opening);
	return engine;
}

int engine_start_cm(struct engine *engine)
{
	struct sluice_cm *cm = engine->cm;
	int error = cm == NULL ? sluice_cm_create(engine->device, NULL, &cm) : 0;

	if (error == 0)
		__atomic_store_n(&engine->cm, cm, __ATOMIC_RELAXED);
	return -error;
}

uint64_t engine_guid(const struct engine *engine)
{
	const uint8_t *mac = engine->attr.mac;
	const uint8_t bytes[] = { mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5] };
	uint64_t guid;

	memcpy(&guid, bytes, sizeof(guid));
	return guid;
}

void engine_close_if_unused(void)
{
	if (!LIST_EMPTY(&current->contexts))
		return;
	close(current->progress.kick_fd);
	close_engine(current);
	current = NULL;
}

/* If a signal's handler exits from inside a call, the process ends as though it were killed. */
__attribute__((destructor)) static void finish(void)
{
	struct engine *engine = current;

	if (engine == NULL || scope_may_be_open())
		return;
	DATA_SCOPE;
	if (!progress_stop(engine))
		return;
	cma_hang_up(engine);
	sluice_device_progress(engine->device, 0);
	scope_run_alone(engine_close_if_unused);
}
