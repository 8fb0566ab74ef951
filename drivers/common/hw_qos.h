/* SPDX-License-Identifier: BSD-3-Clause */
/* The values in the registers and commands of quality of service. */
#ifndef SLUICE_HW_QOS_H
#define SLUICE_HW_QOS_H

#include <stdbool.h>

#include "hw_cmd.h"

#define HW_PRIORITIES 8U
#define HW_ALL_PRIORITIES 0xffU
#define HW_CLASSES 8U
#define HW_DSCPS 64U

enum { HW_TRUST_PCP = 1, HW_TRUST_DSCP = 2 };

/* A class in a higher group goes first. Those of one group share by their percentages. */
#define HW_TOP_GROUP 7U
#define HW_WHOLE_GROUP 100U
#define HW_QETCR_CLASS(reg, tc) \
	(HW_AT(qetc_reg, reg, tc_configuration) + (size_t)(tc)*HW_SIZE(ets_tcn_config_reg))

/* An entry of QPDPM has 16 bits. The top one says to take it, and the low ones are its priority. */
#define HW_QPDPM_FLAGS(reg, index) (HW_AT(qpdpm_reg, reg, dscp)[2 * (size_t)(index)])
#define HW_QPDPM_PRIORITY(reg, index) (HW_AT(qpdpm_reg, reg, dscp)[2 * (size_t)(index) + 1])
#define HW_QPDPM_TAKE 0x80U

/* QCAM and PCAM each have 128 bits, one for each register of their range, from the last bit up. */
#define HW_CAM_BYTE(id) (15 - (id) % 128 / 8)
#define HW_CAM_BIT(id) (1U << (id) % 8)

/* cong_protocol: the reaction point, which slows down, and the notification point. */
enum hw_congestion_point { HW_POINT_rp = 1, HW_POINT_np = 2 };

enum hw_dcqcn_parameter {
#define PARAMETER(point, name, ...) HW_DCQCN_##point##_##name,
#include "dcqcn_parameters.def"
#undef PARAMETER
	HW_DCQCN_PARAMETERS
};

struct hw_dcqcn_field {
	const char *name;
	enum hw_congestion_point point;
	uint32_t offset; /* and bits, for hw_field_get() */
	uint32_t bits;
	uint32_t select;
	uint32_t least;
	uint32_t most;
};

extern const struct hw_dcqcn_field hw_dcqcn_fields[HW_DCQCN_PARAMETERS];

#endif
