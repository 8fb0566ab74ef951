/* SPDX-License-Identifier: BSD-3-Clause */
/* The port as Ethernet sees it, and its queues. */
#include "ethernet_class.h"

#include <sched.h>

#include <rte_errno.h>
#include <rte_ether.h>
#include <rte_mbuf.h>
#include <rte_mbuf_dyn.h>

#include "class.h"
#include "deadline.h"

#define DEFAULT_DEPTH 256u
#define LEAST_DEPTH 8u
#define DRAIN_MS 1000
#define RECEIVE_FLAGS \
	(SLUICE_ETHQ_SCATTER | SLUICE_ETHQ_STRIP_VLAN | SLUICE_ETHQ_CHECKSUM | \
	 SLUICE_ETHQ_TIMESTAMP)

int sluice_ethernet_query_sized(struct sluice_device *device, struct sluice_ethernet_attr *attr,
				size_t size)
{
	struct sluice_ethernet_attr now;

	if (device == NULL || attr == NULL)
		return FAIL_NULL("device and attr");
	class_lock(device);
	int error = class_unlock(device, device->ops->ethernet->query(device, &now));

	if (error == 0)
		copy_attr_out(attr, size, &now, sizeof(now));
	return error;
}

int sluice_ethernet_set_mtu(struct sluice_device *device, uint32_t mtu)
{
	struct sluice_ethernet_attr port;
	int error = sluice_ethernet_query(device, &port);

	if (error == 0)
		error = check_limit("the MTU", mtu, port.max_mtu);
	if (error != 0)
		return error;
	class_lock(device);
	return class_unlock(device, device->ops->ethernet->set_mtu(device, mtu));
}

static int check_features(struct sluice_device *device, uint32_t flags,
			  const struct sluice_ethernet_attr *port)
{
	if ((flags & SLUICE_ETHQ_CHECKSUM) && !(port->features & SLUICE_ETHERNET_CHECKSUM))
		return FAIL(EOPNOTSUPP, "%s does not check checksums", device->attr.name);
	if ((flags & SLUICE_ETHQ_STRIP_VLAN) && !(port->features & SLUICE_ETHERNET_STRIP_VLAN))
		return FAIL(EOPNOTSUPP, "%s does not strip VLAN tags", device->attr.name);
	return CLASS_NEED(device, flags & SLUICE_ETHQ_TIMESTAMP, SLUICE_CAP_TIMESTAMP);
}

static int check_attr(struct sluice_device *device, struct sluice_ethq_attr *attr)
{
	struct sluice_ethernet_attr port;
	int error = sluice_ethernet_query(device, &port);

	if (error != 0)
		return error;
	error = check_bits("the queue's flags", attr->flags,
			   attr->pool != NULL ? RECEIVE_FLAGS : SLUICE_ETHQ_FAST_FREE);
	if (error == 0)
		error = check_bits("the reserved field", attr->reserved, 0);
	if (error == 0)
		error = check_features(device, attr->flags, &port);
	if (error == 0)
		error = check_limit("the depth", attr->depth, port.max_depth);
	if (error == 0)
		error = check_limit("the MTU", attr->mtu, UINT16_MAX);
	if (error == 0)
		error = check_limit("the port", attr->port, UINT16_MAX);
	attr->depth = attr->depth != 0 ? rte_align32pow2(attr->depth) : DEFAULT_DEPTH;
	attr->depth = RTE_MAX(attr->depth, LEAST_DEPTH);
	attr->mtu = attr->mtu != 0 ? attr->mtu : RTE_ETHER_MTU;
	return error;
}

static int make_parts(struct sluice_device *device, struct sluice_ethq *parts)
{
	if ((parts->attr.flags & SLUICE_ETHQ_TIMESTAMP) &&
	    rte_mbuf_dyn_rx_timestamp_register(&parts->timestamp_offset, &parts->timestamp_flag))
		return FAIL(rte_errno, "mbufs have no room left for a timestamp");
	/* That makes a ring with exactly one entry for each frame. */
	struct sluice_cq_attr cq = { .depth = parts->attr.depth - 1, .share = parts->attr.share };
	int error = sluice_pd_create(device, &parts->pd);

	return error != 0 ? error : sluice_cq_create(device, &cq, &parts->cq);
}

static int free_parts(struct sluice_ethq *parts)
{
	int error = 0;

	DESTROY_PART(error, sluice_cq_destroy, parts->cq);
	DESTROY_PART(error, sluice_pd_destroy, parts->pd);
	return error;
}

int sluice_ethq_create_sized(struct sluice_device *device, const struct sluice_ethq_attr *attr,
			     size_t size, struct sluice_ethq **queue)
{
	struct sluice_ethq parts = { .device = device, .refusal = -ENOTCONN };

	if (device == NULL || queue == NULL)
		return FAIL_NULL("device and queue");
	int error = copy_attr_in("sluice_ethq_attr", &parts.attr, sizeof(parts.attr), attr, size);

	if (error == 0)
		error = check_attr(device, &parts.attr);
	if (error == 0)
		error = make_parts(device, &parts);
	if (error == 0) {
		class_lock(device);
		error = class_unlock(device, device->ops->ethernet->queue_create(&parts, queue));
	}
	if (error != 0)
		free_parts(&parts);
	return error;
}

int sluice_ethq_destroy(struct sluice_ethq *queue)
{
	if (queue == NULL)
		return 0;
	struct sluice_device *device = queue->device;

	class_lock(device);
	if (class_unlock(device, queue->table_entries != 0))
		return FAIL(EBUSY,
			    "frames are steered to the queue: take it out of the table first");
	int error = queue->is_released ? 0 : sluice_ethq_stop(queue);

	if (error == 0 && !queue->is_released) {
		LOCKED(&device->lock);
		error = device->ops->ethernet->queue_release(queue);
		queue->is_released = error == 0;
	}
	if (error == 0)
		error = free_parts(queue);
	if (error != 0)
		return error;
	class_lock(device);
	device->ops->ethernet->queue_free(queue);
	return class_unlock(device, 0);
}

int sluice_ethq_start(struct sluice_ethq *queue)
{
	if (queue == NULL)
		return FAIL_NULL("queue");
	const struct ethernet_ops *ops = queue->device->ops->ethernet;

	class_lock(queue->device);
	int error = queue->refusal == -EIO ? ops->queue_stop(queue) : 0;

	if (error == 0 && queue->refusal != 0)
		error = ops->queue_start(queue);
	return class_unlock(queue->device, error);
}

int sluice_ethq_stop(struct sluice_ethq *queue)
{
	if (queue == NULL)
		return FAIL_NULL("queue");
	uint64_t deadline = deadline_in(DRAIN_MS);

	while (queue->attr.pool == NULL && queue->burst(queue, NULL, 0) == 0 &&
	       queue->posted != queue->completed && !deadline_passed(deadline))
		sched_yield();
	class_lock(queue->device);
	return class_unlock(queue->device, queue->device->ops->ethernet->queue_stop(queue));
}

static int check_receives(const struct sluice_ethq *queue)
{
	if (queue == NULL || queue->attr.pool == NULL)
		return FAIL(EINVAL, "give a queue that receives");
	return 0;
}

int sluice_ethq_strip_vlan(struct sluice_ethq *queue, int strip)
{
	struct sluice_ethernet_attr port;
	int error = check_receives(queue);

	if (error == 0)
		error = sluice_ethernet_query(queue->device, &port);
	if (error == 0)
		error = check_features(queue->device, strip ? SLUICE_ETHQ_STRIP_VLAN : 0, &port);
	if (error != 0)
		return error;
	class_lock(queue->device);
	return class_unlock(queue->device,
			    queue->device->ops->ethernet->queue_strip_vlan(queue, strip != 0));
}

int sluice_ethq_set_mtu(struct sluice_ethq *queue, uint32_t mtu)
{
	int error = check_receives(queue);

	if (error == 0)
		error = check_limit("the MTU", mtu, UINT16_MAX);
	if (error != 0)
		return error;
	class_lock(queue->device);
	return class_unlock(queue->device, queue->device->ops->ethernet->queue_set_mtu(queue, mtu));
}

int sluice_ethq_receive(struct sluice_ethq *queue, struct rte_mbuf **mbufs, uint16_t capacity)
{
	return queue->attr.pool != NULL ? queue->burst(queue, mbufs, capacity) : -EINVAL;
}

int sluice_ethq_send(struct sluice_ethq *queue, struct rte_mbuf **mbufs, uint16_t count)
{
	return queue->attr.pool == NULL ? queue->burst(queue, mbufs, count) : -EINVAL;
}

int sluice_ethq_check(const struct sluice_ethq *queue, const struct rte_mbuf *mbuf)
{
	return queue->attr.pool == NULL ? queue->device->ops->ethernet->check(queue, mbuf)
					: -EINVAL;
}

int sluice_ethq_query_stats_sized(const struct sluice_ethq *queue, struct sluice_ethq_stats *stats,
				  size_t size)
{
	if (queue == NULL || stats == NULL)
		return FAIL_NULL("queue and stats");
#define READ(field) .field = __atomic_load_n(&queue->stats.field, __ATOMIC_RELAXED)
	struct sluice_ethq_stats now = { READ(packets), READ(bytes), READ(errors), READ(no_mbufs),
					 READ(failures) };
#undef READ

	copy_attr_out(stats, size, &now, sizeof(now));
	return 0;
}
