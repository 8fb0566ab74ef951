/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and polling a neighbour table, and following the port's addresses. */
#include "neigh.h"

#define BURST 64
#define REFRESH_MS 100
/* With back-off, these outlast a neighbour that pauses for 30 s. */
#define DEFAULT_RETRY_MS 250
#define DEFAULT_LONGEST_RETRY_MS 2000
#define DEFAULT_ATTEMPTS 20
#define DEFAULT_LIFETIME_MS 30000

int neigh_refresh_addresses(struct sluice_neigh *neigh)
{
	bool changed = neigh->groups_are_stale;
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
			neigh_solicit(neigh, &attr, &attr.gid);
	}
	return changed ? neigh_refresh_groups(neigh) : 0;
}

const struct sluice_address_attr *neigh_own_address(const struct sluice_neigh *neigh,
						    const struct sluice_gid *gid, uint16_t vlan)
{
	for (uint32_t i = 0; i < neigh->max_addresses; i++) {
		const struct own_address *address = &neigh->addresses[i];

		if (address->valid && address->attr.vlan == vlan &&
		    gid_equal(&address->attr.gid, gid))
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

	if (!address->valid || !gid_equal(&address->attr.gid, &gid))
		neigh_refresh_addresses(neigh);
	return address->valid ? &address->attr : NULL;
}

int sluice_neigh_create_sized(struct sluice_device *device, const struct sluice_neigh_attr *attr,
			      size_t size, struct sluice_neigh **result)
{
	struct sluice_neigh_attr given;
	struct sluice_device_attr port;

	if (device == NULL || result == NULL)
		return FAIL_NULL("device and neigh");
	int error = copy_attr_in("sluice_neigh_attr", &given, sizeof(given), attr, size);

	if (error == 0)
		error = check_bits("the reserved field", given.reserved, 0);
	if (error == 0)
		error = sluice_device_query(device, &port);
	if (error != 0)
		return error;
	struct sluice_neigh *neigh = calloc(1, sizeof(*neigh));

	if (neigh == NULL)
		return FAIL(ENOMEM, "no memory for a neighbour table");
	neigh->device = device;
	neigh->attr = (struct sluice_neigh_attr){
		.capacity = given.capacity != 0 ? given.capacity : port.max_qps,
		.retry_ms = given.retry_ms != 0 ? given.retry_ms : DEFAULT_RETRY_MS,
		.attempts = given.attempts != 0 ? given.attempts : DEFAULT_ATTEMPTS,
		.lifetime_ms = given.lifetime_ms != 0 ? given.lifetime_ms : DEFAULT_LIFETIME_MS,
	};
	neigh->longest_retry_ms = given.retry_ms != 0 ? given.retry_ms : DEFAULT_LONGEST_RETRY_MS;
	TAILQ_INIT(&neigh->overheard);
	TAILQ_INIT(&neigh->used);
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

static void free_records(struct records *records)
{
	for (void *first; (first = index_first(&records->by_address)) != NULL;)
		record_free(records, first);
}

int sluice_neigh_destroy(struct sluice_neigh *neigh)
{
	if (neigh == NULL)
		return 0;
	if (neigh->is_managed)
		return FAIL(EBUSY, "a connection manager uses the table: destroy that first");
	int error = sluice_frames_destroy(neigh->frames);

	if (error != 0)
		return error;
	free_records(&neigh->entries);
	free_records(&neigh->paths);
	/* It leaves no group, because the QPs are still attached. */
	free_records(&neigh->groups);
	free(neigh);
	return 0;
}

struct sluice_device *neigh_device(const struct sluice_neigh *neigh)
{
	return neigh->device;
}

void neigh_set_managed(struct sluice_neigh *neigh, bool is_managed)
{
	neigh->is_managed = is_managed;
}

int sluice_neigh_poll(struct sluice_neigh *neigh)
{
	struct sluice_frame burst[BURST];
	int count = sluice_frames_receive(neigh->frames, burst, BURST);

	neigh->now = deadline_in(0);
	if (neigh->now >= neigh->next_refresh)
		neigh_refresh_addresses(neigh);
	if (neigh->group_changes != class_group_changes(neigh->device))
		neigh_refresh_groups(neigh);
	for (int i = 0; i < count; i++)
		neigh_take_frame(neigh, &burst[i]);
	neigh_cache_tick(neigh);
	neigh_paths_tick(neigh);
	neigh_groups_tick(neigh);
	return RTE_MAX(count, 0);
}
