/* SPDX-License-Identifier: BSD-3-Clause */
/* What the C tests share: two QPs in loopback, through the public API alone. Helpers assert. */
#ifndef SLUICE_TEST_FIXTURE_H
#define SLUICE_TEST_FIXTURE_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <sluice.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define END_BYTES (1u << 20)
#define ALL_REMOTE_ACCESS \
	(SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ | SLUICE_ACCESS_REMOTE_ATOMIC)

#define assert_ok(call) assert_int_equal((call), 0)
/* The call gives -error, and a line that has these words in it. */
#define assert_refused(call, error, words) \
	do { \
		assert_int_equal((call), -(error)); \
		assert_contains(sluice_last_error(), words); \
	} while (0)
#define assert_contains(text, words) \
	assert_string_equal(strstr(text, words) != NULL ? (words) : (text), words)

/* A QP, a CQ for both its queues, and END_BYTES of zeroed memory with every right. */
struct end {
	struct sluice_cq *cq;
	struct sluice_qp *qp;
	struct sluice_mr *mr;
	uint8_t *memory;
};

struct fixture {
	struct sluice_device *device;
	struct sluice_device_attr attr;
	struct sluice_pd *pd;
	struct end a;
	struct end b;
};

struct topic {
	const char *name;
	int (*run)(void);
};

/*
 * A test program's main(): [EAL arguments --] [TOPIC [CASE-PATTERN]]. Without EAL arguments there
 * is one service lcore.
 */
int fixture_main(int argc, char **argv, const struct topic *topics, size_t count);
int fixture_main_with_lcores(int argc, char **argv, const struct topic *topics, size_t count,
			     unsigned int service_lcores);

/*
 * $SLUICE_TEST_DEVICE, or "soft,progress=inline", which stands still between polls, and then these
 * arguments. Valid until the next call.
 */
const char *fixture_spec(const char *arguments);
/* Skips the test, and says why, unless that device is the software HCA in this process. */
void fixture_needs_inproc_device(void);
/* Skips the test, and says why, unless the device has all these SLUICE_CAP_ bits. */
void fixture_needs(const struct fixture *fixture, uint64_t capabilities);
/* Skips the test, and says why, if the device imitates this card, such as "cx4". */
void fixture_skip_on(const char *card, const char *reason);

/* Opens the device and makes a PD. Closing also destroys whatever is left of both ends. */
void fixture_open(struct fixture *fixture, const char *arguments);
void fixture_close(struct fixture *fixture);
/* Either may be NULL. The QP gets the end's CQ, and every right unless qp_attr gives some. */
void end_create(struct fixture *fixture, struct end *end, const struct sluice_cq_attr *cq_attr,
		const struct sluice_qp_attr *qp_attr);
void end_destroy(struct end *end);
void qps_connect(struct sluice_qp *a, struct sluice_qp *b, const struct sluice_qp_params *params);
/* Makes both ends afresh, and connects them. Each argument after the first may be NULL. */
void fixture_pair(struct fixture *fixture, const struct sluice_cq_attr *cq_attr,
		  const struct sluice_qp_attr *qp_attr, const struct sluice_qp_params *params);

/* For cmocka: a group shares one device, and each of its tests gets a new default pair on it. */
int fixture_group_setup(void **state);
int fixture_group_teardown(void **state);
int fixture_setup(void **state);
int fixture_teardown(void **state);
#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)
#define FIXTURE_RUN(name, tests) \
	cmocka_run_group_tests_name(name, tests, fixture_group_setup, fixture_group_teardown)

struct sluice_sge end_sge(const struct end *end, size_t offset, uint32_t length);
/* A signaled request for one buffer of a, aimed at the same offset in b. */
struct sluice_send fixture_request(const struct fixture *fixture, enum sluice_opcode opcode,
				   uint64_t id, const struct sluice_sge *sge);
void post_one(struct sluice_qp *qp, struct sluice_send request);
void post_receive(const struct end *end, uint64_t id, size_t offset, uint32_t length);

uint64_t now_ms(void);
/* One round of a wait: runs every share, yields, and fails the test once it has taken too long. */
void fixture_wait(const struct fixture *fixture, uint64_t started_ms);
/* Lets the device work for a while, for a test that expects nothing to happen. */
void fixture_idle(const struct fixture *fixture, unsigned int milliseconds);
struct sluice_completion await_completion(const struct fixture *fixture, struct sluice_cq *cq);
struct sluice_completion expect_completion(const struct fixture *fixture, struct sluice_cq *cq,
					   uint64_t id, enum sluice_status status);
void expect_no_completion(const struct fixture *fixture, struct sluice_cq *cq);
/* Passes over events of other types. */
struct sluice_event await_event(const struct fixture *fixture, enum sluice_event_type type);
uint64_t fixture_counter(const struct fixture *fixture, const char *name);

/* Bytes that depend on the seed and their position, and are never 0. */
void fill_pattern(uint8_t *bytes, size_t length, uint32_t seed);
bool is_zero(const uint8_t *bytes, size_t length);

#endif
