/* SPDX-License-Identifier: BSD-3-Clause */
/* Where packets come from and go to: the port's GIDs, address handles, and groups of UD QPs. */
#include <stdlib.h>

#include "hca_verbs.h"
#include "hw_ethernet.h"

#define FIRST_SOURCE_PORT 0xc000u
#define FLOW_LABEL_BITS 20

/* As mlx5_core_roce_gid_set() in Linux's core/lib/gid.c. */
int hca_address_set(struct sluice_device *device, unsigned int index,
		    const struct port_address *address)
{
	const struct sluice_gid *gid = address != NULL ? &address->gid : NULL;
	struct hca_core *core = hca_core_of(device);
	uint8_t in[HW_SIZE(set_roce_address_in)] = { 0 };
	uint8_t *entry = HW_AT(set_roce_address_in, in, roce_address);

	if (gid == NULL && core->failed)
		return 0;
	HW_SET(set_roce_address_in, in, roce_address_index, index);
	if (HCA_CAP(core, num_vhca_ports) > 0)
		HW_SET(set_roce_address_in, in, vhca_port_num, HCA_PORT);
	HW_SET(roce_addr_layout, entry, roce_version, HW_ROCE_VERSION_2);
	HW_SET(roce_addr_layout, entry, roce_l3_type,
	       gid != NULL && gid_is_ipv4(gid) ? HW_ROCE_L3_IPV4 : HW_ROCE_L3_IPV6);
	if (address != NULL) {
		HW_SET(roce_addr_layout, entry, vlan_valid, address->vlan != 0);
		HW_SET(roce_addr_layout, entry, vlan_id, address->vlan);
		memcpy(HW_AT(roce_addr_layout, entry, source_l3_address), gid, sizeof(*gid));
		memcpy(HW_AT(roce_addr_layout, entry, source_mac_47_32), device->attr.mac,
		       sizeof(device->attr.mac));
	}
	return hca_command_in(core, HW_CMD_SET_ROCE_ADDRESS, in, sizeof(in), NULL);
}

/* As Linux's rdma_flow_label_to_udp_sport(), within the range that the device takes. */
static uint32_t port_of_flow(const struct hca_core *core, uint32_t flow_label)
{
	uint32_t lowest = HCA_ROCE_CAP(core, r_roce_min_src_udp_port);
	uint32_t highest = HCA_ROCE_CAP(core, r_roce_max_src_udp_port);
	uint32_t port = FIRST_SOURCE_PORT | ((flow_label & 0x3fff) ^ flow_label >> 14);

	if (highest <= lowest)
		highest = UINT16_MAX;
	return port >= lowest && port <= highest ? port : lowest + port % (highest - lowest + 1);
}

/*
 * By the flow label of Linux's rdma_calc_flow_label(). Both ends come to the same one, and
 * different connections spread over a network's paths.
 */
uint32_t hca_source_port(const struct hca_core *core, uint32_t qpn, uint32_t remote_qpn)
{
	uint64_t product = (uint64_t)qpn * remote_qpn;

	product ^= product >> FLOW_LABEL_BITS;
	return port_of_flow(core, (product ^ product >> 2 * FLOW_LABEL_BITS) & MAX_FLOW_LABEL);
}

int hca_ah_create(struct sluice_pd *pd, const struct sluice_ah_attr *attr,
		  struct sluice_ah **result)
{
	struct hca_ah *ah = malloc(sizeof(*ah));

	if (ah == NULL)
		return FAIL(ENOMEM, "no memory for an address handle");
	ah->vector = (struct hw_address_vector){
		.rate_priority = attr->service_level << 1,
		.source_port = htobe16(port_of_flow(hca_core_of(pd->device), attr->flow_label)),
		.traffic_class = attr->traffic_class,
		.hop_limit = attr->hop_limit,
		.index_flow = htobe32(attr->address_index << FLOW_LABEL_BITS | attr->flow_label),
	};
	memcpy(ah->vector.mac, attr->mac, sizeof(attr->mac));
	memcpy(ah->vector.gid, &attr->gid, sizeof(attr->gid));
	*result = &ah->public;
	return 0;
}

void hca_dc_peer_set_target(struct sluice_ah *peer, const struct sluice_qp *initiator,
			    uint32_t target, uint64_t key)
{
	struct hw_address_vector *vector = &((struct hca_ah *)peer)->vector;

	hw_store_be64(vector, key);
	vector->qpn = htobe32(target | HW_VECTOR_LONG_FORM);
	vector->source_port =
		htobe16(hca_source_port(hca_core_of(peer->pd->device), initiator->number, target));
}

int hca_multicast_set(struct sluice_qp *qp, const struct sluice_gid *group, bool member)
{
	struct hca_core *core = hca_core_of(qp->pd->device);
	uint8_t in[HW_SIZE(attach_to_mcg_in)] = { 0 };

	HW_SET(cmd_in, in, object, qp->number);
	memcpy(HW_AT(attach_to_mcg_in, in, multicast_gid), group, sizeof(*group));
	if (member)
		return hca_command_in(core, HW_CMD_ATTACH_TO_MCG, in, sizeof(in), NULL);
	return hca_release_in(core, HW_CMD_DETACH_FROM_MCG, in, sizeof(in));
}

/* Only the software HCA has this command. */
int hca_qp_set_rss(struct sluice_qp *parent, const uint8_t *key, const uint32_t *qpns,
		   uint32_t size)
{
	const size_t fixed = HW_SIZE(cmd_in) + sizeof(struct hw_rss_table);
	uint8_t in[HW_SIZE(cmd_in) + sizeof(struct hw_rss_table) +
		   HW_EXTENSION_MAX_RSS_TABLE * sizeof(rte_be32_t)] = { 0 };
	uint8_t *table = in + HW_SIZE(cmd_in);
	struct hca_core *core = hca_core_of(parent->pd->device);

	if (size == 0 && core->failed)
		return 0;
	HW_SET(cmd_in, in, object, parent->number);
	memcpy(table + offsetof(struct hw_rss_table, key), key, DATAGRAM_HASH_KEY_BYTES);
	hw_store_be32(table + offsetof(struct hw_rss_table, size), size);
	for (size_t i = 0; i < size; i++)
		hw_store_be32(in + fixed + i * sizeof(rte_be32_t), qpns[i]);
	return hca_command_in(core, HW_CMD_EXTENSION_SET_RSS, in, fixed + size * sizeof(rte_be32_t),
			      NULL);
}
