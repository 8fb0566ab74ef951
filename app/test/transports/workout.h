/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Random work on one transport, in loopback, held to a plain model of memory and keys.
 *
 * A workout makes its own PD, queues and memory, uses one share and never calls cmocka, so any
 * number can run on the threads of one device. Open the device with faults to test recovery.
 */
#ifndef SLUICE_TEST_WORKOUT_H
#define SLUICE_TEST_WORKOUT_H

#include <stdbool.h>

#include <sluice.h>

struct workout_kind {
	const char *name;
	uint32_t transport; /* the requester's */
	bool shares_receives;
	uint32_t inline_receive_bytes;
};

/* Every transport, with and without what it can have. Ends with an entry that has no name. */
extern const struct workout_kind workout_kinds[];

struct workout_result {
	char failure[256];
	uint32_t requests;
	uint32_t messages_sent;
	uint32_t messages_received; /* on UC and UD, some are lost and some come twice */
	uint32_t key_operations;
	uint32_t stale_keys; /* that were tried, and refused */
};

/* The work depends on $SLUICE_TEST_SEED and the stream. A round is up to 16 requests. */
bool workout_run(struct sluice_device *device, uint32_t share, const struct workout_kind *kind,
		 uint16_t stream, uint32_t rounds, struct workout_result *result);

#endif
