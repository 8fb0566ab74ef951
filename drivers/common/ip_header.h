/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading the header of IPv4 (RFC 791) or IPv6 (RFC 8200), at any alignment. */
#ifndef SLUICE_IP_HEADER_H
#define SLUICE_IP_HEADER_H

#include <stdbool.h>

#include "hw_field.h"

#define IPV4_HEADER_BYTES 20u
#define IPV6_HEADER_BYTES 40u

struct ip_header {
	const uint8_t *source;  /* the destination follows it */
	uint32_t address_bytes; /* 4 or 16 */
	uint32_t header_bytes;  /* with IPv4's options, and without IPv6's extension headers */
	uint32_t packet_bytes;
	uint32_t flow_label;
	uint8_t traffic_class;
	uint8_t hop_limit;
	uint8_t protocol;
	bool is_fragment; /* of IPv4 */
};

/* Checks nothing. */
static inline struct ip_header ip_header_at(const uint8_t *ip, bool is_ipv4)
{
	uint32_t first = hw_load_be32(ip), second = hw_load_be32(ip + 4);

	if (is_ipv4)
		return (struct ip_header){ .source = ip + 12,
					   .address_bytes = 4,
					   .header_bytes = (ip[0] & 0xfU) * 4,
					   .packet_bytes = first & 0xffff,
					   .traffic_class = ip[1],
					   .hop_limit = ip[8],
					   .protocol = ip[9],
					   .is_fragment = (second & 0x3fff) != 0 };
	return (struct ip_header){ .source = ip + 8,
				   .address_bytes = 16,
				   .header_bytes = IPV6_HEADER_BYTES,
				   .packet_bytes = IPV6_HEADER_BYTES + (second >> 16),
				   .flow_label = first & 0xfffff,
				   .traffic_class = (uint8_t)(first >> 20),
				   .hop_limit = ip[7],
				   .protocol = ip[6] };
}

/* False unless the bytes begin with one whole packet. It does not look at IPv4's checksum. */
static inline bool ip_header_read(const uint8_t *ip, uint32_t length, struct ip_header *header)
{
	if (length < IPV4_HEADER_BYTES || (ip[0] >> 4 != 4 && ip[0] >> 4 != 6))
		return false;
	*header = ip_header_at(ip, ip[0] >> 4 == 4);
	return header->header_bytes >= IPV4_HEADER_BYTES &&
	       header->header_bytes <= header->packet_bytes && header->packet_bytes <= length;
}

#endif
