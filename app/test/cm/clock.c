/* SPDX-License-Identifier: BSD-3-Clause */
/* The library takes this program's clock in place of libc's, so minutes can pass at once. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "node.h"

static uint64_t skipped_ms;

int clock_gettime(clockid_t clock, struct timespec *now)
{
	int result = (int)syscall(SYS_clock_gettime, clock, now);

	if (result != 0 || clock != CLOCK_MONOTONIC)
		return result;
	uint64_t ns = now->tv_nsec + __atomic_load_n(&skipped_ms, __ATOMIC_RELAXED) * 1000000;

	now->tv_sec += (time_t)(ns / 1000000000);
	now->tv_nsec = (long)(ns % 1000000000);
	return 0;
}

void nodes_skip(unsigned int milliseconds)
{
	enum { STEP_MS = 125 };

	for (unsigned int passed = 0; passed < milliseconds; passed += STEP_MS) {
		__atomic_fetch_add(&skipped_ms, STEP_MS, __ATOMIC_RELAXED);
		nodes_idle(0);
	}
}
