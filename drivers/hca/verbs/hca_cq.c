/* SPDX-License-Identifier: BSD-3-Clause */
/* Making, resizing and destroying CQs, as Linux's ib/cq.c does. */
#include <rte_bitops.h>
#include <rte_cycles.h>

#include "cache_lines.h"
#include "hca_cqe.h"
#include "hca_eq.h"
#include "hca_verbs.h"

#define GROWTH_PATIENCE_MS 10

struct cq_ring {
	struct dma_buffer memory;
	uint32_t entries;
	size_t stride;
};

/* Where the CQE of this index lies, and the owner bit that it has once it is written. */
static struct cq_cursor cursor_at(const struct cq_ring *ring, uint32_t index)
{
	size_t end = ((index & (ring->entries - 1)) + 1) * ring->stride;

	return (struct cq_cursor){
		.entry = RTE_PTR_ADD(ring->memory.address, end - sizeof(struct hw_cqe)),
		.owner = (index & ring->entries) != 0 ? HW_CQE_OWNER : 0,
	};
}

/* As if from the pass before, so that the owner bit alone tells poll what is new. */
static void mark_unwritten(const struct cq_ring *ring, uint32_t first_index, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct cq_cursor at = cursor_at(ring, first_index + i);

		at.entry->opcode_owner =
			HW_CQE_INVALID << HW_CQE_OPCODE_SHIFT | (at.owner ^ HW_CQE_OWNER);
	}
}

/*
 * Such a ring has a slab to itself, and may be hundreds of MiB. Whoever polls for events needs the
 * device's lock, so the next two functions let go of it while they work on one.
 */
static bool is_large(size_t bytes)
{
	return bytes / HW_PAGE_SIZE >= DMA_CLASSES;
}

/* No entry from this index on looks written. */
static int create_ring(struct sluice_device *device, struct cq_ring *ring, uint32_t first_index)
{
	size_t bytes = ring->entries * ring->stride;

	if (is_large(bytes))
		pthread_mutex_unlock(&device->lock);
	int error = hca_dma_alloc(&hca_core_of(device)->dma, bytes, &ring->memory);

	if (error == 0)
		mark_unwritten(ring, first_index, ring->entries);
	if (is_large(bytes))
		pthread_mutex_lock(&device->lock);
	return error;
}

static void free_ring(struct sluice_device *device, struct dma_buffer *memory)
{
	bool lets_go = is_large(memory->bytes) && !hca_core_of(device)->dma.frozen;

	if (lets_go)
		pthread_mutex_unlock(&device->lock);
	hca_dma_free(&hca_core_of(device)->dma, memory);
	if (lets_go)
		pthread_mutex_lock(&device->lock);
}

/* The next entry to poll has the index `consumed`. */
static void use_ring(struct hca_cq *cq, const struct cq_ring *ring)
{
	cq->memory.ring = ring->memory;
	cq->first = cursor_at(ring, 0).entry;
	cq->end = RTE_PTR_ADD(cq->first, ring->entries * ring->stride);
	cq->next = cursor_at(ring, cq->consumed);
}

static void free_cq(struct sluice_device *device, struct hca_cq *cq)
{
	free_ring(device, &cq->memory.ring);
	hca_dma_free(&hca_core_of(device)->dma, &cq->memory.record);
	free(cq);
}

/* For a poll that has found nothing many times. */
static void check_device(struct sluice_device *device)
{
	struct hca_core *core = hca_core_of(device);

	if (rte_rdtsc() >= __atomic_load_n(&core->events_overdue_at, __ATOMIC_RELAXED) &&
	    pthread_mutex_trylock(&device->lock) == 0) {
		hca_events_check(core);
		pthread_mutex_unlock(&device->lock);
	}
}

int hca_cq_create(struct sluice_device *device, struct sluice_cq_attr *attr,
		  struct sluice_cq **result)
{
	struct hca_verbs *verbs = hca_verbs_of(device);
	struct hca_core *core = verbs->core;
	struct hca_vector *vector =
		attr->notifier != NULL ? &verbs->vectors[attr->notifier->vector] : NULL;
	bool is_wide = (attr->flags & SLUICE_CQ_WIDE) != 0;
	/* One entry stays spare, as in create_cq() in rdma-core's verbs.c. */
	struct cq_ring ring = { .entries = rte_align32pow2(attr->depth + 1),
				.stride = sizeof(struct hw_cqe) << is_wide };
	uint8_t in[HW_SIZE(create_cq_in)] = { 0 };
	uint8_t *context = HW_AT(create_cq_in, in, cq_context);
	struct hca_cq *cq = allocate_cache_lines(sizeof(*cq));

	if (cq == NULL)
		return FAIL(ENOMEM, "no memory for a CQ");
	int error = create_ring(device, &ring, 0);

	if (error == 0) {
		use_ring(cq, &ring);
		error = hca_dma_alloc(&core->dma, sizeof(struct hw_cq_record), &cq->memory.record);
	}
	/*
	 * A CQ has at most one entry in the event queue, which therefore cannot overrun. The
	 * software HCA keeps back what does not fit.
	 */
	if (error == 0 && vector != NULL && vector->cqs + 1 >= vector->queue.entries &&
	    !core->is_software)
		error = FAIL(ENOSPC,
			     "the notifier's vector has %u CQs, and is full: use another notifier",
			     vector->cqs);
	HW_SET(cqc, context, log_cq_size, rte_log2_u32(ring.entries));
	HW_SET(cqc, context, cqe_sz, is_wide);
	HW_SET(cqc, context, oi, (attr->flags & SLUICE_CQ_IGNORE_OVERRUN) != 0);
	HW_SET(cqc, context, uar_page, core->shares[attr->share].uar_number);
	HW_SET(cqc, context, c_eqn_or_apu_element,
	       vector != NULL ? vector->queue.number : core->events.number);
	HW_SET(cqc, context, dbr_addr, cq->memory.record.iova);
	if (error == 0)
		error = hca_create_queue(core, HW_CMD_CREATE_CQ, in, sizeof(in), &ring.memory,
					 &cq->number);
	if (error == 0)
		error = hca_object_add(core, &verbs->cqs, cq->number, cq, HW_CMD_DESTROY_CQ);
	if (error != 0) {
		free_cq(device, cq);
		return error;
	}
	if (vector != NULL)
		vector->cqs++;
	cq->public.device = device;
	cq->stride = ring.stride;
	cq->record = cq->memory.record.address;
	cq->uar = core->shares[attr->share].uar;
	cq->qps = &verbs->qps;
	cq->check_device = check_device;
	hca_poll_init(cq,
		      hca_lock_mode(attr->flags & SLUICE_CQ_SINGLE_THREADED, verbs->thread_checks));
	attr->depth = ring.entries - 1;
	*result = &cq->public;
	return 0;
}

int hca_cq_destroy(struct sluice_cq *public)
{
	struct sluice_device *device = public->device;
	struct hca_verbs *verbs = hca_verbs_of(device);
	struct hca_cq *cq = hca_cq_of(public);
	int error = hca_release(verbs->core, HW_CMD_DESTROY_CQ, cq->number);

	if (error != 0)
		return error;
	hca_object_remove(verbs->core, &verbs->cqs, cq->number);
	class_drop_events(device, &public->events);
	if (public->attr.notifier != NULL) {
		/* This also waits for any thread that has just found the CQ by its number. */
		hca_vector_collect(device, public->attr.notifier->vector);
		class_cq_set_fired(public, false);
		verbs->vectors[public->attr.notifier->vector].cqs--;
	}
	free_cq(device, cq);
	return 0;
}

void hca_cq_lock(struct sluice_cq *cq, bool held)
{
	if (held)
		hca_lock_wait(&hca_cq_of(cq)->lock);
	else
		hca_lock_leave(&hca_cq_of(cq)->lock, 0);
}

int hca_cq_query_count(struct sluice_cq *cq, uint32_t *produced)
{
	uint8_t out[HW_SIZE(query_cq_out)];
	int error = hca_query_object(hca_core_of(cq->device), HW_CMD_QUERY_CQ,
				     hca_cq_of(cq)->number, out, sizeof(out));

	if (error == 0)
		*produced = (HW_GET(cqc, HW_AT(query_cq_out, out, cq_context), producer_counter) -
			     cq->growths) &
			    SLUICE_CQ_COUNT_MASK;
	return error;
}

/*
 * Moves a CQ that is held to another ring, and leaves the old one in *ring. Its entries from
 * `marked` on look unwritten, but polling has gone on since.
 *
 * The device ends the old ring with a CQE that takes an index of its own, so each entry that waits
 * goes to the new ring one index later, as in mlx5_cq_resize_copy_cqes() in rdma-core's cq.c.
 */
static int change_ring(struct hca_cq *cq, struct cq_ring *ring, uint32_t depth, uint32_t marked)
{
	struct sluice_device *device = cq->public.device;
	uint8_t in[HW_SIZE(modify_cq_in)] = { 0 };
	uint8_t *context = HW_AT(modify_cq_in, in, cq_context);
	uint32_t waiting = count_waiting(cq), first = cq->consumed + 1;
	uint32_t stale = RTE_MIN(first - marked, ring->entries);
	const struct dma_buffer old = cq->memory.ring;

	if (cq->current != NULL)
		return FAIL(EBUSY, "the CQ is being polled: call sluice_cq_end() first");
	if (waiting > depth || waiting == hca_cq_entries(cq))
		return FAIL(EBUSY, "%u completions are waiting: poll them first", waiting);
	mark_unwritten(ring, first + ring->entries - stale, stale);
	HW_SET(cmd_in, in, op_mod, HW_MODIFY_CQ_RESIZE);
	HW_SET(cmd_in, in, object, cq->number);
	HW_SET(modify_cq_in, in, modify_field_select_resize_field_select, HW_RESIZE_CQ_ALL_FIELDS);
	HW_SET(cqc, context, log_cq_size, rte_log2_u32(ring->entries));
	HW_SET(cqc, context, cqe_sz, cq->stride > sizeof(struct hw_cqe));
	pthread_mutex_lock(&device->lock);
	/* Another thread may have made it grow further meanwhile. */
	bool is_overtaken = cq->public.grows && ring->entries <= hca_cq_entries(cq);
	int error = is_overtaken ? 0
				 : hca_create_queue(hca_core_of(device), HW_CMD_MODIFY_CQ, in,
						    sizeof(in), &ring->memory, NULL);

	if (error == 0 && !is_overtaken) {
		cq->public.attr.depth = ring->entries - 1;
		cq->public.growths += cq->public.grows;
	}
	pthread_mutex_unlock(&device->lock);
	if (error != 0 || is_overtaken)
		return error;
	size_t before = cq->stride - sizeof(struct hw_cqe);
	uint32_t index = cq->consumed;
	struct cq_cursor at = cq->next;

	/* A faulty device may write no such end, and go on round the ring. */
	for (uint32_t left = hca_cq_entries(cq);
	     left-- > 0 && is_written(at) && opcode_of(at.entry) != HW_CQE_RESIZE;
	     cursor_advance(cq, &at)) {
		struct cq_cursor to = cursor_at(ring, ++index);

		memcpy(RTE_PTR_SUB(to.entry, before), RTE_PTR_SUB(at.entry, before), cq->stride);
		to.entry->opcode_owner = (at.entry->opcode_owner & ~HW_CQE_OWNER) | to.owner;
	}
	cq->consumed++;
	use_ring(cq, ring);
	update_consumer_index(cq);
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
		hca_lock_wait(&cq->lock);
		return true;
	}
	if (!hca_lock_wait_for(&cq->lock, GROWTH_PATIENCE_MS))
		return false;
	return cq->current == NULL || hca_lock_leave(&cq->lock, false);
}

/* Pollers are kept out only for the change, and not while a ring is made or freed. */
int hca_cq_resize(struct sluice_cq *public, uint32_t depth)
{
	struct sluice_device *device = public->device;
	struct hca_cq *cq = hca_cq_of(public);
	struct cq_ring ring = { .entries = rte_align32pow2(depth + 1), .stride = cq->stride };

	if (!HCA_CAP(hca_core_of(device), cq_resize))
		return FAIL(EOPNOTSUPP, "%s cannot resize a CQ: make another", device->attr.name);
	if (!hold(cq))
		return -EAGAIN;
	uint32_t marked = cq->consumed + 1;

	hca_cq_lock(public, false);
	pthread_mutex_lock(&device->lock);
	int error = create_ring(device, &ring, marked);

	pthread_mutex_unlock(&device->lock);
	if (error != 0)
		return error;
	error = hold(cq) ? hca_lock_leave(&cq->lock, change_ring(cq, &ring, depth, marked))
			 : -EAGAIN;
	pthread_mutex_lock(&device->lock);
	free_ring(device, &ring.memory);
	pthread_mutex_unlock(&device->lock);
	return error;
}
