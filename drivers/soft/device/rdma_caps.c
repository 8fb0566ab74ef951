/* SPDX-License-Identifier: BSD-3-Clause */
/* The general capabilities that describe transports and memory operations. */
#include "device/device.h"

#define GENERAL(field, value) HW_SET(cmd_hca_cap, caps, field, value)

void soft_describe_rdma(uint8_t *caps)
{
	GENERAL(roce, 1);
	GENERAL(rc, 1);
	GENERAL(atomic, 1);
}
