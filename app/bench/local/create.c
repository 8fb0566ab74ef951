/* SPDX-License-Identifier: BSD-3-Clause */
/* create: the time and memory that each of many QPs and regions takes. */
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "../process.h"
#include "../report.h"
#include "../tests.h"
#include "local.h"

#define DEFAULT_OBJECTS 1000
#define PAGE_BYTES 4096
#define REGION_BYTES 256
#define ALL_RIGHTS (SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ)

struct batch {
	struct local *local;
	char *buffers; /* one for each region */
	union {
		struct sluice_qp *qp;
		struct sluice_mr *mr;
	} * objects;
};

struct kind {
	const char *name;
	int (*create)(struct batch *batch, size_t index);
	void (*destroy)(struct batch *batch, size_t index);
	uint32_t ring_bytes;
};

/* It is connected, and has the smallest rings, which share one page. */
static int create_qp(struct batch *batch, size_t index)
{
	struct sluice_qp_attr attr = { .access = ALL_RIGHTS, .send_depth = 1, .recv_depth = 1 };

	return local_connect_to_self(batch->local, &attr, &batch->objects[index].qp);
}

static void destroy_qp(struct batch *batch, size_t index)
{
	sluice_qp_destroy(batch->objects[index].qp);
	batch->objects[index].qp = NULL;
}

static int create_region(struct batch *batch, size_t index)
{
	if (sluice_mr_register(batch->local->device.pd, batch->buffers + index * REGION_BYTES,
			       REGION_BYTES, ALL_RIGHTS, &batch->objects[index].mr) != 0)
		return fail_to("register a region");
	return 0;
}

static void destroy_region(struct batch *batch, size_t index)
{
	sluice_mr_deregister(batch->objects[index].mr);
	batch->objects[index].mr = NULL;
}

static int measure(struct batch *batch, const struct kind *kind, size_t count)
{
	struct footprint before = footprint_now(), taken = { 0 };
	double started = seconds_now(), each = 1 / (double)count;
	size_t tried = 0;
	int status = 0;

	while (tried < count && status == 0)
		status = stop_signal != 0 ? fail("interrupted") : kind->create(batch, tried++);
	double creating = seconds_now() - started;

	footprint_add_growth(&taken, before);
	started = seconds_now();
	for (size_t i = 0; i < tried; i++)
		kind->destroy(batch, i);
	const struct field fields[] = {
		{ "object", .text = kind->name },
		{ "count", .number = (double)count },
		{ "create_us", .number = creating * 1e6 * each, .decimals = 2 },
		{ "destroy_us", .number = (seconds_now() - started) * 1e6 * each, .decimals = 2 },
		{ "bytes", .number = (taken.heap + taken.dpdk) * each },
		{ "ring_bytes", .number = kind->ring_bytes },
		{ "resident_bytes", .number = taken.resident * each },
	};

	return status != 0 ? -1 : report_fields(batch->local->options, fields, RTE_DIM(fields));
}

int create_run(struct local *local)
{
	static const struct kind qps = { "qp", create_qp, destroy_qp, PAGE_BYTES };
	static const struct kind regions = { "region", create_region, destroy_region, 0 };
	uint64_t count = local_count(local, DEFAULT_OBJECTS);
	uint32_t most = RTE_MIN(local->device.attr.max_qps, local->device.attr.max_mrs);
	struct batch batch = { .local = local };
	bool failed;

	if (count > most)
		return fail("%s has room for %u QPs and as many regions: lower --count",
			    local->device.attr.name, most);
	batch.objects = calloc(count, sizeof(*batch.objects));
	batch.buffers = malloc(count * REGION_BYTES);
	if (batch.objects == NULL || batch.buffers == NULL) {
		failed = fail("out of memory");
	} else {
		/* These pages are no cost of the objects. */
		explicit_bzero(batch.objects, count * sizeof(*batch.objects));
		explicit_bzero(batch.buffers, count * REGION_BYTES);
		failed = measure(&batch, &qps, count) != 0 || local_reopen(local) != 0 ||
			 measure(&batch, &regions, count) != 0;
	}
	free(batch.buffers);
	free(batch.objects);
	return failed ? -1 : 0;
}
