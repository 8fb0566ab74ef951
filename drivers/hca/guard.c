/* SPDX-License-Identifier: BSD-3-Clause */
#include "guard.h"

#include <sched.h>
#include <stddef.h>

#include <rte_pause.h>

#include "deadline.h"
#include "log.h"

/* After this long the holder has probably lost its CPU, perhaps to this thread. */
#define SPINS_BEFORE_YIELDING 512

/* Its address names the thread. */
static _Thread_local char this_thread __attribute__((tls_model("initial-exec")));

static bool try_enter(struct guard *guard)
{
	const void *holder = __atomic_load_n(&guard->holder, __ATOMIC_RELAXED);

	if (holder != &this_thread &&
	    (holder != NULL ||
	     !__atomic_compare_exchange_n(&guard->holder, &holder, &this_thread, false,
					  __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)))
		return false;
	guard->depth++;
	return true;
}

static void spin(struct guard *guard)
{
	for (unsigned int spins = 0; !try_enter(guard); spins++) {
		if (spins < SPINS_BEFORE_YIELDING)
			rte_pause();
		else
			sched_yield();
	}
}

bool hca_guard_enter(struct guard *guard)
{
	if (try_enter(guard))
		return true;
	if (guard->kind == GUARD_CHECK) {
		log_line(RTE_LOG_ERR, "a second thread entered a SINGLE_THREADED queue: keep it to "
				      "one thread at a time, or make it without the flag");
		return false;
	}
	spin(guard);
	return true;
}

void hca_guard_wait(struct guard *guard)
{
	if (!hca_guard_enter(guard))
		spin(guard);
}

bool hca_guard_wait_for(struct guard *guard, unsigned int milliseconds)
{
	for (uint64_t deadline = deadline_in(milliseconds); !try_enter(guard); sched_yield()) {
		if (deadline_passed(deadline))
			return false;
	}
	return true;
}

int hca_guard_leave(struct guard *guard, int result)
{
	/* A sluice_cq_end() with no start must not release another thread's hold. */
	if (__atomic_load_n(&guard->holder, __ATOMIC_RELAXED) == &this_thread &&
	    --guard->depth == 0)
		__atomic_store_n(&guard->holder, NULL, __ATOMIC_RELEASE);
	return result;
}
