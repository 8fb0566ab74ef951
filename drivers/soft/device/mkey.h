/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory keys. Every access to a user's memory goes through soft_mkey_check(). */
#ifndef SLUICE_SOFT_MKEY_H
#define SLUICE_SOFT_MKEY_H

#include "device/device.h"
#include "device/memory.h"
#include "device/mkey_guard.h"
#include "hw_extension.h"
#include "hw_wqe.h"
#include "memory/access.h"

enum soft_right {
	SOFT_LOCAL_READ = 1 << 0,
	SOFT_LOCAL_WRITE = 1 << 1,
	SOFT_REMOTE_READ = 1 << 2,
	SOFT_REMOTE_WRITE = 1 << 3,
	SOFT_REMOTE_ATOMIC = 1 << 4,
	SOFT_FLUSH_VISIBILITY = 1 << 5,
	SOFT_FLUSH_PERSISTENCE = 1 << 6,
};

/* The rights for the placement types of an enum hw_feth. */
static inline uint32_t soft_flush_rights(uint32_t feth)
{
	return (feth & HW_FLUSH_VISIBILITY ? SOFT_FLUSH_VISIBILITY : 0) |
	       (feth & HW_FLUSH_PERSISTENCE ? SOFT_FLUSH_PERSISTENCE : 0);
}

struct soft_mkey {
	struct soft_object object;
	uint32_t key;    /* number << 8 | the driver's byte */
	uint32_t rights; /* none while it is free, or if it is guarded */
	struct soft_object *pd;
	uint64_t start;
	uint64_t length;
	struct soft_memory memory;
	struct access_state access;
	uint32_t qpn;           /* the only QP through which a peer may use it, or HW_MKEY_ANY_QP */
	uint32_t list_segments; /* the room in `pages` or `parts`, for a UMR to fill */
	uint64_t *pages;
	struct hw_data_segment *parts; /* of an indirect key: ranges of other keys, end to end */
	const struct soft_hca *hca;
	bool driver_may_fill; /* its addresses are those that the driver's CPU uses, for good */
	struct mkey_guard guard;
	struct syncer *syncer; /* with SOFT_FLUSH_PERSISTENCE */
	uint8_t context[HW_SIZE(mkc)];
};

/*
 * Brings the key in line with its context, of whose list so many segments are new. False, and it
 * grants nothing, if that makes no sense.
 */
bool soft_mkey_apply_context(struct soft_mkey *mkey, uint32_t new_segments);
/* Stores one 16-byte segment of its list. */
void soft_mkey_set_list(struct soft_mkey *mkey, uint32_t index, const uint8_t *segment);
/* For a peer's SEND with invalidate. False if the key does not allow that. */
bool soft_mkey_invalidate(const struct soft_hca *hca, uint32_t key, const struct soft_object *pd,
			  uint32_t qpn);

/* Bytes of a key that lie in one piece. Every access to them names the region, and can fail. */
struct soft_piece {
	uint8_t *bytes;                 /* NULL if there is no such piece */
	const struct soft_mkey *region; /* which for a window is the key behind it */
};

struct soft_piece soft_indirect_at(const struct soft_mkey *mkey, uint64_t offset, size_t length,
				   bool write);
bool soft_indirect_copy(const struct soft_mkey *mkey, uint64_t offset, void *bytes, size_t length,
			bool write);

static inline bool soft_mkey_covers(const struct soft_mkey *mkey, uint32_t key,
				    const struct soft_object *pd, uint64_t address, uint64_t length)
{
	if (unlikely(mkey->key != key || mkey->pd != pd))
		return false;
	uint64_t offset = address - mkey->start;

	return likely(offset <= mkey->length && length <= mkey->length - offset);
}

__rte_cold const struct soft_mkey *soft_mkey_check_guarded(struct soft_mkey *mkey, uint32_t key,
							   const struct soft_object *pd,
							   uint32_t rights, uint64_t address,
							   uint64_t length);

/* The key, if it grants these rights over the whole range to a queue of this PD; else NULL. */
static inline const struct soft_mkey *soft_mkey_check(const struct soft_hca *hca, uint32_t key,
						      const struct soft_object *pd, uint32_t rights,
						      uint64_t address, uint64_t length)
{
	struct soft_mkey *mkey = soft_find(hca, SOFT_MKEYS, key >> 8);

	if (unlikely(mkey == NULL))
		return NULL;
	if (unlikely((mkey->rights & rights) != rights))
		return soft_mkey_check_guarded(mkey, key, pd, rights, address, length);
	return soft_mkey_covers(mkey, key, pd, address, length) ? mkey : NULL;
}

/* The first step of an access to some of a region's bytes: see access_begin(). */
static __rte_always_inline bool soft_region_begin(const struct soft_mkey *region,
						  struct access_call *call, const void *bytes,
						  size_t length)
{
	return likely(access_begin(&region->access, call, bytes, length)) ||
	       access_admit(&region->access, region->memory.base, region->length);
}

/* `reached` is whichever of `to` and `from` is the region's. False if that has gone. */
bool soft_region_copy(const struct soft_mkey *region, void *to, const void *from, size_t length,
		      const void *reached);

static __rte_always_inline bool soft_piece_read(struct soft_piece piece, void *to, size_t length)
{
	return (length == sizeof(uint64_t) &&
		likely(access_copy_word(&piece.region->access, to, piece.bytes))) ||
	       soft_region_copy(piece.region, to, piece.bytes, length, piece.bytes);
}

enum soft_atomic { SOFT_ATOMIC_STORE, SOFT_ATOMIC_ADD, SOFT_ATOMIC_SWAP_IF_EQUAL };

/* The rest take a range that has been checked. */

/* *old is what a swap compares with, and gets what a swap or an add found. */
bool soft_mkey_atomic(const struct soft_mkey *mkey, uint64_t address, enum soft_atomic operation,
		      uint64_t operand, uint64_t *old);

static inline struct soft_piece soft_mkey_at(const struct soft_mkey *mkey, uint64_t address,
					     size_t length, bool write)
{
	if (unlikely(mkey->parts != NULL))
		return soft_indirect_at(mkey, address - mkey->start, length, write);
	return (struct soft_piece){
		soft_memory_at(&mkey->memory, address - mkey->start, length, write), mkey
	};
}

static inline bool soft_mkey_read(const struct soft_mkey *mkey, uint64_t address, void *to,
				  size_t length)
{
	if (unlikely(mkey->parts != NULL))
		return soft_indirect_copy(mkey, address - mkey->start, to, length, false);
	if (unlikely(!mkey->memory.direct))
		return soft_memory_read_pieces(&mkey->memory, address - mkey->start, to, length);
	return soft_piece_read(soft_mkey_at(mkey, address, length, false), to, length);
}

static inline bool soft_mkey_write(const struct soft_mkey *mkey, uint64_t address, const void *from,
				   size_t length)
{
	if (unlikely(mkey->parts != NULL))
		return soft_indirect_copy(mkey, address - mkey->start, (void *)(uintptr_t)from,
					  length, true);
	if (unlikely(!mkey->memory.direct))
		return soft_memory_write_pieces(&mkey->memory, address - mkey->start, from, length);
	uint8_t *to = soft_mkey_at(mkey, address, length, true).bytes;

	return soft_region_copy(mkey, to, from, length, to);
}

#endif
