/* SPDX-License-Identifier: BSD-3-Clause */
/* Telling, from the numbers that unreliable messages carry, which of them have arrived. */
#ifndef BENCH_SEQUENCE_H
#define BENCH_SEQUENCE_H

#include <stdbool.h>
#include <stdint.h>

#define SEQUENCE_MEMORY 64

struct sequence {
	uint64_t end;  /* one past the highest number */
	uint64_t seen; /* bit n is message end - 1 - n */
};

/* The whole number, from the 32 bits that an immediate holds. */
static inline uint64_t sequence_number(const struct sequence *sequence, uint32_t low_bits)
{
	return sequence->end + (int32_t)(low_bits - (uint32_t)sequence->end);
}

/* False for a duplicate, and for one so late that it might be. */
static inline bool sequence_add(struct sequence *sequence, uint64_t number)
{
	if (number >= sequence->end) {
		uint64_t ahead = number + 1 - sequence->end;

		sequence->seen = (ahead < SEQUENCE_MEMORY ? sequence->seen << ahead : 0) | 1;
		sequence->end = number + 1;
		return true;
	}
	uint64_t behind = sequence->end - 1 - number;

	if (behind >= SEQUENCE_MEMORY || (sequence->seen >> behind & 1))
		return false;
	sequence->seen |= UINT64_C(1) << behind;
	return true;
}

#endif
