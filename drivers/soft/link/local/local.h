/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One share's end of a local link. The first frame for a member makes a channel to it: a ring, and
 * a socket that carries the ring's descriptor, wake-ups, and the news of either end's death. Only
 * the thread inside the share maps or unmaps a ring, so none goes from under a poller.
 */
#ifndef SLUICE_SOFT_LOCAL_H
#define SLUICE_SOFT_LOCAL_H

#include <sys/queue.h>

#include <rte_mbuf.h>

#include "local_member.h"
#include "local_ring.h"
#include "share.h"
#include "soft_link.h"

/* A frame that has found no room in its ring yet. */
struct local_overflow {
	STAILQ_ENTRY(local_overflow) in_list;
	uint32_t length;
	uint8_t frame[];
};

/* Times are in TSC cycles. */
struct local_channel {
	TAILQ_ENTRY(local_channel) in_list;
	struct local_ring *ring; /* inbound: NULL until the greeting has come */
	uint32_t ring_bytes;
	uint32_t position; /* ours */
	int socket;        /* inbound: -1 once the writer has gone */
	bool is_outbound;
	/* For inbound ones. */
	uint32_t answered;       /* as the ring has it */
	uint32_t drain_position; /* what had been written at the end's drain_began */
	uint64_t read_at;
	/* For outbound ones. */
	bool is_congested;
	bool holds_datagrams;    /* it is congested, and its reader is moving */
	uint32_t read;           /* as of the last look */
	uint32_t overflow_bytes; /* that they will take in the ring */
	STAILQ_HEAD(, local_overflow) overflow;
	uint64_t mac;
	uint64_t moved_at; /* when the reader was last seen to read, or to have nothing to read */
	uint64_t next_look;
	uint64_t next_knock;
	/* The latest nudge, for local_silence.c. */
	uint32_t nudge_end;
	uint64_t nudged_at;
	uint64_t nudge_answered_at; /* or 0 */
	uint64_t heard_until; /* the member has run since then, and we have read what it sent */
};

TAILQ_HEAD(local_channels, local_channel);

struct local_end {
	struct link_end base; /* which counts the congested channels */
	uint8_t *doorbell;
	struct local_channels inbound;
	struct local_channels outbound;
	bool wants_wake_ups;
	bool must_fence; /* a sleeper's membarrier() does not reach this process */
	bool knows_all_members;
	uint64_t attend_at; /* when the sockets need a look with no doorbell rung, or UINT64_MAX */
	uint64_t drain_began;
	uint64_t drained_until; /* all that members wrote before then has been read */
	uint64_t cycles_per_ms;
	const struct local_member *member;
	unsigned int spare_count;
	struct rte_mbuf *spares[BURST_FRAMES];
};

extern const struct link_ops local_link_ops;

/* Of those operations, these four are in files of their own. Sending takes every frame. */
unsigned int local_send(struct link_end *end, struct rte_mbuf **frames, unsigned int count,
			uint64_t now);
unsigned int local_receive(struct link_end *end, struct rte_mbuf **frames, uint64_t now);
/*
 * Whether a sender should wait before it sends there. One that is connected to the member waits for
 * as long as that lives. Any other has other members to serve, and waits only while it reads.
 */
bool local_must_wait(const struct link_end *end, uint64_t destination, bool is_connected);
enum silence local_judge_silence(struct link_end *end, uint64_t mac, uint64_t since, uint64_t now);

static inline struct rte_ether_addr local_address_of(uint64_t destination)
{
	rte_le64_t bytes = rte_cpu_to_le_64(destination);
	struct rte_ether_addr address;

	memcpy(&address, &bytes, sizeof(address));
	return address;
}

/* Adding takes over the socket, and can give NULL. */
struct local_channel *local_add_channel(struct local_end *end, int socket, bool is_outbound);
void local_remove_channel(struct local_end *end, struct local_channel *channel);
/* Takes new channels and removes dead ones. */
void local_attend(struct local_end *end, uint64_t now);
void local_cancel_wake_ups(struct local_end *end);
/* Returns when to look again, even if no reader moves. */
uint64_t local_review_congested(struct local_end *end, uint64_t now);
struct local_channel *local_find_outbound(const struct local_end *end, uint64_t mac);
/* NULL, with errno, if there can be no channel to that MAC now. */
struct local_channel *local_dial_outbound(struct local_end *end, uint64_t mac);
void local_nudge(struct local_end *end, struct local_channel *channel, uint64_t now);
/* Has the channel removed if its reader is dead. It asks the kernel only now and then. */
void local_check_reader(struct local_end *end, struct local_channel *channel, uint64_t now);
/* Logs why a channel could not be made, unless it is only that the member has gone. */
void local_report(int error);
void local_wake(const struct local_channel *channel, uint8_t *sleeps);

/* Moves a position that the other end may be asleep waiting for. */
static inline void local_publish(const struct local_end *end, const struct local_channel *channel,
				 uint32_t *position, uint8_t *sleeps)
{
	/* Pairs with the acquire by which the other end reads it. */
	__atomic_store_n(position, channel->position, __ATOMIC_RELEASE);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (unlikely(end->must_fence))
		rte_mb();
	if (unlikely(__atomic_load_n(sleeps, __ATOMIC_RELAXED)))
		local_wake(channel, sleeps);
}

#endif
