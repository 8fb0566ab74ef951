/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The kernel interface under a port. DPDK's drivers know neither its MTU nor its multicast filter,
 * and let two processes open it that then take each other's frames.
 *
 * All that is set here belongs to a socket, so the kernel undoes it when the process ends.
 */
#ifndef SLUICE_SOFT_INTERFACE_H
#define SLUICE_SOFT_INTERFACE_H

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

#include <rte_ether.h>

struct interface {
	char name[IF_NAMESIZE];
	unsigned int index; /* 0 unless the driver attaches to an interface that is there already */
	uint32_t mtu;
	struct rte_ether_addr mac;
	int socket; /* a packet socket that receives nothing */
	int claim;
};

#define INTERFACE_NONE ((struct interface){ .socket = -1, .claim = -1 })

/*
 * Finds the interface of a port with this name and these arguments, if it has one. A tap that
 * another device has is refused.
 */
int interface_open(struct interface *interface, const char *port, const char *arguments);
void interface_close(struct interface *interface);

/* It is refused if another device on the interface has that MAC. */
int interface_claim_mac(struct interface *interface, const struct rte_ether_addr *mac);

/* `type` is a PACKET_MR_ value, and only that for one group takes a MAC. */
void interface_filter(const struct interface *interface, int type, const struct rte_ether_addr *mac,
		      bool wanted);
bool interface_is_up(const struct interface *interface);

#endif
