/* SPDX-License-Identifier: BSD-3-Clause */
#include "datagram_hash.h"

#include <netinet/in.h>

#include <rte_bitops.h>
#include <rte_ether.h>
#include <rte_thash.h>

#include "ip_header.h"

#define IPOIB_HEADER_BYTES 4u
#define PORTS_BYTES 4u

struct tuple {
	uint32_t words[9];
	uint32_t count;
};

static void add(struct tuple *tuple, const uint8_t *bytes, uint32_t length)
{
	for (uint32_t at = 0; at < length; at += 4)
		tuple->words[tuple->count++] = hw_load_be32(bytes + at);
}

uint32_t datagram_hash(const uint8_t key[DATAGRAM_HASH_KEY_BYTES], const uint8_t *payload,
		       uint32_t length, const uint8_t *sender, uint32_t sender_bytes, uint32_t qpn)
{
	uint32_t type = length >= IPOIB_HEADER_BYTES ? hw_load_be32(payload) >> 16 : 0;
	uint32_t skipped =
		type == RTE_ETHER_TYPE_IPV4 || type == RTE_ETHER_TYPE_IPV6 ? IPOIB_HEADER_BYTES : 0;
	uint32_t aligned_key[DATAGRAM_HASH_KEY_BYTES / 4];
	struct tuple tuple = { .count = 0 };
	const uint8_t *packet = payload + skipped;
	struct ip_header ip;

	/* The length has to agree too, or other data that starts alike would lose its order. */
	if (ip_header_read(packet, length - skipped, &ip) && ip.packet_bytes == length - skipped) {
		add(&tuple, ip.source, 2 * ip.address_bytes);
		if ((ip.protocol == IPPROTO_TCP || ip.protocol == IPPROTO_UDP) && !ip.is_fragment &&
		    ip.packet_bytes - ip.header_bytes >= PORTS_BYTES)
			add(&tuple, packet + ip.header_bytes, PORTS_BYTES);
	} else {
		add(&tuple, sender, sender_bytes);
		tuple.words[tuple.count++] = qpn;
	}
	memcpy(aligned_key, key, sizeof(aligned_key));
	return rte_softrss(tuple.words, tuple.count, (const uint8_t *)aligned_key);
}
