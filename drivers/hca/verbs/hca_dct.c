/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DC targets. To the firmware a target is no QP: it is made whole and ready, never changes, and
 * must be drained before it is destroyed. See mlx5_ib_modify_dct() in Linux's ib/qp.c, and
 * mlx5_core_destroy_dct() in its ib/qpc.c.
 */
#include "deadline.h"
#include "hca_eq.h"
#include "hca_verbs.h"

int hca_dc_target_release(struct hca_qp *qp)
{
	struct hca_verbs *verbs = hca_verbs_of(qp->public.pd->device);

	if (qp->dct == DCT_ABSENT)
		return 0;
	int error = hca_release(verbs->core, HW_CMD_DESTROY_DCT, qp->public.number);

	if (error != 0)
		return error;
	hca_object_remove(verbs->core, &verbs->qps, qp->public.number);
	qp->public.number = 0;
	qp->dct = DCT_ABSENT;
	return 0;
}

static int drain(struct hca_core *core, struct hca_qp *qp)
{
	uint64_t deadline = deadline_in(core->commands.timeout_ms);

	if (qp->dct == DCT_ACTIVE) {
		int error = hca_release(core, HW_CMD_DRAIN_DCT, qp->public.number);

		if (error != 0)
			return error;
		/* The event may have come while the command was awaited. */
		if (qp->dct == DCT_ACTIVE)
			qp->dct = DCT_DRAINING;
	}
	for (unsigned int round = 0; qp->dct == DCT_DRAINING && !core->failed; round++) {
		if (deadline_passed(deadline))
			return FAIL(ETIMEDOUT,
				    "%s has not drained DC target %#x in %u ms: try again",
				    core->name, qp->public.number, core->commands.timeout_ms);
		hca_wait_a_little(core, round);
		hca_events_check(core);
	}
	return 0;
}

static int create(struct hca_core *core, struct sluice_qp *qp,
		  const struct sluice_qp_params *params)
{
	uint8_t in[HW_SIZE(create_dct_in)] = { 0 };
	uint8_t *context = HW_AT(create_dct_in, in, dct_context_entry);
	uint32_t number;
	/* A drained one stays until now, so that no QP gets the number of its completions. */
	int error = hca_dc_target_release(hca_qp_of(qp));

	HW_SET(dctc, context, pd, qp->pd->number);
	HW_SET(dctc, context, srqn_xrqn, qp->attr.srq->number);
	HW_SET(dctc, context, cqn, hca_cq_of(qp->attr.recv_cq)->number);
	HW_SET(dctc, context, dc_access_key, qp->attr.dc_key);
	if (HCA_CAP(core, cqe_version) == 1)
		HW_SET(dctc, context, user_index, HCA_NO_USER_INDEX);
	HW_SET(dctc, context, rre, (params->access & SLUICE_ACCESS_REMOTE_READ) != 0);
	HW_SET(dctc, context, rwe, (params->access & SLUICE_ACCESS_REMOTE_WRITE) != 0);
	if ((params->access & SLUICE_ACCESS_REMOTE_ATOMIC) != 0) {
		HW_SET(dctc, context, rae, 1);
		HW_SET(dctc, context, atomic_mode,
		       hca_atomic_mode(core, HCA_ATOMIC_CAP(core, atomic_size_dc)));
	}
	if (qp->attr.inline_receive_bytes != 0)
		HW_SET(dctc, context, cs_res, HW_INLINE_RECEIVE_64);
	HW_SET(dctc, context, port, HCA_PORT);
	HW_SET(dctc, context, counter_set_id, core->counter_set);
	HW_SET(dctc, context, min_rnr_nak, params->rnr_timer);
	HW_SET(dctc, context, tclass, params->traffic_class);
	HW_SET(dctc, context, eth_prio, params->service_level);
	HW_SET(dctc, context, mtu, mtu_code(params->mtu));
	HW_SET(dctc, context, my_addr_index, qp->attr.address_index);
	HW_SET(dctc, context, hop_limit, params->hop_limit);
	if (error == 0)
		error = hca_command_in(core, HW_CMD_CREATE_DCT, in, sizeof(in), &number);
	if (error == 0)
		error = hca_object_add(core, &hca_verbs_of(qp->pd->device)->qps, number, qp,
				       HW_CMD_DESTROY_DCT);
	if (error != 0)
		return error;
	qp->number = number;
	hca_qp_of(qp)->dct = DCT_ACTIVE;
	return 0;
}

int hca_dc_target_modify(struct hca_qp *qp, enum sluice_qp_state state,
			 const struct sluice_qp_params *params)
{
	struct hca_core *core = hca_core_of(qp->public.pd->device);

	if (state == SLUICE_QP_RESET || state == SLUICE_QP_ERROR)
		return drain(core, qp);
	return state == SLUICE_QP_RTR ? create(core, &qp->public, params) : 0;
}

int hca_dc_target_arm(struct sluice_qp *target)
{
	return hca_command_object(hca_core_of(target->pd->device), HW_CMD_ARM_DCT_FOR_KEY_VIOLATION,
				  target->number);
}

int hca_dc_target_violations(struct sluice_qp *target, uint32_t *count)
{
	uint8_t out[HW_SIZE(query_dct_out)];
	int error = hca_query_object(hca_core_of(target->pd->device), HW_CMD_QUERY_DCT,
				     target->number, out, sizeof(out));

	if (error == 0)
		*count = HW_GET(dctc, HW_AT(query_dct_out, out, dct_context_entry),
				dc_access_key_violation_count);
	return error;
}
