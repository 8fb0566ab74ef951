/* SPDX-License-Identifier: BSD-3-Clause */
#include "icrc.h"

#include <string.h>

#include <isa-l/crc.h>
#include <rte_atomic.h>
#include <rte_byteorder.h>
#include <rte_common.h>

#define COPIED_OF_LARGE 128u
#define ONES 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff

/* TOS, TTL and header checksum; the UDP checksum; the BTH's congestion byte. */
const uint8_t icrc_ipv4_mask[8 + 40] = {
	ONES,
	[8 + 1] = 0xff,
	[8 + 8] = 0xff,
	[8 + 10] = 0xff,
	[8 + 11] = 0xff,
	[8 + 26] = 0xff,
	[8 + 27] = 0xff,
	[8 + 32] = 0xff,
};

/* Traffic class, flow label and hop limit; then as above. */
const uint8_t icrc_ipv6_mask[8 + 60] = {
	ONES,           [8 + 0] = 0x0f,  [8 + 1] = 0xff,  [8 + 2] = 0xff,  [8 + 3] = 0xff,
	[8 + 7] = 0xff, [8 + 46] = 0xff, [8 + 47] = 0xff, [8 + 52] = 0xff,
};

struct icrc_method icrc;

static __rte_always_inline void apply_mask(uint8_t *bytes, const uint8_t *mask, size_t length)
{
	for (size_t i = 0; i < length; i++)
		bytes[i] |= mask[i];
}

static uint32_t compute(const uint8_t *ip, uint32_t length, bool ipv6)
{
	/* Copying a small packet whole costs less than a second call. */
	uint8_t start[512];
	uint32_t copied = length + 8 <= sizeof(start) ? length + 8 : COPIED_OF_LARGE;

	/* In whole blocks, or the compiler picks a slow string instruction for it. */
	for (uint32_t at = 0; at + 16 < copied; at += 16) {
		memcpy(start + at, ip - 8 + at, 16);
		rte_compiler_barrier();
	}
	memcpy(start + copied - 16, ip - 8 + copied - 16, 16);
	/* A constant count lets the compiler do this in a few vector steps. */
	if (ipv6)
		apply_mask(start, icrc_ipv6_mask, sizeof(icrc_ipv6_mask));
	else
		apply_mask(start, icrc_ipv4_mask, sizeof(icrc_ipv4_mask));
	uint32_t crc = crc32_gzip_refl(0, start, copied);

	if (copied == length + 8)
		return crc;
	return crc32_gzip_refl(crc, ip - 8 + copied, length + 8 - copied);
}

static uint32_t copy_and_compute(uint8_t *ip, uint32_t length, bool ipv6, uint32_t offset,
				 const uint8_t *payload, uint32_t count)
{
	memcpy(ip + offset, payload, count);
	return compute(ip, length, ipv6);
}

static uint32_t compute_beside(const uint8_t *ip, uint32_t length, bool ipv6,
			       const struct icrc_copy *copy)
{
	memcpy(copy->to, copy->from, copy->length);
	return compute(ip, length, ipv6);
}

static void append(const struct icrc_job *jobs, unsigned int count)
{
	for (const struct icrc_job *job = jobs; job < jobs + count; job++) {
		uint32_t crc = rte_cpu_to_le_32(compute(job->ip, job->length, job->ipv6));

		memcpy(job->ip + job->length, &crc, sizeof(crc));
	}
}

const struct icrc_method icrc_with_isal = { "ISA-L", compute, copy_and_compute, compute_beside,
					    append };

RTE_INIT(choose_icrc_method)
{
	const struct icrc_method *vectors = icrc_with_vectors();

	icrc = vectors != NULL ? *vectors : icrc_with_isal;
}
