/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive children, and the fan-out for a device that cannot steer. */
#include <stdlib.h>
#include <string.h>

#include "qpg.h"

int qpg_queue_init(const struct sluice_qpg *group, struct qpg_queue *queue, size_t first_buffer)
{
	queue->post = ((struct sluice_qp_head *)queue->qp)->post_recv;
	queue->lkey = sluice_mr_lkey(group->mr);
	queue->payloads = calloc(queue->depth, sizeof(void *));
	if (queue->payloads == NULL)
		return FAIL(ENOMEM, "no memory for a queue of %u receives", queue->depth);
	for (uint32_t i = 0; i < queue->depth; i++)
		queue->payloads[i] = qpg_payload(group, first_buffer + i);
	return 0;
}

static void post_taken(struct qpg_queue *queue)
{
	struct sluice_sge sges[QPG_BURST];
	struct sluice_recv requests[QPG_BURST];

	if (queue->taken == 0)
		return;
	for (uint32_t i = 0; i < queue->taken; i++) {
		uint32_t id = queue->taken_ids[i];

		sges[i] = (struct sluice_sge){ RTE_PTR_SUB(queue->payloads[id], SLUICE_GRH_BYTES),
					       SLUICE_GRH_BYTES + QPG_PAYLOAD_BYTES, queue->lkey };
		requests[i] = (struct sluice_recv){ .id = id, .sges = &sges[i], .sge_count = 1 };
	}
	int posted = queue->post(queue->qp, requests, queue->taken);

	if (posted != (int)queue->taken)
		queue->error = posted < 0 ? posted : -EIO;
	queue->taken = 0;
}

int qpg_queue_fill(struct qpg_queue *queue)
{
	queue->error = 0;
	queue->taken = 0;
	for (uint32_t id = 0; id < queue->depth; id++) {
		queue->taken_ids[queue->taken++] = id;
		if (queue->taken == QPG_BURST || id + 1 == queue->depth)
			post_taken(queue);
	}
	if (queue->error != 0)
		return FAIL(-queue->error, "cannot post a group's receives: %s",
			    sluice_post_error_text(queue->error));
	return 0;
}

/* Datagram i has the id taken_ids[i]. Those taken before must have been posted again. */
static int take(struct qpg_queue *queue, struct sluice_qpg_datagram *datagrams, uint16_t capacity)
{
	struct sluice_completion completions[QPG_BURST];
	int count = sluice_cq_poll(queue->cq, completions, RTE_MIN(capacity, QPG_BURST));

	queue->taken = 0;
	for (int i = 0; i < count; i++) {
		const struct sluice_completion *completion = &completions[i];

		if (completion->status != SLUICE_SUCCESS) {
			queue->error = -EIO;
			continue;
		}
		datagrams[queue->taken] = (struct sluice_qpg_datagram){
			.payload = queue->payloads[completion->id],
			.length = completion->length - SLUICE_GRH_BYTES,
			.source_qpn = completion->source_qpn,
			.imm = completion->imm,
			.flags = completion->flags,
		};
		queue->taken_ids[queue->taken++] = completion->id;
	}
	if (count < 0)
		return count;
	return queue->taken > 0 ? (int)queue->taken : queue->error;
}

uint32_t sluice_qpg_hash(const struct sluice_qpg *group, const struct sluice_qpg_datagram *datagram)
{
	/* Either kind of IP header ends with the source address and then the destination. */
	uint32_t address_bytes = (datagram->flags & SLUICE_COMPLETION_IPV4) != 0
					 ? GID_IPV4_BYTES
					 : sizeof(struct sluice_gid);
	const uint8_t *payload = datagram->payload;

	return datagram_hash(group->attr.key, payload, datagram->length,
			     payload - 2 * (size_t)address_bytes, address_bytes,
			     datagram->source_qpn);
}

/* Returns the buffer that the parent should use next. */
static void *hand_over(struct sluice_qpg_rx *child, const struct sluice_qpg_datagram *datagram,
		       uint32_t depth)
{
	if (child->filled - child->released_seen == depth) {
		/* Pairs with the release in receive_from_slots(). */
		child->released_seen = __atomic_load_n(&child->released, __ATOMIC_ACQUIRE);
		if (child->filled - child->released_seen == depth) {
			__atomic_store_n(&child->dropped, child->dropped + 1, __ATOMIC_RELAXED);
			return datagram->payload;
		}
	}
	struct sluice_qpg_datagram *slot = &child->slots[child->filled & (depth - 1)];
	void *spare = slot->payload;

	*slot = *datagram;
	/* Pairs with the acquire in receive_from_slots(). */
	__atomic_store_n(&child->filled, child->filled + 1, __ATOMIC_RELEASE);
	return spare;
}

static void fan_out(struct sluice_qpg *group)
{
	struct sluice_qpg_datagram datagrams[QPG_BURST];
	struct qpg_queue *parent = &group->parent;
	int count = take(parent, datagrams, QPG_BURST);

	for (uint32_t i = 0; i < parent->taken; i++) {
		uint32_t entry = sluice_qpg_hash(group, &datagrams[i]) % QPG_TABLE_SIZE;
		uint16_t index = __atomic_load_n(&group->table[entry], __ATOMIC_RELAXED);

		parent->payloads[parent->taken_ids[i]] =
			hand_over(&group->rx[index], &datagrams[i], group->attr.depth);
	}
	post_taken(parent);
	if (count < 0)
		__atomic_store_n(&group->status, count, __ATOMIC_RELEASE);
}

static int receive_from_slots(struct sluice_qpg_rx *child, struct sluice_qpg_datagram *datagrams,
			      uint16_t capacity)
{
	struct sluice_qpg *group = child->group;
	int status = __atomic_load_n(&group->status, __ATOMIC_ACQUIRE);

	if (child->released != child->read)
		__atomic_store_n(&child->released, child->read, __ATOMIC_RELEASE);
	/* The child has no CQ whose polling would let its share take frames from the port. */
	if ((group->capabilities & SLUICE_CAP_INLINE_PROGRESS) != 0)
		sluice_device_progress(group->device, child->share);
	if (child->index == 0 && status == 0)
		fan_out(group);
	uint32_t waiting = __atomic_load_n(&child->filled, __ATOMIC_ACQUIRE) - child->read;
	uint32_t count = RTE_MIN(waiting, capacity);

	for (uint32_t i = 0; i < count; i++)
		datagrams[i] = child->slots[child->read++ & (group->attr.depth - 1)];
	return waiting > 0 ? (int)count : status;
}

int sluice_qpg_receive(struct sluice_qpg_rx *child, struct sluice_qpg_datagram *datagrams,
		       uint16_t capacity)
{
	if (child->slots != NULL)
		return receive_from_slots(child, datagrams, capacity);
	post_taken(&child->queue);
	int count = take(&child->queue, datagrams, capacity);

	return count != 0 ? count : __atomic_load_n(&child->group->status, __ATOMIC_RELAXED);
}

uint64_t sluice_qpg_rx_dropped(const struct sluice_qpg_rx *child)
{
	return __atomic_load_n(&child->dropped, __ATOMIC_RELAXED);
}

static int make_queue(const struct sluice_qpg *group, struct sluice_qpg_rx *child)
{
	struct qpg_queue *queue = &child->queue;
	struct sluice_cq_attr cq_attr = { .depth = group->attr.depth,
					  .flags = SLUICE_CQ_SINGLE_THREADED,
					  .share = child->share };
	int error = sluice_cq_create(group->device, &cq_attr, &queue->cq);
	struct sluice_qp_attr attr = { .send_cq = queue->cq,
				       .transport = SLUICE_TRANSPORT_UD,
				       .flags = SLUICE_QP_SINGLE_THREADED,
				       .address_index = group->attr.address_index,
				       .send_depth = 1,
				       .recv_depth = group->attr.depth,
				       .qkey = group->attr.qkey };

	queue->depth = group->attr.depth;
	if (error == 0)
		error = sluice_qp_create(group->pd, &attr, &queue->qp);
	if (error == 0)
		error = qpg_queue_init(group, queue, (size_t)child->index * queue->depth);
	return error != 0 ? error : qpg_queue_fill(queue);
}

/* Slots outlive their child, because they have traded buffers with the rest of the group. */
static int make_slots(const struct sluice_qpg *group, struct sluice_qpg_rx *child)
{
	uint32_t depth = group->attr.depth;

	child->read = child->released = child->released_seen = child->filled;
	child->dropped = 0;
	if (child->slots != NULL)
		return 0;
	child->slots = calloc(depth, sizeof(*child->slots));
	if (child->slots == NULL)
		return FAIL(ENOMEM, "no memory for a child of depth %u", depth);
	for (uint32_t i = 0; i < depth; i++)
		child->slots[i].payload = qpg_payload(group, (size_t)child->index * depth + i);
	return 0;
}

static int free_queue(struct qpg_queue *queue)
{
	int error = 0;

	DESTROY_PART(error, sluice_qp_destroy, queue->qp);
	DESTROY_PART(error, sluice_cq_destroy, queue->cq);
	if (error != 0)
		return error;
	free(queue->payloads);
	*queue = (struct qpg_queue){ 0 };
	return 0;
}

int sluice_qpg_rx_create_sized(struct sluice_qpg *group, const struct sluice_qpg_rx_attr *given,
			       size_t size, struct sluice_qpg_rx **result)
{
	struct sluice_qpg_rx_attr attr;

	if (group == NULL || given == NULL || result == NULL)
		return FAIL_NULL("group, attr and child");
	int error = copy_attr_in("sluice_qpg_rx_attr", &attr, sizeof(attr), given, size);

	if (error != 0)
		return error;
	LOCKED(&group->lock);
	if (attr.index >= group->attr.rx_children)
		return FAIL(EINVAL, "receive child %u is surplus: the group declared %u",
			    attr.index, group->attr.rx_children);
	struct sluice_qpg_rx *child = &group->rx[attr.index];

	if (child->group != NULL)
		return FAIL(EINVAL, "receive child %u exists: give each child its own index",
			    attr.index);
	if (attr.share >= group->shares)
		return FAIL(EINVAL,
			    "there is no share %u: give one below %u, or raise shares=", attr.share,
			    group->shares);
	child->index = attr.index;
	child->share = attr.share;
	error = qpg_fans_out(group) ? make_slots(group, child) : make_queue(group, child);
	if (error != 0) {
		free_queue(&child->queue);
		return error;
	}
	child->group = group;
	group->rx_count++;
	*result = child;
	return 0;
}

int sluice_qpg_rx_destroy(struct sluice_qpg_rx *child)
{
	if (child == NULL)
		return 0;
	struct sluice_qpg *group = child->group;

	LOCKED(&group->lock);
	int error = qpg_check_stopped(group);

	if (error == 0)
		error = free_queue(&child->queue);
	if (error == 0) {
		child->group = NULL;
		group->rx_count--;
	}
	return error;
}
