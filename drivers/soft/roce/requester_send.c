/* SPDX-License-Identifier: BSD-3-Clause */
/* Deciding what a reliable QP sends next. */
#include <stdlib.h>

#include "device/local_work.h"
#include "roce/dc.h"
#include "roce/request.h"

#define MAX_FLIGHTS 1024u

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
	qp->requester = (struct requester){
		.flights = qp->requester.flights,
		.flight_mask = qp->requester.flight_mask,
		.last_sync = UINT32_MAX,
		.unacked_psn = settings->first_psn,
		.next_psn = settings->first_psn,
		.sent_psn = settings->first_psn,
		.fresh_psn = settings->first_psn,
		.window = qp->hca->window,
		.timeout_code = settings->ack_timeout,
		.max_reads = settings->max_reads,
		.retries = settings->retries,
		.rnr_retries = settings->rnr_retries,
		.rnr_retries_left = settings->rnr_retries,
	};
	requester_set_limit(&qp->requester, qp->hca->window);
	requester_reset_timeout(qp);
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
	/* Not every responder holds it back until the sync is done, and ours would stop all after
	 * it. */
	if ((work->traits & ROCE_IS_ATOMIC_WRITE) &&
	    requester->last_sync - requester->oldest < requester->end - requester->oldest)
		return true;
	return fence == HW_WQE_FENCE_STRONG || (fence >= HW_WQE_FENCE && requester->reads > 0);
}

static inline bool start_flight(struct soft_qp *qp, const struct soft_work *work)
{
	struct requester *requester = &qp->requester;
	uint32_t packets = roce_packet_count(work->length, qp->mtu_shift);
	bool wants_data = !(work->traits & ROCE_HAS_PAYLOAD);

	if (must_wait(requester, work, packets))
		return false;
	if (unlikely(work->traits & ROCE_IS_FLUSH) &&
	    (work->immediate & RTE_BE32(HW_FLUSH_PERSISTENCE)))
		requester->last_sync = requester->end;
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

static inline bool window_is_open(const struct requester *requester)
{
	return requester->next_psn - requester->unacked_psn < requester->limit;
}

/* As much of the current flight as the link and the window allow. */
static inline bool send_flight(struct soft_qp *qp, const struct soft_work *work)
{
	struct requester *requester = &qp->requester;
	const struct flight *flight = requester_flight(requester, requester->current);

	do {
		uint32_t offset = (requester->next_psn - flight->first_psn) << qp->mtu_shift;
		bool is_new = requester->next_psn == requester->sent_psn;

		enum hw_cqe_syndrome syndrome =
			flight->wants_data ? roce_send_data_request(qp, work, offset)
					   : roce_send_payload(qp, &qp->path, work, offset);

		if (unlikely(syndrome != HW_SYNDROME_NONE))
			return refuse_current(qp, syndrome);
		requester->next_psn =
			flight->wants_data ? flight->end_psn : requester->next_psn + 1;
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
	/* A WQE that sends nothing runs alone, so that no retransmission can cross it. */
	if (unlikely(work.traits == 0))
		return requester->oldest == requester->end && soft_run_local_work(qp, &work);
	if (unlikely(qp->transport == ROCE_DC) && is_fresh && !dc_aim(qp, &work, &syndrome))
		return syndrome != HW_SYNDROME_NONE && refuse_current(qp, syndrome);
	return (!is_fresh || start_flight(qp, &work)) && send_flight(qp, &work);
}

static bool send_requests(struct soft_qp *qp)
{
	struct requester *requester = &qp->requester;
	struct soft_share *share = qp->queue.share;
	bool more = !requester->waiting_out_rnr;

	if (more)
		requester_send_short(qp);
	for (unsigned int i = 0; more && i < SOFT_WQES_PER_TURN && link_room(&share->link) > 0; i++)
		more = send_next(qp);
	if (requester->next_psn != requester->unacked_psn && !timer_is_running(&qp->timer))
		requester_restart_timer(qp);
	return more;
}

bool requester_send(struct soft_qp *qp)
{
	if (unlikely(qp->queue.share->now < qp->requester.wary_until))
		return requester_send_warily(qp, send_requests);
	return send_requests(qp);
}
