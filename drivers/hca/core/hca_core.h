/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One PCI function, as struct mlx5_core_dev is in Linux: its bus, commands, pages, events and port.
 * It knows nothing of the device class or of the objects that are made on it. Unless a function
 * says otherwise, its caller holds the device's lock.
 *
 * Comments in drivers/hca cite Linux 6.12 and rdma-core. Linux's core/ is
 * drivers/net/ethernet/mellanox/mlx5/core, and its ib/ is drivers/infiniband/hw/mlx5. The files of
 * rdma-core are in providers/mlx5.
 */
#ifndef SLUICE_HCA_CORE_H
#define SLUICE_HCA_CORE_H

#include <errno.h>
#include <stdio.h>

#include <rte_common.h>

#include "hca_dma.h"
#include "hw_cmd.h"
#include "hw_eqe.h"
#include "hw_extension.h"
#include "hw_models.h"
#include "log.h"

/* Each PCI function has one port. */
#define HCA_PORT 1

/* Capabilities as they are in force. */
#define HCA_CAP(core, field) ((uint32_t)HW_GET(cmd_hca_cap, (core)->caps.general, field))
#define HCA_ROCE_CAP(core, field) ((uint32_t)HW_GET(roce_cap, (core)->caps.roce, field))
#define HCA_ETHERNET_CAP(core, field) \
	((uint32_t)HW_GET(per_protocol_networking_offload_caps, (core)->caps.ethernet, field))
#define HCA_ATOMIC_CAP(core, field) ((uint32_t)HW_GET(atomic_caps, (core)->caps.atomic, field))
/* Those of the NIC's receive tables. */
#define HCA_TABLE_CAPS(core) \
	HW_AT(flow_table_nic_cap, (core)->caps.flow_tables, flow_table_properties_nic_receive)
#define HCA_TABLE_CAP(core, field) \
	((uint32_t)HW_GET(flow_table_prop_layout, HCA_TABLE_CAPS(core), field))

struct hca_core;

struct hca_command_queue {
	struct dma_buffer page;
	/* For a short command, so that destroying needs no memory. */
	struct dma_buffer input_mailboxes;
	struct dma_buffer output_mailboxes;
	uint8_t log_stride;
	uint8_t last_slot; /* kept for MANAGE_PAGES, which other commands may be waiting for */
	uint8_t token;
	bool sign_mailboxes;
	uint32_t timeout_ms;
	FILE *trace;
	/* Called while a command is awaited, since the firmware may need pages to finish it. */
	void (*poll_events)(struct hca_core *core);
};

struct hca_eq {
	struct dma_buffer ring;
	uint32_t number;
	uint32_t entries; /* 0 while there is none */
	uint32_t consumed;
	uint16_t vector;
	int interrupt_fd; /* -1 until someone listens */
};

struct hca_health {
	uint64_t next_sample;
	uint32_t counter;
	uint8_t misses;
	uint8_t syndrome; /* the last one reported */
};

struct hca_port {
	uint8_t mac[6];
	uint32_t other_macs; /* that the vport lists beside its own */
	uint32_t wanted_mtu; /* of RoCE, or 0 for what the port carries as it is */
	uint32_t roce_mtu;
	/* The port's own MTU counts a whole frame. The least is the one that it was opened with. */
	uint32_t least_mtu;
	uint32_t mtu;
	uint32_t most_mtu;
	bool trusts_dscp; /* as it was last read or set */
};

struct hca_share {
	uint32_t uar_number;
	struct uar uar;
};

struct hca_core {
	/* Its owner sets the first three, and port.wanted_mtu, before it is opened. */
	const char *name;
	/* For each asynchronous event but a request for pages. */
	void (*on_event)(struct hca_core *core, const struct hw_eqe *eqe);
	/* Called once, when the device has been stopped. */
	void (*on_failure)(struct hca_core *core);

	struct bus *bus;
	bool failed;
	bool is_software;
	bool is_virtual_function;
	unsigned int steps_up; /* how far bring-up has come */
	struct dma_pool dma;
	struct hca_command_queue commands;
	struct hca_eq events;
	uint64_t events_overdue_at; /* in TSC cycles; polls read it without the lock */
	struct hca_health health;
	struct hca_port port;
	struct {
		uint8_t general[HW_SIZE(cmd_hca_cap)];
		uint8_t roce[HW_SIZE(roce_cap)];
		uint8_t atomic[HW_SIZE(atomic_caps)];
		uint8_t ethernet[HW_SIZE(per_protocol_networking_offload_caps)];
		uint8_t flow_tables[HW_SIZE(cmd_hca_cap)]; /* the start of a longer page */
	} caps;
	void *firmware_pages; /* a tsearch() tree of struct dma_buffer */
	uint32_t firmware_page_count;
	struct hca_share *shares;
	uint32_t share_count;
	uint32_t counter_set;
};

/* NULL for the software HCA in this process, unless it imitates a card. */
static inline const struct hw_model *hca_model(const struct hca_core *core)
{
	const struct bus *bus = core->bus;

	return hw_model_find(bus->pci_device_id != 0 ? bus->pci_device_id : bus->imitated_id);
}

/*
 * The ts_format of a queue, from the capability for its kind, as get_ts_format() in Linux's ib/qp.c
 * chooses it. Only the free-running clock can be read, and early firmware knows no other value.
 */
static inline uint32_t hca_timestamp_format(uint32_t clocks)
{
	return clocks == HW_CLOCKS_REAL_TIME ? HW_TIMESTAMP_DEFAULT : HW_TIMESTAMP_FREE_RUNNING;
}

static inline uint32_t hca_read(const struct hca_core *core, uint32_t offset)
{
	return core->bus->ops->read32(core->bus, offset);
}

static inline void hca_write(const struct hca_core *core, uint32_t offset, uint32_t value)
{
	core->bus->ops->write32(core->bus, offset, value);
}

#endif
