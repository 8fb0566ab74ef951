/* SPDX-License-Identifier: BSD-3-Clause */
/* Turning send WQEs into request packets. */
#include <stdlib.h>

#include "device/send_queue.h"

#define MAX_FLIGHTS 1024u
/* WQEs in one turn, for those that use no room on the link. */
#define WQES_PER_TURN (2 * LINK_BURST)

/* The operations of a message's first and middle packets, by that of its only packet. */
#define FIRST_OF(traits) ((traits)&ROCE_IS_WRITE ? ROCE_WRITE_FIRST : ROCE_SEND_FIRST)
#define MIDDLE_OF(traits) ((traits)&ROCE_IS_WRITE ? ROCE_WRITE_MIDDLE : ROCE_SEND_MIDDLE)
#define LAST_OF(only) ((only) - (ROCE_SEND_ONLY - ROCE_SEND_LAST))

bool requester_allocate(struct soft_qp *qp)
{
	uint32_t count =
		RTE_MIN(RTE_MIN(qp->sq.size, MAX_FLIGHTS), rte_align32pow2(qp->hca->window));

	qp->requester.flight_mask = count - 1;
	if (count > 0)
		qp->requester.flights = malloc(count * sizeof(struct flight));
	return count == 0 || qp->requester.flights != NULL;
}

void requester_start(struct soft_qp *qp, const struct requester_settings *settings)
{
	double seconds = 4.096e-6 * (double)(UINT64_C(1) << settings->ack_timeout);

	qp->requester = (struct requester){
		.flights = qp->requester.flights,
		.flight_mask = qp->requester.flight_mask,
		.unacked_psn = settings->first_psn,
		.next_psn = settings->first_psn,
		.sent_psn = settings->first_psn,
		.fresh_psn = settings->first_psn,
		.window = qp->hca->window,
		.ack_timeout = settings->ack_timeout != 0 ? seconds * (double)qp->hca->tsc_hz : 0,
		.max_reads = settings->max_reads,
		.retries = settings->retries,
		.retries_left = settings->retries,
		.rnr_retries = settings->rnr_retries,
		.rnr_retries_left = settings->rnr_retries,
	};
}

uint8_t requester_reread(struct soft_qp *qp, const struct flight *flight, struct soft_work *work)
{
	enum hw_cqe_syndrome syndrome = soft_sq_read(qp, flight->counter, work);

	if (syndrome == HW_SYNDROME_NONE &&
	    (work->opcode != flight->opcode ||
	     roce_packet_count(work->length, qp->mtu_shift) != flight->end_psn - flight->first_psn))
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

static inline bool must_wait(const struct requester *requester, const struct soft_work *work,
			     uint32_t packets)
{
	uint8_t fence = work->flags & HW_WQE_FENCE_MASK;

	if (requester->oldest == requester->end)
		return false;
	if (!(work->traits & ROCE_HAS_PAYLOAD) &&
	    /* Half of all PSNs at once would make earlier duplicates look like the future. */
	    (requester->reads == requester->max_reads || packets > ROCE_PSN_HALF / 2))
		return true;
	return fence == HW_WQE_FENCE_STRONG || (fence >= HW_WQE_FENCE && requester->reads > 0);
}

/* A WQE that sends nothing runs alone, so that no retransmission can cross it. */
static bool run_locally(struct soft_qp *qp, const struct soft_work *work)
{
	if (qp->requester.oldest != qp->requester.end)
		return false;
	qp->sq.started += work->blocks;
	soft_sq_complete(qp, work->opcode, work->flags, work->blocks, 0);
	return qp->state == HW_QP_RTS;
}

static inline bool start_flight(struct soft_qp *qp, const struct soft_work *work)
{
	struct requester *requester = &qp->requester;
	uint32_t packets = roce_packet_count(work->length, qp->mtu_shift);
	bool wants_data = !(work->traits & ROCE_HAS_PAYLOAD);

	if (must_wait(requester, work, packets))
		return false;
	*requester_flight(requester, requester->end++) = (struct flight){
		.first_psn = requester->fresh_psn,
		.end_psn = requester->fresh_psn + packets,
		.counter = qp->sq.started,
		.blocks = work->blocks,
		.opcode = work->opcode,
		.flags = work->flags,
		.wants_data = wants_data,
	};
	requester->fresh_psn += packets;
	requester->reads += wants_data;
	qp->sq.started += work->blocks;
	return true;
}

/* One packet that asks for data. A READ that is asked for again starts where its data stopped. */
static void send_data_request(struct soft_qp *qp, const struct soft_work *work, uint32_t offset)
{
	struct link *link = &qp->queue.share->link;
	struct roce_frame frame = roce_frame_begin(
		link, &qp->path, ROCE_RC | work->operation, 0,
		(qp->requester.next_psn & ROCE_NUMBER_MASK) | ROCE_BTH_ACK_REQUEST, 0);

	if (work->traits & ROCE_IS_READ)
		*(struct roce_reth *)frame.headers = (struct roce_reth){
			.address =
				rte_cpu_to_be_64(rte_be_to_cpu_64(work->remote_address) + offset),
			.rkey = work->rkey,
			.length = rte_cpu_to_be_32(work->length - offset),
		};
	else
		*(struct roce_atomic_eth *)frame.headers = (struct roce_atomic_eth){
			.address = work->remote_address,
			.rkey = work->rkey,
			.swap_or_add = work->atomic.swap_or_add,
			.compare = work->atomic.compare,
		};
	roce_frame_send(link, &qp->path, &frame, NULL);
}

static inline enum hw_cqe_syndrome send_payload(struct soft_qp *qp, const struct soft_work *work,
						uint32_t offset)
{
	struct link *link = &qp->queue.share->link;
	uint32_t length = RTE_MIN(work->length - offset, 1U << qp->mtu_shift);
	bool last = offset + length == work->length;
	uint8_t operation = offset == 0
				    ? (last ? work->operation : FIRST_OF(work->traits))
				    : (last ? LAST_OF(work->operation) : MIDDLE_OF(work->traits));
	uint32_t psn = qp->requester.next_psn & ROCE_NUMBER_MASK;
	bool solicited = last && (work->flags & HW_WQE_SOLICITED) &&
			 (work->traits & (ROCE_IS_SEND | ROCE_HAS_IMM));

	if (last || psn % REQUESTER_MIN_WINDOW == 0)
		psn |= ROCE_BTH_ACK_REQUEST;
	struct roce_frame frame = roce_frame_begin(link, &qp->path, ROCE_RC | operation,
						   solicited ? ROCE_BTH_SOLICITED : 0, psn, length);

	if (offset == 0 && (work->traits & ROCE_HAS_RETH))
		*(struct roce_reth *)frame.headers =
			(struct roce_reth){ work->remote_address, work->rkey,
					    rte_cpu_to_be_32(work->length) };
	if (last && (work->traits & ROCE_HAS_IMM))
		memcpy(frame.payload - ROCE_IMM_BYTES, &work->immediate, ROCE_IMM_BYTES);
	if (unlikely(work->whole == NULL)) {
		enum hw_cqe_syndrome syndrome =
			soft_buffers_gather(qp->hca, &work->buffers, offset, frame.payload, length);

		if (syndrome != HW_SYNDROME_NONE)
			return syndrome;
	}
	roce_frame_send(link, &qp->path, &frame, work->whole != NULL ? work->whole + offset : NULL);
	return HW_SYNDROME_NONE;
}

static inline bool window_is_open(const struct requester *requester)
{
	return requester->next_psn - requester->unacked_psn < requester->window;
}

/* As much of the current flight as the link and the window allow. */
static inline bool send_flight(struct soft_qp *qp, const struct soft_work *work)
{
	struct requester *requester = &qp->requester;
	const struct flight *flight = requester_flight(requester, requester->current);

	do {
		uint32_t offset = (requester->next_psn - flight->first_psn) << qp->mtu_shift;
		bool is_new = requester->next_psn == requester->sent_psn;

		if (flight->wants_data) {
			send_data_request(qp, work, offset);
			requester->next_psn = flight->end_psn;
		} else {
			enum hw_cqe_syndrome syndrome = send_payload(qp, work, offset);

			if (unlikely(syndrome != HW_SYNDROME_NONE))
				return refuse_current(qp, syndrome);
			requester->next_psn++;
		}
		if (likely(is_new))
			requester->sent_psn = requester->next_psn;
		else
			soft_qp_counters(qp)->retransmitted_packets++;
		if (requester->next_psn == flight->end_psn) {
			requester->current++;
			break;
		}
	} while (link_room(&qp->queue.share->link) > 0 && window_is_open(requester));
	return true;
}

/* False if the QP has to wait for a doorbell, a response or a timer. */
static inline bool send_next(struct soft_qp *qp)
{
	struct requester *requester = &qp->requester;
	bool is_fresh = requester->current == requester->end;
	struct soft_work work;

	/* The doorbell record comes first, so that the next ACK knows that there is work to wake
	 * for. */
	if (is_fresh &&
	    (!soft_sq_has_work(qp) || requester->end - requester->oldest > requester->flight_mask))
		return false;
	if (!window_is_open(requester))
		return false;
	enum hw_cqe_syndrome syndrome =
		is_fresh ? soft_sq_read(qp, qp->sq.started, &work)
			 : requester_reread(qp, requester_flight(requester, requester->current),
					    &work);

	if (unlikely(syndrome != HW_SYNDROME_NONE))
		return refuse_current(qp, syndrome);
	if (unlikely(work.traits == 0))
		return run_locally(qp, &work);
	return (!is_fresh || start_flight(qp, &work)) && send_flight(qp, &work);
}

bool requester_send(struct soft_qp *qp)
{
	struct requester *requester = &qp->requester;
	struct soft_share *share = qp->queue.share;
	bool more = !requester->waiting_out_rnr;

	for (unsigned int i = 0; more && i < WQES_PER_TURN && link_room(&share->link) > 0; i++)
		more = send_next(qp);
	if (requester->next_psn != requester->unacked_psn && requester->ack_timeout != 0 &&
	    !timer_is_running(&qp->timer))
		timer_start(&share->timers, &qp->timer, share->now + requester->ack_timeout);
	return more;
}
