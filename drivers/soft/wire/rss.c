/* SPDX-License-Identifier: BSD-3-Clause */
#include "rss.h"

#include "hw_cmd.h"
#include "hw_field.h"

#define AH_SPI_OFFSET 4u

/* The fields in the order of the packet. */
struct tuple {
	uint8_t bytes[RSS_MOST_HASHED_BYTES];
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

static uint8_t select_transport(const struct rss_hasher *hasher, const struct frame *frame,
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

static uint8_t select_fields(const struct rss_hasher *hasher, const struct frame *frame,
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

void rss_hasher_set_key(struct rss_hasher *hasher, const uint8_t key[HW_HASH_KEY_BYTES])
{
	memset(hasher->nibbles, 0, sizeof(hasher->nibbles));
	for (uint32_t bit = 0; bit < 8 * RSS_MOST_HASHED_BYTES; bit++) {
		uint64_t window = (uint64_t)hw_load_be32(key + bit / 8) << 8 | key[bit / 8 + 4];
		uint32_t *sums = hasher->nibbles[bit / 8][bit / 4 % 2];

		for (uint32_t nibble = 0; nibble < 16; nibble++)
			sums[nibble] ^= nibble & 8U >> bit % 4 ? window >> (8 - bit % 8) : 0;
	}
}

static uint32_t toeplitz(const struct rss_hasher *hasher, const uint8_t *bytes, uint32_t length)
{
	uint32_t hash = 0;

	for (uint32_t i = 0; i < length; i++)
		hash ^= hasher->nibbles[i][0][bytes[i] >> 4] ^
			hasher->nibbles[i][1][bytes[i] & 0xf];
	return hash;
}

void rss_hash(const struct rss_hasher *hasher, const struct frame *frame, struct rss_result *result)
{
	struct tuple tuple = { 0 };

	if (hasher->function == HW_HASH_NONE || frame->ip_version != hasher->ip_version)
		return;
	result->type = select_fields(hasher, frame, &tuple);
	if (tuple.length > 0)
		result->hash =
			hasher->function == HW_HASH_TOEPLITZ
				? toeplitz(hasher, tuple.bytes, tuple.length)
				: hw_signature(tuple.bytes, tuple.length) /* inverted XOR8 */;
}
