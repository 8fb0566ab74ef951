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

#define INTERFACE_MAX_QUEUES 64

struct interface {
	char name[IF_NAMESIZE];
	unsigned int index; /* 0 unless the driver attaches to an interface that is there already */
	uint32_t mtu;
	int socket; /* a packet socket that receives nothing */
	int port_claim;
	int mac_claim;
	unsigned int ring_count;
	int rings[INTERFACE_MAX_QUEUES]; /* af_packet's sockets, which are DPDK's to close */
	uint64_t drops;
};

#define INTERFACE_NONE ((struct interface){ .socket = -1, .port_claim = -1, .mac_claim = -1 })

/* Finds the interface of a port with this name and these arguments, if it has one. */
int interface_open(struct interface *interface, const char *port, const char *arguments);
void interface_close(struct interface *interface);

/* Each is refused if another device has done so. The first comes before the probe. */
int interface_claim_port(struct interface *interface, const char *port);
int interface_claim_mac(struct interface *interface, const struct rte_ether_addr *mac);
/* Gives the arguments to probe with, in a string to free: af_packet gets those that it lacks. */
int interface_complete_arguments(const struct interface *interface, const char *port,
				 const char *arguments, uint16_t queues, char **complete);

/* `type` is a PACKET_MR_ value, and only that for one group takes a MAC. */
void interface_filter(const struct interface *interface, int type, const struct rte_ether_addr *mac,
		      bool wanted);
bool interface_is_up(const struct interface *interface);

/* The frames that found af_packet's rings full, once the first call has found those rings. */
void interface_find_rings(struct interface *interface);
uint64_t interface_drops(struct interface *interface);

#endif
