/* SPDX-License-Identifier: BSD-3-Clause */
#include "path.h"

#define IPV4_IN_GID 12
#define DONT_FRAGMENT 0x4000
#define FLOW_LABEL_MASK 0xfffffu

static void write_ipv4(uint8_t *ip, const struct roce_address *source,
		       const struct roce_destination *destination)
{
	ip[0] = 0x45;
	wire_store_be16(ip + 6, DONT_FRAGMENT);
	ip[8] = destination->hop_limit;
	ip[9] = IPPROTO_UDP;
	memcpy(ip + 12, source->gid + IPV4_IN_GID, 4);
	memcpy(ip + 16, destination->gid + IPV4_IN_GID, 4);
}

static void write_ipv6(uint8_t *ip, const struct roce_address *source,
		       const struct roce_destination *destination)
{
	hw_store_be32(ip, 6U << 28 | (destination->flow_label & FLOW_LABEL_MASK));
	ip[6] = IPPROTO_UDP;
	ip[7] = destination->hop_limit;
	memcpy(ip + 8, source->gid, 16);
	memcpy(ip + 24, destination->gid, 16);
}

void roce_path_init(struct roce_path *path, const struct roce_address *source,
		    const struct roce_destination *destination)
{
	uint8_t *ip = path->header + RTE_ETHER_HDR_LEN;

	*path = (struct roce_path){ .ipv6 = source->ipv6, .vlan = source->vlan };
	memcpy(path->header, &destination->mac, RTE_ETHER_ADDR_LEN);
	memcpy(path->header + RTE_ETHER_ADDR_LEN, &source->mac, RTE_ETHER_ADDR_LEN);
	if (source->vlan != ROCE_NO_VLAN) {
		wire_store_be16(ip - 2, RTE_ETHER_TYPE_VLAN);
		ip += RTE_VLAN_HLEN;
	}
	wire_store_be16(ip - 2, path->ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4);
	if (path->ipv6)
		write_ipv6(ip, source, destination);
	else
		write_ipv4(ip, source, destination);
	uint8_t *udp = ip + (path->ipv6 ? ROCE_IPV6_BYTES : ROCE_IPV4_BYTES);
	struct roce_bth *bth = (struct roce_bth *)(udp + ROCE_UDP_BYTES);

	wire_store_be16(udp, destination->source_port);
	wire_store_be16(udp + 2, ROCE_UDP_PORT);
	bth->pkey = RTE_BE16(ROCE_DEFAULT_PKEY);
	bth->qpn = rte_cpu_to_be_32(destination->qpn & ROCE_NUMBER_MASK);
	path->ip_offset = ip - path->header;
	path->bth_offset = (uint8_t *)bth - path->header;
	roce_path_set_class(path, destination->traffic_class, destination->priority);
}

void roce_path_set_class(struct roce_path *path, uint8_t traffic_class, uint8_t priority)
{
	uint8_t *ip = path->header + path->ip_offset;

	if (path->vlan != ROCE_NO_VLAN)
		wire_store_be16(ip - RTE_VLAN_HLEN, priority << 13 | path->vlan);
	if (path->ipv6) {
		hw_store_be32(ip, 6U << 28 | (uint32_t)traffic_class << 20 |
					  (hw_load_be32(ip) & FLOW_LABEL_MASK));
		return;
	}
	ip[1] = traffic_class;
	path->ipv4_sum = rte_be_to_cpu_16(sum_fold(sum_short(ip, ROCE_IPV4_BYTES)));
}

bool roce_is_addressed_to(const struct roce_packet *packet, const struct roce_address *address)
{
	if (!address->valid || address->ipv6 != packet->ipv6 || address->vlan != packet->vlan)
		return false;
	return packet->ipv6 ? memcmp(packet->ip + 24, address->gid, 16) == 0
			    : memcmp(packet->ip + 16, address->gid + IPV4_IN_GID, 4) == 0;
}
