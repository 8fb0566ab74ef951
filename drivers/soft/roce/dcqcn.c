/* SPDX-License-Identifier: BSD-3-Clause */
#include "dcqcn.h"

#include "transmit.h"

/* Software has no line rate. From this one, a few CNPs reach any that a link may have. */
#define FULL_RATE 100000.0F
#define LEAST_RATE 10.0F
#define ADDITIVE_STEP 5.0F
#define HYPER_STEP 50.0F
/* After a cut, raises close in on the target, then add small steps to it, then growing ones. */
#define FAST_RAISES 5u
#define CAUTIOUS_RAISES 50u
#define ALPHA_GAIN (1.0F / 256)

#define CNP_INTERVAL_US 50u
#define ALPHA_PERIOD_US 55u
#define RAISE_PERIOD_US 300u
/* How far a QP may catch up, since timers and turns come late. */
#define CREDIT_US 100u
/* Timers are too coarse to space packets, so the end of a wait is spent in line. */
#define IN_LINE_US 60u
/* After this long, alpha is as good as 0. */
#define ALPHA_MEMORY_PERIODS 2048u

void dcqcn_note_mark(struct soft_qp *qp)
{
	struct soft_share *share = qp->queue.share;

	share->counters.np_ecn_marked_roce_packets++;
	if (!qp->uses_ecn || share->now < qp->dcqcn.next_cnp)
		return;
	qp->dcqcn.next_cnp = share->now + soft_share_cycles(share, CNP_INTERVAL_US);
	qp->dcqcn.owes_cnp = true;
	soft_share_wake_first(share, &qp->responder.sender);
}

void dcqcn_send_cnp(struct soft_qp *qp)
{
	struct roce_path path = qp->path;

	roce_path_set_class(&path, ROCE_CNP_DSCP << 2 | ROCE_ECN_CAPABLE, ROCE_CNP_PRIORITY);
	path.header[path.bth_offset + offsetof(struct roce_bth, qpn)] = ROCE_BTH_BECN;
	struct roce_frame frame = roce_frame_begin(qp, &path, ROCE_CNP, 0, 0, ROCE_CNP_BYTES);

	((struct roce_bth *)frame.payload - 1)->flags = 0;
	memset(frame.payload, 0, ROCE_CNP_BYTES);
	roce_frame_send(&path, &frame, NULL);
	qp->dcqcn.owes_cnp = false;
	soft_qp_counters(qp)->np_cnp_sent++;
}

/* Makes the raises that have fallen due, so that no timer has to. */
static void raise_rate(struct soft_qp *qp)
{
	struct dcqcn *dcqcn = &qp->dcqcn;
	uint64_t period = soft_share_cycles(qp->queue.share, RAISE_PERIOD_US);

	while (dcqcn->is_paced && qp->queue.share->now >= dcqcn->raised_at + period) {
		dcqcn->raised_at += period;
		if (++dcqcn->raises > CAUTIOUS_RAISES)
			dcqcn->target += HYPER_STEP * (float)(dcqcn->raises - CAUTIOUS_RAISES);
		else if (dcqcn->raises > FAST_RAISES)
			dcqcn->target += ADDITIVE_STEP;
		dcqcn->rate = (dcqcn->rate + dcqcn->target) / 2;
		dcqcn->is_paced = dcqcn->rate < FULL_RATE;
	}
}

static void wake_senders(struct timer *timer)
{
	struct soft_qp *qp = container_of(timer, struct soft_qp, dcqcn.timer);

	soft_share_wake(qp->queue.share, &qp->responder.sender);
	soft_share_wake(qp->queue.share, &qp->queue.sender);
}

static void let_alpha_decay(struct dcqcn *dcqcn, uint64_t periods)
{
	float factor = 1 - ALPHA_GAIN;

	for (periods = RTE_MIN(periods, ALPHA_MEMORY_PERIODS); periods > 0; periods /= 2) {
		dcqcn->alpha *= periods % 2 ? factor : 1;
		factor *= factor;
	}
}

void dcqcn_take_cnp(struct soft_qp *qp)
{
	struct dcqcn *dcqcn = &qp->dcqcn;
	const struct soft_share *share = qp->queue.share;
	uint64_t now = share->now;

	if (!qp->uses_ecn) {
		soft_qp_counters(qp)->rp_cnp_ignored++;
		return;
	}
	soft_qp_counters(qp)->rp_cnp_handled++;
	raise_rate(qp);
	if (!dcqcn->is_paced) {
		dcqcn->is_paced = true;
		dcqcn->rate = FULL_RATE;
		dcqcn->alpha = 1;
		dcqcn->timer.expire = wake_senders;
	} else if (now < dcqcn->cut_at + soft_share_cycles(share, CNP_INTERVAL_US)) {
		return; /* a card may send them far more often than we do */
	} else {
		let_alpha_decay(dcqcn,
				(now - dcqcn->cut_at) / soft_share_cycles(share, ALPHA_PERIOD_US));
	}
	dcqcn->target = dcqcn->rate;
	dcqcn->rate = RTE_MAX(dcqcn->rate * (1 - dcqcn->alpha / 2), LEAST_RATE);
	dcqcn->alpha += ALPHA_GAIN * (1 - dcqcn->alpha);
	dcqcn->raises = 0;
	dcqcn->cut_at = now;
	dcqcn->raised_at = now;
}

bool dcqcn_pace(struct soft_qp *qp, bool (*send)(struct soft_qp *qp))
{
	struct soft_share *share = qp->queue.share;
	struct dcqcn *dcqcn = &qp->dcqcn;

	raise_rate(qp);
	if (dcqcn->next_send > share->now + soft_share_cycles(share, IN_LINE_US)) {
		timer_start(&share->timers, &dcqcn->timer,
			    dcqcn->next_send - soft_share_cycles(share, IN_LINE_US));
		return false;
	}
	if (dcqcn->next_send > share->now)
		return true;
	float cycles_per_byte = (float)qp->queue.share->hz * 8e-6F / dcqcn->rate;
	uint64_t credit =
		RTE_MIN(share->now - dcqcn->next_send, soft_share_cycles(share, CREDIT_US));
	uint64_t before = share->counters.roce_sent.bytes;
	unsigned int withheld = burst_limit(
		&share->burst, 1 + ((uint32_t)((float)credit / cycles_per_byte) >> qp->mtu_shift));
	bool more = send(qp);

	burst_lift_limit(&share->burst, withheld);
	dcqcn->next_send =
		share->now - credit +
		(uint64_t)((float)(share->counters.roce_sent.bytes - before) * cycles_per_byte);
	return more;
}

void dcqcn_stop(struct dcqcn *dcqcn)
{
	timer_remove(&dcqcn->timer);
	*dcqcn = (struct dcqcn){ 0 };
}
