/* SPDX-License-Identifier: BSD-3-Clause */
/* Maps in one address space: a container of VFIO's type 1 IOMMU driver, or an IOAS of iommufd. */
#ifndef SLUICE_VFIO_IOMMU_H
#define SLUICE_VFIO_IOMMU_H

#include "vfio_iova.h"

#define VFIO_MOST_RANGES 64

struct vfio_iommu {
	int fd;
	bool is_iommufd;
	uint32_t ioas;
};

struct vfio_iommu_limits {
	struct iova_range usable[VFIO_MOST_RANGES];
	size_t usable_count;
	uint32_t free_entries; /* UINT32_MAX with iommufd, and before Linux 5.10 */
};

/* These three give 0 or an errno. An unmap that fails also logs a line. */
int vfio_iommu_map(const struct vfio_iommu *iommu, struct iova_range pages, uint64_t iova,
		   bool writable);
int vfio_iommu_unmap(const struct vfio_iommu *iommu, struct iova_range addresses);
int vfio_iommu_read_limits(const struct vfio_iommu *iommu, struct vfio_iommu_limits *limits);

/* The bytes of this process that the kernel counts against the limit when it makes a map. */
uint64_t vfio_iommu_locked(const struct vfio_iommu *iommu);

/* Logs the cause and the remedy of a map that failed, and gives a negative errno. */
int vfio_iommu_explain(const struct vfio_iommu *iommu, int error, const void *address,
		       size_t length, bool writable);

#endif
