/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What every layer needs of the share that it runs in: the time, timers, counters, a line of
 * senders and a burst for them to fill. One thread at a time is inside a share. The engine does the
 * rest.
 */
#ifndef SLUICE_SOFT_SHARE_H
#define SLUICE_SOFT_SHARE_H

#include <sys/queue.h>

#include <rte_ring.h>

#include "alarm.h"
#include "burst.h"
#include "counters.h"
#include "priority.h"
#include "timer.h"

#define SOFT_INBOX_FRAMES 1024

/* Something that sends frames when it gets its turn. */
struct soft_sender {
	TAILQ_ENTRY(soft_sender) in_line;
	/* Builds frames while the burst has room. True if it wants another turn. */
	bool (*send)(struct soft_sender *sender);
	uint64_t destination; /* its peer's MAC, that of its last turn, or 0 */
	bool is_connected;    /* it has no other peer to send to */
	bool waiting;
	bool is_held_back; /* it waits in held_back or in sorted, and not in line */
	/* The rest is for the engine's arbiter. */
	uint8_t sorted_into;      /* 1 + its index in sorted, or 0 */
	bool uses_port;           /* its frames do not loop back */
	struct frame_marks marks; /* of its path if it is connected, or else of its last frame */
};

TAILQ_HEAD(soft_senders, soft_sender);

/* One for each priority, and a last for the senders that no pause frame stops. */
#define SOFT_SORTED_LINES (HW_PRIORITIES + 1)

struct soft_share {
	uint64_t now; /* TSC cycles, as of this round */
	uint64_t hz;
	struct soft_senders line;
	struct soft_senders held_back; /* by a destination that is slow */
	struct rte_ether_addr mac;     /* these two are the port's */
	uint16_t mtu;
	uint32_t index;
	struct rte_mempool *pool;
	struct rte_ring *inbox; /* frames that loop back, or that another share received */
	struct burst burst;
	struct soft_counters counters;
	struct timer_wheel timers;
	struct soft_senders sorted[SOFT_SORTED_LINES]; /* empty unless the arbiter is on */
	struct alarm alarm __rte_cache_aligned;        /* other threads use it */
};

/* The share must be zeroed. Release it after a failure too. */
int soft_share_init(struct soft_share *share, uint32_t index, struct rte_mempool *pool,
		    int numa_node);
void soft_share_release(struct soft_share *share);

/* A ring of frames that any thread writes and one share reads. Freeing takes NULL. */
int soft_inbox_create(int numa_node, struct rte_ring **inbox);
void soft_inbox_free(struct rte_ring *inbox);

/* For its reader. DPDK's own count takes the writers' index by a load that is not atomic. */
static inline uint32_t soft_inbox_count(const struct rte_ring *ring)
{
	return __atomic_load_n(&ring->prod.tail, __ATOMIC_RELAXED) - ring->cons.tail;
}

/* Puts a frame in a share's inbox, or drops it if that share is too far behind. */
void soft_share_pass(struct soft_share *from, struct soft_share *to, struct rte_mbuf *frame);
/* A copy to pass. NULL, and it counts as dropped, if there is no mbuf. */
struct rte_mbuf *soft_share_copy(struct soft_share *share, const struct rte_mbuf *frame);

static inline uint64_t soft_share_cycles(const struct soft_share *share, uint64_t microseconds)
{
	return share->hz * microseconds / 1000000;
}

static inline void soft_share_start_timer(struct soft_share *share, struct timer *timer,
					  uint64_t microseconds)
{
	timer_start(&share->timers, timer, share->now + soft_share_cycles(share, microseconds));
}

/* A MAC as a number. It reads two bytes past the address. */
static inline uint64_t soft_destination_at(const void *header)
{
	rte_le64_t bytes;

	memcpy(&bytes, header, sizeof(bytes));
	return rte_le_to_cpu_64(bytes) & ((UINT64_C(1) << 48) - 1);
}

static inline uint64_t soft_destination_of(const struct rte_mbuf *frame)
{
	return soft_destination_at(rte_pktmbuf_mtod(frame, const void *));
}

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
	if (unlikely(sender->is_held_back)) {
		struct soft_senders *apart = sender->sorted_into != 0
						     ? &share->sorted[sender->sorted_into - 1]
						     : &share->held_back;

		TAILQ_REMOVE(apart, sender, in_line);
		sender->sorted_into = 0;
	} else if (sender->waiting) {
		TAILQ_REMOVE(&share->line, sender, in_line);
	}
	sender->is_held_back = false;
	sender->waiting = false;
}

#endif
