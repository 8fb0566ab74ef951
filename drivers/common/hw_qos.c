/* SPDX-License-Identifier: BSD-3-Clause */
#include "hw_qos.h"

const struct hw_dcqcn_field hw_dcqcn_fields[HW_DCQCN_PARAMETERS] = {
#define PARAMETER(point, name, field, bit, least, most) \
	{ #point "_" #name, \
	  HW_POINT_##point, \
	  hw_offset_cong_control_r_roce_ecn_##point##__##field, \
	  hw_bits_cong_control_r_roce_ecn_##point##__##field, \
	  1U << (bit), \
	  least, \
	  most },
#include "dcqcn_parameters.def"
#undef PARAMETER
};
