/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Makes one region's writes persistent. A sync can take seconds, so no share runs one. The program
 * may lend a thread, and else one of ours takes over. Requests that come during a sync share the
 * next.
 */
#ifndef SLUICE_SOFT_SYNCER_H
#define SLUICE_SOFT_SYNCER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct syncer;

enum sync_state { SYNC_PENDING, SYNC_DONE, SYNC_FAILED };

/* NULL, with the reason in *obstacle, if the memory cannot persist. A shortage is left in errno. */
struct syncer *syncer_create(void *address, size_t length, const char **obstacle);
/* Does not wait for a disk. Takes NULL. */
void syncer_destroy(struct syncer *syncer);

/* Keeps it past syncer_destroy(), for one call of either of the two below, which lets it go. */
void syncer_hold(struct syncer *syncer);
/* Runs one sync, if one is wanted in time. */
bool syncer_serve(struct syncer *syncer, int timeout_ms);
int syncer_start_thread(struct syncer *syncer);

/* Returns a ticket, and says whether the request joined a sync that was already wanted. */
uint64_t syncer_request(struct syncer *syncer, size_t offset, size_t length, bool *shared);
enum sync_state syncer_state(struct syncer *syncer, uint64_t ticket);

#endif
