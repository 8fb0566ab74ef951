/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DMA with no IOMMU, where a bus address is a physical address.
 *
 * VFIO then pins nothing, and Linux may move an ordinary page or give it to another process while
 * the card writes to it. So only DPDK's huge pages are used, and only if DPDK never gives one back.
 */
#ifndef SLUICE_VFIO_PHYSICAL_H
#define SLUICE_VFIO_PHYSICAL_H

#include "bus.h"

/* Refuses an EAL whose memory will not do. The caller frees the result. */
int vfio_physical_read_heap(const char *pci_address, struct bus_heap **heap);
/* As dma_map of struct bus_ops. There is nothing to undo. */
int vfio_physical_map(const struct bus_heap *heap, const void *address, size_t length,
		      uint64_t *iova);

#endif
