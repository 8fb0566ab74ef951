/* SPDX-License-Identifier: BSD-3-Clause */
#include "function.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/vfio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "log.h"

static void *translate(void *context, uint64_t iova, size_t *length, bool write)
{
	struct function *function = context;
	bool is_master = config_space_is_bus_master(&function->config);
	void *bytes =
		is_master ? guest_memory_translate(function->memory, iova, length, write) : NULL;

	if (bytes == NULL && !function->fault_reported) {
		function->fault_reported = true;
		LOG_WARNING_LINE("refused a DMA %s at %#" PRIx64 ": %s", write ? "write" : "read",
				 iova,
				 is_master ? "the guest has not mapped it so, or its RAM is not a "
					     "memory-backend-memfd with share=on"
					   : "the guest has turned bus mastering off");
	}
	return bytes;
}

void function_interrupt(struct function *function, uint16_t vector)
{
	if (vector < SOFT_VECTORS && function->interrupt_fds[vector] >= 0)
		(void)eventfd_write(function->interrupt_fds[vector], 1);
}

static void interrupt(void *context, uint16_t vector)
{
	function_interrupt(context, vector);
}

void function_set_interrupt(struct function *function, uint16_t vector, int fd)
{
	if (function->interrupt_fds[vector] >= 0)
		close(function->interrupt_fds[vector]);
	/* A client could otherwise stop us with a counter that it never reads. */
	if (fd >= 0)
		(void)fcntl(fd, F_SETFL, O_NONBLOCK);
	function->interrupt_fds[vector] = fd;
}

int function_create(struct function *function, struct devargs *args, uint16_t device_id)
{
	struct soft_host host = { .context = function,
				  .translate = translate,
				  .interrupt = interrupt };

	*function = (struct function){ .device_id = device_id, .memory = guest_memory_create() };
	if (function->memory == NULL)
		return FAIL(ENOMEM, "no memory for the DMA table");
	memset(function->interrupt_fds, -1, sizeof(function->interrupt_fds));
	int error = soft_hca_create(args, &host, &function->hca);

	if (error != 0) {
		guest_memory_destroy(function->memory);
		return error;
	}
	if (soft_hca_pci_device_id(function->hca) != 0)
		function->device_id = soft_hca_pci_device_id(function->hca);
	config_space_init(&function->config, function->device_id);
	return 0;
}

void function_destroy(struct function *function)
{
	function_unplug(function);
	soft_hca_destroy(function->hca);
	guest_memory_destroy(function->memory);
}

void function_reset(struct function *function)
{
	soft_hca_reset(function->hca);
	config_space_init(&function->config, function->device_id);
	function->fault_reported = false;
}

void function_unplug(struct function *function)
{
	function_reset(function);
	(void)guest_memory_unmap(function->memory, 0, UINT64_MAX);
	for (uint16_t vector = 0; vector < SOFT_VECTORS; vector++)
		function_set_interrupt(function, vector, -1);
}

uint64_t function_region_size(uint32_t region)
{
	if (region == VFIO_PCI_BAR0_REGION_INDEX)
		return SOFT_BAR_BYTES;
	return region == VFIO_PCI_CONFIG_REGION_INDEX ? CONFIG_BYTES : 0;
}

static bool is_inside(uint32_t region, uint64_t offset, uint32_t count)
{
	uint64_t size = function_region_size(region);

	return offset < size && count <= size - offset;
}

static bool is_msix(uint32_t offset)
{
	return offset >= MSIX_TABLE_OFFSET && offset < MSIX_END_OFFSET;
}

static void read_bar(struct function *function, uint32_t offset, uint8_t *data, uint32_t count)
{
	rte_be32_t word = 0;

	/* Drivers read some registers a byte at a time. */
	for (uint32_t at = offset; at < offset + count; at++) {
		if (at == offset || at % sizeof(word) == 0)
			word = is_msix(at)
				       ? 0
				       : rte_cpu_to_be_32(soft_hca_read32(function->hca, at & ~3u));
		*data++ = ((const uint8_t *)&word)[at % sizeof(word)];
	}
}

static void write_bar(struct function *function, uint32_t offset, const uint8_t *data,
		      uint32_t count)
{
	for (uint32_t done = 0, size; done < count; done += size) {
		uint32_t at = offset + done;
		rte_be64_t wide;
		rte_be32_t narrow;

		size = at % sizeof(wide) == 0 && count - done >= sizeof(wide) ? sizeof(wide)
									      : sizeof(narrow);
		if (is_msix(at))
			continue;
		if (size == sizeof(wide)) {
			memcpy(&wide, data + done, sizeof(wide));
			soft_hca_write64(function->hca, at, rte_be_to_cpu_64(wide));
		} else {
			memcpy(&narrow, data + done, sizeof(narrow));
			soft_hca_write32(function->hca, at, rte_be_to_cpu_32(narrow));
		}
	}
}

int function_read(struct function *function, uint32_t region, uint64_t offset, uint8_t *data,
		  uint32_t count)
{
	if (!is_inside(region, offset, count))
		return -EINVAL;
	if (region == VFIO_PCI_CONFIG_REGION_INDEX)
		memcpy(data, function->config.bytes + offset, count);
	else
		read_bar(function, offset, data, count);
	return 0;
}

int function_write(struct function *function, uint32_t region, uint64_t offset, const uint8_t *data,
		   uint32_t count)
{
	if (!is_inside(region, offset, count))
		return -EINVAL;
	if (region == VFIO_PCI_CONFIG_REGION_INDEX) {
		if (config_space_write(&function->config, offset, data, count))
			function_reset(function);
		return 0;
	}
	if ((offset | count) % sizeof(uint32_t) != 0)
		return -EINVAL;
	write_bar(function, offset, data, count);
	return 0;
}

bool function_run(struct function *function)
{
	bool worked = false;

	for (unsigned int i = 0; i < soft_hca_share_count(function->hca); i++)
		worked |= soft_share_run(soft_hca_share(function->hca, i));
	return worked;
}
