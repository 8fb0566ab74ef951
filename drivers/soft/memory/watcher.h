/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Hearing from the kernel when mappings go, through a userfaultfd. No page is ever protected, so
 * only the events of munmap(), mremap(), brk() and MAP_FIXED come. Each of those calls waits until
 * its event has been read, which a thread does while it holds all accesses back.
 *
 * The caller lets one thread at a time start and stop it. Errors are negative, and are not logged.
 */
#ifndef SLUICE_SOFT_WATCHER_H
#define SLUICE_SOFT_WATCHER_H

#include <stdbool.h>
#include <stdint.h>

int watcher_start(void);
bool watcher_is_running(void);
void watcher_stop(void);
/* In the child of a fork(), which has neither the thread nor watched mappings. */
void watcher_after_fork(void);

/* Give it whole mappings: a part would be split off, and there is a limit to their number. */
int watcher_add(uintptr_t start, uintptr_t end);
/*
 * Waits until every unmapping that has begun is in the spans. Another thread may have unmapped the
 * very addresses that ours has been given since, and its event must not count against the new ones.
 */
int watcher_catch_up(void);

#endif
