/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Requests that came before their turn, kept so that one lost packet costs one packet. To the
 * requester it is as if they had been slow on the way, so any peer can be served so.
 */
#ifndef SLUICE_ROCE_EARLY_H
#define SLUICE_ROCE_EARLY_H

#include <rte_mbuf.h>

#include "device/timer.h"
#include "roce/packet.h"

#define EARLY_PACKETS_PER_SHARE 512u

struct soft_qp;

struct early_packet {
	struct early_packet *next;
	struct rte_mbuf *mbuf;
	struct roce_packet packet;
};

/* A share's places for them. All zeros is an empty one. */
struct early_pool {
	struct early_packet *free;
	uint32_t touched;
	struct early_packet places[EARLY_PACKETS_PER_SHARE];
};

/* A QP's, in the order of their PSNs. */
struct early_list {
	struct early_packet *first;
	struct early_packet *last;
	struct timer expiry; /* while there are none, it times the reminders */
};

/* Takes a reference to the mbuf, if the packet is worth keeping and there is a place for it. */
void early_keep(struct soft_qp *qp, const struct roce_packet *packet, struct rte_mbuf *mbuf);
/* The packet with the responder's expected PSN, or NULL. It lasts until the next call. */
const struct roce_packet *early_next(struct soft_qp *qp);
void early_drop_all(struct soft_qp *qp);
/*
 * For when a requester is sending a long message again, and an ACK may overtake it. Soft-RoCE then
 * counts the message as acknowledged without completing it, and stops its timer. Only another ACK
 * frees it, so the latest is sent again a few times, in case the one that it asks for is lost.
 */
void early_plan_reminders(struct soft_qp *qp);

#endif
