/* SPDX-License-Identifier: BSD-3-Clause */
/* The sums that a frame's checksums are made of. */
#ifndef SLUICE_SOFT_FRAME_SUMS_H
#define SLUICE_SOFT_FRAME_SUMS_H

#include "ethernet/frame.h"
#include "ethernet/sum.h"
#include "hw_ethernet.h"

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
	if (frame->protocol == IPPROTO_UDP && roce_load_be16(transport_checksum(frame)) == 0)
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

#endif
