/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The near node as a scripted peer on QP 1, toward the far node's manager. Messages are bytes, with
 * offsets from the specification, so they share nothing with the manager's tables.
 */
#ifndef SLUICE_TEST_CM_PEER_H
#define SLUICE_TEST_CM_PEER_H

#include "node.h"

enum { REQ = 0x10, MRA, REJ, REP, RTU, DREQ, DREP };

/* From the start of the MAD. */
enum {
	AT_VERSION = 2,
	AT_KIND = 16,
	AT_LOCAL_ID = 24,
	AT_REMOTE_ID = 28,
	AT_REQ_SERVICE = 32,
	AT_REQ_QPN = 56,
	AT_REQ_TRANSPORT = 67,
	AT_REQ_PSN = 68,
	AT_REQ_TIMEOUT = 71,
	AT_REQ_MTU = 74,
	AT_REQ_RETRIES = 75,
	AT_REQ_LOCAL_GID = 80,
	AT_REQ_REMOTE_GID = 96,
	AT_REQ_IP_HEADER = 164,
	AT_MRA_TIMEOUT = 33,
	AT_REJ_DETAIL_BYTES = 33,
	AT_REJ_REASON = 34,
	AT_REJ_DETAIL = 36,
	AT_REP_QPN = 36,
	AT_REP_PSN = 44,
	AT_DREQ_QPN = 32,
};

struct mad {
	uint8_t bytes[256];
};

extern struct sluice_listener *far_listener;

int peer_open_nodes(void **state);
int peer_start(void **state);
int peer_stop(void **state);
#define PEER_TEST(test) cmocka_unit_test_setup_teardown(test, peer_start, peer_stop)

uint64_t mad_get(const struct mad *mad, size_t at, size_t bytes);
void mad_set(struct mad *mad, size_t at, size_t bytes, uint64_t value);
struct mad mad_make(int kind, uint32_t local_id, uint32_t remote_id);
/* One that the listener takes. It asks for answers to be repeated only after many seconds. */
struct mad mad_request(uint32_t id, uint32_t qpn);

/* Bytes past the end of the MAD are zeros. */
void peer_send_bytes(const struct mad *mad, uint32_t length);
void peer_send(struct mad mad);
void peer_send_through(struct sluice_ah *ah, struct mad mad);
struct mad peer_expect(int kind);
/* Passes over repeats of a message. */
struct mad peer_expect_after(const struct mad *repeated, int kind);
void peer_expect_rejection(enum sluice_cm_reason reason);
void peer_expect_nothing(void);

#endif
