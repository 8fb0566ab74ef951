/* SPDX-License-Identifier: BSD-3-Clause */
/* A balanced Feistel network, whose round function is SplitMix64's finalizer under a random key. */
#include "shuffle.h"

#include <errno.h>
#include <sys/random.h>

#include <rte_cycles.h>

uint32_t random_number(void)
{
	uint32_t value;

	if (getrandom(&value, sizeof(value), GRND_NONBLOCK) != sizeof(value))
		value = rte_rdtsc();
	return value;
}

/* Only a signal can interrupt so short a draw. */
void shuffle_init(struct shuffle *shuffle)
{
	while (getrandom(shuffle->keys, sizeof(shuffle->keys), 0) < 0 && errno == EINTR)
		;
}

static uint32_t scramble(uint64_t key, unsigned int bits, uint32_t tweak, uint32_t half)
{
	uint64_t value = key + ((uint64_t)tweak << 32 | half) * UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value >> (64 - bits);
}

/* The same rounds in the opposite order undo it. */
static uint32_t run_rounds(const struct shuffle *shuffle, unsigned int bits, uint32_t tweak,
			   uint32_t number, int first, int step)
{
	unsigned int half_bits = bits / 2;
	uint32_t mask = (UINT32_C(1) << half_bits) - 1;
	uint32_t halves[2] = { number & mask, number >> half_bits & mask };

	for (int round = first; round >= 0 && round < SHUFFLE_ROUNDS; round += step)
		halves[round % 2] ^=
			scramble(shuffle->keys[round], half_bits, tweak, halves[1 - round % 2]);
	return halves[1] << half_bits | halves[0];
}

uint32_t shuffle_apply(const struct shuffle *shuffle, unsigned int bits, uint32_t tweak,
		       uint32_t number)
{
	return run_rounds(shuffle, bits, tweak, number, 0, 1);
}

uint32_t shuffle_undo(const struct shuffle *shuffle, unsigned int bits, uint32_t tweak,
		      uint32_t number)
{
	return run_rounds(shuffle, bits, tweak, number, SHUFFLE_ROUNDS - 1, -1);
}
