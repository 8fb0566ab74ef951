/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A QP's states, and the parameters that each transition takes. They follow qp_state_table in
 * Linux's drivers/infiniband/core/verbs.c, without SQD, and with a default for all but the peer.
 */
#include <assert.h>
#include <string.h>

#include <rte_bitops.h>

#include "class.h"
#include "shuffle.h"

static_assert(sizeof(struct sluice_endpoint) == 64, "an endpoint is always 64 bytes");

#define PARAM(name) SLUICE_QP_PARAM_##name
#define ANY_TIME_PARAMS (PARAM(ACCESS) | PARAM(RNR_TIMER) | PARAM(QKEY))
#define PATH_PARAMS (PARAM(MTU) | PARAM(TRAFFIC_CLASS) | PARAM(SERVICE_LEVEL) | PARAM(HOP_LIMIT))
#define PEER_PARAMS (PARAM(REMOTE) | PARAM(ADDRESS_INDEX))
#define RTR_PARAMS (ANY_TIME_PARAMS | PATH_PARAMS | PEER_PARAMS | PARAM(RESPONDER_DEPTH))
#define RTS_PARAMS \
	(ANY_TIME_PARAMS | PARAM(SEND_PSN) | PARAM(INITIATOR_DEPTH) | PARAM(ACK_TIMEOUT) | \
	 PARAM(RETRIES) | PARAM(RNR_RETRIES))
#define ALL_PARAMS (RTR_PARAMS | RTS_PARAMS)

static const char *const state_names[] = { "RESET", "INIT", "RTR", "RTS", "ERROR", "SQE" };

const char *class_qp_state_name(enum sluice_qp_state state)
{
	return state_names[state];
}

/* The parameters that a transition takes, or -1 if there is no such transition. */
static int params_of_transition(enum sluice_qp_state from, enum sluice_qp_state to)
{
	switch (to) {
	case SLUICE_QP_INIT:
		return from == SLUICE_QP_RESET || from == SLUICE_QP_INIT
			       ? PARAM(ACCESS) | PARAM(QKEY)
			       : -1;
	case SLUICE_QP_RTR:
		return from == SLUICE_QP_INIT ? RTR_PARAMS : -1;
	case SLUICE_QP_RTS:
		if (from == SLUICE_QP_RTS || from == SLUICE_QP_SEND_ERROR)
			return ANY_TIME_PARAMS;
		return from == SLUICE_QP_RTR ? RTS_PARAMS : -1;
	default:
		return 0;
	}
}

static uint32_t params_of_transport(const struct sluice_qp *qp)
{
	if (qp->attr.transport == SLUICE_TRANSPORT_UD)
		return PARAM(QKEY) | PARAM(SEND_PSN);
	if (qp->attr.transport == SLUICE_TRANSPORT_UC)
		return PATH_PARAMS | PARAM(ACCESS) | PEER_PARAMS | PARAM(SEND_PSN);
	if (qp->attr.transport == SLUICE_TRANSPORT_DC_TARGET)
		return PATH_PARAMS | PARAM(ACCESS) | PARAM(RNR_TIMER);
	if (qp->attr.transport == SLUICE_TRANSPORT_DC_INITIATOR)
		return PATH_PARAMS | (RTS_PARAMS & ~ANY_TIME_PARAMS);
	return ALL_PARAMS & ~PARAM(QKEY);
}

uint32_t class_qp_rights(const struct sluice_qp *qp)
{
	switch (qp->attr.transport) {
	case SLUICE_TRANSPORT_UD:
	case SLUICE_TRANSPORT_XRC_INITIATOR:
	case SLUICE_TRANSPORT_DC_INITIATOR:
		return 0;
	case SLUICE_TRANSPORT_DC_TARGET:
		return SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ |
		       (qp->pd->device->attr.capabilities & SLUICE_CAP_DC_ATOMIC
				? SLUICE_ACCESS_REMOTE_ATOMIC
				: 0);
	case SLUICE_TRANSPORT_UC:
		return SLUICE_ACCESS_REMOTE_WRITE;
	default:
		return CLASS_REMOTE_ACCESS;
	}
}

static bool needs_peer(const struct sluice_qp *qp)
{
	return (params_of_transport(qp) & PARAM(REMOTE)) != 0;
}

static uint32_t most_reads_sent(const struct sluice_qp *qp)
{
	const struct sluice_device_attr *device = &qp->pd->device->attr;

	return class_is_dc(&qp->attr) ? device->max_dc_initiator_depth
				      : device->max_initiator_depth;
}

static uint32_t most_reads_served(const struct sluice_qp *qp)
{
	const struct sluice_device_attr *device = &qp->pd->device->attr;

	return class_is_dc(&qp->attr) ? device->max_dc_responder_depth
				      : device->max_responder_depth;
}

struct sluice_qp_params class_default_qp_params(const struct sluice_device *device)
{
	return (struct sluice_qp_params){
		.mtu = device->attr.mtu,
		.traffic_class = device->traffic_class,
		.service_level = device->service_level,
		.hop_limit = DEFAULT_HOP_LIMIT,
		.rnr_timer = 12,
		/* Eight timeouts of 4.3 s outlast a pause of 30 s. A local link excuses any. */
		.ack_timeout = sluice_local_folder(device) != NULL ? 14 : 20,
		.retries = MAX_RETRIES,
		.rnr_retries = MAX_RETRIES,
	};
}

/* For a QP that is new or has been reset. */
static void take_default_params(struct sluice_qp *qp)
{
	qp->params = class_default_qp_params(qp->pd->device);
	qp->params.access = qp->attr.access;
	qp->params.qkey = qp->attr.qkey;
	qp->params.address_index = qp->attr.address_index;
	qp->params.send_psn = random_number() & MAX_PSN;
	qp->params.responder_depth = most_reads_served(qp);
	/* A DC initiator has no one peer, and takes its targets for devices like its own. */
	qp->params.initiator_depth =
		class_is_dc(&qp->attr) ? RTE_MIN(most_reads_sent(qp), most_reads_served(qp)) : 1;
}

static int take_remote(const struct sluice_qp *qp, const struct sluice_endpoint *remote,
		       struct sluice_qp_params *params)
{
	const struct sluice_device_attr *device = &qp->pd->device->attr;

	params->remote = *remote;
	if (remote->mtu != 0)
		params->mtu = RTE_MIN(device->mtu, remote->mtu);
	if (remote->responder_depth != 0)
		params->initiator_depth =
			RTE_MIN(device->max_initiator_depth, remote->responder_depth);
	if (class_check_peer(qp->pd->device, params->address_index, &remote->gid, remote->mac) != 0)
		return -EINVAL;
	if (remote->mtu != 0 && !mtu_is_valid(remote->mtu))
		return FAIL(EINVAL, "the peer's MTU is %u: give 256, 512, 1024, 2048, 4096 or 0",
			    remote->mtu);
	if (check_limit("the peer's QP number", remote->qpn, MAX_QPN) != 0)
		return -EINVAL;
	return check_limit("the peer's PSN", remote->psn, MAX_PSN);
}

static int check_params(const struct sluice_qp *qp, const struct sluice_qp_params *params)
{
	const struct sluice_device *device = qp->pd->device;
	const struct sluice_device_attr *limits = &device->attr;

	if (!mtu_is_valid(params->mtu))
		return FAIL(EINVAL, "the MTU is %u: give 256, 512, 1024, 2048 or 4096",
			    params->mtu);
	if (params->mtu > limits->mtu)
		return FAIL(EINVAL, "MTU %u is more than the port carries: give at most %u",
			    params->mtu, limits->mtu);
	if (params->remote.mtu != 0 && params->mtu > params->remote.mtu)
		return FAIL(EINVAL, "MTU %u is more than the peer can use: give at most %u",
			    params->mtu, params->remote.mtu);
	if (check_limit("send_psn", params->send_psn, MAX_PSN) != 0 ||
	    check_limit("responder_depth", params->responder_depth, most_reads_served(qp)) != 0 ||
	    check_limit("initiator_depth", params->initiator_depth, most_reads_sent(qp)) != 0 ||
	    qp_params_check_ranges(params) != 0)
		return -EINVAL;
	return class_check_qp_access(device, params->access);
}

static int check_not_parent(const struct sluice_qp *qp)
{
	if (qp->role != QP_PARENT)
		return 0;
	return FAIL(EINVAL,
		    "QP %#x is the parent of a group: use sluice_qpg_start() and sluice_qpg_stop()",
		    qp->number);
}

/* The parameters in force, with the given ones laid over them, checked as a whole. */
static int merge_params(const struct sluice_qp *qp, const struct sluice_qp_params *given,
			struct sluice_qp_params *params)
{
	int error = check_bits("the parameter mask", given->mask, ALL_PARAMS);

	if (error == 0 && (given->mask & ~params_of_transport(qp)) != 0)
		error = FAIL(EINVAL,
			     "this transport does not take mask bits %#x: see enum sluice_qp_param",
			     given->mask & ~params_of_transport(qp));
	*params = qp->params;
	if ((given->mask & PARAM(ADDRESS_INDEX)) != 0)
		params->address_index = given->address_index;
	if (error == 0 && (given->mask & PARAM(REMOTE)) != 0)
		error = take_remote(qp, &given->remote, params);
	if (error != 0)
		return error;
	qp_params_overlay(params, given);
	if ((qp->attr.flags & SLUICE_QP_GSI) != 0 && params->qkey != SLUICE_GSI_QKEY)
		return FAIL(EINVAL, "QP 1 cannot have Q_Key %#x: leave it as it is", params->qkey);
	error = check_params(qp, params);
	params->access &= class_qp_rights(qp);
	/*
	 * Devices count these in powers of two. Serve no fewer, and send no more, than was asked.
	 */
	params->responder_depth = rte_align32pow2(params->responder_depth);
	params->initiator_depth = rte_align32prevpow2(RTE_MAX(params->initiator_depth, 1));
	return error;
}

/* Turns default rights into plain ones, and returns whether the program chose its own. */
static bool settle_rights(const struct sluice_qp *qp, struct sluice_qp_params *given)
{
	bool is_default = (given->mask & PARAM(DEFAULT_ACCESS)) != 0;

	given->mask &= ~PARAM(DEFAULT_ACCESS);
	if (is_default && qp->has_given_rights)
		given->access &= qp->attr.access;
	return !is_default && (given->mask & PARAM(ACCESS)) != 0;
}

static int transition(struct sluice_qp *qp, enum sluice_qp_state state,
		      struct sluice_qp_params params)
{
	params.mask &= params_of_transition(qp->state, state);
	int error = qp->pd->device->ops->qp_modify(qp, state, &params);

	if (error != 0)
		return error;
	params.mask |= qp->params.mask;
	qp->params = params;
	qp->attr.access = params.access;
	qp->attr.qkey = params.qkey;
	qp->pd->device->addresses[qp->attr.address_index].users--;
	qp->pd->device->addresses[params.address_index].users++;
	qp->attr.address_index = params.address_index;
	qp->state = state;
	if (state == SLUICE_QP_RESET)
		take_default_params(qp);
	return 0;
}

static int modify(struct sluice_qp *qp, enum sluice_qp_state state,
		  const struct sluice_qp_params *given)
{
	int allowed = params_of_transition(qp->state, state);
	struct sluice_qp_params params;
	int error = merge_params(qp, given, &params);

	if (error != 0)
		return error;
	if (allowed < 0)
		return FAIL(EINVAL,
			    "QP %#x cannot go from %s to %s: the order is RESET, INIT, RTR, RTS",
			    qp->number, state_names[qp->state], state_names[state]);
	if ((given->mask & ~allowed) != 0)
		return FAIL(EINVAL,
			    "%s to %s does not take mask bits %#x: see enum sluice_qp_param",
			    state_names[qp->state], state_names[state], given->mask & ~allowed);
	if (state == SLUICE_QP_RTS && given->mask != 0 &&
	    qp->attr.transport == SLUICE_TRANSPORT_DC_TARGET)
		return FAIL(EINVAL, "a DC target cannot change while it runs: reset it, and "
				    "connect it with the new parameters");
	if (state == SLUICE_QP_RTR && needs_peer(qp) && (given->mask & PARAM(REMOTE)) == 0)
		return FAIL(EINVAL, "RTR needs the peer: set remote and SLUICE_QP_PARAM_REMOTE");
	return transition(qp, state, params);
}

int sluice_qp_modify_sized(struct sluice_qp *qp, enum sluice_qp_state state,
			   const struct sluice_qp_params *params, size_t size)
{
	struct sluice_qp_params given;

	if (qp == NULL)
		return FAIL_NULL("qp");
	if (check_not_parent(qp) != 0)
		return -EINVAL;
	if (state == SLUICE_QP_SEND_ERROR)
		return FAIL(EINVAL, "only a failed send takes a QP to SQE: ask for ERROR");
	if ((unsigned int)state > SLUICE_QP_ERROR)
		return FAIL(EOPNOTSUPP, "unknown QP state %d: see enum sluice_qp_state", state);
	struct sluice_device *device = qp->pd->device;
	int error = copy_attr_in("sluice_qp_params", &given, sizeof(given), params, size);

	if (error != 0)
		return error;
	class_lock(device);
	bool gives_rights = settle_rights(qp, &given);

	error = modify(qp, state, &given);
	qp->has_given_rights |= gives_rights && error == 0;
	class_unlock(device, 0);
	if (error == 0 && state == SLUICE_QP_RESET)
		device->ops->qp_purge(qp);
	return error;
}

static int connect_qp(struct sluice_qp *qp, const struct sluice_qp_params *given)
{
	struct sluice_qp_params params;

	if (qp->state > SLUICE_QP_INIT)
		return FAIL(EISCONN, "QP %#x is in %s: take it to RESET before connecting it again",
			    qp->number, state_names[qp->state]);
	int error = merge_params(qp, given, &params);

	while (error == 0 && qp->state != SLUICE_QP_RTS)
		error = transition(qp, qp->state + 1, params);
	return error;
}

int class_qp_start(struct sluice_qp *qp)
{
	take_default_params(qp);
	if (needs_peer(qp))
		return transition(qp, SLUICE_QP_INIT, qp->params);
	return connect_qp(qp, &qp->params);
}

int sluice_qp_connect_sized(struct sluice_qp *qp, const struct sluice_endpoint *remote,
			    const struct sluice_qp_params *params, size_t size)
{
	struct sluice_qp_params given;

	if (qp == NULL || (remote == NULL && needs_peer(qp)))
		return FAIL_NULL("qp and remote");
	if (check_not_parent(qp) != 0)
		return -EINVAL;
	int error = copy_attr_in("sluice_qp_params", &given, sizeof(given), params, size);

	if (error != 0)
		return error;
	if (remote != NULL) {
		given.mask |= PARAM(REMOTE);
		given.remote = *remote;
	}
	class_lock(qp->pd->device);
	bool gives_rights = settle_rights(qp, &given);

	error = connect_qp(qp, &given);
	qp->has_given_rights |= gives_rights && error == 0;
	return class_unlock(qp->pd->device, error);
}
