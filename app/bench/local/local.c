/* SPDX-License-Identifier: BSD-3-Clause */
#include "local.h"

#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_lcore.h>
#include <rte_malloc.h>

#include "../process.h"
#include "../tests.h"

#define POLLS_BETWEEN_CHECKS 256

static int open_queue(struct local *local)
{
	struct sluice_cq_attr attr = { .depth = LOCAL_CQ_DEPTH,
				       .flags = SLUICE_CQ_SINGLE_THREADED };

	if (device_wait_link(&local->device, local->options) != 0)
		return -1;
	if (sluice_cq_create(local->device.handle, &attr, &local->cq) != 0)
		return fail_to("make a CQ");
	return 0;
}

static int detach(struct local *local)
{
	sluice_cq_destroy(local->cq);
	local->cq = NULL;
	return device_detach(&local->device);
}

int local_reopen(struct local *local)
{
	if (detach(local) != 0)
		return -1;
	malloc_trim(0);
	if (device_attach(&local->device, local->options, NULL, false) != 0)
		return -1;
	return open_queue(local);
}

int local_run(const struct options *options)
{
	struct local local = { .options = options };
	bool failed = device_open(&local.device, options, NULL, false) != 0 ||
		      open_queue(&local) != 0 || options->test->run_locally(&local) != 0;

	failed |= detach(&local) != 0;
	device_close(&local.device);
	return failed ? -1 : 0;
}

int local_need(const struct local *local, uint64_t capability, const char *feature)
{
	if (local->device.attr.capabilities & capability)
		return 0;
	return fail("%s needs %s, which %s does not have", local->options->test->name, feature,
		    local->device.attr.name);
}

uint64_t local_count(const struct local *local, uint64_t fallback)
{
	return local->options->count != NOT_GIVEN ? local->options->count : fallback;
}

int local_connect_to_self(const struct local *local, struct sluice_qp_attr *attr,
			  struct sluice_qp **qp)
{
	struct sluice_endpoint self;

	attr->send_cq = local->cq;
	attr->flags |= SLUICE_QP_SINGLE_THREADED;
	if (sluice_qp_create(local->device.pd, attr, qp) != 0)
		return fail_to("make a QP");
	if (sluice_qp_endpoint(*qp, &self) != 0 || sluice_qp_connect(*qp, &self, NULL) != 0)
		return fail_to("connect a QP");
	return 0;
}

int local_post(struct sluice_qp *qp, const struct sluice_send *requests, uint16_t count)
{
	int posted = sluice_post_send(qp, requests, count);

	if (posted == count)
		return 0;
	return fail("cannot post: %s",
		    sluice_post_error_text(posted < 0 ? posted
						      : sluice_check_send(qp, &requests[posted])));
}

int local_idle(const struct local *local, double *deadline)
{
	double timeout =
		local->options->timeout > 0 ? local->options->timeout : DEFAULT_TIMEOUT_SECONDS;

	if (*deadline == 0)
		*deadline = seconds_now() + timeout;
	if (stop_signal != 0)
		return fail("interrupted");
	if (seconds_now() > *deadline)
		return fail("nothing completed for %g s (--timeout)", timeout);
	sched_yield();
	return 0;
}

int local_next(const struct local *local, struct sluice_completion *completion)
{
	double deadline = 0;

	for (unsigned int polls = 1;; polls++) {
		int polled = sluice_cq_poll(local->cq, completion, 1);

		if (polled != 0)
			return polled > 0 ? 0 : fail("cannot poll: %s", strerror(-polled));
		if (polls % POLLS_BETWEEN_CHECKS == 0 && local_idle(local, &deadline) != 0)
			return -1;
	}
}

int local_await(const struct local *local, struct sluice_completion *completion)
{
	if (stop_signal != 0)
		return fail("interrupted");
	if (local_next(local, completion) != 0)
		return -1;
	if (completion->status != SLUICE_SUCCESS)
		return fail("a request failed: %s", sluice_status_text(completion->status));
	return 0;
}

static double resident_bytes(void)
{
	FILE *file = fopen("/proc/self/statm", "r");
	char line[128] = "";

	if (file == NULL)
		return 0;
	const char *second = fgets(line, sizeof(line), file) != NULL ? strchr(line, ' ') : NULL;

	(void)fclose(file);
	return second != NULL ? strtod(second, NULL) * getpagesize() : 0;
}

/* Without huge pages, rings are in the mappings that shun both those and core files. */
static double ring_bytes(void)
{
	FILE *file = fopen("/proc/self/smaps", "r");
	double total = 0, last = 0;
	char line[256];

	if (file == NULL)
		return 0;
	while (fgets(line, sizeof(line), file) != NULL) {
		if (strncmp(line, "Rss:", strlen("Rss:")) == 0)
			last = strtod(line + strlen("Rss:"), NULL) * 1024;
		else if (strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0 &&
			 strstr(line, " nh") != NULL && strstr(line, " dd") != NULL)
			total += last;
	}
	(void)fclose(file);
	return total;
}

struct footprint footprint_now(void)
{
	struct mallinfo2 heap = mallinfo2();
	struct footprint now = { .heap = (double)(heap.uordblks + heap.hblkhd) + ring_bytes(),
				 .resident = resident_bytes() };
	struct rte_malloc_socket_stats stats;

	for (unsigned int i = 0; i < rte_socket_count(); i++) {
		if (rte_malloc_get_socket_stats(rte_socket_id_by_idx(i), &stats) == 0)
			now.dpdk += (double)stats.heap_allocsz_bytes;
	}
	return now;
}

void footprint_add_growth(struct footprint *sum, struct footprint since)
{
	struct footprint now = footprint_now();

	sum->heap += now.heap - since.heap;
	sum->dpdk += now.dpdk - since.dpdk;
	sum->resident += now.resident - since.resident;
}
