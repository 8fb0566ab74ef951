/* SPDX-License-Identifier: BSD-3-Clause */
/* The way to one remote QP, as a ready-made header. */
#ifndef SLUICE_SOFT_PATH_H
#define SLUICE_SOFT_PATH_H

#include "packet.h"

/* An entry of the RoCE address table. An IPv4 address is written ::ffff:a.b.c.d. */
struct roce_address {
	uint8_t gid[16];
	struct rte_ether_addr mac;
	uint16_t vlan; /* or ROCE_NO_VLAN */
	bool ipv6;
	bool valid;
};

struct roce_destination {
	uint8_t gid[16];
	struct rte_ether_addr mac;
	uint16_t source_port;
	uint32_t qpn;
	uint32_t flow_label;
	uint8_t traffic_class;
	uint8_t hop_limit;
	uint8_t priority;
};

struct roce_path {
	uint8_t header[80]; /* Ethernet to BTH, with no lengths, opcode or PSN */
	uint8_t ip_offset;
	uint8_t bth_offset;
	bool ipv6;
	uint16_t vlan;
	uint16_t ipv4_sum; /* of the header as it stands here */
};

void roce_path_init(struct roce_path *path, const struct roce_address *source,
		    const struct roce_destination *destination);
void roce_path_set_class(struct roce_path *path, uint8_t traffic_class, uint8_t priority);
bool roce_is_addressed_to(const struct roce_packet *packet, const struct roce_address *address);

/* Whether the packet came the other way along this path. */
static inline bool roce_path_matches(const struct roce_path *path, const struct roce_packet *packet)
{
	const uint8_t *ours = path->header + path->ip_offset;
	const uint8_t *theirs = packet->ip;

	if (path->ipv6 != packet->ipv6 || path->vlan != packet->vlan)
		return false;
	if (path->ipv6)
		return memcmp(ours + 8, theirs + 24, 16) == 0 &&
		       memcmp(ours + 24, theirs + 8, 16) == 0;
	return memcmp(ours + 12, theirs + 16, 4) == 0 && memcmp(ours + 16, theirs + 12, 4) == 0;
}

static __rte_always_inline void roce_set_lengths(const struct roce_path *path, uint8_t *ip,
						 uint32_t ip_length)
{
	uint32_t network_bytes = path->ipv6 ? ROCE_IPV6_BYTES : ROCE_IPV4_BYTES;

	wire_store_be16(ip + network_bytes + 4, ip_length - network_bytes);
	if (path->ipv6) {
		wire_store_be16(ip + 4, ip_length - ROCE_IPV6_BYTES);
		return;
	}
	uint32_t sum = path->ipv4_sum + ip_length;

	wire_store_be16(ip + 2, ip_length);
	wire_store_be16(ip + 10, ~(sum + (sum >> 16)));
}

#endif
