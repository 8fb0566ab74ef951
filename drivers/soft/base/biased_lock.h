/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A biased lock (Dice, Moir and Scherer, "Quickly Reacquirable Locks"). It keeps two threads out of
 * one share, at no cost to the thread that normally runs it.
 *
 * The first thread to enter becomes the owner, and passes with plain loads and stores. A command
 * shuts it out with membarrier(), which stands in for the fence that the owner leaves out. If a
 * second thread comes to run the share, all take a spin lock until one has had a long run of turns.
 * The standby thread only visits: it always takes the spin lock, and never waits for it.
 */
#ifndef SLUICE_SOFT_BIASED_LOCK_H
#define SLUICE_SOFT_BIASED_LOCK_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_branch_prediction.h>
#include <rte_spinlock.h>

#define BIASED_LOCK_SEATS 64
/* Worth more than the membarrier() that ends an ownership. */
#define BIASED_LOCK_TURNS_TO_OWN 1024

/* A thread keeps its seat for good, because it may store to it long after it was shut out. */
struct biased_seat {
	uintptr_t thread;
	bool inside;
};

struct biased_lock {
	struct biased_seat *admitted; /* who may pass without the spin lock now */
	struct biased_seat *owner;    /* under the spin lock, like the two after it */
	uintptr_t last_thread;
	uint32_t turns;    /* that it has had in a row */
	uintptr_t standby; /* that thread, or 0 */
	uint64_t visits;
	uint64_t refusals; /* of other threads. It may miss some. */
	int visitor_cpu;   /* where the last visit began */
	bool can_have_owner;
	bool command_waits;
	rte_spinlock_t spinlock;
	struct biased_seat nobody;
	struct biased_seat seats[BIASED_LOCK_SEATS];
};

/* Spins, then yields, then sleeps, as *spins grows from 0. */
void wait_a_little(unsigned int *spins);

void biased_lock_init(struct biased_lock *lock);

static inline uintptr_t biased_lock_this_thread(void)
{
	return (uintptr_t)__builtin_thread_pointer();
}

static inline void biased_lock_leave(struct biased_lock *lock)
{
	__atomic_store_n(&lock->owner->inside, false, __ATOMIC_RELEASE);
}

static inline bool biased_lock_enter(struct biased_lock *lock)
{
	/* Both loads pair with the release in biased_lock_release(). */
	struct biased_seat *seat = __atomic_load_n(&lock->admitted, __ATOMIC_ACQUIRE);

	if (unlikely(seat->thread != biased_lock_this_thread()))
		return false;
	__atomic_store_n(&seat->inside, true, __ATOMIC_RELAXED);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (likely(__atomic_load_n(&lock->admitted, __ATOMIC_ACQUIRE) == seat))
		return true;
	__atomic_store_n(&seat->inside, false, __ATOMIC_RELEASE);
	return false;
}

/* For a thread that could not enter as the owner. False if someone is inside. */
bool biased_lock_try(struct biased_lock *lock);
/* Waits for whoever is inside, which is one bounded round of work. One caller at a time. */
void biased_lock_take(struct biased_lock *lock);
void biased_lock_release(struct biased_lock *lock);

/* As biased_lock_try(), but it never waits, and the caller does not become the owner. */
bool biased_lock_try_visit(struct biased_lock *lock);

/* From now on, biased_lock_try() is a visit for the calling thread. */
static inline void biased_lock_appoint_standby(struct biased_lock *lock)
{
	__atomic_store_n(&lock->standby, biased_lock_this_thread(), __ATOMIC_RELAXED);
}

static inline void biased_lock_dismiss_standby(struct biased_lock *lock)
{
	__atomic_store_n(&lock->standby, 0, __ATOMIC_RELAXED);
}

static inline bool biased_lock_is_standby(const struct biased_lock *lock)
{
	return __atomic_load_n(&lock->standby, __ATOMIC_RELAXED) == biased_lock_this_thread();
}

static inline uint64_t biased_lock_visits(const struct biased_lock *lock)
{
	return __atomic_load_n(&lock->visits, __ATOMIC_RELAXED);
}

#endif
