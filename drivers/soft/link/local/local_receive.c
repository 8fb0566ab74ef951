/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames out of the rings. Each is copied before anything reads it, so it cannot change later. */
#include <errno.h>

#include "local.h"

static void refill(struct local_end *end)
{
	if (rte_pktmbuf_alloc_bulk(end->base.pool, end->spares + end->spare_count,
				   BURST_FRAMES - end->spare_count) == 0)
		end->spare_count = BURST_FRAMES;
}

/* Returns how many frames it read, or -1 if the next record is none that a member would write. */
static int read_ring(struct local_end *end, struct local_channel *channel, uint32_t waiting,
		     struct rte_mbuf **frames, unsigned int room)
{
	struct local_ring *ring = channel->ring;
	uint32_t position = channel->position;
	const uint32_t ring_bytes = channel->ring_bytes;
	unsigned int count = 0;

	if (unlikely(waiting > ring_bytes))
		return -1;
	if (end->spare_count < room)
		refill(end);
	room = RTE_MIN(room, end->spare_count);
	/* Each length lies behind the one before, so without this the misses would take turns. */
	for (uint32_t ahead = 0; ahead < RTE_MIN(waiting, 2 * BURST_FRAMES * LOCAL_LINE);
	     ahead += LOCAL_LINE)
		rte_prefetch0(local_record_at(ring, ring_bytes, position + ahead));
	while (waiting > 0 && count < room) {
		const uint8_t *record = local_record_at(ring, ring_bytes, position);
		uint32_t length = __atomic_load_n((const uint32_t *)record, __ATOMIC_RELAXED);
		uint32_t bytes = local_record_bytes(length);

		if (unlikely(length < RTE_ETHER_HDR_LEN || length > LOCAL_MAX_FRAME ||
			     bytes > waiting)) {
			if (length == LOCAL_NUDGE && bytes <= waiting) {
				position += bytes;
				waiting -= bytes;
				continue;
			}
			if (count == 0)
				return -1;
			break;
		}
		struct rte_mbuf *frame = end->spares[end->spare_count - ++count];

		memcpy(rte_pktmbuf_mtod(frame, void *), record + local_frame_offset(length),
		       length);
		frame->data_len = length;
		frame->pkt_len = length;
		*frames++ = frame;
		position += bytes;
		waiting -= bytes;
	}
	end->spare_count -= count;
	channel->position = position;
	local_publish(end, channel, &ring->read, &ring->writer_sleeps);
	return (int)count;
}

/* A round answers what it reads before it ends, and `now` tells one round from the next. */
static void note_answered(struct local_channel *channel, uint64_t now)
{
	if (channel->answered == channel->position || channel->read_at == now)
		return;
	channel->answered = channel->position;
	/* Pairs with the acquire in has_been_heard(). */
	__atomic_store_n(&channel->ring->answered, channel->answered, __ATOMIC_RELEASE);
}

static unsigned int read_channel(struct local_end *end, struct local_channel *channel,
				 struct rte_mbuf **frames, unsigned int room, uint64_t now)
{
	if (unlikely(channel->ring == NULL))
		return 0;
	note_answered(channel, now);
	uint32_t waiting =
		__atomic_load_n(&channel->ring->written, __ATOMIC_ACQUIRE) - channel->position;

	if (waiting == 0) {
		if (unlikely(channel->socket < 0))
			local_remove_channel(end, channel);
		return 0;
	}
	channel->read_at = now;
	int count = read_ring(end, channel, waiting, frames, room);

	if (unlikely(count < 0)) {
		end->base.counters->drop_malformed++;
		local_remove_channel(end, channel);
		return 0;
	}
	/* One that fills the burst goes last, so that it cannot starve the others. */
	if ((unsigned int)count == room && TAILQ_NEXT(channel, in_list) != NULL) {
		TAILQ_REMOVE(&end->inbound, channel, in_list);
		TAILQ_INSERT_TAIL(&end->inbound, channel, in_list);
	}
	return count;
}

unsigned int local_receive(struct link_end *base, struct rte_mbuf **frames, uint64_t now)
{
	struct local_end *end = (struct local_end *)base;
	unsigned int count = 0;

	if (unlikely(__atomic_load_n(end->doorbell, __ATOMIC_RELAXED) || now >= end->attend_at))
		local_attend(end, now);
	if (unlikely(end->wants_wake_ups) && !alarm_is_set(end->base.alarm))
		local_cancel_wake_ups(end);
	if (unlikely(end->base.congested > 0))
		local_review_congested(end, now);
	struct local_channel *channel = TAILQ_FIRST(&end->inbound);

	while (channel != NULL && count < BURST_FRAMES) {
		struct local_channel *next = TAILQ_NEXT(channel, in_list);

		count += read_channel(end, channel, frames + count, BURST_FRAMES - count, now);
		channel = next;
	}
	return count;
}
