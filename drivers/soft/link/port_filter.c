/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a port lets in. It is asked for all multicast, and for each group too, since a virtual
 * function may ignore the first. A port that has no filter refuses these calls, and needs none.
 */
#include <linux/if_packet.h>

#include "link/port.h"

/* A driver's own call would leave the interface promiscuous after we have gone. */
static void be_promiscuous(const struct port *port, bool wanted)
{
	if (port->interface.index != 0)
		interface_filter(&port->interface, PACKET_MR_PROMISC, NULL, wanted);
	else if (port->started)
		(void)(wanted ? rte_eth_promiscuous_enable(port->id)
			      : rte_eth_promiscuous_disable(port->id));
}

void port_open_filter(struct port *port)
{
	if (port->has_other_mac)
		be_promiscuous(port, true);
	if (port->interface.index != 0)
		interface_filter(&port->interface, PACKET_MR_ALLMULTI, NULL, true);
	else if (port->started)
		(void)rte_eth_allmulticast_enable(port->id);
}

void port_take_all_unicast(struct port *port, bool wanted)
{
	if (port->has_other_mac || wanted == port->takes_all_unicast)
		return;
	port->takes_all_unicast = wanted;
	be_promiscuous(port, wanted);
}

static void tell_of_group(struct port *port, const struct rte_ether_addr *mac, bool is_joined)
{
	if (port->interface.index != 0)
		interface_filter(&port->interface, PACKET_MR_MULTICAST, mac, is_joined);
	else if (port->started)
		(void)rte_eth_dev_set_mc_addr_list(port->id, port->groups.macs, port->groups.count);
}

static uint32_t place_of(const struct port_groups *groups, const struct rte_ether_addr *mac)
{
	uint32_t place = 0;

	while (place < groups->count && !rte_is_same_ether_addr(&groups->macs[place], mac))
		place++;
	return place;
}

void port_join(struct port *port, const struct rte_ether_addr *mac)
{
	struct port_groups *groups = &port->groups;
	uint32_t place = place_of(groups, mac);

	if (place == PORT_MAX_GROUPS || !rte_is_multicast_ether_addr(mac) ||
	    groups->users[place]++ > 0)
		return;
	groups->macs[groups->count++] = *mac;
	tell_of_group(port, mac, true);
}

void port_leave(struct port *port, const struct rte_ether_addr *mac)
{
	struct port_groups *groups = &port->groups;
	uint32_t place = place_of(groups, mac);

	if (place == groups->count || --groups->users[place] > 0)
		return;
	groups->macs[place] = groups->macs[--groups->count];
	groups->users[place] = groups->users[groups->count];
	groups->users[groups->count] = 0;
	tell_of_group(port, mac, false);
}

void port_join_list(struct port *port, const struct rte_ether_addr *macs, uint32_t count)
{
	struct port_groups *groups = &port->groups;

	/* Joined first, so that a group on both lists is never left. */
	for (uint32_t i = 0; i < count; i++)
		port_join(port, &macs[i]);
	for (uint32_t i = 0; i < groups->listed_count; i++)
		port_leave(port, &groups->listed[i]);
	memcpy(groups->listed, macs, count * sizeof(*macs));
	groups->listed_count = count;
}
