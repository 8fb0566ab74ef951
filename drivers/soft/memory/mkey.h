/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory keys. A queue reaches a program's memory only through soft_mkey_check(). */
#ifndef SLUICE_SOFT_MKEY_H
#define SLUICE_SOFT_MKEY_H

#include "access.h"
#include "hw_cmd.h"
#include "hw_extension.h"
#include "hw_wqe.h"
#include "rcu.h"
#include "soft_memory.h"
#include "table.h"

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

/* The keys of a device, and the PDs that they are for. */
struct soft_keys {
	struct soft_table mkeys;
	struct soft_table pds;
	struct soft_host host;
	struct rcu *rcu;
};

struct soft_mkey {
	struct soft_object object;
	uint32_t key;    /* number << 8 | the driver's byte */
	uint32_t rights; /* none while it is free, or if it is volatile */
	struct soft_object *pd;
	uint64_t start;
	uint64_t length;
	struct soft_memory memory;
	struct access_state access;
	uint32_t qpn;           /* the only QP through which a peer may use it, or HW_MKEY_ANY_QP */
	uint32_t list_segments; /* the room in `pages` or `parts`, for a UMR to fill */
	uint64_t *pages;
	struct hw_data_segment *parts; /* of an indirect key: ranges of other keys, end to end */
	const struct soft_keys *keys;
	bool driver_may_fill; /* its addresses are those that the driver's CPU uses, for good */
	bool is_volatile;     /* see below, as for the next three */
	rte_spinlock_t lock;
	uint32_t volatile_rights;
	uint64_t seen_by;      /* a bit for each share that has used it since it last changed */
	struct syncer *syncer; /* with SOFT_FLUSH_PERSISTENCE */
	uint8_t context[HW_SIZE(mkc)];
};

static inline struct soft_mkey *soft_find_mkey(const struct soft_keys *keys, uint32_t key)
{
	return soft_table_find(&keys->mkeys, key >> 8);
}

static inline unsigned int soft_mkey_mode(const struct soft_mkey *mkey)
{
	return HW_GET(mkc, mkey->context, access_mode_4_2) << 2 |
	       HW_GET(mkc, mkey->context, access_mode_1_0);
}

/*
 * A key that WQEs or peers can change is volatile, if the device has several shares. It fails the
 * plain check, and a second one notes which share uses it. A change is lock, withdraw and unlock,
 * where withdrawing takes the rights away and waits for those shares to end their rounds. So none
 * sees half a change, or reaches memory after its invalidation. The caller forgets what it had of
 * any volatile key. Other keys cost nothing.
 */
void soft_mkey_lock(struct soft_mkey *mkey);
void soft_mkey_withdraw(struct soft_mkey *mkey);
void soft_mkey_unlock(struct soft_mkey *mkey);

/*
 * Brings the key in line with its context, of whose list so many segments are new. False, and it
 * grants nothing, if that makes no sense.
 */
bool soft_mkey_apply_context(struct soft_mkey *mkey, uint32_t new_segments);
/* Stores one 16-byte segment of its list. */
void soft_mkey_set_list(struct soft_mkey *mkey, uint32_t index, const uint8_t *segment);
/* For a peer's SEND with invalidate. False if the key does not allow that. */
bool soft_mkey_invalidate(const struct soft_keys *keys, uint32_t key, const struct soft_object *pd,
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

__rte_cold const struct soft_mkey *soft_mkey_check_volatile(struct soft_mkey *mkey, uint32_t key,
							    const struct soft_object *pd,
							    uint32_t rights, uint64_t address,
							    uint64_t length);

/* The key, if it grants these rights over the whole range to a queue of this PD; else NULL. */
static inline const struct soft_mkey *soft_mkey_check(const struct soft_keys *keys, uint32_t key,
						      const struct soft_object *pd, uint32_t rights,
						      uint64_t address, uint64_t length)
{
	struct soft_mkey *mkey = soft_find_mkey(keys, key);

	if (unlikely(mkey == NULL))
		return NULL;
	if (unlikely((mkey->rights & rights) != rights))
		return soft_mkey_check_volatile(mkey, key, pd, rights, address, length);
	return soft_mkey_covers(mkey, key, pd, address, length) ? mkey : NULL;
}

/*
 * The last local key that a loop over WQEs has checked. A command that changes a key stops every
 * share, so the key stays good until the loop ends. All zeros is an empty one.
 */
struct soft_key_cache {
	rte_be32_t lkey;
	uint64_t start;
	uint64_t length;
	uintptr_t base;
	const struct soft_mkey *mkey;
};

/*
 * Where a data segment's `length` bytes are, which must not be 0. NULL unless its key grants the
 * right to them, and they lie in one piece of this process's memory. A caller that will copy them
 * with no guard against faults does not take regions.
 */
static __rte_always_inline uint8_t *
soft_key_cache_locate(struct soft_key_cache *cache, const struct soft_keys *keys,
		      const struct soft_object *pd, const struct hw_data_segment *segment,
		      uint32_t length, uint32_t right, bool takes_regions)
{
	rte_be32_t lkey = SOFT_READ_ONCE(segment->lkey);
	uint64_t address = rte_be_to_cpu_64(SOFT_READ_ONCE(segment->address));

	if (unlikely(lkey != cache->lkey)) {
		const struct soft_mkey *mkey =
			soft_mkey_check(keys, rte_be_to_cpu_32(lkey), pd, right, address, length);

		if (mkey == NULL || mkey->parts != NULL || !mkey->memory.direct ||
		    (!takes_regions && access_is_guarded(&mkey->access)))
			return NULL;
		*cache = (struct soft_key_cache){ lkey, mkey->start, mkey->length,
						  mkey->memory.base, mkey };
	}
	uint64_t offset = address - cache->start;

	if (unlikely(offset > cache->length || length > cache->length - offset))
		return NULL;
	return (uint8_t *)(cache->base + offset);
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
