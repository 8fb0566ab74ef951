/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moving a CQ to another ring. The device ends the old one with a CQE that takes an index of its
 * own, so each entry that waits goes to the new ring one index later.
 */
#include <rte_bitops.h>

#include "cqe.h"
#include "ring.h"

#define GROWTH_PATIENCE_MS 10

static int resize_on_device(struct hca *hca, const struct hca_cq *cq, const struct cq_ring *ring)
{
	uint8_t in[HW_SIZE(modify_cq_in)] = { 0 };
	uint8_t *context = HW_AT(modify_cq_in, in, cq_context);

	HW_SET(cmd_in, in, op_mod, HW_MODIFY_CQ_RESIZE);
	HW_SET(cmd_in, in, object, cq->number);
	HW_SET(modify_cq_in, in, modify_field_select_resize_field_select, HW_RESIZE_CQ_ALL_FIELDS);
	HW_SET(cqc, context, log_cq_size, rte_log2_u32(ring->entries));
	HW_SET(cqc, context, cqe_sz, cq->stride > sizeof(struct hw_cqe));
	return hca_create_queue(hca, HW_CMD_MODIFY_CQ, in, sizeof(in), &ring->memory, NULL);
}

static void move_entries(struct hca_cq *cq, const struct cq_ring *ring)
{
	size_t before = cq->stride - sizeof(struct hw_cqe);
	uint32_t index = cq->consumed;
	struct cq_cursor at = cq->next;

	/* A faulty device may write no such end, and go on round the ring. */
	for (uint32_t left = hca_cq_entries(cq);
	     left-- > 0 && is_written(at) && opcode_of(at.entry) != HW_CQE_RESIZE; step(cq, &at)) {
		struct cq_cursor to = hca_ring_place(ring, ++index);

		memcpy(RTE_PTR_SUB(to.entry, before), RTE_PTR_SUB(at.entry, before), cq->stride);
		to.entry->opcode_owner = (at.entry->opcode_owner & ~HW_CQE_OWNER) | to.owner;
	}
}

/* With the CQ held. Entries from `marked` on look unwritten, but polling has gone on since. */
static int change_ring(struct hca *hca, struct hca_cq *cq, struct cq_ring *ring, uint32_t depth,
		       uint32_t marked)
{
	uint32_t waiting = count_waiting(cq), first = cq->consumed + 1;
	uint32_t stale = RTE_MIN(first - marked, ring->entries);
	const struct dma_buffer old = cq->ring_memory;

	if (cq->current != NULL)
		return FAIL(EBUSY, "the CQ is being polled: call sluice_cq_end() first");
	if (waiting > depth || waiting == hca_cq_entries(cq))
		return FAIL(EBUSY, "%u completions are waiting: poll them first", waiting);
	hca_ring_mark_unwritten(ring, first + ring->entries - stale, stale);
	pthread_mutex_lock(&hca->public.lock);
	/* Another thread may have made it grow further meanwhile. */
	bool is_overtaken = cq->public.grows && ring->entries <= hca_cq_entries(cq);
	int error = is_overtaken ? 0 : resize_on_device(hca, cq, ring);

	if (error == 0 && !is_overtaken) {
		cq->public.attr.depth = ring->entries - 1;
		cq->public.growths += cq->public.grows;
	}
	pthread_mutex_unlock(&hca->public.lock);
	if (error != 0 || is_overtaken)
		return error;
	move_entries(cq, ring);
	cq->ring_memory = ring->memory;
	cq->first = hca_ring_place(ring, 0).entry;
	cq->end = RTE_PTR_ADD(cq->first, ring->entries * ring->stride);
	cq->next = hca_ring_place(ring, ++cq->consumed);
	give_back(cq);
	ring->memory = old;
	return 0;
}

/*
 * A program that makes a QP may hold a lock that a poller is waiting for, or be the poller itself.
 * So a growth gives way, and the poller does it on leaving.
 */
static bool hold(struct hca_cq *cq)
{
	if (!cq->public.grows) {
		hca_guard_wait(&cq->guard);
		return true;
	}
	if (!hca_guard_wait_for(&cq->guard, GROWTH_PATIENCE_MS))
		return false;
	return cq->current == NULL || hca_guard_leave(&cq->guard, false);
}

/* Pollers are kept out only for the change, and not while a ring is made or freed. */
int hca_cq_resize(struct sluice_cq *public, uint32_t depth)
{
	struct hca *hca = hca_of(public->device);
	struct hca_cq *cq = hca_cq_of(public);
	struct cq_ring ring = { .entries = rte_align32pow2(depth + 1), .stride = cq->stride };

	if (!HCA_CAP(hca, cq_resize))
		return FAIL(EOPNOTSUPP, "%s cannot resize a CQ: make another",
			    hca->public.attr.name);
	if (!hold(cq))
		return -EAGAIN;
	uint32_t marked = cq->consumed + 1;

	hca_cq_hold(public, false);
	pthread_mutex_lock(&hca->public.lock);
	int error = hca_ring_create(hca, &ring, marked);

	pthread_mutex_unlock(&hca->public.lock);
	if (error != 0)
		return error;
	error = hold(cq) ? hca_guard_leave(&cq->guard, change_ring(hca, cq, &ring, depth, marked))
			 : -EAGAIN;
	pthread_mutex_lock(&hca->public.lock);
	hca_ring_free(hca, &ring.memory);
	pthread_mutex_unlock(&hca->public.lock);
	return error;
}
