/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Doorbells from threads other than the one running the share: a set of queue numbers that any
 * thread adds to with plain stores. It is a tree of byte flags, 64 to a node.
 */
#ifndef SLUICE_SOFT_DOORBELL_SET_H
#define SLUICE_SOFT_DOORBELL_SET_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_common.h>

#define DOORBELL_SET_FAN 64u
#define DOORBELL_SET_CAPACITY (DOORBELL_SET_FAN * DOORBELL_SET_FAN * DOORBELL_SET_FAN)

struct doorbell_set {
	uint8_t any __rte_cache_aligned;
	uint8_t top[DOORBELL_SET_FAN] __rte_cache_aligned;
	uint8_t middle[DOORBELL_SET_FAN * DOORBELL_SET_FAN];
	uint8_t leaves[DOORBELL_SET_CAPACITY];
};

/* From the leaf up, so that whoever sees a flag finds the ones below it. */
static inline void doorbell_set_ring(struct doorbell_set *set, uint32_t number)
{
	__atomic_store_n(&set->leaves[number], 1, __ATOMIC_RELEASE);
	__atomic_store_n(&set->middle[number / DOORBELL_SET_FAN], 1, __ATOMIC_RELEASE);
	__atomic_store_n(&set->top[number / DOORBELL_SET_FAN / DOORBELL_SET_FAN], 1,
			 __ATOMIC_RELEASE);
	__atomic_store_n(&set->any, 1, __ATOMIC_RELEASE);
}

static inline bool doorbell_set_any(const struct doorbell_set *set)
{
	return __atomic_load_n(&set->any, __ATOMIC_RELAXED);
}

/* Empties the set, with a call for each number. */
void doorbell_set_collect(struct doorbell_set *set, void (*answer)(void *context, uint32_t number),
			  void *context);

#endif
