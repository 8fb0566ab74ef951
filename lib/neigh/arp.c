/* SPDX-License-Identifier: BSD-3-Clause */
/* ARP (RFC 826). A request for its sender's own address announces it (RFC 5227, section 2.3). */
#include <rte_arp.h>

#include "neigh.h"

static void send_arp(struct sluice_neigh *neigh, uint16_t opcode,
		     const struct sluice_address_attr *from, const struct sluice_gid *target,
		     const struct rte_ether_addr *mac)
{
	struct rte_arp_hdr arp = { .arp_hardware = htons(RTE_ARP_HRD_ETHER),
				   .arp_protocol = htons(RTE_ETHER_TYPE_IPV4),
				   .arp_hlen = RTE_ETHER_ADDR_LEN,
				   .arp_plen = GID_IPV4_BYTES,
				   .arp_opcode = htons(opcode),
				   .arp_data.arp_sha = neigh->mac };

	if (opcode == RTE_ARP_OP_REPLY)
		arp.arp_data.arp_tha = *mac;
	memcpy(&arp.arp_data.arp_sip, from->gid.bytes + GID_IPV4_OFFSET, GID_IPV4_BYTES);
	memcpy(&arp.arp_data.arp_tip, target->bytes + GID_IPV4_OFFSET, GID_IPV4_BYTES);
	neigh_send_arp(neigh, &(struct neigh_packet){ .mac = *mac, .vlan = from->vlan }, &arp,
		       sizeof(arp));
}

void neigh_arp_solicit(struct sluice_neigh *neigh, const struct sluice_address_attr *from,
		       const struct sluice_gid *wanted)
{
	static const struct rte_ether_addr broadcast = { { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff } };

	send_arp(neigh, RTE_ARP_OP_REQUEST, from, wanted, &broadcast);
}

/* As RFC 826 has it: any sender updates its entry, and only one that asks for us makes one. */
void neigh_arp_take(struct sluice_neigh *neigh, const struct neigh_packet *packet)
{
	struct rte_arp_hdr arp;

	if (packet->length < sizeof(arp))
		return;
	memcpy(&arp, packet->body, sizeof(arp));
	uint16_t opcode = ntohs(arp.arp_opcode);
	struct rte_ether_addr mac = arp.arp_data.arp_sha;
	struct sluice_gid sender = gid_of_address(&arp.arp_data.arp_sip, GID_IPV4_BYTES);
	struct sluice_gid target = gid_of_address(&arp.arp_data.arp_tip, GID_IPV4_BYTES);

	if (ntohs(arp.arp_hardware) != RTE_ARP_HRD_ETHER ||
	    ntohs(arp.arp_protocol) != RTE_ETHER_TYPE_IPV4 || arp.arp_hlen != RTE_ETHER_ADDR_LEN ||
	    arp.arp_plen != GID_IPV4_BYTES ||
	    (opcode != RTE_ARP_OP_REQUEST && opcode != RTE_ARP_OP_REPLY) ||
	    !rte_is_valid_assigned_ether_addr(&mac) ||
	    neigh_own_address(neigh, &sender, packet->vlan) != NULL)
		return;
	const struct sluice_address_attr *ours =
		opcode == RTE_ARP_OP_REQUEST ? neigh_own_address(neigh, &target, packet->vlan)
					     : NULL;

	neigh_learn(neigh, &sender, packet->vlan, &mac, ours != NULL);
	if (ours != NULL)
		send_arp(neigh, RTE_ARP_OP_REPLY, ours, &sender, &mac);
}
