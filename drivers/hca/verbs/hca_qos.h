/* SPDX-License-Identifier: BSD-3-Clause */
/* The operations on the physical port, as sluice_driver.h describes them. */
#ifndef SLUICE_HCA_QOS_H
#define SLUICE_HCA_QOS_H

#include "hca_register.h"
#include "hca_verbs.h"
#include "hw_qos.h"

int hca_qos_query(struct sluice_device *device, struct sluice_qos *qos);
int hca_qos_set(struct sluice_device *device, const struct sluice_qos *qos);
int hca_dcqcn_query(struct sluice_device *device, struct sluice_counter *parameters);
int hca_dcqcn_set(struct sluice_device *device, unsigned int index, uint32_t value);
int hca_link_query(struct sluice_device *device, struct sluice_link *link);
int hca_link_counters(struct sluice_device *device, struct sluice_counter *counters);

/* The part SLUICE_QOS_ECN. Reading returns 1 if the device has answered, and else 0. */
int hca_ecn_read(struct hca_core *core, struct sluice_qos *qos);
int hca_ecn_write(struct hca_core *core, const struct sluice_qos *qos);
/* Gives -EOPNOTSUPP unless this function may set `what`. `lacks` is a capability's name or NULL. */
int hca_qos_check(const struct hca_core *core, const char *what, const char *lacks);
#define HCA_LACKS(core, field) (HCA_CAP(core, field) ? NULL : #field)

#endif
