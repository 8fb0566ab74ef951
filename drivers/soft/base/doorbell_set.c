/* SPDX-License-Identifier: BSD-3-Clause */
#include "doorbell_set.h"

/*
 * Clears a node's flags and returns them as bits. The exchange orders the clearing before the
 * reading of what lies below, so a doorbell that rings meanwhile is seen now or flagged again.
 */
static uint64_t take(uint8_t *node)
{
	uint64_t *words = (uint64_t *)node;
	uint64_t bits = 0;

	for (unsigned int i = 0; i < DOORBELL_SET_FAN / 8; i++) {
		if (__atomic_load_n(&words[i], __ATOMIC_RELAXED) == 0)
			continue;
		uint64_t flags = __atomic_exchange_n(&words[i], 0, __ATOMIC_SEQ_CST);

		for (; flags != 0; flags &= flags - 1)
			bits |= UINT64_C(1) << (i * 8 + __builtin_ctzll(flags) / 8);
	}
	return bits;
}

void doorbell_set_collect(struct doorbell_set *set, void (*answer)(void *context, uint32_t number),
			  void *context)
{
	(void)__atomic_exchange_n(&set->any, 0, __ATOMIC_SEQ_CST);
	for (uint64_t tops = take(set->top); tops != 0; tops &= tops - 1) {
		uint32_t node = __builtin_ctzll(tops) * DOORBELL_SET_FAN;

		for (uint64_t mids = take(set->middle + node); mids != 0; mids &= mids - 1) {
			uint32_t leaf = (node + __builtin_ctzll(mids)) * DOORBELL_SET_FAN;

			for (uint64_t rung = take(set->leaves + leaf); rung != 0; rung &= rung - 1)
				answer(context, leaf + __builtin_ctzll(rung));
		}
	}
}
