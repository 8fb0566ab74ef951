/* SPDX-License-Identifier: BSD-3-Clause */
/* UC and UD (IBTA 9.8). A send completes once its last frame is built, and nothing is answered. */
#ifndef SLUICE_SOFT_UNRELIABLE_H
#define SLUICE_SOFT_UNRELIABLE_H

#include "qp.h"

/* The QP's turn to send. True if it wants another. */
bool unreliable_send(struct soft_qp *qp);
void unreliable_receive(struct soft_qp *qp, const struct roce_packet *packet);

/* For a packet to ROCE_MULTICAST_QPN with a good ICRC. The mbuf stays the caller's. */
void multicast_receive(struct roce_share *roce, const struct rte_mbuf *frame,
		       const struct roce_packet *packet);
struct soft_group *soft_find_group(const struct roce_port *port, const uint8_t gid[16]);
/* The child of an RSS parent that this datagram is for, or NULL if none can take it. */
struct soft_qp *soft_rss_choose(const struct soft_qp *parent, const struct roce_packet *packet);

#endif
