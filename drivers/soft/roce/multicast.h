/* SPDX-License-Identifier: BSD-3-Clause */
/* Datagrams to multicast groups. Each share gets its own copy of a frame. */
#ifndef SLUICE_ROCE_MULTICAST_H
#define SLUICE_ROCE_MULTICAST_H

#include "device/qp.h"

/* Gives this device's members the frame that was just committed, which the wire will not return. */
void multicast_loop_back(struct soft_share *share, const uint8_t gid[16]);
/* For a packet to ROCE_MULTICAST_QPN with a good ICRC. The mbuf stays the caller's. */
void multicast_receive(struct soft_share *share, const struct rte_mbuf *frame,
		       const struct roce_packet *packet);

#endif
