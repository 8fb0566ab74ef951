/* SPDX-License-Identifier: BSD-3-Clause */
/* What lib/qpg and lib/channel may do to the QPs of a group, and a program may not. */
#ifndef SLUICE_GROUPED_H
#define SLUICE_GROUPED_H

#include <sluice.h>

/* The public calls destroy only a QP that is alone, and do not modify a parent. */
enum qp_role { QP_ALONE, QP_CHILD, QP_PARENT, QP_MEMBER };

void class_qp_set_role(struct sluice_qp *qp, enum qp_role role);
/* Restarts a QP so that its datagrams carry another's number. Needs SLUICE_CAP_TSS. */
int class_qp_send_as(struct sluice_qp *qp, uint32_t source_qpn);
/* A table of size 0 ends the spreading. Needs SLUICE_CAP_RSS. */
int class_qp_spread(struct sluice_qp *parent, const uint8_t *key, const uint32_t *qpns,
		    uint32_t size);

#endif
