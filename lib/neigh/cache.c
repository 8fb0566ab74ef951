/* SPDX-License-Identifier: BSD-3-Clause */
/* The cache of MACs, and the requests that fill it. */
#include <unistd.h>

#include "neigh.h"
#include "requeue.h"

#define IDLE_MICROSECONDS 100
#define MOST_DOUBLINGS 16u

/* The first and the third are those of RFC 4861, section 7.3.2. */
enum entry_state { ENTRY_INCOMPLETE, ENTRY_FAILED, ENTRY_REACHABLE, ENTRY_STATIC };

struct neighbour {
	struct record record; /* its timer is for the next request, or the entry's end */
	TAILQ_ENTRY(neighbour) queue_link;
	struct neighbours *queue; /* in which it waits to give way, or NULL if it never does */
	struct sluice_gid gid;
	struct rte_ether_addr mac;
	enum entry_state state;
	uint32_t address_index; /* that asks for it */
	uint32_t requests;
	uint64_t next_probe;
	bool was_used; /* or it was only overheard */
};

static void forget(struct sluice_neigh *neigh, struct neighbour *entry)
{
	REQUEUE(entry, NULL);
	record_free(&neigh->entries, &entry->record);
	neigh->entry_count--;
}

/* The table may not have been polled since an entry's end. */
static struct neighbour *find(struct sluice_neigh *neigh, const struct sluice_gid *gid,
			      uint16_t vlan)
{
	struct neighbour *entry = record_find(&neigh->entries, gid, vlan);

	if (entry == NULL || entry->queue == NULL || neigh->now < entry->record.timer.key.words[0])
		return entry;
	forget(neigh, entry);
	return NULL;
}

/* What was only overheard never displaces what was asked for, so a flood cannot empty the cache. */
static struct neighbour *claim(struct sluice_neigh *neigh, const struct sluice_gid *gid,
			       uint16_t vlan, bool overheard)
{
	if (neigh->entry_count == neigh->attr.capacity) {
		struct neighbour *oldest = TAILQ_FIRST(&neigh->overheard);

		if (oldest == NULL && !overheard)
			oldest = TAILQ_FIRST(&neigh->used);
		if (oldest == NULL)
			return NULL;
		forget(neigh, oldest);
	}
	struct neighbour *entry = calloc(1, sizeof(*entry));

	if (entry == NULL)
		return NULL;
	entry->gid = *gid;
	index_put(&neigh->entries.by_address, &entry->record.by_address,
		  index_address(gid, vlan, 0));
	neigh->entry_count++;
	return entry;
}

void neigh_learn(struct sluice_neigh *neigh, const struct sluice_gid *gid, uint16_t vlan,
		 const struct rte_ether_addr *mac, bool for_us)
{
	if (!gid_is_unicast(gid) || !rte_is_valid_assigned_ether_addr(mac))
		return;
	struct neighbour *entry = find(neigh, gid, vlan);

	if (entry == NULL && for_us)
		entry = claim(neigh, gid, vlan, true);
	if (entry == NULL || entry->state == ENTRY_STATIC)
		return;
	entry->mac = *mac;
	entry->state = ENTRY_REACHABLE;
	record_set_timer(&neigh->entries, &entry->record, neigh->now + neigh->attr.lifetime_ms);
	if (!entry->was_used || entry->queue == NULL)
		REQUEUE(entry, entry->was_used ? &neigh->used : &neigh->overheard);
}

bool neigh_is_known(struct sluice_neigh *neigh, const struct sluice_gid *gid, uint16_t vlan)
{
	const struct neighbour *entry = find(neigh, gid, vlan);

	return entry != NULL && entry->state >= ENTRY_REACHABLE;
}

bool neigh_has_mac_for(struct sluice_neigh *neigh, unsigned int address_index,
		       const struct sluice_gid *peer)
{
	const struct sluice_address_attr *from = neigh_address_at(neigh, address_index);

	if (from == NULL)
		return false;
	const struct sluice_gid *hop = neigh_next_hop(from, peer);
	uint8_t mac[RTE_ETHER_ADDR_LEN];

	return neigh_own_address(neigh, peer, from->vlan) != NULL ||
	       (hop != NULL && sluice_local_mac(neigh->device, hop, mac) == 0) ||
	       (hop != NULL && neigh_is_known(neigh, hop, from->vlan));
}

void neigh_probe(struct sluice_neigh *neigh, unsigned int address_index,
		 const struct sluice_gid *peer)
{
	const struct sluice_address_attr *from = neigh_address_at(neigh, address_index);
	const struct sluice_gid *hop = from != NULL ? neigh_next_hop(from, peer) : NULL;
	struct neighbour *entry = hop != NULL ? find(neigh, hop, from->vlan) : NULL;

	if (entry == NULL || entry->state != ENTRY_REACHABLE || neigh->now < entry->next_probe)
		return;
	entry->next_probe = neigh->now + neigh->attr.retry_ms;
	neigh_solicit(neigh, from, hop);
}

/* A failure is kept for a while, so that everyone who waits for it sees it. */
static void solicit_again(struct sluice_neigh *neigh, struct neighbour *entry)
{
	const struct own_address *from = &neigh->addresses[entry->address_index];
	uint64_t interval = (uint64_t)neigh->attr.retry_ms
			    << RTE_MIN(entry->requests, MOST_DOUBLINGS);

	if (entry->requests++ == neigh->attr.attempts || !from->valid) {
		entry->state = ENTRY_FAILED;
		REQUEUE(entry, &neigh->used);
		interval = RTE_MAX(neigh->attr.retry_ms, NEIGH_FAILURE_MS);
	} else {
		interval = RTE_MIN(interval, (uint64_t)neigh->longest_retry_ms);
		neigh_solicit(neigh, &from->attr, &entry->gid);
	}
	record_set_timer(&neigh->entries, &entry->record, neigh->now + interval);
}

void neigh_cache_tick(struct sluice_neigh *neigh)
{
	struct neighbour *entry;

	for (int asked = 0;
	     asked < NEIGH_BURST && (entry = record_due(&neigh->entries, neigh->now)) != NULL;) {
		if (entry->state == ENTRY_INCOMPLETE) {
			solicit_again(neigh, entry);
			asked++;
		} else {
			forget(neigh, entry);
		}
	}
}

int sluice_neigh_resolve(struct sluice_neigh *neigh, unsigned int address_index,
			 const struct sluice_gid *peer, uint8_t mac[6])
{
	if (neigh == NULL || peer == NULL || mac == NULL)
		return -EINVAL;
	neigh->now = deadline_in(0);
	const struct sluice_address_attr *from = neigh_address_at(neigh, address_index);

	if (from == NULL)
		return -ENETUNREACH;
	if (gid_is_ipv4(peer) == gid_is_ipv4(&from->gid) &&
	    neigh_own_address(neigh, peer, from->vlan) != NULL) {
		memcpy(mac, &neigh->mac, sizeof(neigh->mac));
		return 0;
	}
	const struct sluice_gid *hop = neigh_next_hop(from, peer);

	if (hop == NULL)
		return -ENETUNREACH;
	struct neighbour *entry = find(neigh, hop, from->vlan);

	/* Its address may come back, with another MAC. */
	if (entry != NULL && entry->state == ENTRY_REACHABLE &&
	    class_peer_state(neigh->device, entry->mac.addr_bytes) == PEER_DEAD) {
		forget(neigh, entry);
		entry = NULL;
	}
	if (entry == NULL && sluice_local_mac(neigh->device, hop, mac) == 0)
		return 0;
	if (entry == NULL) {
		entry = claim(neigh, hop, from->vlan, false);
		if (entry == NULL)
			return -ENOBUFS;
		entry->address_index = address_index;
		solicit_again(neigh, entry);
	}
	entry->was_used = true;
	if (entry->queue != NULL)
		REQUEUE(entry, &neigh->used);
	if (entry->state < ENTRY_REACHABLE)
		return entry->state == ENTRY_INCOMPLETE ? -EINPROGRESS : -EHOSTUNREACH;
	memcpy(mac, &entry->mac, sizeof(entry->mac));
	return 0;
}

int sluice_neigh_await(struct sluice_neigh *neigh, unsigned int address_index,
		       const struct sluice_gid *peer, uint8_t mac[6], int timeout_ms)
{
	uint64_t deadline = deadline_of(timeout_ms);
	char text[SLUICE_GID_TEXT_BYTES];
	int error;

	if (neigh == NULL || peer == NULL || mac == NULL)
		return FAIL_NULL("neigh, peer and mac");
	for (;;) {
		int frames = sluice_neigh_poll(neigh);

		error = sluice_neigh_resolve(neigh, address_index, peer, mac);
		if (error != -EINPROGRESS || deadline_passed(deadline))
			break;
		if (frames == 0)
			usleep(IDLE_MICROSECONDS);
	}
	if (error == 0)
		return 0;
	return FAIL(error == -EINPROGRESS ? ETIMEDOUT : -error, "cannot reach %s: %s",
		    sluice_gid_format(peer, text), sluice_neigh_error_text(error));
}

const char *sluice_neigh_error_text(int error)
{
	if (error == -ENETUNREACH)
		return "there is no route from this address; give an ip= on its subnet, or a "
		       "gateway=";
	if (error == -ENOBUFS)
		return "the neighbour table is full, or there is no memory; raise its capacity";
	return "nothing answers ARP or neighbour discovery; check the address, the VLAN and the "
	       "link";
}

static int check_neighbour(struct sluice_neigh *neigh, unsigned int address_index,
			   const struct sluice_gid *gid, uint16_t *vlan)
{
	if (neigh == NULL || gid == NULL)
		return FAIL(EINVAL, "the table and the neighbour must not be NULL");
	const struct sluice_address_attr *from = neigh_address_at(neigh, address_index);

	if (from == NULL)
		return FAIL(ENOENT, "the port has no address at index %u", address_index);
	*vlan = from->vlan;
	return 0;
}

int sluice_neigh_add(struct sluice_neigh *neigh, unsigned int address_index,
		     const struct sluice_gid *neighbour, const uint8_t mac[6])
{
	struct rte_ether_addr address = { 0 };
	uint16_t vlan;
	int error = check_neighbour(neigh, address_index, neighbour, &vlan);

	if (error != 0)
		return error;
	if (mac != NULL)
		memcpy(&address, mac, sizeof(address));
	if (!gid_is_unicast(neighbour) || !rte_is_valid_assigned_ether_addr(&address))
		return FAIL(EINVAL, "a neighbour needs a unicast IP address and MAC");
	struct neighbour *entry = find(neigh, neighbour, vlan);

	if (entry == NULL)
		entry = claim(neigh, neighbour, vlan, false);
	if (entry == NULL)
		return FAIL(ENOBUFS, "%s", sluice_neigh_error_text(-ENOBUFS));
	entry->mac = address;
	entry->state = ENTRY_STATIC;
	REQUEUE(entry, NULL);
	index_remove(&neigh->entries.timers, &entry->record.timer);
	return 0;
}

int sluice_neigh_remove(struct sluice_neigh *neigh, unsigned int address_index,
			const struct sluice_gid *neighbour)
{
	char text[SLUICE_GID_TEXT_BYTES];
	uint16_t vlan;
	int error = check_neighbour(neigh, address_index, neighbour, &vlan);

	if (error != 0)
		return error;
	struct neighbour *entry = find(neigh, neighbour, vlan);

	if (entry == NULL)
		return FAIL(ENOENT, "%s is not in the neighbour table",
			    sluice_gid_format(neighbour, text));
	forget(neigh, entry);
	return 0;
}
