/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames as plain bytes: a pair of Ethernet queues with mbufs of their own. */
#include <stdio.h>
#include <stdlib.h>

#include <rte_errno.h>
#include <rte_ether.h>
#include <rte_mbuf.h>

#include "class.h"
#include "ethernet_class.h"

#define DEFAULT_DEPTH 64u
#define LEAST_DEPTH 8u
#define MOST_DEPTH 8192u
#define BURST 32u
/* More than a RoCE packet's headers, from Ethernet to the ICRC. */
#define HEADER_ROOM 128u

struct sluice_frames {
	struct sluice_device *device;
	struct rte_mempool *pool;
	struct sluice_ethq *sender;
	struct ethernet_tap tap;
	uint32_t longest;
	uint32_t depth;
	uint32_t lent_count;
	struct rte_mbuf *lent[]; /* whose bytes the caller has */
};

static int free_frames(struct sluice_frames *frames)
{
	int error = 0;

	DESTROY_PART(error, sluice_ethq_destroy, frames->tap.queue);
	DESTROY_PART(error, sluice_ethq_destroy, frames->sender);
	if (error != 0)
		return error;
	rte_mempool_free(frames->pool);
	free(frames);
	return 0;
}

static int start_queue(struct sluice_device *device, const struct sluice_ethq_attr *attr,
		       struct sluice_ethq **queue)
{
	int error = sluice_ethq_create(device, attr, queue);

	return error != 0 ? error : sluice_ethq_start(*queue);
}

static int make_queues(struct sluice_frames *frames, uint32_t share)
{
	struct sluice_ethq_attr attr = { .depth = frames->depth, .share = share };
	char name[RTE_MEMPOOL_NAMESIZE];

	(void)snprintf(name, sizeof(name), "sluice%p", (void *)frames);
	/* For each queue, for the caller, and for a burst that is refused. */
	frames->pool = rte_pktmbuf_pool_create(name, 3 * frames->depth + BURST, 0, 0,
					       RTE_PKTMBUF_HEADROOM + frames->longest,
					       frames->device->attr.numa_node);
	if (frames->pool == NULL)
		return FAIL(ENOMEM, "no DPDK memory for %u frames (%s): give a smaller depth",
			    frames->depth, rte_strerror(rte_errno));
	int error = start_queue(frames->device, &attr, &frames->sender);

	attr.pool = frames->pool;
	attr.mtu = frames->longest - RTE_ETHER_HDR_LEN - RTE_VLAN_HLEN;
	return error != 0 ? error : start_queue(frames->device, &attr, &frames->tap.queue);
}

int sluice_frames_create_sized(struct sluice_device *device, const struct sluice_frames_attr *attr,
			       size_t size, struct sluice_frames **result)
{
	struct sluice_frames_attr given;

	if (device == NULL || result == NULL)
		return FAIL_NULL("device and frames");
	int error = copy_attr_in("sluice_frames_attr", &given, sizeof(given), attr, size);

	if (error == 0)
		error = check_limit("the depth", given.depth, MOST_DEPTH);
	if (error != 0)
		return error;
	uint32_t depth = given.depth != 0 ? RTE_MAX(given.depth, LEAST_DEPTH) : DEFAULT_DEPTH;

	depth = rte_align32pow2(depth);
	struct sluice_frames *frames =
		calloc(1, sizeof(*frames) + depth * sizeof(struct rte_mbuf *));

	if (frames == NULL)
		return FAIL(ENOMEM, "no memory for %u frames: give a smaller depth", depth);
	frames->device = device;
	frames->depth = depth;
	frames->longest = RTE_CACHE_LINE_ROUNDUP(
		RTE_MAX(device->attr.mtu + HEADER_ROOM, (uint32_t)RTE_ETHER_MAX_VLAN_FRAME_LEN));
	error = make_queues(frames, given.share);
	if (error == 0) {
		LOCKED(&device->lock);
		if (device->tap == NULL)
			error = class_steer(device, device->steering, &frames->tap);
		else
			error = FAIL(
				EBUSY,
				"the Ethernet queues of %s are in use: share the connection "
				"manager or neighbour table that has them, or destroy it first",
				device->attr.name);
	}
	if (error != 0)
		free_frames(frames);
	else
		*result = frames;
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a queue that the device keeps may use it. */
	return error;
}

int sluice_frames_destroy(struct sluice_frames *frames)
{
	if (frames == NULL)
		return 0;
	struct sluice_device *device = frames->device;

	class_lock(device);
	int error = device->tap == &frames->tap ? class_steer(device, device->steering, NULL) : 0;

	return class_unlock(device, error) != 0 ? error : free_frames(frames);
}

int sluice_frames_set_groups(struct sluice_frames *frames, const uint8_t *macs, unsigned int count)
{
	if (frames == NULL || (macs == NULL && count != 0))
		return FAIL_NULL("frames and macs");
	if (check_limit("the number of groups", count, SLUICE_FRAMES_MAX_GROUPS) != 0)
		return -EINVAL;
	struct ethernet_tap wanted = { .queue = frames->tap.queue, .group_count = count };
	struct sluice_device *device = frames->device;

	for (size_t i = 0; i < count; i++) {
		memcpy(wanted.groups[i], macs + i * RTE_ETHER_ADDR_LEN, RTE_ETHER_ADDR_LEN);
		if (!(wanted.groups[i][0] & RTE_ETHER_GROUP_ADDR))
			return FAIL(EINVAL, "group %zu is a unicast MAC: give multicast ones", i);
	}
	class_lock(device);
	int error = class_steer(device, device->steering, &wanted);

	if (error == 0)
		frames->tap = wanted;
	device->tap = &frames->tap;
	return class_unlock(device, error);
}

/* A queue that has failed is started again, and tried once more. */
static int run_burst(struct sluice_ethq *queue, struct rte_mbuf **mbufs, uint16_t count)
{
	int done = queue->burst(queue, mbufs, count);

	if (done == -EIO && sluice_ethq_start(queue) == 0)
		done = queue->burst(queue, mbufs, count);
	return done;
}

static int copy_frame(const struct sluice_frames *frames, const struct sluice_frame *frame,
		      struct rte_mbuf **mbuf)
{
	if (frame->flags != 0)
		return -EOPNOTSUPP;
	if (frame->length < RTE_ETHER_HDR_LEN || frame->length > frames->longest)
		return -EMSGSIZE;
	*mbuf = rte_pktmbuf_alloc(frames->pool);
	if (*mbuf == NULL)
		return -ENOSPC;
	memcpy(rte_pktmbuf_mtod(*mbuf, void *), frame->bytes, frame->length);
	(*mbuf)->data_len = frame->length;
	(*mbuf)->pkt_len = frame->length;
	return 0;
}

int sluice_frames_send(struct sluice_frames *frames, const struct sluice_frame *burst,
		       uint16_t count)
{
	int error = 0;
	int sent = 0;

	while (sent < count && error == 0) {
		struct rte_mbuf *mbufs[BURST];
		int copied = 0;

		while (copied < (int)BURST && sent + copied < count &&
		       (error = copy_frame(frames, &burst[sent + copied], &mbufs[copied])) == 0)
			copied++;
		int taken = run_burst(frames->sender, mbufs, copied);

		if (taken < copied)
			error = taken < 0 ? taken : -ENOSPC;
		taken = RTE_MAX(taken, 0);
		rte_pktmbuf_free_bulk(mbufs + taken, copied - taken);
		sent += taken;
	}
	return sent > 0 ? sent : error;
}

int sluice_frames_receive(struct sluice_frames *frames, struct sluice_frame *burst,
			  uint16_t capacity)
{
	rte_pktmbuf_free_bulk(frames->lent, frames->lent_count);
	int count = run_burst(frames->tap.queue, frames->lent, RTE_MIN(capacity, frames->depth));

	frames->lent_count = RTE_MAX(count, 0);
	for (int i = 0; i < count; i++)
		burst[i] = (struct sluice_frame){ .bytes = rte_pktmbuf_mtod(frames->lent[i],
									    const uint8_t *),
						  .length = frames->lent[i]->data_len };
	return count;
}
