/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps two threads out of one share, at no cost to the thread that normally runs it.
 *
 * The first thread to enter becomes the owner, and passes with plain loads and stores. A command
 * shuts it out with membarrier(), which stands in for the fence that the owner leaves out. If a
 * second thread comes to run the share, there is no owner any more and all take the lock.
 */
#ifndef SLUICE_SOFT_GATE_H
#define SLUICE_SOFT_GATE_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_branch_prediction.h>
#include <rte_spinlock.h>

struct gate {
	uintptr_t admitted; /* the thread that may pass without the lock now, or 0 */
	bool owner_inside;
	bool command_waits;
	rte_spinlock_t lock;
	bool has_had_owner; /* under the lock, like the next */
	uintptr_t owner;
};

void gate_init(struct gate *gate);

static inline uintptr_t gate_this_thread(void)
{
	return (uintptr_t)__builtin_thread_pointer();
}

static inline void gate_leave_as_owner(struct gate *gate)
{
	__atomic_store_n(&gate->owner_inside, false, __ATOMIC_RELEASE);
}

static inline bool gate_enter_as_owner(struct gate *gate)
{
	if (unlikely(__atomic_load_n(&gate->admitted, __ATOMIC_RELAXED) != gate_this_thread()))
		return false;
	__atomic_store_n(&gate->owner_inside, true, __ATOMIC_RELAXED);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	/* Pairs with the release in gate_open(). */
	if (likely(__atomic_load_n(&gate->admitted, __ATOMIC_ACQUIRE) == gate_this_thread()))
		return true;
	gate_leave_as_owner(gate);
	return false;
}

/* For a thread that could not enter as the owner. False if someone is inside. */
bool gate_try_close(struct gate *gate);
/* Waits for whoever is inside, which is one bounded round of work. One caller at a time. */
void gate_close(struct gate *gate);
void gate_open(struct gate *gate);

#endif
