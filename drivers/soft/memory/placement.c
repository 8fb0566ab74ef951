/* SPDX-License-Identifier: BSD-3-Clause */
#include "placement.h"

/*
 * Whether other CPUs see such a store all at once. Its parts might else become visible in either
 * order. x86 promises that within a cache line, and arm64 only if the store is aligned.
 */
static __rte_always_inline bool is_one_store(const uint8_t *to, size_t bytes)
{
#ifdef RTE_ARCH_X86
	return (uintptr_t)to % RTE_CACHE_LINE_MIN_SIZE <= RTE_CACHE_LINE_MIN_SIZE - bytes;
#else
	return (uintptr_t)to % bytes == 0;
#endif
}

static void place_short_tail(uint8_t *to, const uint8_t *from, size_t length)
{
	typedef uint32_t word __attribute__((aligned(1)));
	typedef uint16_t half_word __attribute__((aligned(1)));

	for (size_t step; length > 0; to += step, from += step, length -= step) {
		step = sizeof(word);
		while (step > length || !is_one_store(to, step))
			step /= 2;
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
	if (unlikely(length < sizeof(tail) || !is_one_store(to, sizeof(tail)))) {
		place_short_tail(to, from, length);
		return;
	}
	__atomic_thread_fence(__ATOMIC_RELEASE);
	*(volatile tail *)to = *(const tail *)from;
}

bool soft_region_place(const struct soft_mkey *region, uint8_t *to, const uint8_t *from,
		       size_t length)
{
	struct access_call call;

	if (!soft_region_begin(region, &call, to, length) || ACCESS_HAS_FAULTED(&call))
		return access_end(false);
	place_in_order(to, from, length);
	return access_end(true);
}

bool soft_mkey_place_pieces(const struct soft_mkey *mkey, uint64_t address, const uint8_t *from,
			    size_t length)
{
	size_t done = length - RTE_MIN(length, (size_t)PLACEMENT_TAIL_BYTES);

	if (!soft_mkey_write(mkey, address, from, done))
		return false;
	/* The tail goes whole if it lies in one piece, and else byte by byte. */
	for (size_t step = length - done; done < length;) {
		struct soft_piece piece = soft_mkey_at(mkey, address + done, step, true);

		if (piece.bytes != NULL) {
			if (!soft_region_place(piece.region, piece.bytes, from + done, step))
				return false;
			done += step;
		} else if (step > 1) {
			step = 1;
		} else {
			return false;
		}
	}
	return true;
}
