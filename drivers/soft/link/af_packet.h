/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * port=[net_af_packet0,...], on packet sockets of our own. DPDK's driver sends through a ring, in
 * which the kernel tries a frame that a veth's peer refuses for ever, and sends none behind it.
 */
#ifndef SLUICE_SOFT_AF_PACKET_H
#define SLUICE_SOFT_AF_PACKET_H

#include "link/backend.h"
#include "link/interface.h"

#define AF_PACKET_SPEED_MBPS 10000 /* what DPDK's driver reports */

struct af_packet;

/* Takes that driver's arguments. Sets *port even if it fails, and closing takes NULL. */
int af_packet_open(const struct interface *interface, const char *arguments, uint16_t shares,
		   struct af_packet **port);
void af_packet_close(struct af_packet *port);
/* The frames that have found a ring full. */
uint64_t af_packet_drops(struct af_packet *port);

extern const struct backend_ops af_packet_ops;

#endif
