/* SPDX-License-Identifier: BSD-3-Clause */
#include "commands.h"

#include <errno.h>
#include <linux/vfio.h>
#include <stdio.h>

#include <rte_common.h>

#include "hw_regs.h"

#define PROTOCOL_MINOR 1
#define VERSION_BYTES offsetof(struct version_body, capabilities)
#define ACCESS_BYTES offsetof(struct region_access_body, data)

static uint32_t body_size(const struct request *request)
{
	return request->message.header.size - sizeof(struct message_header);
}

/* The client's capabilities do not matter: we send it no descriptor and no command. */
static int agree_version(struct function *function __rte_unused, struct request *request)
{
	struct version_body *version = &request->message.body.version;

	if (version->major != 0)
		return -ENOTSUP;
	version->minor = RTE_MIN(version->minor, PROTOCOL_MINOR);
	return (int)VERSION_BYTES + 1 +
	       snprintf(version->capabilities, sizeof(version->capabilities),
			"{\"capabilities\":{\"max_msg_fds\":%d,\"max_data_xfer_size\":%d,"
			"\"pgsizes\":%u}}",
			MESSAGE_MAX_FDS, MESSAGE_MAX_DATA, HW_PAGE_SIZE);
}

/* Whole pages only, so that the device's aligned accesses stay aligned and in one piece. */
static bool is_page_range(uint64_t iova, uint64_t size)
{
	return size != 0 && size - 1 <= UINT64_MAX - iova && (iova | size) % HW_PAGE_SIZE == 0;
}

static int map_dma(struct function *function, struct request *request)
{
	const struct dma_map_body *body = &request->message.body.map;
	struct guest_map map = {
		.first = body->iova,
		.last = body->iova + body->size - 1,
		.readable = body->flags & VFIO_DMA_MAP_FLAG_READ,
		.writable = body->flags & VFIO_DMA_MAP_FLAG_WRITE,
	};

	if ((body->flags & ~(VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE)) != 0 ||
	    !is_page_range(body->iova, body->size) || body->offset % HW_PAGE_SIZE != 0)
		return -EINVAL;
	/* QEMU maps its ROMs and BARs with no file, and would abort at an error. DMA there fails.
	 */
	if (request->fd_count == 0)
		return 0;
	return guest_memory_map(function->memory, map, request->fds[0], body->offset);
}

static int unmap_dma(struct function *function, struct request *request)
{
	const struct dma_unmap_body *body = &request->message.body.unmap;
	int error = -EINVAL;

	if (body->flags == VFIO_DMA_UNMAP_FLAG_ALL && body->iova == 0 && body->size == 0)
		error = guest_memory_unmap(function->memory, 0, UINT64_MAX);
	else if (body->flags == 0 && is_page_range(body->iova, body->size))
		error = guest_memory_unmap(function->memory, body->iova,
					   body->iova + body->size - 1);
	return error != 0 ? error : (int)sizeof(*body);
}

static int describe_device(struct function *function __rte_unused, struct request *request)
{
	struct device_info_body *info = &request->message.body.device;

	*info = (struct device_info_body){
		.argsz = sizeof(*info),
		.flags = VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET,
		.regions = VFIO_PCI_NUM_REGIONS,
		.irqs = VFIO_PCI_NUM_IRQS,
	};
	return sizeof(*info);
}

/* No region can be mapped: a doorbell must come as a message to be seen. */
static int describe_region(struct function *function __rte_unused, struct request *request)
{
	struct region_info_body *info = &request->message.body.region;
	uint64_t size = function_region_size(info->index);

	if (info->index >= VFIO_PCI_NUM_REGIONS)
		return -EINVAL;
	*info = (struct region_info_body){
		.argsz = sizeof(*info),
		.flags = size != 0 ? VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE : 0,
		.index = info->index,
		.size = size,
	};
	return sizeof(*info);
}

static uint32_t vector_count(uint32_t index)
{
	return index == VFIO_PCI_MSIX_IRQ_INDEX ? SOFT_VECTORS : 0;
}

static int describe_irq(struct function *function __rte_unused, struct request *request)
{
	struct irq_info_body *info = &request->message.body.irq;

	if (info->index >= VFIO_PCI_NUM_IRQS)
		return -EINVAL;
	info->argsz = sizeof(*info);
	info->count = vector_count(info->index);
	info->flags = info->count != 0 ? VFIO_IRQ_INFO_EVENTFD : 0;
	return sizeof(*info);
}

static int set_irqs(struct function *function, struct request *request)
{
	const struct irq_set_body *set = &request->message.body.irq_set;
	bool connects = set->flags == (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD);
	bool fires = set->flags == (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_NONE);
	uint32_t vectors = vector_count(set->index);

	if (set->index >= VFIO_PCI_NUM_IRQS || (uint64_t)set->start + set->count > vectors ||
	    !(connects || fires) || (request->fd_count != 0 && request->fd_count != set->count))
		return -EINVAL;
	/* Firing no vector is how VFIO says "turn them all off". */
	for (uint32_t i = 0; fires && set->count == 0 && i < vectors; i++)
		function_set_interrupt(function, i, -1);
	for (uint32_t i = 0; i < set->count; i++) {
		if (fires) {
			function_interrupt(function, set->start + i);
		} else if (request->fd_count == 0) {
			function_set_interrupt(function, set->start + i, -1);
		} else {
			function_set_interrupt(function, set->start + i, request->fds[i]);
			request->fds[i] = -1;
		}
	}
	return 0;
}

static int read_region(struct function *function, struct request *request)
{
	struct region_access_body *access = &request->message.body.access;

	if (access->count > sizeof(access->data))
		return -EINVAL;
	int error = function_read(function, access->region, access->offset, access->data,
				  access->count);

	return error != 0 ? error : (int)(ACCESS_BYTES + access->count);
}

static int write_region(struct function *function, struct request *request)
{
	const struct region_access_body *access = &request->message.body.access;

	if (access->count != body_size(request) - ACCESS_BYTES)
		return -EINVAL;
	int error = function_write(function, access->region, access->offset, access->data,
				   access->count);

	return error != 0 ? error : (int)ACCESS_BYTES;
}

static int reset(struct function *function, struct request *request __rte_unused)
{
	function_reset(function);
	return 0;
}

static const struct command {
	const char *name;
	int (*execute)(struct function *function, struct request *request);
	uint32_t least_body;
	uint32_t most_fds;
} commands[] = {
	[COMMAND_VERSION] = { "VERSION", agree_version, VERSION_BYTES, 0 },
	[COMMAND_DMA_MAP] = { "DMA_MAP", map_dma, sizeof(struct dma_map_body), 1 },
	[COMMAND_DMA_UNMAP] = { "DMA_UNMAP", unmap_dma, sizeof(struct dma_unmap_body), 0 },
	[COMMAND_GET_INFO] = { "GET_INFO", describe_device, sizeof(struct device_info_body), 0 },
	[COMMAND_GET_REGION_INFO] = { "GET_REGION_INFO", describe_region,
				      sizeof(struct region_info_body), 0 },
	[COMMAND_GET_IRQ_INFO] = { "GET_IRQ_INFO", describe_irq, sizeof(struct irq_info_body), 0 },
	[COMMAND_SET_IRQS] = { "SET_IRQS", set_irqs, sizeof(struct irq_set_body), SOFT_VECTORS },
	[COMMAND_REGION_READ] = { "REGION_READ", read_region, ACCESS_BYTES, 0 },
	[COMMAND_REGION_WRITE] = { "REGION_WRITE", write_region, ACCESS_BYTES, 0 },
	[COMMAND_RESET] = { "RESET", reset, 0, 0 },
};

static const struct command *find_command(uint16_t number)
{
	return number < RTE_DIM(commands) && commands[number].name != NULL ? &commands[number]
									   : NULL;
}

const char *command_name(uint16_t number)
{
	const struct command *command = find_command(number);

	return command != NULL ? command->name : "an unknown command";
}

int command_execute(struct function *function, struct request *request)
{
	const struct message_header *header = &request->message.header;
	const struct command *command = find_command(header->command);

	if (command == NULL)
		return -ENOTSUP;
	if ((header->flags & ~MESSAGE_NO_REPLY) != MESSAGE_TYPE_COMMAND ||
	    body_size(request) < command->least_body || request->fd_count > command->most_fds)
		return -EINVAL;
	return command->execute(function, request);
}
