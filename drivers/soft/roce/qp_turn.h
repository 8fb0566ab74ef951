/* SPDX-License-Identifier: BSD-3-Clause */
/* What joins a QP to its share: its turns to send, and its timers. */
#ifndef SLUICE_SOFT_QP_TURN_H
#define SLUICE_SOFT_QP_TURN_H

#include "qp.h"

void soft_qp_init(struct soft_qp *qp, struct roce_share *roce);
/* Takes it out of its share's line and timers. */
void soft_qp_halt(struct soft_qp *qp);

#endif
