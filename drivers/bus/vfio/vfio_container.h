/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Containers and groups, which the VFIO devices of a process share: the kernel opens a group only
 * once, and charges locked memory once for each container. With iommufd, an IOAS stands for
 * the container and no group is opened. Thread-safe.
 */
#ifndef SLUICE_VFIO_CONTAINER_H
#define SLUICE_VFIO_CONTAINER_H

#include <sys/queue.h>

#include "vfio_card.h"
#include "vfio_dma.h"

struct vfio_function {
	struct vfio_card card; /* the caller fills this in */
	/* And this, which ends the function's DMA and may be called from any thread. */
	void (*stop)(struct vfio_function *function);
	int fd;
	struct vfio_dma *dma; /* NULL with no IOMMU */

	struct vfio_container *container;
	int group_fd; /* -1 with iommufd, and where the EAL holds the group */
	LIST_ENTRY(vfio_function) link;
};

/* Whether a huge page could not be mapped, so that the function must do no DMA. */
bool vfio_function_is_stopped(const struct vfio_function *function);

/* Joins the EAL's container if DPDK ports use one and the mode allows, else one of Sluice's. */
int vfio_function_open(struct vfio_function *function);
void vfio_function_close(struct vfio_function *function);

#endif
