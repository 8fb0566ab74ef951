/* SPDX-License-Identifier: BSD-3-Clause */
/* Which Ethernet frames are received, and by which queues. */
#include <stdlib.h>
#include <string.h>

#include <rte_bitops.h>

#include "class.h"
#include "ethernet_class.h"

#define KNOWN_FLAGS \
	(SLUICE_STEERING_PROMISCUOUS | SLUICE_STEERING_ALL_MULTICAST | SLUICE_STEERING_LOOPBACK)
#define KNOWN_HASHES (2 * SLUICE_STEERING_HASH_IPV6_UDP - 1)

static void count_entries(const struct sluice_steering *steering, int change)
{
	for (uint32_t i = 0; steering != NULL && i < steering->table_size; i++)
		steering->table[i]->table_entries += change;
}

int class_steer(struct sluice_device *device, const struct sluice_steering *steering,
		const struct ethernet_tap *tap)
{
	int error = device->ops->ethernet->steer(device, steering, tap);

	if (error != 0) {
		device->ops->ethernet->steer(device, device->steering, device->tap);
		return error;
	}
	count_entries(device->steering, -1);
	count_entries(steering, 1);
	device->steering = steering;
	device->tap = tap;
	return 0;
}

static int read_attr(struct sluice_device *device, const struct sluice_steering_attr *theirs,
		     size_t size, struct sluice_steering *steering)
{
	struct sluice_steering_attr attr;
	struct sluice_ethernet_attr port;
	int error = copy_attr_in("sluice_steering_attr", &attr, sizeof(attr), theirs, size);

	if (error == 0)
		error = sluice_ethernet_query(device, &port);
	if (error == 0)
		error = check_bits("the steering flags", attr.flags, KNOWN_FLAGS);
	if (error == 0)
		error = check_bits("the hashes", attr.hashes, KNOWN_HASHES);
	if (error == 0)
		error = check_limit("the number of MACs", attr.mac_count, SLUICE_STEERING_MAX_MACS);
	if (error != 0)
		return error;
	if (attr.table == NULL || (attr.macs == NULL && attr.mac_count != 0))
		return FAIL_NULL("table and macs");
	if (!rte_is_power_of_2(attr.table_size) || attr.table_size > port.max_table_size)
		return FAIL(EINVAL, "a table of %u entries: give a power of two, up to %u",
			    attr.table_size, port.max_table_size);
	for (uint32_t i = 0; i < attr.table_size; i++) {
		const struct sluice_ethq *queue = attr.table[i];

		if (queue == NULL || queue->attr.pool == NULL)
			return FAIL(EINVAL, "table entry %u: give a queue that receives", i);
		if (queue->device != device)
			return FAIL(EXDEV, "table entry %u is another device's: give a queue of %s",
				    i, device->attr.name);
	}
	*steering = (struct sluice_steering){ .device = device,
					      .table_size = attr.table_size,
					      .mac_count = attr.mac_count,
					      .flags = attr.flags,
					      .hashes = attr.hashes,
					      .filters_vlans = attr.vlans != NULL };
	memcpy(steering->key, attr.key, sizeof(attr.key));
	memcpy(steering->table, attr.table, attr.table_size * sizeof(struct sluice_ethq *));
	if (attr.mac_count != 0)
		memcpy(steering->macs, attr.macs, attr.mac_count * sizeof(steering->macs[0]));
	if (attr.vlans != NULL)
		memcpy(steering->vlans, attr.vlans, sizeof(steering->vlans));
	return 0;
}

int sluice_steering_create_sized(struct sluice_device *device,
				 const struct sluice_steering_attr *attr, size_t size,
				 struct sluice_steering **result)
{
	if (device == NULL || result == NULL)
		return FAIL_NULL("device and steering");
	struct sluice_steering *steering = malloc(sizeof(*steering));

	if (steering == NULL)
		return FAIL(ENOMEM, "no memory for steering");
	int error = read_attr(device, attr, size, steering);

	if (error == 0) {
		LOCKED(&device->lock);
		if (device->steering == NULL)
			error = class_steer(device, steering, device->tap);
		else
			error = FAIL(
				EBUSY,
				"the frames of %s are steered already: stop the port that has them",
				device->attr.name);
	}
	if (error != 0)
		free(steering);
	else
		*result = steering;
	return error;
}

int sluice_steering_modify_sized(struct sluice_steering *steering,
				 const struct sluice_steering_attr *attr, size_t size)
{
	struct sluice_steering wanted;

	if (steering == NULL)
		return FAIL_NULL("steering");
	struct sluice_device *device = steering->device;
	int error = read_attr(device, attr, size, &wanted);

	if (error != 0)
		return error;
	class_lock(device);
	error = class_steer(device, &wanted, device->tap);
	if (error == 0)
		*steering = wanted;
	device->steering = steering;
	return class_unlock(device, error);
}

int sluice_steering_destroy(struct sluice_steering *steering)
{
	if (steering == NULL)
		return 0;
	struct sluice_device *device = steering->device;

	class_lock(device);
	int error = class_unlock(device, class_steer(device, NULL, device->tap));

	if (error == 0)
		free(steering);
	return error;
}
