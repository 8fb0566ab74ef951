/* SPDX-License-Identifier: BSD-3-Clause */
/* Which frames reach the RQ: one flow table, with one entry for each destination MAC. */
#include <rte_bitops.h>
#include <rte_ether.h>

#include "ethernet.h"
#include "groups.h"

enum { OWN_ENTRY, BROADCAST_ENTRY, FIRST_GROUP_ENTRY };
#define TABLE_ENTRIES (FIRST_GROUP_ENTRY + SLUICE_FRAMES_MAX_GROUPS)

static const uint8_t all_ones[RTE_ETHER_ADDR_LEN] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };

static void match_destination(uint8_t *match, const uint8_t *mac)
{
	memcpy(HW_AT(fte_match_set_lyr_2_4, HW_AT(fte_match_param, match, outer_headers),
		     dmac_47_16),
	       mac, RTE_ETHER_ADDR_LEN);
}

/* For a command that names the table. Its type, NIC receive, is 0. */
static int order_table(struct hca_frames *frames, uint16_t opcode, uint8_t *in, size_t in_bytes,
		       uint32_t *number)
{
	HW_SET(destroy_flow_table_in, in, table_id, frames->steering.table);
	return hca_order(frames->hca, opcode, in, in_bytes, number);
}

static int add_entry(struct hca_frames *frames, const uint8_t *mac)
{
	uint8_t in[HW_SIZE(set_fte_in) + HW_SIZE(dest_format_struct)] = { 0 };
	uint8_t *context = HW_AT(set_fte_in, in, flow_context);
	uint8_t *destination = HW_AT(flow_context, context, destination);

	HW_SET(set_fte_in, in, flow_index, frames->steering.entries);
	HW_SET(flow_context, context, group_id, frames->steering.group);
	HW_SET(flow_context, context, action, HW_FLOW_FORWARD);
	HW_SET(flow_context, context, destination_list_size, 1);
	match_destination(HW_AT(flow_context, context, match_value), mac);
	HW_SET(dest_format_struct, destination, destination_type, HW_FLOW_TO_TIR);
	HW_SET(dest_format_struct, destination, destination_id, frames->tir);
	int error = order_table(frames, HW_CMD_SET_FLOW_TABLE_ENTRY, in, sizeof(in), NULL);

	frames->steering.entries += error == 0;
	return error;
}

static void keep_entries(struct hca_frames *frames, uint32_t count)
{
	while (frames->steering.entries > count) {
		uint8_t in[HW_SIZE(delete_fte_in)] = { 0 };

		HW_SET(delete_fte_in, in, flow_index, --frames->steering.entries);
		if (!frames->hca->failed)
			order_table(frames, HW_CMD_DELETE_FLOW_TABLE_ENTRY, in, sizeof(in), NULL);
	}
}

static void list_groups(struct hca *hca, const uint8_t *macs, unsigned int count)
{
	if (count > 0)
		memcpy(hca->multicast.frame_macs, macs, (size_t)count * RTE_ETHER_ADDR_LEN);
	hca->multicast.frame_mac_count = count;
	hca_list_multicast(&hca->public);
}

int hca_frames_set_groups(struct sluice_frames *public, const uint8_t *macs, unsigned int count)
{
	struct hca_frames *frames = (struct hca_frames *)public;
	int error = 0;

	keep_entries(frames, FIRST_GROUP_ENTRY);
	for (size_t i = 0; error == 0 && i < count; i++)
		error = add_entry(frames, macs + i * RTE_ETHER_ADDR_LEN);
	if (error == 0)
		list_groups(frames->hca, macs, count);
	return error;
}

static int create_table(struct hca_frames *frames)
{
	uint8_t in[HW_SIZE(create_flow_table_in)] = { 0 };

	HW_SET(flow_table_context, HW_AT(create_flow_table_in, in, flow_table_context), log_size,
	       rte_log2_u32(TABLE_ENTRIES));
	return hca_order(frames->hca, HW_CMD_CREATE_FLOW_TABLE, in, sizeof(in),
			 &frames->steering.table);
}

/* Destroying the root leaves the port with none, which is how Linux removes its last table. */
static void destroy_table(struct hca_frames *frames)
{
	uint8_t in[HW_SIZE(destroy_flow_table_in)] = { 0 };

	if (!frames->hca->failed)
		order_table(frames, HW_CMD_DESTROY_FLOW_TABLE, in, sizeof(in), NULL);
}

static int create_group(struct hca_frames *frames)
{
	uint8_t in[HW_SIZE(create_flow_group_in)] = { 0 };

	HW_SET(create_flow_group_in, in, end_flow_index, TABLE_ENTRIES - 1);
	HW_SET(create_flow_group_in, in, match_criteria_enable, HW_FLOW_MATCH_OUTER);
	match_destination(HW_AT(create_flow_group_in, in, match_criteria), all_ones);
	return order_table(frames, HW_CMD_CREATE_FLOW_GROUP, in, sizeof(in),
			   &frames->steering.group);
}

int hca_steering_start(struct hca_frames *frames)
{
	uint8_t root[HW_SIZE(set_flow_table_root_in)] = { 0 };
	int error = create_table(frames);

	if (error != 0)
		return error;
	error = create_group(frames);
	if (error != 0) {
		destroy_table(frames);
		return error;
	}
	error = add_entry(frames, frames->hca->public.attr.mac);
	if (error == 0)
		error = add_entry(frames, all_ones);
	if (error == 0)
		error = order_table(frames, HW_CMD_SET_FLOW_TABLE_ROOT, root, sizeof(root), NULL);
	if (error == 0)
		list_groups(frames->hca, NULL, 0);
	else
		hca_steering_stop(frames);
	return error;
}

void hca_steering_stop(struct hca_frames *frames)
{
	uint8_t in[HW_SIZE(destroy_flow_group_in)] = { 0 };

	keep_entries(frames, 0);
	frames->hca->multicast.frame_mac_count = 0;
	HW_SET(destroy_flow_group_in, in, group_id, frames->steering.group);
	if (!frames->hca->failed)
		order_table(frames, HW_CMD_DESTROY_FLOW_GROUP, in, sizeof(in), NULL);
	destroy_table(frames);
}
