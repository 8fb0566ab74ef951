/* SPDX-License-Identifier: BSD-3-Clause */
/* Event queues. Any share may raise an event. */
#ifndef SLUICE_SOFT_EQ_H
#define SLUICE_SOFT_EQ_H

#include <sys/queue.h>

#include "hw_eqe.h"
#include "queues.h"

struct waiting_event;

struct soft_eq {
	struct soft_object object;
	struct soft_object *uar;
	struct soft_memory memory;
	uint64_t events;                      /* a bit for each enum hw_event that it takes */
	STAILQ_HEAD(, waiting_event) waiting; /* for room in the ring */
	uint32_t waiting_count;
	uint32_t produced;
	uint32_t consumed;
	uint16_t vector;
	uint8_t log_size;
	bool armed;
	bool ignores_overrun;
};

bool soft_event_is_wanted(const struct soft_queues *queues, enum hw_event type);
/* To each EQ that takes this type. */
void soft_event_raise(struct soft_queues *queues, const struct hw_eqe *event);
/* An event that says no more than which queue it is about. */
void soft_event_raise_for(struct soft_queues *queues, enum hw_event type, uint32_t number);
void soft_eq_drop_waiting(struct soft_eq *eq);
void soft_eq_write(struct soft_queues *queues, struct soft_eq *eq, const struct hw_eqe *event);
/* The shares may be running. */
void soft_eq_doorbell(struct soft_queues *queues, uint32_t uar, uint32_t value, bool arm);

#endif
