/* SPDX-License-Identifier: BSD-3-Clause */
/* Deadlines for waits on the control path. */
#ifndef SLUICE_DEADLINE_H
#define SLUICE_DEADLINE_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

static inline uint64_t deadline_in(uint64_t milliseconds)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000 + milliseconds;
}

/* For a public call's timeout, which is negative for no limit. */
static inline uint64_t deadline_of(int timeout_ms)
{
	return timeout_ms < 0 ? UINT64_MAX : deadline_in(timeout_ms);
}

static inline bool deadline_passed(uint64_t deadline)
{
	return deadline_in(0) > deadline;
}

#endif
