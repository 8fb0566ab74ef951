/* SPDX-License-Identifier: BSD-3-Clause */
/* Picking the device's frames out of those that a program receives on its own port. */
#ifndef SLUICE_SOFT_SHARED_H
#define SLUICE_SOFT_SHARED_H

#include <stdbool.h>
#include <stdint.h>

#define SHARED_ADDRESSES 32

struct link;
struct rte_mbuf;

/*
 * The device's addresses, for threads that are outside every share and so may read while a command
 * writes. A frame that meets half an entry is misjudged, as if it had come a moment sooner or
 * later.
 */
struct shared_addresses {
	uint32_t end; /* none from here on has ever been in use */
	struct shared_address {
		uint64_t gid[2]; /* zeros if it is not in use */
		uint16_t vlan;   /* 0 for no tag */
	} entries[SHARED_ADDRESSES];
};

void shared_set_address(struct shared_addresses *addresses, unsigned int index,
			const uint8_t gid[16], uint16_t vlan);
/* For any thread. Returns how many frames are left. */
uint16_t shared_take(struct link *link, struct rte_mbuf **frames, uint16_t count,
		     bool copies_neighbours);

#endif
