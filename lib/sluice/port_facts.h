/* SPDX-License-Identifier: BSD-3-Clause */
/* What the neighbour table and the connection manager may ask about a port and its link. */
#ifndef SLUICE_PORT_FACTS_H
#define SLUICE_PORT_FACTS_H

#include "class.h"

/* False, with mac untouched, if the GID is not a multicast group. */
bool class_mac_of_group(const struct sluice_gid *gid, uint8_t mac[6]);
/* Visits a group once for each QP that is attached to it, with the device's lock held. */
void class_each_group(struct sluice_device *device,
		      void (*visit)(void *context, const struct sluice_gid *group), void *context);

/* Changes whenever the device gains or loses a group. */
static inline uint32_t class_group_changes(const struct sluice_device *device)
{
	return __atomic_load_n(&device->multicast_changes, __ATOMIC_RELAXED);
}

/* On a local link it costs a few system calls. */
static inline enum peer_state class_peer_state(const struct sluice_device *device,
					       const uint8_t mac[6])
{
	if (device->hosted.peer_state == NULL)
		return PEER_UNKNOWN;
	return device->hosted.peer_state(device->ops->hosted_share(device, 0), mac);
}

static inline uint64_t class_peer_life(const struct sluice_device *device, const uint8_t mac[6])
{
	if (device->hosted.peer_life == NULL)
		return 0;
	return device->hosted.peer_life(device->ops->hosted_share(device, 0), mac);
}

static inline bool class_is_living_member(const struct sluice_device *device, const uint8_t mac[6])
{
	return device->hosted.local_folder != NULL && class_peer_state(device, mac) == PEER_ALIVE;
}

#endif
