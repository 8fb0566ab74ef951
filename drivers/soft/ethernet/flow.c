/* SPDX-License-Identifier: BSD-3-Clause */
#include "flow.h"

#include <rte_hash_crc.h>

#define SET(field, value) HW_SET(fte_match_set_lyr_2_4, key, field, value)
#define AT(field) HW_AT(fte_match_set_lyr_2_4, key, field)
#define IP_FIELD_BYTES 16

static void set_network(struct flow_key *key, const struct frame *frame)
{
	const struct rte_ipv4_hdr *ipv4 = frame_network(frame);
	const struct rte_ipv6_hdr *ipv6 = frame_network(frame);
	bool is_ipv4 = frame->ip_version == 4;
	uint8_t traffic_class = ip_traffic_class(frame_network(frame), !is_ipv4);
	size_t bytes;
	const uint8_t *addresses = frame_ip_addresses(frame, &bytes);

	SET(ip_version, frame->ip_version);
	SET(ip_protocol, frame->protocol);
	SET(frag, frame->is_fragment);
	SET(ip_dscp, traffic_class >> 2);
	SET(ip_ecn, traffic_class);
	SET(ttl_hoplimit, is_ipv4 ? ipv4->time_to_live : ipv6->hop_limits);
	memcpy(AT(src_ipv4_src_ipv6) + IP_FIELD_BYTES - bytes, addresses, bytes);
	memcpy(AT(dst_ipv4_dst_ipv6) + IP_FIELD_BYTES - bytes, addresses + bytes, bytes);
}

void flow_key_of_frame(struct flow_key *key, const struct frame *frame)
{
	const uint8_t *transport = frame_transport(frame);

	*key = (struct flow_key){ 0 };
	memcpy(AT(dmac_47_16), frame->bytes, RTE_ETHER_ADDR_LEN);
	memcpy(AT(smac_47_16), frame->bytes + RTE_ETHER_ADDR_LEN, RTE_ETHER_ADDR_LEN);
	SET(ethertype, frame->type);
	if (frame->tag_type != 0) {
		wire_store_be16(AT(first_prio), frame->tag);
		SET(cvlan_tag, frame->tag_type == RTE_ETHER_TYPE_VLAN);
		SET(svlan_tag, frame->tag_type == RTE_ETHER_TYPE_QINQ);
	}
	if (frame->ip_version != 0)
		set_network(key, frame);
	if (frame_has(frame, IPPROTO_UDP))
		memcpy(AT(udp_sport), transport, 2 * sizeof(uint16_t));
	if (frame_has(frame, IPPROTO_TCP)) {
		memcpy(AT(tcp_sport), transport, 2 * sizeof(uint16_t));
		SET(tcp_flags, wire_load_be16(transport + offsetof(struct rte_tcp_hdr, data_off)));
	}
}

/* Every bit that flow_key_of_frame() can set. */
static void set_known_fields(struct flow_key *key)
{
	memset(key, 0xff, sizeof(*key));
	hw_store_be32(AT(l4_type), 0);
	SET(ttl_hoplimit, UINT8_MAX);
}

bool flow_read_value(struct flow_key *value, const uint8_t *parameters, const struct flow_key *mask)
{
	uint64_t stray = 0;

	memcpy(value, HW_AT(fte_match_param, parameters, outer_headers), sizeof(*value));
	for (size_t i = 0; i < FLOW_KEY_WORDS; i++)
		stray |= value->words[i] & ~mask->words[i];
	for (size_t i = HW_BYTE_OFFSET(fte_match_param, misc_parameters);
	     i < HW_SIZE(fte_match_param); i++)
		stray |= parameters[i];
	return stray == 0;
}

bool flow_read_mask(struct flow_key *key, const uint8_t *parameters)
{
	struct flow_key known;

	set_known_fields(&known);
	if (!flow_read_value(key, parameters, &known))
		return false;
	/* The two are one field to a card: Linux asks for "untagged" by naming either. */
	if (HW_GET(fte_match_set_lyr_2_4, key, cvlan_tag) ||
	    HW_GET(fte_match_set_lyr_2_4, key, svlan_tag)) {
		SET(cvlan_tag, 1);
		SET(svlan_tag, 1);
	}
	return true;
}

bool flow_is_coarse(const struct flow_key *mask)
{
	struct flow_key rest = *mask;
	struct flow_key *key = &rest;

	memset(AT(dmac_47_16), 0, RTE_ETHER_ADDR_LEN);
	wire_store_be16(AT(first_prio), 0);
	SET(cvlan_tag, 0);
	SET(svlan_tag, 0);
	SET(ethertype, 0);
	SET(ip_version, 0);
	SET(ip_protocol, 0);
	SET(frag, 0);
	return memcmp(&rest, &(struct flow_key){ 0 }, sizeof(rest)) == 0;
}

uint32_t flow_bucket_of(const struct flow_group *group, const struct flow_key *value)
{
	return group->bucket_mask == 0
		       ? 0
		       : rte_hash_crc(value, sizeof(*value), 0) & group->bucket_mask;
}

const struct flow_entry *flow_match(const struct flow_group *group, const struct flow_key *key)
{
	const struct flow_entry *entry;
	struct flow_key value;

	if (group->object.users == 0)
		return NULL;
	for (size_t i = 0; i < FLOW_KEY_WORDS; i++)
		value.words[i] = key->words[i] & group->mask.words[i];
	LIST_FOREACH (entry, &group->buckets[flow_bucket_of(group, &value)].by_value, by_value) {
		if (memcmp(&entry->value, &value, sizeof(value)) == 0)
			return entry;
	}
	return NULL;
}
