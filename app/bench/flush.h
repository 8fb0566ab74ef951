/* SPDX-License-Identifier: BSD-3-Clause */
/* What flush_bw and flush_lat add to a WRITE test: a flush after each burst, and a file. */
#ifndef BENCH_FLUSH_H
#define BENCH_FLUSH_H

#include "session.h"

#define DEFAULT_FOLDER "/var/tmp"

/* As region_create(), in a temporary file, and with the right to persist. */
int region_create_in_file(struct region *region, const struct device *device, size_t length,
			  uint32_t access, const char *folder);
/* The rights that a QP needs to serve any flush that its device can. */
uint32_t flush_rights(const struct device *device);

/* Posts the last `count` messages of the lane, their flush, and any marker. One completes. */
int flush_post(struct session *session, struct lane *lane, struct sluice_send *requests,
	       uint32_t count, uint64_t id);
/* On the server, once the client is done: the same batches by memcpy() and msync(). */
int flush_measure_locally(struct session *session, double seconds, double *messages_per_second);

#endif
