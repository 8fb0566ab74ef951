/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Answers to ping (RFC 792 and RFC 4443), and pings of our own that find a path's MTU.
 *
 * Linux accepts a connection at an MTU that its link cannot carry, so asking is not enough. Each
 * round sends one ping of each size, the largest first. An answer that had to be cut up is not
 * read.
 */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "neigh.h"

/* What an ordinary Ethernet carries. */
#define PLAIN_MTU 1024u
/* UDP, BTH, RETH, an immediate and the ICRC: what an RC packet has between IP and its payload. */
#define ROCE_HEADER_BYTES 44u
#define PROBE_ID 0x534c
/* Round n is followed by a pause of n steps, so all of them take about two seconds. */
#define ROUNDS 28
#define ROUND_STEP_MS 5
/* So many answers of one size, with none that is larger, are not chance. */
#define ENOUGH_ANSWERS 8

/* What pings have shown of the way to one peer. */
struct path_probe {
	struct record record; /* its timer is for the next round, or the result's end */
	struct sluice_gid peer;
	uint32_t address_index;
	uint32_t mtu;     /* the largest that has come back */
	uint32_t answers; /* of that size */
	uint32_t rounds;
	bool probing;
};

static uint8_t request_type(const struct sluice_gid *gid)
{
	return gid_is_ipv4(gid) ? ICMP_ECHO : ICMP6_ECHO_REQUEST;
}

static uint8_t reply_type(const struct sluice_gid *gid)
{
	return gid_is_ipv4(gid) ? ICMP_ECHOREPLY : ICMP6_ECHO_REPLY;
}

static void finish(struct sluice_neigh *neigh, struct path_probe *path)
{
	path->probing = false;
	path->mtu = RTE_MAX(path->mtu, PLAIN_MTU);
	record_set_timer(&neigh->paths, &path->record,
			 neigh->now + RTE_MAX(neigh->attr.lifetime_ms, NEIGH_FAILURE_MS));
}

static void send_round(struct sluice_neigh *neigh, struct path_probe *path)
{
	const struct own_address *from = &neigh->addresses[path->address_index];
	struct neigh_packet packet = { .vlan = from->attr.vlan,
				       .hop_limit = DEFAULT_HOP_LIMIT,
				       .source = from->attr.gid,
				       .destination = path->peer };
	struct icmphdr header = { .type = request_type(&path->peer),
				  .un.echo = { htons(PROBE_ID), htons(path->rounds) } };

	if (path->rounds++ == ROUNDS || !from->valid) {
		finish(neigh, path);
		return;
	}
	record_set_timer(&neigh->paths, &path->record,
			 neigh->now + (uint64_t)path->rounds * ROUND_STEP_MS);
	if (path->rounds > 2 && path->answers == 0)
		neigh_probe(neigh, path->address_index, &path->peer);
	if (sluice_neigh_resolve(neigh, path->address_index, &path->peer, packet.mac.addr_bytes) !=
	    0)
		return;
	memset(neigh_icmp_room(neigh), 0, neigh->mtu + ROCE_HEADER_BYTES);
	memcpy(neigh_icmp_room(neigh), &header, sizeof(header));
	for (uint32_t mtu = neigh->mtu; mtu >= RTE_MAX(path->mtu, PLAIN_MTU); mtu /= 2)
		neigh_send_icmp(neigh, &packet, mtu + ROCE_HEADER_BYTES);
}

void neigh_paths_tick(struct sluice_neigh *neigh)
{
	struct path_probe *path;

	for (int rounds = 0;
	     rounds < NEIGH_BURST && (path = record_due(&neigh->paths, neigh->now)) != NULL;) {
		if (path->probing) {
			send_round(neigh, path);
			rounds++;
		} else {
			record_free(&neigh->paths, &path->record);
		}
	}
}

static void take_reply(struct sluice_neigh *neigh, const struct neigh_packet *packet,
		       uint32_t address_index)
{
	struct path_probe *path = record_find(&neigh->paths, &packet->source, address_index);
	uint32_t mtu = packet->length - ROCE_HEADER_BYTES;
	struct icmphdr header;

	memcpy(&header, packet->body, sizeof(header));
	if (path == NULL || !path->probing || ntohs(header.un.echo.id) != PROBE_ID ||
	    !mtu_is_valid(mtu) || mtu > neigh->mtu || mtu < path->mtu)
		return;
	path->answers = mtu == path->mtu ? path->answers + 1 : 1;
	path->mtu = mtu;
	if (mtu == neigh->mtu || path->answers == ENOUGH_ANSWERS)
		finish(neigh, path);
}

void neigh_echo_take(struct sluice_neigh *neigh, const struct neigh_packet *packet)
{
	const struct sluice_address_attr *ours =
		neigh_own_address(neigh, &packet->destination, packet->vlan);

	if (ours == NULL || !gid_is_unicast(&packet->source))
		return;
	if (packet->body[0] == reply_type(&packet->source))
		take_reply(neigh, packet, (const struct own_address *)ours - neigh->addresses);
	if (packet->body[0] != request_type(&packet->source) || packet->length > NEIGH_MOST_ICMP)
		return;
	struct neigh_packet reply = { .mac = packet->mac,
				      .vlan = packet->vlan,
				      .hop_limit = DEFAULT_HOP_LIMIT,
				      .source = packet->destination,
				      .destination = packet->source };
	uint8_t *message = memcpy(neigh_icmp_room(neigh), packet->body, packet->length);

	message[0] = reply_type(&packet->source);
	neigh_send_icmp(neigh, &reply, packet->length);
}

int sluice_neigh_path_mtu(struct sluice_neigh *neigh, unsigned int address_index,
			  const struct sluice_gid *peer)
{
	struct rte_ether_addr mac;
	int error = sluice_neigh_resolve(neigh, address_index, peer, mac.addr_bytes);

	if (error != 0)
		return error;
	/* A local link carries every MTU, and a member that is stopped would answer no ping. */
	if (neigh->mtu <= PLAIN_MTU || rte_is_same_ether_addr(&mac, &neigh->mac) ||
	    sluice_local_mac(neigh->device, peer, mac.addr_bytes) == 0 ||
	    class_is_living_member(neigh->device, mac.addr_bytes))
		return (int)neigh->mtu;
	struct path_probe *path = record_find(&neigh->paths, peer, address_index);

	if (path != NULL)
		return path->probing ? -EINPROGRESS : (int)path->mtu;
	path = malloc(sizeof(*path));
	if (path == NULL)
		return -ENOBUFS;
	*path = (struct path_probe){ .peer = *peer,
				     .address_index = address_index,
				     .probing = true };
	index_put(&neigh->paths.by_address, &path->record.by_address,
		  index_address(peer, address_index, 0));
	record_set_timer(&neigh->paths, &path->record, neigh->now);
	return -EINPROGRESS;
}
