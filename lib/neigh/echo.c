/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Answers to ping, and pings of our own that find a path's MTU.
 *
 * Linux accepts a connection at an MTU that its link cannot carry, so asking is not enough. Each
 * round sends one ping of each size, the largest first. An answer that had to be cut up is not
 * read.
 */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "neigh.h"

#define HOP_LIMIT 64
/* What an ordinary Ethernet carries. */
#define PLAIN_MTU 1024u
/* UDP, BTH, RETH, an immediate and the ICRC: with the MTU, the longest IP payload of an RC packet.
 */
#define ROCE_HEADER_BYTES 44u
#define PROBE_ID 0x534c
/* Round n is followed by a pause of n steps, so all of them take about two seconds. */
#define ROUNDS 28
#define ROUND_STEP_MS 5
/* So many answers of one size, with none that is larger, are not chance. */
#define ENOUGH_ANSWERS 8

static uint8_t request_type(const struct sluice_gid *gid)
{
	return class_gid_is_ipv4(gid) ? ICMP_ECHO : ICMP6_ECHO_REQUEST;
}

static uint8_t reply_type(const struct sluice_gid *gid)
{
	return class_gid_is_ipv4(gid) ? ICMP_ECHOREPLY : ICMP6_ECHO_REPLY;
}

static void finish(const struct sluice_neigh *neigh, struct path *path)
{
	path->probing = false;
	path->mtu = RTE_MAX(path->mtu, PLAIN_MTU);
	path->due = neigh->now + neigh->attr.lifetime_ms;
}

static void send_round(struct sluice_neigh *neigh, struct path *path)
{
	const struct own_address *from = &neigh->addresses[path->address_index];
	struct packet packet = { .mac = path->mac,
				 .vlan = from->attr.vlan,
				 .hop_limit = HOP_LIMIT,
				 .source = from->attr.gid,
				 .destination = path->peer };
	struct icmphdr header = { .type = request_type(&path->peer),
				  .un.echo = { htons(PROBE_ID), htons(path->rounds) } };

	if (path->rounds++ == ROUNDS || !from->valid) {
		finish(neigh, path);
		return;
	}
	path->due = neigh->now + (uint64_t)path->rounds * ROUND_STEP_MS;
	memset(neigh_icmp_room(neigh), 0, neigh->mtu + ROCE_HEADER_BYTES);
	memcpy(neigh_icmp_room(neigh), &header, sizeof(header));
	for (uint32_t mtu = neigh->mtu; mtu >= RTE_MAX(path->mtu, PLAIN_MTU); mtu /= 2)
		neigh_send_icmp(neigh, &packet, mtu + ROCE_HEADER_BYTES);
}

void neigh_paths_tick(struct sluice_neigh *neigh)
{
	for (struct path *path = neigh->paths; path < neigh->paths + NEIGH_PATHS; path++) {
		if (path->probing && neigh->now >= path->due)
			send_round(neigh, path);
	}
}

static void take_reply(struct sluice_neigh *neigh, const struct packet *packet)
{
	uint32_t mtu = packet->length - ROCE_HEADER_BYTES;
	struct icmphdr header;

	memcpy(&header, packet->body, sizeof(header));
	if (ntohs(header.un.echo.id) != PROBE_ID || !class_mtu_is_valid(mtu) || mtu > neigh->mtu)
		return;
	for (struct path *path = neigh->paths; path < neigh->paths + NEIGH_PATHS; path++) {
		if (!path->probing || mtu < path->mtu ||
		    !neigh_same_gid(&path->peer, &packet->source) ||
		    !neigh_same_gid(&neigh->addresses[path->address_index].attr.gid,
				    &packet->destination))
			continue;
		path->answers = mtu == path->mtu ? path->answers + 1 : 1;
		path->mtu = mtu;
		if (mtu == neigh->mtu || path->answers == ENOUGH_ANSWERS)
			finish(neigh, path);
	}
}

static void answer(struct sluice_neigh *neigh, const struct packet *request)
{
	struct packet reply = { .mac = request->mac,
				.vlan = request->vlan,
				.hop_limit = HOP_LIMIT,
				.source = request->destination,
				.destination = request->source };
	uint8_t *message = neigh_icmp_room(neigh);

	if (request->length > NEIGH_MOST_ICMP)
		return;
	memcpy(message, request->body, request->length);
	message[0] = reply_type(&request->source);
	neigh_send_icmp(neigh, &reply, request->length);
}

void neigh_echo_take(struct sluice_neigh *neigh, const struct packet *packet)
{
	if (!class_gid_is_unicast(&packet->source) ||
	    neigh_own_address(neigh, &packet->destination, packet->vlan) == NULL)
		return;
	if (packet->body[0] == request_type(&packet->source))
		answer(neigh, packet);
	else if (packet->body[0] == reply_type(&packet->source))
		take_reply(neigh, packet);
}

int sluice_neigh_path_mtu(struct sluice_neigh *neigh, unsigned int address_index,
			  const struct sluice_gid *peer)
{
	struct rte_ether_addr mac;
	struct path *oldest = NULL;
	int error = sluice_neigh_resolve(neigh, address_index, peer, mac.addr_bytes);

	if (error != 0)
		return error;
	if (neigh->mtu <= PLAIN_MTU || rte_is_same_ether_addr(&mac, &neigh->mac) ||
	    sluice_local_mac(neigh->device, peer, mac.addr_bytes) == 0)
		return (int)neigh->mtu;
	for (struct path *path = neigh->paths; path < neigh->paths + NEIGH_PATHS; path++) {
		if (path->address_index == address_index && neigh_same_gid(&path->peer, peer) &&
		    (path->probing || neigh->now <= path->due))
			return path->probing ? -EINPROGRESS : (int)path->mtu;
		if (!path->probing && (oldest == NULL || path->due < oldest->due))
			oldest = path;
	}
	if (oldest != NULL) {
		*oldest = (struct path){
			.peer = *peer, .mac = mac, .address_index = address_index, .probing = true
		};
		send_round(neigh, oldest);
	}
	return -EINPROGRESS;
}
