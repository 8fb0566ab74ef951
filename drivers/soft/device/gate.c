/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/gate.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SPINS_BEFORE_YIELD 2000

void gate_init(struct gate *gate)
{
	*gate = (struct gate){ .lock = RTE_SPINLOCK_INITIALIZER };
	/* Without membarrier() there can be no owner. */
	gate->has_had_owner =
		syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) != 0;
}

static void wait_a_little(unsigned int *spins)
{
	if (++*spins < SPINS_BEFORE_YIELD)
		rte_pause();
	else
		sched_yield();
}

static void shut_owner_out(struct gate *gate)
{
	unsigned int spins = 0;

	if (gate->owner == 0 || gate->owner == gate_this_thread())
		return;
	__atomic_store_n(&gate->admitted, 0, __ATOMIC_RELAXED);
	syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
	while (__atomic_load_n(&gate->owner_inside, __ATOMIC_ACQUIRE))
		wait_a_little(&spins);
}

bool gate_try_close(struct gate *gate)
{
	if (__atomic_load_n(&gate->command_waits, __ATOMIC_RELAXED) ||
	    !rte_spinlock_trylock(&gate->lock))
		return false;
	shut_owner_out(gate);
	if (gate->owner != gate_this_thread())
		gate->owner = gate->has_had_owner ? 0 : gate_this_thread();
	gate->has_had_owner = true;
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
