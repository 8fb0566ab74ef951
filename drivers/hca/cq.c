/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and destroying CQs. */
#include <rte_bitops.h>

#include "ring.h"

static void free_cq(struct hca *hca, struct hca_cq *cq)
{
	hca_ring_free(hca, &cq->ring_memory);
	hca_dma_free(&hca->dma, &cq->record_memory);
	free(cq);
}

static int allocate_ring(struct hca *hca, struct hca_cq *cq, uint32_t entries)
{
	struct cq_ring ring = { .entries = entries, .stride = cq->stride };
	int error = hca_ring_create(hca, &ring, 0);

	cq->ring_memory = ring.memory;
	if (error == 0)
		error = hca_dma_alloc(&hca->dma, sizeof(struct hw_cq_record), &cq->record_memory);
	if (error != 0)
		return error;
	cq->first = RTE_PTR_ADD(cq->ring_memory.address, cq->stride - sizeof(struct hw_cqe));
	cq->end = RTE_PTR_ADD(cq->first, entries * cq->stride);
	cq->next.entry = cq->first;
	cq->record = cq->record_memory.address;
	return 0;
}

static struct hca_vector *vector_of(struct hca *hca, const struct sluice_cq_attr *attr)
{
	return attr->notifier != NULL ? &hca->vectors[attr->notifier->vector] : NULL;
}

static int create_on_device(struct hca *hca, struct hca_cq *cq, const struct sluice_cq_attr *attr)
{
	const struct hca_vector *vector = vector_of(hca, attr);
	uint8_t in[HW_SIZE(create_cq_in)] = { 0 };
	uint8_t *context = HW_AT(create_cq_in, in, cq_context);

	/*
	 * A CQ has at most one entry in the event queue, which therefore cannot overrun. The
	 * software HCA keeps back what does not fit.
	 */
	if (vector != NULL && vector->cqs + 1 >= vector->queue.entries &&
	    (hca->public.attr.capabilities & SLUICE_CAP_SOFTWARE) == 0)
		return FAIL(ENOSPC,
			    "the notifier's vector has %u CQs, and is full: use another notifier",
			    vector->cqs);
	HW_SET(cqc, context, log_cq_size, rte_log2_u32(hca_cq_entries(cq)));
	HW_SET(cqc, context, cqe_sz, cq->stride > sizeof(struct hw_cqe));
	HW_SET(cqc, context, oi, (attr->flags & SLUICE_CQ_IGNORE_OVERRUN) != 0);
	HW_SET(cqc, context, uar_page, hca->shares[attr->share].uar_number);
	HW_SET(cqc, context, c_eqn_or_apu_element,
	       vector != NULL ? vector->queue.number : hca->events.number);
	HW_SET(cqc, context, dbr_addr, cq->record_memory.iova);
	int error = hca_create_queue(hca, HW_CMD_CREATE_CQ, in, sizeof(in), &cq->ring_memory,
				     &cq->number);

	if (error != 0)
		return error;
	error = hca_table_add(&hca->cqs, cq->number, cq);
	if (error != 0)
		hca_release(hca, HW_CMD_DESTROY_CQ, cq->number);
	return error;
}

int hca_cq_create(struct sluice_device *device, struct sluice_cq_attr *attr,
		  struct sluice_cq **result)
{
	struct hca *hca = hca_of(device);
	const struct hca_share *share = &hca->shares[attr->share];
	struct hca_vector *vector = vector_of(hca, attr);

	/* Linux and rdma-core leave one entry spare too. */
	uint32_t entries = rte_align32pow2(attr->depth + 1);
	struct hca_cq *cq = hca_alloc_lines(sizeof(*cq));

	if (cq == NULL)
		return FAIL(ENOMEM, "no memory for a CQ");
	cq->stride = sizeof(struct hw_cqe) << ((attr->flags & SLUICE_CQ_WIDE) != 0);
	int error = allocate_ring(hca, cq, entries);

	if (error == 0)
		error = create_on_device(hca, cq, attr);
	if (error != 0) {
		free_cq(hca, cq);
		return error;
	}
	if (vector != NULL)
		vector->cqs++;
	cq->uar = share->uar;
	cq->qps = &hca->qps;
	cq->public.device = device;
	hca_poll_init(cq,
		      hca_guard_kind(attr->flags & SLUICE_CQ_SINGLE_THREADED, hca->thread_checks));
	attr->depth = entries - 1;
	*result = &cq->public;
	return 0;
}

int hca_cq_destroy(struct sluice_cq *public)
{
	struct hca *hca = hca_of(public->device);
	struct hca_cq *cq = hca_cq_of(public);
	int error = hca_release(hca, HW_CMD_DESTROY_CQ, cq->number);

	if (error != 0)
		return error;
	/* Or an event of this CQ's could be taken for one of the next with its number. */
	hca_events_poll(hca);
	class_drop_events(&hca->public, &public->events);
	if (public->attr.notifier != NULL) {
		hca_vector_collect(public->device, public->attr.notifier->vector);
		class_cq_set_fired(public, false);
		vector_of(hca, &public->attr)->cqs--;
	}
	hca_table_remove(&hca->cqs, cq->number);
	free_cq(hca, cq);
	return 0;
}

void hca_cq_hold(struct sluice_cq *cq, bool held)
{
	if (held)
		hca_guard_wait(&hca_cq_of(cq)->guard);
	else
		hca_guard_leave(&hca_cq_of(cq)->guard, 0);
}
