/* SPDX-License-Identifier: BSD-3-Clause */
/* Which priorities use ECN, and the parameters of DCQCN. */
#include "qos_commands.h"

/* CNPs have the DSCP and the priority that a ConnectX gives them. */
static const uint32_t defaults[HW_DCQCN_PARAMETERS] = {
	[HW_DCQCN_rp_clamp_tgt_rate] = 1,
	[HW_DCQCN_rp_clamp_tgt_rate_ati] = 1,
	[HW_DCQCN_rp_time_reset] = 300,
	[HW_DCQCN_rp_threshold] = 5,
	[HW_DCQCN_rp_ai_rate] = 5,
	[HW_DCQCN_rp_hai_rate] = 50,
	[HW_DCQCN_rp_min_dec_fac] = 50,
	[HW_DCQCN_rp_min_rate] = 10,
	[HW_DCQCN_rp_dce_tcp_g] = 1020,
	[HW_DCQCN_rp_dce_tcp_rtt] = 55,
	[HW_DCQCN_rp_rate_reduce_monitor_period] = 50,
	[HW_DCQCN_rp_initial_alpha_value] = 1023,
	[HW_DCQCN_rp_gd] = 11,
	[HW_DCQCN_np_min_time_between_cnps] = 50,
	[HW_DCQCN_np_cnp_dscp] = 48,
	[HW_DCQCN_np_cnp_prio] = 6,
};

void soft_reset_congestion(struct soft_hca *hca)
{
	struct roce_port *port = &hca->roce;

	port->priorities = &hca->qos.pause.map;
	port->reacting = port->notifying = port->starts_with_ecn ? HW_ALL_PRIORITIES : 0;
	memcpy(port->dcqcn, defaults, sizeof(defaults));
}

/* All four commands have the point in the same place, and two of them the priority. */
static uint32_t point_of(const struct soft_command *command)
{
	return HW_GET(query_cong_status_in, command->in, cong_protocol);
}

static uint32_t priority_named(const struct soft_command *command)
{
	return HW_GET(query_cong_status_in, command->in, priority);
}

static int check_command(struct soft_command *command, bool is_allowed)
{
	if (!is_allowed)
		return REFUSE(command, BAD_OPERATION, "its capabilities leave this command out");
	if (point_of(command) != HW_POINT_rp && point_of(command) != HW_POINT_np)
		return REFUSE(command, BAD_PARAMETER, "the only congestion control is RoCE's");
	if (priority_named(command) >= HW_PRIORITIES)
		return REFUSE(command, BAD_PARAMETER, "priorities are 0 to 7");
	return HW_STATUS_OK;
}

static uint8_t *enabled_priorities(const struct soft_command *command)
{
	struct roce_port *port = &command->hca->roce;

	return point_of(command) == HW_POINT_rp ? &port->reacting : &port->notifying;
}

static int query_status(struct soft_command *command)
{
	int status = check_command(command, SOFT_CURRENT_CAP(command->hca, cc_query_allowed));

	if (status == HW_STATUS_OK)
		HW_SET(query_cong_status_out, command->out, enable,
		       *enabled_priorities(command) >> priority_named(command));
	return status;
}

static int modify_status(struct soft_command *command)
{
	int status = check_command(command, SOFT_CURRENT_CAP(command->hca, cc_modify_allowed));
	uint8_t *enabled = enabled_priorities(command);

	if (status != HW_STATUS_OK)
		return status;
	if (HW_GET(modify_cong_status_in, command->in, tag_enable))
		return REFUSE(command, BAD_PARAMETER, "congestion tags are not implemented");
	*enabled &= ~(1U << priority_named(command));
	*enabled |= HW_GET(modify_cong_status_in, command->in, enable) << priority_named(command);
	return HW_STATUS_OK;
}

static int query_parameters(struct soft_command *command)
{
	uint8_t *answer = HW_AT(query_cong_params_out, command->out, congestion_parameters);
	int status = check_command(command, SOFT_CURRENT_CAP(command->hca, cc_query_allowed));

	for (unsigned int i = 0; status == HW_STATUS_OK && i < HW_DCQCN_PARAMETERS; i++) {
		const struct hw_dcqcn_field *field = &hw_dcqcn_fields[i];

		if (field->point == point_of(command))
			hw_field_set(answer, field->offset, field->bits,
				     command->hca->roce.dcqcn[i]);
	}
	return status;
}

static int modify_parameters(struct soft_command *command)
{
	const uint8_t *given = HW_AT(modify_cong_params_in, command->in, congestion_parameters);
	uint32_t selected = HW_GET(modify_cong_params_in, command->in, field_select), known = 0;
	int status = check_command(command, SOFT_CURRENT_CAP(command->hca, cc_modify_allowed));
	uint32_t values[HW_DCQCN_PARAMETERS];

	if (status != HW_STATUS_OK)
		return status;
	memcpy(values, command->hca->roce.dcqcn, sizeof(values));
	for (unsigned int i = 0; i < HW_DCQCN_PARAMETERS; i++) {
		const struct hw_dcqcn_field *field = &hw_dcqcn_fields[i];

		if (field->point != point_of(command) || !(selected & field->select))
			continue;
		known |= field->select;
		values[i] = hw_field_get(given, field->offset, field->bits);
		if (values[i] < field->least || values[i] > field->most)
			return REFUSE(command, BAD_PARAMETER, "%s is from %u to %u", field->name,
				      field->least, field->most);
	}
	if (selected != known)
		return REFUSE(command, BAD_PARAMETER, "no parameter has the bits %#x",
			      selected & ~known);
	memcpy(command->hca->roce.dcqcn, values, sizeof(values));
	return HW_STATUS_OK;
}

const struct soft_command_entry soft_congestion_commands[] = {
	{ HW_CMD_QUERY_CONG_STATUS, .run = query_status },
	{ HW_CMD_MODIFY_CONG_STATUS, .run = modify_status },
	{ HW_CMD_QUERY_CONG_PARAMS, .run = query_parameters,
	  .out = HW_SIZE(query_cong_params_out) },
	{ HW_CMD_MODIFY_CONG_PARAMS, .run = modify_parameters,
	  .in = HW_SIZE(modify_cong_params_in) },
	{ 0 },
};
