/* SPDX-License-Identifier: BSD-3-Clause */
#include "mkey.h"

#include <errno.h>
#include <stdlib.h>

#include <rte_bitops.h>

#include "biased_lock.h"
#include "hw_regs.h"

#define PAGES_PER_SEGMENT 2u
/* A request that changes little must not cost a walk of a long list. */
#define PAGES_ALWAYS_SCANNED 512u

static uint32_t rights_of(const uint8_t *context)
{
	return (HW_GET(mkc, context, lr) ? SOFT_LOCAL_READ : 0) |
	       (HW_GET(mkc, context, lw) ? SOFT_LOCAL_WRITE : 0) |
	       (HW_GET(mkc, context, rr) ? SOFT_REMOTE_READ : 0) |
	       (HW_GET(mkc, context, rw) ? SOFT_REMOTE_WRITE : 0) |
	       (HW_GET(mkc, context, a) ? SOFT_REMOTE_ATOMIC : 0) |
	       soft_flush_rights(context[HW_EXTENSION_MKEY_FLUSH_BYTE]);
}

/* We say that we are here before we read the rights; a change withdraws them before it looks. */
static uint32_t rights_now(struct soft_mkey *mkey)
{
	uint32_t rights;

	/* Outside a round it is a command that asks, and those on keys stop every share. */
	if (rcu_running == NULL)
		return mkey->volatile_rights;
	const uint64_t bit = rcu_running->bit;

	rcu_go_online();
	/* The bit is looked at on both sides, since a whole change may come in between. */
	do {
		if ((__atomic_load_n(&mkey->seen_by, __ATOMIC_SEQ_CST) & bit) == 0)
			__atomic_fetch_or(&mkey->seen_by, bit, __ATOMIC_SEQ_CST);
		rights = __atomic_load_n(&mkey->volatile_rights, __ATOMIC_SEQ_CST);
	} while ((__atomic_load_n(&mkey->seen_by, __ATOMIC_SEQ_CST) & bit) == 0);
	return rights;
}

const struct soft_mkey *soft_mkey_check_volatile(struct soft_mkey *mkey, uint32_t key,
						 const struct soft_object *pd, uint32_t rights,
						 uint64_t address, uint64_t length)
{
	return mkey->is_volatile && (rights_now(mkey) & rights) == rights &&
			       soft_mkey_covers(mkey, key, pd, address, length)
		       ? mkey
		       : NULL;
}

/* A share that waits is offline, so two cannot wait for each other. */
void soft_mkey_lock(struct soft_mkey *mkey)
{
	if (!mkey->is_volatile)
		return;
	rcu_go_offline();
	for (unsigned int spins = 0; !rte_spinlock_trylock(&mkey->lock);)
		wait_a_little(&spins);
}

void soft_mkey_withdraw(struct soft_mkey *mkey)
{
	if (!mkey->is_volatile)
		return;
	__atomic_store_n(&mkey->volatile_rights, 0, __ATOMIC_SEQ_CST);
	rcu_wait(mkey->keys->rcu, __atomic_load_n(&mkey->seen_by, __ATOMIC_SEQ_CST));
	__atomic_store_n(&mkey->seen_by, 0, __ATOMIC_SEQ_CST);
}

void soft_mkey_unlock(struct soft_mkey *mkey)
{
	if (!mkey->is_volatile)
		return;
	rte_spinlock_unlock(&mkey->lock);
	rcu_go_online();
}

bool soft_mkey_apply_context(struct soft_mkey *mkey, uint32_t new_segments)
{
	const uint8_t *context = mkey->context;
	bool everything = HW_GET(mkc, context, length64);
	unsigned int page_shift = HW_GET(mkc, context, log_page_size);

	if (!mkey->is_volatile)
		mkey->rights = 0;
	mkey->key = mkey->object.number << 8 | HW_GET(mkc, context, mkey_7_0);
	mkey->qpn = HW_GET(mkc, context, qpn);
	mkey->start = everything ? 0 : HW_GET(mkc, context, start_addr);
	mkey->length = everything ? UINT64_MAX : HW_GET(mkc, context, len);
	if (HW_GET(mkc, context, free))
		return true;
	if (mkey->start + mkey->length < mkey->start)
		return false;
	if (soft_mkey_mode(mkey) == HW_MKEY_PHYSICAL) {
		soft_memory_init_run(&mkey->memory, &mkey->keys->host, mkey->start);
	} else if (soft_mkey_mode(mkey) == HW_MKEY_PAGE_LIST && HW_GET(mkc, context, umr_en)) {
		if (page_shift < HW_PAGE_SHIFT)
			return false;
		soft_memory_borrow_pages(
			&mkey->memory, &mkey->keys->host, mkey->pages,
			mkey->list_segments * PAGES_PER_SEGMENT, page_shift,
			mkey->start % RTE_BIT64(page_shift), mkey->length,
			RTE_MAX(new_segments * PAGES_PER_SEGMENT, PAGES_ALWAYS_SCANNED));
	}
	mkey->driver_may_fill = mkey->parts == NULL && !HW_GET(mkc, context, en_rinval) &&
				!(mkey->memory.direct && mkey->memory.base != mkey->start) &&
				!access_is_followed(&mkey->access);
	/* Pairs with the load in rights_now(). */
	__atomic_store_n(mkey->is_volatile ? &mkey->volatile_rights : &mkey->rights,
			 rights_of(context), __ATOMIC_RELEASE);
	return true;
}

void soft_mkey_set_list(struct soft_mkey *mkey, uint32_t index, const uint8_t *segment)
{
	if (mkey->parts != NULL) {
		memcpy(&mkey->parts[index], segment, HW_SEGMENT_BYTES);
		return;
	}
	for (unsigned int i = 0; i < PAGES_PER_SEGMENT; i++)
		mkey->pages[index * PAGES_PER_SEGMENT + i] =
			RTE_ALIGN_FLOOR(hw_load_be64(segment + i * sizeof(uint64_t)), HW_PAGE_SIZE);
}

bool soft_mkey_invalidate(const struct soft_keys *keys, uint32_t key, const struct soft_object *pd,
			  uint32_t qpn)
{
	struct soft_mkey *mkey = soft_find_mkey(keys, key);

	if (mkey == NULL)
		return false;
	soft_mkey_lock(mkey);
	bool is_allowed = mkey->key == key && mkey->pd == pd &&
			  HW_GET(mkc, mkey->context, en_rinval) &&
			  (mkey->qpn == HW_MKEY_ANY_QP || mkey->qpn == qpn);

	if (is_allowed) {
		soft_mkey_withdraw(mkey);
		HW_SET(mkc, mkey->context, free, 1);
		HW_SET(mkc, mkey->context, qpn, HW_MKEY_ANY_QP);
		soft_mkey_apply_context(mkey, 0);
	}
	soft_mkey_unlock(mkey);
	return is_allowed;
}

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

/*
 * An indirect key, such as a memory window, is made of ranges of other keys, which are checked at
 * each use. A place in one only moves on, so that one copy walks the list once.
 */
struct place {
	uint32_t part;
	uint64_t offset; /* from the start of that part */
};

/* The key and address behind this place, with *length cut to what they cover. */
static const struct soft_mkey *resolve(const struct soft_mkey *mkey, struct place *place,
				       size_t *length, bool write, uint64_t *address)
{
	for (; place->part < mkey->list_segments; place->part++) {
		const struct hw_data_segment *part = &mkey->parts[place->part];
		uint32_t part_length = rte_be_to_cpu_32(part->length);

		if (place->offset >= part_length) {
			place->offset -= part_length;
			continue;
		}
		*length = RTE_MIN(*length, part_length - place->offset);
		*address = rte_be_to_cpu_64(part->address) + place->offset;
		const struct soft_mkey *target = soft_mkey_check(
			mkey->keys, rte_be_to_cpu_32(part->lkey), mkey->pd,
			write ? SOFT_LOCAL_WRITE : SOFT_LOCAL_READ, *address, *length);

		return target != NULL && target->parts == NULL ? target : NULL;
	}
	return NULL;
}

struct soft_piece soft_indirect_at(const struct soft_mkey *mkey, uint64_t offset, size_t length,
				   bool write)
{
	size_t covered = length;
	uint64_t address;
	const struct soft_mkey *target =
		resolve(mkey, &(struct place){ .offset = offset }, &covered, write, &address);

	if (target == NULL || covered != length)
		return (struct soft_piece){ 0 };
	return (struct soft_piece){
		soft_memory_at(&target->memory, address - target->start, length, write), target
	};
}

bool soft_indirect_copy(const struct soft_mkey *mkey, uint64_t offset, void *bytes, size_t length,
			bool write)
{
	struct place place = { .offset = offset };

	for (size_t done = 0, step; done < length; done += step, place.offset += step) {
		uint8_t *at = (uint8_t *)bytes + done;
		uint64_t address;

		step = length - done;
		const struct soft_mkey *target = resolve(mkey, &place, &step, write, &address);

		if (target == NULL || !(write ? soft_mkey_write(target, address, at, step)
					      : soft_mkey_read(target, address, at, step)))
			return false;
	}
	return true;
}
