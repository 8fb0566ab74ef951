/* SPDX-License-Identifier: BSD-3-Clause */
#include "checksum.h"

typedef uint32_t lanes __attribute__((vector_size(32)));

/* Each lane adds its words modulo 2^32, and their high halves apart, which gives the low halves. */
static __rte_always_inline uint64_t sum_lanes(const uint8_t *at, uint32_t length)
{
	lanes words = { 0 }, highs = { 0 };
	uint64_t sum = 0;

	for (; length >= sizeof(lanes); at += sizeof(lanes), length -= sizeof(lanes)) {
		lanes next;

		memcpy(&next, at, sizeof(next));
		words += next;
		highs += next >> 16;
	}
	words += highs - (highs << 16);
	for (size_t i = 0; i < sizeof(lanes) / sizeof(uint32_t); i++)
		sum += words[i];
	return sum + sum_short(at, length);
}

#ifdef RTE_ARCH_X86
__attribute__((target("avx2"))) static uint64_t sum_avx2(const uint8_t *at, uint32_t length)
{
	return sum_lanes(at, length);
}
#endif

uint64_t sum_long(const uint8_t *at, uint32_t length)
{
#ifdef RTE_ARCH_X86
	if (__builtin_cpu_supports("avx2"))
		return sum_avx2(at, length);
#endif
	return sum_lanes(at, length);
}

void frame_set_ip_checksum(const struct frame *frame)
{
	struct rte_ipv4_hdr *ip = frame_network(frame);

	if (frame->ip_version != 4)
		return;
	ip->hdr_checksum = 0;
	ip->hdr_checksum = ~sum_fold(network_header_sum(frame));
}

void frame_set_transport_checksum(const struct frame *frame)
{
	if (frame->payload == 0 || frame->end == 0)
		return;
	memset(transport_checksum(frame), 0, sizeof(uint16_t));
	uint16_t checksum = ~sum_fold(pseudo_header_sum(frame) +
				      sum_between(frame, frame->transport, frame->end));

	/* To UDP, 0 means that there is none. */
	if (checksum == 0 && frame->protocol == IPPROTO_UDP)
		checksum = UINT16_MAX;
	memcpy(transport_checksum(frame), &checksum, sizeof(checksum));
}

uint8_t frame_verify(const struct frame *frame, uint32_t from, uint16_t *sum)
{
	return frame_verify_inline(frame, from, sum);
}
