/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keys that change on the data path, on a device with several shares.
 *
 * Such a key is guarded: it fails the plain check, and a second one notes which share uses it. A
 * change withdraws the key's rights, and then waits for those shares to end their rounds. So none
 * sees half a change, or reaches memory after its invalidation. Other keys cost nothing.
 */
#ifndef SLUICE_SOFT_MKEY_GUARD_H
#define SLUICE_SOFT_MKEY_GUARD_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_spinlock.h>

struct soft_mkey;
struct soft_share;

struct mkey_guard {
	bool is_on;
	rte_spinlock_t lock; /* among those that change the key */
	uint32_t rights;     /* in place of the key's own */
	uint64_t users;      /* a bit for each share that has used it since it last changed */
};

/* Around a round, on a device with several shares. */
void mkey_guard_begin_round(struct soft_share *share);
void mkey_guard_end_round(struct soft_share *share);

/* The rights of a guarded key. Its other fields then stay as they are until this round ends. */
uint32_t mkey_guard_use(struct soft_mkey *mkey);

/* A change is lock, withdraw and unlock. The caller forgets what it had of any guarded key. */
void mkey_guard_lock(struct soft_mkey *mkey);
void mkey_guard_withdraw(struct soft_mkey *mkey);
void mkey_guard_unlock(struct soft_mkey *mkey);

#endif
