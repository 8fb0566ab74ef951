/* SPDX-License-Identifier: BSD-3-Clause */
/* The wire under the device: choosing it, setting it up and giving it back. */
#ifndef SLUICE_SOFT_PORT_H
#define SLUICE_SOFT_PORT_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_ethdev.h>

#include "hw_cmd.h"
#include "link/backend.h"
#include "link/interface.h"
#include "link/shared.h"

/* The largest port MTU, counted as HW_PORT_MTU_OVERHEAD says. */
#define PORT_MAX_MTU (4096 + HW_ROCE_OVERHEAD + HW_PORT_MTU_OVERHEAD)
#define PORT_NONE UINT16_MAX
#define PORT_MAX_GROUPS 1024
#define PORT_MAX_LISTED 128

struct port_config {
	const char *spec;  /* a port's name, or what would probe one; or NULL */
	const char *memif; /* a socket path, instead of spec */
	bool memif_client;
	const char *local;  /* a local link's name, instead of either */
	const char *shared; /* the name or number of a port that the program runs, instead of any */
	uint32_t tx_queue;  /* the first that a shared port gives us, or PORT_NONE */
	const char *mac;
	uint16_t queues;
	uint32_t frames_per_queue; /* mbufs that each queue's user may hold */
};

/* Past the most that it holds, a group's frames come in with all multicast. */
struct port_groups {
	uint32_t count;
	struct rte_ether_addr macs[PORT_MAX_GROUPS];
	uint32_t users[PORT_MAX_GROUPS];
	uint32_t listed_count;
	struct rte_ether_addr listed[PORT_MAX_LISTED];
};

struct port {
	uint16_t id; /* PORT_NONE: there is only loopback, a back end or a local link */
	uint16_t queues;
	struct rte_ether_addr mac;
	uint16_t max_mtu;
	uint16_t default_mtu;
	int numa_node;
	struct rte_mempool *pool;
	uint64_t owner; /* as the ethdev layer knows us, or 0 */
	bool probed_by_us;
	bool started;
	bool has_other_mac; /* than the port's own, so that it is always promiscuous */
	bool takes_all_unicast;
	uint16_t idle_id;    /* DPDK's port, whose place a back end has taken; or PORT_NONE */
	struct memif *memif; /* or NULL */
	struct af_packet *af_packet;       /* or NULL */
	const struct backend_ops *backend; /* or NULL */
	struct local_member *member;       /* or NULL */
	bool is_shared;
	uint16_t first_tx_queue;
	struct shared_addresses shared_addresses;
	struct interface interface;
	uint64_t drops_before_us;
	struct port_groups groups;
};

int port_open(struct port *port, const struct port_config *config);
/* Also after a failed port_open(). */
void port_close(struct port *port);
/* 0 if there is no port, or it does not say. */
uint32_t port_speed_mbps(const struct port *port);
bool port_link_is_up(const struct port *port);

/* Whether there may be a network beyond it, with a smaller MTU. */
static inline bool port_has_path(const struct port *port)
{
	return port->id != PORT_NONE || port->af_packet != NULL;
}

/* The frames that the port itself has dropped, either way. */
uint64_t port_drops(struct port *port);

void port_open_filter(struct port *port);
void port_take_all_unicast(struct port *port, bool wanted);
/* A multicast group is left when it has been left as often as it was joined. */
void port_join(struct port *port, const struct rte_ether_addr *mac);
void port_leave(struct port *port, const struct rte_ether_addr *mac);
/* Joins up to PORT_MAX_LISTED groups, in place of those of the last such call. */
void port_join_list(struct port *port, const struct rte_ether_addr *macs, uint32_t count);

#endif
