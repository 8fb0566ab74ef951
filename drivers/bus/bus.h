/* SPDX-License-Identifier: BSD-3-Clause */
/* How the PMD reaches a device: registers, doorbells, DMA maps and interrupts. */
#ifndef SLUICE_BUS_H
#define SLUICE_BUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_byteorder.h>

#include "devargs.h"
#include "hosted.h"

struct bus;

/* One UAR page, as the data path uses it. */
struct bus_uar {
	/* The page itself, or NULL when a store would go unseen and ring() stands for it. */
	volatile uint8_t *page;
	/* A store of these 8 bytes at HW_UAR_SEND_DOORBELL. Takes no lock. */
	void (*ring)(void *context, rte_be64_t control);
	/* Lends this CPU to the device. NULL when the device runs by itself. */
	void (*progress)(void *context);
	void *context;
};

struct bus_ops {
	/* Stops all DMA and frees the bus. */
	void (*close)(struct bus *bus);
	/* Stops all DMA for good, without the firmware's help. The other calls stay safe. */
	void (*halt)(struct bus *bus);
	/* BAR0, in host byte order. A device that is gone reads as all ones. */
	uint32_t (*read32)(struct bus *bus, uint32_t offset);
	void (*write32)(struct bus *bus, uint32_t offset, uint32_t value);
	void (*write64)(struct bus *bus, uint32_t offset, uint64_t value);
	int (*map_uar)(struct bus *bus, uint32_t number, struct bus_uar *uar);
	/*
	 * Makes any range of this process's memory reachable at one run of bus addresses, with the
	 * same offset in its 4 KiB page. Ranges may overlap; each map is undone by its own unmap.
	 * Both need no lock, and may take long.
	 */
	int (*dma_map)(struct bus *bus, void *address, size_t length, bool writable,
		       uint64_t *iova);
	void (*dma_unmap)(struct bus *bus, void *address, size_t length, uint64_t iova);
	/* A non-blocking eventfd, owned by the bus, that counts this vector's interrupts. */
	int (*interrupt_fd)(struct bus *bus, uint16_t vector);
};

struct bus {
	const struct bus_ops *ops;
	int numa_node;          /* or SOCKET_ID_ANY */
	uint16_t pci_device_id; /* 0 off the PCI bus */
	/* The PMD takes this many UARs, one after another, and gives one to each share. */
	uint16_t shares;
	struct hosted hosted; /* zeros for a card */
	uint32_t vectors;     /* that interrupt_fd() takes */
};

/* Each reads its keys, and calls devargs_finish() before it touches anything. */
int bus_local_open(struct devargs *args, struct bus **bus);
int bus_vfio_open(const char *pci_address, struct devargs *args, struct bus **bus);

/* A ConnectX function on this machine. */
struct bus_card {
	char address[32];
	char model[32];
	char obstacle[448]; /* why it would not open and what mends that, or "" */
};

/* Fills in up to capacity cards and returns how many there are. */
int bus_vfio_scan(struct bus_card *cards, unsigned int capacity);

#endif
