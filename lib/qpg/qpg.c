/* SPDX-License-Identifier: BSD-3-Clause */
/* A group and its parent: making, starting and stopping it, and its table. */
#include "qpg.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <rte_bitops.h>
#include <rte_malloc.h>

#include "cache_lines.h"

#define DEFAULT_DEPTH 256u

static_assert(SLUICE_QPG_KEY_BYTES == DATAGRAM_HASH_KEY_BYTES, "one key for device and library");

/* The key of the examples in Microsoft's RSS specification. */
static const uint8_t default_key[SLUICE_QPG_KEY_BYTES] = {
	0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
	0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
	0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

static uint32_t deepest_queue(const struct sluice_device_attr *device)
{
	return rte_align32prevpow2(RTE_MIN(device->max_recv_depth, device->max_cq_depth));
}

static int check_attr(const struct sluice_device_attr *device, const struct sluice_qpg_attr *attr)
{
	if (check_bits("the group's flags", attr->flags, SLUICE_QPG_BLOCK_MULTICAST_LOOPBACK) != 0)
		return -EOPNOTSUPP;
	if ((device->capabilities & SLUICE_CAP_UD) == 0)
		return FAIL(EOPNOTSUPP, "%s lacks SLUICE_CAP_UD: use another device", device->name);
	if (attr->rx_children == 1 || attr->tx_children == 1 ||
	    (attr->rx_children == 0 && attr->tx_children == 0))
		return FAIL(
			EINVAL,
			"a group cannot have %u receive and %u transmit children: give 2 or more "
			"of one kind and 0, or 2 or more, of the other, or use a plain UD QP",
			attr->rx_children, attr->tx_children);
	if (attr->rx_children == 0 && attr->cq == NULL)
		return FAIL(EINVAL, "with no receive children the parent receives: set cq");
	if (check_limit("rx_children", attr->rx_children, device->max_rss_table_size) != 0 ||
	    check_limit("tx_children", attr->tx_children, device->max_qps) != 0 ||
	    check_limit("depth", attr->depth, deepest_queue(device)) != 0)
		return -EINVAL;
	return 0;
}

static int destroy_parent(struct sluice_qp *parent)
{
	class_qp_set_role(parent, QP_ALONE);
	int error = sluice_qp_destroy(parent);

	if (error != 0)
		class_qp_set_role(parent, QP_PARENT);
	return error;
}

/* It has no children, and may be half made. */
static int free_group(struct sluice_qpg *group)
{
	int error = qpg_end_trial(&group->trial);

	DESTROY_PART(error, destroy_parent, group->parent.qp);
	DESTROY_PART(error, sluice_cq_destroy, group->parent.cq);
	DESTROY_PART(error, sluice_mr_deregister, group->mr);
	if (error != 0)
		return error;
	if (class_needs_dpdk_memory(sluice_pd_device(group->pd)))
		rte_free(group->buffers);
	else if (group->buffers != NULL)
		munmap(group->buffers, group->buffer_count * QPG_BUFFER_BYTES);
	pthread_mutex_destroy(&group->lock);
	free(group->parent.payloads);
	for (uint32_t i = 0; group->rx != NULL && i < group->attr.rx_children; i++)
		free(group->rx[i].slots);
	free(group->rx);
	free(group->tx);
	free(group);
	return 0;
}

static int make_buffers(struct sluice_qpg *group)
{
	/* The trial of a transmit child needs one. */
	group->buffer_count =
		RTE_MAX((size_t)group->attr.rx_children * group->attr.depth + group->parent.depth,
			(size_t)1);
	size_t bytes = group->buffer_count * QPG_BUFFER_BYTES;
	void *buffers = class_needs_dpdk_memory(sluice_pd_device(group->pd))
				? rte_zmalloc(NULL, bytes, 0)
				: mmap(NULL, bytes, PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (buffers == NULL || buffers == MAP_FAILED)
		return FAIL(ENOMEM,
			    "no memory for %zu bytes of buffers: lower depth or rx_children",
			    bytes);
	group->buffers = buffers;
	return sluice_mr_register(group->pd, buffers, bytes, SLUICE_ACCESS_LOCAL_WRITE, &group->mr);
}

static int refuse_sends(struct sluice_qp *qp __rte_unused,
			const struct sluice_send *requests __rte_unused, uint16_t count)
{
	return count == 0 ? 0 : -EOPNOTSUPP;
}

static int refuse_receives(struct sluice_qp *qp __rte_unused,
			   const struct sluice_recv *requests __rte_unused, uint16_t count)
{
	return count == 0 ? 0 : -EOPNOTSUPP;
}

static int make_parent(struct sluice_qpg *group)
{
	const struct sluice_qpg_attr *given = &group->attr;
	struct qpg_queue *parent = &group->parent;
	struct sluice_cq_attr cq_attr = {
		.depth = RTE_MAX(parent->depth, 1u),
		.flags = SLUICE_CQ_SINGLE_THREADED,
		.share = given->cq != NULL ? sluice_cq_share(given->cq) : 0,
	};
	int error =
		given->rx_children > 0 ? sluice_cq_create(group->device, &cq_attr, &parent->cq) : 0;
	struct sluice_qp_attr attr = {
		.send_cq = given->cq != NULL ? given->cq : parent->cq,
		.recv_cq = parent->cq,
		.transport = SLUICE_TRANSPORT_UD,
		.flags = SLUICE_QP_SINGLE_THREADED,
		.address_index = given->address_index,
		.send_depth = given->cq != NULL ? given->depth : 1,
		.recv_depth = given->rx_children > 0 ? cq_attr.depth : given->depth,
		.qkey = given->qkey,
	};

	if ((given->flags & SLUICE_QPG_BLOCK_MULTICAST_LOOPBACK) != 0)
		attr.flags |= SLUICE_QP_BLOCK_MULTICAST_LOOPBACK;
	if (error == 0)
		error = sluice_qp_create(group->pd, &attr, &parent->qp);
	if (error == 0)
		error = sluice_qp_modify(parent->qp, SLUICE_QP_RESET, NULL);
	if (error == 0 && qpg_fans_out(group))
		error = qpg_queue_init(group, parent, group->buffer_count - parent->depth);
	if (error != 0)
		return error;
	struct sluice_qp_head *head = (struct sluice_qp_head *)parent->qp;

	if (given->cq == NULL)
		head->post_send = refuse_sends;
	if (given->rx_children > 0)
		head->post_recv = refuse_receives;
	class_qp_set_role(parent->qp, QP_PARENT);
	return 0;
}

static int build(struct sluice_qpg *group, const struct sluice_device_attr *device)
{
	const struct sluice_qpg_attr *attr = &group->attr;

	group->capabilities = device->capabilities;
	group->shares = device->shares;
	group->status = -ENOTCONN;
	for (uint32_t i = 0; attr->rx_children > 0 && i < QPG_TABLE_SIZE; i++)
		group->table[i] = i % attr->rx_children;
	if (qpg_fans_out(group))
		group->parent.depth =
			RTE_MIN(attr->rx_children * attr->depth, deepest_queue(device));
	group->rx = allocate_cache_lines(attr->rx_children * sizeof(*group->rx));
	group->tx = allocate_cache_lines(attr->tx_children * sizeof(struct sluice_qp *));
	if (group->rx == NULL || group->tx == NULL)
		return FAIL(ENOMEM, "no memory for the children of a group");
	int error = make_buffers(group);

	if (error == 0)
		error = make_parent(group);
	return error == 0 && attr->tx_children > 0 ? qpg_check_sends_as_parent(group) : error;
}

int sluice_qpg_create_sized(struct sluice_pd *pd, struct sluice_qpg_attr *given, size_t size,
			    struct sluice_qpg **result)
{
	static const uint8_t no_key[SLUICE_QPG_KEY_BYTES];
	struct sluice_device_attr device;
	struct sluice_qpg_attr attr;

	if (pd == NULL || given == NULL || result == NULL)
		return FAIL_NULL("pd, attr and group");
	int error = copy_attr_in("sluice_qpg_attr", &attr, sizeof(attr), given, size);

	if (error == 0)
		error = sluice_device_query(sluice_pd_device(pd), &device);
	if (error == 0)
		error = check_attr(&device, &attr);
	if (error != 0)
		return error;
	struct sluice_qpg *group = allocate_cache_lines(sizeof(*group));

	if (group == NULL)
		return FAIL(ENOMEM, "no memory for a QP group");
	attr.rx_children = rte_align32pow2(attr.rx_children);
	attr.depth = attr.depth != 0 ? rte_align32pow2(attr.depth)
				     : RTE_MIN(DEFAULT_DEPTH, deepest_queue(&device));
	if (memcmp(attr.key, no_key, sizeof(no_key)) == 0)
		memcpy(attr.key, default_key, sizeof(default_key));
	pthread_mutex_init(&group->lock, NULL);
	group->pd = pd;
	group->device = sluice_pd_device(pd);
	group->attr = attr;
	error = build(group, &device);
	if (error != 0) {
		free_group(group);
		return error;
	}
	copy_attr_out(given, size, &attr, sizeof(attr));
	*result = group;
	return 0;
}

int sluice_qpg_destroy(struct sluice_qpg *group)
{
	if (group == NULL)
		return 0;
	pthread_mutex_lock(&group->lock);
	uint32_t children = group->rx_count + group->tx_count;

	pthread_mutex_unlock(&group->lock);
	if (children > 0)
		return FAIL(EBUSY, "the group has %u children: stop it and destroy them first",
			    children);
	return free_group(group);
}

struct sluice_qp *sluice_qpg_parent(const struct sluice_qpg *group)
{
	return group->parent.qp;
}

int qpg_check_stopped(const struct sluice_qpg *group)
{
	if (group->is_started)
		return FAIL(EBUSY, "the group has started: call sluice_qpg_stop() first");
	return 0;
}

/* An empty table ends the device's steering. */
static int steer(const struct sluice_qpg *group, const uint16_t *table, uint32_t size)
{
	uint32_t qpns[QPG_TABLE_SIZE] = { 0 };

	if (group->attr.rx_children == 0 || qpg_fans_out(group))
		return 0;
	for (uint32_t i = 0; i < size; i++)
		qpns[i] = sluice_qp_number(group->rx[table[i]].queue.qp);
	return class_qp_spread(group->parent.qp, group->attr.key, qpns, size);
}

static int halt(struct sluice_qpg *group)
{
	class_qp_set_role(group->parent.qp, QP_CHILD);
	int error = sluice_qp_modify(group->parent.qp, SLUICE_QP_RESET, NULL);

	class_qp_set_role(group->parent.qp, QP_PARENT);
	if (error != 0)
		return error;
	__atomic_store_n(&group->status, -ENOTCONN, __ATOMIC_RELAXED);
	error = steer(group, NULL, 0);
	if (error == 0)
		group->is_started = false;
	return error;
}

int sluice_qpg_start(struct sluice_qpg *group)
{
	if (group == NULL)
		return FAIL_NULL("group");
	const struct sluice_qpg_attr *attr = &group->attr;

	LOCKED(&group->lock);
	if (qpg_check_stopped(group) != 0)
		return -EBUSY;
	if (group->rx_count < attr->rx_children || group->tx_count < attr->tx_children)
		return FAIL(EINVAL,
			    "the group has %u of %u receive and %u of %u transmit children: make "
			    "the rest first",
			    group->rx_count, attr->rx_children, group->tx_count, attr->tx_children);
	int error = steer(group, group->table, QPG_TABLE_SIZE);

	class_qp_set_role(group->parent.qp, QP_CHILD);
	if (error == 0)
		error = sluice_qp_connect(group->parent.qp, NULL, NULL);
	class_qp_set_role(group->parent.qp, QP_PARENT);
	if (error == 0)
		error = qpg_queue_fill(&group->parent);
	if (error != 0) {
		halt(group);
		return error;
	}
	group->is_started = true;
	/* Pairs with the acquire in receive_from_slots(), and hands child 0 the parent's queue. */
	__atomic_store_n(&group->status, 0, __ATOMIC_RELEASE);
	return 0;
}

int sluice_qpg_stop(struct sluice_qpg *group)
{
	if (group == NULL)
		return FAIL_NULL("group");
	LOCKED(&group->lock);
	return group->is_started ? halt(group) : 0;
}

int sluice_qpg_set_table(struct sluice_qpg *group, const uint16_t *children, uint32_t size)
{
	if (group == NULL || children == NULL)
		return FAIL_NULL("group and children");
	if (!rte_is_power_of_2(size) || size > QPG_TABLE_SIZE)
		return FAIL(EINVAL, "the table has %u entries: give a power of two, up to %u", size,
			    QPG_TABLE_SIZE);
	for (uint32_t i = 0; i < size; i++) {
		if (children[i] >= group->attr.rx_children)
			return FAIL(EINVAL,
				    "entry %u names child %u: the group has %u that receive", i,
				    children[i], group->attr.rx_children);
	}
	LOCKED(&group->lock);
	int error = group->is_started ? steer(group, children, size) : 0;

	for (uint32_t i = 0; error == 0 && i < QPG_TABLE_SIZE; i++)
		__atomic_store_n(&group->table[i], children[i % size], __ATOMIC_RELAXED);
	return error;
}
