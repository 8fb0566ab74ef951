/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The handler of SIGSEGV and SIGBUS. It ends an access of access.h that faults, and passes every
 * other signal on, as though it were not there.
 */
#ifndef SLUICE_SOFT_MEMORY_FAULTS_H
#define SLUICE_SOFT_MEMORY_FAULTS_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_branch_prediction.h>

/*
 * Goes in front of whichever handlers there are now, looking at most once in a millisecond. True
 * if the signals had not been taken before.
 */
bool faults_take_signals(void);
/* Puts back the handlers from before, unless the program has set others since. */
void faults_give_signals_back(void);
/* In this thread, if the signals are ours. A fault whose signal is blocked ends the process. */
void faults_unblock(void);
void faults_after_fork(void);

extern _Thread_local uint64_t faults_next_look __attribute__((tls_model("initial-exec")));
void faults_look_again(uint64_t now);

/*
 * Before a burst of accesses, with the time in TSC cycles. The program may have set a handler or
 * blocked the signals since, and nothing tells of that.
 */
static inline void faults_keep_signals(uint64_t now)
{
	if (unlikely(now >= faults_next_look))
		faults_look_again(now);
}

/* If this thread sets it, it is called before a fault is passed on, and need not return. */
extern _Thread_local void (*faults_hook)(void) __attribute__((tls_model("initial-exec")));

#endif
