/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding the headers of an Ethernet frame, and its checksums. */
#ifndef SLUICE_SOFT_FRAME_H
#define SLUICE_SOFT_FRAME_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "counters.h"

#define FRAME_ADDRESS_BYTES (2 * RTE_ETHER_ADDR_LEN)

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

/* The frame must hold an Ethernet header. */
void frame_parse(struct frame *frame, uint8_t *bytes, uint32_t length);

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

/* Each does nothing to a frame without such a header. */
void frame_set_ip_checksum(const struct frame *frame);
void frame_set_transport_checksum(const struct frame *frame);
/* A CQE's checksum_flags. *sum is the ones' complement sum of the bytes from `from` on. */
uint8_t frame_verify(const struct frame *frame, uint32_t from, uint16_t *sum);

static inline void frame_count(struct soft_ethernet_traffic *traffic, const uint8_t *bytes,
			       uint32_t length)
{
	const struct rte_ether_addr *to = (const struct rte_ether_addr *)bytes;

	soft_traffic_add(rte_is_unicast_ether_addr(to)     ? &traffic->unicast
			 : rte_is_broadcast_ether_addr(to) ? &traffic->broadcast
							   : &traffic->multicast,
			 length);
}

#endif
