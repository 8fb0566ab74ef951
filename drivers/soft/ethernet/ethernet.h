/* SPDX-License-Identifier: BSD-3-Clause */
/* The Ethernet queues, as the rest of the device sees them. */
#ifndef SLUICE_SOFT_ETHERNET_H
#define SLUICE_SOFT_ETHERNET_H

#include "device/share.h"

/* Takes a frame that is not RoCE. False if the mbuf has gone to another share. */
bool soft_ethernet_receive(struct soft_share *share, struct rte_mbuf *frame);

#endif
