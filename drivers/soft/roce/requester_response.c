/* SPDX-License-Identifier: BSD-3-Clause */
/* What the requester does with ACKs, NAKs and returned data. */
#include "device/inline_receive.h"
#include "roce/flush_icrc.h"
#include "roce/receive.h"

#define UNLIMITED_RNR_RETRIES 7

static void wake(struct soft_qp *qp)
{
	soft_share_wake(qp->queue.share, &qp->queue.sender);
}

/* Everything before `psn` is done, and its flights have been completed. */
static void note_progress(struct soft_qp *qp, uint32_t psn)
{
	struct requester *requester = &qp->requester;

	if (unlikely(qp->state != HW_QP_RTS))
		return;
	if (unlikely(requester->wary_until != 0))
		requester_adapt(qp, psn);
	requester->unacked_psn = psn;
	if (unlikely(requester->waited != 0))
		requester_reset_timeout(qp);
	requester->rnr_retries_left = requester->rnr_retries;
	requester->recovering = false;
	requester->waiting_out_rnr = false;
	/* While it was sending again, it has not looked for new work. */
	if (unlikely(psn_is_before(requester->next_psn, psn)))
		wake(qp);
	if (!psn_is_before(psn, requester->next_psn)) {
		requester->next_psn = psn;
		requester->current = requester->oldest;
		timer_stop(&qp->timer);
	} else {
		requester_restart_timer(qp);
	}
	if (requester->current != requester->end || qp->sq.started != qp->sq.posted)
		wake(qp);
}

static void complete_oldest(struct soft_qp *qp, uint32_t length)
{
	const struct flight *flight = requester_flight(&qp->requester, qp->requester.oldest++);

	qp->requester.reads -= flight->wants_data;
	soft_sq_complete(qp, flight->opcode, flight->flags, flight->blocks, length);
}

/* The responder has executed all before `end`. False if some of that lacks its data. */
static inline bool acknowledge_before(struct soft_qp *qp, uint32_t end)
{
	struct requester *requester = &qp->requester;
	uint32_t reached = requester->unacked_psn;

	while (reached != end && likely(qp->state == HW_QP_RTS)) {
		const struct flight *flight = requester_flight(requester, requester->oldest);

		if (flight->wants_data)
			break;
		if (psn_is_before(end, flight->end_psn)) {
			reached = end;
			break;
		}
		reached = flight->end_psn;
		complete_oldest(qp, 0);
	}
	if (reached != requester->unacked_psn)
		note_progress(qp, reached);
	return reached == end;
}

/*
 * A response overtook data that is still owed. Those that follow will too, so go back only once,
 * unless their PSNs start over, which shows that the data was lost again.
 */
static void handle_gap(struct soft_qp *qp, uint32_t psn)
{
	struct requester *requester = &qp->requester;
	bool is_news = !requester->recovering || psn_is_before(psn, requester->gap_psn);

	requester->gap_psn = psn;
	if (is_news && !requester->waiting_out_rnr) {
		soft_qp_counters(qp)->implied_nak_seq_err++;
		requester_resend_all(qp);
	}
}

static void handle_rnr(struct soft_qp *qp, uint8_t timer_code)
{
	struct requester *requester = &qp->requester;
	struct soft_share *share = qp->queue.share;

	if (requester->waiting_out_rnr)
		return;
	soft_qp_counters(qp)->rnr_nak_retry_err++;
	if (requester->rnr_retries_left == 0) {
		soft_qp_fail_send(qp, HW_SYNDROME_RNR_RETRY_EXCEEDED);
		return;
	}
	requester->rnr_retries_left -= requester->rnr_retries != UNLIMITED_RNR_RETRIES;
	requester_reset_timeout(qp); /* the peer is alive */
	flush_icrc_note_answer(qp);
	requester->waiting_out_rnr = true;
	requester_go_back(qp);
	timer_start(&share->timers, &qp->timer,
		    share->now + qp->hca->tsc_hz * roce_rnr_microseconds(timer_code) / 1000000);
}

/* Only timeouts use up retries. A NAK leaves the timer running, so endless NAKs end as well. */
static void handle_nak(struct soft_qp *qp, uint8_t syndrome)
{
	switch (syndrome) {
	case ROCE_NAK_SEQUENCE:
		if (qp->requester.waiting_out_rnr ||
		    qp->requester.unacked_psn == qp->requester.sent_psn)
			return;
		soft_qp_counters(qp)->packet_seq_err++;
		requester_repair(qp);
		return;
	case ROCE_NAK_INVALID_REQUEST:
		soft_qp_fail_send(qp, HW_SYNDROME_REMOTE_INVALID_REQUEST);
		return;
	case ROCE_NAK_ACCESS:
		soft_qp_fail_send(qp, HW_SYNDROME_REMOTE_ACCESS);
		return;
	case ROCE_NAK_OPERATION:
		soft_qp_fail_send(qp, HW_SYNDROME_REMOTE_OPERATION);
		return;
	default:
		if ((syndrome & ROCE_SYNDROME_KIND_MASK) == ROCE_SYNDROME_KIND_RNR)
			handle_rnr(qp, syndrome & ~ROCE_SYNDROME_KIND_MASK);
		else
			soft_qp_fail_send(qp, HW_SYNDROME_BAD_RESPONSE);
	}
}

static enum hw_cqe_syndrome store_atomic_result(struct soft_qp *qp, const struct soft_work *work,
						const struct roce_packet *packet)
{
	if (!(work->traits & ROCE_IS_ATOMIC) || packet->length != 0)
		return HW_SYNDROME_BAD_RESPONSE;
	uint64_t old = soft_atomic_result(qp, packet);

	return soft_buffers_scatter(qp->hca, &work->buffers, 0, &old, sizeof(old));
}

/* FIRST or MIDDLE does not matter: responders differ on how a repeated READ begins. */
static enum hw_cqe_syndrome store_read_data(struct soft_qp *qp, const struct soft_work *work,
					    uint32_t offset, const struct roce_packet *packet)
{
	uint32_t left = work->traits & ROCE_IS_READ ? work->length - offset : 0;

	/* FLUSH and ATOMIC WRITE are answered like a READ of nothing. */
	if ((work->traits & (ROCE_HAS_PAYLOAD | ROCE_IS_ATOMIC)) ||
	    packet->length != RTE_MIN(left, 1U << qp->mtu_shift) ||
	    (packet->length == left) != !!(packet->traits & ROCE_ENDS))
		return HW_SYNDROME_BAD_RESPONSE;
	if (unlikely(work->whole.bytes == NULL || left == 0))
		return soft_buffers_scatter(qp->hca, &work->buffers, offset, packet->payload,
					    packet->length);
	struct soft_piece to = { work->whole.bytes + offset, work->whole.region };

	return roce_place(qp, to, packet, left) ? HW_SYNDROME_NONE : HW_SYNDROME_LOCAL_PROTECTION;
}

/* The packet has unacked_psn. */
static void handle_data(struct soft_qp *qp, const struct roce_packet *packet)
{
	struct requester *requester = &qp->requester;
	struct flight *flight = requester_flight(requester, requester->oldest);
	uint32_t offset = (requester->unacked_psn - flight->first_psn) << qp->mtu_shift;
	struct soft_work work;
	enum hw_cqe_syndrome syndrome = requester_reread(qp, flight, &work);

	if (likely(syndrome == HW_SYNDROME_NONE) &&
	    soft_may_inline(work.length, qp->sq.inline_bytes) &&
	    soft_inline_reply(qp, &work, packet))
		flight->flags &= ~HW_WQE_SIGNALED; /* it has had its CQE */
	else if (likely(syndrome == HW_SYNDROME_NONE))
		syndrome = packet->traits & ROCE_IS_ATOMIC
				   ? store_atomic_result(qp, &work, packet)
				   : store_read_data(qp, &work, offset, packet);
	if (unlikely(syndrome != HW_SYNDROME_NONE)) {
		soft_qp_fail_send(qp, syndrome);
		return;
	}
	if (unlikely(work.traits & ROCE_IS_FLUSH))
		flush_icrc_note_answer(qp);
	if (requester->unacked_psn + 1 == flight->end_psn)
		complete_oldest(qp, work.length);
	note_progress(qp, requester->unacked_psn + 1);
}

void requester_receive(struct soft_qp *qp, const struct roce_packet *packet)
{
	struct requester *requester = &qp->requester;
	uint8_t syndrome = packet->traits & ROCE_HAS_AETH ? packet->headers[0] : ROCE_ACK;
	bool is_nak = (syndrome & ROCE_SYNDROME_KIND_MASK) != ROCE_SYNDROME_KIND_ACK;
	bool has_data = packet->traits & (ROCE_IS_READ | ROCE_IS_ATOMIC);
	uint32_t psn =
		requester->unacked_psn + roce_psn_distance(requester->unacked_psn, packet->psn);

	/* A sequence NAK names the PSN that is wanted, which can be the next that we have to send.
	 */
	if (!psn_is_before(psn, requester->sent_psn + (syndrome == ROCE_NAK_SEQUENCE))) {
		soft_qp_counters(qp)->drop_stale_response++;
		return;
	}
	bool in_order = acknowledge_before(qp, is_nak || has_data ? psn : psn + 1);

	if (unlikely(qp->state != HW_QP_RTS))
		return;
	if (unlikely(!in_order))
		handle_gap(qp, psn);
	else if (unlikely(is_nak))
		handle_nak(qp, syndrome);
	else if (has_data)
		handle_data(qp, packet);
}
