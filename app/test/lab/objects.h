/* SPDX-License-Identifier: BSD-3-Clause */
/* The objects that objects_by_sluice.c and objects_by_verbs.c both make, to compare the commands.
 */
#ifndef SLUICE_TEST_LAB_OBJECTS_H
#define SLUICE_TEST_LAB_OBJECTS_H

#include <err.h>
#include <stdlib.h>

#define NEED(condition) ((condition) ? (void)0 : err(1, "not true: %s", #condition))

/* No two are alike, so that a value in the wrong field shows. */
enum {
	REGION_BYTES = 4096,
	CQ_DEPTH = 255,
	SEND_DEPTH = 64,
	RECEIVE_DEPTH = 32,
	REMOTE_QPN = 0x123,
	REMOTE_PSN = 0x456,
	SEND_PSN = 0x789,
	RESPONDER_DEPTH = 4,
	INITIATOR_DEPTH = 2,
	TRAFFIC_CLASS = 0x68,
	HOP_LIMIT = 33,
	RNR_TIMER = 12,
	ACK_TIMEOUT = 14,
	RETRIES = 5,
	RNR_RETRIES = 3,
	QKEY = 0xabc,
	SRQ_DEPTH = 127,
	SRQ_LIMIT = 9,
	DC_KEY = 0xdef,
	LARGER_CQ_DEPTH = 511,
	ETHERNET_DEPTH = 16,
	TABLE_SIZE = 2,
	BAD_KEY = 0x4321,
	PATIENCE_SECONDS = 120,
};

/* ::ffff:192.0.2.3. Linux finds its MAC address by ARP. */
#define REMOTE_GID \
	{ \
		[10] = 0xff, 0xff, 192, 0, 2, 3 \
	}
/* ::ffff:239.1.2.3 */
#define GROUP_GID \
	{ \
		[10] = 0xff, 0xff, 239, 1, 2, 3 \
	}
#define HASH_KEY "A key of forty bytes for a Toeplitz hash"
#define REMOTE_MAC \
	{ \
		2, 0, 0, 0, 1, 0 \
	}

#endif
