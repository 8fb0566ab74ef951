/* SPDX-License-Identifier: BSD-3-Clause */
#include "tests.h"

#include <strings.h>

#include <sluice.h>

#define LARGE (64 << 10)

const struct test tests[] = {
	{ "write_bw", "RDMA WRITE rate and bandwidth", TEST_BANDWIDTH, SLUICE_OP_WRITE, LARGE,
	  false, bandwidth_drive, .serve = passive_serve },
	{ "read_bw", "RDMA READ rate and bandwidth", TEST_BANDWIDTH, SLUICE_OP_READ, LARGE, false,
	  bandwidth_drive, .serve = passive_serve },
	{ "send_bw", "SEND rate and bandwidth", TEST_BANDWIDTH, SLUICE_OP_SEND, LARGE, false,
	  bandwidth_drive, .serve = passive_serve },
	{ "atomic_bw", "fetch-and-add or compare-and-swap rate", TEST_BANDWIDTH,
	  SLUICE_OP_FETCH_ADD, 8, false, bandwidth_drive, .serve = passive_serve },
	{ "write_lat", "RDMA WRITE latency: half the round trip", TEST_LATENCY, SLUICE_OP_WRITE, 8,
	  true, latency_drive, .serve = echo_serve },
	{ "read_lat", "RDMA READ latency: the whole round trip", TEST_LATENCY, SLUICE_OP_READ, 8,
	  false, latency_drive, .serve = passive_serve },
	{ "send_lat", "SEND latency: half the round trip", TEST_LATENCY, SLUICE_OP_SEND, 8, true,
	  latency_drive, .serve = echo_serve },
	{ "flush_bw", "WRITE rate and bandwidth, with a flush after each burst", TEST_BANDWIDTH,
	  SLUICE_OP_WRITE, LARGE, false, bandwidth_drive, passive_serve, .flushes = true },
	{ "flush_lat", "a WRITE and its flush: the whole round trip", TEST_LATENCY, SLUICE_OP_WRITE,
	  8, false, latency_drive, passive_serve, .flushes = true },
	{ "target", "a passive end for a peer that is set up by hand", TEST_TARGET, 0, LARGE, false,
	  .drive = NULL },
	{ "chain_lat", "an offloaded relay beside one that the application drives", TEST_CHAIN,
	  SLUICE_OP_SEND, 8, .drive = NULL },
	{ "key_lat", "granting and revoking a key: by command, fast, and windows", TEST_KEYS,
	  .default_size = LARGE, .run_locally = keys_run },
	{ "create", "time and memory for each of --count QPs and regions", TEST_OBJECTS,
	  .run_locally = create_run },
	{ "reach", "memory to send to --count targets, by DC and by RC", TEST_OBJECTS,
	  .run_locally = reach_run },
	{ "spread", "how a QP group deals --flows to --qps children", TEST_SPREAD,
	  .run_locally = spread_run },
	{ 0 },
};

const struct test *test_find(const char *name)
{
	for (const struct test *test = tests; test->name != NULL; test++) {
		if (strcasecmp(test->name, name) == 0)
			return test;
	}
	return NULL;
}
