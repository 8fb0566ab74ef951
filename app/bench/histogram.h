/* SPDX-License-Identifier: BSD-3-Clause */
/* A histogram of any number of samples, exact to one part in 128. */
#ifndef BENCH_HISTOGRAM_H
#define BENCH_HISTOGRAM_H

#include <stdint.h>

#define HISTOGRAM_BITS 7
#define HISTOGRAM_BUCKETS ((65 - HISTOGRAM_BITS) << HISTOGRAM_BITS)

struct histogram {
	uint64_t count;
	uint64_t sum;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

/*
 * A bucket is a floating-point number: the top bits of the sample, and how far they were shifted.
 */
static inline void histogram_add(struct histogram *histogram, uint64_t sample)
{
	unsigned int shift = 63 - HISTOGRAM_BITS - __builtin_clzll(sample | 1 << HISTOGRAM_BITS);

	histogram->buckets[(shift << HISTOGRAM_BITS) + (sample >> shift)]++;
	histogram->count++;
	histogram->sum += sample;
}

/* The middle of the first bucket that has this fraction of the samples at or below it. */
static inline double histogram_quantile(const struct histogram *histogram, double fraction)
{
	uint64_t seen = 0;

	for (unsigned int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		unsigned int exponent = bucket >> HISTOGRAM_BITS;
		unsigned int shift = exponent > 0 ? exponent - 1 : 0;
		uint64_t low = (uint64_t)(bucket - (shift << HISTOGRAM_BITS)) << shift;

		seen += histogram->buckets[bucket];
		if (seen > 0 && (double)seen >= fraction * (double)histogram->count)
			return (double)low + (double)((UINT64_C(1) << shift) - 1) / 2;
	}
	return 0;
}

#endif
