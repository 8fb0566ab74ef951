/* SPDX-License-Identifier: BSD-3-Clause */
#include "flush.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>

#include "process.h"

#define LONGEST_LOCAL_SECONDS 5.0

uint32_t flush_rights(const struct device *device)
{
	uint64_t has = device->attr.capabilities;

	return (has & SLUICE_CAP_FLUSH_VISIBILITY ? SLUICE_ACCESS_FLUSH_VISIBILITY : 0) |
	       (has & SLUICE_CAP_FLUSH_PERSISTENCE ? SLUICE_ACCESS_FLUSH_PERSISTENCE : 0);
}

static int map_new_file(struct region *region, size_t length, const char *folder)
{
	char *path;

	if (asprintf(&path, "%s/sluice-bench-XXXXXX", folder) < 0)
		return fail("out of memory");
	int file = mkstemp(path);

	if (file < 0) {
		note_failure("cannot make a file in %s: %s; give another --folder", folder,
			     strerror(errno));
		free(path);
		return -1;
	}
	region->path = path;
	int error = posix_fallocate(file, 0, (off_t)length);
	void *bytes = error == 0 ? mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
				 : MAP_FAILED;

	if (bytes == MAP_FAILED)
		note_failure("cannot map %zu MiB of %s: %s; lower --size or --depth", length >> 20,
			     path, strerror(error != 0 ? error : errno));
	close(file);
	if (bytes == MAP_FAILED)
		return -1;
	region->bytes = bytes;
	region->length = length;
	return 0;
}

int region_create_in_file(struct region *region, const struct device *device, size_t length,
			  uint32_t access, const char *folder)
{
	if (map_new_file(region, length, folder) != 0)
		return -1;
	if (sluice_mr_register(device->pd, region->bytes, length,
			       access | SLUICE_ACCESS_FLUSH_PERSISTENCE, &region->mr) != 0 ||
	    sluice_mr_start_sync_thread(region->mr) != 0)
		return fail_to("register a file in --folder for persistence");
	/* Registering has dirtied every page, and the first flushes should not pay for that. */
	if (msync(region->bytes, length, MS_SYNC) != 0)
		return fail("cannot sync %s: %s", region->path, strerror(errno));
	return 0;
}

int flush_post(struct session *session, struct lane *lane, struct sluice_send *requests,
	       uint32_t count, uint64_t id)
{
	/* A burst never wraps round the slots. With one slot, every message goes to it. */
	uint64_t offset = (lane->posted - count) % session->server_slots * session->stride;
	uint64_t step = session->server_slots > 1 ? session->stride : 0;

	for (uint32_t i = 0; step != 0 && i < count; i++)
		requests[i].remote_address = lane->remote_slots + offset + i * step;
	requests[count - 1].flags &= ~SLUICE_SEND_SIGNALED;
	if (session_post(session, lane, requests, count) != 0)
		return -1;
	int error = sluice_flush(lane->flusher, offset, (count - 1) * step + session->plan.size, id,
				 session->marked ? 0 : SLUICE_SEND_SIGNALED);

	if (error != 0)
		return session_fail_call(session, "post a flush", error);
	return session->marked ? session_post(session, lane, &requests[count], 1) : 0;
}

static int write_and_sync(const struct session *session, const char *source, uint64_t message)
{
	char *first = lane_slot(session, session->lanes, message);
	char *page = RTE_PTR_ALIGN_FLOOR(first, getpagesize());
	size_t span = (session->plan.burst - 1) * session->stride + session->plan.size;

	for (uint32_t i = 0; i < session->plan.burst; i++)
		memcpy(first + i * session->stride, source, session->plan.size);
	if (msync(page, first + span - page, MS_SYNC) != 0)
		return fail("cannot sync %s: %s", session->region.path, strerror(errno));
	return 0;
}

int flush_measure_locally(struct session *session, double seconds, double *messages_per_second)
{
	if (session->plan.placement != SLUICE_PLACEMENT_PERSISTENCE)
		return 0;
	char *source = malloc(session->stride);
	uint64_t messages = 0;
	double elapsed;
	int status;

	if (source == NULL)
		return fail("out of memory");
	memset(source, 0x5a, session->stride);
	double started = seconds_now();

	do {
		status = write_and_sync(session, source, messages);
		messages += session->plan.burst;
		elapsed = seconds_now() - started;
		if (channel_poll(session->channel) < 0)
			status = -1;
	} while (status == 0 && stop_signal == 0 &&
		 elapsed < RTE_MIN(seconds, LONGEST_LOCAL_SECONDS));
	*messages_per_second = (double)messages / elapsed;
	free(source);
	return status;
}
