/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiving end of a stream of messages: counting them, checking them, and posting receives. */
#ifndef BENCH_ARRIVALS_H
#define BENCH_ARRIVALS_H

#include "session.h"

/* Gives the receives that are owed back to the queue. */
int lane_replenish(struct session *session, struct lane *lane);
/* Takes receive completions, and gives each receive back. */
int arrivals_take(struct session *session, const struct sluice_completion *completions, int count);
/* Polls for them, and returns how many it took. */
int arrivals_poll(struct session *session);
/* On an unreliable transport: takes what is still on its way of so many messages. */
int arrivals_await_stragglers(struct session *session, uint64_t messages);
uint64_t arrivals_total(const struct session *session);

#endif
