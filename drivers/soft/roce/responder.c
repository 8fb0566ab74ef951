/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sorting requests by their PSN, at the end of this file, and executing them. Every check on a
 * packet comes before any of its bytes is stored.
 */
#include "responder.h"

#include "early.h"
#include "inline_receive.h"

#define REMINDERS 4

static inline void advance(struct responder *responder, uint32_t packets, bool ends_message)
{
	responder->expected_psn = (responder->expected_psn + packets) & ROCE_NUMBER_MASK;
	responder->msn += ends_message;
}

static __rte_always_inline const struct soft_mkey *find_key(const struct soft_qp *qp, uint32_t rkey,
							    uint32_t rights, uint64_t address,
							    uint64_t length)
{
	const struct soft_mkey *mkey =
		soft_mkey_check(soft_qp_keys(qp), rkey, qp->responder.pd, rights, address, length);

	if (unlikely(mkey != NULL && mkey->qpn != HW_MKEY_ANY_QP &&
		     mkey->qpn != qp->queue.object.number))
		return NULL;
	return mkey;
}

const struct soft_mkey *responder_find_key(const struct soft_qp *qp, uint32_t rkey, uint32_t rights,
					   uint64_t address, uint64_t length)
{
	return find_key(qp, rkey, rights, address, length);
}

uint8_t responder_nak_of_failure(const struct soft_mkey *mkey)
{
	return mkey->parts != NULL || mkey->memory.direct ? ROCE_NAK_ACCESS : ROCE_NAK_OPERATION;
}

void responder_accept(struct soft_qp *qp, const struct roce_packet *packet, struct reply *reply)
{
	struct responder *responder = &qp->responder;
	uint32_t packets = roce_packet_count(reply->left, qp->mtu_shift);

	qp->resources->served[responder->next_served++ % SOFT_MAX_READS] =
		(struct served_request){ .old_value = reply->address,
					 .psn = responder->expected_psn,
					 .packets = packets,
					 .rkey = reply->rkey,
					 .opcode = packet->opcode };
	responder->served += responder->served < SOFT_MAX_READS;
	reply->psn = responder->expected_psn;
	advance(responder, packets, true);
	responder->replied_psn = responder->expected_psn;
	reply->msn = responder->msn;
	responder_add_reply(qp, reply);
}

/* An XRC request names the queue, and so the PD, that it is for. A message keeps to one. */
static bool choose_domain(struct soft_qp *qp, const struct roce_packet *packet)
{
	qp->responder.pd = qp->queue.pd;
	if (likely(qp->transport != ROCE_XRC))
		return true;
	uint32_t number = hw_load_be32(packet->headers - ROCE_XRCETH_BYTES) & ROCE_NUMBER_MASK;
	const struct soft_srq *srq = soft_find_srq(qp->queue.queues, number);

	if (srq == NULL || srq->xrcd != qp->queue.xrcd || srq->share != qp->queue.share ||
	    (qp->queue.rq.has_taken && number != qp->queue.rq.srq))
		return false;
	qp->queue.rq.srq = number;
	qp->responder.pd = srq->pd;
	return true;
}

static uint8_t not_ready(const struct soft_qp *qp)
{
	return ROCE_SYNDROME_KIND_RNR | qp->responder.rnr_timer;
}

static inline uint8_t complete_receive(struct soft_qp *qp, const struct roce_packet *packet,
				       enum hw_cqe_opcode opcode, uint32_t length)
{
	struct soft_cq *cq;
	struct hw_cqe *entry = soft_rq_claim_cqe(&qp->queue, &cq);

	if (unlikely(entry == NULL))
		return ROCE_NAK_OPERATION;
	entry->length = rte_cpu_to_be_32(length);
	if (packet->traits & (ROCE_HAS_IMM | ROCE_HAS_IETH))
		entry->immediate = roce_immediate(packet);
	soft_cq_publish(cq, entry, opcode, packet->solicited);
	return ROCE_ACK;
}

static uint8_t execute_send(struct soft_qp *qp, const struct roce_packet *packet, uint32_t offset)
{
	uint16_t traits = packet->traits;

	if ((traits & ROCE_STARTS) && unlikely(!soft_rq_has_buffer(&qp->queue)))
		return not_ready(qp);
	if (soft_may_inline(packet->length, qp->queue.rq.inline_bytes) &&
	    (traits & (ROCE_STARTS | ROCE_HAS_IETH)) == ROCE_STARTS &&
	    soft_rq_complete_inline(&qp->queue, packet->payload, packet->length,
				    traits & ROCE_HAS_IMM ? packet->payload - ROCE_IMM_BYTES : NULL,
				    packet->solicited))
		return ROCE_ACK;
	enum hw_cqe_syndrome syndrome =
		offset + packet->length > ROCE_MAX_MESSAGE
			? HW_SYNDROME_LOCAL_LENGTH
			: soft_rq_scatter(&qp->queue, offset, packet->payload, packet->length);

	if (unlikely(syndrome != HW_SYNDROME_NONE)) {
		soft_rq_complete_in_error(&qp->queue, syndrome);
		qp->responder.failure_was_reported = true;
		return syndrome == HW_SYNDROME_LOCAL_LENGTH ? ROCE_NAK_INVALID_REQUEST
							    : ROCE_NAK_OPERATION;
	}
	if (!(traits & ROCE_ENDS))
		return ROCE_ACK;
	if (unlikely(traits & ROCE_HAS_IETH) &&
	    !soft_mkey_invalidate(soft_qp_keys(qp), rte_be_to_cpu_32(roce_immediate(packet)),
				  qp->responder.pd, qp->queue.object.number))
		return ROCE_NAK_ACCESS;
	return complete_receive(qp, packet,
				traits & ROCE_HAS_IMM    ? HW_CQE_RECEIVE_IMM
				: traits & ROCE_HAS_IETH ? HW_CQE_RECEIVE_INVALIDATE
							 : HW_CQE_RECEIVE,
				offset + packet->length);
}

static bool store(struct soft_qp *qp, const struct soft_mkey *mkey, uint64_t address,
		  const struct roce_packet *packet, uint32_t left)
{
	struct soft_piece to = soft_mkey_at(mkey, address, packet->length, true);

	if (unlikely(to.bytes == NULL))
		return soft_mkey_place_pieces(mkey, address, packet->payload, packet->length);
	return roce_place(qp, to, packet, left);
}

static uint8_t execute_write(struct soft_qp *qp, const struct roce_packet *packet, uint32_t offset)
{
	uint16_t traits = packet->traits;
	struct responder *responder = &qp->responder;

	if (traits & ROCE_STARTS) {
		const struct roce_reth *reth = (const struct roce_reth *)packet->headers;

		responder->write_address = rte_be_to_cpu_64(reth->address);
		responder->write_rkey = rte_be_to_cpu_32(reth->rkey);
		responder->write_length = rte_be_to_cpu_32(reth->length);
	}
	uint32_t left = responder->write_length - offset;
	uint64_t address = responder->write_address + offset;
	const struct soft_mkey *mkey = NULL;

	if (unlikely(!(qp->rights & SOFT_REMOTE_WRITE) || left > ROCE_MAX_MESSAGE ||
		     (traits & ROCE_ENDS ? packet->length != left : packet->length >= left)))
		return ROCE_NAK_INVALID_REQUEST;
	/*
	 * All that is left, and for each packet, since the key can go in the middle of a message.
	 */
	if (likely(left > 0)) {
		mkey = find_key(qp, responder->write_rkey, SOFT_REMOTE_WRITE, address, left);
		if (unlikely(mkey == NULL))
			return ROCE_NAK_ACCESS;
	}
	if ((traits & ROCE_HAS_IMM) && unlikely(!soft_rq_has_buffer(&qp->queue)))
		return not_ready(qp);
	if (mkey != NULL && unlikely(!store(qp, mkey, address, packet, left)))
		return responder_nak_of_failure(mkey);
	soft_qp_counters(qp)->rx_write_requests += !!(traits & ROCE_ENDS);
	if (traits & ROCE_HAS_IMM)
		return complete_receive(qp, packet, HW_CQE_RECEIVE_WRITE_IMM,
					responder->write_length);
	return ROCE_ACK;
}

static uint8_t execute_payload(struct soft_qp *qp, const struct roce_packet *packet)
{
	uint16_t traits = packet->traits;
	struct responder *responder = &qp->responder;
	uint16_t kind = traits & (ROCE_IS_SEND | ROCE_IS_WRITE);
	bool starts = traits & ROCE_STARTS;
	bool ends = traits & ROCE_ENDS;
	uint32_t offset = starts ? 0 : responder->received;
	uint32_t mtu = 1U << qp->mtu_shift;

	/* This is where a peer with another MTU is found out. */
	if (unlikely(responder->message != (starts ? 0 : kind) ||
		     (ends ? packet->length > mtu : packet->length != mtu) ||
		     (!starts && packet->length == 0)))
		return ROCE_NAK_INVALID_REQUEST;
	uint8_t syndrome = kind == ROCE_IS_WRITE ? execute_write(qp, packet, offset)
						 : execute_send(qp, packet, offset);

	if (likely(syndrome == ROCE_ACK)) {
		responder->message = ends ? 0 : kind;
		responder->received = offset + packet->length;
		advance(responder, 1, ends);
	}
	return syndrome;
}

static struct reply reply_to_read(const struct soft_qp *qp, const struct roce_packet *packet)
{
	const struct roce_reth *reth = (const struct roce_reth *)packet->headers;

	return (struct reply){ .address = rte_be_to_cpu_64(reth->address),
			       .rkey = reth->length != 0 ? rte_be_to_cpu_32(reth->rkey) : 0,
			       .left = rte_be_to_cpu_32(reth->length),
			       .pd = qp->responder.pd->number };
}

static uint8_t execute_read(struct soft_qp *qp, const struct roce_packet *packet)
{
	struct reply reply = reply_to_read(qp, packet);

	if (!(qp->rights & SOFT_REMOTE_READ) || reply.left > ROCE_MAX_MESSAGE)
		return ROCE_NAK_INVALID_REQUEST;
	if (reply.left > 0 &&
	    responder_find_key(qp, reply.rkey, SOFT_REMOTE_READ, reply.address, reply.left) == NULL)
		return ROCE_NAK_ACCESS;
	soft_qp_counters(qp)->rx_read_requests++;
	responder_accept(qp, packet, &reply);
	return ROCE_ACK;
}

static uint8_t execute_atomic(struct soft_qp *qp, const struct roce_packet *packet)
{
	const struct roce_atomic_eth *eth = (const struct roce_atomic_eth *)packet->headers;
	uint32_t rkey = rte_be_to_cpu_32(eth->rkey);
	uint64_t address = rte_be_to_cpu_64(eth->address);
	uint64_t operand = rte_be_to_cpu_64(eth->swap_or_add);
	uint64_t old = rte_be_to_cpu_64(eth->compare);

	if (!(qp->rights & SOFT_REMOTE_ATOMIC) || address % ROCE_ATOMIC_BYTES != 0)
		return ROCE_NAK_INVALID_REQUEST;
	const struct soft_mkey *mkey =
		responder_find_key(qp, rkey, SOFT_REMOTE_ATOMIC, address, ROCE_ATOMIC_BYTES);

	if (mkey == NULL)
		return ROCE_NAK_ACCESS;
	bool adds = (packet->opcode & ROCE_OPERATION_MASK) == ROCE_FETCH_ADD;

	if (!soft_mkey_atomic(mkey, address, adds ? SOFT_ATOMIC_ADD : SOFT_ATOMIC_SWAP_IF_EQUAL,
			      operand, &old))
		return responder_nak_of_failure(mkey);
	soft_qp_counters(qp)->rx_atomic_requests++;
	responder_accept(qp, packet,
			 &(struct reply){ .address = old, .rkey = rkey, .is_atomic = true });
	return ROCE_ACK;
}

uint8_t responder_execute(struct soft_qp *qp, const struct roce_packet *packet)
{
	qp->responder.pd = qp->queue.pd;
	if (unlikely(packet->traits == 0 || !choose_domain(qp, packet)))
		return ROCE_NAK_INVALID_REQUEST;
	if (unlikely(qp->responder.deferred > 0) &&
	    (packet->traits & (ROCE_HAS_PAYLOAD | ROCE_IS_ATOMIC)))
		return ROCE_NAK_SEQUENCE;
	if (likely(packet->traits & ROCE_HAS_PAYLOAD))
		return execute_payload(qp, packet);
	if (qp->responder.message != 0)
		return ROCE_NAK_INVALID_REQUEST;
	if (packet->traits & ROCE_IS_FLUSH)
		return responder_execute_flush(qp, packet);
	if (packet->traits & ROCE_IS_ATOMIC_WRITE)
		return responder_execute_atomic_write(qp, packet);
	if (packet->length != 0)
		return ROCE_NAK_INVALID_REQUEST;
	/*
	 * Linux does not count its flushes against the limit, so they may be what fills the queue.
	 */
	if (!responder_make_room(&qp->responder))
		return qp->responder.syncs > 0 ? ROCE_NAK_SEQUENCE : ROCE_NAK_INVALID_REQUEST;
	return packet->traits & ROCE_IS_READ ? execute_read(qp, packet)
					     : execute_atomic(qp, packet);
}

/* The request that this packet repeats, with the same key; or NULL. */
static const struct served_request *recall(const struct soft_qp *qp,
					   const struct roce_packet *packet)
{
	const struct responder *responder = &qp->responder;
	const struct roce_reth *reth = (const struct roce_reth *)packet->headers;
	/* An AtomicETH has its key in the same place. An empty READ needs none. */
	bool is_empty_read = (packet->traits & ROCE_IS_READ) && reth->length == 0;
	uint32_t rkey = is_empty_read ? 0 : rte_be_to_cpu_32(reth->rkey);

	for (uint8_t age = 1; age <= responder->served; age++) {
		const struct served_request *request =
			&qp->resources
				 ->served[(uint8_t)(responder->next_served - age) % SOFT_MAX_READS];

		if (roce_psn_distance(request->psn, packet->psn) < request->packets)
			return request->rkey == rkey && request->opcode == packet->opcode ? request
											  : NULL;
	}
	return NULL;
}

/* A READ is executed again. All of its key but the binding to a QP is checked as the data goes. */
static bool repeat_read(struct soft_qp *qp, const struct roce_packet *packet,
			const struct served_request *request, struct reply *reply)
{
	if (!(qp->rights & SOFT_REMOTE_READ) || !choose_domain(qp, packet))
		return false;
	*reply = reply_to_read(qp, packet);
	const struct soft_mkey *mkey = soft_find_mkey(soft_qp_keys(qp), reply->rkey);

	if (reply->left > 0 && mkey != NULL && mkey->qpn != HW_MKEY_ANY_QP &&
	    mkey->qpn != qp->queue.object.number)
		return false;
	return reply->left <= ROCE_MAX_MESSAGE &&
	       roce_packet_count(reply->left, qp->mtu_shift) <=
		       request->packets - roce_psn_distance(request->psn, packet->psn);
}

/* Answers a request that wants data again (IBTA 9.7.5.1). */
static void repeat(struct soft_qp *qp, const struct roce_packet *packet)
{
	struct responder *responder = &qp->responder;
	struct reply reply = { 0 };

	/* A FLUSH is answered again only once every sync is known to have succeeded. */
	if (unlikely(responder->syncs > 0))
		return;
	const struct served_request *request = recall(qp, packet);

	if (request == NULL ||
	    ((packet->traits & ROCE_IS_READ) && !repeat_read(qp, packet, request, &reply)))
		return;
	if (packet->traits & ROCE_IS_ATOMIC)
		reply = (struct reply){ .address = request->old_value, .is_atomic = true };
	reply.psn = packet->psn;
	reply.msn = responder->msn;
	reply.is_repeat = true;
	/* The requester has gone back, and will ask for the later ones again too. */
	responder_drop_replies_from(qp, packet->psn);
	if (responder_make_room(responder))
		responder_add_reply(qp, &reply);
}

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

static void remind(struct timer *timer)
{
	struct soft_qp *qp = container_of(timer, struct soft_qp, responder.early.expiry);
	struct responder *responder = &qp->responder;

	/* Soft-RoCE would take an ACK with the PSN of a READ or an atomic for its lost data. */
	if (soft_qp_is_receiving(qp) && !responder->has_nakked && !responder->owes_ack &&
	    responder->expected_psn != responder->replied_psn)
		owe_ack(qp, ROCE_ACK);
	if (--responder->reminders > 0)
		soft_share_start_timer(qp->queue.share, timer, EARLY_KEEP_US);
}

/*
 * For when a requester is sending a long message again, and an ACK may overtake it. Soft-RoCE then
 * counts the message as acknowledged without completing it, and stops its timer. Only another ACK
 * frees it, so the latest is sent again a few times, in case the one that it asks for is lost.
 */
static void note_resent(struct soft_qp *qp, const struct roce_packet *packet)
{
	struct early_list *early = &qp->responder.early;

	if ((packet->traits & (ROCE_HAS_PAYLOAD | ROCE_ENDS)) != ROCE_HAS_PAYLOAD ||
	    qp->transport != ROCE_RC || !qp->queue.queues->has_extensions || early->first != NULL)
		return;
	qp->responder.reminders = REMINDERS;
	early->expiry.expire = remind;
	soft_share_start_timer(qp->queue.share, &early->expiry, EARLY_KEEP_US);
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
	if (mbuf != NULL && qp->queue.queues->has_extensions &&
	    responder->ack_syndrome == ROCE_NAK_SEQUENCE)
		early_keep(qp, packet, mbuf);
}

static void handle_duplicate(struct soft_qp *qp, const struct roce_packet *packet)
{
	soft_qp_counters(qp)->duplicate_request++;
	note_resent(qp, packet);
	if (unlikely(qp->responder.syncs > 0))
		responder_ask_for_patience(qp, packet);
	if (packet->traits != 0 && !(packet->traits & ROCE_HAS_PAYLOAD))
		repeat(qp, packet);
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

/* The packet was taken for placed, but it was not its message's last. */
void roce_fail_placing(const struct pending_payload *pending)
{
	struct soft_qp *qp = pending->qp;

	if (!soft_qp_is_receiving(qp))
		return;
	if (pending->is_reply) {
		soft_qp_fail_send(qp, HW_SYNDROME_LOCAL_PROTECTION);
	} else if (soft_qp_is_reliable(qp)) {
		/* The NAK names that packet, since the requester may not have sent the next. */
		qp->responder.expected_psn = (qp->responder.expected_psn - 1) & ROCE_NUMBER_MASK;
		responder_refuse(qp, ROCE_NAK_ACCESS);
	} else {
		qp->responder.message = 0; /* so the rest of it is dropped */
	}
}

bool roce_finish_placing(struct roce_share *roce)
{
	const struct icrc_copy copy = roce->pending.copy;

	roce->pending.copy.length = 0;
	if (copy.length == 0 ||
	    soft_region_copy(roce->pending.region, copy.to, copy.from, copy.length, copy.to))
		return true;
	roce_fail_placing(&roce->pending);
	return false;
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

	if (packet == NULL || !roce_finish_placing(qp->roce))
		return;
	for (; packet != NULL; packet = early_next(qp)) {
		if (!soft_qp_is_receiving(qp) || !take_expected(qp, packet) ||
		    !roce_finish_placing(qp->roce))
			return;
	}
	responder->has_nakked = responder->early.first != NULL;
	if (responder->has_nakked)
		responder->gap_psn = responder->early.last->packet.psn;
	owe_ack(qp, responder->has_nakked ? ROCE_NAK_SEQUENCE : ROCE_ACK);
	note_resent(qp, resent);
}

/* A PSN is the expected one, a duplicate, or out of sequence (IBTA 9.7.1 and 9.7.4.1). */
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
