/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * chain_lat: a client sends to a relay, which passes the message back on another QP.
 *
 * The relay's HCA runs on a service core, as a card runs beside the CPU, and the client runs on
 * that core too. The relay's application has the main core to itself. Between the cases only two
 * things change: who forwards, and whether the application computes between its polls.
 */
#ifndef BENCH_CHAIN_H
#define BENCH_CHAIN_H

#include "device.h"
#include "histogram.h"

/* Messages that the relay can take before its application must look again. */
#define CHAIN_SLOTS 64
#define CHAIN_SLICE_SECONDS 1e-3

enum chain_leg { TO_RELAY, FROM_RELAY, CHAIN_LEGS };

struct chain_end {
	struct device device;
	struct region region;
	struct sluice_cq *cq;
	struct sluice_qp *qps[CHAIN_LEGS];
	uint32_t size;
	bool hurries; /* the client makes no pause between messages */
};

struct chain_relay {
	struct chain_end end;
	struct sluice_group *group; /* NULL if the application forwards */
};

/* What the client has done. It is the client's own from chain_client_go() until it is done. */
struct chain_trips {
	struct histogram ticks;
	const char *failure;
};

static inline struct sluice_sge chain_slot(const struct chain_end *end, uint64_t slot)
{
	return (struct sluice_sge){ end->region.bytes + slot * end->size, end->size,
				    sluice_mr_lkey(end->region.mr) };
}

/* chain_relay.c */
/* A CQ and two ordinary QPs. */
int chain_end_open(struct chain_end *end);
void chain_end_close(struct chain_end *end);
int chain_relay_open(struct chain_relay *relay, bool offloaded);
/* Once it is connected. */
int chain_relay_start(struct chain_relay *relay);
/* All that the application does for the relay between two slices. */
int chain_relay_tend(struct chain_relay *relay);
void chain_relay_close(struct chain_relay *relay);

/* chain_client.c */
int chain_client_start(void);
/* Makes this many round trips, unless it is halted first. */
void chain_client_go(struct chain_end *end, uint64_t count, struct chain_trips *trips);
bool chain_client_is_done(void);
uint64_t chain_client_trips_left(void);
/* Asks it to end after this trip, or without waiting for that. */
void chain_client_halt(bool at_once);
void chain_client_stop(void);

#endif
