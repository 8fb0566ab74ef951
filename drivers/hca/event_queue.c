/* SPDX-License-Identifier: BSD-3-Clause */
/* Event queues as rings. events.c and notify.c give their entries meaning. */
#include <sys/eventfd.h>

#include "hca.h"
#include "hw_barrier.h"
#include "hw_eqe.h"

#define LOG_ENTRIES 13u

int hca_eq_create(struct hca *hca, struct hca_event_queue *queue, uint16_t vector, uint64_t events)
{
	uint8_t in[HW_SIZE(create_eq_in)] = { 0 };
	uint8_t *context = HW_AT(create_eq_in, in, eq_context_entry);
	uint32_t log_entries = RTE_MIN(LOG_ENTRIES, HCA_CAP(hca, log_max_eq_sz));

	*queue = (struct hca_event_queue){ .vector = vector, .interrupt_fd = -1 };
	int error = hca_dma_alloc(&hca->dma, sizeof(struct hw_eqe) << log_entries, &queue->ring);

	if (error != 0)
		return error;
	for (uint32_t i = 0; i < 1u << log_entries; i++)
		((struct hw_eqe *)queue->ring.address)[i].owner = 1;
	HW_SET(eqc, context, log_eq_size, log_entries);
	HW_SET(eqc, context, uar_page, hca->shares[0].uar_number);
	HW_SET(eqc, context, intr, vector);
	hw_store_be64(HW_AT(create_eq_in, in, event_bitmask), events);
	error = hca_create_queue(hca, HW_CMD_CREATE_EQ, in, sizeof(in), &queue->ring,
				 &queue->number);
	if (error != 0) {
		hca_dma_free(&hca->dma, &queue->ring);
		return error;
	}
	queue->number &= UINT8_MAX;
	queue->entries = 1u << log_entries;
	return 0;
}

int hca_eq_destroy(struct hca *hca, struct hca_event_queue *queue)
{
	uint32_t entries = queue->entries;

	queue->entries = 0;
	int error = hca_release(hca, HW_CMD_DESTROY_EQ, queue->number);

	if (error == 0)
		hca_dma_free(&hca->dma, &queue->ring);
	else
		queue->entries = entries;
	return error;
}

bool hca_eq_take(struct hca_event_queue *queue, struct hw_eqe *eqe)
{
	const struct hw_eqe *ring = queue->ring.address;
	const struct hw_eqe *next = &ring[queue->consumed % queue->entries];

	if ((hw_observe8(&next->owner) & 1) != queue->consumed / queue->entries % 2)
		return false;
	*eqe = *next;
	queue->consumed++;
	return true;
}

void hca_eq_give_back(struct hca *hca, const struct hca_event_queue *queue, bool arm)
{
	rte_io_mb();
	hca_write(hca,
		  hca->shares[0].uar_number * HW_PAGE_SIZE +
			  (arm ? HW_UAR_EQ_ARM : HW_UAR_EQ_CONSUMED),
		  queue->number << 24 | (queue->consumed & HCA_NUMBER_MASK));
}

int hca_eq_listen(struct hca *hca, struct hca_event_queue *queue)
{
	int fd = hca->bus->ops->interrupt_fd(hca->bus, queue->vector);

	if (fd >= 0) {
		queue->interrupt_fd = fd;
		hca_eq_give_back(hca, queue, true);
	}
	return fd;
}

bool hca_eq_clear_interrupt(const struct hca_event_queue *queue)
{
	eventfd_t count;

	return queue->interrupt_fd >= 0 && eventfd_read(queue->interrupt_fd, &count) == 0;
}
