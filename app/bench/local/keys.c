/* SPDX-License-Identifier: BSD-3-Clause */
/* key_lat: the time to grant remote access to a buffer and take it away, in each way there is. */
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "../process.h"
#include "../report.h"
#include "../tests.h"
#include "local.h"

#define PAGE_BYTES 4096U
#define DEFAULT_SECONDS 0.5
#define RIGHTS (SLUICE_ACCESS_LOCAL_WRITE | SLUICE_ACCESS_REMOTE_WRITE)

/* The first registers ordinary memory, which VFIO has to pin and map. The rest take DPDK's. */
enum method { BY_MAPPING, BY_COMMAND, BY_FAST_REGION, BY_WINDOW_1, BY_WINDOW_2, METHODS };

static const struct {
	const char *name;
	uint64_t capability;
} methods[METHODS] = { { "map", SLUICE_CAP_RC },
		       { "command", SLUICE_CAP_RC },
		       { "fast", SLUICE_CAP_FAST_REGISTRATION },
		       { "window1", SLUICE_CAP_WINDOWS },
		       { "window2", SLUICE_CAP_WINDOWS } };

struct key {
	struct sluice_mr *mr;
	struct sluice_mw *mw;
	uint32_t rkey;
};

struct keys {
	struct local *local;
	enum method method;
	uint32_t size;
	uint32_t burst;
	struct region buffer; /* what the keys open, then the source of WRITEs through them */
	char *ordinary;
	char *opened; /* that, or the buffer */
	struct sluice_page_list pages;
	struct sluice_qp *qp;
	struct key keys[MAX_BURST];
	struct sluice_send requests[2 * MAX_BURST];
	uint16_t pending;
	uint8_t filling;
};

static void queue_bind(struct keys *keys, struct key *key, uint32_t length)
{
	key->rkey = sluice_rkey_next(key->rkey);
	keys->requests[keys->pending++] = (struct sluice_send){
		.opcode = SLUICE_OP_BIND,
		.remote_address = (uintptr_t)keys->opened,
		.rkey = key->rkey,
		.bind = { key->mw, keys->buffer.mr, length, SLUICE_ACCESS_REMOTE_WRITE },
	};
}

static int grant(struct keys *keys, struct key *key)
{
	if (key->mw != NULL) {
		queue_bind(keys, key, keys->size);
		return 0;
	}
	if (keys->method <= BY_COMMAND) {
		if (sluice_mr_register(keys->local->device.pd, keys->opened, keys->size, RIGHTS,
				       &key->mr) != 0)
			return fail_to("register the buffer");
	} else {
		if (sluice_mr_set_pages(key->mr, &keys->pages) != 0)
			return fail_to("list the buffer's pages");
		keys->requests[keys->pending++] =
			(struct sluice_send){ .opcode = SLUICE_OP_FAST_REGISTER,
					      .fast_register = { key->mr, RIGHTS } };
	}
	key->rkey = sluice_mr_rkey(key->mr);
	return 0;
}

static int revoke_key(struct keys *keys, struct key *key)
{
	if (keys->method <= BY_COMMAND) {
		if (sluice_mr_deregister(key->mr) != 0)
			return fail_to("deregister the buffer");
		key->mr = NULL;
	} else if (keys->method == BY_WINDOW_1) {
		queue_bind(keys, key, 0);
	} else {
		keys->requests[keys->pending++] =
			(struct sluice_send){ .opcode = SLUICE_OP_LOCAL_INVALIDATE,
					      .invalidate_key = key->rkey };
	}
	return 0;
}

/* With one doorbell and one completion. */
static int finish_requests(struct keys *keys)
{
	struct sluice_completion completion;
	uint16_t count = keys->pending;

	if (count == 0)
		return 0;
	keys->pending = 0;
	keys->requests[count - 1].flags = SLUICE_SEND_SIGNALED;
	if (local_post(keys->qp, keys->requests, count) != 0)
		return -1;
	return local_await(keys->local, &completion);
}

/* Gives 1 if the whole buffer changed, and 0 if the WRITE was refused. */
static int write_through(struct keys *keys, uint32_t rkey)
{
	char *source = keys->buffer.bytes + keys->size;
	struct sluice_sge sge = { source, keys->size, sluice_mr_lkey(keys->buffer.mr) };
	struct sluice_send write = { .opcode = SLUICE_OP_WRITE,
				     .flags = SLUICE_SEND_SIGNALED,
				     .sges = &sge,
				     .sge_count = 1,
				     .remote_address = (uintptr_t)keys->opened,
				     .rkey = rkey };
	struct sluice_completion completion;

	memset(source, ++keys->filling, keys->size);
	if (finish_requests(keys) != 0 || local_post(keys->qp, &write, 1) != 0 ||
	    local_next(keys->local, &completion) != 0)
		return -1;
	bool changed = memcmp(keys->opened, source, keys->size) == 0;

	if (changed != (completion.status == SLUICE_SUCCESS))
		return fail("mismatch: a WRITE's completion and its buffer disagree");
	return changed;
}

static int check_key(struct keys *keys, uint32_t rkey, bool should_work)
{
	int works = write_through(keys, rkey);

	if (works >= 0 && works != should_work)
		return fail("mismatch: a key by %s %s", methods[keys->method].name,
			    should_work ? "was refused" : "still works after it was taken away");
	return works < 0 ? -1 : 0;
}

static int cycle(struct keys *keys, uint32_t count, bool verify)
{
	for (struct key *key = keys->keys; key < keys->keys + count; key++) {
		if (grant(keys, key) != 0 || (verify && check_key(keys, key->rkey, true) != 0) ||
		    revoke_key(keys, key) != 0)
			return -1;
	}
	return stop_signal != 0 ? fail("interrupted") : finish_requests(keys);
}

/* A refused WRITE is the end of the QP, so this comes last. */
static int prove_keys(struct keys *keys)
{
	if (grant(keys, keys->keys) != 0)
		return -1;
	uint32_t rkey = keys->keys->rkey;

	if (check_key(keys, rkey, true) != 0 || revoke_key(keys, keys->keys) != 0)
		return -1;
	return check_key(keys, rkey, false);
}

static int measure(struct keys *keys)
{
	const struct options *options = keys->local->options;
	double seconds = options->time > 0 ? options->time : DEFAULT_SECONDS, elapsed;
	uint64_t done = 0;

	/* The first use of anything is slow. */
	if (cycle(keys, keys->burst, false) != 0)
		return -1;
	double started = seconds_now();

	do {
		uint32_t count = RTE_MIN(options->count - done, (uint64_t)keys->burst);

		if (cycle(keys, count, options->verify) != 0)
			return -1;
		done += count;
		elapsed = seconds_now() - started;
	} while (options->count != NOT_GIVEN ? done < options->count : elapsed < seconds);
	const struct field fields[] = {
		{ "method", .text = methods[keys->method].name },
		{ "size", .number = keys->size },
		{ "burst", .number = keys->burst },
		{ "keys", .number = (double)done },
		{ "key_us", .number = elapsed * 1e6 / (double)done, .decimals = 3 },
	};

	return prove_keys(keys) != 0 ? -1 : report_fields(options, fields, RTE_DIM(fields));
}

static int create_keys(struct keys *keys)
{
	struct sluice_pd *pd = keys->local->device.pd;
	struct sluice_qp_attr attr = { .access = SLUICE_ACCESS_REMOTE_WRITE,
				       .send_depth = 2 * keys->burst,
				       .flags = keys->method > BY_COMMAND ? SLUICE_QP_KEY_OPERATIONS
									  : 0 };

	for (struct key *key = keys->keys; key < keys->keys + keys->burst; key++) {
		if (keys->method == BY_FAST_REGION &&
		    sluice_mr_create_fast(pd, keys->pages.page_count, &key->mr) != 0)
			return fail_to("make a fast region of this --size");
		if (keys->method < BY_WINDOW_1)
			continue;
		if (sluice_mw_create(pd,
				     keys->method == BY_WINDOW_1 ? SLUICE_WINDOW_TYPE_1
								 : SLUICE_WINDOW_TYPE_2,
				     &key->mw) != 0)
			return fail_to("make a window");
		key->rkey = sluice_mw_rkey(key->mw);
	}
	return local_connect_to_self(keys->local, &attr, &keys->qp);
}

static int run_method(struct keys *keys)
{
	bool failed = create_keys(keys) != 0 || measure(keys) != 0;

	sluice_qp_destroy(keys->qp);
	keys->qp = NULL;
	for (struct key *key = keys->keys; key < keys->keys + keys->burst; key++) {
		sluice_mr_deregister(key->mr);
		sluice_mw_destroy(key->mw);
		*key = (struct key){ 0 };
	}
	return failed ? -1 : 0;
}

static int run_methods(struct keys *keys, void **pages)
{
	uint64_t has = keys->local->device.attr.capabilities;

	if (region_create_in_dpdk(
		    &keys->buffer, &keys->local->device, 2 * (size_t)keys->size,
		    SLUICE_ACCESS_LOCAL_WRITE |
			    (has & SLUICE_CAP_WINDOWS ? SLUICE_ACCESS_WINDOW_BIND : 0)) != 0)
		return -1;
	keys->pages.pages = pages;
	keys->pages.address = (uintptr_t)keys->buffer.bytes;
	for (size_t i = 0; i < keys->pages.page_count; i++)
		pages[i] = keys->buffer.bytes + i * PAGE_BYTES;
	for (keys->method = 0; keys->method < METHODS; keys->method++) {
		keys->opened = keys->method == BY_MAPPING ? keys->ordinary : keys->buffer.bytes;
		if ((has & methods[keys->method].capability) && run_method(keys) != 0)
			return -1;
	}
	return 0;
}

int keys_run(struct local *local)
{
	static struct keys keys;
	const struct options *options = local->options;

	if (options->size == 0 || options->size == ALL_SIZES)
		return fail("the --size of key_lat is one buffer's, such as 64k");
	keys.local = local;
	keys.size = options->size != NOT_GIVEN ? options->size : options->test->default_size;
	keys.burst = options->burst != NOT_GIVEN ? options->burst : 1;
	keys.pages = (struct sluice_page_list){ .page_count = (keys.size - 1) / PAGE_BYTES + 1,
						.page_bytes = PAGE_BYTES,
						.length = keys.size };
	void **pages = (void **)calloc(keys.pages.page_count, sizeof(*pages));

	keys.ordinary = aligned_alloc(PAGE_BYTES, (size_t)keys.pages.page_count * PAGE_BYTES);
	if (keys.ordinary != NULL)
		memset(keys.ordinary, 0, keys.size);
	int status = pages != NULL && keys.ordinary != NULL ? run_methods(&keys, pages)
							    : fail("out of memory");

	region_destroy(&keys.buffer);
	free(keys.ordinary);
	free((void *)pages);
	return status;
}
