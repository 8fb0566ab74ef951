/* SPDX-License-Identifier: BSD-3-Clause */
/* The latency tests: one message at a time. */
#include <rte_cycles.h>

#include "arrivals.h"
#include "flush.h"
#include "report.h"
#include "session.h"
#include "tests.h"
#include "verify.h"

#define REPLENISH_AT 16

/* A plain WRITE gives its target no completion, so its last byte says which message it is. */
static inline bool is_tagged(const struct session *session)
{
	return session->plan.opcode == SLUICE_OP_WRITE;
}

static inline uint8_t tag_of(uint64_t message)
{
	return (uint8_t)(message + 1);
}

/* Returns how many completions it took. */
static inline int take_completions(struct session *session, struct lane *lane)
{
	struct sluice_completion completions[POLL_BURST];
	int polled = session_poll(session, completions);

	for (int i = 0; i < polled; i++) {
		if (completions[i].opcode < SLUICE_OP_RECV) {
			lane->completed = completions[i].id;
			continue;
		}
		if (session->plan.verify)
			verify_notice(session, lane->received, &completions[i]);
		lane->received++;
		lane->receives_owed++;
	}
	return polled;
}

static inline int send_echo(struct session *session, struct lane *lane)
{
	struct sluice_send *request = lane->requests;
	char *out = lane->slots + ECHO_OUT_SLOT * session->stride;

	while (unlikely(lane->posted - lane->completed >= ECHO_MOST_UNACKNOWLEDGED)) {
		if (take_completions(session, lane) < 0 || session_step(session, false) < 0)
			return -1;
	}
	if (session->plan.verify)
		verify_fill(session, lane, lane->posted, out, session->plan.size);
	if (is_tagged(session))
		out[session->plan.size - 1] = (char)tag_of(lane->posted);
	request->imm = (uint32_t)lane->posted;
	request->id = ++lane->posted;
	request->flags &= ~SLUICE_SEND_SIGNALED;
	if (lane->posted % ECHO_SIGNAL_EVERY == 0)
		request->flags |= SLUICE_SEND_SIGNALED;
	return session_post(session, lane, request, 1);
}

/* Gives 1, as session_step() does, if the client has finished instead. */
static inline int await_echo(struct session *session, struct lane *lane, uint64_t message)
{
	const char *in = lane->slots + ECHO_IN_SLOT * session->stride;
	size_t checked_bytes = session->plan.size - is_tagged(session);

	for (;;) {
		int status;

		if (take_completions(session, lane) < 0)
			return -1;
		if (is_tagged(session) && __atomic_load_n((const uint8_t *)in + checked_bytes,
							  __ATOMIC_ACQUIRE) == tag_of(message))
			lane->received++;
		if (lane->received > message)
			break;
		/* Housekeeping is done while the message is away. */
		if (lane->receives_owed >= REPLENISH_AT && lane_replenish(session, lane) != 0)
			return -1;
		status = session_step(session, false);
		if (status != 0)
			return status;
	}
	if (session->plan.verify)
		verify_check(session, lane, message, in, checked_bytes);
	/* On one CPU the answer may always be there at the first look. */
	return lane->receives_owed >= 2 * REPLENISH_AT ? lane_replenish(session, lane) : 0;
}

static inline int ping(struct session *session, struct lane *lane)
{
	return send_echo(session, lane) != 0 ? -1 : await_echo(session, lane, lane->posted - 1);
}

static inline int fetch(struct session *session, struct lane *lane)
{
	struct sluice_completion completions[POLL_BURST];
	int polled;

	if (session->plan.verify)
		verify_prepare(session, lane, lane->requests, 1);
	lane->posted++;
	if ((lane->flusher != NULL ? flush_post(session, lane, lane->requests, 1, 0)
				   : session_post(session, lane, lane->requests, 1)) != 0)
		return -1;
	while ((polled = session_poll(session, completions)) == 0) {
		if (session_step(session, false) < 0)
			return -1;
	}
	if (polled < 0)
		return -1;
	if (session->plan.verify)
		verify_completed(session, lane, 1);
	lane->completed++;
	return 0;
}

int latency_drive(struct session *session, uint64_t count, struct result *result)
{
	bool echoed = session->test->echoed;
	uint64_t before = rte_rdtsc();

	if (!session->transport->reliable)
		return unreliable_latency_drive(session, count, result);
	do {
		uint64_t after;

		if ((echoed ? ping(session, session->lanes) : fetch(session, session->lanes)) != 0)
			return -1;
		/* Each sample starts where the last one ended, so no time goes uncounted. */
		after = rte_rdtsc();
		histogram_add(&result->round_trips, after - before);
		before = after;
		result->messages++;
		if (session_step(session, true) < 0)
			return -1;
		report_progress(session, result);
	} while (result->messages < count && session->now <= session->end);
	return 0;
}

int echo_serve(struct session *session)
{
	struct lane *lane = session->lanes;
	int status;

	if (!session->transport->reliable)
		return unreliable_echo_serve(session);
	do {
		status = await_echo(session, lane, lane->posted);
		if (status == 0)
			status = send_echo(session, lane);
		if (status == 0)
			status = session_step(session, true);
	} while (status == 0);
	return status < 0 ? -1 : 0;
}
