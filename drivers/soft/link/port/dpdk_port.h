/* SPDX-License-Identifier: BSD-3-Clause */
/* What other back ends need to know of DPDK's ports. */
#ifndef SLUICE_SOFT_DPDK_PORT_H
#define SLUICE_SOFT_DPDK_PORT_H

#include <rte_ethdev.h>

#include "soft_link.h"

#define PORT_DESCRIPTORS 512

/* What port= says. */
struct port_name {
	char name[RTE_ETH_NAME_MAX_LEN];
	bool is_pci;
	uint16_t id;           /* of the port if it exists already, or LINK_NO_PORT */
	const char *arguments; /* that port's, or those after the name */
};

struct port_name port_look_up(const char *spec);
const char *port_arguments(const struct rte_eth_dev_info *info);

/*
 * RTE_ETH_FOREACH_DEV() passes over an owned port, so a program that takes every port leaves it.
 * Both do nothing for LINK_NO_PORT, and the second nothing for an owner of zeros.
 */
struct port_owner {
	uint64_t id;
	uint16_t port;
};

int port_own(struct port_owner *owner, uint16_t port);
void port_disown(const struct port_owner *owner);

/* Sets the link's MTUs by the port's buffers. *is_sized if an argument gives their size. */
int port_limit_mtu(struct link *link, const struct rte_eth_dev_info *info, bool *is_sized);
/* These two are operations, on link->polled_port. */
bool port_is_up(const struct link *link);
uint32_t port_speed_mbps(const struct link *link);

#endif
