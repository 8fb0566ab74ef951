/* SPDX-License-Identifier: BSD-3-Clause */
/* Standing by: running each share of a device while the program's polls do not. */
#ifndef SLUICE_SOFT_STANDBY_H
#define SLUICE_SOFT_STANDBY_H

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#include "engine.h"

#define STANDBY_MAX_FDS 16

/* What the standby knows of one share. Times are in nanoseconds of the monotonic clock. */
struct standby_watch {
	struct soft_engine *engine;
	uint64_t due; /* the next look */
	uint64_t nap;
	uint64_t polls; /* as of the last look */
	uint64_t looked_at;
	uint64_t polled_at;
	uint64_t worked_at;
	unsigned int unpolled_naps;
	unsigned int refusals; /* looks in a row that found someone inside */
	bool sleeps;           /* on the share's descriptor, and not just by the clock */
	bool is_woken;
	bool is_busy;
};

struct standby {
	int kick_fd; /* an eventfd that ends a wait */
	uintptr_t thread;
	bool is_eager;
	bool has_skipped_looks;
	unsigned int count;
	struct standby_watch watches[SOFT_MAX_SHARES];
};

int standby_init(struct standby *standby, const struct soft_engines *engines);
void standby_release(struct standby *standby);

/*
 * A thread stands by with these two in turn. The first waits until a share needs a look, one of
 * `fds` is ready or the time is up. It returns how many are ready, or -EINTR.
 */
int standby_wait(struct standby *standby, struct pollfd *fds, unsigned int count,
		 uint64_t timeout_ns, bool eager);
void standby_look(struct standby *standby);

#endif
