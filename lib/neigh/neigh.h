/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of the neighbour table share. Times are in deadline_in()'s milliseconds. */
#ifndef SLUICE_LIB_NEIGH_H
#define SLUICE_LIB_NEIGH_H

#include <arpa/inet.h>
#include <stdlib.h>

#include <rte_ether.h>

#include "deadline.h"
#include "index.h"
#include "sluice_internal.h"

/* The most requests, rounds of pings or reports of one poll, so that they fit the send queue. */
#define NEIGH_BURST 16
#define NEIGH_FRAME_BYTES 4352

struct own_address {
	struct sluice_address_attr attr;
	bool valid;
};

/* The start of a neighbour, a path or a group, each of which comes from malloc(). */
struct record {
	struct index_node by_address;
	struct index_node timer;
};

struct records {
	struct index by_address;
	struct index timers;
};

TAILQ_HEAD(neighbours, neighbour);

struct sluice_neigh {
	struct sluice_device *device;
	struct sluice_frames *frames;
	struct sluice_neigh_attr attr;
	uint32_t longest_retry_ms;
	bool is_managed;
	struct rte_ether_addr mac;
	uint32_t mtu;
	uint32_t max_addresses;
	uint64_t now;
	uint64_t next_refresh;
	struct own_address addresses[SLUICE_MAX_ADDRESSES];

	struct records entries;
	uint32_t entry_count;
	struct neighbours overheard; /* the longest unused first, like the next */
	struct neighbours used;

	struct records paths;
	struct records groups;
	uint32_t group_changes; /* the device's count, when its groups were last read */
	bool groups_are_stale;  /* so the next refresh tries again */
	uint64_t igmpv1_until;

	uint8_t frame[NEIGH_FRAME_BYTES]; /* the one being written */
};

/* A frame's headers, in either direction. */
struct neigh_packet {
	struct rte_ether_addr mac; /* the other end's */
	uint16_t vlan;
	uint8_t hop_limit;
	bool is_igmp;        /* and not ICMP */
	bool alerts_routers; /* to send */
	struct sluice_gid source;
	struct sluice_gid destination;
	const uint8_t *body; /* received: what follows the headers that have been read */
	uint32_t length;
};

/* These two give the object that begins with the record, or NULL. */
static inline void *record_find(struct records *records, const struct sluice_gid *gid, uint32_t n)
{
	return index_find(&records->by_address, index_address(gid, n, 0));
}

static inline void *record_due(struct records *records, uint64_t now)
{
	return INDEX_OWNER(index_due(&records->timers, now), struct record, timer);
}

static inline void record_set_timer(struct records *records, struct record *record, uint64_t due)
{
	index_put(&records->timers, &record->timer, index_number(due));
}

static inline void record_free(struct records *records, struct record *record)
{
	index_remove(&records->by_address, &record->by_address);
	index_remove(&records->timers, &record->timer);
	free(record);
}

/* table.c */
int neigh_refresh_addresses(struct sluice_neigh *neigh);
/* NULL unless the port has this address on this VLAN. */
const struct sluice_address_attr *neigh_own_address(const struct sluice_neigh *neigh,
						    const struct sluice_gid *gid, uint16_t vlan);
/* NULL if there is none at this index. */
const struct sluice_address_attr *neigh_address_at(struct sluice_neigh *neigh, unsigned int index);

/* route.c. Gives the peer itself, the gateway, or NULL. */
const struct sluice_gid *neigh_next_hop(const struct sluice_address_attr *from,
					const struct sluice_gid *peer);

/* cache.c. A packet changes an entry that exists. It makes one only if it was meant for us. */
void neigh_learn(struct sluice_neigh *neigh, const struct sluice_gid *gid, uint16_t vlan,
		 const struct rte_ether_addr *mac, bool for_us);
bool neigh_is_known(struct sluice_neigh *neigh, const struct sluice_gid *gid, uint16_t vlan);
void neigh_cache_tick(struct sluice_neigh *neigh);

/*
 * packet.c. A frame that finds the queue full is lost, as it could be on the wire. One for a
 * multicast group needs no MAC.
 */
void neigh_take_frame(struct sluice_neigh *neigh, const struct sluice_frame *frame);
void neigh_send_arp(struct sluice_neigh *neigh, const struct neigh_packet *packet, const void *body,
		    uint32_t length);
/* Where to write up to NEIGH_MOST_ICMP bytes of ICMP or IGMP. Sending adds their checksum. */
#define NEIGH_HEADER_ROOM 72
#define NEIGH_MOST_ICMP (NEIGH_FRAME_BYTES - NEIGH_HEADER_ROOM)
static inline uint8_t *neigh_icmp_room(struct sluice_neigh *neigh)
{
	return neigh->frame + NEIGH_HEADER_ROOM;
}
void neigh_send_icmp(struct sluice_neigh *neigh, const struct neigh_packet *packet,
		     uint32_t length);

/* arp.c and discovery.c. Soliciting one's own address announces it. */
void neigh_arp_solicit(struct sluice_neigh *neigh, const struct sluice_address_attr *from,
		       const struct sluice_gid *wanted);
void neigh_arp_take(struct sluice_neigh *neigh, const struct neigh_packet *packet);
void neigh_discovery_solicit(struct sluice_neigh *neigh, const struct sluice_address_attr *from,
			     const struct sluice_gid *wanted);
void neigh_discovery_take(struct sluice_neigh *neigh, const struct neigh_packet *packet);
struct sluice_gid neigh_solicited_group(const struct sluice_gid *gid);

/* echo.c */
void neigh_echo_take(struct sluice_neigh *neigh, const struct neigh_packet *packet);
void neigh_paths_tick(struct sluice_neigh *neigh);

/* membership.c */
/* Joins and leaves groups, to match the port's addresses and its QPs. */
int neigh_refresh_groups(struct sluice_neigh *neigh);
void neigh_query_take(struct sluice_neigh *neigh, const struct neigh_packet *packet);
void neigh_groups_tick(struct sluice_neigh *neigh);

static inline void neigh_solicit(struct sluice_neigh *neigh, const struct sluice_address_attr *from,
				 const struct sluice_gid *wanted)
{
	(gid_is_ipv4(wanted) ? neigh_arp_solicit : neigh_discovery_solicit)(neigh, from, wanted);
}

#endif
