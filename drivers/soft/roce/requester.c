/* SPDX-License-Identifier: BSD-3-Clause */
/* Deciding what a reliable QP sends next. */
#include "requester.h"

#include <stdlib.h>

#define MAX_OUTSTANDING 1024u

bool requester_allocate(struct soft_qp *qp)
{
	uint32_t count = RTE_MIN(RTE_MIN(qp->queue.sq.size, MAX_OUTSTANDING),
				 rte_align32pow2(qp->roce->port->window));

	qp->requester.outstanding_mask = count - 1;
	if (count > 0)
		qp->requester.outstanding = malloc(count * sizeof(struct outstanding));
	return count == 0 || qp->requester.outstanding != NULL;
}

void requester_start(struct soft_qp *qp, const struct requester_settings *settings)
{
	qp->requester = (struct requester){
		.outstanding = qp->requester.outstanding,
		.outstanding_mask = qp->requester.outstanding_mask,
		.last_sync = UINT32_MAX,
		.unacked_psn = settings->first_psn,
		.next_psn = settings->first_psn,
		.sent_psn = settings->first_psn,
		.fresh_psn = settings->first_psn,
		.window = qp->roce->port->window,
		.timeout_code = settings->ack_timeout,
		.max_reads = settings->max_reads,
		.retries = settings->retries,
		.rnr_retries = settings->rnr_retries,
		.rnr_retries_left = settings->rnr_retries,
	};
	requester_set_limit(&qp->requester, qp->roce->port->window);
	requester_reset_timeout(qp);
}

enum hw_cqe_syndrome requester_reread(struct soft_qp *qp, const struct outstanding *request,
				      struct roce_wqe *wqe)
{
	enum hw_cqe_syndrome syndrome = roce_read_wqe(qp, request->counter, wqe);

	if (syndrome == HW_SYNDROME_NONE && (wqe->control.opcode != request->opcode ||
					     roce_packet_count(wqe->length, qp->mtu_shift) !=
						     request->end_psn - request->first_psn))
		return HW_SYNDROME_LOCAL_QP_OPERATION; /* the driver has written over it */
	return syndrome;
}

/* Errors are reported in order, so a bad WQE waits until those before it have completed. */
static bool refuse_current(struct soft_qp *qp, enum hw_cqe_syndrome syndrome)
{
	if (qp->requester.current == qp->requester.oldest)
		soft_qp_fail_send(qp, syndrome);
	return false;
}

/* The ordering rules of IBTA 10.8.3.3, and the limit on READs. */
static inline bool must_wait(const struct requester *requester, const struct roce_wqe *wqe,
			     uint32_t packets)
{
	uint8_t fence = wqe->control.flags & HW_WQE_FENCE_MASK;

	if (requester->oldest == requester->end)
		return false;
	if (!(wqe->traits & ROCE_HAS_PAYLOAD) &&
	    /* Half of all PSNs at once would make earlier duplicates look like the future. */
	    (requester->reads == requester->max_reads || packets > ROCE_PSN_HALF / 2))
		return true;
	/*
	 * Not every responder holds it back until the sync is done, and ours would stop all after
	 * it.
	 */
	if ((wqe->traits & ROCE_IS_ATOMIC_WRITE) &&
	    requester->last_sync - requester->oldest < requester->end - requester->oldest)
		return true;
	return fence == HW_WQE_FENCE_STRONG || (fence >= HW_WQE_FENCE && requester->reads > 0);
}

static inline bool start_request(struct soft_qp *qp, const struct roce_wqe *wqe)
{
	struct requester *requester = &qp->requester;
	uint32_t packets = roce_packet_count(wqe->length, qp->mtu_shift);
	bool wants_data = !(wqe->traits & ROCE_HAS_PAYLOAD);

	if (must_wait(requester, wqe, packets))
		return false;
	if (unlikely(wqe->traits & ROCE_IS_FLUSH) &&
	    (wqe->control.immediate & RTE_BE32(HW_FLUSH_PERSISTENCE)))
		requester->last_sync = requester->end;
	*requester_outstanding(requester, requester->end++) = (struct outstanding){
		.first_psn = requester->fresh_psn,
		.end_psn = requester->fresh_psn + packets,
		.counter = qp->queue.sq.started,
		.blocks = wqe->control.blocks,
		.opcode = wqe->control.opcode,
		.flags = wqe->control.flags,
		.wants_data = wants_data,
	};
	requester->fresh_psn += packets;
	requester->reads += wants_data;
	qp->queue.sq.started += wqe->control.blocks;
	return true;
}

static inline bool window_is_open(const struct requester *requester)
{
	return requester->next_psn - requester->unacked_psn < requester->limit;
}

/* As much of the current request as the burst and the window allow. */
static inline bool send_request(struct soft_qp *qp, const struct roce_wqe *wqe)
{
	struct requester *requester = &qp->requester;
	const struct outstanding *request = requester_outstanding(requester, requester->current);

	do {
		uint32_t offset = (requester->next_psn - request->first_psn) << qp->mtu_shift;
		bool is_new = requester->next_psn == requester->sent_psn;

		enum hw_cqe_syndrome syndrome =
			request->wants_data ? roce_send_data_request(qp, wqe, offset)
					    : roce_send_payload(qp, &qp->path, wqe, offset);

		if (unlikely(syndrome != HW_SYNDROME_NONE))
			return refuse_current(qp, syndrome);
		requester->next_psn =
			request->wants_data ? request->end_psn : requester->next_psn + 1;
		if (likely(is_new))
			requester->sent_psn = requester->next_psn;
		else
			soft_qp_counters(qp)->retransmitted_packets++;
		if (requester->next_psn == request->end_psn) {
			requester->current++;
			break;
		}
	} while (burst_room(&qp->queue.share->burst) > 0 && window_is_open(requester));
	return true;
}

/*
 * Whether a DC initiator may start this WQE now. If not, *syndrome says whether it never can. It
 * has one target at a time, and begins a new session whenever it has nothing outstanding.
 */
static bool dc_aim(struct soft_qp *qp, const struct roce_wqe *wqe, enum hw_cqe_syndrome *syndrome)
{
	*syndrome = HW_SYNDROME_NONE;
	if (qp->requester.oldest != qp->requester.end)
		return memcmp(&wqe->vector, &qp->resources->dc.target, sizeof(wqe->vector)) == 0;
	if (!(wqe->vector.qpn & RTE_BE32(HW_VECTOR_LONG_FORM)) ||
	    !roce_path_from_vector(&qp->path, qp->roce->port, &wqe->vector)) {
		*syndrome = HW_SYNDROME_LOCAL_QP_OPERATION;
		return false;
	}
	qp->resources->dc.target = wqe->vector;
	qp->resources->dc.session++;
	qp->resources->dc.first_psn = qp->requester.fresh_psn;
	return true;
}

/* False if the QP has to wait for a doorbell, a response or a timer. */
static inline bool send_next(struct soft_qp *qp)
{
	struct requester *requester = &qp->requester;
	bool is_fresh = requester->current == requester->end;
	struct roce_wqe wqe;

	/*
	 * The doorbell record comes first, so that the next ACK knows that there is work to wake
	 * for.
	 */
	if (is_fresh && (!soft_sq_has_work(&qp->queue) ||
			 requester->end - requester->oldest > requester->outstanding_mask))
		return false;
	if (!window_is_open(requester))
		return false;
	enum hw_cqe_syndrome syndrome =
		is_fresh ? roce_read_wqe(qp, qp->queue.sq.started, &wqe)
			 : requester_reread(
				   qp, requester_outstanding(requester, requester->current), &wqe);

	if (unlikely(syndrome != HW_SYNDROME_NONE))
		return refuse_current(qp, syndrome);
	/* A WQE that sends nothing runs alone, so that no retransmission can cross it. */
	if (unlikely(wqe.traits == 0))
		return requester->oldest == requester->end && roce_run_silent_wqe(qp, &wqe);
	if (unlikely(qp->transport == ROCE_DC) && is_fresh && !dc_aim(qp, &wqe, &syndrome))
		return syndrome != HW_SYNDROME_NONE && refuse_current(qp, syndrome);
	return (!is_fresh || start_request(qp, &wqe)) && send_request(qp, &wqe);
}

/*
 * A second, faster loop for short RC SENDs and WRITEs, which is what sets the message rate. It
 * keeps in registers what send_next() must read again after each store to a frame. It stops at any
 * WQE that is unusual or wrong, and leaves that for send_next() to send or to refuse. Without it,
 * the rate of 8-byte WRITEs is 24% lower.
 */

struct short_message {
	const struct hw_remote_segment *remote; /* NULL for a SEND */
	const uint8_t *source;
	bool is_inline;
	uint32_t length;
	uint8_t opcode;
	uint8_t operation;
	uint8_t flags;
};

/* False unless it is one block with one buffer, and no fence. Each field is read once. */
static __rte_always_inline bool decode(const struct soft_qp *qp, uint32_t qpn, const uint8_t *block,
				       uint16_t counter, struct soft_key_cache *known,
				       struct short_message *message)
{
	static const uint8_t operations[] = { ROCE_WRITE_ONLY, ROCE_WRITE_ONLY_IMM, ROCE_SEND_ONLY,
					      ROCE_SEND_ONLY_IMM };
	const struct hw_control_segment *control = (const struct hw_control_segment *)block;
	uint32_t index = rte_be_to_cpu_32(SOFT_READ_ONCE(control->index_opcode)) -
			 ((uint32_t)counter << 8 | HW_WQE_WRITE);
	uint32_t segments = rte_be_to_cpu_32(SOFT_READ_ONCE(control->qpn_segments)) - (qpn << 8);

	message->flags = SOFT_READ_ONCE(control->flags);
	if (index >= RTE_DIM(operations) || segments > HW_SEGMENTS_PER_BLOCK ||
	    (message->flags & (HW_WQE_FENCE_MASK | HW_WQE_SOLICITED)))
		return false;
	message->opcode = HW_WQE_WRITE + index;
	message->operation = operations[index];
	uint32_t headers = message->opcode < HW_WQE_SEND ? 2 : 1;
	const struct hw_data_segment *data = (const struct hw_data_segment *)block + headers;
	uint32_t length = rte_be_to_cpu_32(SOFT_READ_ONCE(data->length));

	message->remote = headers == 2 ? (const struct hw_remote_segment *)(control + 1) : NULL;
	message->length = length & ~HW_DATA_INLINE;
	if (message->length - 1 >= ROCE_LONG_PAYLOAD - 1)
		return false;
	message->is_inline = length & HW_DATA_INLINE;
	if (message->is_inline) {
		message->source = (const uint8_t *)&data->lkey;
		return segments == headers + (sizeof(length) + message->length + HW_SEGMENT_BYTES -
					      1) / HW_SEGMENT_BYTES;
	}
	if (segments != headers + 1)
		return false;
	message->source = soft_key_cache_locate(known, soft_qp_keys(qp), qp->queue.pd, data, length,
						SOFT_LOCAL_READ, true);
	return message->source != NULL;
}

/* False if the source has gone. */
static __rte_always_inline bool build(const struct soft_qp *qp, const struct roce_path *path,
				      const uint8_t *block, const struct short_message *message,
				      const struct soft_mkey *region, uint32_t psn)
{
	const struct hw_control_segment *control = (const struct hw_control_segment *)block;
	struct roce_frame frame =
		roce_frame_begin(qp, path, message->operation, 0,
				 (psn & ROCE_NUMBER_MASK) | ROCE_BTH_ACK_REQUEST, message->length);

	if (message->remote != NULL)
		*(struct roce_reth *)frame.headers =
			(struct roce_reth){ message->remote->address, message->remote->rkey,
					    rte_cpu_to_be_32(message->length) };
	if (message->opcode == HW_WQE_WRITE_IMM || message->opcode == HW_WQE_SEND_IMM)
		memcpy(frame.payload - ROCE_IMM_BYTES, &control->immediate, ROCE_IMM_BYTES);
	if (message->is_inline)
		soft_copy(frame.payload, message->source, message->length);
	else if (unlikely(!soft_piece_read(
			 (struct soft_piece){ (uint8_t *)(uintptr_t)message->source, region },
			 frame.payload, message->length)))
		return false;
	roce_frame_send(path, &frame, NULL);
	return true;
}

/* The burst, the send queue, the requests outstanding and the window each set a bound. */
static uint32_t most_messages(struct soft_qp *qp)
{
	const struct requester *requester = &qp->requester;
	uint32_t in_flight = requester->next_psn - requester->unacked_psn;

	if (qp->transport != ROCE_RC || !qp->queue.memory.direct ||
	    requester->current != requester->end || in_flight >= requester->limit ||
	    !soft_sq_has_work(&qp->queue))
		return 0;
	uint32_t posted = (uint16_t)(qp->queue.sq.posted - qp->queue.sq.started);
	uint32_t room = requester->outstanding_mask + 1 - (requester->end - requester->oldest);

	return RTE_MIN(RTE_MIN(posted, room),
		       RTE_MIN(requester->limit - in_flight, burst_room(&qp->queue.share->burst)));
}

static __rte_noinline void send_short(struct soft_qp *qp)
{
	uint32_t most = most_messages(qp), sent = 0;

	if (most == 0)
		return;
	const struct requester before = qp->requester;
	const struct roce_path path = qp->path;
	const uint8_t *ring = soft_ring_at(&qp->queue.sq.ring, 0, HW_BLOCK_BYTES, false);
	const uint32_t ring_mask = qp->queue.sq.ring.mask, qpn = qp->queue.object.number;
	const uint16_t first = qp->queue.sq.started;
	struct soft_key_cache known = { 0 };

	for (; sent < most; sent++) {
		uint16_t counter = first + sent;
		const uint8_t *block = ring + (counter * HW_BLOCK_BYTES & ring_mask);
		uint32_t psn = before.fresh_psn + sent;
		struct short_message message;

		if (!decode(qp, qpn, block, counter, &known, &message) ||
		    !build(qp, &path, block, &message, known.mkey, psn))
			break;
		*requester_outstanding(&before, before.end + sent) =
			(struct outstanding){ .first_psn = psn,
					      .end_psn = psn + 1,
					      .counter = counter,
					      .blocks = 1,
					      .opcode = message.opcode,
					      .flags = message.flags };
	}
	qp->queue.sq.started += sent;
	qp->requester.current = qp->requester.end += sent;
	qp->requester.next_psn = qp->requester.sent_psn = qp->requester.fresh_psn += sent;
}

static bool send_requests(struct soft_qp *qp)
{
	struct requester *requester = &qp->requester;
	struct soft_share *share = qp->queue.share;
	bool more = !requester->waiting_out_rnr;

	if (more)
		send_short(qp);
	for (unsigned int i = 0; more && i < SOFT_WQES_PER_TURN && burst_room(&share->burst) > 0;
	     i++)
		more = send_next(qp);
	if (requester->next_psn != requester->unacked_psn && !timer_is_running(&qp->queue.timer))
		requester_restart_timer(qp);
	return more;
}

bool requester_send(struct soft_qp *qp)
{
	if (unlikely(qp->queue.share->now < qp->requester.lossy_until))
		return requester_send_after_loss(qp, send_requests);
	return send_requests(qp);
}
