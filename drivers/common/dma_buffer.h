/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that a device reaches, as the driver hands it to its data path. */
#ifndef SLUICE_DMA_BUFFER_H
#define SLUICE_DMA_BUFFER_H

#include <stddef.h>
#include <stdint.h>

struct dma_buffer {
	void *address;
	uint64_t iova;
	size_t bytes;
	struct dma_slab *slab; /* the allocator's */
};

/* A queue's ring and its doorbell record. */
struct queue_memory {
	struct dma_buffer ring;
	struct dma_buffer record;
};

#endif
