/* SPDX-License-Identifier: BSD-3-Clause */
#include "datagram_hash.h"

#include <netinet/in.h>
#include <stdbool.h>

#include <rte_bitops.h>
#include <rte_ether.h>
#include <rte_thash.h>

#include "hw_field.h"

#define IPOIB_HEADER_BYTES 4u
#define IPV4_BYTES 20u
#define IPV6_BYTES 40u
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

static void add_ports(struct tuple *tuple, uint8_t protocol, const uint8_t *ports, uint32_t left)
{
	if ((protocol == IPPROTO_TCP || protocol == IPPROTO_UDP) && left >= PORTS_BYTES)
		add(tuple, ports, PORTS_BYTES);
}

/* The length has to agree too, or other data that starts alike would lose its order. */
static bool add_ip_packet(struct tuple *tuple, const uint8_t *ip, uint32_t length)
{
	if (length < IPV4_BYTES)
		return false;
	uint32_t header = (ip[0] & 0xfU) * 4;

	if (ip[0] >> 4 == 4 && header >= IPV4_BYTES && header <= length &&
	    (hw_load_be32(ip) & 0xffff) == length) {
		add(tuple, ip + 12, 8);
		if ((hw_load_be32(ip + 4) & 0x3fff) == 0) /* not a fragment */
			add_ports(tuple, ip[9], ip + header, length - header);
		return true;
	}
	if (ip[0] >> 4 != 6 || (hw_load_be32(ip + 4) >> 16) + IPV6_BYTES != length)
		return false;
	add(tuple, ip + 8, 32);
	add_ports(tuple, ip[6], ip + IPV6_BYTES, length - IPV6_BYTES);
	return true;
}

uint32_t datagram_hash(const uint8_t key[DATAGRAM_HASH_KEY_BYTES], const uint8_t *payload,
		       uint32_t length, const uint8_t *sender, uint32_t sender_bytes, uint32_t qpn)
{
	uint32_t type = length >= IPOIB_HEADER_BYTES ? hw_load_be32(payload) >> 16 : 0;
	uint32_t skipped =
		type == RTE_ETHER_TYPE_IPV4 || type == RTE_ETHER_TYPE_IPV6 ? IPOIB_HEADER_BYTES : 0;
	uint32_t aligned_key[DATAGRAM_HASH_KEY_BYTES / 4];
	struct tuple tuple = { .count = 0 };

	if (!add_ip_packet(&tuple, payload + skipped, length - skipped)) {
		add(&tuple, sender, sender_bytes);
		tuple.words[tuple.count++] = qpn;
	}
	memcpy(aligned_key, key, sizeof(aligned_key));
	return rte_softrss(tuple.words, tuple.count, (const uint8_t *)aligned_key);
}
