/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef SLUICE_TEST_ADDRESSES_H
#define SLUICE_TEST_ADDRESSES_H

#include <stddef.h>
#include <stdint.h>

/*
 * A hint for mmap(), for a test that unmaps memory and counts on the hole. The kernel puts other
 * mappings in the highest hole that fits, and a sanitizer or another thread may make one at any
 * time.
 */
static inline void *secluded_address(size_t length)
{
	const uintptr_t step = (uintptr_t)2 << 20;
	static uintptr_t next = (uintptr_t)32 << 40;

	return (void *)__atomic_fetch_add(&next, (length / step + 2) * step, __ATOMIC_RELAXED);
}

#endif
