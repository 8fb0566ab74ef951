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
 * For a port that runs on after the device has gone, with mbufs of ours in its transmit queue. Such
 * a pool is never freed, but kept for the next device. Giving back takes NULL.
 */
int pool_borrow(uint32_t frames_per_queue, uint16_t queues, int numa_node,
		struct rte_mempool **pool);
void pool_give_back(struct rte_mempool *pool);

#endif
