/* SPDX-License-Identifier: BSD-3-Clause */
/* The mbufs that a device builds its frames in. */
#ifndef SLUICE_SOFT_POOL_H
#define SLUICE_SOFT_POOL_H

#include <rte_mbuf.h>

/* Room for the largest frame, and for drivers that round their buffers down to whole KiB. */
#define POOL_FRAME_BYTES 5120

int pool_create(uint32_t frames_per_queue, uint16_t queues, int numa_node,
		struct rte_mempool **pool);
/*
 * For a pool whose mbufs may still be in the transmit queue of a port that runs on. It is freed by
 * the first call here that finds them all back.
 */
void pool_retire(struct rte_mempool *pool);

#endif
