/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a received frame as a RoCEv2 packet. */
#ifndef SLUICE_ROCE_PACKET_H
#define SLUICE_ROCE_PACKET_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include <rte_ether.h>

#include "hw_field.h"
#include "roce/icrc.h"
#include "roce/wire.h"

#define ROCE_NO_VLAN UINT16_MAX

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

typedef rte_be16_t unaligned_be16 __attribute__((aligned(1)));
typedef uint32_t unaligned_word __attribute__((aligned(1)));

static inline uint16_t roce_load_be16(const uint8_t *at)
{
	return rte_be_to_cpu_16(*(const unaligned_be16 *)at);
}

/* The ones' complement sum of an IPv4 header without options, in the order of its bytes. */
static inline uint16_t roce_ipv4_sum(const uint8_t *ip)
{
	const unaligned_word *words = (const unaligned_word *)ip;
	uint64_t sum = (uint64_t)words[0] + words[1] + words[2] + words[3] + words[4];

	sum = (sum & 0xffff) + (sum >> 16);
	sum = (sum & 0xffff) + (sum >> 16);
	return (uint16_t)(sum + (sum >> 16));
}

/* Finds the UDP header. The IP length says where the packet ends, since Ethernet pads. */
static inline enum roce_verdict roce_parse_network(struct roce_packet *packet, const uint8_t *frame,
						   uint32_t length, const uint8_t **udp)
{
	if (length < RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + ROCE_IPV4_BYTES + ROCE_UDP_BYTES)
		return ROCE_OTHER_PROTOCOL;
	const uint8_t *ip = frame + RTE_ETHER_HDR_LEN;

	packet->vlan = ROCE_NO_VLAN;
	if (roce_load_be16(ip - 2) == RTE_ETHER_TYPE_VLAN) {
		uint16_t id = roce_load_be16(ip) & 0xfff;

		packet->vlan = id != 0 ? id : ROCE_NO_VLAN; /* 0 carries only a priority */
		ip += RTE_VLAN_HLEN;
	}
	length -= ip - frame;
	packet->ip = ip;
	packet->ipv6 = roce_load_be16(ip - 2) == RTE_ETHER_TYPE_IPV6;
	if (packet->ipv6) {
		if (length < ROCE_IPV6_BYTES + ROCE_UDP_BYTES || ip[0] >> 4 != 6 ||
		    ip[6] != IPPROTO_UDP)
			return ROCE_OTHER_PROTOCOL;
		packet->ip_length = ROCE_IPV6_BYTES + roce_load_be16(ip + 4);
		*udp = ip + ROCE_IPV6_BYTES;
	} else {
		/* RoCE has no IP options and no fragments. */
		if (roce_load_be16(ip - 2) != RTE_ETHER_TYPE_IPV4 || ip[0] != 0x45 ||
		    ip[9] != IPPROTO_UDP || (roce_load_be16(ip + 6) & 0x3fff) != 0)
			return ROCE_OTHER_PROTOCOL;
		packet->ip_length = roce_load_be16(ip + 2);
		*udp = ip + ROCE_IPV4_BYTES;
	}
	if (roce_load_be16(*udp + 2) != ROCE_UDP_PORT)
		return ROCE_OTHER_PROTOCOL;
	if (packet->ip_length > length || packet->ip_length > ICRC_MAX_BYTES ||
	    packet->ip_length % 4 != 0 ||
	    ip + packet->ip_length != *udp + roce_load_be16(*udp + 4) ||
	    (!packet->ipv6 && roce_ipv4_sum(ip) != 0xffff))
		return ROCE_MALFORMED;
	return ROCE_PARSED;
}

static inline void roce_take_psn(struct roce_packet *packet, uint32_t word)
{
	packet->psn = word & ROCE_NUMBER_MASK;
	packet->ack_requested = word & ROCE_BTH_ACK_REQUEST;
}

/* Checks every length, but not the ICRC. */
static inline enum roce_verdict roce_parse(struct roce_packet *packet, const uint8_t *frame,
					   uint32_t length)
{
	const uint8_t *udp;
	enum roce_verdict verdict = roce_parse_network(packet, frame, length, &udp);

	if (verdict != ROCE_PARSED)
		return verdict;
	const struct roce_bth *bth = (const struct roce_bth *)(udp + ROCE_UDP_BYTES);
	const uint8_t *end = packet->ip + packet->ip_length - ROCE_ICRC_BYTES;

	packet->headers = (const uint8_t *)(bth + 1);
	if (packet->headers > end || (bth->flags & ROCE_BTH_VERSION_MASK) != 0)
		return ROCE_MALFORMED;
	const struct roce_opcode_info *info = &roce_opcodes[bth->opcode];

	end -= bth->flags >> ROCE_BTH_PAD_SHIFT & 3;
	packet->headers += info->prefix_bytes;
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

static inline uint32_t roce_carried_icrc(const struct roce_packet *packet)
{
	rte_le32_t carried;

	memcpy(&carried, packet->ip + packet->ip_length - ROCE_ICRC_BYTES, sizeof(carried));
	return rte_le_to_cpu_32(carried);
}

static inline uint8_t roce_ecn(const struct roce_packet *packet)
{
	return packet->ip[1] >> (packet->ipv6 ? 4 : 0) & ROCE_ECN_MARKED;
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
