/* SPDX-License-Identifier: BSD-3-Clause */
/* The in-process software HCA behind a device, for tests that link with the internals. */
#ifndef SLUICE_TEST_DEVICE_OBJECTS_H
#define SLUICE_TEST_DEVICE_OBJECTS_H

#include "firmware.h"
#include "hca_verbs.h"

static inline struct soft_hca *soft_hca_behind(const struct sluice_device *device)
{
	return soft_hca_of(hca_core_of(device)->shares[0].uar.context);
}

static inline size_t device_objects(const struct sluice_device *device)
{
	struct soft_hca *hca = soft_hca_behind(device);
	size_t count = 0;

	for (unsigned int i = 0; soft_hca_table(hca, i) != NULL; i++)
		count += soft_hca_table(hca, i)->count;
	return count;
}

#endif
