/* SPDX-License-Identifier: BSD-3-Clause */
#include "link_queue.h"

#include <string.h>

static void drop_waiting(struct link_queue *queue)
{
	rte_pktmbuf_free_bulk(queue->waiting + queue->waiting_first,
			      queue->waiting_end - queue->waiting_first);
	queue->waiting_first = queue->waiting_end;
}

int link_queue_init(struct link_queue *queue, struct link *link, struct soft_share *share,
		    const struct fault_rates *rates, struct capture *capture)
{
	*queue = (struct link_queue){ .ops = link->ops,
				      .share = share,
				      .capture = capture,
				      .has_faults = fault_rates_any(rates) };
	faults_init(&queue->send_faults, rates, share->index * 2U, &share->counters);
	faults_init(&queue->receive_faults, rates, share->index * 2U + 1, &share->counters);
	return link_end_open(link, share->index, &share->alarm, &share->counters, &queue->end);
}

void link_queue_release(struct link_queue *queue)
{
	link_end_close(queue->end);
	drop_waiting(queue);
	faults_release(&queue->send_faults);
	faults_release(&queue->receive_faults);
}

void link_prepare(struct link_queue *queue)
{
	struct burst *burst = &queue->share->burst;
	unsigned int missing = BURST_FRAMES - burst->allocated;

	if (queue->waiting_first != queue->waiting_end ||
	    soft_inbox_count(queue->share->inbox) > SOFT_INBOX_FRAMES / 2) {
		rte_pktmbuf_free_bulk(burst->frames, burst->allocated);
		burst->allocated = 0;
	} else if (missing > 0 &&
		   rte_mempool_get_bulk(queue->share->pool,
					(void **)burst->frames + burst->allocated, missing) == 0) {
		/* A port reads no other field of a frame that asks for no offload. */
		for (unsigned int i = burst->allocated; i < BURST_FRAMES; i++) {
			burst->frames[i]->data_off = RTE_PKTMBUF_HEADROOM;
			burst->frames[i]->ol_flags = 0;
		}
		burst->allocated = BURST_FRAMES;
	}
}

/* Frames to our own address loop back, as on a card. The rest wait for the link. */
static void route_built(struct link_queue *queue, uint64_t now)
{
	struct burst *burst = &queue->share->burst;
	struct rte_mbuf **frames = burst->frames;
	unsigned int count = burst->built;
	unsigned int outbound = 0;

	if (unlikely(queue->has_faults)) {
		count = faults_apply(&queue->send_faults, frames, count, queue->waiting, now);
		frames = queue->waiting;
	}
	if (unlikely(queue->capture != NULL))
		capture_write(queue->capture, frames, count);
	for (unsigned int i = 0; i < count; i++) {
		if (link_loops_back(queue, frames[i]))
			soft_share_pass(queue->share, queue->share, frames[i]);
		else
			queue->waiting[outbound++] = frames[i];
	}
	queue->waiting_first = 0;
	queue->waiting_end = outbound;
	/* The empty mbufs at the end fill the gap, so that a short burst moves few. */
	unsigned int moved = RTE_MIN(burst->built, burst->allocated - burst->built);

	for (unsigned int i = 0; i < moved; i++)
		burst->frames[i] = burst->frames[burst->allocated - 1 - i];
	burst->allocated -= burst->built;
	burst->built = 0;
}

static void offer_waiting(struct link_queue *queue, uint64_t now)
{
	uint16_t count = queue->waiting_end - queue->waiting_first;
	struct rte_mbuf **frames = queue->waiting + queue->waiting_first;
	uint16_t taken = queue->ops->send(queue->end, frames, count, now);

	queue->waiting_first += taken;
	if (taken == count) {
		queue->refused_since = 0;
	} else if (taken > 0 || queue->refused_since == 0) {
		queue->share->counters.link_pushed_back++;
		queue->refused_since = now;
	} else if (now - queue->refused_since > queue->share->hz) {
		/* The peer is gone. Let the senders run into their timeouts. */
		queue->share->counters.drop_link_stalled += count;
		drop_waiting(queue);
	}
}

void link_send(struct link_queue *queue)
{
	uint64_t now = queue->share->now;

	if (queue->waiting_first == queue->waiting_end)
		route_built(queue, now);
	if (queue->waiting_first != queue->waiting_end)
		offer_waiting(queue, now);
}

/* `arrived` is `frames` itself, unless the queue has faults. */
static __rte_always_inline unsigned int admit(struct link_queue *queue, struct rte_mbuf **arrived,
					      unsigned int count, struct rte_mbuf **frames)
{
	struct soft_share *share = queue->share;

	if (unlikely(queue->has_faults))
		count = faults_squeeze(&queue->receive_faults, arrived, count, BURST_FRAMES,
				       share->now);
	if (unlikely(queue->capture != NULL))
		capture_write(queue->capture, arrived, count);
	if (unlikely(queue->has_faults))
		count = faults_apply(&queue->receive_faults, arrived, count, frames, share->now);
	if (soft_inbox_count(share->inbox) != 0)
		count += rte_ring_sc_dequeue_burst(share->inbox, (void **)frames + count,
						   BURST_FRAMES, NULL);
	return count;
}

unsigned int link_receive(struct link_queue *queue, struct rte_mbuf *frames[LINK_MAX_RECEIVED])
{
	struct rte_mbuf *intact[BURST_FRAMES];
	struct rte_mbuf **arrived = queue->has_faults ? intact : frames;

	return admit(queue, arrived, queue->ops->receive(queue->end, arrived, queue->share->now),
		     frames);
}

unsigned int link_admit(struct link_queue *queue, struct rte_mbuf *arrived[BURST_FRAMES],
			unsigned int count, struct rte_mbuf *frames[LINK_MAX_RECEIVED])
{
	if (queue->has_faults)
		return admit(queue, arrived, count, frames);
	for (unsigned int i = 0; i < count; i++)
		frames[i] = arrived[i];
	return admit(queue, frames, count, frames);
}

enum silence link_judge_silence(struct link_queue *queue, const struct rte_ether_addr *mac,
				uint64_t since)
{
	const struct link_ops *ops = queue->ops;

	if (rte_is_same_ether_addr(mac, &queue->share->mac))
		return SILENCE_CERTAIN;
	if (ops->judge_silence != NULL)
		return ops->judge_silence(queue->end, soft_destination_at(mac), since,
					  queue->share->now);
	return ops->peer_state != NULL && ops->peer_state(queue->end, mac) == PEER_DEAD
		       ? SILENCE_OF_DEATH
		       : SILENCE_UNEXPLAINED;
}

bool link_has_work(struct link_queue *queue, uint64_t now)
{
	return (queue->ops->has_work != NULL && queue->ops->has_work(queue->end, now)) ||
	       soft_inbox_count(queue->share->inbox) != 0;
}

bool link_ask_for_wake_ups(struct link_queue *queue, uint64_t now, uint64_t *until)
{
	bool must_poll = queue->ops->has_work == NULL || link_holds_frames(queue) ||
			 faults_hold_frames(&queue->receive_faults);
	bool was_set = alarm_is_set(&queue->share->alarm);

	alarm_set(&queue->share->alarm, true);
	if (queue->ops->ask_for_wake_ups != NULL)
		return queue->ops->ask_for_wake_ups(queue->end, now, until) && !must_poll;
	/*
	 * The alarm stays set through the standby's naps on a port, and one fence serves them all.
	 */
	return !(must_poll && was_set) && link_fence_process() && !must_poll;
}
