/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the requester does about silence.
 *
 * A QP fails after retries + 1 of its ACK timeouts without progress. Within that time it resends
 * sooner: first after a short wait, and then after twice as long each time, up to the timeout. So a
 * timeout that outlasts a long pause costs nothing when a packet is merely lost. NVIDIA describes
 * the same scheme for a ConnectX, as adaptive retransmission.
 */
#include <rte_bitops.h>

#include "device/send_queue.h"
#include "log.h"
#include "roce/flush_icrc.h"

/* Timeouts are codes, for 4.096 us * 2^code (IBTA volume 1, 9.7.6.1.3). This one is 67 ms. */
#define LONGEST_FIRST_WAIT 14
/* A ConnectX raises any timeout to code 16, and waits twice what the code says: 537 ms. */
#define LEAST_TIMEOUT_ON_A_NETWORK 17
#define SMALLEST_MTU 256u
/* While a silence is excused, the link is asked again after as long as it has lasted. */
#define SOONEST_REVIEW_US 50u
#define LATEST_REVIEW_US 100000u

static unsigned int first_wait(const struct requester *requester)
{
	return RTE_MIN(requester->timeout_code, LONGEST_FIRST_WAIT);
}

static void set_wait(struct soft_qp *qp, unsigned int code)
{
	qp->requester.ack_timeout =
		code != 0 ? 4.096e-6 * (double)RTE_BIT64(code) * (double)qp->hca->tsc_hz : 0;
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
	if (unlikely(share->now < requester->wary_until))
		requester_plan_probe(qp);
	else
		timer_start(&share->timers, &qp->timer, requester->timeout_at);
}

static void review_later(struct soft_qp *qp)
{
	struct soft_share *share = qp->queue.share;
	uint64_t cycles_per_us = qp->hca->tsc_hz / 1000000;
	uint64_t wait =
		RTE_MAX(share->now - qp->requester.timeout_at, SOONEST_REVIEW_US * cycles_per_us);

	timer_start(&share->timers, &qp->timer,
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
	struct soft_work work;

	if (!port_has_path(&qp->hca->port) ||
	    requester_reread(qp, requester_flight(&qp->requester, qp->requester.oldest), &work) !=
		    0)
		return;
	uint32_t mtu = 1U << qp->mtu_shift, bytes = RTE_MIN(work.length, mtu);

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
	enum silence silence = link_judge_silence(&share->link, (const void *)qp->path.header,
						  requester->timeout_at, share->now);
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
	    (!goes_on || requester->ack_timeout > qp->hca->tsc_hz))
		suspect_mtu(qp);
	if (goes_on)
		requester_resend_all(qp);
	else
		soft_qp_fail_send(qp, HW_SYNDROME_RETRY_EXCEEDED);
}
