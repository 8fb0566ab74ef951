/* SPDX-License-Identifier: BSD-3-Clause */
/* The Ethernet queues, as the rest of the device sees them. */
#ifndef SLUICE_SOFT_ETHERNET_H
#define SLUICE_SOFT_ETHERNET_H

#include "device/share.h"

#define SOFT_LOG_MAX_TRANSPORT_DOMAINS 16
#define SOFT_LOG_MAX_TISES 14
#define SOFT_LOG_MAX_RQS 14
#define SOFT_LOG_MAX_TIRS 14
#define SOFT_LOG_MAX_RQTS 12
#define SOFT_LOG_MAX_RQT_SIZE 11
#define SOFT_LOG_MAX_FLOW_TABLES 10
#define SOFT_LOG_MAX_FLOW_TABLE_SIZE 16
#define SOFT_LOG_MAX_FLOW_GROUPS 12
#define SOFT_LOG_MAX_FLOW_ENTRIES 16
#define SOFT_LOG_MAX_FLOW_DESTINATIONS 5

/* Takes a frame that is not RoCE. False if the mbuf has gone to another share. */
bool soft_ethernet_receive(struct soft_share *share, struct rte_mbuf *frame);

/* Takes as many frames from the start as are of the commonest kind, and returns how many. */
unsigned int soft_ethernet_receive_plain(struct soft_share *share, struct rte_mbuf *const *frames,
					 unsigned int count);

/* The Ethernet fields of the general capabilities, and the two pages that are all Ethernet's. */
void soft_describe_ethernet(uint8_t *caps);
void soft_describe_offloads(uint8_t *caps);
void soft_describe_flow_tables(uint8_t *caps);

#endif
