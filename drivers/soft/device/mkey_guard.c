/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/mkey_guard.h"

#include <sched.h>

#include <rte_pause.h>

#include "device/mkey.h"

#define SPINS_BEFORE_YIELDING 4096

static_assert(SOFT_MAX_SHARES <= 64, "a bit for each share");

/* NULL in a command, which has every share stopped. */
static __thread struct soft_share *running __attribute__((tls_model("initial-exec")));

static bool is_using_keys(uint32_t epoch)
{
	return epoch % 2 != 0;
}

/* Pairs with the loads in mkey_guard_withdraw(). */
static void stop_using_keys(struct soft_share *share)
{
	if (is_using_keys(share->key_epoch))
		__atomic_store_n(&share->key_epoch, share->key_epoch + 1, __ATOMIC_RELEASE);
}

void mkey_guard_begin_round(struct soft_share *share)
{
	running = share;
}

void mkey_guard_end_round(struct soft_share *share)
{
	stop_using_keys(share);
	running = NULL;
}

/* We say that we are here before we read the rights, and a change withdraws them before it looks.
 */
uint32_t mkey_guard_use(struct soft_mkey *mkey)
{
	struct soft_share *share = running;

	if (share == NULL)
		return mkey->guard.rights;
	if (!is_using_keys(share->key_epoch))
		__atomic_store_n(&share->key_epoch, share->key_epoch + 1, __ATOMIC_SEQ_CST);
	uint64_t bit = UINT64_C(1) << share->index;
	uint32_t rights;

	/* The bit is looked at on both sides, since a whole change may come in between. */
	do {
		if ((__atomic_load_n(&mkey->guard.users, __ATOMIC_SEQ_CST) & bit) == 0)
			__atomic_fetch_or(&mkey->guard.users, bit, __ATOMIC_SEQ_CST);
		rights = __atomic_load_n(&mkey->guard.rights, __ATOMIC_SEQ_CST);
	} while ((__atomic_load_n(&mkey->guard.users, __ATOMIC_SEQ_CST) & bit) == 0);
	return rights;
}

/* The share that we wait for may have been taken off its CPU. */
static void wait_a_little(unsigned int *spins)
{
	if (++*spins < SPINS_BEFORE_YIELDING)
		rte_pause();
	else
		sched_yield();
}

/* A share that waits uses no key, so two cannot wait for each other. */
void mkey_guard_lock(struct soft_mkey *mkey)
{
	unsigned int spins = 0;

	if (!mkey->guard.is_on)
		return;
	if (running != NULL)
		stop_using_keys(running);
	while (!rte_spinlock_trylock(&mkey->guard.lock))
		wait_a_little(&spins);
}

void mkey_guard_withdraw(struct soft_mkey *mkey)
{
	unsigned int spins = 0;

	if (!mkey->guard.is_on)
		return;
	__atomic_store_n(&mkey->guard.rights, 0, __ATOMIC_SEQ_CST);
	for (uint64_t users = __atomic_load_n(&mkey->guard.users, __ATOMIC_SEQ_CST); users != 0;
	     users &= users - 1) {
		const uint32_t *epoch = &mkey->hca->shares[__builtin_ctzll(users)]->key_epoch;
		uint32_t seen = __atomic_load_n(epoch, __ATOMIC_SEQ_CST);

		while (is_using_keys(seen) && __atomic_load_n(epoch, __ATOMIC_ACQUIRE) == seen)
			wait_a_little(&spins);
	}
	__atomic_store_n(&mkey->guard.users, 0, __ATOMIC_SEQ_CST);
}

void mkey_guard_unlock(struct soft_mkey *mkey)
{
	if (mkey->guard.is_on)
		rte_spinlock_unlock(&mkey->guard.lock);
}
