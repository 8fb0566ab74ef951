/* SPDX-License-Identifier: BSD-3-Clause */
/* The vfio-user protocol, version 0.1, in this host's byte order. */
#ifndef NIC_PROTOCOL_H
#define NIC_PROTOCOL_H

#include <stdint.h>

#define MESSAGE_MAX_FDS 16
#define MESSAGE_MAX_DATA 4096

enum message_command {
	COMMAND_VERSION = 1,
	COMMAND_DMA_MAP = 2,
	COMMAND_DMA_UNMAP = 3,
	COMMAND_GET_INFO = 4,
	COMMAND_GET_REGION_INFO = 5,
	COMMAND_GET_IRQ_INFO = 7,
	COMMAND_SET_IRQS = 8,
	COMMAND_REGION_READ = 9,
	COMMAND_REGION_WRITE = 10,
	COMMAND_RESET = 13,
};

enum message_flag {
	MESSAGE_TYPE_MASK = 0xf,
	MESSAGE_TYPE_COMMAND = 0,
	MESSAGE_TYPE_REPLY = 1,
	MESSAGE_NO_REPLY = 1 << 4,
	MESSAGE_ERROR = 1 << 5,
};

struct message_header {
	uint16_t id;
	uint16_t command;
	uint32_t size; /* with this header */
	uint32_t flags;
	uint32_t error;
};

struct version_body {
	uint16_t major;
	uint16_t minor;
	char capabilities[MESSAGE_MAX_DATA]; /* JSON, if any */
};

struct dma_map_body {
	uint32_t argsz;
	uint32_t flags;
	uint64_t offset;
	uint64_t iova;
	uint64_t size;
};

struct dma_unmap_body {
	uint32_t argsz;
	uint32_t flags;
	uint64_t iova;
	uint64_t size;
};

struct device_info_body {
	uint32_t argsz;
	uint32_t flags;
	uint32_t regions;
	uint32_t irqs;
};

struct region_info_body {
	uint32_t argsz;
	uint32_t flags;
	uint32_t index;
	uint32_t cap_offset;
	uint64_t size;
	uint64_t offset;
};

struct irq_info_body {
	uint32_t argsz;
	uint32_t flags;
	uint32_t index;
	uint32_t count;
};

struct irq_set_body {
	uint32_t argsz;
	uint32_t flags;
	uint32_t index;
	uint32_t start;
	uint32_t count;
};

struct region_access_body {
	uint64_t offset;
	uint32_t region;
	uint32_t count;
	uint8_t data[MESSAGE_MAX_DATA];
};

/* A command, which its handler turns into the reply. */
struct message {
	struct message_header header;
	union {
		struct version_body version;
		struct dma_map_body map;
		struct dma_unmap_body unmap;
		struct device_info_body device;
		struct region_info_body region;
		struct irq_info_body irq;
		struct irq_set_body irq_set;
		struct region_access_body access;
	} body;
};

#endif
