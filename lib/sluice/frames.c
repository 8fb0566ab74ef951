/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's Ethernet queues. */
#include <stdlib.h>

#include <rte_ether.h>

#include "class.h"

#define DEFAULT_DEPTH 64u
#define LEAST_DEPTH 8u
#define MOST_DEPTH 8192u
#define PAGE_BYTES 4096u
/* More than a RoCE packet's headers, from Ethernet to the ICRC. */
#define HEADER_ROOM 128u

static void free_parts(const struct frames_parts *parts)
{
	sluice_mr_deregister(parts->mr);
	free(parts->buffers);
	sluice_cq_destroy(parts->recv_cq);
	sluice_cq_destroy(parts->send_cq);
	sluice_pd_destroy(parts->pd);
}

static int make_parts(struct sluice_device *device, const struct sluice_frames_attr *attr,
		      struct frames_parts *parts)
{
	parts->depth = rte_align32pow2(attr->depth != 0 ? attr->depth : DEFAULT_DEPTH);
	parts->depth = RTE_MAX(parts->depth, LEAST_DEPTH);
	parts->buffer_bytes = RTE_CACHE_LINE_ROUNDUP(
		RTE_MAX(device->attr.mtu + HEADER_ROOM, (uint32_t)RTE_ETHER_MAX_VLAN_FRAME_LEN));
	struct sluice_cq_attr cq = { .depth = parts->depth, .share = attr->share };
	size_t bytes = RTE_ALIGN_CEIL((size_t)2 * parts->depth * parts->buffer_bytes, PAGE_BYTES);
	int error = sluice_pd_create(device, &parts->pd);

	if (error == 0)
		error = sluice_cq_create(device, &cq, &parts->send_cq);
	if (error == 0)
		error = sluice_cq_create(device, &cq, &parts->recv_cq);
	if (error != 0)
		return error;
	parts->buffers = aligned_alloc(PAGE_BYTES, bytes);
	if (parts->buffers == NULL)
		return FAIL(ENOMEM, "no memory for %u frames: give a smaller depth", parts->depth);
	return sluice_mr_register(parts->pd, parts->buffers, bytes, SLUICE_ACCESS_LOCAL_WRITE,
				  &parts->mr);
}

static int open_queues(struct sluice_device *device, const struct frames_parts *parts,
		       struct sluice_frames **frames)
{
	if (device->frames != NULL)
		return FAIL(EBUSY,
			    "the Ethernet queues of %s are in use: share the connection manager or "
			    "neighbour table that has them, or destroy it first",
			    device->attr.name);
	int error = device->ops->frames_open(parts, frames);

	if (error == 0)
		device->frames = *frames;
	return error;
}

int sluice_frames_open_sized(struct sluice_device *device, const struct sluice_frames_attr *attr,
			     size_t size, struct sluice_frames **frames)
{
	struct sluice_frames_attr given;
	struct frames_parts parts = { 0 };

	if (device == NULL || frames == NULL)
		return FAIL_NULL("device and frames");
	int error = class_copy_in("sluice_frames_attr", &given, sizeof(given), attr, size);

	if (error == 0)
		error = class_check_limit("the depth", given.depth, MOST_DEPTH);
	if (error == 0)
		error = make_parts(device, &given, &parts);
	if (error == 0) {
		class_lock(device);
		error = class_unlock(device, open_queues(device, &parts, frames));
	}
	if (error != 0)
		free_parts(&parts);
	return error;
}

int sluice_frames_close(struct sluice_frames *frames)
{
	if (frames == NULL)
		return 0;
	struct frames_parts parts = frames->parts;
	struct sluice_device *device = parts.pd->device;

	class_lock(device);
	device->ops->frames_close(frames);
	device->frames = NULL;
	class_unlock(device, 0);
	free_parts(&parts);
	return 0;
}

int sluice_frames_set_groups(struct sluice_frames *frames, const uint8_t *macs, unsigned int count)
{
	struct rte_ether_addr groups[SLUICE_FRAMES_MAX_GROUPS];
	unsigned int distinct = 0;

	if (frames == NULL || (macs == NULL && count != 0))
		return FAIL_NULL("frames and macs");
	if (class_check_limit("the number of groups", count, SLUICE_FRAMES_MAX_GROUPS) != 0)
		return -EINVAL;
	for (unsigned int i = 0; i < count; i++) {
		struct rte_ether_addr *group = &groups[distinct];
		unsigned int first = 0;

		memcpy(group, macs + (size_t)i * sizeof(*group), sizeof(*group));
		if (!rte_is_multicast_ether_addr(group))
			return FAIL(EINVAL, "group %u is a unicast MAC: give multicast ones", i);
		while (!rte_is_same_ether_addr(&groups[first], group))
			first++;
		distinct += first == distinct && !rte_is_broadcast_ether_addr(group);
	}
	struct sluice_device *device = frames->parts.pd->device;

	class_lock(device);
	return class_unlock(device,
			    device->ops->frames_set_groups(frames, groups[0].addr_bytes, distinct));
}

int sluice_frames_send(struct sluice_frames *frames, const struct sluice_frame *burst,
		       uint16_t count)
{
	return frames->parts.pd->device->ops->frames_send(frames, burst, count);
}

int sluice_frames_receive(struct sluice_frames *frames, struct sluice_frame *burst,
			  uint16_t capacity)
{
	return frames->parts.pd->device->ops->frames_receive(frames, burst, capacity);
}
