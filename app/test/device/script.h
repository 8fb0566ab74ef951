/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One QP of a software HCA, with the test as its peer on a cable. The device moves only inside
 * these calls and has no ACK timer unless a test asks for one, so a script always takes the same
 * course.
 *
 * PSNs here count from each side's first, which lies just before the wrap.
 */
#ifndef SLUICE_TEST_DEVICE_SCRIPT_H
#define SLUICE_TEST_DEVICE_SCRIPT_H

#include "cable.h"

#define MTU 256
#define REMOTE_ADDRESS UINT64_C(0x1122334455667788)
#define REMOTE_KEY 0x99aabbccu

enum family { IPV4, IPV6 }; /* as indexes of the device's addresses */

struct script {
	struct fixture fixture;
	struct end end;
	struct station device;
	struct station peer;
	struct sluice_counter counters[128]; /* as they were when the QP was connected */
	uint8_t data[1 << 16];               /* never 0 */
};

extern struct script script;

int script_open(void **state);
int script_close(void **state);
/* Makes a new QP, with zeroed memory. `params` adds to the defaults, and may be NULL. */
void script_connect(enum family family, const struct sluice_qp_params *params);
int script_setup(void **state);
#define SCRIPT_TEST(test) cmocka_unit_test_setup(test, script_setup)
#define SCRIPT_RUN(name, tests) cmocka_run_group_tests_name(name, tests, script_open, script_close)

/* A packet with a length and no payload gets script.data, from the offset that its PSN implies. */
struct raw_frame peer_frame(struct packet packet);
void peer_send(struct packet packet);
#define PEER_SEND(...) peer_send((struct packet){ __VA_ARGS__ })
void peer_acknowledge(uint8_t syndrome, uint32_t psn);
/* Designators for an offset in the QP's memory. */
#define AT(offset) \
	.address = (uintptr_t)script.end.memory + (offset), .rkey = sluice_mr_rkey(script.end.mr)

/* Lets the device do all that it can. */
void settle(void);
/* Its payload lasts until the next call. */
struct packet next_packet(void);
struct packet expect_packet(uint8_t opcode, uint32_t psn);
struct packet expect_acknowledge(uint8_t syndrome, uint32_t psn);
void expect_silence(void);

/* A signaled request for this much of the QP's memory, from offset 0. */
struct sluice_send script_request(enum sluice_opcode opcode, uint64_t id, uint32_t length);
void post_request(enum sluice_opcode opcode, uint64_t id, uint32_t length);
struct sluice_completion expect_status(uint64_t id, enum sluice_status status);
void expect_nothing_completed(void);
/* How far a counter has moved since the QP was connected. */
uint64_t counted(const char *name);
/* The same for the sum of all whose names start so. */
uint64_t counted_all(const char *prefix);

#endif
