/* SPDX-License-Identifier: BSD-3-Clause */
/* What keeps two threads out of one queue. The lockless variants of post and poll never touch it.
 */
#ifndef SLUICE_HCA_GUARD_H
#define SLUICE_HCA_GUARD_H

#include <stdbool.h>
#include <stdint.h>

enum guard_kind {
	GUARD_NONE,  /* the user has promised one thread at a time */
	GUARD_CHECK, /* the same, and a second thread is turned away with a log line */
	GUARD_LOCK,  /* a second thread waits */
};

/* A spin lock that its holder may take again, as destroying a QP in the middle of a poll does. */
struct guard {
	const void *holder;
	uint16_t depth;
	uint8_t kind;
};

static inline enum guard_kind hca_guard_kind(bool single_threaded, bool thread_checks)
{
	if (!single_threaded)
		return GUARD_LOCK;
	return thread_checks ? GUARD_CHECK : GUARD_NONE;
}

/* False only for GUARD_CHECK, when another thread is inside. */
bool hca_guard_enter(struct guard *guard);
/* For the control path, which cannot be turned away: it logs, and waits, instead. */
void hca_guard_wait(struct guard *guard);
/* The same for a caller that must not wait long. False if the time ran out. */
bool hca_guard_wait_for(struct guard *guard, unsigned int milliseconds);
/* Gives back its second argument, so that it can wrap the call that needed the guard. */
int hca_guard_leave(struct guard *guard, int result);

#endif
