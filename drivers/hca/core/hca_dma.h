/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that the device reaches: rings, doorbell records, mailboxes and firmware pages. */
#ifndef SLUICE_HCA_DMA_H
#define SLUICE_HCA_DMA_H

#include <pthread.h>
#include <sys/queue.h>

#include "bus.h"
#include "dma_buffer.h"
#include "hw_regs.h"

/* Class 0 is one cache line, and class n is n pages. Anything larger has a slab to itself. */
#define DMA_CLASSES 65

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

/* After a failure too, the caller frees it. A ring of 0 bytes is left out. */
static inline int hca_queue_memory_alloc(struct dma_pool *pool, size_t ring_bytes,
					 struct queue_memory *memory)
{
	size_t bytes = ring_bytes > HW_PAGE_SIZE ? ring_bytes : HW_PAGE_SIZE;
	int error = ring_bytes != 0 ? hca_dma_alloc(pool, bytes, &memory->ring) : 0;

	/* Every kind of doorbell record fits in a cache line. */
	return error != 0 ? error : hca_dma_alloc(pool, RTE_CACHE_LINE_MIN_SIZE, &memory->record);
}

static inline void hca_queue_memory_free(struct dma_pool *pool, struct queue_memory *memory)
{
	hca_dma_free(pool, &memory->ring);
	hca_dma_free(pool, &memory->record);
}

#endif
