/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking received frames and handing them to their QPs. */
#ifndef SLUICE_ROCE_RECEIVE_H
#define SLUICE_ROCE_RECEIVE_H

#include "device/share.h"

/* Takes the mbufs. */
void roce_receive(struct soft_share *share, struct rte_mbuf **frames, unsigned int count);

#endif
