/* SPDX-License-Identifier: BSD-3-Clause */
/* The plain accesses to a region's bytes, which mkey.h declares. */
#include "device/mkey.h"

bool soft_region_copy(const struct soft_mkey *region, void *to, const void *from, size_t length,
		      const void *reached)
{
	struct access_call call;

	if (!soft_region_begin(region, &call, reached, length) || ACCESS_HAS_FAULTED(&call))
		return access_end(false);
	soft_copy(to, from, length);
	return access_end(true);
}

bool soft_mkey_atomic(const struct soft_mkey *mkey, uint64_t address, enum soft_atomic operation,
		      uint64_t operand, uint64_t *old)
{
	const struct soft_piece piece = soft_mkey_at(mkey, address, sizeof(operand), true);
	uint64_t *const word = (uint64_t *)piece.bytes;
	struct access_call call;

	if (word == NULL || (uintptr_t)word % sizeof(*word) != 0)
		return false;
	if (!soft_region_begin(piece.region, &call, word, sizeof(*word)) ||
	    ACCESS_HAS_FAULTED(&call))
		return access_end(false);
	if (operation == SOFT_ATOMIC_STORE)
		__atomic_store_n(word, operand, __ATOMIC_RELEASE);
	else if (operation == SOFT_ATOMIC_ADD)
		*old = __atomic_fetch_add(word, operand, __ATOMIC_SEQ_CST);
	else
		__atomic_compare_exchange_n(word, old, operand, false, __ATOMIC_SEQ_CST,
					    __ATOMIC_SEQ_CST);
	return access_end(true);
}
