/* SPDX-License-Identifier: BSD-3-Clause */
#include "arrivals.h"

#include <rte_common.h>

#include "process.h"
#include "tests.h"
#include "verify.h"

/* A receive's id says which lane posted it, and into which of its slots. */
#define ID_SLOT_SHIFT 32
/* Without faults nothing should be missing, so the peer may only have lost its CPU. */
#define QUIET_SECONDS 2.0
#define QUIET_SECONDS_WITH_FAULTS 0.05

static inline bool each_has_a_slot(const struct session *session)
{
	return session->plan.verify && plan_sends(&session->plan) &&
	       !(session->test->echoed && session->transport->reliable);
}

static inline char *inbox(const struct session *session, const struct lane *lane, uint64_t slot)
{
	return lane->slots + ((session->test->echoed ? ECHO_IN_SLOT : 0) + slot) * session->stride;
}

/* All into one slot. */
static int post_receives(struct session *session, struct lane *lane, uint64_t slot, int count)
{
	uint32_t length = plan_sends(&session->plan) ? session->grh_bytes + session->plan.size : 0;
	struct sluice_sge sge = { inbox(session, lane, slot), length, session->lkey };
	uint64_t id = slot << ID_SLOT_SHIFT | (uint64_t)(lane - session->lanes);
	struct sluice_recv requests[POLL_BURST];

	for (int i = 0; i < count; i++)
		requests[i] = (struct sluice_recv){ .id = id, .sges = &sge, .sge_count = 1 };
	int posted = lane->srq != NULL ? sluice_post_srq_recv(lane->srq, requests, count)
				       : sluice_post_recv(lane->qp, requests, count);

	return posted == count ? 0 : session_fail_call(session, "post a receive", posted);
}

int lane_replenish(struct session *session, struct lane *lane)
{
	bool apart = each_has_a_slot(session);

	while (lane->receives_owed > 0) {
		uint32_t count = apart ? 1 : RTE_MIN(lane->receives_owed, (uint32_t)POLL_BURST);

		lane->receives_owed -= count;
		if (post_receives(session, lane, apart ? lane->receives_owed : 0, (int)count) != 0)
			return -1;
	}
	return 0;
}

static const char *sent_data(const struct session *session,
			     const struct sluice_completion *completion)
{
	return inbox(session, &session->lanes[(uint32_t)completion->id],
		     completion->id >> ID_SLOT_SHIFT) +
	       session->grh_bytes;
}

static void check_in_order(struct session *session, struct lane *lane,
			   const struct sluice_completion *completion)
{
	uint32_t count = session->marked ? RTE_MIN(completion->imm, session->plan.burst) : 1;

	if (!session->marked)
		verify_notice(session, lane->received, completion);
	for (; count > 0; count--, lane->received++)
		verify_check(session, lane, lane->received,
			     plan_sends(&session->plan) ? sent_data(session, completion)
							: lane_slot(session, lane, lane->received),
			     session->plan.size);
}

static void take_numbered(struct session *session, struct lane *lane,
			  const struct sluice_completion *completion)
{
	uint64_t message = sequence_number(&lane->sequence, completion->imm);

	if (!sequence_add(&lane->sequence, message)) {
		session->duplicates++;
		return;
	}
	lane->received++;
	if (!session->plan.verify)
		return;
	verify_notice(session, message, completion);
	if (plan_sends(&session->plan)) {
		verify_check(session, lane, message, sent_data(session, completion),
			     session->plan.size);
		return;
	}
	const char *data = inbox(session, lane, message % session->receives);

	/* Nothing holds an unreliable WRITE back until the one before it has been read. */
	if (!verify_check_unless_overwritten(session, lane, message, data))
		lane->received--;
}

int arrivals_take(struct session *session, const struct sluice_completion *completions, int count)
{
	for (int i = 0; i < count; i++) {
		const struct sluice_completion *completion = &completions[i];
		struct lane *poster = &session->lanes[(uint32_t)completion->id];
		struct lane *lane =
			session->srq != NULL ? sluice_qp_context(completion->qp) : poster;

		if (!session->transport->reliable)
			take_numbered(session, lane, completion);
		else if (session->plan.verify)
			check_in_order(session, lane, completion);
		else
			lane->received++;
		if (each_has_a_slot(session)) {
			if (post_receives(session, poster, completion->id >> ID_SLOT_SHIFT, 1) != 0)
				return -1;
			continue;
		}
		poster->receives_owed++;
		if ((i + 1 == count || completions[i + 1].id != completion->id) &&
		    lane_replenish(session, poster) != 0)
			return -1;
	}
	return 0;
}

int arrivals_poll(struct session *session)
{
	struct sluice_completion completions[POLL_BURST];
	int polled = session_poll(session, completions);

	return polled > 0 && arrivals_take(session, completions, polled) != 0 ? -1 : polled;
}

uint64_t arrivals_total(const struct session *session)
{
	uint64_t received = 0;

	for (uint32_t i = 0; i < session->plan.qps; i++)
		received += session->lanes[i].received;
	return received;
}

int arrivals_await_stragglers(struct session *session, uint64_t messages)
{
	double quiet = session->plan.faulty ? QUIET_SECONDS_WITH_FAULTS : QUIET_SECONDS;
	double last_arrival = seconds_now();

	while (arrivals_total(session) < messages) {
		double now = seconds_now();
		int polled = arrivals_poll(session);

		if (polled < 0 || session_step(session, polled > 0) < 0)
			return -1;
		if (polled > 0)
			last_arrival = now;
		else if (now - last_arrival > quiet)
			break;
	}
	return 0;
}
