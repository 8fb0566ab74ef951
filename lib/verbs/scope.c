/* SPDX-License-Identifier: BSD-3-Clause */
#include "scope.h"

/* Control calls read, and fork() writes. */
static pthread_rwlock_t forking = PTHREAD_RWLOCK_INITIALIZER;

bool scope_forbid_fork(void)
{
	pthread_rwlock_rdlock(&forking);
	return true;
}

void scope_allow_fork(void)
{
	pthread_rwlock_unlock(&forking);
}

bool scope_may_be_open(void)
{
	DATA_SCOPE;
	return cancel_state == PTHREAD_CANCEL_DISABLE;
}

void scope_run_alone(void (*run)(void))
{
	if (pthread_rwlock_trywrlock(&forking) != 0)
		return;
	run();
	pthread_rwlock_unlock(&forking);
}

static void before_fork(void)
{
	pthread_rwlock_wrlock(&forking);
}

static void after_fork_in_child(void)
{
	forking = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(before_fork, scope_allow_fork, after_fork_in_child);
}
