/* SPDX-License-Identifier: BSD-3-Clause */
/* The cache of MACs, and the requests that fill it. */
#include <unistd.h>

#include "neigh.h"

#define IDLE_MICROSECONDS 100

static bool is_live(const struct sluice_neigh *neigh, const struct neighbour *entry)
{
	if (entry->state == ENTRY_KNOWN || entry->state == ENTRY_FAILED)
		return neigh->now <= entry->due;
	return entry->state != ENTRY_FREE;
}

static struct neighbour *find(struct sluice_neigh *neigh, const struct sluice_gid *gid,
			      uint16_t vlan)
{
	for (uint32_t i = 0; i < neigh->attr.capacity; i++) {
		struct neighbour *entry = &neigh->entries[i];

		if (is_live(neigh, entry) && entry->vlan == vlan &&
		    neigh_same_gid(&entry->gid, gid))
			return entry;
	}
	return NULL;
}

/* What was only overheard never displaces what was asked for, so a flood cannot empty the cache. */
static struct neighbour *claim(struct sluice_neigh *neigh, const struct sluice_gid *gid,
			       uint16_t vlan, bool overheard)
{
	struct neighbour *chosen = NULL;

	for (uint32_t i = 0; i < neigh->attr.capacity; i++) {
		struct neighbour *entry = &neigh->entries[i];

		if (!is_live(neigh, entry)) {
			chosen = entry;
			break;
		}
		if (entry->state == ENTRY_STATIC || entry->state == ENTRY_RESOLVING ||
		    (overheard && entry->used != 0))
			continue;
		if (chosen == NULL || entry->used < chosen->used ||
		    (entry->used == chosen->used && entry->due < chosen->due))
			chosen = entry;
	}
	if (chosen != NULL)
		*chosen = (struct neighbour){ .gid = *gid, .vlan = vlan };
	return chosen;
}

void neigh_learn(struct sluice_neigh *neigh, const struct sluice_gid *gid, uint16_t vlan,
		 const struct rte_ether_addr *mac, bool for_us)
{
	if (!class_gid_is_unicast(gid) || !rte_is_valid_assigned_ether_addr(mac))
		return;
	struct neighbour *entry = find(neigh, gid, vlan);

	if (entry == NULL && for_us)
		entry = claim(neigh, gid, vlan, true);
	if (entry == NULL || entry->state == ENTRY_STATIC)
		return;
	entry->mac = *mac;
	entry->state = ENTRY_KNOWN;
	entry->due = neigh->now + neigh->attr.lifetime_ms;
}

bool neigh_is_known(struct sluice_neigh *neigh, const struct sluice_gid *gid, uint16_t vlan)
{
	const struct neighbour *entry = find(neigh, gid, vlan);

	return entry != NULL && entry->state >= ENTRY_KNOWN;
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

/* A failure is kept for one more interval, so that everyone who waits for it sees it. */
static void ask_again(struct sluice_neigh *neigh, struct neighbour *entry)
{
	const struct own_address *from = &neigh->addresses[entry->address_index];

	entry->due = neigh->now + neigh->attr.retry_ms;
	if (entry->requests++ == neigh->attr.attempts || !from->valid)
		entry->state = ENTRY_FAILED;
	else
		neigh_ask(neigh, &from->attr, &entry->gid);
}

void neigh_cache_tick(struct sluice_neigh *neigh)
{
	for (uint32_t i = 0; i < neigh->attr.capacity; i++) {
		struct neighbour *entry = &neigh->entries[i];

		if (entry->state == ENTRY_RESOLVING && neigh->now >= entry->due)
			ask_again(neigh, entry);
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
	if (class_gid_is_ipv4(peer) == class_gid_is_ipv4(&from->gid) &&
	    neigh_own_address(neigh, peer, from->vlan) != NULL) {
		memcpy(mac, &neigh->mac, sizeof(neigh->mac));
		return 0;
	}
	const struct sluice_gid *hop = neigh_next_hop(from, peer);

	if (hop == NULL)
		return -ENETUNREACH;
	struct neighbour *entry = find(neigh, hop, from->vlan);

	if (entry == NULL && sluice_local_mac(neigh->device, hop, mac) == 0)
		return 0;
	if (entry == NULL) {
		entry = claim(neigh, hop, from->vlan, false);
		if (entry == NULL)
			return -ENOBUFS;
		entry->state = ENTRY_RESOLVING;
		entry->address_index = address_index;
		ask_again(neigh, entry);
	}
	entry->used = ++neigh->lookups;
	if (entry->state < ENTRY_KNOWN)
		return entry->state == ENTRY_RESOLVING ? -EINPROGRESS : -EHOSTUNREACH;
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
		return "the neighbour table is full; raise its capacity";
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
	if (!class_gid_is_unicast(neighbour) || !rte_is_valid_assigned_ether_addr(&address))
		return FAIL(EINVAL, "a neighbour needs a unicast IP address and MAC");
	struct neighbour *entry = find(neigh, neighbour, vlan);

	if (entry == NULL)
		entry = claim(neigh, neighbour, vlan, false);
	if (entry == NULL)
		return FAIL(ENOBUFS, "%s", sluice_neigh_error_text(-ENOBUFS));
	entry->mac = address;
	entry->state = ENTRY_STATIC;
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
	entry->state = ENTRY_FREE;
	return 0;
}
