/* SPDX-License-Identifier: BSD-3-Clause */
/* A workout's objects, from first to last. */
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include <rte_malloc.h>

#include "parts.h"

#define PATIENCE_S 120
#define ACK_TIMEOUT_1_MS 8
#define PSN_COUNT (1u << 24)
#define DC_KEY UINT64_C(0xfedcba9876543210)

const struct workout_kind workout_kinds[] = {
	{ "rc", SLUICE_TRANSPORT_RC, false, 0 },
	{ "rc_srq", SLUICE_TRANSPORT_RC, true, 0 },
	{ "rc_inline", SLUICE_TRANSPORT_RC, false, 32 },
	{ "rc_srq_inline", SLUICE_TRANSPORT_RC, true, 64 },
	{ "uc", SLUICE_TRANSPORT_UC, false, 0 },
	{ "uc_inline", SLUICE_TRANSPORT_UC, false, 64 },
	{ "ud", SLUICE_TRANSPORT_UD, false, 0 },
	{ "ud_srq", SLUICE_TRANSPORT_UD, true, 0 },
	{ "xrc", SLUICE_TRANSPORT_XRC_INITIATOR, true, 0 },
	{ "dc", SLUICE_TRANSPORT_DC_INITIATOR, true, 0 },
	{ "dc_inline", SLUICE_TRANSPORT_DC_INITIATOR, true, 64 },
	{ 0 },
};

void workout_fail(struct workout *w, const char *format, ...)
{
	char *text = w->result->failure;
	int used = snprintf(text, sizeof(w->result->failure), "%s, round %u: ", w->kind->name,
			    w->round);
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(text + used, sizeof(w->result->failure) - used, format, arguments);
	va_end(arguments);
	longjmp(w->on_failure, 1);
}

void workout_called(struct workout *w, int error)
{
	if (error != 0)
		workout_fail(w, "%s", sluice_last_error());
}

void workout_post(struct workout *w, struct sluice_qp *qp, const struct sluice_send *sends,
		  uint16_t count)
{
	int posted = RTE_MAX(sluice_post_send(qp, sends, count), 0);

	if (posted != count)
		workout_fail(w, "cannot post opcode %u: %s", sends[posted].opcode,
			     sluice_post_error_text(sluice_check_send(qp, &sends[posted])));
}

static uint64_t now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec;
}

bool workout_poll(struct workout *w, struct sluice_cq *cq, struct sluice_completion *completion)
{
	int count = sluice_cq_poll(cq, completion, 1);

	if (count < 0)
		workout_fail(w, "cannot poll: %s", strerror(-count));
	if (count == 0 && now_s() > w->deadline_s)
		workout_fail(w, "it has not ended in %d s", PATIENCE_S);
	return count == 1;
}

static void create_memory(struct workout *w)
{
	w->memory = rte_malloc(NULL, sizeof(*w->memory), PAGE);
	if (w->memory == NULL)
		workout_fail(w, "out of DPDK memory");
	random_fill(&w->random, w->noise, sizeof(w->noise));
	random_fill(&w->random, w->model.target[0], TARGET_BYTES);
	*w->memory = w->model;
	workout_called(w,
		       sluice_mr_register(w->pd, w->memory, sizeof(*w->memory),
					  REMOTE_RIGHTS | SLUICE_ACCESS_WINDOW_BIND, &w->region));
	w->views[REGION] =
		view_of_memory(w->memory->target, TARGET_BYTES, sluice_mr_rkey(w->region));
	workout_called(w, sluice_mr_create_fast(w->pd, TARGET_PAGES, &w->fast_target));
	for (unsigned int i = 0; i < ROUND_REQUESTS; i++)
		workout_called(w, sluice_mr_create_fast(w->pd, SLOT_PAGES, &w->fast_slots[i]));
	workout_called(w, sluice_mw_create(w->pd, SLUICE_WINDOW_TYPE_1, &w->windows[0]));
	workout_called(w, sluice_mw_create(w->pd, SLUICE_WINDOW_TYPE_2, &w->windows[1]));
}

static void create_queues(struct workout *w)
{
	bool is_xrc = is_transport(w, SLUICE_TRANSPORT_XRC_INITIATOR);
	struct sluice_cq_attr cq = {
		.share = w->share,
		.depth = 4 * ROUND_REQUESTS,
		.flags = SLUICE_CQ_SINGLE_THREADED |
			 (w->kind->inline_receive_bytes > 32 ? SLUICE_CQ_WIDE : 0),
	};

	workout_called(w, sluice_cq_create(w->device, &cq, &w->send_cq));
	workout_called(w, sluice_cq_create(w->device, &cq, &w->recv_cq));
	workout_called(w, sluice_cq_create(w->device, &cq, &w->key_cq));
	if (is_xrc)
		workout_called(w, sluice_xrcd_create(w->device, &w->xrcd));
	struct sluice_srq_attr srq = {
		.sges = SGES, .depth = RECEIVES, .xrcd = w->xrcd, .cq = is_xrc ? w->recv_cq : NULL
	};

	if (w->kind->shares_receives)
		workout_called(w, sluice_srq_create(w->pd, &srq, &w->srq));
}

static void create_stand_in(struct workout *w)
{
	struct sluice_qp_attr attr = { .send_cq = w->key_cq, .flags = SLUICE_QP_KEY_OPERATIONS };
	struct sluice_endpoint itself;

	workout_called(w, sluice_qp_create(w->pd, &attr, &w->stand_in));
	workout_called(w, sluice_qp_endpoint(w->stand_in, &itself));
	workout_called(w, sluice_qp_connect(w->stand_in, &itself, NULL));
}

static void create_qps(struct workout *w)
{
	bool is_ud = is_transport(w, SLUICE_TRANSPORT_UD);
	bool is_dc = is_transport(w, SLUICE_TRANSPORT_DC_INITIATOR);
	struct sluice_qp_attr attr = {
		.transport = w->kind->transport,
		.send_cq = w->send_cq,
		.flags = SLUICE_QP_SINGLE_THREADED | (is_ud ? 0 : SLUICE_QP_KEY_OPERATIONS),
		.access = REMOTE_RIGHTS,
		.send_depth = 3 * ROUND_REQUESTS + 1,
		.recv_depth = RECEIVES,
		.send_sges = SGES,
		.recv_sges = SGES,
		.inline_bytes = INLINE_BYTES,
		.inline_receive_bytes = w->kind->inline_receive_bytes,
		.qkey = is_ud ? QKEY : 0,
	};

	workout_called(w, sluice_qp_create(w->pd, &attr, &w->requester));
	attr.send_cq = w->key_cq;
	attr.recv_cq = w->recv_cq;
	attr.xrcd = w->xrcd;
	attr.srq = w->xrcd == NULL ? w->srq : NULL;
	if (is_dc || w->xrcd != NULL) {
		attr.transport = is_dc ? SLUICE_TRANSPORT_DC_TARGET : SLUICE_TRANSPORT_XRC_TARGET;
		attr.flags = 0;
		create_stand_in(w);
	}
	for (unsigned int i = 0; i < (is_dc ? DC_TARGETS : 1); i++) {
		attr.dc_key = is_dc ? DC_KEY + i : 0;
		workout_called(w, sluice_qp_create(w->pd, &attr, &w->responders[i]));
	}
}

/* Each QP takes those of the parameters that the mask has. */
static void restart(struct workout *w, struct sluice_qp *qp, struct sluice_qp *peer, uint32_t mask,
		    uint32_t psn)
{
	struct sluice_qp_params params = { .mask = mask,
					   .mtu = w->mtu,
					   .send_psn = psn,
					   .ack_timeout = ACK_TIMEOUT_1_MS,
					   .rnr_timer = 1 + below(w, 4) };
	struct sluice_endpoint remote;

	workout_called(w, sluice_qp_modify(qp, SLUICE_QP_RESET, NULL));
	if (peer != NULL)
		workout_called(w, sluice_qp_endpoint(peer, &remote));
	remote.psn = psn;
	remote.mtu = w->mtu;
	workout_called(w, sluice_qp_connect(qp, peer != NULL ? &remote : NULL, &params));
}

void workout_reconnect(struct workout *w)
{
	uint32_t mask = SLUICE_QP_PARAM_MTU | SLUICE_QP_PARAM_SEND_PSN;
	/* The first wraps soon. Later ones are far from it, and from what is still on the link. */
	uint32_t psn = w->round == 0 ? PSN_COUNT - 1 - below(w, 50) : w->round * 9973 % PSN_COUNT;

	if (is_reliable(w))
		mask |= SLUICE_QP_PARAM_ACK_TIMEOUT;
	if (is_transport(w, SLUICE_TRANSPORT_DC_INITIATOR)) {
		restart(w, w->requester, NULL, mask, psn);
		return;
	}
	if (is_reliable(w))
		mask |= SLUICE_QP_PARAM_RNR_TIMER;
	restart(w, w->requester, w->responders[0], mask, psn);
	restart(w, w->responders[0], w->requester, mask, psn);
	if (w->srq == NULL)
		memset(w->is_posted, 0, sizeof(w->is_posted));
}

static void introduce(struct workout *w)
{
	struct sluice_endpoint endpoint;

	if (is_transport(w, SLUICE_TRANSPORT_UD)) {
		workout_called(w, sluice_qp_endpoint(w->responders[0], &endpoint));
		struct sluice_ah_attr attr = { .gid = endpoint.gid };

		memcpy(attr.mac, endpoint.mac, sizeof(attr.mac));
		workout_called(w, sluice_ah_create(w->pd, &attr, &w->peers[0]));
		w->mtu = endpoint.mtu;
		return;
	}
	workout_called(w, sluice_qp_endpoint(w->requester, &endpoint));
	uint32_t mtu = 256U << below(w, 5);

	w->mtu = RTE_MIN(mtu, endpoint.mtu);
	workout_reconnect(w);
	for (unsigned int i = 0; is_transport(w, SLUICE_TRANSPORT_DC_INITIATOR) && i < DC_TARGETS;
	     i++) {
		restart(w, w->responders[i], NULL, SLUICE_QP_PARAM_MTU | SLUICE_QP_PARAM_RNR_TIMER,
			0);
		workout_called(w, sluice_qp_endpoint(w->responders[i], &endpoint));
		workout_called(w, sluice_dc_peer_create(w->requester, &endpoint, DC_KEY + i,
							&w->peers[i]));
	}
}

/* Returns the error of the PD, which whatever is left over keeps busy. */
static int destroy(struct workout *w)
{
	for (unsigned int i = 0; i < DC_TARGETS; i++) {
		sluice_ah_destroy(w->peers[i]);
		sluice_qp_destroy(w->responders[i]);
	}
	sluice_qp_destroy(w->requester);
	sluice_qp_destroy(w->stand_in);
	sluice_srq_destroy(w->srq);
	sluice_xrcd_destroy(w->xrcd);
	sluice_cq_destroy(w->send_cq);
	sluice_cq_destroy(w->recv_cq);
	sluice_cq_destroy(w->key_cq);
	sluice_mw_destroy(w->windows[0]);
	sluice_mw_destroy(w->windows[1]);
	for (unsigned int i = 0; i < ROUND_REQUESTS; i++)
		sluice_mr_deregister(w->fast_slots[i]);
	sluice_mr_deregister(w->fast_target);
	sluice_mr_deregister(w->region);
	rte_free(w->memory);
	return sluice_pd_destroy(w->pd);
}

static bool work(struct workout *w, uint32_t rounds)
{
	if (setjmp(w->on_failure) != 0)
		return false;
	workout_called(w, sluice_pd_create(w->device, &w->pd));
	create_memory(w);
	create_queues(w);
	create_qps(w);
	introduce(w);
	for (w->round = 1; w->round <= rounds; w->round++) {
		w->deadline_s = now_s() + PATIENCE_S;
		if (!is_transport(w, SLUICE_TRANSPORT_UD) && one_in(&w->random, 2))
			views_change(w);
		if (one_in(&w->random, 6))
			try_stale_key(w);
		run_round(w);
	}
	return true;
}

bool workout_run(struct sluice_device *device, uint32_t share, const struct workout_kind *kind,
		 uint16_t stream, uint32_t rounds, struct workout_result *result)
{
	struct workout *w = calloc(1, sizeof(*w));

	*result = (struct workout_result){ .failure = "out of memory" };
	if (w == NULL)
		return false;
	result->failure[0] = '\0';
	w->device = device;
	w->share = share;
	w->kind = kind;
	w->result = result;
	w->random = random_stream(stream);
	bool passed = work(w, rounds);

	if (destroy(w) != 0 && passed) {
		(void)snprintf(result->failure, sizeof(result->failure), "%s", sluice_last_error());
		passed = false;
	}
	free(w);
	return passed;
}
