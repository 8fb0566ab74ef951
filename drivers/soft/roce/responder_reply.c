/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending what the responder owes: data in order, and then one ACK or NAK (IBTA 9.7.5). */
#include "dcqcn.h"
#include "responder.h"
#include "syncer.h"
#include "transmit.h"

/* 41 ms, and then the requester asks again. The answer does not wait for that. */
#define PATIENCE_TIMER_CODE 24

static struct reply *reply_at(struct responder *responder, uint8_t index)
{
	return &container_of(responder, struct soft_qp, responder)
			->resources->replies[index % SOFT_MAX_READS];
}

bool responder_make_room(struct responder *responder)
{
	if ((uint8_t)(responder->end_reply - responder->first_reply) < responder->max_replies)
		return true;
	/*
	 * A requester that keeps to its limit has had the oldest by now, so a repeat of it is moot.
	 */
	if (!reply_at(responder, responder->first_reply)->is_repeat)
		return false;
	responder->first_reply++;
	return true;
}

void responder_add_reply(struct soft_qp *qp, const struct reply *reply)
{
	*reply_at(&qp->responder, qp->responder.end_reply++) = *reply;
	soft_share_wake(qp->queue.share, &qp->responder.sender);
}

void responder_drop_replies_from(struct soft_qp *qp, uint32_t psn)
{
	struct responder *responder = &qp->responder;
	uint32_t age = roce_psn_distance(psn, responder->expected_psn);

	while (responder->end_reply != responder->first_reply) {
		const struct reply *newest = reply_at(responder, responder->end_reply - 1);
		uint32_t last = newest->psn + roce_packet_count(newest->left, qp->mtu_shift) - 1;

		if (roce_psn_distance(last, responder->expected_psn) > age)
			break;
		responder->end_reply--;
	}
}

static inline struct roce_frame begin_response(struct soft_qp *qp, enum roce_operation operation,
					       uint32_t psn, uint8_t syndrome, uint32_t msn,
					       uint32_t length)
{
	struct roce_frame frame = roce_frame_begin(qp, &qp->path, qp->transport | operation, 0,
						   psn & ROCE_NUMBER_MASK, length);

	if (roce_opcodes[operation].traits & ROCE_HAS_AETH)
		hw_store_be32(frame.headers, (uint32_t)syndrome << 24 | (msn & ROCE_NUMBER_MASK));
	return frame;
}

static void send_ack(struct soft_qp *qp, uint32_t psn, uint8_t syndrome)
{
	struct roce_frame frame =
		begin_response(qp, ROCE_ACKNOWLEDGE, psn, syndrome, qp->responder.msn, 0);

	roce_frame_send(&qp->path, &frame, NULL);
}

static void fail(struct soft_qp *qp, uint8_t syndrome)
{
	if (qp->responder.failure_was_reported)
		soft_queue_fail(&qp->queue);
	else if (syndrome == ROCE_NAK_ACCESS)
		soft_queue_fail_with_event(&qp->queue, HW_EVENT_QP_ACCESS_ERROR);
	else if (syndrome == ROCE_NAK_INVALID_REQUEST)
		soft_queue_fail_with_event(&qp->queue, HW_EVENT_QP_INVALID_REQUEST);
	else
		soft_queue_fail_with_event(&qp->queue, HW_EVENT_QP_FATAL);
}

static void send_atomic_reply(struct soft_qp *qp, const struct reply *reply)
{
	struct roce_frame frame =
		begin_response(qp, ROCE_ATOMIC_ACKNOWLEDGE, reply->psn, ROCE_ACK, reply->msn, 0);

	hw_store_be64(frame.headers + ROCE_AETH_BYTES, reply->address);
	roce_frame_send(&qp->path, &frame, NULL);
}

static uint8_t send_read_packet(struct soft_qp *qp, struct reply *reply)
{
	uint32_t length = RTE_MIN(reply->left, 1U << qp->mtu_shift);
	bool last = length == reply->left;
	enum roce_operation operation =
		reply->has_started ? (last ? ROCE_READ_RESPONSE_LAST : ROCE_READ_RESPONSE_MIDDLE)
				   : (last ? ROCE_READ_RESPONSE_ONLY : ROCE_READ_RESPONSE_FIRST);
	struct roce_frame frame =
		begin_response(qp, operation, reply->psn, ROCE_ACK, reply->msn, length);
	struct soft_piece source = { 0 };

	if (likely(length > 0)) {
		const struct soft_mkey *mkey =
			soft_mkey_check(soft_qp_keys(qp), reply->rkey,
					soft_table_find(&soft_qp_keys(qp)->pds, reply->pd),
					SOFT_REMOTE_READ, reply->address, reply->left);

		if (unlikely(mkey == NULL))
			return ROCE_NAK_ACCESS;
		source = soft_mkey_at(mkey, reply->address, length, false);
		if (unlikely(source.bytes == NULL) &&
		    !soft_mkey_read(mkey, reply->address, frame.payload, length))
			return responder_nak_of_failure(mkey);
	}
	if (unlikely(!roce_frame_send_piece(&qp->path, &frame, source)))
		return ROCE_NAK_ACCESS;
	reply->address += length;
	reply->left -= length;
	reply->psn++;
	reply->has_started = true;
	return ROCE_ACK;
}

void responder_check_sync(struct timer *timer)
{
	struct soft_qp *qp = container_of(timer, struct soft_qp, responder.sync_timer);

	soft_share_wake(qp->queue.share, &qp->responder.sender);
}

static enum sync_state state_of_sync(const struct soft_qp *qp, const struct reply *reply)
{
	const struct soft_mkey *mkey = soft_find_mkey(soft_qp_keys(qp), reply->rkey);

	if (mkey == NULL || mkey->key != reply->rkey || mkey->syncer == NULL)
		return SYNC_FAILED;
	return syncer_state(mkey->syncer, reply->address);
}

static uint32_t older_psn(const struct responder *responder, uint32_t one, uint32_t other)
{
	uint32_t now = responder->expected_psn;

	return roce_psn_distance(one, now) > roce_psn_distance(other, now) ? one : other;
}

/* If the requester lacks earlier data, it would ignore a NAK for anything later. */
void responder_ask_for_patience(struct soft_qp *qp, const struct roce_packet *packet)
{
	struct responder *responder = &qp->responder;

	if (!responder->owes_patience)
		responder->patience_psn = responder->expected_psn;
	responder->owes_patience = true;
	if (!(packet->traits & ROCE_HAS_PAYLOAD))
		responder->patience_psn =
			older_psn(responder, responder->patience_psn, packet->psn);
}

/*
 * What came before the FLUSH is acknowledged at once. An RNR NAK then tells a requester that has
 * timed out that we are alive, and costs it no retry. Nothing may name a PSN beyond the FLUSH,
 * which Linux would take for its success.
 */
static void wait_for_sync(struct soft_qp *qp, struct reply *reply)
{
	struct responder *responder = &qp->responder;
	struct soft_share *share = qp->queue.share;

	if (responder->owes_patience)
		send_ack(qp, older_psn(responder, responder->patience_psn, reply->psn),
			 ROCE_SYNDROME_KIND_RNR | PATIENCE_TIMER_CODE);
	else if (!reply->has_waited)
		send_ack(qp, reply->psn - 1, ROCE_ACK);
	reply->has_waited = true;
	responder->owes_patience = false;
	timer_start(&share->timers, &responder->sync_timer, share->now);
}

/* One packet of the oldest reply. False if that has to wait. */
static bool send_reply(struct soft_qp *qp)
{
	struct responder *responder = &qp->responder;
	struct reply *reply = reply_at(responder, responder->first_reply);
	uint8_t syndrome = ROCE_ACK;

	if (unlikely(reply->is_deferred))
		syndrome = responder_execute_deferred(qp, reply);
	if (unlikely(reply->awaits_sync)) {
		enum sync_state state = state_of_sync(qp, reply);

		if (state == SYNC_PENDING) {
			wait_for_sync(qp, reply);
			return false;
		}
		responder->syncs--;
		responder->owes_patience = false;
		syndrome = state == SYNC_DONE ? ROCE_ACK : ROCE_NAK_OPERATION;
	}
	if (reply->is_atomic)
		send_atomic_reply(qp, reply);
	else if (likely(syndrome == ROCE_ACK))
		syndrome = send_read_packet(qp, reply);
	if (unlikely(syndrome != ROCE_ACK)) {
		send_ack(qp, reply->psn, syndrome);
		/* A stray duplicate may outlive its region, and that is no fault of the peer's. */
		if (!reply->is_repeat) {
			responder->owes_ack = false; /* it would cover the request that failed */
			fail(qp, syndrome);
		}
	}
	if (reply->left == 0 || syndrome != ROCE_ACK)
		responder->first_reply++;
	return true;
}

static bool send_owed(struct soft_qp *qp)
{
	struct responder *responder = &qp->responder;

	while (responder->first_reply != responder->end_reply) {
		if (unlikely(qp->queue.state == HW_QP_ERROR || !send_reply(qp)))
			return false;
		if (burst_room(&qp->queue.share->burst) == 0)
			return true;
	}
	/* A QP that has just failed still acknowledges what it did, or says why it stops. */
	if (responder->owes_ack) {
		uint8_t syndrome = responder->ack_syndrome;

		responder->owes_ack = false;
		send_ack(qp, responder->expected_psn - (syndrome == ROCE_ACK), syndrome);
		if (unlikely(responder->failing))
			fail(qp, syndrome);
	}
	return false;
}

bool responder_send(struct soft_sender *sender)
{
	struct soft_qp *qp = container_of(sender, struct soft_qp, responder.sender);

	if (unlikely(qp->dcqcn.owes_cnp)) {
		dcqcn_send_cnp(qp);
		return true;
	}
	if (unlikely(qp->dcqcn.is_paced) && qp->responder.first_reply != qp->responder.end_reply)
		return dcqcn_pace(qp, send_owed);
	return send_owed(qp);
}
