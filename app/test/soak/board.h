/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The memory that the supervisor and the members share. Any member may die at any moment, so it
 * has no locks: a ticket is stored after the fields that it vouches for.
 */
#ifndef SLUICE_SOAK_BOARD_H
#define SLUICE_SOAK_BOARD_H

#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

#include <sluice.h>

#include "stock.h"

#define MEMBERS 4u
/* The first members are never killed, so it is their memory that is watched. */
#define SURVIVORS 2u
#define SHARES 2u
/* Each member is a client of every member, itself too, on each share. */
#define LANES (MEMBERS * SHARES)
#define DC_TARGETS 2u
#define PATIENCE_MS 120000

enum kind { KIND_RC, KIND_XRC, KIND_DC, KIND_UC, KIND_UD, KINDS };

/* A run fails unless each of these has happened. */
enum event {
	MESSAGES, /* one for each kind */
	REQUESTS = MESSAGES + KINDS,
	SUCCEEDED,
	FLUSHED,
	TIMED_OUT,
	REFUSED,
	DROPPED_WITH_QP,
	RECEIVES_FLUSHED,
	READS,
	ATOMICS,
	BYTES_CHECKED,
	QPS,
	CQS,
	SRQS,
	REGIONS,
	RESIZES,
	SESSIONS_DRAINED,
	SESSIONS_ABORTED,
	QPS_PULLED,
	REGIONS_PULLED,
	KILLS,
	FREEZES,
	OUTAGES,
	OUTLIVED_PEERS,
	OUTLIVED_OUTAGES,
	MET_RESTARTED,
	FRAMES_CUT,
	LINK_EVENTS,
	SLEEPS,
	FIRST_COUNTER, /* the rest are the device's counters */
	EVENTS = FIRST_COUNTER + 9,
};

extern const char *const event_names[EVENTS];

/* A client's request for a session. */
struct ask {
	_Atomic uint32_t ticket;
	uint32_t client_life;
	uint32_t server_life;
	uint32_t kind;
	uint32_t address_index;
	uint32_t mtu;
	struct sluice_endpoint endpoint;
	/* These two hold once `ended` has the ticket. */
	_Atomic uint32_t fewest_messages;
	_Atomic uint32_t most_messages;
	_Atomic uint32_t ended;
};

struct offer {
	_Atomic uint32_t ticket;
	struct sluice_endpoint endpoints[DC_TARGETS];
	uint64_t address;
	uint32_t rkey;
	uint32_t srq;
	_Atomic uint32_t next_message; /* which paces an unreliable client */
	_Atomic uint32_t pulled;       /* the ticket, before its QP or region is taken away */
	_Atomic uint32_t closed;       /* the ticket, once all is counted */
};

struct lane {
	struct ask ask;
	struct offer offer;
};

/* The resources of stock.h, and then the device's objects. */
#define DEVICE_OBJECTS STOCK_ALL
#define HOLDINGS (STOCK_ALL + 1)

struct seat {
	_Atomic uint32_t life; /* a ticket for each start, or 0 while it is away */
	_Atomic bool is_unplugged;
	_Atomic bool was_killed;
	_Atomic uint64_t seen_ms;
	_Atomic uint64_t troubled_ms; /* when it was last unplugged, or kept from running */
	_Atomic uint32_t lanes_used;  /* a bit for each that has carried a request */
	_Atomic uint32_t rested;      /* the rest that `holdings` is from */
	size_t holdings[HOLDINGS];
	_Atomic uint64_t events[EVENTS];
	struct lane lanes[LANES]; /* on which it is the client */
};

struct board {
	uint32_t seed;
	char folder[64];
	_Atomic uint32_t last_ticket;
	/* While this is not 0 sessions end, survivors take stock, and the others leave. */
	_Atomic uint32_t rest;
	_Atomic bool are_alone; /* the survivors */
	_Atomic bool is_over;
	struct seat seats[MEMBERS];
};

extern struct board *board;

static inline uint64_t clock_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* member.c: a process's whole life. Returns its exit status. */
int member_main(unsigned int index);
/* supervisor.c */
bool supervise(uint32_t seconds);

/* verdict.c. The first rest ends the warm-up: what comes later is compared with it. */
void verdict_note_rest(uint64_t elapsed_ms);
/* The name of an event that has not happened since the first rest, or NULL. */
const char *verdict_missing_event(void);
/* Prints the totals. */
bool verdict_give(uint32_t seconds);

#endif
