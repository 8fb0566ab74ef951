/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A program may see a message and end its QP, its device or itself while the ACK still waits for
 * its turn. The peer would then report the loss of a message that arrived.
 */
#ifndef SLUICE_SOFT_LAST_ACKS_H
#define SLUICE_SOFT_LAST_ACKS_H

struct soft_hca;
struct soft_qp;

/* For a command that is about to halt the QP. */
void soft_qp_send_last_ack(struct soft_qp *qp);
/* For a thread outside every share, though others may be running them. It does no DMA. */
void soft_hca_send_last_acks(struct soft_hca *hca);

#endif
