/* SPDX-License-Identifier: BSD-3-Clause */
#include "dcqcn.h"

#include "transmit.h"

/* Software has no line rate. From this one, a few CNPs reach any that a link may have. */
#define FULL_RATE 100000.0F
/* After a cut, raises close in on the target, add small steps so many times, and then large ones.
 */
#define CAUTIOUS_RAISES 45u
/* Alpha and its gain are set in these parts of 1. */
#define ALPHA_UNITS 1024.0F

#define SETTING(qp, name) ((qp)->roce->port->dcqcn[HW_DCQCN_##name])
#define SETTING_CYCLES(qp, name) soft_share_cycles((qp)->queue.share, SETTING(qp, name))

/* How far a QP may catch up, since timers and turns come late. */
#define CREDIT_US 100u
/* Timers are too coarse to space packets, so the end of a wait is spent in line. */
#define IN_LINE_US 60u
/* After this long, alpha is as good as 0. */
#define ALPHA_MEMORY_PERIODS 8192u

static bool is_on(const struct soft_qp *qp, uint8_t priorities)
{
	return qp->has_dcqcn &&
	       priority_is_in(qp->roce->port->priorities, qp->responder.sender.marks, priorities);
}

void dcqcn_note_mark(struct soft_qp *qp)
{
	struct soft_share *share = qp->queue.share;

	share->counters.np_ecn_marked_roce_packets++;
	if (!is_on(qp, qp->roce->port->notifying) || share->now < qp->dcqcn.next_cnp)
		return;
	qp->dcqcn.next_cnp = share->now + SETTING_CYCLES(qp, np_min_time_between_cnps);
	qp->dcqcn.owes_cnp = true;
	soft_share_wake_first(share, &qp->responder.sender);
}

void dcqcn_send_cnp(struct soft_qp *qp)
{
	struct roce_path path = qp->path;

	roce_path_set_class(&path, SETTING(qp, np_cnp_dscp) << 2 | ROCE_ECN_CAPABLE,
			    SETTING(qp, np_cnp_prio_mode) ? qp->responder.sender.marks.pcp
							  : SETTING(qp, np_cnp_prio));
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
	uint64_t period = SETTING_CYCLES(qp, rp_time_reset);
	uint32_t fast = SETTING(qp, rp_threshold), cautious = fast + CAUTIOUS_RAISES;

	while (dcqcn->is_paced && qp->queue.share->now >= dcqcn->raised_at + period) {
		dcqcn->raised_at += period;
		if (++dcqcn->raises > cautious)
			dcqcn->target +=
				(float)SETTING(qp, rp_hai_rate) * (float)(dcqcn->raises - cautious);
		else if (dcqcn->raises > fast)
			dcqcn->target += (float)SETTING(qp, rp_ai_rate);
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

static void let_alpha_decay(struct dcqcn *dcqcn, float factor, uint64_t periods)
{
	for (periods = RTE_MIN(periods, ALPHA_MEMORY_PERIODS); periods > 0; periods /= 2) {
		dcqcn->alpha *= periods % 2 ? factor : 1;
		factor *= factor;
	}
}

static float cut_rate(const struct soft_qp *qp)
{
	float left = 1 - qp->dcqcn.alpha * ALPHA_UNITS / (float)(1U << SETTING(qp, rp_gd));

	return qp->dcqcn.rate * RTE_MAX(left, (float)SETTING(qp, rp_min_dec_fac) / 100);
}

void dcqcn_take_cnp(struct soft_qp *qp)
{
	struct dcqcn *dcqcn = &qp->dcqcn;
	const float memory = (float)SETTING(qp, rp_dce_tcp_g) / ALPHA_UNITS;
	uint64_t now = qp->queue.share->now;

	if (!is_on(qp, qp->roce->port->reacting)) {
		soft_qp_counters(qp)->rp_cnp_ignored++;
		return;
	}
	soft_qp_counters(qp)->rp_cnp_handled++;
	raise_rate(qp);
	const bool is_first = !dcqcn->is_paced;

	if (is_first) {
		dcqcn->is_paced = true;
		dcqcn->rate = FULL_RATE;
		dcqcn->alpha = (float)(SETTING(qp, rp_initial_alpha_value) + 1) / ALPHA_UNITS;
		dcqcn->timer.expire = wake_senders;
	} else if (now < dcqcn->cut_at + SETTING_CYCLES(qp, rp_rate_reduce_monitor_period)) {
		return; /* a card may send them far more often than we do */
	} else {
		let_alpha_decay(dcqcn, memory,
				(now - dcqcn->cut_at) / SETTING_CYCLES(qp, rp_dce_tcp_rtt));
	}
	if (is_first || dcqcn->raises > 0 || SETTING(qp, rp_clamp_tgt_rate))
		dcqcn->target = dcqcn->rate;
	dcqcn->rate = cut_rate(qp);
	if (is_first && SETTING(qp, rp_rate_to_set_on_first_cnp) != 0)
		dcqcn->target = dcqcn->rate = (float)SETTING(qp, rp_rate_to_set_on_first_cnp);
	dcqcn->rate = RTE_MAX(dcqcn->rate, (float)SETTING(qp, rp_min_rate));
	dcqcn->target = RTE_MAX(dcqcn->target, dcqcn->rate);
	dcqcn->alpha += (1 - memory) * (1 - dcqcn->alpha);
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
