/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and destroying CQs. */
#include <rte_bitops.h>

#include "queue.h"

static void free_cq(struct hca *hca, struct hca_cq *cq)
{
	hca_dma_free(&hca->dma, &cq->ring_memory);
	hca_dma_free(&hca->dma, &cq->record_memory);
	free(cq);
}

static int allocate_ring(struct hca *hca, struct hca_cq *cq, uint32_t entries)
{
	int error = hca_dma_alloc(&hca->dma, entries * cq->stride, &cq->ring_memory);

	if (error == 0)
		error = hca_dma_alloc(&hca->dma, sizeof(struct hw_cq_record), &cq->record_memory);
	if (error != 0)
		return error;
	cq->first = RTE_PTR_ADD(cq->ring_memory.address, cq->stride - sizeof(struct hw_cqe));
	cq->end = RTE_PTR_ADD(cq->first, entries * cq->stride);
	cq->next.entry = cq->first;
	cq->record = cq->record_memory.address;
	/* As if from an odd pass, so that the owner bit alone tells poll what is new. */
	for (uint32_t i = 0; i < entries; i++)
		hca_cq_entry(cq, i)->opcode_owner =
			HW_CQE_INVALID << HW_CQE_OPCODE_SHIFT | HW_CQE_OWNER;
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

	/* A CQ has at most one entry in the event queue, which therefore cannot overrun. */
	if (vector != NULL && vector->cqs + 1 >= vector->queue.entries)
		return FAIL(ENOSPC,
			    "the notifier's vector has %u CQs, and is full: use another notifier",
			    vector->cqs);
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
