/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Pause frames (IEEE 802.3 annex 31B) and priority flow control (802.1Qbb, annex 31D). A share
 * notes the pauses that it reads for all shares to obey, and asks for one while it is behind.
 */
#ifndef SLUICE_SOFT_PAUSE_H
#define SLUICE_SOFT_PAUSE_H

#include "link_queue.h"

struct pause_direction {
	bool is_global;
	uint8_t pfc; /* a bit for each priority; 0 if it is global */
};

struct pause_port {
	/* Commands set these while every share is stopped. */
	struct priority_map map;
	struct pause_direction obeys;
	struct pause_direction asks;
	/* These are atomic. */
	uint32_t mbps;   /* pauses are measured in bit times */
	uint32_t askers; /* shares that want the peer to stay paused */
	uint64_t paused_until[HW_PRIORITIES];
};

struct pause_share {
	struct pause_port *port;
	struct link_queue *link;
	uint32_t full_bursts; /* in a row, with lossless frames in them */
	bool is_asking;
	struct pause_direction told; /* the pause that its last frame asked for */
	uint64_t repeat_at;
};

static inline uint8_t pause_priorities(struct pause_direction direction)
{
	return direction.is_global ? HW_ALL_PRIORITIES : direction.pfc;
}

/* The priorities that may not send now. */
uint8_t pause_in_force(const struct pause_port *port, uint64_t now);
/* As link_receive(). It keeps the pause frames to itself, and sends those that are due. */
unsigned int pause_receive(struct pause_share *pause, struct rte_mbuf *frames[LINK_MAX_RECEIVED]);

/* While this is true it has frames to send soon, and must not sleep for long. */
static inline bool pause_is_busy(const struct pause_share *pause)
{
	return pause->is_asking || pause_priorities(pause->told) != 0;
}

#endif
