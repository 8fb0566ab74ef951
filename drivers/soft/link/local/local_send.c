/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Frames into the rings. A ring that is half full is congested, and the share holds back the queues
 * that send to it. What finds no room waits in our own memory, so that no member holds up the
 * share.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "local.h"

#define LOOK_EVERY_MS 10
#define KNOCK_EVERY_MS 100
/* As much as 4,096 receives of the largest MTU, which a card would fill for a stopped program. */
#define MOST_OVERFLOW_BYTES (17u << 20)
/*
 * Datagrams wait for a reader that has moved this lately. The longer time applies when they are
 * about to be lost, since a healthy reader can miss some of the scheduler's ticks.
 */
#define MOVING_MS 1
#define MOVING_BEFORE_LOSS_MS 20

static bool is_group(uint64_t destination)
{
	return destination & RTE_ETHER_GROUP_ADDR;
}

static uint64_t end_of_patience(const struct local_end *end, const struct local_channel *channel)
{
	bool has_room = channel->overflow_bytes < MOST_OVERFLOW_BYTES / 2;

	return channel->moved_at +
	       (has_room ? MOVING_MS : MOVING_BEFORE_LOSS_MS) * end->cycles_per_ms;
}

static __rte_always_inline bool write_record(struct local_ring *ring, uint32_t ring_bytes,
					     uint32_t read, uint32_t *position, const void *frame,
					     uint32_t length)
{
	uint32_t next = *position + local_record_bytes(length);
	uint8_t *record = local_record_at(ring, ring_bytes, *position);

	if (unlikely(next - read > ring_bytes))
		return false;
	*(uint32_t *)record = length;
	memcpy(record + local_frame_offset(length), frame, length);
	*position = next;
	return true;
}

static void publish(const struct local_end *end, const struct local_channel *channel)
{
	local_publish(end, channel, &channel->ring->written, &channel->ring->reader_sleeps);
}

static bool add_overflow(struct local_channel *channel, const void *frame, uint32_t length)
{
	struct local_overflow *overflow = malloc(sizeof(*overflow) + length);

	if (overflow == NULL)
		return false;
	overflow->length = length;
	memcpy(overflow->frame, frame, length);
	STAILQ_INSERT_TAIL(&channel->overflow, overflow, in_list);
	channel->overflow_bytes += local_record_bytes(length);
	return true;
}

static void write_overflow(const struct local_end *end, struct local_channel *channel)
{
	uint32_t before = channel->position;
	struct local_overflow *first;

	while ((first = STAILQ_FIRST(&channel->overflow)) != NULL &&
	       write_record(channel->ring, channel->ring_bytes, channel->read, &channel->position,
			    first->frame, first->length)) {
		STAILQ_REMOVE_HEAD(&channel->overflow, in_list);
		free(first);
	}
	channel->overflow_bytes -= channel->position - before;
	if (channel->position != before)
		publish(end, channel);
}

void local_check_reader(struct local_end *end, struct local_channel *channel, uint64_t now)
{
	struct rte_ether_addr address = local_address_of(channel->mac);

	if (now < channel->next_knock)
		return;
	channel->next_knock = now + KNOCK_EVERY_MS * end->cycles_per_ms;
	if (local_has_died(end->member, &address, channel->socket))
		shutdown(channel->socket, SHUT_RDWR);
	/* A reader that lives may have hung up too, for want of memory or a descriptor. */
	end->attend_at = now;
}

static void look_at_reader(struct local_end *end, struct local_channel *channel, uint64_t now)
{
	uint32_t read = __atomic_load_n(&channel->ring->read, __ATOMIC_ACQUIRE);

	if (read != channel->read || read == channel->position)
		channel->moved_at = now;
	channel->read = read;
	channel->next_look = now + LOOK_EVERY_MS * end->cycles_per_ms;
	write_overflow(end, channel);
	bool is_congested =
		channel->position - read > channel->ring_bytes / 2 || channel->overflow_bytes > 0;
	bool holds_datagrams = is_congested && now < end_of_patience(end, channel);

	end->base.congested += is_congested - channel->is_congested;
	end->base.counters->link_pushed_back += is_congested > channel->is_congested;
	end->base.has_eased |=
		is_congested < channel->is_congested || holds_datagrams < channel->holds_datagrams;
	channel->is_congested = is_congested;
	channel->holds_datagrams = holds_datagrams;
	if (now > channel->moved_at + MOVING_BEFORE_LOSS_MS * end->cycles_per_ms)
		local_check_reader(end, channel, now);
}

uint64_t local_review_congested(struct local_end *end, uint64_t now)
{
	struct local_channel *channel;
	uint64_t next = UINT64_MAX;

	TAILQ_FOREACH (channel, &end->outbound, in_list) {
		if (!channel->is_congested)
			continue;
		look_at_reader(end, channel, now);
		next = RTE_MIN(next, channel->holds_datagrams
					     ? end_of_patience(end, channel)
					     : now + KNOCK_EVERY_MS * end->cycles_per_ms);
	}
	return next;
}

struct local_channel *local_find_outbound(const struct local_end *end, uint64_t mac)
{
	struct local_channel *channel = TAILQ_FIRST(&end->outbound);

	while (channel != NULL && channel->mac != mac)
		channel = TAILQ_NEXT(channel, in_list);
	return channel;
}

bool local_must_wait(const struct link_end *base, uint64_t destination, bool is_connected)
{
	const struct local_end *end = (const struct local_end *)base;
	const struct local_channel *channel;

	TAILQ_FOREACH (channel, &end->outbound, in_list) {
		if ((channel->mac == destination || is_group(destination)) &&
		    (is_connected ? channel->is_congested : channel->holds_datagrams))
			return true;
	}
	return false;
}

struct local_channel *local_dial_outbound(struct local_end *end, uint64_t mac)
{
	struct rte_ether_addr address = local_address_of(mac);
	uint32_t ring_bytes = 0;
	int fd = local_ring_make();
	struct local_ring *ring = fd >= 0 ? local_ring_map(fd, &ring_bytes) : NULL;
	int socket = fd < 0         ? fd
		     : ring == NULL ? -errno
				    : local_dial(end->member, end->base.share, &address, fd);
	struct local_channel *channel = socket >= 0 ? local_add_channel(end, socket, true) : NULL;

	if (fd >= 0)
		close(fd);
	if (socket < 0)
		local_report(-socket);
	if (channel == NULL) {
		local_ring_unmap(ring);
		errno = socket < 0 ? -socket : ENOMEM;
		return NULL;
	}
	channel->mac = mac;
	channel->ring = ring;
	channel->ring_bytes = ring_bytes;
	return channel;
}

static void write_frames(struct local_end *end, struct local_channel *channel,
			 struct rte_mbuf *const *frames, unsigned int count, uint64_t now)
{
	unsigned int done = 0;

	if (unlikely(now >= channel->next_look))
		look_at_reader(end, channel, now);
	if (likely(channel->overflow_bytes == 0)) {
		struct local_ring *ring = channel->ring;
		const uint32_t ring_bytes = channel->ring_bytes, read = channel->read;
		uint32_t position = channel->position;

		while (done < count &&
		       write_record(ring, ring_bytes, read, &position,
				    rte_pktmbuf_mtod(frames[done], void *), frames[done]->data_len))
			done++;
		channel->position = position;
		publish(end, channel);
	}
	for (; unlikely(done < count); done++)
		end->base.counters->drop_link_stalled +=
			channel->overflow_bytes >= MOST_OVERFLOW_BYTES ||
			!add_overflow(channel, rte_pktmbuf_mtod(frames[done], void *),
				      frames[done]->data_len);
	if (unlikely(channel->position - channel->read > channel->ring_bytes / 2))
		look_at_reader(end, channel, now);
}

void local_nudge(struct local_end *end, struct local_channel *channel, uint64_t now)
{
	static const uint8_t nothing[LOCAL_NUDGE];

	if (channel->overflow_bytes == 0 &&
	    write_record(channel->ring, channel->ring_bytes, channel->read, &channel->position,
			 nothing, sizeof(nothing)))
		publish(end, channel);
	else
		add_overflow(channel, nothing, sizeof(nothing));
	look_at_reader(end, channel, now);
}

static void meet(void *context, const struct rte_ether_addr *address)
{
	rte_le64_t bytes = 0;

	memcpy(&bytes, address, sizeof(*address));
	if (local_find_outbound(context, rte_le_to_cpu_64(bytes)) == NULL)
		local_dial_outbound(context, rte_le_to_cpu_64(bytes));
}

static void send_to_all(struct local_end *end, struct rte_mbuf *const *frames, unsigned int count,
			uint64_t now)
{
	struct local_channel *channel;

	if (!end->knows_all_members)
		local_each_member(end->member, meet, end);
	end->knows_all_members = true;
	TAILQ_FOREACH (channel, &end->outbound, in_list)
		write_frames(end, channel, frames, count, now);
}

static void send_to_one(struct local_end *end, uint64_t mac, struct rte_mbuf *const *frames,
			unsigned int count, uint64_t now)
{
	struct local_channel *channel = local_find_outbound(end, mac);

	if (unlikely(channel == NULL))
		channel = local_dial_outbound(end, mac);
	if (likely(channel != NULL))
		write_frames(end, channel, frames, count, now);
	else
		end->base.counters->drop_no_member += count;
}

unsigned int local_send(struct link_end *base, struct rte_mbuf **frames, unsigned int count,
			uint64_t now)
{
	struct local_end *end = (struct local_end *)base;

	/* These frames may be for a member that has just come, even in a dead one's place. */
	if (unlikely(__atomic_load_n(end->doorbell, __ATOMIC_RELAXED)))
		local_attend(end, now);
	for (unsigned int first = 0, last = 0; first < count; first = last) {
		uint64_t destination = soft_destination_of(frames[first]);

		while (++last < count && soft_destination_of(frames[last]) == destination)
			;
		if (unlikely(is_group(destination)))
			send_to_all(end, frames + first, last - first, now);
		else
			send_to_one(end, destination, frames + first, last - first, now);
	}
	rte_pktmbuf_free_bulk(frames, count);
	return count;
}
