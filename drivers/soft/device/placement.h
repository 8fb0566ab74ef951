/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Storing a message in a program's memory. Programs wait for a message by spinning on its last
 * bytes, as they can on a ConnectX, so those become visible last, and each is stored only once.
 */
#ifndef SLUICE_SOFT_PLACEMENT_H
#define SLUICE_SOFT_PLACEMENT_H

#include "device/mkey.h"

#define PLACEMENT_TAIL_BYTES 8u

/* A store that crosses cache lines may become visible in either order, so none here does. */
static inline void place_short_tail(uint8_t *to, const uint8_t *from, size_t length)
{
	typedef uint32_t word __attribute__((aligned(1)));
	typedef uint16_t half_word __attribute__((aligned(1)));

	for (size_t step; length > 0; to += step, from += step, length -= step) {
		size_t in_line = RTE_CACHE_LINE_MIN_SIZE - (uintptr_t)to % RTE_CACHE_LINE_MIN_SIZE;

		step = RTE_MIN(length, in_line);
		step = step >= sizeof(word) ? sizeof(word) : step >= 2 ? 2 : 1;
		__atomic_thread_fence(__ATOMIC_RELEASE);
		if (step == sizeof(word))
			*(volatile word *)to = *(const word *)from;
		else if (step == sizeof(half_word))
			*(volatile half_word *)to = *(const half_word *)from;
		else
			*(volatile uint8_t *)to = *from;
	}
}

static __rte_always_inline void place_in_order(uint8_t *to, const uint8_t *from, size_t length)
{
	typedef uint64_t tail __attribute__((aligned(1)));

	if (length > sizeof(tail)) {
		size_t head = length - sizeof(tail);

		soft_copy(to, from, head);
		to += head;
		from += head;
		length = sizeof(tail);
	}
	if (unlikely(length < sizeof(tail) || (uintptr_t)to % RTE_CACHE_LINE_MIN_SIZE >
						      RTE_CACHE_LINE_MIN_SIZE - sizeof(tail))) {
		place_short_tail(to, from, length);
		return;
	}
	__atomic_thread_fence(__ATOMIC_RELEASE);
	*(volatile tail *)to = *(const tail *)from;
}

/* The same for a checked range of a key that does not lie in one piece. */
bool soft_mkey_place_pieces(const struct soft_mkey *mkey, uint64_t address, const uint8_t *from,
			    size_t length);

static inline bool soft_mkey_place(const struct soft_mkey *mkey, uint64_t address,
				   const uint8_t *from, size_t length)
{
	uint8_t *to = soft_mkey_at(mkey, address, length, true);

	if (unlikely(to == NULL))
		return soft_mkey_place_pieces(mkey, address, from, length);
	place_in_order(to, from, length);
	return true;
}

#endif
