/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding the headers of an Ethernet frame. The device has no other parser of Ethernet or IP. */
#ifndef SLUICE_SOFT_FRAME_H
#define SLUICE_SOFT_FRAME_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#define FRAME_ADDRESS_BYTES (2 * RTE_ETHER_ADDR_LEN)

static inline uint16_t wire_load_be16(const uint8_t *at)
{
	rte_be16_t bytes;

	memcpy(&bytes, at, sizeof(bytes));
	return rte_be_to_cpu_16(bytes);
}

static inline void wire_store_be16(uint8_t *at, uint16_t value)
{
	rte_be16_t bytes = rte_cpu_to_be_16(value);

	memcpy(at, &bytes, sizeof(bytes));
}

/* Every header that this names lies whole within the frame. */
struct frame {
	uint8_t *bytes;
	uint32_t length;
	uint16_t tag_type; /* of the first VLAN tag, or 0 */
	uint16_t tag;
	uint16_t type;      /* after the tags */
	uint8_t ip_version; /* 4, 6, or 0 if there is no IP header */
	uint8_t protocol;
	bool is_fragment;
	uint32_t network; /* offsets; the last three only with an IP header */
	uint32_t transport;
	uint32_t payload; /* past a TCP or UDP header, and 0 if there is none */
	uint32_t end;     /* of the IP packet; 0 if its header gives an impossible length */
};

void frame_parse_any(struct frame *frame, uint8_t *bytes, uint32_t length);

/*
 * The same for untagged TCP or UDP over one version of IP, with no options. False for anything
 * else. It saves 80 instructions, a fifth of the work of receiving a short RoCE packet.
 */
static __rte_always_inline bool frame_parse_plain(struct frame *frame, uint8_t *bytes,
						  uint32_t length, bool is_ipv6)
{
	const struct rte_ipv4_hdr *ipv4 = (const void *)(bytes + RTE_ETHER_HDR_LEN);
	const struct rte_ipv6_hdr *ipv6 = (const void *)(bytes + RTE_ETHER_HDR_LEN);
	const uint32_t transport = RTE_ETHER_HDR_LEN + (is_ipv6 ? sizeof(*ipv6) : sizeof(*ipv4));
	const uint16_t type = is_ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4;
	const uint8_t *tcp_offset = bytes + transport + offsetof(struct rte_tcp_hdr, data_off);

	if (length < transport + sizeof(struct rte_tcp_hdr) ||
	    wire_load_be16(bytes + FRAME_ADDRESS_BYTES) != type ||
	    (is_ipv6 ? bytes[RTE_ETHER_HDR_LEN] >> 4 != 6
		     : ipv4->version_ihl != RTE_IPV4_VHL_DEF ||
			       (ipv4->fragment_offset &
				RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK))))
		return false;
	uint8_t protocol = is_ipv6 ? ipv6->proto : ipv4->next_proto_id;
	uint32_t header =
		protocol == IPPROTO_UDP ? sizeof(struct rte_udp_hdr) : (*tcp_offset >> 4) * 4U;
	uint32_t end = is_ipv6 ? transport + rte_be_to_cpu_16(ipv6->payload_len)
			       : RTE_ETHER_HDR_LEN + (uint32_t)rte_be_to_cpu_16(ipv4->total_length);

	if (end > length || end < transport + header ||
	    (protocol != IPPROTO_UDP &&
	     (protocol != IPPROTO_TCP || header < sizeof(struct rte_tcp_hdr))))
		return false;
	*frame = (struct frame){ .bytes = bytes,
				 .length = length,
				 .type = type,
				 .ip_version = is_ipv6 ? 6 : 4,
				 .protocol = protocol,
				 .network = RTE_ETHER_HDR_LEN,
				 .transport = transport,
				 .payload = transport + header,
				 .end = end };
	return true;
}

/* The frame must hold an Ethernet header. */
static __rte_always_inline void frame_parse(struct frame *frame, uint8_t *bytes, uint32_t length)
{
	if (!frame_parse_plain(frame, bytes, length, false))
		frame_parse_any(frame, bytes, length);
}

static inline void *frame_network(const struct frame *frame)
{
	return frame->bytes + frame->network;
}

static inline void *frame_transport(const struct frame *frame)
{
	return frame->bytes + frame->transport;
}

static inline bool frame_has(const struct frame *frame, uint8_t protocol)
{
	return frame->payload != 0 && frame->protocol == protocol;
}

/* The source address, which the destination address follows. */
static inline const uint8_t *frame_ip_addresses(const struct frame *frame, size_t *bytes_each)
{
	*bytes_each = frame->ip_version == 4 ? 4 : 16;
	return frame->bytes + frame->network +
	       (frame->ip_version == 4 ? offsetof(struct rte_ipv4_hdr, src_addr)
				       : offsetof(struct rte_ipv6_hdr, src_addr));
}

/* The DSCP and the two ECN bits. */
static inline uint8_t ip_traffic_class(const uint8_t *ip, bool ipv6)
{
	return ipv6 ? wire_load_be16(ip) >> 4 : ip[1];
}

#endif
