/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Requests that came before their turn, kept so that one lost packet costs one packet. To the
 * requester it is as if they had been slow on the way, so any peer can be served so.
 */
#ifndef SLUICE_SOFT_EARLY_H
#define SLUICE_SOFT_EARLY_H

#include <rte_mbuf.h>

#include "qp.h"

/* A requester that has gone must not keep the places from the others. */
#define EARLY_KEEP_US 250000u

/* Takes a reference to the mbuf, if the packet is worth keeping and there is a place for it. */
void early_keep(struct soft_qp *qp, const struct roce_packet *packet, struct rte_mbuf *mbuf);
/* The packet with the responder's expected PSN, or NULL. It lasts until the next call. */
const struct roce_packet *early_next(struct soft_qp *qp);
void early_drop_all(struct soft_qp *qp);

#endif
