/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that the device reaches: rings, doorbell records, mailboxes and firmware pages. */
#ifndef SLUICE_HCA_DMA_H
#define SLUICE_HCA_DMA_H

#include <pthread.h>
#include <sys/queue.h>

#include "bus.h"

/* Class 0 is one cache line, and class n is n pages. Anything larger has a slab to itself. */
#define DMA_CLASSES 65

struct dma_slab;

struct dma_buffer {
	void *address;
	uint64_t iova;
	size_t bytes;
	struct dma_slab *slab;
};

/*
 * Slabs keep the kernel and the IOMMU from seeing each of a hundred thousand queues. They are in
 * DPDK's huge pages while it has any, and otherwise in ordinary ones.
 */
struct dma_pool {
	struct bus *bus;
	bool frozen; /* the device may still use what is freed, so keep it until the end */
	pthread_mutex_t all_lock;
	LIST_HEAD(, dma_slab) all;
	LIST_HEAD(, dma_slab) with_room[DMA_CLASSES];
	bool has_slab[DMA_CLASSES];
};

/*
 * Zeroed. One whole cache line if that is enough, and otherwise whole, aligned 4 KiB pages. This
 * and freeing need the device's lock, unless the buffer has a slab to itself.
 */
int hca_dma_alloc(struct dma_pool *pool, size_t bytes, struct dma_buffer *buffer);
/* A buffer that is all zeros, or already freed, is left alone. */
void hca_dma_free(struct dma_pool *pool, struct dma_buffer *buffer);
/* Closes the bus, and frees whatever is left once no DMA can reach it. */
void hca_dma_close(struct dma_pool *pool);

#endif
