/* SPDX-License-Identifier: BSD-3-Clause */
/* Threads that Sluice starts inside a program. */
#ifndef SLUICE_THREAD_H
#define SLUICE_THREAD_H

#include <pthread.h>

/*
 * The thread takes no signal, so that all go to the program's own. Returns 0, or a negative errno
 * and logs nothing.
 */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Lets it run on any CPU. A new thread has its maker's, and the EAL pins an lcore to one. */
void thread_unpin(pthread_t thread);

/*
 * The stack that such a thread has. The default follows "ulimit -s", which may be too small, or so
 * large that it matters under "ulimit -v" and mlockall().
 */
size_t thread_stack_bytes(void);

#endif
