/* SPDX-License-Identifier: BSD-3-Clause */
/* Sorting requests by their PSN: expected, too early, or seen before. */
#include "device/qp.h"
#include "roce/receive.h"

void responder_start(struct responder *responder, uint32_t first_psn, uint8_t max_replies)
{
	*responder = (struct responder){ .sender = responder->sender,
					 .sync_timer = responder->sync_timer,
					 .expected_psn = first_psn,
					 .replied_psn = first_psn,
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

void responder_remind(struct soft_qp *qp)
{
	const struct responder *responder = &qp->responder;

	/* Soft-RoCE would take an ACK with the PSN of a READ or an atomic for its lost data. */
	if (soft_qp_is_receiving(qp) && !responder->has_nakked && !responder->owes_ack &&
	    responder->expected_psn != responder->replied_psn)
		owe_ack(qp, ROCE_ACK);
}

static void note_resent(struct soft_qp *qp, const struct roce_packet *packet)
{
	if ((packet->traits & (ROCE_HAS_PAYLOAD | ROCE_ENDS)) == ROCE_HAS_PAYLOAD)
		early_plan_reminders(qp);
}

/* One NAK for a gap, and another if the PSNs start over: then the missing packet was lost again. */
static void handle_early(struct soft_qp *qp, uint32_t ahead, const struct roce_packet *packet,
			 struct rte_mbuf *mbuf)
{
	struct responder *responder = &qp->responder;

	soft_qp_counters(qp)->out_of_sequence++;
	if (!responder->has_nakked ||
	    ahead <= roce_psn_distance(responder->expected_psn, responder->gap_psn))
		owe_ack(qp, ROCE_NAK_SEQUENCE);
	responder->has_nakked = true;
	responder->gap_psn = packet->psn;
	/* After a refusal the requester sends everything again. */
	if (mbuf != NULL && qp->hca->has_extensions && responder->ack_syndrome == ROCE_NAK_SEQUENCE)
		early_keep(qp, packet, mbuf);
}

static void handle_duplicate(struct soft_qp *qp, const struct roce_packet *packet)
{
	soft_qp_counters(qp)->duplicate_request++;
	note_resent(qp, packet);
	if (unlikely(qp->responder.syncs > 0))
		responder_ask_for_patience(qp, packet);
	if (packet->traits != 0 && !(packet->traits & ROCE_HAS_PAYLOAD))
		responder_repeat(qp, packet);
	else if (packet->ack_requested && !qp->responder.owes_ack)
		owe_ack(qp, ROCE_ACK);
}

static void handle_while_failing(struct soft_qp *qp, uint32_t ahead,
				 const struct roce_packet *packet)
{
	soft_qp_counters(qp)->drop_qp_state++;
	/* The NAK leaves after the sync, and the requester has to last until then. */
	if (qp->responder.syncs > 0 && ahead >= ROCE_PSN_HALF)
		responder_ask_for_patience(qp, packet);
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
	early_drop_all(qp);
	owe_ack(qp, syndrome);
}

/* False if it is refused. */
static inline bool take_expected(struct soft_qp *qp, const struct roce_packet *packet)
{
	struct responder *responder = &qp->responder;
	uint8_t syndrome = responder_execute(qp, packet);

	if (unlikely(syndrome != ROCE_ACK)) {
		responder_refuse(qp, syndrome);
		return false;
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
	return true;
}

/* Executes the kept packets whose turn has come, and names the next gap if there is one. */
static __rte_noinline void catch_up(struct soft_qp *qp, const struct roce_packet *resent)
{
	struct responder *responder = &qp->responder;
	const struct roce_packet *packet = early_next(qp);

	if (packet == NULL || !roce_finish_placing(qp->queue.share))
		return;
	for (; packet != NULL; packet = early_next(qp)) {
		if (!soft_qp_is_receiving(qp) || !take_expected(qp, packet) ||
		    !roce_finish_placing(qp->queue.share))
			return;
	}
	responder->has_nakked = responder->early.first != NULL;
	if (responder->has_nakked)
		responder->gap_psn = responder->early.last->packet.psn;
	owe_ack(qp, responder->has_nakked ? ROCE_NAK_SEQUENCE : ROCE_ACK);
	note_resent(qp, resent);
}

void responder_receive(struct soft_qp *qp, const struct roce_packet *packet, struct rte_mbuf *mbuf)
{
	struct responder *responder = &qp->responder;
	uint32_t ahead = roce_psn_distance(responder->expected_psn, packet->psn);

	if (unlikely(responder->failing))
		handle_while_failing(qp, ahead, packet);
	else if (unlikely(ahead >= ROCE_PSN_HALF))
		handle_duplicate(qp, packet);
	else if (unlikely(ahead != 0))
		handle_early(qp, ahead, packet, mbuf);
	else if (take_expected(qp, packet) && unlikely(responder->early.first != NULL))
		catch_up(qp, packet);
}
