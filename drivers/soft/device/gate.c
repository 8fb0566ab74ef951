/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/gate.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SPINS_BEFORE_YIELD 2000
/* Yielding lets in no thread of a lower priority, and on a loaded machine it burns the CPU. */
#define YIELDS_BEFORE_SLEEP 64
#define SLEEP_MICROSECONDS 50

void gate_init(struct gate *gate)
{
	*gate = (struct gate){ .admitted = &gate->nobody,
			       .owner = &gate->nobody,
			       .visitor_cpu = -1,
			       .lock = RTE_SPINLOCK_INITIALIZER };
	gate->can_have_owner =
		syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

static void wait_a_little(unsigned int *spins)
{
	if (++*spins < SPINS_BEFORE_YIELD)
		rte_pause();
	else if (*spins < SPINS_BEFORE_YIELD + YIELDS_BEFORE_SLEEP)
		sched_yield();
	else
		usleep(SLEEP_MICROSECONDS);
}

static void stop_admitting(struct gate *gate)
{
	__atomic_store_n(&gate->admitted, &gate->nobody, __ATOMIC_RELAXED);
	syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}

static void shut_owner_out(struct gate *gate)
{
	unsigned int spins = 0;

	if (gate->owner == &gate->nobody || gate->owner->thread == gate_this_thread())
		return;
	stop_admitting(gate);
	while (__atomic_load_n(&gate->owner->inside, __ATOMIC_ACQUIRE))
		wait_a_little(&spins);
}

static struct gate_seat *take_seat(struct gate *gate, uintptr_t thread)
{
	for (struct gate_seat *seat = gate->seats; seat < gate->seats + GATE_SEATS; seat++) {
		if (seat->thread == 0)
			seat->thread = thread;
		if (seat->thread == thread)
			return seat;
	}
	return &gate->nobody;
}

static void choose_owner(struct gate *gate)
{
	uintptr_t thread = gate_this_thread();
	bool is_first = gate->last_thread == 0;

	if (gate->last_thread != thread) {
		gate->last_thread = thread;
		gate->turns = 0;
		gate->owner = &gate->nobody;
	}
	if (gate->can_have_owner && (is_first || ++gate->turns == GATE_TURNS_TO_OWN))
		gate->owner = take_seat(gate, thread);
}

static bool try_lock(struct gate *gate)
{
	return !__atomic_load_n(&gate->command_waits, __ATOMIC_RELAXED) &&
	       rte_spinlock_trylock(&gate->lock);
}

bool gate_try_visit(struct gate *gate)
{
	const struct gate_seat *seat = __atomic_load_n(&gate->admitted, __ATOMIC_ACQUIRE);

	if (__atomic_load_n(&seat->inside, __ATOMIC_RELAXED) || !try_lock(gate))
		return false;
	if (gate->owner != &gate->nobody) {
		stop_admitting(gate);
		if (__atomic_load_n(&gate->owner->inside, __ATOMIC_ACQUIRE)) {
			gate_open(gate);
			return false;
		}
		gate->owner = &gate->nobody;
	}
	/* A gate that has had no owner yet stays ready for the first. */
	if (gate->last_thread != 0)
		gate->last_thread = (uintptr_t)gate;
	__atomic_store_n(&gate->visitor_cpu, sched_getcpu(), __ATOMIC_RELAXED);
	__atomic_store_n(&gate->visits, gate->visits + 1, __ATOMIC_RELAXED);
	return true;
}

/*
 * A poller that has preempted the standby inside the share would spin for its whole time slice. On
 * any other CPU, yielding would only lose that slice.
 */
static void note_refusal(struct gate *gate)
{
	uint64_t refusals = __atomic_load_n(&gate->refusals, __ATOMIC_RELAXED) + 1;

	__atomic_store_n(&gate->refusals, refusals, __ATOMIC_RELAXED);
	if (refusals % SPINS_BEFORE_YIELD == 0 &&
	    __atomic_load_n(&gate->visitor_cpu, __ATOMIC_RELAXED) == sched_getcpu())
		sched_yield();
}

bool gate_try_close(struct gate *gate)
{
	if (gate_is_standby(gate))
		return gate_try_visit(gate);
	if (!try_lock(gate)) {
		note_refusal(gate);
		return false;
	}
	shut_owner_out(gate);
	choose_owner(gate);
	return true;
}

void gate_close(struct gate *gate)
{
	unsigned int spins = 0;

	__atomic_store_n(&gate->command_waits, true, __ATOMIC_RELAXED);
	while (!rte_spinlock_trylock(&gate->lock))
		wait_a_little(&spins);
	__atomic_store_n(&gate->command_waits, false, __ATOMIC_RELAXED);
	shut_owner_out(gate);
}

void gate_open(struct gate *gate)
{
	__atomic_store_n(&gate->admitted, gate->owner, __ATOMIC_RELEASE);
	rte_spinlock_unlock(&gate->lock);
}
