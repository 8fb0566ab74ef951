/* SPDX-License-Identifier: BSD-3-Clause */
/* Watching the firmware, and giving up on it. */
#ifndef SLUICE_HCA_HEALTH_H
#define SLUICE_HCA_HEALTH_H

#include "hca_core.h"

void hca_health_check(struct hca_core *core);
/* Stops the device and tells its owner. The caller has logged why. */
void hca_fail(struct hca_core *core);

#endif
