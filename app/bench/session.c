/* SPDX-License-Identifier: BSD-3-Clause */
#include "session.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "cores.h"
#include "flush.h"
#include "monitor.h"
#include "process.h"
#include "tests.h"
#include "verify.h"

#define ECHO_QUEUE_DEPTH 128
#define CHECK_SECONDS 0.01
#define SMALL_MESSAGE_BYTES (64 << 10)
#define REMOTE_RIGHTS (SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ)

struct lane_endpoint {
	struct sluice_endpoint endpoint;
	struct sluice_flush_region slots;
};

/*
 * Without --verify every message uses the same buffer, as in perftest. With it, a slot is not used
 * again before it has been checked. The server posts a receive only after a check, and RC keeps
 * order, so the client's WRITEs can be at most one notice ahead of the posted receives.
 */
static void choose_layout(struct session *session)
{
	const struct plan *plan = &session->plan;
	uint32_t per_notice;

	session->stride =
		RTE_ALIGN_CEIL((size_t)RTE_MAX(plan->size, 1U), (size_t)RTE_CACHE_LINE_SIZE);
	session->inlined =
		!plan_fetches(plan) &&
		plan->size <= RTE_MIN(plan->inline_bytes, session->device->attr.max_inline_bytes);
	if (session->test->echoed) {
		session->client_slots = session->server_slots = 2;
		session->receives = plan->opcode != SLUICE_OP_WRITE ? ECHO_QUEUE_DEPTH : 0;
		return;
	}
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

static uint32_t remote_rights(const struct session *session)
{
	return REMOTE_RIGHTS | (plan_is_atomic(&session->plan) ? SLUICE_ACCESS_REMOTE_ATOMIC : 0) |
	       (session->server && session->test->flushes ? flush_rights(session->device) : 0);
}

static bool receives_here(const struct session *session)
{
	return session->receives > 0 && (session->server || session->test->echoed);
}

static int create_queues(struct session *session)
{
	const struct plan *plan = &session->plan;
	struct sluice_cq_attr cq_attr = { .flags = SLUICE_CQ_SINGLE_THREADED };
	struct sluice_qp_attr attr = {
		.flags = SLUICE_QP_SINGLE_THREADED,
		.access = remote_rights(session),
		.address_index = session->channel->address_index,
		.send_depth = session->server
				      ? 1
				      : plan->depth + (session->marked + session->test->flushes) *
							      (plan->depth / plan->burst + 1),
		.recv_depth = receives_here(session) ? session->receives : 1,
		.inline_bytes = session->inlined ? plan->size : 0,
	};

	if (session->test->echoed)
		attr.send_depth = ECHO_QUEUE_DEPTH;
	/* After an error every request completes, signaled or not. */
	cq_attr.depth = (attr.send_depth + attr.recv_depth) * plan->qps;
	if (sluice_cq_create(session->device->handle, &cq_attr, &session->cq) != 0)
		return fail_to("make a CQ for this --depth and --qps");
	attr.send_cq = session->cq;
	for (uint32_t i = 0; i < plan->qps; i++) {
		if (sluice_qp_create(session->device->pd, &attr, &session->lanes[i].qp) != 0)
			return fail_to("make a QP");
	}
	return 0;
}

static int create_region(struct session *session, size_t length)
{
	uint32_t rights = remote_rights(session);

	if (!session->server || session->plan.placement != SLUICE_PLACEMENT_PERSISTENCE)
		return region_create(&session->region, session->device, length,
				     rights & ~SLUICE_ACCESS_FLUSH_PERSISTENCE);
	return region_create_in_file(&session->region, session->device, length, rights,
				     session->folder != NULL ? session->folder : DEFAULT_FOLDER);
}

static size_t lane_bytes(const struct session *session)
{
	return session->stride * (session->server ? session->server_slots : session->client_slots);
}

static int create_buffers(struct session *session)
{
	if (create_region(session, lane_bytes(session) * session->plan.qps) != 0)
		return -1;
	session->lkey = sluice_mr_lkey(session->region.mr);
	for (uint32_t i = 0; i < session->plan.qps; i++) {
		struct lane *lane = &session->lanes[i];

		lane->slots = session->region.bytes + i * lane_bytes(session);
		lane->receives_owed = receives_here(session) ? session->receives : 0;
		if (session->server && session->plan.verify &&
		    session->plan.opcode == SLUICE_OP_READ)
			verify_fill_for_reads(session, lane);
		if (lane_replenish(session, lane) != 0)
			return -1;
	}
	return 0;
}

static int build_requests(struct session *session, struct lane *lane)
{
	const struct plan *plan = &session->plan;

	lane->requests = calloc(plan->burst + 1, sizeof(*lane->requests));
	lane->sges = calloc(plan->burst, sizeof(*lane->sges));
	if (lane->requests == NULL || lane->sges == NULL)
		return fail("out of memory");
	for (uint32_t i = 0; i < plan->burst; i++) {
		lane->sges[i] = (struct sluice_sge){ lane->slots, plan->size, session->lkey };
		lane->requests[i] = (struct sluice_send){
			.opcode = plan->opcode,
			.flags = session->inlined ? SLUICE_SEND_INLINE : 0,
			.sges = &lane->sges[i],
			.sge_count = 1,
			.remote_address =
				lane->remote_slots +
				(session->test->echoed ? ECHO_IN_SLOT * session->stride : 0),
			.rkey = lane->rkey,
			.swap_or_add = plan->opcode == SLUICE_OP_FETCH_ADD ? ATOMIC_STEP : 0,
		};
	}
	lane->requests[plan->burst].opcode = SLUICE_OP_SEND_IMM;
	lane->requests[plan->burst - !session->marked].flags |= SLUICE_SEND_SIGNALED;
	return 0;
}

static int connect_lane(struct session *session, struct lane *lane)
{
	struct lane_endpoint ours = { .slots = { .address = (uintptr_t)lane->slots,
						 .length = lane_bytes(session),
						 .rkey = sluice_mr_rkey(session->region.mr),
						 .access = remote_rights(session) } };
	struct lane_endpoint theirs;
	struct sluice_qp_params params = {
		.mask = SLUICE_QP_PARAM_MTU | SLUICE_QP_PARAM_ACK_TIMEOUT |
			SLUICE_QP_PARAM_RNR_TIMER,
		.ack_timeout = session->plan.ack_timeout,
		.rnr_timer = 6, /* 80 us */
	};
	uint32_t most;

	if (sluice_qp_endpoint(lane->qp, &ours.endpoint) != 0)
		return fail_to("describe the QP");
	ours.slots.capabilities = ours.endpoint.capabilities;
	if (channel_send(session->channel, MESSAGE_ENDPOINT, &ours, sizeof(ours)) != 0 ||
	    channel_receive(session->channel, MESSAGE_ENDPOINT, &theirs, sizeof(theirs)) != 0)
		return -1;
	channel_steer(session->channel, &theirs.endpoint);
	most = RTE_MIN(ours.endpoint.mtu, theirs.endpoint.mtu);
	if (session->plan.mtu > most)
		return fail("the two ports carry a RoCE MTU of %u at most: lower --mtu", most);
	params.mtu = session->mtu = session->plan.mtu != 0 ? session->plan.mtu : most;
	if (sluice_qp_connect(lane->qp, &theirs.endpoint, &params) != 0)
		return fail_to("connect the QP");
	lane->remote_slots = theirs.slots.address;
	lane->rkey = theirs.slots.rkey;
	if (session->test->flushes && !session->server &&
	    sluice_flusher_create(lane->qp, &theirs.slots, session->plan.placement,
				  &lane->flusher) != 0)
		return fail_to("flush in this way");
	return build_requests(session, lane);
}

int session_open(struct session *session)
{
	session->test = test_find(session->plan.test);
	session->patience = cores_are_scarce() ? 16 : 2048;
	choose_layout(session);
	session->lanes = calloc(session->plan.qps, sizeof(*session->lanes));
	if (session->lanes == NULL)
		return fail("out of memory");
	if (create_queues(session) != 0 || create_buffers(session) != 0)
		return -1;
	for (uint32_t i = 0; i < session->plan.qps; i++) {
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
	for (uint32_t i = 0; session->lanes != NULL && i < session->plan.qps; i++) {
		if (session->lanes[i].qp != NULL)
			sluice_qp_destroy(session->lanes[i].qp);
		sluice_flusher_destroy(session->lanes[i].flusher);
		free(session->lanes[i].requests);
		free(session->lanes[i].sges);
	}
	free(session->lanes);
	if (session->cq != NULL)
		sluice_cq_destroy(session->cq);
	region_destroy(&session->region);
}

int lane_replenish(struct session *session, struct lane *lane)
{
	bool one_slot = session->test->echoed || !session->plan.verify;
	char *slot = lane->slots + (session->test->echoed ? ECHO_IN_SLOT * session->stride : 0);
	uint32_t length = plan_sends(&session->plan) ? session->plan.size : 0;
	struct sluice_recv requests[POLL_BURST];
	struct sluice_sge sges[POLL_BURST];

	while (lane->receives_owed > 0) {
		int count = (int)RTE_MIN(lane->receives_owed, (uint32_t)POLL_BURST), posted;

		for (int i = 0; i < count; i++) {
			sges[i] = (struct sluice_sge){
				one_slot ? slot
					 : lane_slot(session, lane, lane->receives_posted + i),
				length, session->lkey
			};
			requests[i] = (struct sluice_recv){ .id = lane - session->lanes,
							    .sges = &sges[i],
							    .sge_count = 1 };
		}
		posted = sluice_post_recv(lane->qp, requests, count);
		if (posted != count)
			return session_fail_call(session, "post a receive", posted);
		lane->receives_posted += count;
		lane->receives_owed -= count;
	}
	return 0;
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
