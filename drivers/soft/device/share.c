/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/share.h"

#include <sys/mman.h>

#include <numa.h>
#include <rte_cycles.h>

#include "device/device.h"
#include "device/mkey_guard.h"
#include "lazy_pages.h"
#include "roce/receive.h"

/* Bounds a round in which senders have work but build no frames. */
#define TURNS_PER_ROUND (4 * LINK_BURST)
/*
 * Turning from sending to receiving, or back, costs a few cache misses on the link's rings. So a
 * round takes several bursts each way while they are full of RoCE frames this short.
 */
#define BURSTS_PER_ROUND 4
#define SHORT_FRAME_BYTES 256

struct soft_share *soft_share_create(struct soft_hca *hca)
{
	/* Most of the bells are never touched, and so never take memory. */
	struct soft_share *share = lazy_pages_map(sizeof(*share));

	if (share == NULL)
		return NULL;
	if (hca->port.numa_node >= 0 && numa_available() == 0)
		numa_tonode_memory(share, sizeof(*share), hca->port.numa_node);
	gate_init(&share->gate);
	share->now = share->quiet_since = rte_rdtsc();
	share->hca = hca;
	share->index = hca->share_count;
	TAILQ_INIT(&share->line);
	TAILQ_INIT(&share->held_back);
	timer_wheel_init(&share->timers, share->now);
	return share;
}

void soft_share_destroy(struct soft_share *share)
{
	if (share == NULL)
		return;
	link_release(&share->link);
	munmap(share, sizeof(*share));
}

/* A bell keeps the low bits of a number, in which no two queues are alike. */
static void answer_bell(void *context, uint32_t number)
{
	struct soft_share *share = context;
	struct soft_queue *queue =
		(struct soft_queue *)soft_table_slot(&share->hca->tables[SOFT_QUEUES], number);

	if (likely(queue != NULL && (queue->object.number - number) % BELLS_CAPACITY == 0 &&
		   queue->share == share))
		soft_share_wake(share, &queue->sender);
}

void soft_share_ring(struct soft_share *share, rte_be64_t control)
{
	uint32_t number = (uint32_t)rte_be_to_cpu_64(control) >> 8;

	if (gate_enter_as_owner(&share->gate)) {
		answer_bell(share, number);
		gate_leave_as_owner(&share->gate);
	} else {
		bells_ring(&share->bells, number % BELLS_CAPACITY);
	}
	alarm_ring(&share->link.alarm);
}

static __rte_noinline void release_held_back(struct soft_share *share)
{
	struct soft_sender *sender;

	share->link.local->has_eased = false;
	TAILQ_FOREACH (sender, &share->held_back, in_line)
		sender->is_held_back = false;
	TAILQ_CONCAT(&share->line, &share->held_back, in_line);
}

/* A sender that last sent to a slow member waits apart, so that the others need not. */
static bool give_local_turn(struct soft_share *share, struct soft_sender *sender)
{
	const struct link *link = &share->link;
	const struct local_end *end = link->local;
	uint16_t first = link->built;

	if (unlikely(end->congested > 0) &&
	    local_must_wait(end, sender->destination, sender->is_connected)) {
		TAILQ_INSERT_TAIL(&share->held_back, sender, in_line);
		sender->waiting = sender->is_held_back = true;
		return false;
	}
	bool wants_another = sender->send(sender);

	/* A UD QP may have sent to several, of which a slow one counts. */
	for (uint16_t i = link->built; i-- > first;) {
		sender->destination = local_destination(link->fresh[i]);
		if (likely(end->congested == 0) ||
		    local_must_wait(end, sender->destination, sender->is_connected))
			break;
	}
	return wants_another;
}

static bool send_burst(struct soft_share *share)
{
	struct link *link = &share->link;

	if (unlikely(link_holds_frames(link)))
		link_flush(link, share->now);
	if (unlikely(!TAILQ_EMPTY(&share->held_back)) && link->local->has_eased)
		release_held_back(share);
	if (TAILQ_EMPTY(&share->line))
		return false;
	link_prepare(link);
	for (unsigned int turn = 0; turn < TURNS_PER_ROUND && link_room(link) > 0; turn++) {
		struct soft_sender *sender = TAILQ_FIRST(&share->line);

		if (sender == NULL)
			break;
		soft_share_dismiss(share, sender);
		if (!(link->local != NULL ? give_local_turn(share, sender) : sender->send(sender)))
			continue;
		soft_share_wake(share, sender);
		/* It has yielded with nobody else in line, so that its frames may leave. */
		if (TAILQ_FIRST(&share->line) == sender)
			break;
	}
	if (link->built > 0)
		link_flush(link, share->now);
	return true;
}

static bool was_short_and_full(const struct soft_traffic *before, const struct soft_traffic *after)
{
	return after->packets - before->packets >= LINK_BURST &&
	       after->bytes - before->bytes <= (uint64_t)LINK_BURST * SHORT_FRAME_BYTES;
}

static bool send_bursts(struct soft_share *share)
{
	const struct soft_traffic *sent = &share->counters.roce_sent;

	for (unsigned int burst = 1;; burst++) {
		struct soft_traffic before = *sent;

		if (!send_burst(share))
			return burst > 1;
		if (burst == BURSTS_PER_ROUND || !was_short_and_full(&before, sent))
			return true;
	}
}

static bool receive_bursts(struct soft_share *share)
{
	const struct soft_traffic *received = &share->counters.roce_received;
	struct rte_mbuf *frames[LINK_MAX_RECEIVED];

	for (unsigned int burst = 1;; burst++) {
		unsigned int count = link_receive(&share->link, frames, share->now);

		if (count == 0)
			return burst > 1;
		struct soft_traffic before = *received;

		roce_receive(share, frames, count);
		if (burst == BURSTS_PER_ROUND || !was_short_and_full(&before, received))
			return true;
	}
}

/* While nobody reads a shared port, ACKs lie in its queues, and a timeout would be false. */
static bool may_run_timers(struct soft_share *share)
{
	return share->link.handed == NULL || !gate_is_standby(&share->gate) ||
	       __atomic_exchange_n(&share->port_is_read, false, __ATOMIC_RELAXED);
}

static bool run_round(struct soft_share *share)
{
	share->now = rte_rdtsc();
	if (bells_any(&share->bells))
		bells_collect(&share->bells, answer_bell, share);
	bool sent = send_bursts(share);
	bool received = receive_bursts(share);

	/* Answer now: the caller may take a completion and never run us again. */
	if (received)
		send_burst(share);
	/* After receiving, so that an ACK that waited for us comes before its timeout. */
	bool expired = timer_wheel_is_due(&share->timers, share->now) && may_run_timers(share) &&
		       timer_wheel_turn(&share->timers, share->now);

	return sent || received || expired || !TAILQ_EMPTY(&share->line);
}

bool soft_share_run(struct soft_share *share)
{
	bool as_owner = gate_enter_as_owner(&share->gate);

	if (unlikely(!as_owner) && !gate_try_close(&share->gate))
		return false;
	bool has_siblings = share->hca->share_count > 1;

	if (has_siblings)
		mkey_guard_begin_round(share);
	bool worked = run_round(share);

	if (has_siblings)
		mkey_guard_end_round(share);
	__atomic_store_n(&share->rounds, share->rounds + 1, __ATOMIC_RELAXED);
	if (worked)
		share->has_worked = true;
	if (likely(as_owner)) {
		gate_leave_as_owner(&share->gate);
	} else {
		if (gate_is_standby(&share->gate))
			__atomic_store_n(&share->standby_rounds, share->standby_rounds + 1,
					 __ATOMIC_RELAXED);
		gate_open(&share->gate);
	}
	/* Outside the gate, because the thread that wakes may take this CPU. */
	if (worked)
		alarm_ring(&share->link.alarm);
	return worked;
}

uint64_t soft_share_polls(const struct soft_share *share)
{
	return soft_share_rounds(share) -
	       __atomic_load_n(&share->standby_rounds, __ATOMIC_RELAXED) +
	       __atomic_load_n(&share->gate.refusals, __ATOMIC_RELAXED);
}

uint16_t soft_share_take(struct soft_share *share, struct rte_mbuf **frames, uint16_t count,
			 bool copies_neighbours)
{
	if (!__atomic_load_n(&share->port_is_read, __ATOMIC_RELAXED))
		__atomic_store_n(&share->port_is_read, true, __ATOMIC_RELAXED);
	return shared_take(&share->link, frames, count, copies_neighbours);
}
