/* SPDX-License-Identifier: BSD-3-Clause */
/* A share's round. send_burst() and receive_burst() show a frame's way in each direction. */
#include <rte_cycles.h>

#include "deliver.h"
#include "engine.h"
#include "flush_icrc.h"
#include "requester.h"

/* Bounds a round in which senders have work but build no frames. */
#define TURNS_PER_ROUND (4 * BURST_FRAMES)
/*
 * Turning from sending to receiving, or back, costs a few cache misses on the link's rings. So a
 * round takes several bursts each way while they are full of RoCE frames this short.
 */
#define BURSTS_PER_ROUND 4
#define SHORT_FRAME_BYTES 256

/* A doorbell keeps the low bits of a number, in which no two queues are alike. */
static inline void answer_doorbell(void *context, uint32_t number)
{
	struct soft_engine *engine = context;
	struct soft_queue *queue =
		(struct soft_queue *)soft_table_slot(&engine->roce.queues->queues, number);

	if (likely(queue != NULL && (queue->object.number - number) % DOORBELL_SET_CAPACITY == 0 &&
		   queue->share == &engine->share))
		soft_share_wake(&engine->share, &queue->sender);
}

/* With siblings, this thread may look at their queues only between these two. */
static inline void begin_reading(const struct soft_engine *engine)
{
	if (engine->reader == NULL)
		return;
	rcu_running = engine->reader;
	rcu_go_online();
}

static inline void end_reading(const struct soft_engine *engine)
{
	if (engine->reader == NULL)
		return;
	rcu_go_offline();
	rcu_running = NULL;
}

static __rte_noinline void answer_among_siblings(void *engine, uint32_t number)
{
	begin_reading(engine);
	answer_doorbell(engine, number);
	end_reading(engine);
}

void soft_share_ring(struct soft_share *share, rte_be64_t control)
{
	struct soft_engine *engine = engine_of(share);
	uint32_t number = (uint32_t)rte_be_to_cpu_64(control) >> 8;

	if (biased_lock_enter(&engine->lock)) {
		if (likely(engine->reader == NULL))
			answer_doorbell(engine, number);
		else
			answer_among_siblings(engine, number);
		biased_lock_leave(&engine->lock);
	} else {
		doorbell_set_ring(&engine->doorbells, number % DOORBELL_SET_CAPACITY);
	}
	alarm_ring(&share->alarm);
}

static __rte_noinline void release_held_back(struct soft_engine *engine)
{
	struct soft_sender *sender;

	engine->link.end->has_eased = false;
	TAILQ_FOREACH (sender, &engine->share.held_back, in_line)
		sender->is_held_back = false;
	TAILQ_CONCAT(&engine->share.line, &engine->share.held_back, in_line);
}

static bool must_wait(const struct link_queue *link, const struct soft_sender *sender)
{
	return link->ops->must_wait(link->end, sender->destination, sender->is_connected);
}

/* A sender whose last destination is slow waits apart, so that the others need not. */
static __rte_always_inline bool give_turn(struct soft_engine *engine, struct soft_sender *sender)
{
	const struct link_queue *link = &engine->link;
	const struct burst *burst = &engine->share.burst;
	uint16_t first = burst->built;

	if (link->ops->must_wait == NULL)
		return sender->send(sender);
	if (unlikely(link->end->congested > 0) && must_wait(link, sender)) {
		TAILQ_INSERT_TAIL(&engine->share.held_back, sender, in_line);
		sender->waiting = sender->is_held_back = true;
		return false;
	}
	bool wants_another = sender->send(sender);

	/* A UD QP may have sent to several, of which a slow one counts. */
	for (uint16_t i = burst->built; i-- > first;) {
		sender->destination = soft_destination_of(burst->frames[i]);
		if (likely(link->end->congested == 0) || must_wait(link, sender))
			break;
	}
	return wants_another;
}

/* False if no sender was in line. */
static bool send_burst(struct soft_engine *engine)
{
	struct soft_share *share = &engine->share;

	if (unlikely(link_holds_frames(&engine->link)))
		link_send(&engine->link);
	if (unlikely(!TAILQ_EMPTY(&share->held_back)) && engine->link.end->has_eased)
		release_held_back(engine);
	if (TAILQ_EMPTY(&share->line))
		return false;
	fault_handler_keep_signals(share->now);

	/* 1. The link lends empty mbufs, unless it is behind. */
	link_prepare(&engine->link);

	/* 2. Each sender in line reads its WQEs, or what it owes, and builds frames in them. */
	for (unsigned int turn = 0; turn < TURNS_PER_ROUND && burst_room(&share->burst) > 0;
	     turn++) {
		struct soft_sender *sender = TAILQ_FIRST(&share->line);

		if (sender == NULL)
			break;
		soft_share_dismiss(share, sender);
		if (!give_turn(engine, sender))
			continue;
		soft_share_wake(share, sender);
		/* It has yielded with nobody else in line, so that its frames may leave. */
		if (TAILQ_FIRST(&share->line) == sender)
			break;
	}

	/* 3. Short RoCE frames get their ICRCs, and all go to the link. */
	if (share->burst.built > 0)
		engine_send(engine);
	return true;
}

/* The same while the arbiter chooses the senders. Each has one turn in a burst. */
static bool send_arbitrated_burst(struct soft_engine *engine)
{
	struct arbiter *arbiter = &engine->arbiter;
	struct soft_share *share = &engine->share;

	if (link_holds_frames(&engine->link))
		link_send(&engine->link);
	if (engine->link.end->has_eased)
		release_held_back(engine);
	if (!arbiter_sort(arbiter))
		return false;
	fault_handler_keep_signals(share->now);
	link_prepare(&engine->link);
	arbiter_unpark(arbiter);
	for (unsigned int turn = 0; turn < TURNS_PER_ROUND && burst_room(&share->burst) > 0;
	     turn++) {
		struct soft_sender *sender = arbiter_choose(arbiter);
		unsigned int first = share->burst.built;

		if (sender == NULL)
			break;
		if (give_turn(engine, sender))
			soft_share_wake(share, sender);
		arbiter_charge(arbiter, sender, first);
	}
	roce_append_icrcs(&engine->roce);
	arbiter_park(arbiter);
	if (share->burst.built > 0)
		link_send(&engine->link);
	return true;
}

/* Steps 2 to 4 of receive_burst(). */
static void take_frames(struct soft_engine *engine, struct rte_mbuf **frames, unsigned int count)
{
	struct soft_share *share = &engine->share;
	struct roce_share *roce = &engine->roce;

	fault_handler_keep_signals(share->now);
	for (unsigned int done = 0, taken; done < count; done += taken) {
		struct rte_mbuf *mbuf = frames[done];
		uint8_t *bytes = rte_pktmbuf_mtod(mbuf, uint8_t *);
		struct roce_packet packet;

		/* 2. Parse and classify. What is not our RoCE is steered to Ethernet queues. */
		enum roce_verdict verdict = roce_parse(&packet, bytes, mbuf->data_len);

		if (unlikely(!roce_is_for_us(roce, bytes, verdict, &packet))) {
			taken = ethernet_receive(&engine->ethernet, frames + done, count - done);
			continue;
		}
		taken = 1;
		if (unlikely(verdict == ROCE_MALFORMED)) {
			share->counters.drop_malformed++;
			continue;
		}
		struct soft_queue *queue = roce_find_queue(roce, &packet);

		if (unlikely(queue != NULL && queue->share != share)) {
			share->counters.passed_to_share++;
			soft_share_pass(share, queue->share, mbuf);
			frames[done] = NULL;
			continue;
		}

		/* 3. Check the ICRC, before the packet has any effect. */
		if (unlikely(!roce_place_pending_and_check_icrc(roce, &packet)) &&
		    !flush_icrc_is_of_rxe(&packet)) {
			share->counters.drop_icrc++;
			continue;
		}

		/* 4. The transport checks it, places its payload, and writes any CQE. */
		taken = roce_deliver(roce, queue, &packet, frames + done, count - done);
	}
	if (roce->pending.copy.length != 0)
		roce_finish_placing(roce);
	rte_pktmbuf_free_bulk(frames, count);
}

/* False if the link had nothing. */
static bool receive_burst(struct soft_engine *engine)
{
	struct rte_mbuf *frames[LINK_MAX_RECEIVED];

	/* 1. The link gives frames. */
	const unsigned int count = link_receive(&engine->link, frames);

	if (count == 0)
		return false;
	take_frames(engine, frames, count);
	return true;
}

/* Repeats send_burst() or receive_burst() while bursts are full of short frames. True for work. */
static __rte_always_inline bool repeat_burst(struct soft_engine *engine,
					     bool (*once)(struct soft_engine *engine),
					     const struct soft_traffic *traffic)
{
	for (unsigned int burst = 1;; burst++) {
		struct soft_traffic before = *traffic;

		if (!once(engine))
			return burst > 1;
		if (burst == BURSTS_PER_ROUND || traffic->packets - before.packets < BURST_FRAMES ||
		    traffic->bytes - before.bytes > (uint64_t)BURST_FRAMES * SHORT_FRAME_BYTES)
			return true;
	}
}

/* True if one has expired. */
static bool run_timers(struct soft_engine *engine)
{
	/*
	 * While nobody reads a shared port, ACKs lie in its queues, and a timeout would be false.
	 */
	if (engine->link.ops->take != NULL && biased_lock_is_standby(&engine->lock) &&
	    !__atomic_exchange_n(&engine->port_is_read, false, __ATOMIC_RELAXED))
		return false;
	bool expired = timer_wheel_turn(&engine->share.timers, engine->share.now);

	for (struct soft_qp *qp; (qp = engine->roce.timed_out) != NULL;) {
		engine->roce.timed_out = qp->next_timed_out;
		if (qp->queue.state == HW_QP_RTS)
			requester_take_silence(qp, link_judge_silence(&engine->link,
								      (const void *)qp->path.header,
								      qp->requester.timeout_at));
	}
	return expired;
}

/* It receives first, so that a pause frame that is waiting stops the next burst. */
static __rte_noinline bool run_arbitrated_round(struct soft_engine *engine)
{
	struct arbiter *arbiter = &engine->arbiter;
	struct soft_share *share = &engine->share;
	struct rte_mbuf *frames[LINK_MAX_RECEIVED];
	const unsigned int count = pause_receive(&arbiter->pause, frames);

	if (count > 0)
		take_frames(engine, frames, count);
	bool sent = send_arbitrated_burst(engine);
	bool expired = timer_wheel_is_due(&share->timers, share->now) && run_timers(engine);

	if (!arbiter->port->is_needed && arbiter->parked_count == 0) {
		arbiter_unsort(arbiter);
		engine->is_arbitrated = false;
	}
	return count > 0 || sent || expired || !TAILQ_EMPTY(&share->line);
}

static bool run_round(struct soft_engine *engine)
{
	struct soft_share *share = &engine->share;

	share->now = rte_rdtsc();
	if (doorbell_set_any(&engine->doorbells))
		doorbell_set_collect(&engine->doorbells, answer_doorbell, engine);
	if (unlikely(engine->is_arbitrated))
		return run_arbitrated_round(engine);
	bool sent = repeat_burst(engine, send_burst, &share->counters.roce_sent);
	bool received = repeat_burst(engine, receive_burst, &share->counters.roce_received);

	/* Answer now: the caller may take a completion and never run us again. */
	if (received)
		send_burst(engine);
	/* After receiving, so that an ACK that waited for us comes before its timeout. */
	bool expired = timer_wheel_is_due(&share->timers, share->now) && run_timers(engine);

	return sent || received || expired || !TAILQ_EMPTY(&share->line);
}

bool soft_share_run(struct soft_share *share)
{
	struct soft_engine *engine = engine_of(share);
	bool as_owner = biased_lock_enter(&engine->lock);

	if (unlikely(!as_owner) && !biased_lock_try(&engine->lock))
		return false;
	begin_reading(engine);
	bool worked = run_round(engine);

	end_reading(engine);
	__atomic_store_n(&engine->rounds, engine->rounds + 1, __ATOMIC_RELAXED);
	if (worked)
		engine->has_worked = true;
	if (likely(as_owner)) {
		biased_lock_leave(&engine->lock);
	} else {
		if (biased_lock_is_standby(&engine->lock))
			__atomic_store_n(&engine->standby_rounds, engine->standby_rounds + 1,
					 __ATOMIC_RELAXED);
		biased_lock_release(&engine->lock);
	}
	/* Outside the lock, because the thread that wakes may take this CPU. */
	if (worked)
		alarm_ring(&share->alarm);
	return worked;
}

uint64_t soft_share_rounds(const struct soft_share *share)
{
	return __atomic_load_n(&engine_of(share)->rounds, __ATOMIC_RELAXED);
}

uint64_t engine_polls(const struct soft_engine *engine)
{
	return soft_share_rounds(&engine->share) -
	       __atomic_load_n(&engine->standby_rounds, __ATOMIC_RELAXED) +
	       __atomic_load_n(&engine->lock.refusals, __ATOMIC_RELAXED);
}

uint16_t soft_share_take(struct soft_share *share, struct rte_mbuf **frames, uint16_t count,
			 bool copies_neighbours)
{
	struct soft_engine *engine = engine_of(share);

	if (!__atomic_load_n(&engine->port_is_read, __ATOMIC_RELAXED))
		__atomic_store_n(&engine->port_is_read, true, __ATOMIC_RELAXED);
	return engine->link.ops->take(engine->link.end, frames, count, copies_neighbours);
}
