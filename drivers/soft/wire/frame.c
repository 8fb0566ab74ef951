/* SPDX-License-Identifier: BSD-3-Clause */
#include "frame.h"

#include <string.h>

#define MAX_TAGS 2
#define IPV6_OPTIONS_UNIT 8u

static void parse_transport(struct frame *frame)
{
	const struct rte_tcp_hdr *tcp = frame_transport(frame);
	uint32_t room = frame->length - frame->transport;
	uint32_t bytes = 0;

	if (frame->is_fragment)
		return;
	if (frame->protocol == IPPROTO_UDP)
		bytes = sizeof(struct rte_udp_hdr);
	else if (frame->protocol == IPPROTO_TCP && room >= sizeof(*tcp) &&
		 (tcp->data_off >> 4) * 4U >= sizeof(*tcp))
		bytes = (tcp->data_off >> 4) * 4U;
	if (bytes != 0 && bytes <= room)
		frame->payload = frame->transport + bytes;
}

static void parse_ipv4(struct frame *frame)
{
	const struct rte_ipv4_hdr *ip = frame_network(frame);
	uint32_t room = frame->length - frame->network;

	if (room < sizeof(*ip) || ip->version_ihl >> 4 != 4 || rte_ipv4_hdr_len(ip) < sizeof(*ip) ||
	    rte_ipv4_hdr_len(ip) > room)
		return;
	frame->ip_version = 4;
	frame->protocol = ip->next_proto_id;
	frame->is_fragment =
		ip->fragment_offset & RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK);
	frame->transport = frame->network + rte_ipv4_hdr_len(ip);
	frame->end = frame->network + rte_be_to_cpu_16(ip->total_length);
}

/* Only options are passed over: a routing header would change what the checksum covers. */
static void parse_ipv6(struct frame *frame)
{
	const struct rte_ipv6_hdr *ip = frame_network(frame);

	if (frame->length - frame->network < sizeof(*ip) || frame->bytes[frame->network] >> 4 != 6)
		return;
	frame->ip_version = 6;
	frame->protocol = ip->proto;
	frame->transport = frame->network + sizeof(*ip);
	frame->end = frame->transport + rte_be_to_cpu_16(ip->payload_len);
	while (frame->length - frame->transport >= IPV6_OPTIONS_UNIT) {
		const uint8_t *header = frame_transport(frame);
		uint32_t bytes = (header[1] + 1) * IPV6_OPTIONS_UNIT;

		if (frame->protocol == IPPROTO_FRAGMENT) {
			frame->is_fragment = true;
			frame->protocol = header[0];
			return;
		}
		if ((frame->protocol != IPPROTO_HOPOPTS && frame->protocol != IPPROTO_DSTOPTS) ||
		    bytes > frame->length - frame->transport)
			return;
		frame->protocol = header[0];
		frame->transport += bytes;
	}
}

static bool is_tag(uint16_t type)
{
	return type == RTE_ETHER_TYPE_VLAN || type == RTE_ETHER_TYPE_QINQ;
}

void frame_parse_any(struct frame *frame, uint8_t *bytes, uint32_t length)
{
	*frame = (struct frame){ .bytes = bytes,
				 .length = length,
				 .type = wire_load_be16(bytes + FRAME_ADDRESS_BYTES),
				 .network = RTE_ETHER_HDR_LEN };
	for (int tags = 0;
	     tags < MAX_TAGS && is_tag(frame->type) && length - frame->network >= RTE_VLAN_HLEN;
	     tags++) {
		if (tags == 0) {
			frame->tag_type = frame->type;
			frame->tag = wire_load_be16(bytes + frame->network);
		}
		frame->type = wire_load_be16(bytes + frame->network + sizeof(frame->tag));
		frame->network += RTE_VLAN_HLEN;
	}
	if (frame->type == RTE_ETHER_TYPE_IPV4)
		parse_ipv4(frame);
	else if (frame->type == RTE_ETHER_TYPE_IPV6)
		parse_ipv6(frame);
	if (frame->ip_version == 0)
		return;
	parse_transport(frame);
	if (frame->end > length || frame->end < RTE_MAX(frame->transport, frame->payload))
		frame->end = 0;
}
