/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The ICRC by carry-less multiplication. A CRC is linear, so each 16-byte block is multiplied by
 * x^(its distance from the end) and the products are added. Nothing waits for anything else, the
 * masks are applied in registers, and a payload is summed while it is copied. Those three things
 * are what a general CRC routine cannot do; app/test/icrc_bench.c measures the difference.
 */
#include "icrc.h"

#include <stddef.h>

#ifdef __x86_64__

#include <immintrin.h>
#include <string.h>

#define KERNEL __attribute__((target("avx2,pclmul,vpclmulqdq")))
#define INLINE KERNEL __attribute__((always_inline)) static inline

#define POLYNOMIAL 0xedb88320u /* bit-reflected, like every value here */
#define STRIDE 128u
#define SHORT_BYTES 160u

/* Entry n moves a block 4 * n bytes toward the end: one factor for each of its halves. */
static __m128i factors[ICRC_MAX_BYTES / 4 + 8];

/* For packets of up to SHORT_BYTES, whose time would otherwise go into finding their factors. */
static struct {
	__m128i pair_factors[SHORT_BYTES / 4][2]; /* by the words that follow the pair */
	uint32_t ones[SHORT_BYTES / 4 + 1]; /* what the leading ones add, by the words after them */
	uint8_t masks[2][SHORT_BYTES];
} short_tables __attribute__((aligned(32)));

static void compute_factors(void)
{
	uint64_t powers[sizeof(factors) / sizeof(factors[0]) + 2] = { 0 };
	uint32_t power = 1; /* x^31 */

	/* A reflected product comes out one bit short, so x^(32n) is stored as x^(32n - 1). */
	for (size_t n = 1; n < sizeof(powers) / sizeof(powers[0]); n++) {
		powers[n] = (uint64_t)power << 32;
		for (int bit = 0; bit < 32; bit++)
			power = power >> 1 ^ (power & 1 ? POLYNOMIAL : 0);
	}
	for (size_t n = 0; n < sizeof(factors) / sizeof(factors[0]); n++)
		factors[n] = _mm_set_epi64x((long long)powers[n], (long long)powers[n + 2]);
}

/* For a block that has `after` bytes behind it. The extra word is the CRC's own x^32. */
INLINE __m128i final_factor(uint32_t after)
{
	return factors[after / 4 + 1];
}

INLINE __m128i load(const uint8_t *at)
{
	return _mm_loadu_si128((const __m128i *)at);
}

INLINE __m256i load_pair(const uint8_t *at)
{
	return _mm256_loadu_si256((const __m256i *)at);
}

INLINE __m128i multiply(__m128i block, __m128i factor)
{
	return _mm_clmulepi64_si128(block, factor, 0x00) ^
	       _mm_clmulepi64_si128(block, factor, 0x11);
}

INLINE __m256i multiply_pair(__m256i blocks, __m256i factor)
{
	return _mm256_clmulepi64_epi128(blocks, factor, 0x00) ^
	       _mm256_clmulepi64_epi128(blocks, factor, 0x11);
}

INLINE __m128i sum_pair(__m256i blocks, uint32_t after)
{
	__m256i products = multiply_pair(
		blocks, _mm256_set_m128i(final_factor(after), final_factor(after + 16)));

	return _mm256_castsi256_si128(products) ^ _mm256_extracti128_si256(products, 1);
}

/* The CRC's initial value cancels the first 4 bytes of ones, and leading zeros add nothing. */
INLINE __m128i sum_headers(const uint8_t *ip, bool ipv6, uint32_t after)
{
	if (ipv6)
		return sum_pair(load_pair(ip - 4) | load_pair(icrc_ipv6_mask + 4), after + 32) ^
		       sum_pair(load_pair(ip + 28) | load_pair(icrc_ipv6_mask + 36), after);
	__m128i first = (load(ip - 8) | load(icrc_ipv4_mask)) ^ _mm_cvtsi32_si128(-1);

	return multiply(first, final_factor(after + 32)) ^
	       sum_pair(load_pair(ip + 8) | load_pair(icrc_ipv4_mask + 16), after);
}

/* A few words. The last block overlaps what came before, which is masked away. */
INLINE __m128i sum_words(const uint8_t *at, uint32_t length, uint32_t after)
{
	static const uint32_t keep_last[8] = { 0, 0, 0, 0, ~0U, ~0U, ~0U, ~0U };
	__m128i sum = _mm_setzero_si128();

	for (; length > 16; at += 16, length -= 16)
		sum ^= multiply(load(at), final_factor(after + length - 16));
	if (length > 0)
		sum ^= multiply(load(at + length - 16) & load((const uint8_t *)keep_last + length),
				final_factor(after));
	return sum;
}

/*
 * Loads 32 bytes to sum, and copies the 32 at the same offset of `copy`, if there is one. With no
 * source it copies what it sums, from the one load, since a program may be writing to those bytes.
 */
INLINE __m256i take_pair(const uint8_t *from, size_t offset, const struct icrc_copy *copy)
{
	__m256i pair = load_pair(from + offset);

	if (copy != NULL)
		_mm256_storeu_si256((__m256i *)(copy->to + offset),
				    copy->from != NULL ? load_pair(copy->from + offset) : pair);
	return pair;
}

/* One or more whole strides, folded onto the last. */
INLINE __m128i sum_strides(const uint8_t *from, uint32_t length, uint32_t after,
			   const struct icrc_copy *copy)
{
	__m256i step = _mm256_broadcastsi128_si256(factors[STRIDE / 4]);
	__m256i a = take_pair(from, 0, copy);
	__m256i b = take_pair(from, 32, copy);
	__m256i c = take_pair(from, 64, copy);
	__m256i d = take_pair(from, 96, copy);

	for (size_t at = STRIDE; at < length; at += STRIDE) {
		a = multiply_pair(a, step) ^ take_pair(from, at, copy);
		b = multiply_pair(b, step) ^ take_pair(from, at + 32, copy);
		c = multiply_pair(c, step) ^ take_pair(from, at + 64, copy);
		d = multiply_pair(d, step) ^ take_pair(from, at + 96, copy);
	}
	return sum_pair(a, after + 96) ^ sum_pair(b, after + 64) ^ sum_pair(c, after + 32) ^
	       sum_pair(d, after);
}

/* From 96 bits to 64 by one more fold, and to 32 by Barrett's method. */
INLINE uint32_t reduce(__m128i sum)
{
	const __m128i barrett = _mm_set_epi64x(0x1db710641, 0x1f7011641);
	const __m128i low_word = _mm_cvtsi32_si128(-1);
	__m128i value = _mm_srli_si128(sum ^ _mm_clmulepi64_si128(sum, factors[2], 0x10), 8);
	__m128i quotient = _mm_clmulepi64_si128(value & low_word, barrett, 0x00) & low_word;

	return ~(uint32_t)_mm_extract_epi32(value ^ _mm_clmulepi64_si128(quotient, barrett, 0x10),
					    1);
}

INLINE uint32_t header_bytes(bool ipv6)
{
	return (ipv6 ? sizeof(icrc_ipv6_mask) : sizeof(icrc_ipv4_mask)) - 8;
}

INLINE __m256i multiply_short(__m256i pair, uint32_t after)
{
	return multiply_pair(pair, *(const __m256i *)short_tables.pair_factors[after / 4]);
}

/* The last pair overlaps the one before, which is masked away. */
INLINE uint32_t sum_short_packet(const uint8_t *ip, uint32_t length, bool ipv6)
{
	static const uint64_t keep_last[8] = { 0, 0, 0, 0, ~0ULL, ~0ULL, ~0ULL, ~0ULL };
	const uint8_t *mask = short_tables.masks[ipv6];
	uint32_t last = length - 32, at = 32;
	__m256i sum = multiply_short(load_pair(ip) | load_pair(mask), last);

	for (; at < last; at += 32)
		sum ^= multiply_short(load_pair(ip + at) | load_pair(mask + at), last - at);
	sum ^= multiply_short((load_pair(ip + last) | load_pair(mask + last)) &
				      load_pair((const uint8_t *)keep_last + length - at),
			      0);
	return reduce(_mm256_castsi256_si128(sum) ^ _mm256_extracti128_si256(sum, 1)) ^
	       short_tables.ones[length / 4];
}

KERNEL static void fill_short_tables(void)
{
	for (uint32_t after = 0; after < SHORT_BYTES; after += 4) {
		short_tables.pair_factors[after / 4][0] = final_factor(after + 16);
		short_tables.pair_factors[after / 4][1] = final_factor(after);
		short_tables.ones[after / 4 + 1] =
			~reduce(multiply(_mm_set_epi32(-1, 0, 0, 0), final_factor(after + 4)));
	}
	memcpy(short_tables.masks[false], icrc_ipv4_mask + 8, header_bytes(false));
	memcpy(short_tables.masks[true], icrc_ipv6_mask + 8, header_bytes(true));
}

INLINE uint32_t sum_packet(const uint8_t *ip, uint32_t length, bool ipv6,
			   const struct icrc_copy *copy)
{
	const uint8_t *body = ip + header_bytes(ipv6);
	uint32_t left = length - header_bytes(ipv6);
	__m128i sum = sum_headers(ip, ipv6, left);

	if (left >= STRIDE) {
		uint32_t strides = left & ~(STRIDE - 1);

		left -= strides;
		sum ^= sum_strides(body, strides, left, copy);
		body += strides;
	}
	return reduce(sum ^ sum_words(body, left, 0));
}

KERNEL static uint32_t compute(const uint8_t *ip, uint32_t length, bool ipv6)
{
	return length <= SHORT_BYTES ? sum_short_packet(ip, length, ipv6)
				     : sum_packet(ip, length, ipv6, NULL);
}

KERNEL static uint32_t compute_beside(const uint8_t *ip, uint32_t length, bool ipv6,
				      const struct icrc_copy *given)
{
	uint32_t strides = (length - header_bytes(ipv6)) & ~(STRIDE - 1);
	uint32_t hidden = strides <= given->length ? strides : 0;
	struct icrc_copy copy = *given;
	uint32_t crc = hidden > 0 ? sum_packet(ip, length, ipv6, &copy) : compute(ip, length, ipv6);

	if (copy.length > hidden)
		memcpy(copy.to + hidden, copy.from + hidden, copy.length - hidden);
	return crc;
}

KERNEL static void append(const struct icrc_job *jobs, unsigned int count)
{
	for (const struct icrc_job *job = jobs; job < jobs + count; job++) {
		uint32_t crc = job->length <= SHORT_BYTES
				       ? sum_short_packet(job->ip, job->length, job->ipv6)
				       : compute(job->ip, job->length, job->ipv6);

		memcpy(job->ip + job->length, &crc, sizeof(crc));
	}
}

KERNEL static uint32_t copy_and_compute(uint8_t *ip, uint32_t length, bool ipv6, uint32_t offset,
					const uint8_t *payload, uint32_t count)
{
	uint32_t strides = count & ~(STRIDE - 1);
	uint32_t headers = header_bytes(ipv6);
	uint32_t left = length - offset - strides;

	if (count > strides)
		memcpy(ip + offset + strides, payload + strides, count - strides);
	if (strides == 0)
		return compute(ip, length, ipv6);
	__m128i sum = sum_strides(payload, strides, left, &(struct icrc_copy){ .to = ip + offset });

	return reduce(sum ^ sum_headers(ip, ipv6, length - headers) ^
		      sum_words(ip + headers, offset - headers, length - offset) ^
		      sum_words(ip + offset + strides, left, 0));
}

const struct icrc_method *icrc_with_vectors(void)
{
	static const struct icrc_method method = { "vector", compute, copy_and_compute,
						   compute_beside, append };

	__builtin_cpu_init();
	if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("vpclmulqdq"))
		return NULL;
	if (factors[0][0] == 0) {
		compute_factors();
		fill_short_tables();
	}
	return &method;
}

#else

const struct icrc_method *icrc_with_vectors(void)
{
	return NULL;
}

#endif
