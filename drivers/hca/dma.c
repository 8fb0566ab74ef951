/* SPDX-License-Identifier: BSD-3-Clause */
#include "dma.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <rte_malloc.h>

#include "hw_regs.h"
#include "log.h"

#define SLAB_BYTES ((size_t)512 << 10)
#define MOST_BUFFERS ((size_t)64)

struct dma_slab {
	LIST_ENTRY(dma_slab) all;
	LIST_ENTRY(dma_slab) with_room;
	uint8_t *address;
	uint64_t iova;
	size_t bytes;
	uint64_t free; /* a bit for each buffer */
	uint64_t all_free;
};

static void *allocate_near(int node, size_t bytes, unsigned int alignment)
{
	void *address = rte_malloc_socket("sluice", bytes, alignment, node);

	if (address != NULL || node == SOCKET_ID_ANY)
		return address;
	LOG_INFO_LINE("no memory on the device's NUMA node %d: using another's", node);
	return rte_malloc("sluice", bytes, alignment);
}

static int add_slab(struct dma_pool *pool, size_t buffer_bytes, size_t buffers,
		    struct dma_slab **result)
{
	struct dma_slab *slab = calloc(1, sizeof(*slab));
	size_t bytes = buffer_bytes * buffers;
	void *address = allocate_near(pool->bus->numa_node, bytes,
				      RTE_MIN(buffer_bytes, (size_t)HW_PAGE_SIZE));
	int error;

	if (slab == NULL || address == NULL)
		error = FAIL(ENOMEM,
			     "no DPDK memory for %zu KiB of queues: add huge pages, or raise the "
			     "EAL's -m",
			     bytes >> 10);
	else
		error = pool->bus->ops->dma_map(pool->bus, address, bytes, true, &slab->iova);
	if (error != 0) {
		rte_free(address);
		free(slab);
		return error;
	}
	slab->address = address;
	slab->bytes = bytes;
	slab->all_free = UINT64_MAX >> (MOST_BUFFERS - buffers);
	slab->free = slab->all_free;
	LIST_INSERT_HEAD(&pool->all, slab, all);
	*result = slab;
	return 0;
}

static void unmap_slab(struct dma_pool *pool, struct dma_slab *slab)
{
	pool->bus->ops->dma_unmap(pool->bus, slab->address, slab->bytes, slab->iova);
}

static void free_slab(struct dma_slab *slab)
{
	rte_free(slab->address);
	free(slab);
}

int hca_dma_alloc(struct dma_pool *pool, size_t bytes, struct dma_buffer *buffer)
{
	bytes = bytes <= RTE_CACHE_LINE_MIN_SIZE ? RTE_CACHE_LINE_SIZE
						 : RTE_ALIGN_CEIL(bytes, HW_PAGE_SIZE);
	size_t class = bytes / HW_PAGE_SIZE;
	bool pooled = class < DMA_CLASSES;
	struct dma_slab *slab = pooled ? LIST_FIRST(&pool->with_room[class]) : NULL;

	if (slab == NULL) {
		int error = add_slab(pool, bytes,
				     pooled ? RTE_MIN(SLAB_BYTES / bytes, MOST_BUFFERS) : 1, &slab);

		if (error != 0)
			return error;
		if (pooled)
			LIST_INSERT_HEAD(&pool->with_room[class], slab, with_room);
	}
	size_t offset = rte_bsf64(slab->free) * bytes;

	slab->free &= slab->free - 1;
	if (pooled && slab->free == 0)
		LIST_REMOVE(slab, with_room);
	*buffer = (struct dma_buffer){ slab->address + offset, slab->iova + offset, bytes, slab };
	memset(buffer->address, 0, bytes);
	return 0;
}

void hca_dma_free(struct dma_pool *pool, struct dma_buffer *buffer)
{
	struct dma_slab *slab = buffer->slab;
	size_t class = buffer->bytes / HW_PAGE_SIZE;

	buffer->slab = NULL;
	if (slab == NULL || pool->frozen)
		return;
	if (class < DMA_CLASSES) {
		if (slab->free == 0)
			LIST_INSERT_HEAD(&pool->with_room[class], slab, with_room);
		slab->free |= UINT64_C(1) << (buffer->iova - slab->iova) / buffer->bytes;
		/*
		 * The last slab with room stays, or making and destroying one queue would thrash.
		 */
		if (slab->free != slab->all_free || (LIST_FIRST(&pool->with_room[class]) == slab &&
						     LIST_NEXT(slab, with_room) == NULL))
			return;
		LIST_REMOVE(slab, with_room);
	}
	LIST_REMOVE(slab, all);
	unmap_slab(pool, slab);
	free_slab(slab);
}

void hca_dma_close(struct dma_pool *pool)
{
	struct dma_slab *slab;
	struct dma_slab *next;

	LIST_FOREACH (slab, &pool->all, all)
		unmap_slab(pool, slab);
	pool->bus->ops->close(pool->bus);
	for (slab = LIST_FIRST(&pool->all); slab != NULL; slab = next) {
		next = LIST_NEXT(slab, all);
		free_slab(slab);
	}
}
