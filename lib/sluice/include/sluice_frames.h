/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Ordinary Ethernet frames, beside RoCE on the same port.
 *
 * The queues receive what is sent to the port's MAC, to broadcast and to the groups that were
 * joined, on any VLAN and with the tag left in. They belong to one thread at a time. While
 * sluice_steering_create() is in force, as it is under a running net_sluice port, they get only a
 * copy of the ARP, ICMP and IGMP among those frames.
 */
#ifndef SLUICE_FRAMES_H
#define SLUICE_FRAMES_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_device;
struct sluice_frames;

#define SLUICE_FRAMES_MAX_GROUPS 254

struct sluice_frames_attr {
	uint32_t depth; /**< At least this many frames fit in each direction. Default 64. */
	uint32_t share; /**< As in sluice_cq_attr. */
};

/** From the destination MAC to the end of the payload, with no FCS. */
struct sluice_frame {
	const uint8_t *bytes;
	uint32_t length;
	uint32_t flags; /**< None is defined. */
};

int sluice_frames_create_sized(struct sluice_device *device, const struct sluice_frames_attr *attr,
			       size_t size, struct sluice_frames **frames);

/**
 * Makes the port's pair of Ethernet queues, or gives -EBUSY if it has them.
 *
 * @param attr  NULL for the defaults.
 */
static inline int sluice_frames_create(struct sluice_device *device,
				       const struct sluice_frames_attr *attr,
				       struct sluice_frames **frames)
{
	return sluice_frames_create_sized(device, attr, sizeof(*attr), frames);
}

int sluice_frames_destroy(struct sluice_frames *frames);

/** Replaces the multicast groups that are received. macs has six bytes for each. */
int sluice_frames_set_groups(struct sluice_frames *frames, const uint8_t *macs, unsigned int count);

/**
 * Copies frames to the send queue, pads the short ones, and returns how many it took.
 *
 * @return If that would be none: -ENOSPC for a full queue, -EMSGSIZE for a frame with no whole
 *         header or more than the port carries, -EOPNOTSUPP for an unknown flag, and -ENODEV once
 *         the device has failed.
 */
int sluice_frames_send(struct sluice_frames *frames, const struct sluice_frame *burst,
		       uint16_t count);

/**
 * Takes up to capacity frames and returns how many, or -ENODEV once the device has failed. Their
 * bytes last until the next call.
 */
int sluice_frames_receive(struct sluice_frames *frames, struct sluice_frame *burst,
			  uint16_t capacity);

#ifdef __cplusplus
}
#endif

#endif
