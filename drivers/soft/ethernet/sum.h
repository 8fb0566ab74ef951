/* SPDX-License-Identifier: BSD-3-Clause */
/* Ones' complement sums, in the order of the bytes. They add as plain numbers until folded. */
#ifndef SLUICE_SOFT_SUM_H
#define SLUICE_SOFT_SUM_H

#include <stdint.h>
#include <string.h>

#include <rte_byteorder.h>
#include <rte_common.h>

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

#endif
