/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The address space of one VFIO container.
 *
 * DPDK's huge pages are mapped as they come and go, each at its own virtual address, so rings and
 * mbufs cost no system call. Other memory lies above what many IOMMUs can address, and is mapped
 * on demand at addresses from a pool. Thread-safe.
 */
#ifndef SLUICE_VFIO_DMA_H
#define SLUICE_VFIO_DMA_H

#include "vfio_iommu.h"

struct vfio_dma;

/*
 * The address space has a device, and outlives the result. stop_devices() is called, inside DPDK's
 * memory lock, when a new huge page cannot be mapped.
 */
int vfio_dma_create(const struct vfio_iommu *iommu, void (*stop_devices)(void *context),
		    void *context, struct vfio_dma **dma);
void vfio_dma_destroy(struct vfio_dma *dma);

/* Whether the pool is still usable, now that a new group has brought its reserved ranges. */
bool vfio_dma_still_fits(const struct vfio_dma *dma);

/* As dma_map and dma_unmap of struct bus_ops. */
int vfio_dma_map(struct vfio_dma *dma, void *address, size_t length, bool writable, uint64_t *iova);
void vfio_dma_unmap(struct vfio_dma *dma, void *address, size_t length, uint64_t iova);

#endif
