/* SPDX-License-Identifier: BSD-3-Clause */
/* The bandwidth tests: a client that keeps its queues full, and a server that only takes. */
#include <rte_common.h>

#include "arrivals.h"
#include "flush.h"
#include "process.h"
#include "report.h"
#include "session.h"
#include "tests.h"
#include "verify.h"

/* The id of a burst's one signaled request says whose it is and how many messages it ends. */
#define ID_COUNT_SHIFT 32

/* A short burst is the tail of the prebuilt one, so that it too ends with the signaled request. */
static inline int post_burst(struct session *session, uint32_t index, uint32_t count)
{
	struct lane *lane = &session->lanes[index];
	struct sluice_send *requests = lane->requests + session->plan.burst - count;
	uint32_t total = count + session->marked;

	if (session->plan.verify)
		verify_prepare(session, lane, requests, count);
	for (uint32_t i = 0; !session->transport->reliable && i < count; i++)
		requests[i].imm = (uint32_t)(lane->posted + i);
	requests[total - 1].id = (uint64_t)count << ID_COUNT_SHIFT | index;
	lane->posted += count;
	if (lane->flusher != NULL)
		return flush_post(session, lane, requests, count, requests[total - 1].id);
	return session_post(session, lane, requests, total);
}

static inline int refill(struct session *session, uint32_t index, uint64_t *left)
{
	uint32_t count = RTE_MIN(*left, (uint64_t)session->plan.burst);

	*left -= count;
	return count > 0 ? post_burst(session, index, count) : 0;
}

static int fill_all_lanes(struct session *session, uint64_t *left)
{
	for (uint32_t round = 0; round < session->plan.depth / session->plan.burst; round++) {
		for (uint32_t index = 0; index < session->plan.qps; index++) {
			if (refill(session, index, left) != 0)
				return -1;
		}
	}
	return 0;
}

int bandwidth_drive(struct session *session, uint64_t count, struct result *result)
{
	struct sluice_completion completions[POLL_BURST];
	uint64_t left = count;

	if (fill_all_lanes(session, &left) != 0)
		return -1;
	while (result->messages < count - left || left > 0) {
		int polled = session_poll(session, completions);

		if (polled < 0 || session_step(session, polled > 0) < 0)
			return -1;
		if (unlikely(session->now > session->end)) {
			count -= left;
			left = 0;
		}
		for (int i = 0; i < polled; i++) {
			uint32_t index = (uint32_t)completions[i].id;
			uint32_t done = completions[i].id >> ID_COUNT_SHIFT;

			if (session->plan.verify)
				verify_completed(session, &session->lanes[index], done);
			session->lanes[index].completed += done;
			result->messages += done;
			if (refill(session, index, &left) != 0)
				return -1;
		}
		report_progress(session, result);
	}
	return 0;
}

int passive_serve(struct session *session)
{
	int polled, status;

	do {
		polled = arrivals_poll(session);
		status = polled < 0 ? -1 : session_step(session, polled > 0);
	} while (status == 0);
	if (status < 0)
		return -1;
	/* All that has been acknowledged is in the CQ by now. */
	do
		polled = arrivals_poll(session);
	while (polled > 0);
	return polled;
}
