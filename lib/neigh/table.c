/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and polling a neighbour table, and following the port's addresses. */
#include <stdlib.h>

#include "neigh.h"

#define MOST_ENTRIES 4096u
#define BURST 16
#define REFRESH_MS 100

static int join_groups(struct sluice_neigh *neigh)
{
	struct rte_ether_addr groups[SLUICE_FRAMES_MAX_GROUPS] = { neigh_all_nodes_mac() };
	unsigned int count = 1;

	for (uint32_t i = 0; i < neigh->max_addresses && count < RTE_DIM(groups); i++) {
		const struct own_address *address = &neigh->addresses[i];

		if (address->valid && !class_gid_is_ipv4(&address->attr.gid))
			groups[count++] = neigh_solicited_mac(&address->attr.gid);
	}
	return sluice_frames_set_groups(neigh->frames, (const uint8_t *)groups, count);
}

int neigh_refresh_addresses(struct sluice_neigh *neigh)
{
	bool changed = neigh->join_failed;
	uint8_t mac[RTE_ETHER_ADDR_LEN];

	neigh->next_refresh = neigh->now + REFRESH_MS;
	for (uint32_t i = 0; i < neigh->max_addresses; i++) {
		struct own_address *known = &neigh->addresses[i];
		struct sluice_address_attr attr = { 0 };
		bool valid = sluice_address_query(neigh->device, i, &attr) == 0;

		if (valid == known->valid && memcmp(&attr, &known->attr, sizeof(attr)) == 0)
			continue;
		*known = (struct own_address){ attr, valid };
		changed = true;
		/* Neighbours may remember another MAC for it, unless the MAC follows from it. */
		if (valid && sluice_local_mac(neigh->device, &attr.gid, mac) != 0)
			neigh_ask(neigh, &attr, &attr.gid);
	}
	int error = changed ? join_groups(neigh) : 0;

	neigh->join_failed = error != 0;
	return error;
}

const struct sluice_address_attr *neigh_own_address(const struct sluice_neigh *neigh,
						    const struct sluice_gid *gid, uint16_t vlan)
{
	for (uint32_t i = 0; i < neigh->max_addresses; i++) {
		const struct own_address *address = &neigh->addresses[i];

		if (address->valid && address->attr.vlan == vlan &&
		    neigh_same_gid(&address->attr.gid, gid))
			return &address->attr;
	}
	return NULL;
}

const struct sluice_address_attr *neigh_address_at(struct sluice_neigh *neigh, unsigned int index)
{
	struct sluice_gid gid;

	if (index >= neigh->max_addresses || sluice_address_gid(neigh->device, index, &gid) != 0)
		return NULL;
	const struct own_address *address = &neigh->addresses[index];

	if (!address->valid || !neigh_same_gid(&address->attr.gid, &gid))
		neigh_refresh_addresses(neigh);
	return address->valid ? &address->attr : NULL;
}

static int read_attr(const struct sluice_neigh_attr *theirs, size_t size,
		     struct sluice_neigh_attr *attr)
{
	int error = class_copy_in("sluice_neigh_attr", attr, sizeof(*attr), theirs, size);

	attr->capacity = attr->capacity != 0 ? attr->capacity : 256;
	attr->retry_ms = attr->retry_ms != 0 ? attr->retry_ms : 250;
	attr->attempts = attr->attempts != 0 ? attr->attempts : 20;
	attr->lifetime_ms = attr->lifetime_ms != 0 ? attr->lifetime_ms : 30000;
	if (error == 0)
		error = class_check_bits("the reserved field", attr->reserved, 0);
	return error != 0 ? error : class_check_limit("the capacity", attr->capacity, MOST_ENTRIES);
}

int sluice_neigh_create_sized(struct sluice_device *device, const struct sluice_neigh_attr *attr,
			      size_t size, struct sluice_neigh **result)
{
	struct sluice_neigh_attr given;
	struct sluice_device_attr port;

	if (device == NULL || result == NULL)
		return FAIL_NULL("device and neigh");
	int error = read_attr(attr, size, &given);

	if (error == 0)
		error = sluice_device_query(device, &port);
	if (error != 0)
		return error;
	struct sluice_neigh *neigh =
		calloc(1, sizeof(*neigh) + given.capacity * sizeof(neigh->entries[0]));

	if (neigh == NULL)
		return FAIL(ENOMEM, "no memory for %u neighbours", given.capacity);
	neigh->device = device;
	neigh->attr = given;
	neigh->mtu = port.mtu;
	neigh->max_addresses = port.max_addresses;
	neigh->now = deadline_in(0);
	memcpy(&neigh->mac, port.mac, sizeof(neigh->mac));
	error = sluice_frames_create(device, &(struct sluice_frames_attr){ .share = given.share },
				     &neigh->frames);
	if (error == 0)
		error = neigh_refresh_addresses(neigh);
	if (error != 0)
		sluice_neigh_destroy(neigh);
	else
		*result = neigh;
	return error;
}

int sluice_neigh_destroy(struct sluice_neigh *neigh)
{
	if (neigh == NULL)
		return 0;
	int error = sluice_frames_destroy(neigh->frames);

	if (error == 0)
		free(neigh);
	return error;
}

int sluice_neigh_poll(struct sluice_neigh *neigh)
{
	struct sluice_frame burst[BURST];
	int count = sluice_frames_receive(neigh->frames, burst, BURST);

	neigh->now = deadline_in(0);
	if (neigh->now >= neigh->next_refresh)
		neigh_refresh_addresses(neigh);
	for (int i = 0; i < count; i++)
		neigh_take_frame(neigh, &burst[i]);
	if (neigh->now != neigh->last_tick) {
		neigh->last_tick = neigh->now;
		neigh_cache_tick(neigh);
		neigh_paths_tick(neigh);
	}
	return RTE_MAX(count, 0);
}
