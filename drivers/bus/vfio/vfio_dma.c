/* SPDX-License-Identifier: BSD-3-Clause */
#include "vfio_dma.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_common.h>

#include "log.h"
#include "vfio_heaps.h"
#include "vfio_host.h"

#define LARGE_PAGE (UINT64_C(2) << 20)
/* Sharing saves DMA entries where many small regions lie on a page, and is of use nowhere else. */
#define MOST_SHARED_PAGES 4

/*
 * An address may have been given other pages since it was last mapped, and the IOMMU keeps the old
 * ones. So a mapping is shared only if its page frames are known, and are the same.
 */
struct identity {
	struct iova_range pages; /* virtual addresses */
	uint64_t writable;
	uint64_t frames[MOST_SHARED_PAGES];
};

struct mapping {
	struct identity identity;
	bool is_shareable;
	uint64_t users;
	struct iova_run run;
};

struct vfio_dma {
	const struct vfio_iommu *iommu;
	struct vfio_heaps *heaps;
	pthread_mutex_t lock;
	struct iova_pool pool;
	void *by_iova;     /* a tsearch() tree of all mappings */
	void *by_identity; /* and one of those that are shareable */
};

bool vfio_dma_still_fits(const struct vfio_dma *dma)
{
	struct vfio_iommu_limits limits;

	if (vfio_iommu_read_limits(dma->iommu, &limits) != 0)
		return false;
	for (size_t i = 0; i < limits.usable_count; i++) {
		if (iova_covers(limits.usable[i], dma->pool.window))
			return true;
	}
	return false;
}

int vfio_dma_create(const struct vfio_iommu *iommu, void (*stop_devices)(void *context),
		    void *context, struct vfio_dma **result)
{
	/* Keeping clear of zero makes a forgotten address fault. */
	struct iova_range reserved[RTE_MAX_MEMSEG_LISTS + 1] = { { 0, LARGE_PAGE } };
	struct vfio_iommu_limits limits;
	int error = vfio_iommu_read_limits(iommu, &limits);

	if (error != 0)
		return FAIL(error, "VFIO does not describe its IOMMU (%s): see dmesg",
			    strerror(error));
	struct vfio_dma *dma = calloc(1, sizeof(*dma));

	if (dma == NULL)
		return FAIL(ENOMEM, "no memory for a VFIO container");
	error = vfio_heaps_create(iommu, stop_devices, context, &dma->heaps);
	if (error != 0) {
		free(dma);
		return error;
	}
	dma->iommu = iommu;
	pthread_mutex_init(&dma->lock, NULL);
	size_t count = 1 + vfio_heaps_ranges(dma->heaps, reserved + 1);

	iova_pool_init(&dma->pool,
		       iova_largest_gap(limits.usable, limits.usable_count, reserved, count));
	*result = dma;
	return 0;
}

static void keep(void *mapping __rte_unused)
{
}

/* The EAL may keep the container open, so what is left in it is unmapped. */
void vfio_dma_destroy(struct vfio_dma *dma)
{
	struct iova_run *head = &dma->pool.head;

	vfio_heaps_destroy(dma->heaps);
	for (struct iova_run *run = head->next; run != head; run = run->next)
		(void)vfio_iommu_unmap(dma->iommu, run->range);
	tdestroy(dma->by_identity, keep);
	tdestroy(dma->by_iova, free);
	pthread_mutex_destroy(&dma->lock);
	free(dma);
}

static int compare_iovas(const void *left, const void *right)
{
	uint64_t a = ((const struct mapping *)left)->run.range.start;
	uint64_t b = ((const struct mapping *)right)->run.range.start;

	return (a > b) - (a < b);
}

static int compare_identities(const void *left, const void *right)
{
	return memcmp(&((const struct mapping *)left)->identity,
		      &((const struct mapping *)right)->identity, sizeof(struct identity));
}

static bool read_frames(struct identity *identity)
{
	size_t count = (identity->pages.end - identity->pages.start) / getpagesize();

	return count <= MOST_SHARED_PAGES &&
	       vfio_host_own_frames(identity->pages.start, count, identity->frames);
}

static void forget_mapping(struct vfio_dma *dma, struct mapping *mapping)
{
	tdelete(mapping, &dma->by_iova, compare_iovas);
	iova_give_back(&dma->pool, &mapping->run);
	free(mapping);
}

/*
 * Gives an errno. If a map stays in the kernel for want of an unmap, *is_stuck says so.
 *
 * Before Linux 6.2, a read-only pin of private memory that has not been written holds the shared
 * zero page, and the device never sees what is stored there later. A writable pin, however short,
 * gives the program pages of its own. It fails where the memory is read-only, and so cannot change.
 */
static int pin(const struct vfio_dma *dma, const struct mapping *mapping, bool *is_stuck)
{
	const struct identity *identity = &mapping->identity;
	int error = vfio_iommu_map(dma->iommu, identity->pages, mapping->run.range.start, true);

	if (identity->writable || (error != 0 && error != EFAULT))
		return error;
	error = error == 0 ? vfio_iommu_unmap(dma->iommu, mapping->run.range) : 0;
	*is_stuck = error != 0;
	return error != 0 ? error
			  : vfio_iommu_map(dma->iommu, identity->pages, mapping->run.range.start,
					   false);
}

/* Gives an errno, or ENOBUFS for a lack of memory and EADDRNOTAVAIL for one of bus addresses. */
static int add_mapping(struct vfio_dma *dma, struct iova_range pages, bool writable,
		       struct mapping **result)
{
	uint64_t size = pages.end - pages.start;
	/* At the same offset in a large page, the IOMMU and the device can use large pages. */
	uint64_t alignment = size >= LARGE_PAGE ? LARGE_PAGE : (uint64_t)getpagesize();
	struct mapping *mapping = malloc(sizeof(*mapping));
	bool is_stuck = false;

	if (mapping == NULL)
		return ENOBUFS;
	*mapping = (struct mapping){ .identity = { .pages = pages, .writable = writable } };
	if (!iova_take(&dma->pool, size, alignment, pages.start, &mapping->run)) {
		free(mapping);
		return EADDRNOTAVAIL;
	}
	int error = tsearch(mapping, &dma->by_iova, compare_iovas) != NULL
			    ? pin(dma, mapping, &is_stuck)
			    : ENOBUFS;

	if (error != 0) {
		if (!is_stuck)
			forget_mapping(dma, mapping);
		return error;
	}
	/* Now that the pages are pinned, no others can get their frames. */
	struct mapping **node = read_frames(&mapping->identity)
					? tsearch(mapping, &dma->by_identity, compare_identities)
					: NULL;

	mapping->is_shareable = node != NULL && *node == mapping;
	*result = mapping;
	return 0;
}

static struct iova_range pages_of(const void *address, size_t length)
{
	uint64_t start = (uintptr_t)address;
	uint64_t page = (uint64_t)getpagesize();

	return (struct iova_range){ RTE_ALIGN_FLOOR(start, page),
				    RTE_ALIGN_CEIL(start + length, page) };
}

int vfio_dma_map(struct vfio_dma *dma, void *address, size_t length, bool writable, uint64_t *iova)
{
	struct iova_range pages = pages_of(address, length);
	struct mapping key = { .identity = { .pages = pages, .writable = writable } };

	if (length == 0)
		return FAIL(EINVAL, "cannot map 0 bytes for DMA: give a length");
	if (pages.end <= (uintptr_t)address || length > pages.end - (uintptr_t)address)
		return vfio_iommu_explain(dma->iommu, EFAULT, address, length, writable);
	if (vfio_heaps_hold(dma->heaps, pages)) {
		*iova = (uintptr_t)address;
		return 0;
	}
	pthread_mutex_lock(&dma->lock);
	struct mapping **node = dma->by_identity != NULL && read_frames(&key.identity)
					? tfind(&key, &dma->by_identity, compare_identities)
					: NULL;
	struct mapping *mapping = node != NULL ? *node : NULL;
	int error = mapping == NULL ? add_mapping(dma, pages, writable, &mapping) : 0;

	if (error == 0) {
		mapping->users++;
		*iova = mapping->run.range.start + ((uintptr_t)address - pages.start);
	}
	pthread_mutex_unlock(&dma->lock);
	if (error == ENOBUFS)
		return FAIL(ENOMEM, "no memory to keep track of a DMA map");
	if (error == EADDRNOTAVAIL)
		return FAIL(EFAULT,
			    "the IOMMU has no run of %zu free bus addresses: check the length, or "
			    "deregister other regions",
			    length);
	return error != 0 ? vfio_iommu_explain(dma->iommu, error, address, length, writable) : 0;
}

void vfio_dma_unmap(struct vfio_dma *dma, void *address, size_t length, uint64_t iova)
{
	struct mapping key = {
		.run.range.start = iova - ((uintptr_t)address - pages_of(address, length).start),
	};

	pthread_mutex_lock(&dma->lock);
	struct mapping **node = tfind(&key, &dma->by_iova, compare_iovas);
	struct mapping *mapping = node != NULL ? *node : NULL;

	if (mapping != NULL && --mapping->users == 0) {
		if (mapping->is_shareable)
			tdelete(mapping, &dma->by_identity, compare_identities);
		/* Addresses that still lead to the old pages are never given out again. */
		if (vfio_iommu_unmap(dma->iommu, mapping->run.range) == 0)
			forget_mapping(dma, mapping);
	}
	pthread_mutex_unlock(&dma->lock);
}
