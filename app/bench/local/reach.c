/* SPDX-License-Identifier: BSD-3-Clause */
/* reach: the memory that it takes to send to many peers, with an RC QP for each and with DC. */
#include <stdlib.h>

#include <rte_common.h>

#include "../process.h"
#include "../report.h"
#include "../tests.h"
#include "local.h"

#define DEFAULT_TARGETS 1000
#define DC_KEY UINT64_C(0x7ea0c4)

struct peer {
	struct sluice_qp *target;
	struct sluice_qp *qp;     /* RC */
	struct sluice_ah *handle; /* DC */
};

struct reach {
	struct local *local;
	bool by_dc;
	uint32_t count;
	struct peer *peers;
	struct sluice_srq *srq;
	struct sluice_qp *initiator;
};

static int create_qp(const struct reach *reach, struct sluice_qp_attr attr, struct sluice_qp **qp)
{
	attr.send_cq = reach->local->cq;
	return sluice_qp_create(reach->local->device.pd, &attr, qp) != 0 ? fail_to("make a QP") : 0;
}

static int create_target(struct reach *reach, struct peer *peer)
{
	struct sluice_qp_attr rc = { .srq = reach->srq, .send_depth = 1 };
	struct sluice_qp_attr dc = { .transport = SLUICE_TRANSPORT_DC_TARGET,
				     .srq = reach->srq,
				     .dc_key = DC_KEY };

	return create_qp(reach, reach->by_dc ? dc : rc, &peer->target);
}

/* Both kinds have a send queue of the default depth, and RC has the least receive queue. */
static int create_sender(struct reach *reach, struct peer *peer)
{
	struct sluice_qp_attr rc = { .recv_depth = 1 };
	struct sluice_qp_attr dc = { .transport = SLUICE_TRANSPORT_DC_INITIATOR };
	struct sluice_endpoint target;

	if (!reach->by_dc && create_qp(reach, rc, &peer->qp) != 0)
		return -1;
	if (reach->by_dc && reach->initiator == NULL &&
	    create_qp(reach, dc, &reach->initiator) != 0)
		return -1;
	if (sluice_qp_endpoint(peer->target, &target) != 0 ||
	    (reach->by_dc ? sluice_dc_peer_create(reach->initiator, &target, DC_KEY, &peer->handle)
			  : sluice_qp_connect(peer->qp, &target, NULL)) != 0)
		return fail_to("connect to a target");
	return 0;
}

static int connect_target(struct reach *reach, struct peer *peer)
{
	struct sluice_endpoint sender;

	if (!reach->by_dc && (sluice_qp_endpoint(peer->qp, &sender) != 0 ||
			      sluice_qp_connect(peer->target, &sender, NULL) != 0))
		return fail_to("connect a target");
	return 0;
}

static int send_to(struct reach *reach, struct peer *peer)
{
	struct sluice_send send = { .opcode = SLUICE_OP_SEND_IMM,
				    .flags = SLUICE_SEND_SIGNALED,
				    .imm = (uint32_t)(peer - reach->peers),
				    .dc_peer = peer->handle };
	struct sluice_completion completion;
	bool arrived = false;

	if (sluice_post_srq_recv(reach->srq, &(struct sluice_recv){ 0 }, 1) != 1)
		return fail("cannot post a receive");
	if (local_post(reach->by_dc ? reach->initiator : peer->qp, &send, 1) != 0)
		return -1;
	for (int ends = 0; ends < 2; ends++) {
		if (local_await(reach->local, &completion) != 0)
			return -1;
		arrived |= completion.opcode == SLUICE_OP_RECV && completion.qp == peer->target &&
			   completion.imm == send.imm;
	}
	return arrived ? 0 : fail("the message for target %u went to another", send.imm);
}

static int for_each(struct reach *reach, int (*step)(struct reach *reach, struct peer *peer),
		    struct footprint *payer)
{
	struct footprint before = footprint_now();

	for (uint32_t i = 0; i < reach->count; i++) {
		if (stop_signal != 0)
			return fail("interrupted");
		if (step(reach, &reach->peers[i]) != 0)
			return -1;
	}
	footprint_add_growth(payer, before);
	return 0;
}

static int measure(struct reach *reach)
{
	struct footprint sender = { 0 }, targets = { 0 };

	if (sluice_srq_create(reach->local->device.pd, NULL, &reach->srq) != 0)
		return fail_to("make an SRQ");
	if (for_each(reach, create_target, &targets) != 0 ||
	    for_each(reach, create_sender, &sender) != 0 ||
	    for_each(reach, connect_target, &targets) != 0)
		return -1;
	double started = seconds_now();

	/* What sending allocates is the session that a DC target keeps for its initiator. */
	if (for_each(reach, send_to, &targets) != 0)
		return -1;
	const struct field fields[] = {
		{ "transport", .text = reach->by_dc ? "dc" : "rc" },
		{ "targets", .number = reach->count },
		{ "sender_bytes", .number = sender.heap + sender.dpdk },

		{ "target_bytes", .number = targets.heap + targets.dpdk },
		{ "resident_bytes", .number = sender.resident + targets.resident },
		{ "send_us", .number = (seconds_now() - started) * 1e6 / reach->count,
		  .decimals = 2 },
	};

	return report_fields(reach->local->options, fields, RTE_DIM(fields));
}

static int run_case(struct local *local, uint32_t count, bool by_dc)
{
	struct reach reach = { local, by_dc, count, .peers = calloc(count, sizeof(struct peer)) };

	if (reach.peers == NULL)
		return fail("out of memory");
	int status = measure(&reach);

	for (const struct peer *peer = reach.peers; peer < reach.peers + count; peer++) {
		sluice_ah_destroy(peer->handle);
		sluice_qp_destroy(peer->qp);
		sluice_qp_destroy(peer->target);
	}
	sluice_qp_destroy(reach.initiator);
	sluice_srq_destroy(reach.srq);
	free(reach.peers);
	return status;
}

int reach_run(struct local *local)
{
	uint64_t count = local_count(local, DEFAULT_TARGETS);

	if (local_need(local, SLUICE_CAP_DC, "DC") != 0)
		return -1;
	if (count > local->device.attr.max_qps / 2)
		return fail("%s has room for %u pairs of QPs: lower --count",
			    local->device.attr.name, local->device.attr.max_qps / 2);
	if (run_case(local, count, true) != 0 || local_reopen(local) != 0)
		return -1;
	return run_case(local, count, false);
}
