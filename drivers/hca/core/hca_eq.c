/* SPDX-License-Identifier: BSD-3-Clause */
#include "hca_eq.h"

#include <sys/eventfd.h>

#include <rte_cycles.h>

#include "hca_command.h"
#include "hca_health.h"
#include "hca_pages.h"
#include "hw_barrier.h"

#define LOG_ENTRIES 13u
#define CONSUMER_INDEX_MASK 0xffffffu
#define ASYNC_VECTOR 0
/* A program that calls sluice_event_poll() more often than this spares its polls the work. */
#define CHECKS_PER_SECOND 4
#define EVENT(name) (UINT64_C(1) << HW_EVENT_##name)
#define WANTED_EVENTS \
	(EVENT(ESTABLISHED) | EVENT(CQ_ERROR) | EVENT(QP_FATAL) | EVENT(PORT_CHANGE) | \
	 EVENT(PAGE_REQUEST) | EVENT(QP_INVALID_REQUEST) | EVENT(QP_ACCESS_ERROR) | \
	 EVENT(SRQ_LIMIT) | EVENT(LAST_WQE_REACHED))
#define DC_EVENTS (EVENT(DCT_DRAINED) | EVENT(DCT_KEY_VIOLATION))

/* As create_map_eq() in Linux's core/eq.c. */
int hca_eq_create(struct hca_core *core, struct hca_eq *queue, uint16_t vector, uint64_t events)
{
	uint8_t in[HW_SIZE(create_eq_in)] = { 0 };
	uint8_t *context = HW_AT(create_eq_in, in, eq_context_entry);
	uint32_t log_entries = RTE_MIN(LOG_ENTRIES, HCA_CAP(core, log_max_eq_sz));

	*queue = (struct hca_eq){ .vector = vector, .interrupt_fd = -1 };
	int error = hca_dma_alloc(&core->dma, sizeof(struct hw_eqe) << log_entries, &queue->ring);

	if (error != 0)
		return error;
	for (uint32_t i = 0; i < 1u << log_entries; i++)
		((struct hw_eqe *)queue->ring.address)[i].owner = 1;
	HW_SET(eqc, context, log_eq_size, log_entries);
	HW_SET(eqc, context, uar_page, core->shares[0].uar_number);
	HW_SET(eqc, context, intr, vector);
	hw_store_be64(HW_AT(create_eq_in, in, event_bitmask), events);
	error = hca_create_queue(core, HW_CMD_CREATE_EQ, in, sizeof(in), &queue->ring,
				 &queue->number);
	if (error != 0) {
		hca_dma_free(&core->dma, &queue->ring);
		return error;
	}
	queue->number &= UINT8_MAX;
	queue->entries = 1u << log_entries;
	return 0;
}

int hca_eq_destroy(struct hca_core *core, struct hca_eq *queue)
{
	uint32_t entries = queue->entries;

	queue->entries = 0;
	int error = hca_release(core, HW_CMD_DESTROY_EQ, queue->number);

	if (error == 0)
		hca_dma_free(&core->dma, &queue->ring);
	else
		queue->entries = entries;
	return error;
}

bool hca_eq_take(struct hca_eq *queue, struct hw_eqe *eqe)
{
	const struct hw_eqe *ring = queue->ring.address;
	const struct hw_eqe *next = &ring[queue->consumed % queue->entries];

	if ((hw_observe8(&next->owner) & 1) != queue->consumed / queue->entries % 2)
		return false;
	*eqe = *next;
	queue->consumed++;
	return true;
}

/* As eq_update_ci() in Linux's core/lib/eq.h. */
void hca_eq_update_consumer(struct hca_core *core, const struct hca_eq *queue, bool arm)
{
	rte_io_mb();
	hca_write(core,
		  core->shares[0].uar_number * HW_PAGE_SIZE +
			  (arm ? HW_UAR_EQ_ARM : HW_UAR_EQ_CONSUMED),
		  queue->number << 24 | (queue->consumed & CONSUMER_INDEX_MASK));
}

int hca_eq_listen(struct hca_core *core, struct hca_eq *queue)
{
	int fd = core->bus->ops->interrupt_fd(core->bus, queue->vector);

	if (fd >= 0) {
		queue->interrupt_fd = fd;
		hca_eq_update_consumer(core, queue, true);
	}
	return fd;
}

bool hca_eq_clear_interrupt(const struct hca_eq *queue)
{
	eventfd_t count;

	return queue->interrupt_fd >= 0 && eventfd_read(queue->interrupt_fd, &count) == 0;
}

static void put_off_check(struct hca_core *core)
{
	__atomic_store_n(&core->events_overdue_at,
			 rte_rdtsc() + rte_get_tsc_hz() / CHECKS_PER_SECOND, __ATOMIC_RELAXED);
}

int hca_events_start(struct hca_core *core)
{
	put_off_check(core);
	return hca_eq_create(core, &core->events, ASYNC_VECTOR,
			     WANTED_EVENTS | (HCA_CAP(core, dct) ? DC_EVENTS : 0));
}

void hca_events_stop(struct hca_core *core)
{
	hca_eq_destroy(core, &core->events);
}

void hca_events_poll(struct hca_core *core)
{
	struct hca_eq *queue = &core->events;
	struct hw_eqe eqe;

	/* At most one pass, so that a storm of events cannot hold off a deadline. */
	for (uint32_t i = 0; i < queue->entries && !core->failed && hca_eq_take(queue, &eqe); i++) {
		hca_eq_update_consumer(core, queue, false);
		if (eqe.type == HW_EVENT_PAGE_REQUEST)
			hca_pages_serve(core, be16toh(eqe.pages.function),
					(int32_t)be32toh(eqe.pages.count));
		else
			core->on_event(core, &eqe);
	}
}

void hca_events_check(struct hca_core *core)
{
	put_off_check(core);
	hca_events_poll(core);
	hca_health_check(core);
}

void hca_events_collect(struct hca_core *core)
{
	bool interrupted = hca_eq_clear_interrupt(&core->events);

	hca_events_check(core);
	if (interrupted && !core->failed)
		hca_eq_update_consumer(core, &core->events, true);
}
