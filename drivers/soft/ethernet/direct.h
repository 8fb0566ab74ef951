/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Buffers in this process's own memory, for the loops that take many frames at once. No command can
 * run during such a loop, so a key that has been checked stays good until it ends. A region, whose
 * memory may go at any time, is left to the general path.
 */
#ifndef SLUICE_SOFT_DIRECT_H
#define SLUICE_SOFT_DIRECT_H

#include "ethernet/work_queue.h"

/* A key that grants the right over this range. With no length it covers nothing. */
struct direct_key {
	rte_be32_t lkey;
	uint64_t start;
	uint64_t length;
	uintptr_t base;
};

/* The first stride of the ring, or NULL. */
static inline const uint8_t *direct_ring(const struct work_queue *work)
{
	return work->memory.direct ? soft_ring_at(&work->ring, 0, 0, false) : NULL;
}

static inline struct direct_key direct_key_of(const struct work_queue *work, rte_be32_t lkey,
					      uint32_t right)
{
	uint32_t key = rte_be_to_cpu_32(lkey);
	const struct soft_mkey *mkey = soft_find(work->cq->share->hca, SOFT_MKEYS, key >> 8);

	if (mkey == NULL || (mkey->rights & right) == 0 || mkey->parts != NULL ||
	    !mkey->memory.direct || access_is_guarded(&mkey->access) ||
	    !soft_mkey_covers(mkey, key, work->pd, mkey->start, 0))
		return (struct direct_key){ 0 };
	return (struct direct_key){ lkey, mkey->start, mkey->length, mkey->memory.base };
}

/* Where a buffer of this length is, which must not be 0; or NULL if the key does not cover it. */
static __rte_always_inline uint8_t *direct_buffer(const struct work_queue *work,
						  struct direct_key *key,
						  const struct hw_data_segment *segment,
						  uint32_t length, uint32_t right)
{
	rte_be32_t lkey = SOFT_READ_ONCE(segment->lkey);

	if (unlikely(lkey != key->lkey))
		*key = direct_key_of(work, lkey, right);
	uint64_t offset = rte_be_to_cpu_64(SOFT_READ_ONCE(segment->address)) - key->start;

	if (unlikely(offset > key->length || length > key->length - offset))
		return NULL;
	return (uint8_t *)(key->base + offset);
}

/* Without a call for the shortest frames. */
static __rte_always_inline void direct_copy(uint8_t *to, const uint8_t *from, uint32_t length)
{
	if (length - 48 > 16) {
		memcpy(to, from, length);
		return;
	}
	memcpy(to, from, 48);
	memcpy(to + length - 16, from + length - 16, 16);
}

#endif
