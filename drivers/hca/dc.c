/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DC targets and peers. To the firmware a target is no QP: it is made whole and ready, never
 * changes, and must be drained before it is destroyed.
 */
#include <rte_bitops.h>

#include "deadline.h"
#include "queue.h"

#define MOST_LOG_READ_DEPTH 7u

void hca_dc_limits(const struct hca *hca, struct sluice_device_attr *attr)
{
	if (!HCA_CAP(hca, dct) || (attr->capabilities & SLUICE_CAP_SRQ) == 0)
		return;
	attr->valid |= SLUICE_DEVICE_ATTR_DC;
	attr->capabilities |= SLUICE_CAP_DC;
	if ((attr->capabilities & SLUICE_CAP_ATOMIC) != 0 &&
	    (HCA_ATOMIC_CAP(hca, atomic_size_dc) & HW_ATOMIC_SIZE_8) != 0)
		attr->capabilities |= SLUICE_CAP_DC_ATOMIC;
	attr->max_dc_initiator_depth =
		1u << RTE_MIN(HCA_CAP(hca, log_max_ra_req_dc), MOST_LOG_READ_DEPTH);
	attr->max_dc_responder_depth =
		1u << RTE_MIN(HCA_CAP(hca, log_max_ra_res_dc), MOST_LOG_READ_DEPTH);
}

static void describe(const struct hca *hca, uint8_t *context, const struct sluice_qp *qp,
		     const struct sluice_qp_params *params)
{
	HW_SET(dctc, context, pd, hca_pd_number(qp->pd));
	HW_SET(dctc, context, srqn_xrqn, qp->attr.srq->number);
	HW_SET(dctc, context, cqn, hca_cq_of(qp->attr.recv_cq)->number);
	HW_SET(dctc, context, dc_access_key, qp->attr.dc_key);
	if (HCA_CAP(hca, cqe_version) == 1)
		HW_SET(dctc, context, user_index, HCA_NO_USER_INDEX);
	HW_SET(dctc, context, rre, (params->access & SLUICE_ACCESS_REMOTE_READ) != 0);
	HW_SET(dctc, context, rwe, (params->access & SLUICE_ACCESS_REMOTE_WRITE) != 0);
	if ((params->access & SLUICE_ACCESS_REMOTE_ATOMIC) != 0) {
		HW_SET(dctc, context, rae, 1);
		HW_SET(dctc, context, atomic_mode,
		       hca_atomic_mode(hca, HCA_ATOMIC_CAP(hca, atomic_size_dc)));
	}
	if (qp->attr.inline_receive_bytes != 0)
		HW_SET(dctc, context, cs_res, HW_INLINE_RECEIVE_64);
	HW_SET(dctc, context, port, HCA_PORT);
	HW_SET(dctc, context, counter_set_id, hca->counter_set);
	HW_SET(dctc, context, min_rnr_nak, params->rnr_timer);
	HW_SET(dctc, context, tclass, params->traffic_class);
	HW_SET(dctc, context, mtu, hca_mtu_code(params->mtu));
	HW_SET(dctc, context, my_addr_index, qp->attr.address_index);
	HW_SET(dctc, context, hop_limit, params->hop_limit);
}

int hca_dc_target_release(struct hca *hca, struct hca_qp *qp)
{
	if (qp->target == TARGET_ABSENT)
		return 0;
	int error = hca_release(hca, HW_CMD_DESTROY_DCT, qp->public.number);

	if (error != 0)
		return error;
	/* Or an event of this target's could be taken for one of the next with its number. */
	hca_events_poll(hca);
	hca_table_remove(&hca->qps, qp->public.number);
	qp->public.number = 0;
	qp->target = TARGET_ABSENT;
	return 0;
}

static int drain(struct hca *hca, struct hca_qp *qp)
{
	uint64_t deadline = deadline_in(hca->commands.timeout_ms);

	if (qp->target == TARGET_ACTIVE) {
		int error = hca_release(hca, HW_CMD_DRAIN_DCT, qp->public.number);

		if (error != 0)
			return error;
		/* The event may have come while the command was awaited. */
		if (qp->target == TARGET_ACTIVE)
			qp->target = TARGET_DRAINING;
	}
	for (unsigned int round = 0; qp->target == TARGET_DRAINING && !hca->failed; round++) {
		if (deadline_passed(deadline))
			return FAIL(
				ETIMEDOUT, "%s has not drained DC target %#x in %u ms: try again",
				hca->public.attr.name, qp->public.number, hca->commands.timeout_ms);
		hca_wait_a_little(hca, round);
		hca_events_poll(hca);
		hca_health_check(hca);
	}
	return 0;
}

/* A drained one stays until now, so that no other QP takes its number while it has completions. */
static int start(struct hca *hca, struct hca_qp *qp, const struct sluice_qp_params *params)
{
	uint8_t in[HW_SIZE(create_dct_in)] = { 0 };
	uint32_t number;
	int error = hca_dc_target_release(hca, qp);

	describe(hca, HW_AT(create_dct_in, in, dct_context_entry), &qp->public, params);
	if (error == 0)
		error = hca_order(hca, HW_CMD_CREATE_DCT, in, sizeof(in), &number);
	if (error != 0)
		return error;
	error = hca_table_add(&hca->qps, number, qp);
	if (error != 0) {
		hca_release(hca, HW_CMD_DRAIN_DCT, number);
		hca_release(hca, HW_CMD_DESTROY_DCT, number);
		return error;
	}
	qp->public.number = number;
	qp->target = TARGET_ACTIVE;
	return 0;
}

int hca_dc_target_modify(struct hca *hca, struct hca_qp *qp, enum sluice_qp_state state,
			 const struct sluice_qp_params *params)
{
	if (state == SLUICE_QP_RESET || state == SLUICE_QP_ERROR)
		return drain(hca, qp);
	return state == SLUICE_QP_RTR ? start(hca, qp, params) : 0;
}

int hca_dc_target_arm(struct sluice_qp *target)
{
	uint8_t in[HW_SIZE(cmd_in)] = { 0 };

	HW_SET(cmd_in, in, object, target->number);
	return hca_order(hca_of(target->pd->device), HW_CMD_ARM_DCT_FOR_KEY_VIOLATION, in,
			 sizeof(in), NULL);
}

int hca_dc_target_violations(struct sluice_qp *target, uint32_t *count)
{
	uint8_t out[HW_SIZE(query_dct_out)];
	int error = hca_query_object(hca_of(target->pd->device), HW_CMD_QUERY_DCT, target->number,
				     out, sizeof(out));

	if (error == 0)
		*count = HW_GET(dctc, HW_AT(query_dct_out, out, dct_context_entry),
				dc_access_key_violation_count);
	return error;
}

void hca_dc_peer_aim(struct sluice_ah *peer, const struct sluice_qp *initiator, uint32_t target,
		     uint64_t key)
{
	struct hw_address_vector *vector = &((struct hca_ah *)peer)->vector;

	hw_store_be64(vector, key);
	vector->qpn = htobe32(target | HW_VECTOR_LONG_FORM);
	vector->source_port = htobe16(hca_source_port(hca_of(peer->pd->device),
						      hca_flow_label(initiator->number, target)));
}
