/* SPDX-License-Identifier: BSD-3-Clause */
/* UC and UD. A send completes once its last frame is built, and nothing is ever answered. */
#ifndef SLUICE_ROCE_UNRELIABLE_H
#define SLUICE_ROCE_UNRELIABLE_H

#include "device/qp.h"

/* The QP's turn on the link. True if it wants another. */
bool unreliable_send(struct soft_qp *qp);
void unreliable_receive(struct soft_qp *qp, const struct roce_packet *packet);

#endif
