/* SPDX-License-Identifier: BSD-3-Clause */
/* The echoed tests on UC and UD, where a message or its echo may be lost, late or doubled. */
#include <math.h>

#include <rte_cycles.h>

#include "arrivals.h"
#include "process.h"
#include "report.h"
#include "tests.h"
#include "verify.h"

#define ACK_TIMEOUT_UNIT_SECONDS 4.096e-6

/* Returns how many completions it took. */
static int take_completions(struct session *session, struct lane *lane)
{
	struct sluice_completion completions[POLL_BURST];
	int polled = session_poll(session, completions);

	for (int i = 0; i < polled; i++) {
		if (completions[i].opcode < SLUICE_OP_RECV)
			lane->completed = completions[i].id;
		else if (arrivals_take(session, &completions[i], 1) != 0)
			return -1;
	}
	return polled;
}

static int send_numbered(struct session *session, struct lane *lane, uint64_t message)
{
	struct sluice_send *request = lane->requests;
	/* With no ACK to say so, only its completion shows that the last message has been read. */
	bool refills = session->plan.verify && !session->inlined;

	while (lane->posted - lane->completed >= (refills ? 1 : ECHO_MOST_UNACKNOWLEDGED)) {
		if (take_completions(session, lane) < 0 || session_step(session, false) < 0)
			return -1;
	}
	if (session->plan.verify) {
		verify_fill(session, lane, message, lane->slots + ECHO_OUT_SLOT * session->stride,
			    session->plan.size);
		request->remote_address =
			lane->remote_slots +
			(ECHO_IN_SLOT + message % session->receives) * session->stride;
	}
	request->imm = (uint32_t)message;
	request->id = ++lane->posted;
	request->flags &= ~SLUICE_SEND_SIGNALED;
	if (refills || lane->posted % ECHO_SIGNAL_EVERY == 0)
		request->flags |= SLUICE_SEND_SIGNALED;
	return session_post(session, lane, request, 1);
}

/* Gives 1 for the echo, and 0 once it has been missing for the --ack-timeout. */
static int ping(struct session *session, struct lane *lane, double timeout)
{
	double deadline = INFINITY;

	if (send_numbered(session, lane, lane->posted) != 0)
		return -1;
	while (lane->sequence.end != lane->posted) {
		double last_tended = session->now;

		if (session->now > deadline)
			return 0;
		if (take_completions(session, lane) < 0 || session_step(session, false) < 0)
			return -1;
		if (isinf(deadline) && session->now != last_tended)
			deadline = session->now + timeout;
	}
	return 1;
}

int unreliable_latency_drive(struct session *session, uint64_t count, struct result *result)
{
	double timeout = ldexp(ACK_TIMEOUT_UNIT_SECONDS, session->plan.ack_timeout);
	uint64_t before = rte_rdtsc();

	do {
		int echoed = ping(session, session->lanes, timeout);
		uint64_t after = rte_rdtsc();

		if (echoed < 0 || session_step(session, echoed > 0) < 0)
			return -1;
		if (echoed > 0) {
			histogram_add(&result->round_trips, after - before);
		} else {
			result->lost++;
			result->lost_ticks += after - before;
		}
		before = after;
		result->messages++;
		report_progress(session, result);
	} while (result->messages < count && session->now <= session->end);
	return 0;
}

int unreliable_echo_serve(struct session *session)
{
	struct lane *lane = session->lanes;
	uint64_t answered = 0;
	int status = 0;

	while (status == 0) {
		int polled = take_completions(session, lane);

		if (polled < 0)
			return -1;
		if (lane->sequence.end > answered) {
			answered = lane->sequence.end;
			if (send_numbered(session, lane, answered - 1) != 0)
				return -1;
		}
		status = session_step(session, polled > 0);
	}
	return status < 0 ? -1 : 0;
}
