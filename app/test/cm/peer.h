/* SPDX-License-Identifier: BSD-3-Clause */
/* The near node as a scripted peer on QP 1, toward the far node's manager. */
#ifndef SLUICE_TEST_CM_PEER_H
#define SLUICE_TEST_CM_PEER_H

#include "mad.h"
#include "node.h"

extern struct sluice_listener *far_listener;

int peer_open_nodes(void **state);
int peer_start(void **state);
int peer_stop(void **state);
/* Closes the near node without a word. */
void peer_vanish(void);
#define PEER_TEST(test) cmocka_unit_test_setup_teardown(test, peer_start, peer_stop)

/* From the near node to the far node's listener. */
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
/* Takes those that have come. */
uint32_t peer_count_messages(void);

#endif
