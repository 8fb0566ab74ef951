/* SPDX-License-Identifier: BSD-3-Clause */
/* The hash that spreads frames over the RQs of a table. */
#include <rte_thash.h>

#include "ethernet/queues.h"

#define AH_SPI_OFFSET 4u

/* The fields in the order of the packet. The longest are two IPv6 addresses, and ports or an SPI.
 */
struct tuple {
	uint8_t bytes[36];
	uint32_t length;
};

static void append(struct tuple *tuple, const uint8_t *bytes, size_t length)
{
	memcpy(tuple->bytes + tuple->length, bytes, length);
	tuple->length += length;
}

/* The selected ones of a source and the destination after it. Symmetric hashes take OR and XOR. */
static void append_pair(struct tuple *tuple, const uint8_t *pair, size_t bytes_each, bool source,
			bool destination, bool symmetric)
{
	uint8_t *first = tuple->bytes + tuple->length;

	if (source)
		append(tuple, pair, bytes_each);
	if (destination)
		append(tuple, pair + bytes_each, bytes_each);
	for (size_t i = 0; symmetric && source && destination && i < bytes_each; i++) {
		first[i] = pair[i] | pair[bytes_each + i];
		first[bytes_each + i] = pair[i] ^ pair[bytes_each + i];
	}
}

static uint8_t select_transport(const struct ethernet_hasher *hasher, const struct frame *frame,
				struct tuple *tuple)
{
	uint32_t spi = frame->transport + (frame->protocol == IPPROTO_AH ? AH_SPI_OFFSET : 0);
	bool source = hasher->fields & HW_HASH_SOURCE_PORT;
	bool destination = hasher->fields & HW_HASH_DESTINATION_PORT;

	if ((source || destination) && frame_has(frame, hasher->protocol)) {
		append_pair(tuple, frame_transport(frame), sizeof(uint16_t), source, destination,
			    hasher->symmetric);
		return frame->protocol == IPPROTO_TCP ? HW_CQE_HASHED_TCP : HW_CQE_HASHED_UDP;
	}
	if ((hasher->fields & HW_HASH_IPSEC_SPI) && !frame->is_fragment &&
	    (frame->protocol == IPPROTO_AH || frame->protocol == IPPROTO_ESP) &&
	    spi + sizeof(uint32_t) <= frame->length) {
		append(tuple, frame->bytes + spi, sizeof(uint32_t));
		return HW_CQE_HASHED_SPI;
	}
	return 0;
}

static uint8_t select_fields(const struct ethernet_hasher *hasher, const struct frame *frame,
			     struct tuple *tuple)
{
	size_t bytes_each;
	const uint8_t *addresses = frame_ip_addresses(frame, &bytes_each);
	uint8_t type = 0;

	append_pair(tuple, addresses, bytes_each, hasher->fields & HW_HASH_SOURCE_IP,
		    hasher->fields & HW_HASH_DESTINATION_IP, hasher->symmetric);
	if (tuple->length > 0)
		type = frame->ip_version == 4 ? HW_CQE_HASHED_IPV4 : HW_CQE_HASHED_IPV6;
	return type | select_transport(hasher, frame, tuple);
}

static uint32_t toeplitz(const struct ethernet_hasher *hasher, const struct tuple *tuple)
{
	uint32_t words[sizeof(tuple->bytes) / 4];
	uint32_t count = (tuple->length + 3) / 4;

	for (uint32_t i = 0; i < count; i++)
		words[i] = hw_load_be32(tuple->bytes + i * 4);
	return rte_softrss(words, count, (const uint8_t *)hasher->key);
}

static uint32_t inverted_xor8(const struct tuple *tuple)
{
	return hw_signature(tuple->bytes, tuple->length);
}

void ethernet_hash(const struct ethernet_hasher *hasher, const struct frame *frame,
		   struct ethernet_verdict *verdict)
{
	struct tuple tuple = { 0 };

	if (hasher->function == HW_HASH_NONE || frame->ip_version != hasher->ip_version)
		return;
	verdict->hash_type = select_fields(hasher, frame, &tuple);
	if (tuple.length > 0)
		verdict->hash = hasher->function == HW_HASH_TOEPLITZ ? toeplitz(hasher, &tuple)
								     : inverted_xor8(&tuple);
}
