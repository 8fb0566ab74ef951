/* SPDX-License-Identifier: BSD-3-Clause */
/* Sorting requests by their PSN: expected, too early, or seen before. */
#include "device/qp.h"

void responder_start(struct responder *responder, uint32_t first_psn, uint8_t max_replies)
{
	*responder = (struct responder){ .sender = responder->sender,
					 .sync_timer = responder->sync_timer,
					 .expected_psn = first_psn,
					 .max_replies = max_replies };
}

static inline void owe_ack(struct soft_qp *qp, uint8_t syndrome)
{
	struct responder *responder = &qp->responder;

	/* A sequence NAK that has not left yet acknowledges as much, and asks for the rest. */
	if (!responder->owes_ack || syndrome != ROCE_ACK ||
	    responder->ack_syndrome != ROCE_NAK_SEQUENCE)
		responder->ack_syndrome = syndrome;
	responder->owes_ack = true;
	soft_share_wake_first(qp->queue.share, &responder->sender);
}

/* One NAK for a gap, and another if the PSNs start over: then the missing packet was lost again. */
static void handle_early(struct soft_qp *qp, uint32_t ahead, const struct roce_packet *packet)
{
	struct responder *responder = &qp->responder;

	soft_qp_counters(qp)->out_of_sequence++;
	if (!responder->has_nakked ||
	    ahead < roce_psn_distance(responder->expected_psn, responder->gap_psn))
		owe_ack(qp, ROCE_NAK_SEQUENCE);
	responder->has_nakked = true;
	responder->gap_psn = packet->psn;
}

static void handle_duplicate(struct soft_qp *qp, const struct roce_packet *packet)
{
	soft_qp_counters(qp)->duplicate_request++;
	if (unlikely(qp->responder.syncs > 0))
		responder_ask_for_patience(qp, packet);
	if (packet->traits != 0 && !(packet->traits & ROCE_HAS_PAYLOAD))
		responder_repeat(qp, packet);
	else if (packet->ack_requested && !qp->responder.owes_ack)
		owe_ack(qp, ROCE_ACK);
}

void responder_refuse(struct soft_qp *qp, uint8_t syndrome)
{
	struct responder *responder = &qp->responder;

	if ((syndrome & ROCE_SYNDROME_KIND_MASK) == ROCE_SYNDROME_KIND_RNR)
		soft_qp_counters(qp)->out_of_buffer++;
	else if (syndrome != ROCE_NAK_SEQUENCE)
		responder->failing = true;
	responder->has_nakked = true;
	responder->gap_psn = responder->expected_psn;
	owe_ack(qp, syndrome);
}

void responder_receive(struct soft_qp *qp, const struct roce_packet *packet)
{
	struct responder *responder = &qp->responder;
	uint32_t ahead = roce_psn_distance(responder->expected_psn, packet->psn);

	if (unlikely(responder->failing)) {
		soft_qp_counters(qp)->drop_qp_state++;
		/* The NAK leaves after the sync, and the requester has to last until then. */
		if (responder->syncs > 0 && ahead >= ROCE_PSN_HALF)
			responder_ask_for_patience(qp, packet);
		return;
	}
	if (unlikely(ahead != 0)) {
		if (ahead < ROCE_PSN_HALF)
			handle_early(qp, ahead, packet);
		else
			handle_duplicate(qp, packet);
		return;
	}
	uint8_t syndrome = responder_execute(qp, packet);

	if (unlikely(syndrome != ROCE_ACK)) {
		responder_refuse(qp, syndrome);
		return;
	}
	responder->has_nakked = false;
	/* The gap has closed, so a NAK that has not left would ask for what was never sent. */
	if (unlikely(packet->psn == responder->gap_psn))
		responder->ack_syndrome = ROCE_ACK;
	if (!(packet->traits & ROCE_HAS_PAYLOAD))
		responder->owes_ack &=
			responder->ack_syndrome == ROCE_NAK_SEQUENCE; /* the reply acks */
	else if (packet->ack_requested || responder->owes_ack)
		owe_ack(qp, ROCE_ACK);
}
