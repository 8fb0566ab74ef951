/* SPDX-License-Identifier: BSD-3-Clause */
#include "vfio_heaps.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

#include <rte_common.h>
#include <rte_errno.h>
#include <rte_memory.h>

#include "log.h"
#include "vfio_host.h"

#define CALLBACK_NAME "sluice-vfio"

enum page_state {
	PAGE_ABSENT,
	PAGE_MAPPED,
	PAGE_STALE, /* DPDK has freed it, but the kernel would not unmap it */
};

/* The addresses that DPDK has set aside for huge pages of one size on one NUMA node. */
struct heap {
	struct iova_range range;
	uint64_t page_size;
	int socket;
	uint64_t mapped_bytes;
	uint8_t *states; /* an enum page_state for each page */
};

struct vfio_heaps {
	LIST_ENTRY(vfio_heaps) link;
	const struct vfio_iommu *iommu;
	void (*stop_devices)(void *context);
	void *context;
	size_t count;
	struct heap heaps[RTE_MAX_MEMSEG_LISTS];
};

/* DPDK gives a validator no argument, so it looks here. */
static LIST_HEAD(, vfio_heaps) containers = LIST_HEAD_INITIALIZER(containers);
/* For the list and each page's state. It nests inside DPDK's locks: call no DPDK under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct heap *heap_of(struct vfio_heaps *heaps, struct iova_range range)
{
	for (size_t i = 0; i < heaps->count; i++) {
		if (iova_covers(heaps->heaps[i].range, range))
			return &heaps->heaps[i];
	}
	return NULL;
}

static uint8_t *state_of(const struct heap *heap, uint64_t address)
{
	return &heap->states[(address - heap->range.start) / heap->page_size];
}

static int unmap_page(const struct vfio_iommu *iommu, struct heap *heap, struct iova_range page)
{
	uint8_t *state = state_of(heap, page.start);
	int error = *state == PAGE_ABSENT ? 0 : vfio_iommu_unmap(iommu, page);

	heap->mapped_bytes -= *state == PAGE_MAPPED ? heap->page_size : 0;
	*state = error == 0 ? PAGE_ABSENT : PAGE_STALE;
	return error;
}

static int map_page(const struct vfio_iommu *iommu, struct heap *heap, struct iova_range page)
{
	uint8_t *state = state_of(heap, page.start);

	if (*state == PAGE_MAPPED)
		return 0;
	int error = unmap_page(iommu, heap, page);

	if (error == 0)
		error = vfio_iommu_map(iommu, page, page.start, true);
	/* In a container shared with the EAL, the EAL maps them first. */
	if (error != 0 && error != EEXIST)
		return error;
	*state = PAGE_MAPPED;
	heap->mapped_bytes += heap->page_size;
	return 0;
}

/* Page by page, as DPDK frees them so and the kernel does not split a map. */
static int follow(struct vfio_heaps *heaps, const void *address, size_t length, bool is_present)
{
	struct iova_range range = { (uintptr_t)address, (uintptr_t)address + length };
	struct heap *heap = heap_of(heaps, range);
	int error = 0;

	if (heap == NULL)
		return 0;
	pthread_mutex_lock(&lock);
	for (uint64_t at = range.start; error == 0 && at < range.end; at += heap->page_size) {
		struct iova_range page = { at, at + heap->page_size };

		if (is_present)
			error = map_page(heaps->iommu, heap, page);
		else
			(void)unmap_page(heaps->iommu, heap, page);
	}
	pthread_mutex_unlock(&lock);
	if (error == EINVAL)
		return FAIL(EINVAL,
			    "the IOMMU cannot reach DPDK's huge pages at %p: give the EAL a lower "
			    "--base-virtaddr, or --legacy-mem",
			    address);
	return error != 0 ? vfio_iommu_explain(heaps->iommu, error, address, length, true) : 0;
}

static void on_memory_event(enum rte_mem_event event, const void *address, size_t length, void *arg)
{
	struct vfio_heaps *heaps = arg;

	if (follow(heaps, address, length, event == RTE_MEM_EVENT_ALLOC) != 0)
		heaps->stop_devices(heaps->context);
}

struct first_walk {
	struct vfio_heaps *heaps;
	int error;
};

static int map_present_page(const struct rte_memseg_list *list __rte_unused,
			    const struct rte_memseg *page, void *arg)
{
	struct first_walk *walk = arg;

	walk->error = follow(walk->heaps, page->addr, page->len, true);
	return walk->error != 0;
}

/* Adds to *bytes what this container would lock. False if it would run out of DMA entries. */
static bool has_entries_for(const struct vfio_heaps *heaps, int socket, uint64_t new_size,
			    uint64_t *bytes)
{
	struct vfio_iommu_limits limits;
	uint64_t smallest_page = UINT64_MAX;
	uint64_t growth = new_size;

	for (const struct heap *heap = heaps->heaps; heap < heaps->heaps + heaps->count; heap++) {
		if (heap->socket != socket)
			continue;
		growth -= RTE_MIN(growth, heap->mapped_bytes);
		smallest_page = RTE_MIN(smallest_page, heap->page_size);
	}
	*bytes += growth;
	(void)vfio_iommu_read_limits(heaps->iommu, &limits);
	return growth / smallest_page <= limits.free_entries;
}

/* DPDK asks before a NUMA node's heap grows to this size. A refusal makes rte_malloc() fail. */
static int validate_growth(int socket, size_t threshold __rte_unused, size_t new_size)
{
	const struct vfio_heaps *heaps;
	uint64_t bytes[2] = { 0 }; /* the kernel counts containers and iommufd apart */
	struct vfio_iommu iommu = { 0 };
	int error = 0;

	pthread_mutex_lock(&lock);
	LIST_FOREACH (heaps, &containers, link) {
		iommu = *heaps->iommu;
		if (!has_entries_for(heaps, socket, new_size, &bytes[iommu.is_iommufd]))
			error = ENOSPC;
		else if (vfio_iommu_locked(&iommu) + bytes[iommu.is_iommufd] >
			 vfio_host_lock_limit())
			error = ENOMEM;
		if (error != 0)
			break;
	}
	pthread_mutex_unlock(&lock);
	return error != 0 ? vfio_iommu_explain(&iommu, error, NULL, bytes[iommu.is_iommufd], true)
			  : 0;
}

static int add_heap(const struct rte_memseg_list *list, void *arg)
{
	struct vfio_heaps *heaps = arg;
	struct heap *heap = &heaps->heaps[heaps->count];

	if (list->external)
		return 0;
	heap->range.start = (uintptr_t)list->base_va;
	heap->range.end = heap->range.start + list->len;
	heap->page_size = list->page_sz;
	heap->socket = list->socket_id;
	heap->states = calloc(list->len / list->page_sz + 1, sizeof(*heap->states));
	heaps->count++;
	return heap->states == NULL ? -1 : 0;
}

/* With --legacy-mem there are no callbacks, as memory never comes or goes. */
static bool add_callbacks(struct vfio_heaps *heaps)
{
	for (size_t i = 0; i < heaps->count; i++) {
		if (rte_mem_alloc_validator_register(CALLBACK_NAME, validate_growth,
						     heaps->heaps[i].socket, 0) != 0 &&
		    rte_errno != ENOTSUP && rte_errno != EEXIST)
			return false;
	}
	return rte_mem_event_callback_register(CALLBACK_NAME, on_memory_event, heaps) == 0 ||
	       rte_errno == ENOTSUP;
}

int vfio_heaps_create(const struct vfio_iommu *iommu, void (*stop_devices)(void *context),
		      void *context, struct vfio_heaps **result)
{
	struct vfio_heaps *heaps = calloc(1, sizeof(*heaps));

	if (heaps == NULL)
		return FAIL(ENOMEM, "no memory to follow DPDK's huge pages");
	heaps->iommu = iommu;
	heaps->stop_devices = stop_devices;
	heaps->context = context;
	bool is_listed = rte_memseg_list_walk(add_heap, heaps) == 0;
	struct first_walk walk = { heaps, 0 };

	pthread_mutex_lock(&lock);
	LIST_INSERT_HEAD(&containers, heaps, link);
	pthread_mutex_unlock(&lock);
	if (is_listed && add_callbacks(heaps))
		rte_memseg_walk(map_present_page, &walk);
	else
		walk.error = FAIL(ENOMEM, "no memory to follow DPDK's huge pages");
	if (walk.error != 0)
		vfio_heaps_destroy(heaps);
	else
		*result = heaps;
	return walk.error;
}

/* The pages go with the container, which the EAL may keep open and still need them in. */
void vfio_heaps_destroy(struct vfio_heaps *heaps)
{
	rte_mem_event_callback_unregister(CALLBACK_NAME, heaps);
	pthread_mutex_lock(&lock);
	LIST_REMOVE(heaps, link);
	bool was_last = LIST_EMPTY(&containers);

	pthread_mutex_unlock(&lock);
	for (size_t i = 0; i < heaps->count; i++) {
		if (was_last)
			rte_mem_alloc_validator_unregister(CALLBACK_NAME, heaps->heaps[i].socket);
		free(heaps->heaps[i].states);
	}
	free(heaps);
}

size_t vfio_heaps_ranges(const struct vfio_heaps *heaps, struct iova_range *ranges)
{
	for (size_t i = 0; i < heaps->count; i++)
		ranges[i] = heaps->heaps[i].range;
	return heaps->count;
}

bool vfio_heaps_hold(struct vfio_heaps *heaps, struct iova_range pages)
{
	const struct heap *heap = heap_of(heaps, pages);

	if (heap == NULL)
		return false;
	uint64_t at = RTE_ALIGN_FLOOR(pages.start, heap->page_size);

	pthread_mutex_lock(&lock);
	while (at < pages.end && *state_of(heap, at) == PAGE_MAPPED)
		at += heap->page_size;
	pthread_mutex_unlock(&lock);
	return at >= pages.end;
}
