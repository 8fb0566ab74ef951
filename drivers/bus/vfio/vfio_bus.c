/* SPDX-License-Identifier: BSD-3-Clause */
/* The bus of a PCI function that is bound to vfio-pci. */
#include <errno.h>
#include <linux/pci_regs.h>
#include <linux/vfio.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_io.h>
#include <rte_lcore.h>

#include "bus.h"
#include "hw_regs.h"
#include "log.h"
#include "vfio_container.h"
#include "vfio_physical.h"

#define MAX_SHARES 64
#define MAX_VECTORS 64

struct vfio_bus {
	struct bus bus;
	struct vfio_function function;
	struct bus_heap *heap;
	const char *address;
	uint8_t *bar;
	size_t bar_size;
	off_t config_offset;

	pthread_mutex_t interrupt_lock;
	bool interrupts_enabled;
	int interrupt_fds[MAX_VECTORS];
};

static struct vfio_bus *vfio_of(struct bus *bus)
{
	return container_of(bus, struct vfio_bus, bus);
}

static uint32_t vfio_read32(struct bus *bus, uint32_t offset)
{
	if (vfio_function_is_stopped(&vfio_of(bus)->function))
		return UINT32_MAX;
	return rte_be_to_cpu_32(rte_read32(vfio_of(bus)->bar + offset));
}

static void vfio_write32(struct bus *bus, uint32_t offset, uint32_t value)
{
	rte_write32(rte_cpu_to_be_32(value), vfio_of(bus)->bar + offset);
}

static void vfio_write64(struct bus *bus, uint32_t offset, uint64_t value)
{
	rte_write64(rte_cpu_to_be_64(value), vfio_of(bus)->bar + offset);
}

static int vfio_map_uar(struct bus *bus, uint32_t number, struct uar *uar)
{
	struct vfio_bus *vfio = vfio_of(bus);

	if (number >= vfio->bar_size / HW_PAGE_SIZE)
		return FAIL(EIO, "%s gave UAR %u, which lies outside its BAR: reset the card",
			    vfio->address, number);
	*uar = (struct uar){ .doorbell = RTE_PTR_ADD(vfio->bar, (size_t)number * HW_PAGE_SIZE +
									HW_UAR_SEND_DOORBELL) };
	return 0;
}

static int vfio_map(struct bus *bus, void *address, size_t length, bool writable, uint64_t *iova)
{
	if (bus->heap != NULL)
		return vfio_physical_map(bus->heap, address, length, iova);
	return vfio_dma_map(vfio_of(bus)->function.dma, address, length, writable, iova);
}

static void vfio_unmap(struct bus *bus, void *address, size_t length, uint64_t iova)
{
	if (bus->heap == NULL)
		vfio_dma_unmap(vfio_of(bus)->function.dma, address, length, iova);
}

/* Tells the kernel of some of interrupt_fds. With a count of 0, turns MSI-X off. */
static int set_interrupts(struct vfio_bus *vfio, uint32_t first, uint32_t count)
{
	uint32_t words[sizeof(struct vfio_irq_set) / sizeof(uint32_t) + MAX_VECTORS];
	struct vfio_irq_set *set = (struct vfio_irq_set *)words;

	*set = (struct vfio_irq_set){
		.argsz = sizeof(*set) + count * sizeof(int),
		.flags = VFIO_IRQ_SET_ACTION_TRIGGER |
			 (count > 0 ? VFIO_IRQ_SET_DATA_EVENTFD : VFIO_IRQ_SET_DATA_NONE),
		.index = VFIO_PCI_MSIX_IRQ_INDEX,
		.start = first,
		.count = count,
	};
	memcpy(set->data, &vfio->interrupt_fds[first], count * sizeof(int));
	return ioctl(vfio->function.fd, VFIO_DEVICE_SET_IRQS, set);
}

static int connect_vector(struct vfio_bus *vfio, uint16_t vector)
{
	int fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);

	if (fd < 0)
		return FAIL(EMFILE, "no eventfd for an interrupt (%s): raise \"ulimit -n\"",
			    strerror(errno));
	vfio->interrupt_fds[vector] = fd;
	/* Kernels before 6.5 cannot add vectors later, so the first call names them all. */
	if ((vfio->interrupts_enabled ? set_interrupts(vfio, vector, 1)
				      : set_interrupts(vfio, 0, vfio->bus.vectors)) != 0) {
		int error = FAIL(EIO, "the kernel refuses MSI-X vector %u of %s (%s): see dmesg",
				 vector, vfio->address, strerror(errno));

		vfio->interrupt_fds[vector] = -1;
		close(fd);
		return error;
	}
	vfio->interrupts_enabled = true;
	return fd;
}

static int vfio_interrupt_fd(struct bus *bus, uint16_t vector)
{
	struct vfio_bus *vfio = vfio_of(bus);

	if (vector >= vfio->bus.vectors)
		return FAIL(EINVAL, "%s has no MSI-X vector %u: use one of its first %u",
			    vfio->address, vector, vfio->bus.vectors);
	pthread_mutex_lock(&vfio->interrupt_lock);
	int fd = vfio->interrupt_fds[vector];

	if (fd < 0)
		fd = connect_vector(vfio, vector);
	pthread_mutex_unlock(&vfio->interrupt_lock);
	return fd;
}

static bool set_bus_master(struct vfio_bus *vfio, bool on)
{
	off_t offset = vfio->config_offset + PCI_COMMAND;
	rte_le16_t command;

	if (pread(vfio->function.fd, &command, sizeof(command), offset) != sizeof(command))
		return false;
	/* A function that is gone reads as all ones, which must not be written back. */
	if (command == UINT16_MAX)
		command = RTE_LE16(PCI_COMMAND_MEMORY);
	command &= ~RTE_LE16(PCI_COMMAND_MASTER);
	if (on)
		command |= RTE_LE16(PCI_COMMAND_MASTER | PCI_COMMAND_MEMORY);
	return pwrite(vfio->function.fd, &command, sizeof(command), offset) == sizeof(command);
}

/* The kernel resets the function when its descriptor closes, also after kill -9. */
static void vfio_close(struct bus *bus)
{
	struct vfio_bus *vfio = vfio_of(bus);

	if (vfio->config_offset != 0)
		(void)set_bus_master(vfio, false);
	if (vfio->interrupts_enabled)
		(void)set_interrupts(vfio, 0, 0);
	for (uint32_t i = 0; i < vfio->bus.vectors; i++) {
		if (vfio->interrupt_fds[i] >= 0)
			close(vfio->interrupt_fds[i]);
	}
	if (vfio->bar != NULL)
		munmap(vfio->bar, vfio->bar_size);
	vfio_function_close(&vfio->function);
	pthread_mutex_destroy(&vfio->interrupt_lock);
	free(vfio->heap);
	free(vfio);
}

static void vfio_halt(struct bus *bus)
{
	if (!set_bus_master(vfio_of(bus), false))
		LOG_WARNING_LINE("cannot stop the DMA of %s (%s): close it", vfio_of(bus)->address,
				 strerror(errno));
}

static void stop_function(struct vfio_function *function)
{
	struct vfio_bus *vfio = container_of(function, struct vfio_bus, function);

	if (__atomic_load_n(&vfio->config_offset, __ATOMIC_SEQ_CST) != 0)
		vfio_halt(&vfio->bus);
}

static const struct bus_ops vfio_ops = {
	.close = vfio_close,
	.halt = vfio_halt,
	.read32 = vfio_read32,
	.write32 = vfio_write32,
	.write64 = vfio_write64,
	.map_uar = vfio_map_uar,
	.dma_map = vfio_map,
	.dma_unmap = vfio_unmap,
	.interrupt_fd = vfio_interrupt_fd,
};

static int start_function(struct vfio_bus *vfio)
{
	struct vfio_region_info bar = { .argsz = sizeof(bar), .index = VFIO_PCI_BAR0_REGION_INDEX };
	struct vfio_region_info config = { .argsz = sizeof(config),
					   .index = VFIO_PCI_CONFIG_REGION_INDEX };
	struct vfio_irq_info msix = { .argsz = sizeof(msix), .index = VFIO_PCI_MSIX_IRQ_INDEX };
	int fd = vfio->function.fd;

	if (ioctl(fd, VFIO_DEVICE_GET_REGION_INFO, &bar) != 0 ||
	    ioctl(fd, VFIO_DEVICE_GET_REGION_INFO, &config) != 0 ||
	    ioctl(fd, VFIO_DEVICE_GET_IRQ_INFO, &msix) != 0)
		return FAIL(EIO, "vfio-pci does not describe %s (%s): see dmesg", vfio->address,
			    strerror(errno));
	__atomic_store_n(&vfio->config_offset, (off_t)config.offset, __ATOMIC_SEQ_CST);
	vfio->bus.vectors = RTE_MIN(msix.count, (uint32_t)MAX_VECTORS);
	if (ioctl(fd, VFIO_DEVICE_RESET) != 0)
		LOG_WARNING_LINE("%s cannot be reset (%s): after a crash it may need a reboot",
				 vfio->address, strerror(errno));

	errno = 0;
	void *mapped = bar.size <= HW_REG_HEALTH_COUNTER
			       ? MAP_FAILED
			       : mmap(NULL, bar.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
				      (off_t)bar.offset);

	if (mapped == MAP_FAILED && errno == ENOMEM)
		return FAIL(ENOMEM, "no address space for BAR 0 of %s", vfio->address);
	if (mapped == MAP_FAILED)
		return FAIL(EIO,
			    "cannot map BAR 0 of %s: if \"lspci -vs %s\" shows it unassigned, turn "
			    "on Above 4G Decoding in the BIOS or boot with pci=realloc",
			    vfio->address, vfio->address);
	vfio->bar = mapped;
	vfio->bar_size = bar.size;
	/* A child with the BAR would keep the function open, and so unreset, after our death. */
	(void)madvise(mapped, bar.size, MADV_DONTFORK);
	if (!set_bus_master(vfio, true))
		return FAIL(EIO, "cannot make %s a bus master (%s): see dmesg", vfio->address,
			    strerror(errno));
	if (vfio_function_is_stopped(&vfio->function))
		return FAIL(
			EIO,
			"cannot open %s: a huge page could not be mapped for the cards that are "
			"open: close them first",
			vfio->address);
	return 0;
}

int bus_vfio_open(const char *pci_address, struct devargs *args, struct bus **bus)
{
	uint32_t shares = RTE_MIN(rte_lcore_count(), (unsigned int)MAX_SHARES);
	uint32_t mode = VFIO_AUTO;
	struct vfio_host host;

	devargs_number(args, "shares", 1, MAX_SHARES, &shares);
	devargs_choice(args, "vfio", VFIO_MODES, &mode);
	int error = devargs_finish(args);

	if (error != 0)
		return error;
	struct vfio_bus *vfio = calloc(1, sizeof(*vfio));

	if (vfio == NULL)
		return FAIL(ENOMEM, "no memory for the VFIO bus");
	vfio_host_describe(&host);
	vfio->function.stop = stop_function;
	error = vfio_card_inspect(&host, pci_address, mode, &vfio->function.card);
	if (error != 0)
		error = FAIL(-error, "cannot open %s: %s", pci_address,
			     vfio->function.card.summary.obstacle);
	if (error == 0 && mode == VFIO_WITH_NO_IOMMU)
		error = vfio_physical_read_heap(pci_address, &vfio->heap);
	if (error == 0)
		error = vfio_function_open(&vfio->function);
	if (error != 0) {
		free(vfio->heap);
		free(vfio);
		return error;
	}
	vfio->address = vfio->function.card.summary.address;
	vfio->bus = (struct bus){
		.ops = &vfio_ops,
		.numa_node = vfio->function.card.numa_node,
		.pci_device_id = vfio->function.card.device_id,
		.shares = shares,
		.heap = vfio->heap,
	};
	pthread_mutex_init(&vfio->interrupt_lock, NULL);
	memset(vfio->interrupt_fds, -1, sizeof(vfio->interrupt_fds));
	error = start_function(vfio);
	if (error != 0) {
		vfio_close(&vfio->bus);
		return error;
	}
	*bus = &vfio->bus;
	return 0;
}
