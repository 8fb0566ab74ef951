/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * In the kernel a call is whole: neither pthread_cancel() nor fork() can come in its middle. Here
 * each call opens a scope, which lasts to the end of its block. Scopes may nest.
 */
#ifndef SLUICE_VERBS_SCOPE_H
#define SLUICE_VERBS_SCOPE_H

#include <pthread.h>
#include <stdbool.h>

/* This thread is not cancelled, though it makes a system call to wake a peer. */
#define DATA_SCOPE \
	__attribute__((cleanup(scope_allow_cancel), unused)) int cancel_state = \
		scope_forbid_cancel()
/* Nor does any thread fork, so that no child gets DPDK's heap or lists half changed. */
#define CONTROL_SCOPE \
	DATA_SCOPE; \
	__attribute__((cleanup(scope_end_control), unused)) bool in_control = scope_forbid_fork()

static inline int scope_forbid_cancel(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

static inline void scope_allow_cancel(const int *state)
{
	pthread_setcancelstate(*state, NULL);
}

/* Returns true. A control call that waits for the program lets it fork meanwhile. */
bool scope_forbid_fork(void);
void scope_allow_fork(void);

static inline void scope_end_control(const bool *in_control)
{
	if (*in_control)
		scope_allow_fork();
}

/* False only if this thread is in no scope. */
bool scope_may_be_open(void);
/* Runs the function, unless some thread is in a control scope, and keeps all out meanwhile. */
void scope_run_alone(void (*run)(void));

#endif
