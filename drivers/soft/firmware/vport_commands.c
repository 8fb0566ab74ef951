/* SPDX-License-Identifier: BSD-3-Clause */
/* The function's vport: its addresses, its MTU, and which frames it lets in. */
#include "command.h"

#define LIST_ENTRY_BYTES HW_SIZE(mac_address_layout)

static bool wants_other_unicast(const struct soft_hca *hca)
{
	const struct soft_vport *vport = &hca->ethernet.vport;
	const struct soft_vport_list *list = &vport->lists[HW_LIST_UNICAST];

	return vport->all_unicast || vport->everything ||
	       list->count > (soft_vport_lists(list, &hca->link.mac) ? 1 : 0);
}

static void set_list(struct soft_hca *hca, const uint8_t *context)
{
	uint32_t type = HW_GET(nic_vport_context, context, allowed_list_type);
	struct soft_vport_list *list = &hca->ethernet.vport.lists[type];
	const struct soft_vport_list before = *list;

	list->count = HW_GET(nic_vport_context, context, allowed_list_size);
	memcpy(list->entries, HW_AT(nic_vport_context, context, current_uc_mac_address),
	       list->count * LIST_ENTRY_BYTES);
	/* Joined first, so that a group on both lists is never left. */
	for (uint32_t i = 0; type == HW_LIST_MULTICAST && i < list->count; i++)
		link_join(&hca->link, soft_vport_mac(list, i));
	for (uint32_t i = 0; type == HW_LIST_MULTICAST && i < before.count; i++)
		link_leave(&hca->link, soft_vport_mac(&before, i));
}

static int query_state(struct soft_command *command)
{
	HW_SET(query_vport_state_out, command->out, admin_state, 1);
	HW_SET(query_vport_state_out, command->out, state, soft_check_link(command->hca));
	return HW_STATUS_OK;
}

static uint64_t guid_of(const struct rte_ether_addr *mac)
{
	const uint8_t *b = mac->addr_bytes;
	const uint8_t guid[8] = { b[0] ^ 2, b[1], b[2], 0xff, 0xfe, b[3], b[4], b[5] };

	return hw_load_be64(guid);
}

static int query_context(struct soft_command *command)
{
	const struct soft_hca *hca = command->hca;
	const struct soft_vport *vport = &hca->ethernet.vport;
	uint8_t *context = HW_AT(query_nic_vport_context_out, command->out, nic_vport_context);
	uint32_t type = HW_GET(query_nic_vport_context_in, command->in, allowed_list_type);
	uint32_t room =
		(command->out_length - HW_SIZE(query_nic_vport_context_out)) / LIST_ENTRY_BYTES;

	if (type >= HW_LIST_COUNT || HW_GET(query_nic_vport_context_in, command->in, other_vport))
		return REFUSE(command, BAD_PARAMETER, "there is no such vport or list");
	HW_SET(nic_vport_context, context, min_wqe_inline_mode, hca->profile.min_inline_mode);
	HW_SET(nic_vport_context, context, roce_en, hca->roce.is_enabled);
	HW_SET(nic_vport_context, context, mtu, hca->function.mtu);
	HW_SET(nic_vport_context, context, disable_mc_local_lb, !vport->loops_multicast);
	HW_SET(nic_vport_context, context, system_image_guid, guid_of(&hca->link.mac));
	HW_SET(nic_vport_context, context, node_guid, guid_of(&hca->link.mac));
	HW_SET(nic_vport_context, context, port_guid, guid_of(&hca->link.mac));
	memcpy(HW_AT(nic_vport_context, context, permanent_address) + SOFT_MAC_IN_LAYOUT,
	       &hca->link.mac, RTE_ETHER_ADDR_LEN);
	HW_SET(nic_vport_context, context, promisc_uc, vport->all_unicast);
	HW_SET(nic_vport_context, context, promisc_mc, vport->all_multicast);
	HW_SET(nic_vport_context, context, promisc_all, vport->everything);
	HW_SET(nic_vport_context, context, allowed_list_type, type);
	HW_SET(nic_vport_context, context, allowed_list_size, vport->lists[type].count);
	memcpy(HW_AT(nic_vport_context, context, current_uc_mac_address),
	       vport->lists[type].entries,
	       RTE_MIN(room, vport->lists[type].count) * LIST_ENTRY_BYTES);
	return HW_STATUS_OK;
}

#define SELECTED(field) HW_GET(modify_nic_vport_field_select, select, field)

static int check_changes(struct soft_command *command, const uint8_t *select,
			 const uint8_t *context)
{
	uint32_t count = HW_GET(nic_vport_context, context, allowed_list_size);
	uint8_t unknown[HW_SIZE(modify_nic_vport_field_select)];

	memcpy(unknown, select, sizeof(unknown));
	HW_SET(modify_nic_vport_field_select, unknown, roce_en, 0);
	HW_SET(modify_nic_vport_field_select, unknown, mtu, 0);
	HW_SET(modify_nic_vport_field_select, unknown, promisc, 0);
	HW_SET(modify_nic_vport_field_select, unknown, disable_mc_local_lb, 0);
	HW_SET(modify_nic_vport_field_select, unknown, addresses_list, 0);
	if (hw_load_be32(unknown) != 0 ||
	    HW_GET(modify_nic_vport_context_in, command->in, other_vport))
		return REFUSE(command, BAD_PARAMETER, "another vport, or fields %#x, cannot be set",
			      hw_load_be32(unknown));
	if (!SELECTED(addresses_list))
		return HW_STATUS_OK;
	if (HW_GET(nic_vport_context, context, allowed_list_type) >= HW_LIST_COUNT ||
	    count > 1U << SOFT_LOG_MAX_LISTED)
		return REFUSE(command, BAD_PARAMETER, "an unknown list, or too long a one");
	if (command->in_length < HW_SIZE(modify_nic_vport_context_in) + count * LIST_ENTRY_BYTES)
		return REFUSE(command, BAD_INPUT_LENGTH, "the list is shorter than its count");
	return HW_STATUS_OK;
}

static int modify_context(struct soft_command *command)
{
	const uint8_t *select = HW_AT(modify_nic_vport_context_in, command->in, field_select);
	const uint8_t *context = HW_AT(modify_nic_vport_context_in, command->in, nic_vport_context);
	struct soft_hca *hca = command->hca;
	struct soft_vport *vport = &hca->ethernet.vport;
	int status = check_changes(command, select, context);

	if (status == HW_STATUS_OK && SELECTED(mtu))
		status = soft_set_mtu(command, HW_GET(nic_vport_context, context, mtu));
	if (status != HW_STATUS_OK)
		return status;
	if (SELECTED(roce_en))
		hca->roce.is_enabled = HW_GET(nic_vport_context, context, roce_en);
	if (SELECTED(disable_mc_local_lb))
		vport->loops_multicast = !HW_GET(nic_vport_context, context, disable_mc_local_lb);
	if (SELECTED(promisc)) {
		vport->all_unicast = HW_GET(nic_vport_context, context, promisc_uc);
		vport->all_multicast = HW_GET(nic_vport_context, context, promisc_mc);
		vport->everything = HW_GET(nic_vport_context, context, promisc_all);
	}
	if (SELECTED(addresses_list))
		set_list(hca, context);
	link_take_all_unicast(&hca->link, wants_other_unicast(hca));
	return HW_STATUS_OK;
}

static int query_pkey(struct soft_command *command)
{
	if (HW_GET(query_hca_vport_pkey_in, command->in, pkey_index) != 0 ||
	    HW_GET(query_hca_vport_pkey_in, command->in, other_vport))
		return REFUSE(command, BAD_INDEX, "it has only the default partition key");
	hw_store_be32(HW_AT(query_hca_vport_pkey_out, command->out, pkey), ROCE_DEFAULT_PKEY);
	return HW_STATUS_OK;
}

/*
 * The table that shares a port among physical functions. This one has the port to itself, so an
 * entry is checked and changes nothing. Both commands have the index in the same place.
 */
static int check_l2_entry(struct soft_command *command)
{
	const struct soft_profile *profile = &command->hca->profile;

	if (!SOFT_CAP(profile, eswitch_manager))
		return REFUSE(command, BAD_OPERATION, "it needs eswitch_manager");
	if (HW_GET(set_l2_table_entry_in, command->in, table_index) >>
	    SOFT_CAP(profile, log_max_l2_table))
		return REFUSE(command, BAD_INDEX, "the index is beyond log_max_l2_table");
	return HW_STATUS_OK;
}

const struct soft_command_entry soft_vport_commands[] = {
	{ HW_CMD_SET_L2_TABLE_ENTRY, .run = check_l2_entry, .in = HW_SIZE(set_l2_table_entry_in) },
	{ HW_CMD_DELETE_L2_TABLE_ENTRY, .run = check_l2_entry,
	  .in = HW_SIZE(delete_l2_table_entry_in) },
	{ HW_CMD_QUERY_VPORT_STATE, .run = query_state, .out = HW_SIZE(query_vport_state_out) },
	{ HW_CMD_QUERY_NIC_VPORT_CONTEXT, .run = query_context,
	  .out = HW_SIZE(query_nic_vport_context_out), .earliest = SOFT_ENABLED },
	{ HW_CMD_MODIFY_NIC_VPORT_CONTEXT, .run = modify_context,
	  .in = HW_SIZE(modify_nic_vport_context_in) },
	{ HW_CMD_QUERY_HCA_VPORT_PKEY, .run = query_pkey,
	  .out = HW_SIZE(query_hca_vport_pkey_out) + sizeof(uint32_t) },
	{ 0 },
};
