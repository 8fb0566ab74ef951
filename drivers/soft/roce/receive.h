/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking received frames and handing them to their QPs. */
#ifndef SLUICE_ROCE_RECEIVE_H
#define SLUICE_ROCE_RECEIVE_H

#include "device/placement.h"
#include "device/qp.h"
#include "roce/packet.h"

/*
 * Stores a packet's payload, which is the first part of the `left` bytes that its message lacks.
 * One that holds none of the message's tail is copied a little later, while the next packet's ICRC
 * is checked and so before that packet has any effect. If that fails, so does the message then.
 */
static __rte_always_inline bool roce_place(struct soft_qp *qp, struct soft_piece to,
					   const struct roce_packet *packet, uint32_t left)
{
	struct soft_share *share = qp->queue.share;

	if (left - packet->length < PLACEMENT_TAIL_BYTES)
		return soft_piece_place(to, packet->payload, packet->length);
	share->placing = (struct icrc_copy){ to.bytes, packet->payload, packet->length };
	share->placing_region = to.region;
	share->placing_qp = qp;
	share->is_placing_reply = packet->traits & ROCE_IS_RESPONSE;
	return true;
}

/* Makes the copy that waits, if there is one. False if that has failed its message. */
bool roce_finish_placing(struct soft_share *share);

/* Takes the mbufs. */
void roce_receive(struct soft_share *share, struct rte_mbuf **frames, unsigned int count);

#endif
