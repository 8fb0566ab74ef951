/* SPDX-License-Identifier: BSD-3-Clause */
/* IPv6 neighbour solicitations and advertisements, whose sections are those of RFC 4861. */
#include <assert.h>
#include <netinet/icmp6.h>

#include "neigh.h"

/* No router has passed on a packet that still has this (sections 7.1.1 and 7.1.2). */
#define ON_LINK_HOP_LIMIT 255
#define OPTION_UNIT 8u

enum { FLAG_SOLICITED = 0x40, FLAG_OVERRIDE = 0x20 };

/* Sections 4.3 and 4.4. */
struct message {
	uint8_t type;
	uint8_t code;
	uint8_t checksum[2];
	uint8_t flags;
	uint8_t reserved[3];
	struct sluice_gid target;
	/* The option that we send. One that we receive may have any options here, or none. */
	uint8_t option;
	uint8_t option_units;
	struct rte_ether_addr mac;
};
static_assert(sizeof(struct message) == 32, "a solicitation or an advertisement");

#define FIXED_BYTES offsetof(struct message, option)

static const struct sluice_gid all_nodes = { { 0xff, 0x02, [15] = 1 } };
static const struct rte_ether_addr no_mac;

struct sluice_gid neigh_solicited_group(const struct sluice_gid *gid)
{
	const uint8_t *low = gid->bytes + 13;

	return (struct sluice_gid){ { 0xff, 0x02, [11] = 1, 0xff, low[0], low[1], low[2] } };
}

static void send_message(struct sluice_neigh *neigh, const struct sluice_address_attr *from,
			 struct sluice_gid to, struct rte_ether_addr mac, struct message message)
{
	struct neigh_packet packet = { .mac = mac,
				       .vlan = from->vlan,
				       .hop_limit = ON_LINK_HOP_LIMIT,
				       .source = from->gid,
				       .destination = to };

	message.option = message.type == ND_NEIGHBOR_SOLICIT ? ND_OPT_SOURCE_LINKADDR
							     : ND_OPT_TARGET_LINKADDR;
	message.option_units = 1;
	message.mac = neigh->mac;
	memcpy(neigh_icmp_room(neigh), &message, sizeof(message));
	neigh_send_icmp(neigh, &packet, sizeof(message));
}

/* Section 7.2.6. */
static void announce(struct sluice_neigh *neigh, const struct sluice_address_attr *ours)
{
	send_message(neigh, ours, all_nodes, no_mac,
		     (struct message){ .type = ND_NEIGHBOR_ADVERT,
				       .flags = FLAG_OVERRIDE,
				       .target = ours->gid });
}

void neigh_discovery_solicit(struct sluice_neigh *neigh, const struct sluice_address_attr *from,
			     const struct sluice_gid *wanted)
{
	if (gid_equal(&from->gid, wanted))
		announce(neigh, from);
	else
		send_message(neigh, from, neigh_solicited_group(wanted), no_mac,
			     (struct message){ .type = ND_NEIGHBOR_SOLICIT, .target = *wanted });
}

/* Gives 1 with the MAC, 0 if no option of this type has one, and -1 if an option is malformed. */
static int find_mac(const struct neigh_packet *packet, uint8_t type, struct rte_ether_addr *mac)
{
	int found = 0;

	for (uint32_t at = FIXED_BYTES, bytes; at < packet->length; at += bytes) {
		if (packet->length - at < OPTION_UNIT)
			return -1;
		bytes = packet->body[at + 1] * OPTION_UNIT;
		if (bytes == 0 || bytes > packet->length - at)
			return -1;
		if (packet->body[at] != type)
			continue;
		memcpy(mac, packet->body + at + 2, sizeof(*mac));
		if (bytes != OPTION_UNIT || !rte_is_valid_assigned_ether_addr(mac))
			return -1;
		found = 1;
	}
	return found;
}

/* Sections 7.2.3 and 7.2.4. */
static void take_solicitation(struct sluice_neigh *neigh, const struct neigh_packet *packet,
			      const struct message *message)
{
	const struct sluice_address_attr *ours =
		neigh_own_address(neigh, &message->target, packet->vlan);
	struct rte_ether_addr mac = packet->mac;
	int has_mac = find_mac(packet, ND_OPT_SOURCE_LINKADDR, &mac);

	if (ours == NULL || has_mac < 0)
		return;
	/* Another node is asking whether it may take this address. */
	if (gid_is_unspecified(&packet->source) && !has_mac)
		announce(neigh, ours);
	if (!gid_is_unicast(&packet->source))
		return;
	if (has_mac)
		neigh_learn(neigh, &packet->source, packet->vlan, &mac, true);
	send_message(neigh, ours, packet->source, mac,
		     (struct message){ .type = ND_NEIGHBOR_ADVERT,
				       .flags = FLAG_SOLICITED | FLAG_OVERRIDE,
				       .target = ours->gid });
}

void neigh_discovery_take(struct sluice_neigh *neigh, const struct neigh_packet *packet)
{
	struct rte_ether_addr mac;
	struct message message;

	if (packet->length < FIXED_BYTES || packet->hop_limit != ON_LINK_HOP_LIMIT)
		return;
	memcpy(&message, packet->body, FIXED_BYTES);
	if (gid_is_ipv4(&message.target))
		return;
	if (message.type == ND_NEIGHBOR_SOLICIT) {
		take_solicitation(neigh, packet, &message);
		return;
	}
	/* An advertisement: sections 7.1.2 and 7.2.5. */
	if (find_mac(packet, ND_OPT_TARGET_LINKADDR, &mac) != 1 ||
	    ((message.flags & FLAG_SOLICITED) != 0 && !gid_is_unicast(&packet->destination)))
		return;
	if ((message.flags & FLAG_OVERRIDE) != 0 ||
	    !neigh_is_known(neigh, &message.target, packet->vlan))
		neigh_learn(neigh, &message.target, packet->vlan, &mac, false);
}
