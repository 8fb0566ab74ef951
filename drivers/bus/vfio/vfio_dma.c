/* SPDX-License-Identifier: BSD-3-Clause */
#include "vfio_dma.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/vfio.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_errno.h>
#include <rte_memory.h>

#include "log.h"
#include "vfio_host.h"
#include "vfio_iova.h"

#define MEMORY_CALLBACK "sluice-vfio"
#define MAX_USABLE_RANGES 64
#define LARGE_PAGE (UINT64_C(2) << 20)
/* What any IOMMU can do, for kernels before 5.4, which do not tell. */
#define SAFE_RANGE ((struct iova_range){ UINT64_C(1) << 32, UINT64_C(1) << 39 })

/* The addresses that DPDK has set aside for huge pages of one size. */
struct heap {
	struct iova_range range;
	uint64_t page_size;
	bool *mapped; /* by page */
};

/*
 * Only maps of the very same pages share one of these. Were a part of it shared too, the rest could
 * be freed and come back as other pages, which the IOMMU would not see.
 */
struct mapping {
	struct iova_range pages; /* virtual addresses */
	bool writable;
	uint64_t users;
	struct iova_run run;
};

struct usable {
	struct iova_range ranges[MAX_USABLE_RANGES];
	size_t count;
};

struct vfio_dma {
	int fd;
	struct heap heaps[RTE_MAX_MEMSEG_LISTS];
	size_t heap_count;
	/* Memory events take it inside DPDK's memory lock, so call no DPDK allocator under it. */
	pthread_mutex_t lock;
	struct iova_pool pool;
	void *mappings; /* a tsearch() tree */
};

static int kernel_map(int fd, struct iova_range pages, uint64_t iova, bool writable)
{
	struct vfio_iommu_type1_dma_map request = {
		.argsz = sizeof(request),
		.flags = VFIO_DMA_MAP_FLAG_READ | (writable ? VFIO_DMA_MAP_FLAG_WRITE : 0),
		.vaddr = pages.start,
		.iova = iova,
		.size = pages.end - pages.start,
	};

	return ioctl(fd, VFIO_IOMMU_MAP_DMA, &request) == 0 ? 0 : errno;
}

static void kernel_unmap(int fd, uint64_t iova, uint64_t size)
{
	struct vfio_iommu_type1_dma_unmap request = {
		.argsz = sizeof(request),
		.iova = iova,
		.size = size,
	};

	if (ioctl(fd, VFIO_IOMMU_UNMAP_DMA, &request) != 0)
		LOG_WARNING_LINE("cannot unmap bus address %#" PRIx64 ", which stays locked: %s",
				 iova, strerror(errno));
}

/*
 * Before Linux 6.2, a read-only pin of private memory that has not been written holds the shared
 * zero page, and the device never sees what is stored there later. A writable pin, however short,
 * gives the program pages of its own. It fails where the memory is read-only, and so cannot change.
 */
static void unshare_pages(int fd, struct iova_range pages, uint64_t iova)
{
	if (kernel_map(fd, pages, iova, true) == 0)
		kernel_unmap(fd, iova, pages.end - pages.start);
}

static int explain_map_error(int error, const void *address, size_t length, bool writable)
{
	struct vfio_host host;
	char text[256];

	if (error == EFAULT)
		return FAIL(EFAULT,
			    "the %zu bytes at %p are not all mapped%s, or cannot be pinned: "
			    "register %smemory, and no shared mapping of a file on disk",
			    length, address, writable ? " and writable" : "",
			    writable ? "writable " : "mapped ");
	if (error == ENOSPC)
		return FAIL(
			ENOSPC,
			"VFIO has run out of DMA entries: register fewer and larger "
			"regions, take them from rte_malloc(), or run \"echo 1000000 | sudo tee "
			"/sys/module/vfio_iommu_type1/parameters/dma_entry_limit\" and restart");
	vfio_host_describe(&host);
	if (error == ENOMEM && host.lock_limit != UINT64_MAX) {
		uint64_t need = RTE_MAX(vfio_host_locked() + length, host.dpdk_bytes);

		vfio_explain_lock_limit(host.lock_limit, need, text, sizeof(text));
		return FAIL(ENOMEM, "cannot map %zu bytes for DMA: %s", length, text);
	}
	return FAIL(error, "cannot map the %zu bytes at %p for DMA: %s; dmesg may say more", length,
		    address, strerror(error));
}

static void read_usable(int fd, struct usable *usable)
{
	union {
		struct vfio_iommu_type1_info info;
		uint8_t bytes[4096];
	} reply = { .info.argsz = sizeof(reply) };
	struct vfio_iommu_type1_info_cap_iova_range cap = { 0 };
	uint32_t at = 0;

	*usable = (struct usable){ { SAFE_RANGE }, 1 };
	if (ioctl(fd, VFIO_IOMMU_GET_INFO, &reply) == 0 &&
	    (reply.info.flags & VFIO_IOMMU_INFO_CAPS))
		at = reply.info.cap_offset;
	/* Older kernels do not align their capabilities. */
	for (; at != 0; at = cap.header.next) {
		memcpy(&cap, reply.bytes + at, sizeof(cap));
		if (cap.header.id == VFIO_IOMMU_TYPE1_INFO_CAP_IOVA_RANGE)
			break;
	}
	if (at == 0)
		return;
	usable->count = RTE_MIN(cap.nr_iovas, (uint32_t)MAX_USABLE_RANGES);
	for (size_t i = 0; i < usable->count; i++) {
		struct vfio_iova_range range;

		memcpy(&range, reply.bytes + at + sizeof(cap) + i * sizeof(range), sizeof(range));
		usable->ranges[i].start = range.start;
		usable->ranges[i].end = range.end == UINT64_MAX ? range.end : range.end + 1;
	}
}

static bool covers(struct iova_range outer, struct iova_range inner)
{
	return outer.start <= inner.start && inner.end <= outer.end;
}

bool vfio_dma_still_fits(const struct vfio_dma *dma)
{
	struct usable usable;

	read_usable(dma->fd, &usable);
	for (size_t i = 0; i < usable.count; i++) {
		if (covers(usable.ranges[i], dma->pool.window))
			return true;
	}
	return false;
}

static struct heap *heap_of(struct vfio_dma *dma, struct iova_range range)
{
	for (size_t i = 0; i < dma->heap_count; i++) {
		if (covers(dma->heaps[i].range, range))
			return &dma->heaps[i];
	}
	return NULL;
}

/* Page by page, as DPDK frees them so and the kernel does not split a map. Gives an errno. */
static int set_heap_pages(struct vfio_dma *dma, struct heap *heap, struct iova_range range,
			  bool mapped)
{
	uint64_t size = heap->page_size;

	for (uint64_t at = RTE_ALIGN_FLOOR(range.start, size); at < range.end; at += size) {
		bool *state = &heap->mapped[(at - heap->range.start) / size];
		int error = 0;

		if (*state == mapped)
			continue;
		if (mapped)
			error = kernel_map(dma->fd, (struct iova_range){ at, at + size }, at, true);
		else
			kernel_unmap(dma->fd, at, size);
		/* In a container shared with the EAL, the EAL maps them first. */
		if (error != 0 && error != EEXIST)
			return error;
		*state = mapped;
	}
	return 0;
}

/* An event cannot fail. vfio_dma_map() tries a missing page again, and reports. */
static void on_memory_event(enum rte_mem_event event, const void *address, size_t length, void *arg)
{
	struct iova_range range = { (uintptr_t)address, (uintptr_t)address + length };
	struct vfio_dma *dma = arg;
	struct heap *heap = heap_of(dma, range);

	if (heap == NULL)
		return;
	pthread_mutex_lock(&dma->lock);
	(void)set_heap_pages(dma, heap, range, event == RTE_MEM_EVENT_ALLOC);
	pthread_mutex_unlock(&dma->lock);
}

static int map_present_page(const struct rte_memseg_list *list __rte_unused,
			    const struct rte_memseg *page, void *dma)
{
	on_memory_event(RTE_MEM_EVENT_ALLOC, page->addr, page->len, dma);
	return 0;
}

static int add_heap(const struct rte_memseg_list *list, void *arg)
{
	struct vfio_dma *dma = arg;
	struct heap *heap = &dma->heaps[dma->heap_count];

	if (list->external)
		return 0;
	heap->range.start = (uintptr_t)list->base_va;
	heap->range.end = heap->range.start + list->len;
	heap->page_size = list->page_sz;
	heap->mapped = calloc(list->len / list->page_sz + 1, sizeof(*heap->mapped));
	dma->heap_count++;
	return heap->mapped == NULL ? -1 : 0;
}

static void place_pool(struct vfio_dma *dma)
{
	/* Keeping clear of zero makes a forgotten address fault. */
	struct iova_range reserved[RTE_MAX_MEMSEG_LISTS + 1] = { { 0, LARGE_PAGE } };
	struct usable usable;

	read_usable(dma->fd, &usable);
	for (size_t i = 0; i < dma->heap_count; i++)
		reserved[i + 1] = dma->heaps[i].range;
	iova_pool_init(&dma->pool, iova_largest_gap(usable.ranges, usable.count, reserved,
						    dma->heap_count + 1));
}

static void free_dma(struct vfio_dma *dma)
{
	for (size_t i = 0; i < dma->heap_count; i++)
		free(dma->heaps[i].mapped);
	pthread_mutex_destroy(&dma->lock);
	free(dma);
}

int vfio_dma_create(int container_fd, struct vfio_dma **result)
{
	struct vfio_dma *dma = calloc(1, sizeof(*dma));

	if (dma == NULL)
		return FAIL(ENOMEM, "no memory for a VFIO container");
	dma->fd = container_fd;
	pthread_mutex_init(&dma->lock, NULL);
	/* With --legacy-mem there are no events, as memory never comes or goes. */
	if (rte_memseg_list_walk(add_heap, dma) != 0 ||
	    (rte_mem_event_callback_register(MEMORY_CALLBACK, on_memory_event, dma) != 0 &&
	     rte_errno != ENOTSUP)) {
		free_dma(dma);
		return FAIL(ENOMEM, "no memory to follow DPDK's huge pages");
	}
	place_pool(dma);
	rte_memseg_walk(map_present_page, dma);
	*result = dma;
	return 0;
}

void vfio_dma_destroy(struct vfio_dma *dma)
{
	struct iova_run *head = &dma->pool.head;

	rte_mem_event_callback_unregister(MEMORY_CALLBACK, dma);
	/* Huge pages go with the container, but the EAL may keep that open. */
	for (struct iova_run *run = head->next; run != head; run = run->next)
		kernel_unmap(dma->fd, run->range.start, run->range.end - run->range.start);
	tdestroy(dma->mappings, free);
	free_dma(dma);
}

static int compare_mappings(const void *left, const void *right)
{
	const struct mapping *a = left;
	const struct mapping *b = right;

	if (a->pages.start != b->pages.start)
		return a->pages.start < b->pages.start ? -1 : 1;
	if (a->pages.end != b->pages.end)
		return a->pages.end < b->pages.end ? -1 : 1;
	return a->writable - b->writable;
}

static struct mapping *find_mapping(struct vfio_dma *dma, struct iova_range pages, bool writable)
{
	struct mapping key = { .pages = pages, .writable = writable };
	struct mapping **node = tfind(&key, &dma->mappings, compare_mappings);

	return node != NULL ? *node : NULL;
}

static void forget_mapping(struct vfio_dma *dma, struct mapping *mapping)
{
	tdelete(mapping, &dma->mappings, compare_mappings);
	iova_give_back(&dma->pool, &mapping->run);
	free(mapping);
}

/* Gives an errno. */
static int add_mapping(struct vfio_dma *dma, struct iova_range pages, bool writable,
		       struct mapping **result)
{
	uint64_t size = pages.end - pages.start;
	/* At the same offset in a large page, the IOMMU and the device can use large pages. */
	uint64_t alignment = size >= LARGE_PAGE ? LARGE_PAGE : (uint64_t)getpagesize();
	struct mapping *mapping = malloc(sizeof(*mapping));
	int error = ENOBUFS;

	if (mapping == NULL)
		return ENOBUFS;
	*mapping = (struct mapping){ .pages = pages, .writable = writable };
	if (!iova_take(&dma->pool, size, alignment, pages.start, &mapping->run)) {
		free(mapping);
		return EADDRNOTAVAIL;
	}
	if (!writable)
		unshare_pages(dma->fd, pages, mapping->run.range.start);
	if (tsearch(mapping, &dma->mappings, compare_mappings) != NULL)
		error = kernel_map(dma->fd, pages, mapping->run.range.start, writable);
	if (error != 0)
		forget_mapping(dma, mapping);
	else
		*result = mapping;
	return error;
}

static struct iova_range pages_of(const void *address, size_t length)
{
	uint64_t start = (uintptr_t)address;
	uint64_t page = (uint64_t)getpagesize();

	return (struct iova_range){ RTE_ALIGN_FLOOR(start, page),
				    RTE_ALIGN_CEIL(start + length, page) };
}

/* Gives an errno, or the bus address of the first page. */
static int map_pages(struct vfio_dma *dma, struct iova_range pages, bool writable, uint64_t *iova)
{
	struct heap *heap = heap_of(dma, pages);
	int error = heap != NULL ? set_heap_pages(dma, heap, pages, true) : EINVAL;

	/* A huge page at an address that the IOMMU cannot take is like any other memory. */
	*iova = pages.start;
	if (error != EINVAL)
		return error;

	struct mapping *mapping = find_mapping(dma, pages, writable);

	error = mapping == NULL ? add_mapping(dma, pages, writable, &mapping) : 0;
	if (error == 0) {
		mapping->users++;
		*iova = mapping->run.range.start;
	}
	return error;
}

int vfio_dma_map(struct vfio_dma *dma, void *address, size_t length, bool writable, uint64_t *iova)
{
	struct iova_range pages = pages_of(address, length);
	uint64_t first;

	if (length == 0)
		return FAIL(EINVAL, "cannot map 0 bytes for DMA: give a length");
	if (pages.end <= (uintptr_t)address || length > pages.end - (uintptr_t)address)
		return explain_map_error(EFAULT, address, length, writable);

	pthread_mutex_lock(&dma->lock);
	int error = map_pages(dma, pages, writable, &first);

	pthread_mutex_unlock(&dma->lock);
	if (error == EADDRNOTAVAIL)
		return FAIL(EFAULT,
			    "the IOMMU has no run of %zu free bus addresses: check the length, or "
			    "deregister other regions",
			    length);
	if (error != 0)
		return explain_map_error(error, address, length, writable);
	*iova = first + ((uintptr_t)address - pages.start);
	return 0;
}

void vfio_dma_unmap(struct vfio_dma *dma, void *address, size_t length, uint64_t iova)
{
	struct iova_range pages = pages_of(address, length);
	uint64_t first = iova - ((uintptr_t)address - pages.start);

	pthread_mutex_lock(&dma->lock);
	for (int writable = 0; writable <= 1; writable++) {
		struct mapping *mapping = find_mapping(dma, pages, writable);

		if (mapping != NULL && mapping->run.range.start == first && --mapping->users == 0) {
			kernel_unmap(dma->fd, first, pages.end - pages.start);
			forget_mapping(dma, mapping);
		}
	}
	pthread_mutex_unlock(&dma->lock);
}
