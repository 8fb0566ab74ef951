/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking received frames and handing them to their QPs. */
#ifndef SLUICE_ROCE_RECEIVE_H
#define SLUICE_ROCE_RECEIVE_H

#include "device/placement.h"
#include "device/share.h"
#include "roce/packet.h"

/*
 * Stores a packet's payload, which is the first part of the `left` bytes that its message lacks.
 * One that holds none of the message's tail is copied a little later, while the next packet's ICRC
 * is checked and so before that packet has any effect.
 */
static __rte_always_inline void roce_place(struct soft_share *share, uint8_t *to,
					   const struct roce_packet *packet, uint32_t left)
{
	if (left - packet->length < PLACEMENT_TAIL_BYTES)
		place_in_order(to, packet->payload, packet->length);
	else
		share->placing = (struct icrc_copy){ to, packet->payload, packet->length };
}

static inline void roce_finish_placing(struct soft_share *share)
{
	if (share->placing.length > 0)
		memcpy(share->placing.to, share->placing.from, share->placing.length);
	share->placing.length = 0;
}

/* Takes the mbufs. */
void roce_receive(struct soft_share *share, struct rte_mbuf **frames, unsigned int count);

#endif
