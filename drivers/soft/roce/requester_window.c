/* SPDX-License-Identifier: BSD-3-Clause */
/* How a requester adapts to loss: its window, its repairs and its probes. */
#include "device/qp.h"

#define LEAST_WINDOW 2u
/* Several ACKs and bursts in each window keep both ends at work. */
#define PARTS_OF_A_WINDOW 4u
#define LEAST_PROBE_WAIT_US 30u
#define WARY_SECONDS 60u

static uint32_t part_of_window(const struct requester *requester)
{
	return RTE_MAX(requester->limit / PARTS_OF_A_WINDOW, 1U);
}

void requester_set_limit(struct requester *requester, uint32_t limit)
{
	requester->limit = limit;
	requester->ack_mask =
		RTE_MIN(rte_align32prevpow2(part_of_window(requester)), REQUESTER_ACK_INTERVAL) - 1;
}

void requester_go_back(struct soft_qp *qp)
{
	struct requester *requester = &qp->requester;

	requester->next_psn = requester->unacked_psn;
	requester->current = requester->oldest;
	requester->recovering = true;
	requester->timed_at = 0;
}

static void shrink_window(struct soft_qp *qp, uint32_t divisor)
{
	struct requester *requester = &qp->requester;

	requester->window =
		RTE_MAX(requester->window - RTE_MAX(requester->window / divisor, 1U), LEAST_WINDOW);
	requester->acked_in_window = 0;
	requester->wary_until = qp->queue.share->now + WARY_SECONDS * qp->hca->tsc_hz;
}

/* A loss may mean a full queue somewhere, and all that follows it is sent in vain. */
void requester_resend_all(struct soft_qp *qp)
{
	shrink_window(qp, 2);
	requester_set_limit(&qp->requester, qp->requester.window);
	requester_go_back(qp);
	soft_share_wake(qp->queue.share, &qp->queue.sender);
}

/* The responder may have kept what followed, and its answer to this one packet will tell. */
void requester_repair(struct soft_qp *qp)
{
	if (qp->requester.limit > 1)
		shrink_window(qp, 8);
	requester_set_limit(&qp->requester, 1);
	requester_go_back(qp);
	soft_share_wake(qp->queue.share, &qp->queue.sender);
}

void requester_adapt(struct soft_qp *qp, uint32_t psn)
{
	struct requester *requester = &qp->requester;
	uint32_t acked = psn - requester->unacked_psn;

	if (requester->timed_at != 0 && !psn_is_before(psn, requester->timed_psn)) {
		uint64_t sample = qp->queue.share->now - requester->timed_at;

		requester->round_trip = requester->round_trip != 0
						? (7 * requester->round_trip + sample) / 8
						: sample;
		requester->timed_at = 0;
	}
	requester->acked_in_window += acked;
	/* The answer to a repair says that the next packet is missing too. */
	if (requester->limit == 1 && acked == 1 && psn != requester->sent_psn) {
		shrink_window(qp, 2);
	} else if (requester->acked_in_window >= requester->window) {
		requester->acked_in_window = 0;
		requester->window += requester->window < qp->hca->window;
	}
	requester_set_limit(requester, requester->window);
}

bool requester_send_warily(struct soft_qp *qp, bool (*send)(struct soft_qp *qp))
{
	struct requester *requester = &qp->requester;
	struct soft_share *share = qp->queue.share;
	uint32_t first = requester->sent_psn;
	unsigned int withheld = link_ration(&share->link, part_of_window(requester));
	bool more = send(qp);

	link_end_ration(&share->link, withheld);
	if (requester->timed_at == 0 && requester->sent_psn != first) {
		requester->timed_at = share->now;
		requester->timed_psn = requester->next_psn;
	}
	return more;
}

void requester_plan_probe(struct soft_qp *qp)
{
	struct requester *requester = &qp->requester;
	struct soft_share *share = qp->queue.share;
	uint64_t waited = share->now - (requester->timeout_at - requester->ack_timeout);
	uint64_t wait = RTE_MAX(RTE_MAX(2 * requester->round_trip, waited),
				qp->hca->tsc_hz * LEAST_PROBE_WAIT_US / 1000000);

	timer_start(&share->timers, &qp->timer,
		    requester->round_trip != 0 ? RTE_MIN(share->now + wait, requester->timeout_at)
					       : requester->timeout_at);
}

/* Whatever was lost, the last packet draws an answer, and if nothing was it costs only itself. */
void requester_probe(struct soft_qp *qp)
{
	struct requester *requester = &qp->requester;

	requester_plan_probe(qp);
	if (requester->next_psn == requester->unacked_psn)
		return;
	uint32_t index = requester->current;

	if (index == requester->end ||
	    requester_flight(requester, index)->first_psn == requester->next_psn)
		index--;
	const struct flight *flight = requester_flight(requester, index);

	/* A FLUSH may take long, and a repeat of one is told to wait. */
	if (flight->opcode == HW_WQE_EXTENSION_FLUSH)
		return;
	requester->current = index;
	if (!flight->wants_data)
		requester->next_psn--;
	else
		requester->next_psn =
			index == requester->oldest ? requester->unacked_psn : flight->first_psn;
	requester->ack_mask = 0;
	requester->timed_at = 0;
	soft_qp_counters(qp)->loss_probes++;
	soft_share_wake(qp->queue.share, &qp->queue.sender);
}
