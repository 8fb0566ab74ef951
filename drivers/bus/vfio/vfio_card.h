/* SPDX-License-Identifier: BSD-3-Clause */
/* ConnectX functions as sysfs shows them, and what stands in their way. Changes nothing. */
#ifndef SLUICE_VFIO_CARD_H
#define SLUICE_VFIO_CARD_H

#include "bus.h"
#include "vfio_host.h"

#define VFIO_PCI_DEVICES "/sys/bus/pci/devices"
#define VFIO_CONTAINER_NODE "/dev/vfio/vfio"

/* The values of the device argument vfio=, in the order of the enum. */
#define VFIO_MODES "auto|container|iommufd|noiommu"
enum vfio_mode { VFIO_AUTO, VFIO_BY_CONTAINER, VFIO_BY_IOMMUFD, VFIO_WITH_NO_IOMMU };

struct vfio_card {
	struct bus_card summary;
	uint16_t device_id;
	int numa_node;
	int group;
	enum vfio_mode mode; /* never VFIO_AUTO */
	char node[48];       /* the group's or, with iommufd, the function's own */
};

/* Gives 0, or a negative errno with the reason in summary.obstacle. Logs nothing. */
int vfio_card_inspect(const struct vfio_host *host, const char *given, enum vfio_mode mode,
		      struct vfio_card *card);

/* bus_vfio_scan(), on any host. */
int vfio_card_scan(const struct vfio_host *host, struct bus_card *cards, unsigned int capacity);

#endif
