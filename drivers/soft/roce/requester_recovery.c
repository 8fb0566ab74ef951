/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the requester does about loss and silence: its timeouts, its window, and its probes.
 *
 * A QP fails after retries + 1 of its ACK timeouts without progress. Within that time it resends
 * sooner: first after a short wait, and then after twice as long each time, up to the timeout. So a
 * timeout that outlasts a long pause costs nothing when a packet is merely lost. NVIDIA describes
 * the same scheme for a ConnectX, as adaptive retransmission.
 */
#include <rte_bitops.h>

#include "flush_icrc.h"
#include "log.h"
#include "requester.h"

/* Timeouts are codes, for 4.096 us * 2^code (IBTA volume 1, 9.7.6.1.3). This one is 67 ms. */
#define LONGEST_FIRST_WAIT 14
/* A ConnectX raises any timeout to code 16, and waits twice what the code says: 537 ms. */
#define LEAST_TIMEOUT_ON_A_NETWORK 17
#define SMALLEST_MTU 256u
/* While a silence is excused, the link is asked again after as long as it has lasted. */
#define SOONEST_REVIEW_US 50u
#define LATEST_REVIEW_US 100000u

#define LEAST_WINDOW 2u
/* Several ACKs and bursts in each window keep both ends at work. */
#define PARTS_OF_A_WINDOW 4u
#define LEAST_PROBE_WAIT_US 30u
#define LOSSY_SECONDS 60u

static unsigned int first_wait(const struct requester *requester)
{
	return RTE_MIN(requester->timeout_code, LONGEST_FIRST_WAIT);
}

static void set_wait(struct soft_qp *qp, unsigned int code)
{
	qp->requester.ack_timeout =
		code != 0 ? 4.096e-6 * (double)RTE_BIT64(code) * (double)qp->queue.share->hz : 0;
}

void requester_reset_timeout(struct soft_qp *qp)
{
	qp->requester.waited = 0;
	set_wait(qp, first_wait(&qp->requester));
}

void requester_restart_timer(struct soft_qp *qp)
{
	struct requester *requester = &qp->requester;
	struct soft_share *share = qp->queue.share;

	if (requester->ack_timeout == 0)
		return;
	requester->timeout_at = share->now + requester->ack_timeout;
	if (unlikely(share->now < requester->lossy_until))
		requester_plan_probe(qp);
	else
		timer_start(&share->timers, &qp->queue.timer, requester->timeout_at);
}

static void review_later(struct soft_qp *qp)
{
	struct soft_share *share = qp->queue.share;
	uint64_t cycles_per_us = qp->queue.share->hz / 1000000;
	uint64_t wait =
		RTE_MAX(share->now - qp->requester.timeout_at, SOONEST_REVIEW_US * cycles_per_us);

	timer_start(&share->timers, &qp->queue.timer,
		    share->now + RTE_MIN(wait, LATEST_REVIEW_US * cycles_per_us));
}

/* Counts the wait that has just ended, and chooses the next. False if the QP's time is up. */
static bool back_off(struct soft_qp *qp, unsigned int timeout)
{
	struct requester *requester = &qp->requester;
	uint32_t longest = RTE_BIT32(timeout - first_wait(requester));

	/* The first wait comes twice, so that the short ones add up to one timeout. */
	requester->waited += RTE_MIN(RTE_MAX(requester->waited, 1U), longest);
	set_wait(qp, first_wait(requester) + rte_log2_u32(RTE_MIN(requester->waited, longest)));
	return requester->waited < (requester->retries + 1U) * longest;
}

/* A path that drops large frames looks like a silent peer, and nothing else would tell of it. */
static void suspect_mtu(struct soft_qp *qp)
{
	static uint64_t next_line;
	struct roce_wqe wqe;

	if (!qp->roce->port->has_path ||
	    requester_reread(qp, requester_outstanding(&qp->requester, qp->requester.oldest),
			     &wqe) != 0)
		return;
	uint32_t mtu = 1U << qp->mtu_shift, bytes = RTE_MIN(wqe.length, mtu);

	/* It is critical so that sluice-run shows it. */
	if (bytes > SMALLEST_MTU && log_is_due(&next_line))
		log_line(
			RTE_LOG_CRIT,
			"QP %#x gets no answer to packets of %u bytes: if its peer lives, the path "
			"may not carry MTU %u, so give a smaller mtu= or raise the MTU of every "
			"hop",
			qp->queue.object.number, bytes, mtu);
}

void requester_expire(struct soft_qp *qp)
{
	struct requester *requester = &qp->requester;
	struct soft_share *share = qp->queue.share;

	if (requester->waiting_out_rnr) {
		requester->waiting_out_rnr = false;
		soft_share_wake(share, &qp->queue.sender);
		return;
	}
	if (share->now < requester->timeout_at) {
		requester_probe(qp);
		return;
	}
	qp->next_timed_out = qp->roce->timed_out;
	qp->roce->timed_out = qp;
}

void requester_take_silence(struct soft_qp *qp, enum silence silence)
{
	const struct requester *requester = &qp->requester;
	unsigned int timeout = requester->timeout_code;

	if (silence == SILENCE_EXCUSED) {
		review_later(qp);
		return;
	}
	soft_qp_counters(qp)->local_ack_timeout_err++;
	if (silence == SILENCE_UNEXPLAINED) {
		timeout = RTE_MAX(timeout, (unsigned int)LEAST_TIMEOUT_ON_A_NETWORK);
		flush_icrc_note_silence(qp);
	}
	bool goes_on = silence != SILENCE_OF_DEATH && back_off(qp, timeout);

	if (silence == SILENCE_UNEXPLAINED &&
	    (!goes_on || requester->ack_timeout > qp->queue.share->hz))
		suspect_mtu(qp);
	if (goes_on) {
		requester_resend_all(qp);
		return;
	}
	soft_qp_fail_send(qp, HW_SYNDROME_RETRY_EXCEEDED);
	soft_queue_flush(&qp->queue);
}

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
	requester->lossy_until = qp->queue.share->now + LOSSY_SECONDS * qp->queue.share->hz;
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
		requester->window += requester->window < qp->roce->port->window;
	}
	requester_set_limit(requester, requester->window);
}

bool requester_send_after_loss(struct soft_qp *qp, bool (*send)(struct soft_qp *qp))
{
	struct requester *requester = &qp->requester;
	struct soft_share *share = qp->queue.share;
	uint32_t first = requester->sent_psn;
	unsigned int withheld = burst_limit(&share->burst, part_of_window(requester));
	bool more = send(qp);

	burst_lift_limit(&share->burst, withheld);
	if (requester->timed_at == 0 && requester->sent_psn != first) {
		requester->timed_at = share->now;
		requester->timed_psn = requester->next_psn;
	}
	return more;
}

__rte_noinline void requester_plan_probe(struct soft_qp *qp)
{
	struct requester *requester = &qp->requester;
	struct soft_share *share = qp->queue.share;
	uint64_t waited = share->now - (requester->timeout_at - requester->ack_timeout);
	uint64_t wait = RTE_MAX(RTE_MAX(2 * requester->round_trip, waited),
				soft_share_cycles(share, LEAST_PROBE_WAIT_US));

	timer_start(&share->timers, &qp->queue.timer,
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
	    requester_outstanding(requester, index)->first_psn == requester->next_psn)
		index--;
	const struct outstanding *request = requester_outstanding(requester, index);

	/* A FLUSH may take long, and a repeat of one is told to wait. */
	if (request->opcode == HW_WQE_EXTENSION_FLUSH)
		return;
	requester->current = index;
	if (!request->wants_data)
		requester->next_psn--;
	else
		requester->next_psn =
			index == requester->oldest ? requester->unacked_psn : request->first_psn;
	requester->ack_mask = 0;
	requester->timed_at = 0;
	soft_qp_counters(qp)->loss_probes++;
	soft_share_wake(qp->queue.share, &qp->queue.sender);
}
