/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The parameters of DCQCN, as in Linux's ib/cong.c. Linux has no switch for ECN by priority, so
 * that follows mlx5_modify_port_cong_status() in MLNX_OFED's core/port.c.
 */
#include <rte_string_fns.h>

#include "hca_command.h"
#include "hca_qos.h"

static int read_status(struct hca_core *core, enum hw_congestion_point point, uint8_t *priorities)
{
	uint8_t in[HW_SIZE(query_cong_status_in)] = { 0 };
	uint8_t out[HW_SIZE(query_cong_status_out)];

	HW_SET(query_cong_status_in, in, cong_protocol, point);
	for (unsigned int priority = 0; priority < HW_PRIORITIES; priority++) {
		HW_SET(query_cong_status_in, in, priority, priority);
		int result =
			hca_ask(core, HW_CMD_QUERY_CONG_STATUS, in, sizeof(in), out, sizeof(out));

		if (result <= 0)
			return result;
		*priorities |= HW_GET(query_cong_status_out, out, enable) << priority;
	}
	return 1;
}

int hca_ecn_read(struct hca_core *core, struct sluice_qos *qos)
{
	int result =
		HCA_CAP(core, cc_query_allowed) ? read_status(core, HW_POINT_rp, &qos->ecn_rp) : 0;

	return result > 0 ? read_status(core, HW_POINT_np, &qos->ecn_np) : result;
}

static int write_status(struct hca_core *core, enum hw_congestion_point point, uint8_t priorities)
{
	uint8_t in[HW_SIZE(modify_cong_status_in)] = { 0 };
	int error = 0;

	HW_SET(modify_cong_status_in, in, cong_protocol, point);
	for (unsigned int priority = 0; error == 0 && priority < HW_PRIORITIES; priority++) {
		HW_SET(modify_cong_status_in, in, priority, priority);
		HW_SET(modify_cong_status_in, in, enable, priorities >> priority);
		error = hca_command_in(core, HW_CMD_MODIFY_CONG_STATUS, in, sizeof(in), NULL);
	}
	return error;
}

int hca_ecn_write(struct hca_core *core, const struct sluice_qos *qos)
{
	int error = write_status(core, HW_POINT_rp, qos->ecn_rp);

	return error != 0 ? error : write_status(core, HW_POINT_np, qos->ecn_np);
}

int hca_dcqcn_query(struct sluice_device *device, struct sluice_counter *parameters)
{
	struct hca_core *core = hca_core_of(device);
	uint8_t in[HW_SIZE(query_cong_params_in)] = { 0 };
	uint8_t out[HW_SIZE(query_cong_params_out)] = { 0 };

	if (!HCA_CAP(core, cc_query_allowed))
		return 0;
	for (unsigned int i = 0; i < HW_DCQCN_PARAMETERS; i++) {
		const struct hw_dcqcn_field *field = &hw_dcqcn_fields[i];

		if (field->point != HW_GET(query_cong_params_in, in, cong_protocol)) {
			HW_SET(query_cong_params_in, in, cong_protocol, field->point);
			int result = hca_ask(core, HW_CMD_QUERY_CONG_PARAMS, in, sizeof(in), out,
					     sizeof(out));

			if (result <= 0)
				return result;
		}
		parameters[i] = (struct sluice_counter){
			.value = hw_field_get(
				HW_AT(query_cong_params_out, out, congestion_parameters),
				field->offset, field->bits),
		};
		strlcpy(parameters[i].name, field->name, sizeof(parameters[i].name));
	}
	return HW_DCQCN_PARAMETERS;
}

int hca_dcqcn_set(struct sluice_device *device, unsigned int index, uint32_t value)
{
	const struct hw_dcqcn_field *field = &hw_dcqcn_fields[index];
	struct hca_core *core = hca_core_of(device);
	uint8_t in[HW_SIZE(modify_cong_params_in)] = { 0 };
	int error = hca_qos_check(core, field->name, HCA_LACKS(core, cc_modify_allowed));

	if (error != 0)
		return error;
	HW_SET(modify_cong_params_in, in, cong_protocol, field->point);
	HW_SET(modify_cong_params_in, in, field_select, field->select);
	hw_field_set(HW_AT(modify_cong_params_in, in, congestion_parameters), field->offset,
		     field->bits, value);
	return hca_command_in(core, HW_CMD_MODIFY_CONG_PARAMS, in, sizeof(in), NULL);
}
