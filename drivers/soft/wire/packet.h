/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a received frame as a RoCEv2 packet. */
#ifndef SLUICE_SOFT_PACKET_H
#define SLUICE_SOFT_PACKET_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include <rte_ether.h>

#include "checksum.h"
#include "hw_field.h"
#include "icrc.h"
#include "wire.h"

#define ROCE_NO_VLAN UINT16_MAX
#define ROCE_VLAN_ID_MASK 0xfffu

struct roce_packet {
	const uint8_t *ip;
	const uint8_t *headers; /* those after the BTH and the prefix */
	const uint8_t *payload;
	uint32_t length;    /* of the payload, without its pad */
	uint32_t ip_length; /* the ICRC included */
	uint32_t qpn;
	uint32_t psn;
	uint16_t traits; /* enum roce_trait */
	uint16_t pkey;
	uint16_t vlan;
	uint8_t opcode;
	bool ipv6;
	bool ack_requested;
	bool solicited;
};

enum roce_verdict { ROCE_PARSED, ROCE_OTHER_PROTOCOL, ROCE_MALFORMED };

static inline void roce_take_psn(struct roce_packet *packet, uint32_t word)
{
	packet->psn = word & ROCE_NUMBER_MASK;
	packet->ack_requested = word & ROCE_BTH_ACK_REQUEST;
}

/* RoCE has one VLAN tag at most, and no IP options or fragments (A17.3.1). */
static __rte_always_inline bool frame_is_roce(const struct frame *frame)
{
	const struct rte_udp_hdr *udp = frame_transport(frame);
	uint32_t tag_bytes = frame->tag_type == RTE_ETHER_TYPE_VLAN ? RTE_VLAN_HLEN : 0;

	return frame_has(frame, IPPROTO_UDP) && udp->dst_port == RTE_BE16(ROCE_UDP_PORT) &&
	       frame->transport ==
		       RTE_ETHER_HDR_LEN + tag_bytes +
			       (frame->ip_version == 6 ? ROCE_IPV6_BYTES : ROCE_IPV4_BYTES);
}

/* Checks every length, but not the ICRC. The IP length says where it ends, as Ethernet pads. */
static __rte_always_inline enum roce_verdict roce_parse_frame(struct roce_packet *packet,
							      const struct frame *frame)
{
	if (!frame_is_roce(frame))
		return ROCE_OTHER_PROTOCOL;
	const struct rte_udp_hdr *udp = frame_transport(frame);
	const struct roce_bth *bth = (const struct roce_bth *)(udp + 1);
	uint16_t vlan = frame->tag & ROCE_VLAN_ID_MASK;

	packet->vlan = vlan != 0 ? vlan : ROCE_NO_VLAN; /* 0 carries only a priority */
	packet->ip = frame_network(frame);
	packet->ipv6 = frame->ip_version == 6;
	packet->ip_length = frame->end - frame->network;
	if (frame->end < frame->payload + sizeof(*bth) + ROCE_ICRC_BYTES ||
	    packet->ip_length > ICRC_MAX_BYTES || packet->ip_length % 4 != 0 ||
	    frame->end != frame->transport + rte_be_to_cpu_16(udp->dgram_len) ||
	    (!packet->ipv6 && sum_fold(sum_short(packet->ip, ROCE_IPV4_BYTES)) != UINT16_MAX) ||
	    (bth->flags & ROCE_BTH_VERSION_MASK) != 0)
		return ROCE_MALFORMED;
	const struct roce_opcode_info *info = &roce_opcodes[bth->opcode];
	const uint8_t *end = frame->bytes + frame->end - ROCE_ICRC_BYTES -
			     (bth->flags >> ROCE_BTH_PAD_SHIFT & 3);

	packet->headers = (const uint8_t *)(bth + 1) + info->prefix_bytes;
	packet->payload = packet->headers + info->header_bytes;
	if (packet->payload > end)
		return ROCE_MALFORMED;
	packet->length = end - packet->payload;
	packet->qpn = rte_be_to_cpu_32(bth->qpn) & ROCE_NUMBER_MASK;
	roce_take_psn(packet, rte_be_to_cpu_32(bth->psn));
	packet->traits = info->traits;
	packet->pkey = rte_be_to_cpu_16(bth->pkey);
	packet->opcode = bth->opcode;
	packet->solicited = bth->flags & ROCE_BTH_SOLICITED;
	return ROCE_PARSED;
}

/* Each branch has its own frame, so that the first two keep it in registers. */
static __rte_always_inline enum roce_verdict roce_parse(struct roce_packet *packet, uint8_t *bytes,
							uint32_t length)
{
	struct frame ipv4, ipv6, other;

	if (frame_parse_plain(&ipv4, bytes, length, false))
		return roce_parse_frame(packet, &ipv4);
	if (frame_parse_plain(&ipv6, bytes, length, true))
		return roce_parse_frame(packet, &ipv6);
	if (length < RTE_ETHER_HDR_LEN)
		return ROCE_OTHER_PROTOCOL;
	frame_parse_any(&other, bytes, length);
	return roce_parse_frame(packet, &other);
}

static inline uint32_t roce_carried_icrc(const struct roce_packet *packet)
{
	rte_le32_t carried;

	memcpy(&carried, packet->ip + packet->ip_length - ROCE_ICRC_BYTES, sizeof(carried));
	return rte_le_to_cpu_32(carried);
}

static inline uint8_t roce_ecn(const struct roce_packet *packet)
{
	return ip_traffic_class(packet->ip, packet->ipv6) & ROCE_ECN_MARKED;
}

static inline void roce_gid_of(const struct roce_packet *packet, bool destination, uint8_t gid[16])
{
	if (packet->ipv6) {
		memcpy(gid, packet->ip + (destination ? 24 : 8), 16);
		return;
	}
	memset(gid, 0, 10);
	memset(gid + 10, 0xff, 2);
	memcpy(gid + 12, packet->ip + (destination ? 16 : 12), 4);
}

/* The immediate is the last header. It stays big-endian, as a CQE wants it. */
static inline rte_be32_t roce_immediate(const struct roce_packet *packet)
{
	rte_be32_t immediate;

	memcpy(&immediate, packet->payload - ROCE_IMM_BYTES, sizeof(immediate));
	return immediate;
}

#endif
