/* SPDX-License-Identifier: BSD-3-Clause */
/* How the PMD reaches a device: registers, doorbells, DMA maps and interrupts. */
#ifndef SLUICE_BUS_H
#define SLUICE_BUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "devargs.h"
#include "peer.h"
#include "uar.h"

struct bus;
struct pollfd;
struct rte_mbuf;

struct bus_ops {
	/* Stops all DMA and frees the bus. */
	void (*close)(struct bus *bus);
	/* Stops all DMA for good, without the firmware's help. The other calls stay safe. */
	void (*halt)(struct bus *bus);
	/* BAR0, in host byte order. A device that is gone reads as all ones. */
	uint32_t (*read32)(struct bus *bus, uint32_t offset);
	void (*write32)(struct bus *bus, uint32_t offset, uint32_t value);
	void (*write64)(struct bus *bus, uint32_t offset, uint64_t value);
	int (*map_uar)(struct bus *bus, uint32_t number, struct uar *uar);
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

	/*
	 * The rest are for a device in this process, and NULL on a card. Each takes the context of
	 * a share's UAR, and does what the operation of the same name in sluice_driver.h does.
	 */
	int (*sleep_begin)(void *share, uint64_t *timeout_ns);
	void (*sleep_end)(void *share);
	void (*wake)(void *share);
	uint64_t (*rounds)(const void *share);
	int (*standby_run)(void *share, struct pollfd *fds, unsigned int count, uint64_t timeout_ns,
			   bool eager);
	int (*standby_stop)(void *share);
	int (*serve_sync)(void *share, uint32_t key, int timeout_ms);
	int (*start_sync_thread)(void *share, uint32_t key);
	enum peer_state (*peer_state)(void *share, const uint8_t mac[6]);
	uint64_t (*peer_life)(void *share, const uint8_t mac[6]);
	uint16_t (*port_take)(void *share, struct rte_mbuf **frames, uint16_t count,
			      bool copies_neighbours);
};

/* No huge page is at physical address 0. */
#define BUS_HEAP_GAP 0

/* The bus address of each of DPDK's pages, where those never change. */
struct bus_heap {
	uintptr_t start;
	size_t page_count;
	unsigned int page_shift;
	uint64_t iovas[]; /* or BUS_HEAP_GAP, though never for the first */
};

struct bus {
	const struct bus_ops *ops;
	int numa_node;          /* or SOCKET_ID_ANY */
	uint16_t pci_device_id; /* 0 off the PCI bus */
	uint16_t imitated_id;   /* off the PCI bus: the ID of the card that it imitates, or 0 */
	/* The PMD takes this many UARs, one after another, and gives one to each share. */
	uint16_t shares;
	uint32_t vectors;         /* that interrupt_fd() takes */
	const char *local_folder; /* or NULL, unless the device is on a local link */
	bool shares_port;         /* with its program, which calls port_take() */
	/*
	 * NULL if DPDK's memory is at its virtual addresses. Otherwise there is no IOMMU, dma_map()
	 * takes only this memory, and a map needs no unmap.
	 */
	const struct bus_heap *heap;
};

/* Each reads its keys, and calls devargs_finish() before it touches anything. */
int bus_inproc_open(struct devargs *args, struct bus **bus);
int bus_vfio_open(const char *pci_address, struct devargs *args, struct bus **bus);

/* These two act on every device in this process, as forget_range and finish in sluice_driver.h. */
void bus_inproc_forget_range(const void *address, size_t length);
void bus_inproc_finish(void);

/* A ConnectX function on this machine. */
struct bus_card {
	char address[32];
	char model[32];
	char obstacle[448]; /* why it would not open and what mends that, or "" */
};

/* Fills in up to capacity cards and returns how many there are. */
int bus_vfio_scan(struct bus_card *cards, unsigned int capacity);

#endif
