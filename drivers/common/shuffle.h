/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Secret permutations of small numbers. Counting through one gives numbers that a peer cannot
 * predict, and of which none repeats before all have been given out.
 */
#ifndef SLUICE_SHUFFLE_H
#define SLUICE_SHUFFLE_H

#include <stdint.h>

#define SHUFFLE_ROUNDS 10

struct shuffle {
	uint64_t keys[SHUFFLE_ROUNDS];
};

/* From the kernel, and not from rte_rand(), which a program may seed. */
uint32_t random_number(void);

void shuffle_init(struct shuffle *shuffle);
/* Permutes the numbers of so many bits, which must be even. Each tweak gives another order. */
uint32_t shuffle_apply(const struct shuffle *shuffle, unsigned int bits, uint32_t tweak,
		       uint32_t number);
uint32_t shuffle_undo(const struct shuffle *shuffle, unsigned int bits, uint32_t tweak,
		      uint32_t number);

#endif
