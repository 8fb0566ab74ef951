/* SPDX-License-Identifier: BSD-3-Clause */
/* A session's CQ, QPs and SRQs, as each transport wants them made and connected. */
#include <string.h>

#include <rte_common.h>

#include "process.h"
#include "session.h"
#include "tests.h"

#define QKEY 0x51ce
#define DC_KEY UINT64_C(0x51ce51ce51ce51ce)
#define NARROW_CQE_BYTES 32
#define RNR_TIMER_80_US 6

struct lane_endpoint {
	struct sluice_endpoint sender;
	struct sluice_endpoint receiver;
	struct sluice_flush_region slots;
	uint32_t srq;
};

static bool has_targets(const struct session *session)
{
	return session->transport->receiver != session->transport->sender;
}

static uint32_t send_depth(const struct session *session)
{
	const struct plan *plan = &session->plan;

	if (session->test->echoed)
		return ECHO_QUEUE_DEPTH;
	if (session->server)
		return 1;
	return plan->depth +
	       (session->marked + session->test->flushes) * (plan->depth / plan->burst + 1);
}

static int create_srq(struct session *session, uint32_t depth, struct sluice_srq **srq)
{
	struct sluice_srq_attr attr = { .flags = SLUICE_SRQ_SINGLE_THREADED,
					.depth = depth,
					.xrcd = session->xrcd,
					.cq = session->xrcd != NULL ? session->cq : NULL };

	return sluice_srq_create(session->device->pd, &attr, srq) != 0 ? fail_to("make an SRQ") : 0;
}

/* Its parameters are not the defaults that it was made with. */
static int restart_dc(struct sluice_qp *qp, struct sluice_qp_params params, uint32_t mask)
{
	params.mask = SLUICE_QP_PARAM_MTU | mask;
	if (sluice_qp_modify(qp, SLUICE_QP_RESET, NULL) != 0 ||
	    sluice_qp_connect(qp, NULL, &params) != 0)
		return fail_to("start a DC QP");
	return 0;
}

static struct sluice_qp_params params_of(const struct session *session)
{
	uint32_t timers = SLUICE_QP_PARAM_ACK_TIMEOUT | SLUICE_QP_PARAM_RNR_TIMER;

	return (struct sluice_qp_params){
		.mask = SLUICE_QP_PARAM_MTU | (session->transport->reliable ? timers : 0),
		.mtu = session->plan.mtu,
		.ack_timeout = session->plan.ack_timeout,
		.rnr_timer = RNR_TIMER_80_US,
	};
}

static int create_target(struct session *session, struct lane *lane)
{
	bool is_dc = session->plan.transport == ON_DC;
	struct sluice_qp_attr attr = { .context = lane,
				       .send_cq = session->cq,
				       .transport = session->transport->receiver,
				       .access = session_rights(session),
				       .address_index = session->channel->address_index,
				       .srq = is_dc ? lane->srq : NULL,
				       .xrcd = session->xrcd,
				       .dc_key = is_dc ? DC_KEY : 0,
				       .inline_receive_bytes = session->plan.inline_receive };

	if (sluice_qp_create(session->device->pd, &attr, &lane->target) != 0)
		return fail_to("make a target QP");
	if (is_dc &&
	    (restart_dc(lane->target, params_of(session), SLUICE_QP_PARAM_RNR_TIMER) != 0 ||
	     restart_dc(lane->qp, params_of(session), SLUICE_QP_PARAM_ACK_TIMEOUT) != 0))
		return -1;
	return 0;
}

static int create_lane(struct session *session, struct lane *lane, struct sluice_qp_attr attr)
{
	lane->srq = session->srq;
	if (has_targets(session) && lane->srq == NULL &&
	    create_srq(session, attr.recv_depth, &lane->srq) != 0)
		return -1;
	attr.context = lane;
	attr.srq = has_targets(session) ? NULL : lane->srq;
	if (sluice_qp_create(session->device->pd, &attr, &lane->qp) != 0)
		return fail_to("make a QP");
	return has_targets(session) ? create_target(session, lane) : 0;
}

static int check_device(const struct session *session)
{
	const struct sluice_device_attr *device = &session->device->attr;

	if (!(device->capabilities & session->transport->capability))
		return fail("%s has no %s: choose another --transport", device->name,
			    session->transport->title);
	if (session->plan.inline_receive > device->max_inline_receive_bytes)
		return fail("%s takes at most %u bytes in a CQE: lower --inline-receive",
			    device->name, device->max_inline_receive_bytes);
	return 0;
}

int queues_create(struct session *session)
{
	const struct plan *plan = &session->plan;
	bool is_ud = plan->transport == ON_UD;
	struct sluice_cq_attr cq_attr = { .flags = SLUICE_CQ_SINGLE_THREADED };
	struct sluice_qp_attr attr = {
		.transport = session->transport->sender,
		.flags = SLUICE_QP_SINGLE_THREADED |
			 (plan->multicast ? SLUICE_QP_BLOCK_MULTICAST_LOOPBACK : 0),
		.access = is_ud || has_targets(session) ? 0 : session_rights(session),
		.address_index = session->channel->address_index,
		.send_depth = send_depth(session),
		.recv_depth = session_receives_here(session) ? session->receives : 1,
		.inline_bytes = session->inlined ? plan->size : 0,
		.inline_receive_bytes = plan->inline_receive,
		.qkey = is_ud ? QKEY : 0,
	};

	if (check_device(session) != 0)
		return -1;
	if (plan->inline_receive > (plan->transport == ON_DC ? 0 : NARROW_CQE_BYTES))
		cq_attr.flags |= SLUICE_CQ_WIDE;
	/* After an error every request completes, signaled or not. */
	cq_attr.depth = (attr.send_depth + attr.recv_depth) * plan->qps;
	if (sluice_cq_create(session->device->handle, &cq_attr, &session->cq) != 0)
		return fail_to("make a CQ for this --depth and --qps");
	if (plan->transport == ON_XRC &&
	    sluice_xrcd_create(session->device->handle, &session->xrcd) != 0)
		return fail_to("make an XRC domain");
	if (plan->srq && create_srq(session, attr.recv_depth * plan->qps, &session->srq) != 0)
		return -1;
	attr.send_cq = session->cq;
	for (uint32_t i = 0; i < plan->qps + plan->idle_qps; i++) {
		if (i == plan->qps)
			attr.send_depth = attr.recv_depth = 1;
		if (create_lane(session, &session->lanes[i], attr) != 0)
			return -1;
	}
	return 0;
}

static int address_datagrams(struct session *session, struct lane *lane,
			     const struct sluice_endpoint *peer, struct sluice_send *request)
{
	struct sluice_ah_attr attr = { .gid = peer->gid,
				       .address_index = session->channel->address_index };

	memcpy(attr.mac, peer->mac, sizeof(attr.mac));
	if (sluice_ah_create(session->device->pd, &attr, &lane->peer) != 0)
		return -1;
	request->datagram = (struct sluice_send_datagram){ lane->peer, peer->qpn, QKEY };
	return 0;
}

/*
 * Both ends join a group that is kept for documentation, and send one hop. Their first PSNs choose
 * it, so that other runs on the link are unlikely to be heard.
 */
static int address_group(struct session *session, struct lane *lane,
			 const struct sluice_endpoint *peer, struct sluice_send *request)
{
	struct sluice_ah_attr attr = { .hop_limit = 1,
				       .address_index = session->channel->address_index };
	char text[SLUICE_GID_TEXT_BYTES];
	bool is_ipv6 = strchr(sluice_gid_format(&peer->gid, text), ':') != NULL;
	struct sluice_endpoint ours;

	if (sluice_qp_endpoint(lane->qp, &ours) != 0 ||
	    sluice_gid_parse(is_ipv6 ? "ff02::db8:0:0" : "233.252.0.0", &attr.gid) != 0)
		return -1;
	attr.gid.bytes[sizeof(attr.gid) - 1] = (uint8_t)(ours.psn ^ peer->psn);
	if (sluice_ah_create(session->device->pd, &attr, &lane->peer) != 0 ||
	    sluice_multicast_attach(lane->qp, &attr.gid) != 0)
		return -1;
	session->group = attr.gid;
	session->is_in_group = true;
	request->datagram = (struct sluice_send_datagram){ lane->peer, SLUICE_MULTICAST_QPN, QKEY };
	return 0;
}

static int join(struct session *session, struct lane *lane, const struct lane_endpoint *theirs,
		struct sluice_send *request)
{
	struct sluice_qp_params params = params_of(session);
	int error;

	switch (session->plan.transport) {
	case ON_UD:
		if (session->plan.multicast)
			return address_group(session, lane, &theirs->receiver, request);
		return address_datagrams(session, lane, &theirs->receiver, request);
	case ON_DC:
		error = sluice_dc_peer_create(lane->qp, &theirs->receiver, DC_KEY, &lane->peer);
		request->dc_peer = lane->peer;
		return error;
	case ON_XRC:
		request->remote_srq = theirs->srq;
		error = sluice_qp_connect(lane->target, &theirs->sender, &params);
		return error != 0 ? error : sluice_qp_connect(lane->qp, &theirs->receiver, &params);
	default:
		return sluice_qp_connect(lane->qp, &theirs->receiver, &params);
	}
}

int queues_connect(struct session *session, struct lane *lane,
		   const struct sluice_flush_region *slots, struct sluice_send *request)
{
	struct lane_endpoint ours, theirs;

	memset(&ours, 0, sizeof(ours));
	if (sluice_qp_endpoint(lane->qp, &ours.sender) != 0 ||
	    sluice_qp_endpoint(lane->target != NULL ? lane->target : lane->qp, &ours.receiver) != 0)
		return fail_to("describe the QP");
	ours.slots = *slots;
	ours.slots.capabilities = ours.receiver.capabilities;
	ours.srq = lane->srq != NULL ? sluice_srq_number(lane->srq) : 0;
	if (channel_send(session->channel, MESSAGE_ENDPOINT, &ours, sizeof(ours)) != 0 ||
	    channel_receive(session->channel, MESSAGE_ENDPOINT, &theirs, sizeof(theirs)) != 0)
		return -1;
	channel_steer(session->channel, &theirs.sender);
	channel_steer(session->channel, &theirs.receiver);
	if (join(session, lane, &theirs, request) != 0)
		return fail_to("connect the QP");
	lane->peer_qpn = theirs.receiver.qpn;
	lane->remote_slots = theirs.slots.address;
	request->rkey = theirs.slots.rkey;
	if (session->test->flushes && !session->server &&
	    sluice_flusher_create(lane->qp, &theirs.slots, session->plan.placement,
				  &lane->flusher) != 0)
		return fail_to("flush in this way");
	return 0;
}

static void destroy_lane(const struct session *session, struct lane *lane)
{
	sluice_qp_destroy(lane->qp);
	sluice_qp_destroy(lane->target);
	if (lane->srq != session->srq)
		sluice_srq_destroy(lane->srq);
	sluice_ah_destroy(lane->peer);
	sluice_flusher_destroy(lane->flusher);
}

void queues_destroy(struct session *session)
{
	uint32_t lanes = session->lanes != NULL ? session->plan.qps + session->plan.idle_qps : 0;

	if (session->is_in_group && lanes > 0)
		sluice_multicast_detach(session->lanes[0].qp, &session->group);
	for (uint32_t i = 0; i < lanes; i++)
		destroy_lane(session, &session->lanes[i]);
	sluice_srq_destroy(session->srq);
	sluice_xrcd_destroy(session->xrcd);
	sluice_cq_destroy(session->cq);
}
