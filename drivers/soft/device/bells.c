/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/bells.h"

/*
 * Clears a node's flags and returns them as bits. The exchange orders the clearing before the
 * reading of what lies below, so a bell that rings meanwhile is seen now or flagged again.
 */
static uint64_t take(uint8_t *node)
{
	uint64_t *words = (uint64_t *)node;
	uint64_t bits = 0;

	for (unsigned int i = 0; i < BELLS_FAN / 8; i++) {
		if (__atomic_load_n(&words[i], __ATOMIC_RELAXED) == 0)
			continue;
		uint64_t flags = __atomic_exchange_n(&words[i], 0, __ATOMIC_SEQ_CST);

		for (; flags != 0; flags &= flags - 1)
			bits |= UINT64_C(1) << (i * 8 + __builtin_ctzll(flags) / 8);
	}
	return bits;
}

void bells_collect(struct bells *bells, void (*answer)(void *context, uint32_t number),
		   void *context)
{
	(void)__atomic_exchange_n(&bells->any, 0, __ATOMIC_SEQ_CST);
	for (uint64_t tops = take(bells->top); tops != 0; tops &= tops - 1) {
		uint32_t node = __builtin_ctzll(tops) * BELLS_FAN;

		for (uint64_t mids = take(bells->middle + node); mids != 0; mids &= mids - 1) {
			uint32_t leaf = (node + __builtin_ctzll(mids)) * BELLS_FAN;

			for (uint64_t rung = take(bells->leaves + leaf); rung != 0;
			     rung &= rung - 1)
				answer(context, leaf + __builtin_ctzll(rung));
		}
	}
}
