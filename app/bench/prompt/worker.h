/* SPDX-License-Identifier: BSD-3-Clause */
/* The prompt's hold on the child that runs a test. */
#ifndef BENCH_WORKER_H
#define BENCH_WORKER_H

#include <sys/types.h>

#include "../monitor.h"
#include "../options.h"

enum worker_line { WORKER_RESULTS, WORKER_ERRORS, WORKER_MONITOR, WORKER_LINES };

struct worker {
	pid_t process; /* 0 when there is none */
	int lines[WORKER_LINES];
	bool is_endless;
	bool is_client; /* so it can end a measurement early, and still give the result */
	bool measuring;
	bool has_measured;
	bool stopping;
	bool failed; /* until worker_take_failure() */
	bool answered[VIEWS];
	char views[VIEWS][VIEW_BYTES];
	bool line_in_use; /* the terminal's last line must be cleared before any output */
};

int worker_start(struct worker *worker, const struct options *options);
/* Passes its output on, for this long at most. True if the file, which may be -1, can be read. */
bool worker_tend(struct worker *worker, int file, double seconds);
/* The text of a view: fresh while it measures, and after that the last. NULL on a failure. */
const char *worker_view(struct worker *worker, enum topic view);
void worker_stop(struct worker *worker);
/* Fails, once, if the last test did. */
int worker_take_failure(struct worker *worker);

#endif
