/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Doorbells from threads other than the one running the share: a set of queue numbers that any
 * thread adds to with plain stores. It is a tree of byte flags, 64 to a node.
 */
#ifndef SLUICE_SOFT_BELLS_H
#define SLUICE_SOFT_BELLS_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_common.h>

#define BELLS_FAN 64u
#define BELLS_CAPACITY (BELLS_FAN * BELLS_FAN * BELLS_FAN)

struct bells {
	uint8_t any __rte_cache_aligned;
	uint8_t top[BELLS_FAN] __rte_cache_aligned;
	uint8_t middle[BELLS_FAN * BELLS_FAN];
	uint8_t leaves[BELLS_CAPACITY];
};

/* From the leaf up, so that whoever sees a flag finds the ones below it. */
static inline void bells_ring(struct bells *bells, uint32_t number)
{
	__atomic_store_n(&bells->leaves[number], 1, __ATOMIC_RELEASE);
	__atomic_store_n(&bells->middle[number / BELLS_FAN], 1, __ATOMIC_RELEASE);
	__atomic_store_n(&bells->top[number / BELLS_FAN / BELLS_FAN], 1, __ATOMIC_RELEASE);
	__atomic_store_n(&bells->any, 1, __ATOMIC_RELEASE);
}

static inline bool bells_any(const struct bells *bells)
{
	return __atomic_load_n(&bells->any, __ATOMIC_RELAXED);
}

/* Empties the set, with a call for each number. */
void bells_collect(struct bells *bells, void (*answer)(void *context, uint32_t number),
		   void *context);

#endif
