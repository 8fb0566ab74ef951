/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An engine runs one share. Each round it takes doorbells, sends, receives and runs timers, and so
 * joins the link below to the transports. round.c shows that order.
 */
#ifndef SLUICE_SOFT_ENGINE_H
#define SLUICE_SOFT_ENGINE_H

#include "arbiter.h"
#include "biased_lock.h"
#include "doorbell_set.h"
#include "ethernet.h"
#include "link_queue.h"
#include "roce.h"

struct soft_standby;

struct soft_engine {
	struct biased_lock lock;
	struct rcu_reader *reader; /* NULL if it has no siblings */
	uint64_t rounds;
	uint64_t quiet_since;
	bool is_arbitrated; /* a command turns the arbiter on, and a round turns it off */
	bool has_worked;    /* since the last attempt to sleep */
	uint8_t sleeper;    /* enum sleeper, in sleep.c */
	bool is_roused;     /* since the program's last sleep ended */
	bool port_is_read;  /* the program has read its shared port since the standby ran timers */
	int standby_fd;
	struct soft_standby *standby;
	uint64_t standby_rounds;
	struct link_queue link;
	struct soft_share share;
	struct roce_share roce;
	struct ethernet_share ethernet;
	struct arbiter arbiter;
	struct doorbell_set doorbells; /* that other threads have rung */
};

/* A device's. */
struct soft_engines {
	unsigned int count;
	struct soft_engine *each[SOFT_MAX_SHARES];
};

static inline struct soft_engine *engine_of(const struct soft_share *share)
{
	return (struct soft_engine *)((uintptr_t)share - offsetof(struct soft_engine, share));
}

/* Sends the frames that have been built, or those that the link refused before. */
static inline void engine_send(struct soft_engine *engine)
{
	roce_append_icrcs(&engine->roce);
	link_send(&engine->link);
}

/* For the standby. This grows whenever another thread runs the share, or tries to. */
uint64_t engine_polls(const struct soft_engine *engine);
bool engine_has_sleeper(const struct soft_engine *engine);
/*
 * Begins or prolongs the standby's sleep on its end's sleep_fd. The program's sleeper may take its
 * place at any time, and then writes to standby_fd. False if it has to stay awake.
 */
bool engine_standby_sleep(struct soft_engine *engine, uint64_t silence_ns, uint64_t *timeout_ns);
void engine_standby_get_up(struct soft_engine *engine);

/*
 * A program may see a message and end its QP, its device or itself while the ACK still waits for
 * its turn. The peer would then report the loss of a message that arrived.
 */

/* For a command that is about to halt the QP. */
void engine_send_last_ack(struct soft_qp *qp);
/* For a thread outside every share, though others may be running them. It does no DMA. */
void engine_send_last_acks(const struct soft_engines *engines);

/* As soft_standby_create(). */
int engine_create_standby(const struct soft_engines *engines, bool with_thread,
			  struct soft_standby **standby);

#endif
