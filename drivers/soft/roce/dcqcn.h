/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DCQCN (Zhu and others, SIGCOMM 2015). A QP answers packets that a switch has marked with CNPs,
 * and a QP that gets CNPs paces what it sends. Until the first one, and once its rate has grown
 * back, it is not paced at all.
 */
#ifndef SLUICE_SOFT_DCQCN_H
#define SLUICE_SOFT_DCQCN_H

#include "qp.h"

/* For a packet that came with the ECN mark. */
void dcqcn_note_mark(struct soft_qp *qp);
/* The burst must have room. */
void dcqcn_send_cnp(struct soft_qp *qp);
void dcqcn_take_cnp(struct soft_qp *qp);
/* Lets `send` build as many frames as the rate allows now. True if it wants another turn. */
bool dcqcn_pace(struct soft_qp *qp, bool (*send)(struct soft_qp *qp));
void dcqcn_stop(struct dcqcn *dcqcn);

#endif
