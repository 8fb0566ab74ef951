/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls of VFIO's type 1 IOMMU driver, on the descriptor of a container. */
#ifndef SLUICE_VFIO_IOMMU_H
#define SLUICE_VFIO_IOMMU_H

#include "vfio_iova.h"

#define VFIO_MOST_RANGES 64

struct vfio_iommu_limits {
	struct iova_range usable[VFIO_MOST_RANGES];
	size_t usable_count;
	uint32_t free_entries; /* UINT32_MAX before Linux 5.10, which does not tell */
};

/* These three give 0 or an errno. An unmap that fails also logs a line. */
int vfio_iommu_map(int fd, struct iova_range pages, uint64_t iova, bool writable);
int vfio_iommu_unmap(int fd, struct iova_range addresses);
int vfio_iommu_read_limits(int fd, struct vfio_iommu_limits *limits);

/* Logs the cause and the remedy of a map that failed, and gives a negative errno. */
int vfio_iommu_explain(int error, const void *address, size_t length, bool writable);

#endif
