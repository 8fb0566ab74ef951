/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Internet checksums (RFC 1071). Sums are in the order of the bytes, and add as plain numbers
 * until they are folded.
 */
#ifndef SLUICE_SOFT_CHECKSUM_H
#define SLUICE_SOFT_CHECKSUM_H

#include <stdint.h>
#include <string.h>

#include <rte_byteorder.h>
#include <rte_common.h>

#include "frame.h"
#include "hw_ethernet.h"

/* Longer runs are worth a call, and vectors. */
#define SUM_SHORT_BYTES 96u

static __rte_always_inline uint64_t sum_word(const uint8_t *at)
{
	uint32_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

static __rte_always_inline uint64_t sum_short(const uint8_t *at, uint32_t length)
{
	uint64_t sum = 0;
	uint16_t half = 0;

	for (; length >= 8; at += 8, length -= 8)
		sum += sum_word(at) + sum_word(at + 4);
	if (length & 4) {
		sum += sum_word(at);
		at += 4;
	}
	if (length & 2) {
		memcpy(&half, at, sizeof(half));
		at += 2;
	}
	return sum + half + (length & 1 ? rte_cpu_to_be_16(*at << 8) : 0);
}

/* Of up to 64 KiB. */
uint64_t sum_long(const uint8_t *at, uint32_t length);

static __rte_always_inline uint64_t sum_bytes(const uint8_t *at, uint32_t length)
{
	const uint8_t *last = at + length - sizeof(uint64_t);
	uint64_t sum, next;

	if (length < sizeof(sum) || length > SUM_SHORT_BYTES || RTE_BYTE_ORDER != RTE_LITTLE_ENDIAN)
		return sum_long(at, length);
	/* The last word, less what the whole words before it cover. */
	memcpy(&sum, last, sizeof(sum));
	sum >>= -length % sizeof(sum) * 8;
	for (; at < last; at += sizeof(next)) {
		memcpy(&next, at, sizeof(next));
		sum += next;
		sum += sum < next;
	}
	return (sum & UINT32_MAX) + (sum >> 32);
}

/* Adding a number to itself rotated by half leaves the sum of its halves, with carry, on top. */
static __rte_always_inline uint16_t sum_fold(uint64_t sum)
{
	uint32_t half = (sum + (sum << 32 | sum >> 32)) >> 32;

	return (half + (half << 16 | half >> 16)) >> 16;
}

static __rte_always_inline uint64_t sum_between(const struct frame *frame, uint32_t from,
						uint32_t to)
{
	return sum_bytes(frame->bytes + from, to - from);
}

static __rte_always_inline uint64_t network_header_sum(const struct frame *frame)
{
	if (likely(frame->transport - frame->network == sizeof(struct rte_ipv4_hdr)))
		return sum_short(frame_network(frame), sizeof(struct rte_ipv4_hdr));
	return sum_between(frame, frame->network, frame->transport);
}

static __rte_always_inline uint64_t pseudo_header_sum(const struct frame *frame)
{
	size_t bytes_each;
	const uint8_t *addresses = frame_ip_addresses(frame, &bytes_each);

	return (frame->ip_version == 4 ? sum_short(addresses, 8) : sum_short(addresses, 32)) +
	       rte_cpu_to_be_32(frame->protocol + frame->end - frame->transport);
}

static __rte_always_inline uint8_t *transport_checksum(const struct frame *frame)
{
	return frame->bytes + frame->transport +
	       (frame->protocol == IPPROTO_TCP ? offsetof(struct rte_tcp_hdr, cksum)
					       : offsetof(struct rte_udp_hdr, dgram_cksum));
}

static __rte_always_inline bool transport_is_good(const struct frame *frame, uint64_t sum)
{
	if (frame->protocol == IPPROTO_UDP && wire_load_be16(transport_checksum(frame)) == 0)
		return frame->ip_version == 4;
	return sum_fold(pseudo_header_sum(frame) + sum) == UINT16_MAX;
}

/* frame_verify(), for a caller that knows what kind of frame it has. */
static __rte_always_inline uint8_t frame_verify_inline(const struct frame *frame, uint32_t from,
						       uint16_t *sum)
{
	if (frame->end == 0) {
		*sum = sum_fold(sum_long(frame->bytes + from, frame->length - from));
		return HW_CQE_L2_OK;
	}
	uint64_t network_sum = network_header_sum(frame);
	uint64_t transport_sum = sum_between(frame, frame->transport, frame->end);
	uint8_t flags = HW_CQE_L2_OK;

	if (frame->ip_version == 6 || sum_fold(network_sum) == UINT16_MAX)
		flags |= HW_CQE_L3_OK;
	if (frame->payload != 0 && transport_is_good(frame, transport_sum))
		flags |= HW_CQE_L4_OK;
	/* Headers are of even length, so their sum adds to the rest's. Padding may start odd. */
	*sum = likely(from == frame->network && frame->end == frame->length)
		       ? sum_fold(network_sum + transport_sum)
		       : sum_fold(sum_long(frame->bytes + from, frame->length - from));
	return flags;
}

/* Each does nothing to a frame without such a header. */
void frame_set_ip_checksum(const struct frame *frame);
void frame_set_transport_checksum(const struct frame *frame);
/* A CQE's checksum_flags. *sum is the ones' complement sum of the bytes from `from` on. */
uint8_t frame_verify(const struct frame *frame, uint32_t from, uint16_t *sum);

#endif
