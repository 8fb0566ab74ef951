/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending the ACKs that are owed, before a QP or its device goes. */
#include <unistd.h>

#include <rte_cycles.h>

#include "engine.h"
#include "responder.h"

/* A link that refuses frames for 20 ms is given up, and so is a share that stays occupied. */
#define PAUSE_US 100
#define MOST_PAUSES 200

/* False if the link will not take the frames that wait for it. */
static bool empty_link(struct soft_engine *engine)
{
	struct soft_share *share = &engine->share;
	const struct link_queue *link = &engine->link;
	uint64_t patience = soft_share_cycles(share, MOST_PAUSES * PAUSE_US);

	for (unsigned int pauses = 0; share->burst.built > 0 || link_holds_frames(link); pauses++) {
		if (pauses > 0)
			usleep(PAUSE_US);
		share->now = rte_rdtsc();
		engine_send(engine);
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

void engine_send_last_ack(struct soft_qp *qp)
{
	struct soft_engine *engine = engine_of(qp->queue.share);
	struct soft_sender *sender = &qp->responder.sender;

	if (!owes_only_an_ack(&qp->responder) || !empty_link(engine))
		return;
	link_prepare(&engine->link);
	/* A CNP may take the first turn. */
	while (burst_room(&engine->share.burst) > 0 && qp->responder.owes_ack &&
	       sender->send(sender))
		;
	(void)empty_link(engine);
}

static void send_last_acks_from(struct soft_sender *sender)
{
	for (; sender != NULL; sender = TAILQ_NEXT(sender, in_line)) {
		if (sender->send == responder_send)
			engine_send_last_ack(
				container_of(sender, struct soft_qp, responder.sender));
	}
}

void engine_send_last_acks(const struct soft_engines *engines)
{
	for (unsigned int i = 0; i < engines->count; i++) {
		struct soft_engine *engine = engines->each[i];
		unsigned int pauses = 0;

		while (pauses < MOST_PAUSES && !biased_lock_try_visit(&engine->lock)) {
			usleep(PAUSE_US);
			pauses++;
		}
		if (pauses < MOST_PAUSES) {
			send_last_acks_from(TAILQ_FIRST(&engine->share.line));
			send_last_acks_from(TAILQ_FIRST(&engine->share.held_back));
			for (unsigned int line = 0; line < SOFT_SORTED_LINES; line++)
				send_last_acks_from(TAILQ_FIRST(&engine->share.sorted[line]));
			(void)empty_link(engine);
			biased_lock_release(&engine->lock);
		}
	}
}
