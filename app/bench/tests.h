/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of tests. */
#ifndef BENCH_TESTS_H
#define BENCH_TESTS_H

#include <stdbool.h>
#include <stdint.h>

struct local;
struct options;
struct result;
struct session;

enum test_kind {
	TEST_BANDWIDTH = 1 << 0,
	TEST_LATENCY = 1 << 1,
	TEST_TARGET = 1 << 2,
	TEST_CHAIN = 1 << 3,
	TEST_KEYS = 1 << 4,
	TEST_OBJECTS = 1 << 5,
	TEST_SPREAD = 1 << 6,
};

struct test {
	const char *name;
	const char *summary;
	enum test_kind kind;
	uint8_t opcode; /* before --imm and --atomic */
	uint32_t default_size;
	bool echoed; /* the server answers each message, and latency is half the round trip */
	/* The client's part: so many messages or until session->end, and then their completions. */
	int (*drive)(struct session *session, uint64_t count, struct result *result);
	/* The server's part, which lasts until the client speaks on the channel. */
	int (*serve)(struct session *session);
	bool flushes; /* after each burst */
	/* The whole of a test that needs no peer. */
	int (*run_locally)(struct local *local);
};

/* Ends with an entry that has no name. */
extern const struct test tests[];
const struct test *test_find(const char *name);

static inline bool test_has_two_ends(const struct test *test)
{
	return test->kind & (TEST_BANDWIDTH | TEST_LATENCY | TEST_CHAIN);
}

int bandwidth_drive(struct session *session, uint64_t count, struct result *result);
int latency_drive(struct session *session, uint64_t count, struct result *result);
int passive_serve(struct session *session);
int echo_serve(struct session *session);
int unreliable_latency_drive(struct session *session, uint64_t count, struct result *result);
int unreliable_echo_serve(struct session *session);
int target_run(const struct options *options);
int chain_check(const struct options *options);
int chain_run(const struct options *options);
int keys_run(struct local *local);
int create_run(struct local *local);
int reach_run(struct local *local);
int spread_run(struct local *local);

#endif
