/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps all of DPDK's huge pages mapped in one container, each at its own virtual address.
 *
 * Mbufs are used with no registration, and DMA to a page that is not mapped is dropped in silence.
 * So an allocation that VFIO has no room for is refused, and if a map fails all the same, the
 * container's devices are stopped before the page is handed out.
 */
#ifndef SLUICE_VFIO_HEAPS_H
#define SLUICE_VFIO_HEAPS_H

#include "vfio_iommu.h"

struct vfio_heaps;

/* These two must not run beside each other, for any container. */
int vfio_heaps_create(const struct vfio_iommu *iommu, void (*stop_devices)(void *context),
		      void *context, struct vfio_heaps **heaps);
void vfio_heaps_destroy(struct vfio_heaps *heaps);

/* Gives the addresses that DPDK has set aside, in at most RTE_MAX_MEMSEG_LISTS ranges. */
size_t vfio_heaps_ranges(const struct vfio_heaps *heaps, struct iova_range *ranges);
/* Whether all of these pages are DPDK's, and mapped. */
bool vfio_heaps_hold(struct vfio_heaps *heaps, struct iova_range pages);

#endif
