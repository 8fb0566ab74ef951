/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a link's back end does for one share. `end` is that share's own state. Between open() and
 * close(), only the thread inside the share makes these calls, but for those on peers.
 */
#ifndef SLUICE_SOFT_BACKEND_H
#define SLUICE_SOFT_BACKEND_H

#include <stdbool.h>
#include <stdint.h>

#include "peer.h"

#define BACKEND_BURST 32

struct alarm;
struct port;
struct rte_ether_addr;
struct rte_mbuf;
struct soft_counters;

struct backend_ops {
	/* Sets *end even if it fails, and close() takes NULL. */
	int (*open)(const struct port *port, unsigned int share, struct alarm *alarm,
		    struct soft_counters *counters, void **end);
	void (*close)(void *end);

	/* Returns how many frames it took. It frees those, and counts any that it drops. */
	unsigned int (*send)(void *end, struct rte_mbuf **frames, unsigned int count);
	unsigned int (*receive)(void *end, struct rte_mbuf *frames[BACKEND_BURST]);
	/* Any thread may ask. A peer is dead only once this share has all that it sent. */
	enum peer_state (*peer_state)(void *end, const struct rte_ether_addr *mac);
	/* As in struct hosted. May be NULL. */
	uint64_t (*peer_life)(void *end, const struct rte_ether_addr *mac);

	/*
	 * To sleep, set the alarm, call ask_for_wake_ups(), look at has_work(), and then wait for
	 * sleep_fd(), which the alarm makes readable too. Asking fences every waker, and returns
	 * false if a wake-up may be missed all the same.
	 */
	bool (*ask_for_wake_ups)(void *end);
	bool (*has_work)(void *end);
	int (*sleep_fd)(const void *end);
};

#endif
