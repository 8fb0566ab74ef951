/* SPDX-License-Identifier: BSD-3-Clause */
#include "vfio_physical.h"

#include <errno.h>
#include <stdlib.h>

#include <rte_bitops.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_memory.h>

#include "log.h"

#define PROBE_NAME "sluice-vfio-probe"

struct span {
	uintptr_t start;
	uintptr_t end;
	uint64_t smallest_page;
};

static void ignore_event(enum rte_mem_event event __rte_unused, const void *address __rte_unused,
			 size_t length __rte_unused, void *arg __rte_unused)
{
}

/* The EAL's only public sign of --legacy-mem is that it then has no memory events. */
static bool pages_never_come_or_go(void)
{
	int own = 0; /* makes this registration differ from another thread's */

	if (rte_mem_event_callback_register(PROBE_NAME, ignore_event, &own) != 0)
		return rte_errno == ENOTSUP;
	rte_mem_event_callback_unregister(PROBE_NAME, &own);
	return false;
}

static int widen_span(const struct rte_memseg_list *list, const struct rte_memseg *page, void *arg)
{
	struct span *span = arg;

	if (list->external)
		return 0;
	span->start = RTE_MIN(span->start, (uintptr_t)page->addr);
	span->end = RTE_MAX(span->end, (uintptr_t)page->addr + page->len);
	span->smallest_page = RTE_MIN(span->smallest_page, list->page_sz);
	return page->iova == RTE_BAD_IOVA;
}

static int note_page(const struct rte_memseg_list *list, const struct rte_memseg *page, void *arg)
{
	struct bus_heap *heap = arg;
	size_t first = ((uintptr_t)page->addr - heap->start) >> heap->page_shift;

	for (size_t i = 0; !list->external && i < page->len >> heap->page_shift; i++)
		heap->iovas[first + i] = page->iova + (i << heap->page_shift);
	return 0;
}

int vfio_physical_read_heap(const char *pci_address, struct bus_heap **result)
{
	struct span span = { UINTPTR_MAX, 0, UINT64_MAX };

	if (rte_eal_iova_mode() != RTE_IOVA_PA || !pages_never_come_or_go() ||
	    rte_memseg_walk(widen_span, &span) != 0 || span.end == 0)
		return FAIL(EINVAL,
			    "cannot open %s: with no IOMMU, DPDK must keep each huge page at a "
			    "physical address that it knows: run as root, and give the EAL "
			    "\"--legacy-mem --iova-mode=pa -m MEGABYTES\"",
			    pci_address);
	size_t count = (span.end - span.start) / span.smallest_page;
	struct bus_heap *heap = calloc(1, sizeof(*heap) + count * sizeof(heap->iovas[0]));

	if (heap == NULL)
		return FAIL(ENOMEM, "no memory to list %zu huge pages", count);
	heap->start = span.start;
	heap->page_count = count;
	heap->page_shift = rte_bsf64(span.smallest_page);
	rte_memseg_walk(note_page, heap);
	*result = heap;
	return 0;
}

int vfio_physical_map(const struct bus_heap *heap, const void *address, size_t length,
		      uint64_t *iova)
{
	const uint64_t page_bytes = UINT64_C(1) << heap->page_shift;
	const uint64_t heap_bytes = heap->page_count * page_bytes;
	const uint64_t offset = (uintptr_t)address - heap->start;
	const size_t first = offset / page_bytes;
	bool is_dpdks = offset < heap_bytes && length <= heap_bytes - offset;
	bool is_one_run = true;

	if (length == 0)
		return FAIL(EINVAL, "cannot map 0 bytes for DMA: give a length");
	for (size_t i = first; is_dpdks && i * page_bytes < offset + length; i++) {
		is_dpdks = heap->iovas[i] != BUS_HEAP_GAP;
		is_one_run &= heap->iovas[i] == heap->iovas[first] + (i - first) * page_bytes;
	}
	if (!is_dpdks)
		return FAIL(EFAULT,
			    "the %zu bytes at %p are not in DPDK's huge pages, and with no IOMMU "
			    "nothing else stays pinned at one physical address: take them from "
			    "rte_malloc() or, if that has run out, raise the EAL's -m",
			    length, address);
	if (!is_one_run)
		return FAIL(EFAULT,
			    "the %zu bytes at %p are not one run of physical memory, as they must "
			    "be with no IOMMU: register each block from rte_malloc() by itself",
			    length, address);
	*iova = heap->iovas[first] + offset % page_bytes;
	return 0;
}
