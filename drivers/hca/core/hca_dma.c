/* SPDX-License-Identifier: BSD-3-Clause */
#include "hca_dma.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <numa.h>
#include <rte_eal.h>
#include <rte_malloc.h>

#include "lazy_pages.h"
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
	bool is_dpdks;  /* and not a mapping of its own */
	bool is_mapped; /* by the bus */
};

static void unmap_slab(struct dma_pool *pool, struct dma_slab *slab)
{
	if (slab->is_mapped)
		pool->bus->ops->dma_unmap(pool->bus, slab->address, slab->bytes, slab->iova);
}

static void free_slab(struct dma_slab *slab)
{
	if (slab->is_dpdks)
		rte_free(slab->address);
	else if (slab->address != NULL)
		munmap(slab->address, slab->bytes);
	free(slab);
}

static int add_slab(struct dma_pool *pool, size_t buffer_bytes, size_t buffers,
		    struct dma_slab **result)
{
	struct dma_slab *slab = calloc(1, sizeof(*slab));
	size_t bytes = buffer_bytes * buffers;
	unsigned int alignment = RTE_MIN(buffer_bytes, (size_t)HW_PAGE_SIZE);
	int node = pool->bus->numa_node;
	int error = 0;

	if (slab == NULL)
		return FAIL(ENOMEM, "no memory to keep track of %zu KiB of queues", bytes >> 10);
	slab->bytes = bytes;
	if (rte_eal_has_hugepages()) {
		slab->address = rte_malloc_socket("sluice", bytes, alignment, node);
		if (slab->address == NULL && node != SOCKET_ID_ANY) {
			LOG_INFO_LINE("no huge pages on the device's NUMA node %d: using another's",
				      node);
			slab->address = rte_malloc("sluice", bytes, alignment);
		}
	}
	slab->is_dpdks = slab->address != NULL;
	/* DPDK's heap of ordinary pages is no faster than these, and can neither grow nor shrink.
	 */
	if (!slab->is_dpdks && (slab->address = lazy_pages_map(bytes)) != NULL) {
		/* Rings would only swell a core file. sluice-bench counts them by this mark. */
		(void)madvise(slab->address, bytes, MADV_DONTDUMP);
		if (node >= 0 && numa_available() == 0)
			numa_tonode_memory(slab->address, bytes, node);
	}
	slab->iova = (uintptr_t)slab->address;
	/* A device in this process reaches any address, and mapping would only fill the pages. */
	slab->is_mapped = pool->bus->pci_device_id != 0;
	if (slab->address == NULL) {
		error = FAIL(ENOMEM, "no memory for %zu KiB of queues: make fewer, or shallower",
			     bytes >> 10);
	} else if (slab->is_mapped) {
		/* Before Linux 5.12, fork() could leave the pinned pages to the child. */
		if (!slab->is_dpdks)
			(void)madvise(slab->address, bytes, MADV_DONTFORK);
		error = pool->bus->ops->dma_map(pool->bus, slab->address, bytes, true, &slab->iova);
	}
	if (error != 0) {
		free_slab(slab);
		return error;
	}
	slab->all_free = UINT64_MAX >> (MOST_BUFFERS - buffers);
	slab->free = slab->all_free;
	pthread_mutex_lock(&pool->all_lock);
	LIST_INSERT_HEAD(&pool->all, slab, all);
	pthread_mutex_unlock(&pool->all_lock);
	*result = slab;
	return 0;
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
		if (pooled) {
			LIST_INSERT_HEAD(&pool->with_room[class], slab, with_room);
			/* A second slab means many queues, and this saves their page faults. */
			if (pool->has_slab[class] && !slab->is_dpdks)
				(void)madvise(slab->address, slab->bytes, MADV_POPULATE_WRITE);
			pool->has_slab[class] = true;
		}
	}
	size_t offset = rte_bsf64(slab->free) * bytes;

	slab->free &= slab->free - 1;
	if (pooled && slab->free == 0)
		LIST_REMOVE(slab, with_room);
	*buffer = (struct dma_buffer){ slab->address + offset, slab->iova + offset, bytes, slab };
	/* A large ring in new pages is zeros already, and takes memory as it is used. */
	if (pooled || slab->is_dpdks)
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
		/* The last slab with room stays, or a queue that comes and goes would thrash. */
		if (slab->free != slab->all_free || (LIST_FIRST(&pool->with_room[class]) == slab &&
						     LIST_NEXT(slab, with_room) == NULL))
			return;
		LIST_REMOVE(slab, with_room);
	}
	pthread_mutex_lock(&pool->all_lock);
	LIST_REMOVE(slab, all);
	pthread_mutex_unlock(&pool->all_lock);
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
