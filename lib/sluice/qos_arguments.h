/* SPDX-License-Identifier: BSD-3-Clause */
/* The device arguments that doc/guides/lossless.md lists. */
#ifndef SLUICE_QOS_ARGUMENTS_H
#define SLUICE_QOS_ARGUMENTS_H

#include "class.h"
#include "hw_qos.h"

/* Entries of a table that the user has named. The others stay as the device has them. */
struct given_entries {
	uint64_t named; /* a bit for each */
	uint32_t values[SLUICE_DSCPS];
};

struct qos_arguments {
	uint32_t traffic_class;
	uint32_t service_level;
	uint32_t pause; /* this and the next are UINT32_MAX if they are not given */
	uint32_t trust;
	int pfc; /* this and the next two are -1 if they are not given */
	int ecn_rp;
	int ecn_np;
	struct given_entries dscp_map, prio_tc, tc_bw, dcqcn;
};

/* Before the device opens, so that a typing error does not cost a bring-up. */
int class_read_qos_arguments(struct devargs *args, struct qos_arguments *given);
int class_apply_qos_arguments(struct sluice_device *device, const struct qos_arguments *given);

/* The index in hw_dcqcn_fields, if there is a parameter of that name and it takes the value. */
int class_find_dcqcn_parameter(const char *name, size_t length, uint32_t value);

#endif
