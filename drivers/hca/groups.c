/* SPDX-License-Identifier: BSD-3-Clause */
#include "groups.h"

#include <rte_ether.h>

#include "hw_ethernet.h"

#define MOST_LOG_GROUPS 24u
#define MOST_LOG_LISTED 9u
#define VPORT_BYTES HW_SIZE(modify_nic_vport_context_in)
#define ENTRY_BYTES HW_SIZE(mac_address_layout)

void hca_describe_groups(const struct hca *hca, struct sluice_device_attr *attr)
{
	if ((attr->capabilities & SLUICE_CAP_UD) == 0)
		return;
	attr->valid |= SLUICE_DEVICE_ATTR_GROUPS;
	attr->max_rss_table_size = HW_EXTENSION_MAX_RSS_TABLE;
	if ((attr->capabilities & SLUICE_CAP_SOFTWARE) != 0)
		attr->capabilities |= SLUICE_CAP_RSS;
	if (HCA_CAP(hca, set_deth_sqpn))
		attr->capabilities |= SLUICE_CAP_TSS;
	if (HCA_CAP(hca, max_qp_mcg) == 0)
		return;
	attr->capabilities |= SLUICE_CAP_MULTICAST;
	if (HCA_CAP(hca, block_lb_mc))
		attr->capabilities |= SLUICE_CAP_BLOCK_MULTICAST_LOOPBACK;
	attr->max_multicast_groups = 1u << RTE_MIN(HCA_CAP(hca, log_max_mcg), MOST_LOG_GROUPS);
	attr->max_multicast_members = HCA_CAP(hca, max_qp_mcg);
}

int hca_multicast_set(struct sluice_qp *qp, const struct sluice_gid *group, bool member)
{
	struct hca *hca = hca_of(qp->pd->device);
	uint8_t in[HW_SIZE(attach_to_mcg_in)] = { 0 };

	HW_SET(cmd_in, in, object, qp->number);
	memcpy(HW_AT(attach_to_mcg_in, in, multicast_gid), group, sizeof(*group));
	if (member)
		return hca_order(hca, HW_CMD_ATTACH_TO_MCG, in, sizeof(in), NULL);
	int error = hca->failed ? 0 : hca_order(hca, HW_CMD_DETACH_FROM_MCG, in, sizeof(in), NULL);

	return hca->failed ? 0 : error;
}

struct mac_list {
	uint8_t *entries;
	size_t count;
	size_t capacity;
	bool overflows;
};

static uint8_t *mac_at(const struct mac_list *list, size_t index)
{
	return HW_AT(mac_address_layout, list->entries + index * ENTRY_BYTES, mac_addr_47_32);
}

static void add_mac(struct mac_list *list, const uint8_t *mac)
{
	for (size_t i = 0; i < list->count; i++) {
		if (memcmp(mac_at(list, i), mac, RTE_ETHER_ADDR_LEN) == 0)
			return;
	}
	if (list->count == list->capacity)
		list->overflows = true;
	else
		memcpy(mac_at(list, list->count++), mac, RTE_ETHER_ADDR_LEN);
}

/*
 * The e-switch gives a function only the groups on its list, broadcast among them, or all of them
 * if it asks. Firmware with no e-switch may refuse the list, and Linux goes on without it too.
 */
void hca_list_multicast(struct sluice_device *device)
{
	static const uint8_t broadcast[RTE_ETHER_ADDR_LEN] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };
	struct hca *hca = hca_of(device);
	uint8_t in[VPORT_BYTES + (ENTRY_BYTES << MOST_LOG_LISTED)] = { 0 };
	uint8_t out[HW_SIZE(cmd_out)];
	uint8_t *select = HW_AT(modify_nic_vport_context_in, in, field_select);
	uint8_t *context = HW_AT(modify_nic_vport_context_in, in, nic_vport_context);
	struct mac_list list = {
		.entries = HW_AT(nic_vport_context, context, current_uc_mac_address),
		.capacity = 1u << RTE_MIN(HCA_CAP(hca, log_max_current_mc_list), MOST_LOG_LISTED),
	};
	const struct membership *membership;

	if (hca->failed)
		return;
	add_mac(&list, broadcast);
	for (uint32_t i = 0; i < hca->multicast.frame_mac_count; i++)
		add_mac(&list, hca->multicast.frame_macs + (size_t)i * RTE_ETHER_ADDR_LEN);
	LIST_FOREACH (membership, &device->memberships, link)
		add_mac(&list, membership->mac);
	HW_SET(modify_nic_vport_field_select, select, addresses_list, 1);
	HW_SET(nic_vport_context, context, allowed_list_type, HW_LIST_MULTICAST);
	HW_SET(nic_vport_context, context, allowed_list_size, list.count);
	bool everything = hca->multicast.wants_everything;
	bool all = list.overflows || hca->multicast.wants_all || everything;

	HW_SET(modify_nic_vport_field_select, select, promisc,
	       all != hca->multicast.takes_all || everything != hca->multicast.takes_everything);
	HW_SET(nic_vport_context, context, promisc_mc, all);
	HW_SET(nic_vport_context, context, promisc_all, everything);
	if (hca_command_try(hca, HW_CMD_MODIFY_NIC_VPORT_CONTEXT, in,
			    VPORT_BYTES + list.count * ENTRY_BYTES, out, sizeof(out)) != 0) {
		LOG_INFO_LINE("%s did not take a list of %zu multicast groups", device->attr.name,
			      list.count);
		return;
	}
	hca->multicast.takes_all = all;
	hca->multicast.takes_everything = everything;
}

int hca_qp_spread(struct sluice_qp *parent, const uint8_t *key, const uint32_t *qpns, uint32_t size)
{
	const size_t fixed = HW_SIZE(cmd_in) + sizeof(struct hw_rss_table);
	uint8_t in[HW_SIZE(cmd_in) + sizeof(struct hw_rss_table) +
		   HW_EXTENSION_MAX_RSS_TABLE * sizeof(rte_be32_t)] = { 0 };
	uint8_t *table = in + HW_SIZE(cmd_in);
	struct hca *hca = hca_of(parent->pd->device);

	if (size == 0 && hca->failed)
		return 0;
	HW_SET(cmd_in, in, object, parent->number);
	memcpy(table + offsetof(struct hw_rss_table, key), key, DATAGRAM_HASH_KEY_BYTES);
	hw_store_be32(table + offsetof(struct hw_rss_table, size), size);
	for (size_t i = 0; i < size; i++)
		hw_store_be32(in + fixed + i * sizeof(rte_be32_t), qpns[i]);
	return hca_order(hca, HW_CMD_EXTENSION_SET_RSS, in, fixed + size * sizeof(rte_be32_t),
			 NULL);
}
