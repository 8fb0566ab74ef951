/* SPDX-License-Identifier: BSD-3-Clause */
/* Event queues as rings, and the one of them that carries asynchronous events. */
#ifndef SLUICE_HCA_EQ_H
#define SLUICE_HCA_EQ_H

#include "hca_core.h"

/* `events` has a bit for each enum hw_event. Completions go to the queue that their CQ names. */
int hca_eq_create(struct hca_core *core, struct hca_eq *queue, uint16_t vector, uint64_t events);
int hca_eq_destroy(struct hca_core *core, struct hca_eq *queue);
bool hca_eq_take(struct hca_eq *queue, struct hw_eqe *eqe);
/* Tells the device what has been taken. Armed, it interrupts once for anything beyond that. */
void hca_eq_update_consumer(struct hca_core *core, const struct hca_eq *queue, bool arm);
/* Arms it for the first time, and returns the descriptor of its interrupts. */
int hca_eq_listen(struct hca_core *core, struct hca_eq *queue);
/* True if there was one, and then the queue has to be armed again. */
bool hca_eq_clear_interrupt(const struct hca_eq *queue);

int hca_events_start(struct hca_core *core);
void hca_events_stop(struct hca_core *core);
/* Serves the firmware's requests for pages, and hands every other event to on_event(). */
void hca_events_poll(struct hca_core *core);
/* The same, and checks the device's health. It puts off events_overdue_at. */
void hca_events_check(struct hca_core *core);
/* The same again, for a caller that has listened for the interrupt. */
void hca_events_collect(struct hca_core *core);

#endif
