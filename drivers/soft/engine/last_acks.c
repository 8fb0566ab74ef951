/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/last_acks.h"

#include <unistd.h>

#include <rte_cycles.h>

#include "device/qp.h"

/* A port that refuses frames for 20 ms is given up, and so is a share that stays occupied. */
#define PAUSE_US 100
#define MOST_PAUSES 200

/* False if the port will not take what the link holds. */
static bool empty_link(struct soft_share *share)
{
	struct link *link = &share->link;
	uint64_t patience = share->hca->tsc_hz * MOST_PAUSES * PAUSE_US / US_PER_S;

	for (unsigned int pauses = 0; link->built > 0 || link_holds_frames(link); pauses++) {
		if (pauses > 0)
			usleep(PAUSE_US);
		share->now = rte_rdtsc();
		link_flush(link, share->now);
		if (pauses == MOST_PAUSES ||
		    (link->refused_since != 0 && share->now - link->refused_since > patience))
			return false;
	}
	return true;
}

/* An ACK may not pass the data of an earlier READ, which ends with the QP. */
static bool owes_only_an_ack(const struct responder *responder)
{
	return responder->owes_ack && responder->first_reply == responder->end_reply;
}

void soft_qp_send_last_ack(struct soft_qp *qp)
{
	struct soft_share *share = qp->queue.share;
	struct soft_sender *sender = &qp->responder.sender;

	if (!owes_only_an_ack(&qp->responder) || !empty_link(share))
		return;
	link_prepare(&share->link);
	/* A CNP may take the first turn. */
	while (link_room(&share->link) > 0 && qp->responder.owes_ack && sender->send(sender))
		;
	(void)empty_link(share);
}

static void send_last_acks_from(struct soft_sender *sender)
{
	for (; sender != NULL; sender = TAILQ_NEXT(sender, in_line)) {
		if (sender->send == responder_send)
			soft_qp_send_last_ack(
				container_of(sender, struct soft_qp, responder.sender));
	}
}

void soft_hca_send_last_acks(struct soft_hca *hca)
{
	for (unsigned int i = 0; i < hca->share_count; i++) {
		struct soft_share *share = hca->shares[i];
		unsigned int pauses = 0;

		while (pauses < MOST_PAUSES && !gate_try_visit(&share->gate)) {
			usleep(PAUSE_US);
			pauses++;
		}
		if (pauses < MOST_PAUSES) {
			send_last_acks_from(TAILQ_FIRST(&share->line));
			send_last_acks_from(TAILQ_FIRST(&share->held_back));
			(void)empty_link(share);
			gate_open(&share->gate);
		}
	}
}
