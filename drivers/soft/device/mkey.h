/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory keys. Every access to a user's memory goes through soft_mkey_check(). */
#ifndef SLUICE_SOFT_MKEY_H
#define SLUICE_SOFT_MKEY_H

#include "device/device.h"
#include "device/memory.h"

enum soft_right {
	SOFT_LOCAL_READ = 1 << 0,
	SOFT_LOCAL_WRITE = 1 << 1,
	SOFT_REMOTE_READ = 1 << 2,
	SOFT_REMOTE_WRITE = 1 << 3,
	SOFT_REMOTE_ATOMIC = 1 << 4,
};

struct soft_mkey {
	struct soft_object object;
	uint32_t key;    /* number << 8 | the driver's byte */
	uint32_t rights; /* none while it is free */
	struct soft_object *pd;
	uint64_t start;
	uint64_t length;
	struct soft_memory memory;
};

/* The key, if it grants these rights over the whole range to a queue of this PD; else NULL. */
static inline const struct soft_mkey *soft_mkey_check(const struct soft_hca *hca, uint32_t key,
						      const struct soft_object *pd, uint32_t rights,
						      uint64_t address, uint64_t length)
{
	const struct soft_mkey *mkey = soft_find(hca, SOFT_MKEYS, key >> 8);

	if (unlikely(mkey == NULL || mkey->key != key || mkey->pd != pd ||
		     (mkey->rights & rights) != rights))
		return NULL;
	uint64_t offset = address - mkey->start;

	return likely(offset <= mkey->length && length <= mkey->length - offset) ? mkey : NULL;
}

/* These three take a range that has been checked. */

static inline void *soft_mkey_at(const struct soft_mkey *mkey, uint64_t address, size_t length,
				 bool write)
{
	return soft_memory_at(&mkey->memory, address - mkey->start, length, write);
}

static inline bool soft_mkey_read(const struct soft_mkey *mkey, uint64_t address, void *to,
				  size_t length)
{
	return soft_memory_read(&mkey->memory, address - mkey->start, to, length);
}

static inline bool soft_mkey_write(const struct soft_mkey *mkey, uint64_t address, const void *from,
				   size_t length)
{
	return soft_memory_write(&mkey->memory, address - mkey->start, from, length);
}

#endif
