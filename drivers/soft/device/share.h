/* SPDX-License-Identifier: BSD-3-Clause */
/* A share: some of the device's queues, with a link, timers and a turn-taking list of their own. */
#ifndef SLUICE_SOFT_SHARE_H
#define SLUICE_SOFT_SHARE_H

#include "counters.h"
#include "device/bells.h"
#include "device/gate.h"
#include "device/table.h"
#include "device/timer.h"
#include "ethernet/routes.h"
#include "link/link.h"
#include "roce/early.h"

/* Something that sends frames when it gets its turn. */
struct soft_sender {
	TAILQ_ENTRY(soft_sender) in_line;
	/* Builds frames while the link has room. True if it wants another turn. */
	bool (*send)(struct soft_sender *sender);
	uint64_t destination; /* on a local link: its peer's MAC, that of its last turn, or 0 */
	bool is_connected;    /* it has no other peer to send to */
	bool waiting;
	bool is_held_back; /* it waits in held_back, and not in line */
};

/* What a send doorbell names: the start of every object in SOFT_QUEUES. */
struct soft_queue {
	struct soft_object object;
	struct soft_share *share;
	struct soft_sender sender;
};

struct soft_standby;

struct soft_share {
	struct gate gate;
	uint64_t now; /* TSC cycles, as of this round */
	struct soft_hca *hca;
	TAILQ_HEAD(, soft_sender) line;
	TAILQ_HEAD(, soft_sender) held_back; /* by a slow member of a local link */
	uint64_t rounds;
	uint32_t index;
	uint32_t key_epoch; /* odd while it uses guarded keys: see mkey_guard.h */
	uint64_t quiet_since;
	bool has_worked;   /* since the last attempt to sleep */
	uint8_t sleeper;   /* enum sleeper, in sleep.c */
	bool is_roused;    /* since the program's last sleep ended */
	bool port_is_read; /* the program has read its shared port since the standby ran timers */
	int standby_fd;
	struct soft_standby *standby;
	uint64_t standby_rounds;
	struct icrc_copy placing; /* see roce_place(), as for the next three */
	const struct soft_mkey *placing_region;
	struct soft_qp *placing_qp;
	bool is_placing_reply;
	struct link link;
	struct soft_counters counters;
	struct timer_wheel timers;
	struct early_pool early;
	struct ethernet_routes routes;
	struct bells bells;
};

struct soft_share *soft_share_create(struct soft_hca *hca);
void soft_share_destroy(struct soft_share *share);

/* For the standby. This grows whenever another thread runs the share, or tries to. */
uint64_t soft_share_polls(const struct soft_share *share);
bool soft_share_has_sleeper(const struct soft_share *share);
/*
 * Begins or prolongs the standby's sleep on link_sleep_fd(). The program's sleeper may take its
 * place at any time, and then writes to standby_fd. False if it has to stay awake.
 */
bool soft_share_standby_sleep(struct soft_share *share, uint64_t silence_ns, uint64_t *timeout_ns);
void soft_share_standby_get_up(struct soft_share *share);

static inline void soft_share_wake(struct soft_share *share, struct soft_sender *sender)
{
	if (!sender->waiting)
		TAILQ_INSERT_TAIL(&share->line, sender, in_line);
	sender->waiting = true;
}

/* For a sender with one short frame, such as an ACK, that should not wait behind bulk data. */
static inline void soft_share_wake_first(struct soft_share *share, struct soft_sender *sender)
{
	if (!sender->waiting) {
		TAILQ_INSERT_HEAD(&share->line, sender, in_line);
		sender->destination = 0;
	}
	sender->waiting = true;
}

static inline void soft_share_dismiss(struct soft_share *share, struct soft_sender *sender)
{
	if (unlikely(sender->is_held_back))
		TAILQ_REMOVE(&share->held_back, sender, in_line);
	else if (sender->waiting)
		TAILQ_REMOVE(&share->line, sender, in_line);
	sender->is_held_back = false;
	sender->waiting = false;
}

#endif
