/* SPDX-License-Identifier: BSD-3-Clause */
#include "hca_lock.h"

#include <sched.h>
#include <stddef.h>

#include <rte_pause.h>

#include "deadline.h"
#include "log.h"

/* After this long the holder has probably lost its CPU, perhaps to this thread. */
#define SPINS_BEFORE_YIELDING 512

/* Its address names the thread. */
static _Thread_local char this_thread __attribute__((tls_model("initial-exec")));

static bool try_enter(struct hca_lock *lock)
{
	const void *holder = __atomic_load_n(&lock->holder, __ATOMIC_RELAXED);

	if (holder != &this_thread &&
	    (holder != NULL ||
	     !__atomic_compare_exchange_n(&lock->holder, &holder, &this_thread, false,
					  __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)))
		return false;
	lock->depth++;
	return true;
}

static void spin(struct hca_lock *lock)
{
	for (unsigned int spins = 0; !try_enter(lock); spins++) {
		if (spins < SPINS_BEFORE_YIELDING)
			rte_pause();
		else
			sched_yield();
	}
}

bool hca_lock_enter(struct hca_lock *lock)
{
	if (try_enter(lock))
		return true;
	if (lock->mode == HCA_LOCK_CHECK) {
		log_line(RTE_LOG_ERR, "a second thread entered a SINGLE_THREADED queue: keep it to "
				      "one thread at a time, or make it without the flag");
		return false;
	}
	spin(lock);
	return true;
}

void hca_lock_wait(struct hca_lock *lock)
{
	if (!hca_lock_enter(lock))
		spin(lock);
}

bool hca_lock_wait_for(struct hca_lock *lock, unsigned int milliseconds)
{
	for (uint64_t deadline = deadline_in(milliseconds); !try_enter(lock); sched_yield()) {
		if (deadline_passed(deadline))
			return false;
	}
	return true;
}

int hca_lock_leave(struct hca_lock *lock, int result)
{
	/* A sluice_cq_end() with no start must not release another thread's hold. */
	if (__atomic_load_n(&lock->holder, __ATOMIC_RELAXED) == &this_thread && --lock->depth == 0)
		__atomic_store_n(&lock->holder, NULL, __ATOMIC_RELEASE);
	return result;
}
