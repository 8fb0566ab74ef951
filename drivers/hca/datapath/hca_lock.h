/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What keeps two threads out of one queue. The lockless variants of post and poll never touch it.
 *
 * DPDK's recursive spin lock would not do: it never yields the CPU, and any thread can release it.
 * A recursive mutex would add a second atomic instruction to each post and poll.
 */
#ifndef SLUICE_HCA_LOCK_H
#define SLUICE_HCA_LOCK_H

#include <stdbool.h>
#include <stdint.h>

enum hca_lock_mode {
	HCA_LOCK_NONE,  /* the user has promised one thread at a time */
	HCA_LOCK_CHECK, /* the same, and a second thread is turned away with a log line */
	HCA_LOCK_SPIN,  /* a second thread waits */
};

/* A spin lock that its holder may take again, as destroying a QP in the middle of a poll does. */
struct hca_lock {
	const void *holder;
	uint16_t depth;
	uint8_t mode;
};

static inline enum hca_lock_mode hca_lock_mode(bool single_threaded, bool thread_checks)
{
	if (!single_threaded)
		return HCA_LOCK_SPIN;
	return thread_checks ? HCA_LOCK_CHECK : HCA_LOCK_NONE;
}

/* False only for HCA_LOCK_CHECK, when another thread is inside. */
bool hca_lock_enter(struct hca_lock *lock);
/* For the control path, which cannot be turned away: it logs, and waits, instead. */
void hca_lock_wait(struct hca_lock *lock);
/* The same for a caller that must not wait long. False if the time ran out. */
bool hca_lock_wait_for(struct hca_lock *lock, unsigned int milliseconds);
/* Gives back its second argument, so that it can wrap the call that needed the lock. */
int hca_lock_leave(struct hca_lock *lock, int result);

#endif
