/* SPDX-License-Identifier: BSD-3-Clause */
#include "session.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "arrivals.h"
#include "cores.h"
#include "flush.h"
#include "monitor.h"
#include "process.h"
#include "tests.h"
#include "verify.h"

#define CHECK_SECONDS 0.01
#define SMALL_MESSAGE_BYTES (64 << 10)
#define MOST_SHARED_RECEIVES 16384u
#define UNRELIABLE_RECEIVE_BYTES (2u << 20)
#define LEAST_UNRELIABLE_RECEIVES 4u
#define MOST_UNRELIABLE_RECEIVES 1024u

/*
 * With --verify, a slot is not used again before it has been checked. The server posts a receive
 * only after a check, and a reliable transport keeps order, so the client's WRITEs can be at most
 * one notice ahead of the posted receives.
 */
static void lay_out_stream(struct session *session)
{
	const struct plan *plan = &session->plan;
	uint32_t per_notice;

	session->marked = plan->verify && plan->opcode == SLUICE_OP_WRITE;
	per_notice = session->marked ? plan->burst : 1;
	if (session->marked || plan_sends(plan) || plan_has_imm(plan))
		session->receives = (plan->depth + per_notice - 1) / per_notice *
				    (plan->size <= SMALL_MESSAGE_BYTES || !plan->verify ? 2 : 1);
	session->client_slots = plan->verify ? plan->depth : 1;
	if (!plan->verify && plan->placement == SLUICE_PLACEMENT_PERSISTENCE)
		session->server_slots = plan->depth / plan->burst * plan->burst; /* as in a log */
	else if (!plan->verify || plan_is_atomic(plan))
		session->server_slots = 1;
	else if (plan_fetches(plan))
		session->server_slots =
			plan->depth + 1; /* so a local slot gets new data each time */
	else
		session->server_slots = (session->receives + 1) * per_notice;
}

/* Nothing holds the sender back, so the receives must outlast what one poll can bring. */
static void lay_out_unreliable(struct session *session)
{
	const struct plan *plan = &session->plan;
	uint32_t receives = UNRELIABLE_RECEIVE_BYTES / RTE_MAX(plan->size, 1U);

	receives = RTE_MIN(receives, MOST_UNRELIABLE_RECEIVES);
	session->receives = RTE_MAX(receives, LEAST_UNRELIABLE_RECEIVES);
	session->server_slots = plan->verify ? session->receives : 1;
	session->client_slots = plan->verify ? plan->depth : 1;
	if (session->test->echoed)
		session->client_slots = session->server_slots += ECHO_IN_SLOT;
}

static void choose_layout(struct session *session)
{
	const struct plan *plan = &session->plan;

	session->grh_bytes = plan->transport == ON_UD ? SLUICE_GRH_BYTES : 0;
	session->stride = RTE_ALIGN_CEIL((size_t)RTE_MAX(plan->size, 1U) + session->grh_bytes,
					 (size_t)RTE_CACHE_LINE_SIZE);
	session->inlined =
		!plan_fetches(plan) &&
		plan->size <= RTE_MIN(plan->inline_bytes, session->device->attr.max_inline_bytes);
	if (!session->transport->reliable) {
		lay_out_unreliable(session);
	} else if (session->test->echoed) {
		session->client_slots = session->server_slots = 2;
		session->receives = plan->opcode != SLUICE_OP_WRITE ? ECHO_QUEUE_DEPTH : 0;
	} else {
		lay_out_stream(session);
	}
	if (plan->srq && session->receives > MOST_SHARED_RECEIVES / plan->qps)
		session->receives = RTE_MAX(MOST_SHARED_RECEIVES / plan->qps, 1U);
}

uint32_t session_rights(const struct session *session)
{
	const struct plan *plan = &session->plan;

	return SLUICE_ACCESS_REMOTE_WRITE |
	       (session->transport->reliable ? SLUICE_ACCESS_REMOTE_READ : 0) |
	       (plan_is_atomic(plan) ? SLUICE_ACCESS_REMOTE_ATOMIC : 0) |
	       (session->server && session->test->flushes ? flush_rights(session->device) : 0);
}

bool session_receives_here(const struct session *session)
{
	return session->receives > 0 && (session->server || session->test->echoed);
}

static int create_region(struct session *session, size_t length)
{
	const struct plan *plan = &session->plan;
	uint32_t rights = session_rights(session);
	bool needs_rkey = !plan_sends(plan) && (session->server || session->test->echoed);

	if (session->server && plan->placement == SLUICE_PLACEMENT_PERSISTENCE)
		return region_create_in_file(&session->region, session->device, length, rights,
					     session->folder != NULL ? session->folder
								     : DEFAULT_FOLDER);
	rights &= ~SLUICE_ACCESS_FLUSH_PERSISTENCE;
	if (plan->dma_lkey)
		return region_create_in_dpdk(&session->region, session->device, length,
					     needs_rkey ? rights : 0);
	/* Into other memory the software HCA stores each payload itself. */
	if (plan->inline_receive > 0)
		return region_create_in_dpdk(&session->region, session->device, length,
					     rights | SLUICE_ACCESS_LOCAL_WRITE);
	return region_create(&session->region, session->device, length, rights);
}

static size_t lane_bytes(const struct session *session)
{
	return session->stride * (session->server ? session->server_slots : session->client_slots);
}

/* As in perftest, when nobody reads the messages they all use one buffer. */
static bool lanes_share_slots(const struct session *session)
{
	return !session->plan.verify && session->plan.placement != SLUICE_PLACEMENT_PERSISTENCE;
}

static int create_buffers(struct session *session)
{
	size_t step = lanes_share_slots(session) ? 0 : lane_bytes(session);

	if (create_region(session, lane_bytes(session) + step * (session->plan.qps - 1)) != 0)
		return -1;
	session->lkey = session->plan.dma_lkey && session->region.from_dpdk
				? sluice_pd_lkey(session->device->pd)
				: sluice_mr_lkey(session->region.mr);
	for (uint32_t i = 0; i < session->plan.qps; i++) {
		struct lane *lane = &session->lanes[i];

		lane->slots = session->region.bytes + i * step;
		lane->receives_owed = session_receives_here(session) ? session->receives : 0;
		if (session->server && session->plan.verify &&
		    session->plan.opcode == SLUICE_OP_READ)
			verify_fill_for_reads(session, lane);
		if (lane_replenish(session, lane) != 0)
			return -1;
	}
	return 0;
}

static int build_requests(struct session *session, struct lane *lane, struct sluice_send request)
{
	const struct plan *plan = &session->plan;

	/* Thousands of equal copies would only crowd the device out of the cache. */
	if (lane != session->lanes && lanes_share_slots(session) && lane->peer == NULL &&
	    lane->target == NULL) {
		lane->requests = session->lanes->requests;
		return 0;
	}
	lane->sges = calloc(plan->burst, sizeof(*lane->sges));
	lane->requests =
		lane->sges != NULL ? calloc(plan->burst + 1, sizeof(*lane->requests)) : NULL;
	if (lane->requests == NULL)
		return fail("out of memory");
	lane->requests[plan->burst] = request;
	lane->requests[plan->burst].opcode = SLUICE_OP_SEND_IMM;
	request.opcode = plan->opcode;
	request.flags = session->inlined ? SLUICE_SEND_INLINE : 0;
	request.sge_count = 1;
	request.remote_address =
		lane->remote_slots + (session->test->echoed ? ECHO_IN_SLOT * session->stride : 0);
	if (plan->opcode == SLUICE_OP_FETCH_ADD)
		request.swap_or_add = ATOMIC_STEP;
	for (uint32_t i = 0; i < plan->burst; i++) {
		lane->sges[i] = (struct sluice_sge){ lane->slots, plan->size, session->lkey };
		request.sges = &lane->sges[i];
		lane->requests[i] = request;
	}
	lane->requests[plan->burst - !session->marked].flags |= SLUICE_SEND_SIGNALED;
	return 0;
}

static int connect_lane(struct session *session, struct lane *lane)
{
	const struct sluice_mr *mr = session->region.mr;
	struct sluice_flush_region slots = { .address = (uintptr_t)lane->slots,
					     .length = lane_bytes(session),
					     .rkey = mr != NULL ? sluice_mr_rkey(mr) : 0,
					     .access = session_rights(session) };
	struct sluice_send request = { 0 };

	if (queues_connect(session, lane, &slots, &request) != 0)
		return -1;
	return lane->slots != NULL ? build_requests(session, lane, request) : 0;
}

int session_open(struct session *session)
{
	const struct plan *plan = &session->plan;

	session->test = test_find(plan->test);
	session->transport = &transports[plan->transport];
	session->patience = cores_are_scarce() ? 16 : 2048;
	choose_layout(session);
	session->lanes = calloc(plan->qps + plan->idle_qps, sizeof(*session->lanes));
	if (session->lanes == NULL)
		return fail("out of memory");
	if (queues_create(session) != 0 || create_buffers(session) != 0)
		return -1;
	for (uint32_t i = 0; i < plan->qps + plan->idle_qps; i++) {
		if (connect_lane(session, &session->lanes[i]) != 0)
			return -1;
	}
	if (channel_send(session->channel, MESSAGE_READY, NULL, 0) != 0 ||
	    channel_receive(session->channel, MESSAGE_READY, NULL, 0) != 0)
		return -1;
	session->now = session->last_busy = seconds_now();
	return 0;
}

void session_close(struct session *session)
{
	queues_destroy(session);
	for (uint32_t i = 0; session->lanes != NULL && i < session->plan.qps; i++) {
		if (session->lanes[i].sges != NULL)
			free(session->lanes[i].requests);
		free(session->lanes[i].sges);
	}
	free(session->lanes);
	region_destroy(&session->region);
}

int session_fail_completion(struct session *session, const struct sluice_completion *completion)
{
	session->errors++;
	return fail("a request failed: %s%s", sluice_status_text(completion->status),
		    completion->status == SLUICE_RETRY_EXCEEDED
			    ? " (for a slow peer, raise --ack-timeout)"
			    : "");
}

int session_fail_call(struct session *session, const char *action, int error)
{
	session->errors++;
	return fail("cannot %s: %s", action, strerror(error < 0 ? -error : ENOSPC));
}

static int check_events(struct session *session)
{
	struct sluice_event event;

	while (sluice_event_poll(session->device->handle, &event) > 0) {
		if (!event_is_error(&event))
			continue;
		session->errors++;
		return fail("the device reports: %s", sluice_event_text(event.type));
	}
	return 0;
}

int session_tend(struct session *session)
{
	int spoke;

	if (session->idle_steps >= session->patience) {
		session->idle_steps = 0;
		sched_yield();
	}
	session->now = seconds_now();
	if (session->now < session->next_check)
		return 0;
	session->next_check = session->now + CHECK_SECONDS;
	if (session->worked)
		session->last_busy = session->now;
	session->worked = false;
	if (stop_signal != 0)
		return fail("interrupted");
	monitor_tend(session);
	spoke = channel_poll(session->channel);
	if (spoke < 0 || check_events(session) != 0)
		return -1;
	if (session->server)
		return spoke;
	if (session->now - session->last_busy > session->channel->timeout)
		return fail("nothing completed for %g s (--timeout)", session->channel->timeout);
	return 0;
}
