/* SPDX-License-Identifier: BSD-3-Clause */
/* Datagrams for more than one QP: multicast, and the software HCA's RSS. */
#ifndef SLUICE_HCA_GROUPS_H
#define SLUICE_HCA_GROUPS_H

#include "hca.h"

/* Once the device's identity is known. */
void hca_describe_groups(const struct hca *hca, struct sluice_device_attr *attr);
int hca_multicast_set(struct sluice_qp *qp, const struct sluice_gid *group, bool member);
/* Tells the vport of every multicast MAC that QPs or the Ethernet queues want. */
void hca_list_multicast(struct sluice_device *device);
int hca_qp_spread(struct sluice_qp *parent, const uint8_t *key, const uint32_t *qpns,
		  uint32_t size);

#endif
