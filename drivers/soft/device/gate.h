/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps two threads out of one share, at no cost to the thread that normally runs it.
 *
 * The first thread to enter becomes the owner, and passes with plain loads and stores. A command
 * shuts it out with membarrier(), which stands in for the fence that the owner leaves out. If a
 * second thread comes to run the share, all take the lock until one has had a long run of turns.
 * The standby thread only visits: it always takes the lock, and never waits for whoever is inside.
 */
#ifndef SLUICE_SOFT_GATE_H
#define SLUICE_SOFT_GATE_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_branch_prediction.h>
#include <rte_spinlock.h>

#define GATE_SEATS 64
/* Worth more than the membarrier() that ends an ownership. */
#define GATE_TURNS_TO_OWN 1024

/* A thread keeps its seat for good, because it may store to it long after it was shut out. */
struct gate_seat {
	uintptr_t thread;
	bool inside;
};

struct gate {
	struct gate_seat *admitted; /* who may pass without the lock now */
	struct gate_seat *owner;    /* under the lock, like the two after it */
	uintptr_t last_thread;
	uint32_t turns;    /* that it has had in a row */
	uintptr_t standby; /* that thread, or 0 */
	uint64_t visits;
	uint64_t refusals; /* of other threads. It may miss some. */
	int visitor_cpu;   /* where the last visit began */
	bool can_have_owner;
	bool command_waits;
	rte_spinlock_t lock;
	struct gate_seat nobody;
	struct gate_seat seats[GATE_SEATS];
};

void gate_init(struct gate *gate);

static inline uintptr_t gate_this_thread(void)
{
	return (uintptr_t)__builtin_thread_pointer();
}

static inline void gate_leave_as_owner(struct gate *gate)
{
	__atomic_store_n(&gate->owner->inside, false, __ATOMIC_RELEASE);
}

static inline bool gate_enter_as_owner(struct gate *gate)
{
	/* Both loads pair with the release in gate_open(). */
	struct gate_seat *seat = __atomic_load_n(&gate->admitted, __ATOMIC_ACQUIRE);

	if (unlikely(seat->thread != gate_this_thread()))
		return false;
	__atomic_store_n(&seat->inside, true, __ATOMIC_RELAXED);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (likely(__atomic_load_n(&gate->admitted, __ATOMIC_ACQUIRE) == seat))
		return true;
	__atomic_store_n(&seat->inside, false, __ATOMIC_RELEASE);
	return false;
}

/* For a thread that could not enter as the owner. False if someone is inside. */
bool gate_try_close(struct gate *gate);
/* Waits for whoever is inside, which is one bounded round of work. One caller at a time. */
void gate_close(struct gate *gate);
void gate_open(struct gate *gate);

/* As gate_try_close(), but it never waits, and the caller does not become the owner. */
bool gate_try_visit(struct gate *gate);

/* From now on, gate_try_close() is a visit for the calling thread. */
static inline void gate_appoint_standby(struct gate *gate)
{
	__atomic_store_n(&gate->standby, gate_this_thread(), __ATOMIC_RELAXED);
}

static inline void gate_dismiss_standby(struct gate *gate)
{
	__atomic_store_n(&gate->standby, 0, __ATOMIC_RELAXED);
}

static inline bool gate_is_standby(const struct gate *gate)
{
	return __atomic_load_n(&gate->standby, __ATOMIC_RELAXED) == gate_this_thread();
}

static inline uint64_t gate_visits(const struct gate *gate)
{
	return __atomic_load_n(&gate->visits, __ATOMIC_RELAXED);
}

#endif
