/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The arbiter chooses whose turn it is while the port has pause, PFC or ETS on. It sorts the
 * share's line by priority, passes over the paused ones, and serves the rest by their classes.
 *
 * A UD, DC or Ethernet sender may give each frame another priority, which shows only when the frame
 * is built. Such a frame is parked while its priority is paused.
 */
#ifndef SLUICE_SOFT_ARBITER_H
#define SLUICE_SOFT_ARBITER_H

#include "pause.h"

#define ARBITER_PARKED_FRAMES (4 * BURST_FRAMES)

/* Commands set it while every share is stopped. */
struct arbiter_port {
	struct pause_port pause;
	uint8_t class_of[HW_PRIORITIES];
	uint8_t groups[HW_CLASSES];
	uint8_t percentages[HW_CLASSES];
	bool is_needed;
};

struct arbiter {
	const struct arbiter_port *port;
	struct soft_share *share;
	struct pause_share pause;
	uint8_t paused; /* as of this burst */
	/* Start-time fair queueing within a group: time is in bytes, divided by percentages. */
	uint64_t group_times[HW_TOP_GROUP + 1];
	uint64_t class_times[HW_CLASSES];
	/* The priorities of one class take turns. */
	uint64_t turns;
	uint64_t last_turns[SOFT_SORTED_LINES];
	unsigned int chosen; /* the class that has the turn */
	unsigned int parked_count;
	struct rte_mbuf *parked[ARBITER_PARKED_FRAMES];
};

void arbiter_init(struct arbiter *arbiter, struct arbiter_port *port, struct link_queue *link);
void arbiter_release(struct arbiter *arbiter);
/* Puts the sorted senders back in line, for settings that have changed. */
void arbiter_unsort(struct arbiter *arbiter);

/* A burst takes these in order. The first is false if nothing may be sent now. */
bool arbiter_sort(struct arbiter *arbiter);
void arbiter_unpark(struct arbiter *arbiter);
/* Takes the next sender out of its line, or gives NULL. */
struct soft_sender *arbiter_choose(struct arbiter *arbiter);
/* After its turn, in which it has built the burst's frames from `first` on. */
void arbiter_charge(struct arbiter *arbiter, struct soft_sender *sender, unsigned int first);
/* The frames must be complete. */
void arbiter_park(struct arbiter *arbiter);

/* Whether something that waits may be sent now. */
bool arbiter_has_work(const struct arbiter *arbiter, uint64_t now);
/* Whether anything waits at all. No wake-up comes when a pause ends. */
bool arbiter_is_busy(const struct arbiter *arbiter);

#endif
