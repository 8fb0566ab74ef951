/* SPDX-License-Identifier: BSD-3-Clause */
#include "biased_lock.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SPINS_BEFORE_YIELD 2000
/* Yielding lets in no thread of a lower priority, and on a loaded machine it burns the CPU. */
#define YIELDS_BEFORE_SLEEP 64
#define SLEEP_MICROSECONDS 50

void biased_lock_init(struct biased_lock *lock)
{
	*lock = (struct biased_lock){ .admitted = &lock->nobody,
				      .owner = &lock->nobody,
				      .visitor_cpu = -1,
				      .spinlock = RTE_SPINLOCK_INITIALIZER };
	lock->can_have_owner =
		syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

void wait_a_little(unsigned int *spins)
{
	if (++*spins < SPINS_BEFORE_YIELD)
		rte_pause();
	else if (*spins < SPINS_BEFORE_YIELD + YIELDS_BEFORE_SLEEP)
		sched_yield();
	else
		usleep(SLEEP_MICROSECONDS);
}

static void stop_admitting(struct biased_lock *lock)
{
	__atomic_store_n(&lock->admitted, &lock->nobody, __ATOMIC_RELAXED);
	syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}

static void shut_owner_out(struct biased_lock *lock)
{
	unsigned int spins = 0;

	if (lock->owner == &lock->nobody || lock->owner->thread == biased_lock_this_thread())
		return;
	stop_admitting(lock);
	while (__atomic_load_n(&lock->owner->inside, __ATOMIC_ACQUIRE))
		wait_a_little(&spins);
}

static struct biased_seat *take_seat(struct biased_lock *lock, uintptr_t thread)
{
	for (struct biased_seat *seat = lock->seats; seat < lock->seats + BIASED_LOCK_SEATS;
	     seat++) {
		if (seat->thread == 0)
			seat->thread = thread;
		if (seat->thread == thread)
			return seat;
	}
	return &lock->nobody;
}

static void choose_owner(struct biased_lock *lock)
{
	uintptr_t thread = biased_lock_this_thread();
	bool is_first = lock->last_thread == 0;

	if (lock->last_thread != thread) {
		lock->last_thread = thread;
		lock->turns = 0;
		lock->owner = &lock->nobody;
	}
	if (lock->can_have_owner && (is_first || ++lock->turns == BIASED_LOCK_TURNS_TO_OWN))
		lock->owner = take_seat(lock, thread);
}

static bool try_lock(struct biased_lock *lock)
{
	return !__atomic_load_n(&lock->command_waits, __ATOMIC_RELAXED) &&
	       rte_spinlock_trylock(&lock->spinlock);
}

bool biased_lock_try_visit(struct biased_lock *lock)
{
	const struct biased_seat *seat = __atomic_load_n(&lock->admitted, __ATOMIC_ACQUIRE);

	if (__atomic_load_n(&seat->inside, __ATOMIC_RELAXED) || !try_lock(lock))
		return false;
	if (lock->owner != &lock->nobody) {
		stop_admitting(lock);
		if (__atomic_load_n(&lock->owner->inside, __ATOMIC_ACQUIRE)) {
			biased_lock_release(lock);
			return false;
		}
		lock->owner = &lock->nobody;
	}
	/* A lock that has had no owner yet stays ready for the first. */
	if (lock->last_thread != 0)
		lock->last_thread = (uintptr_t)lock;
	__atomic_store_n(&lock->visitor_cpu, sched_getcpu(), __ATOMIC_RELAXED);
	__atomic_store_n(&lock->visits, lock->visits + 1, __ATOMIC_RELAXED);
	return true;
}

/*
 * A poller that has preempted the standby inside the share would spin for its whole time slice. On
 * any other CPU, yielding would only lose that slice.
 */
static void note_refusal(struct biased_lock *lock)
{
	uint64_t refusals = __atomic_load_n(&lock->refusals, __ATOMIC_RELAXED) + 1;

	__atomic_store_n(&lock->refusals, refusals, __ATOMIC_RELAXED);
	if (refusals % SPINS_BEFORE_YIELD == 0 &&
	    __atomic_load_n(&lock->visitor_cpu, __ATOMIC_RELAXED) == sched_getcpu())
		sched_yield();
}

bool biased_lock_try(struct biased_lock *lock)
{
	if (biased_lock_is_standby(lock))
		return biased_lock_try_visit(lock);
	if (!try_lock(lock)) {
		note_refusal(lock);
		return false;
	}
	shut_owner_out(lock);
	choose_owner(lock);
	return true;
}

void biased_lock_take(struct biased_lock *lock)
{
	unsigned int spins = 0;

	__atomic_store_n(&lock->command_waits, true, __ATOMIC_RELAXED);
	while (!rte_spinlock_trylock(&lock->spinlock))
		wait_a_little(&spins);
	__atomic_store_n(&lock->command_waits, false, __ATOMIC_RELAXED);
	shut_owner_out(lock);
}

void biased_lock_release(struct biased_lock *lock)
{
	__atomic_store_n(&lock->admitted, lock->owner, __ATOMIC_RELEASE);
	rte_spinlock_unlock(&lock->spinlock);
}
