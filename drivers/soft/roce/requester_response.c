/* SPDX-License-Identifier: BSD-3-Clause */
/* What the requester does with ACKs, NAKs and returned data (IBTA 9.7.6.1). */
#include "flush_icrc.h"
#include "inline_receive.h"
#include "requester.h"

#define UNLIMITED_RNR_RETRIES 7

static void wake(struct soft_qp *qp)
{
	soft_share_wake(qp->queue.share, &qp->queue.sender);
}

/* Everything before `psn` is done, and its requests have been completed. */
static void note_progress(struct soft_qp *qp, uint32_t psn)
{
	struct requester *requester = &qp->requester;

	if (unlikely(qp->queue.state != HW_QP_RTS))
		return;
	if (unlikely(requester->lossy_until != 0))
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
		timer_stop(&qp->queue.timer);
	} else {
		requester_restart_timer(qp);
	}
	if (requester->current != requester->end || qp->queue.sq.started != qp->queue.sq.posted)
		wake(qp);
}

static void complete_oldest(struct soft_qp *qp, uint32_t length)
{
	const struct outstanding *request =
		requester_outstanding(&qp->requester, qp->requester.oldest++);

	qp->requester.reads -= request->wants_data;
	soft_sq_complete(&qp->queue, request->opcode, request->flags, request->blocks, length);
}

/* The responder has executed all before `end`. False if some of that lacks its data. */
static inline bool acknowledge_before(struct soft_qp *qp, uint32_t end)
{
	struct requester *requester = &qp->requester;
	uint32_t reached = requester->unacked_psn;

	while (reached != end && likely(qp->queue.state == HW_QP_RTS)) {
		const struct outstanding *request =
			requester_outstanding(requester, requester->oldest);

		if (request->wants_data)
			break;
		if (psn_is_before(end, request->end_psn)) {
			reached = end;
			break;
		}
		reached = request->end_psn;
		complete_oldest(qp, 0);
	}
	if (reached != requester->unacked_psn)
		note_progress(qp, reached);
	return reached == end;
}

/*
 * A response overtook data that is still owed, which implies a NAK. Those that follow will too, so
 * go back only once, unless their PSNs start over, which shows that the data was lost again.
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
	soft_share_start_timer(qp->queue.share, &qp->queue.timer,
			       roce_rnr_microseconds(timer_code));
}

/*
 * The NAK codes of IBTA 9.7.5.2.
 * Only timeouts use up retries. A NAK leaves the timer running, so endless NAKs end as well.
 */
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

/* The old value in an atomic's reply, in the byte order that the driver has asked for. */
static uint64_t atomic_result(const struct soft_qp *qp, const struct roce_packet *packet)
{
	uint64_t old;

	memcpy(&old, packet->headers + ROCE_AETH_BYTES, sizeof(old));
	return qp->roce->port->atomic_results_in_host_order ? rte_be_to_cpu_64(old) : old;
}

static enum hw_cqe_syndrome store_atomic_result(struct soft_qp *qp, const struct roce_wqe *wqe,
						const struct roce_packet *packet)
{
	if (!(wqe->traits & ROCE_IS_ATOMIC) || packet->length != 0)
		return HW_SYNDROME_BAD_RESPONSE;
	uint64_t old = atomic_result(qp, packet);

	return soft_buffers_scatter(soft_qp_keys(qp), &wqe->buffers, 0, &old, sizeof(old));
}

/* FIRST or MIDDLE does not matter: responders differ on how a repeated READ begins. */
static enum hw_cqe_syndrome store_read_data(struct soft_qp *qp, const struct roce_wqe *wqe,
					    uint32_t offset, const struct roce_packet *packet)
{
	uint32_t left = wqe->traits & ROCE_IS_READ ? wqe->length - offset : 0;

	/* FLUSH and ATOMIC WRITE are answered like a READ of nothing. */
	if ((wqe->traits & (ROCE_HAS_PAYLOAD | ROCE_IS_ATOMIC)) ||
	    packet->length != RTE_MIN(left, 1U << qp->mtu_shift) ||
	    (packet->length == left) != !!(packet->traits & ROCE_ENDS))
		return HW_SYNDROME_BAD_RESPONSE;
	if (unlikely(wqe->whole.bytes == NULL || left == 0))
		return soft_buffers_scatter(soft_qp_keys(qp), &wqe->buffers, offset,
					    packet->payload, packet->length);
	struct soft_piece to = { wqe->whole.bytes + offset, wqe->whole.region };

	return roce_place(qp, to, packet, left) ? HW_SYNDROME_NONE : HW_SYNDROME_LOCAL_PROTECTION;
}

/* True if the reply was plainly right, and has gone into its CQE. */
static bool take_inline(struct soft_qp *qp, const struct roce_wqe *wqe,
			const struct roce_packet *packet)
{
	uint16_t kind = wqe->traits & packet->traits & (ROCE_IS_READ | ROCE_IS_ATOMIC);

	if (kind == 0 || !(packet->traits & ROCE_ENDS) || !(wqe->control.flags & HW_WQE_SIGNALED) ||
	    packet->length != (kind == ROCE_IS_READ ? wqe->length : 0))
		return false;
	uint64_t old = kind == ROCE_IS_ATOMIC ? atomic_result(qp, packet) : 0;

	return soft_sq_report_inline(&qp->queue, wqe->control.opcode, &wqe->buffers,
				     kind == ROCE_IS_ATOMIC ? (const void *)&old : packet->payload,
				     wqe->length);
}

/* The packet has unacked_psn. */
static void handle_data(struct soft_qp *qp, const struct roce_packet *packet)
{
	struct requester *requester = &qp->requester;
	struct outstanding *request = requester_outstanding(requester, requester->oldest);
	uint32_t offset = (requester->unacked_psn - request->first_psn) << qp->mtu_shift;
	struct roce_wqe wqe;
	enum hw_cqe_syndrome syndrome = requester_reread(qp, request, &wqe);

	if (likely(syndrome == HW_SYNDROME_NONE) &&
	    soft_may_inline(wqe.length, qp->queue.sq.inline_bytes) && take_inline(qp, &wqe, packet))
		request->flags &= ~HW_WQE_SIGNALED; /* it has had its CQE */
	else if (likely(syndrome == HW_SYNDROME_NONE))
		syndrome = packet->traits & ROCE_IS_ATOMIC
				   ? store_atomic_result(qp, &wqe, packet)
				   : store_read_data(qp, &wqe, offset, packet);
	if (unlikely(syndrome != HW_SYNDROME_NONE)) {
		soft_qp_fail_send(qp, syndrome);
		return;
	}
	if (unlikely(wqe.traits & ROCE_IS_FLUSH))
		flush_icrc_note_answer(qp);
	if (requester->unacked_psn + 1 == request->end_psn)
		complete_oldest(qp, wqe.length);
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

	/*
	 * A sequence NAK names the PSN that is wanted, which can be the next that we have to send.
	 */
	if (!psn_is_before(psn, requester->sent_psn + (syndrome == ROCE_NAK_SEQUENCE))) {
		soft_qp_counters(qp)->drop_stale_response++;
		return;
	}
	bool in_order = acknowledge_before(qp, is_nak || has_data ? psn : psn + 1);

	if (unlikely(qp->queue.state != HW_QP_RTS))
		return;
	if (unlikely(!in_order))
		handle_gap(qp, psn);
	else if (unlikely(is_nak))
		handle_nak(qp, syndrome);
	else if (has_data)
		handle_data(qp, packet);
}
