/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The two ends of a test. After the greeting, on the channel:
 *
 *     server: OFFER;  client, once its link is up: READY;  server: MTU
 *     client: the MTU to try the path with, or 0;  both, if so: ENDPOINT, and rounds of ARRIVED
 *     for each size:  client: PLAN;  both: ENDPOINT for each QP, READY;  the test runs;
 *                     client: FINISHED;  server: TOTALS
 *     client: a PLAN with no test
 *
 * Each end closes the channel, which waits for the other, before it closes its device.
 */
#ifndef BENCH_ENDS_H
#define BENCH_ENDS_H

#include "channel.h"
#include "device.h"

struct offer {
	char link_folder[FOLDER_BYTES]; /* of a memif link, from a server that has no port */
	uint8_t faulty;
};

struct totals {
	int64_t retransmits;
	uint64_t errors;
	uint64_t received;
	uint64_t duplicates;
	double local_msg_per_s; /* with persistent flushes: the same work without RDMA */
};

/* Each opens the channel unless it is open already, and closes it. */
int client_run(const struct options *options, struct channel *channel);
int server_run(const struct options *options, struct channel *channel);
/* Refuses bad work before anything is started. */
int client_check(const struct options *options);
int pair_run(const struct options *options);

#endif
