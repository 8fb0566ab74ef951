/* SPDX-License-Identifier: BSD-3-Clause */
/* What a device that lives in this process offers besides a card's interface. */
#ifndef SLUICE_HOSTED_H
#define SLUICE_HOSTED_H

#include <stdbool.h>
#include <stdint.h>

#include "peer.h"

struct pollfd;
struct rte_mbuf;

/* Each call takes the context of a share's UAR. sluice_sleep.h and sluice_port.h describe them. */
struct hosted {
	const char *local_folder; /* or NULL */
	/* These six are NULL if the device runs by itself. */
	int (*sleep_begin)(void *share, uint64_t *timeout_ns);
	void (*sleep_end)(void *share);
	void (*wake)(void *share);
	uint64_t (*rounds)(const void *share);
	int (*standby_run)(void *share, struct pollfd *fds, unsigned int count, uint64_t timeout_ns,
			   bool eager);
	int (*standby_stop)(void *share);
	/* For the region with this key, which persists. sluice_memory.h describes them. */
	int (*serve_sync)(void *share, uint32_t key, int timeout_ms);
	int (*start_sync_thread)(void *share, uint32_t key);
	/* From any thread, at the cost of a few system calls. NULL on a card. */
	enum peer_state (*peer_state)(void *share, const uint8_t mac[6]);
	/* The same. A number that changes when another device takes that MAC, or 0 if unknown. */
	uint64_t (*peer_life)(void *share, const uint8_t mac[6]);
	/* NULL without a shared port. */
	uint16_t (*take)(void *share, struct rte_mbuf **frames, uint16_t count,
			 bool copies_neighbours);
};

/* Stops every standby thread and sends the ACKs that are owed, because DPDK is about to end. */
void hosted_finish_devices(void);

#endif
