/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Linux 6.12's Soft-RoCE runs its ICRC over a FLUSH request's transport headers a second time, and
 * drops a FLUSH that has the standard one. Both kinds are accepted, and a QP finds out which to
 * send.
 */
#ifndef SLUICE_SOFT_FLUSH_ICRC_H
#define SLUICE_SOFT_FLUSH_ICRC_H

#include "qp.h"

/* For a packet whose ICRC is not the standard one: whether it is a FLUSH with Soft-RoCE's. */
bool flush_icrc_is_of_rxe(const struct roce_packet *packet);
/* These two concern the oldest request, and do nothing unless it is a FLUSH. */
void flush_icrc_note_silence(struct soft_qp *qp);
void flush_icrc_note_answer(struct soft_qp *qp);

bool flush_icrc_wants_rxe(const struct soft_qp *qp);
/* Turns the standard ICRC of the FLUSH that ends here, just before its ICRC, into Soft-RoCE's. */
void flush_icrc_rewrite(uint8_t *end);

#endif
