/* SPDX-License-Identifier: BSD-3-Clause */
/* How many objects an in-process software HCA has, for tests that link with the internals. */
#ifndef SLUICE_TEST_DEVICE_OBJECTS_H
#define SLUICE_TEST_DEVICE_OBJECTS_H

#include "device/device.h"
#include "hca_verbs.h"

static inline size_t device_objects(const struct sluice_device *device)
{
	const struct soft_share *share = hca_core_of(device)->shares[0].uar.context;
	size_t count = 0;

	for (unsigned int i = 0; i < SOFT_TABLE_COUNT; i++)
		count += share->hca->tables[i].count;
	return count;
}

#endif
