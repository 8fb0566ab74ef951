/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Frames into the rings. A ring that is half full is congested, and the share holds back the queues
 * that send to it. The other half takes what they built before it could know.
 */
#include <unistd.h>

#include "link/local.h"

#define CONGESTED_BYTES (LOCAL_RING_BYTES / 2)
#define LOOK_EVERY_MS 10
/* These count from when the reader last read. A full ring holds up the whole share for so long. */
#define FULL_MS 20
/* Its socket is looked at, in case it has died. */
#define SUSPECT_MS 50
/* Its queues go on into the full ring, and so to their timeouts. */
#define STALLED_MS 1000

static bool is_group(uint64_t destination)
{
	return destination & RTE_ETHER_GROUP_ADDR;
}

static bool has_stood_for(const struct local_end *end, const struct local_channel *channel,
			  uint64_t now, unsigned int ms)
{
	return now > channel->moved_at + ms * end->cycles_per_ms;
}

static void look_at_reader(struct local_end *end, struct local_channel *channel, uint64_t now)
{
	uint32_t read = __atomic_load_n(&channel->ring->read, __ATOMIC_ACQUIRE);

	if (read != channel->read || read == channel->position)
		channel->moved_at = now;
	channel->read = read;
	bool is_congested = channel->position - read > CONGESTED_BYTES &&
			    !has_stood_for(end, channel, now, STALLED_MS);

	if (is_congested != channel->is_congested) {
		channel->is_congested = is_congested;
		end->congested += is_congested ? 1 : -1;
		end->counters->link_pushed_back += is_congested;
		end->has_eased |= !is_congested;
	}
	if (now < channel->next_look)
		return;
	channel->next_look = now + LOOK_EVERY_MS * end->cycles_per_ms;
	if (has_stood_for(end, channel, now, SUSPECT_MS))
		end->attend_at = now;
}

void local_review_congested(struct local_end *end, uint64_t now)
{
	struct local_channel *channel;

	TAILQ_FOREACH (channel, &end->outbound, in_list) {
		if (channel->is_congested)
			look_at_reader(end, channel, now);
	}
}

static struct local_channel *find(const struct local_end *end, uint64_t mac)
{
	struct local_channel *channel = TAILQ_FIRST(&end->outbound);

	while (channel != NULL && channel->mac != mac)
		channel = TAILQ_NEXT(channel, in_list);
	return channel;
}

bool local_is_congested(const struct local_end *end, uint64_t destination)
{
	if (is_group(destination))
		return end->congested > 0;
	const struct local_channel *channel = find(end, destination);

	return channel != NULL && channel->is_congested;
}

static __rte_noinline struct local_channel *dial(struct local_end *end, uint64_t mac)
{
	rte_le64_t bytes = rte_cpu_to_le_64(mac);
	struct rte_ether_addr address;
	int fd = local_ring_make();

	if (fd < 0)
		return NULL;
	memcpy(&address, &bytes, sizeof(address));
	int socket = local_dial(end->member, end->share, &address, fd);
	struct local_channel *channel = socket >= 0 ? local_add_channel(end, socket, true) : NULL;

	if (channel != NULL) {
		channel->mac = mac;
		channel->ring = local_ring_map(fd);
		if (channel->ring == NULL) {
			local_remove_channel(end, channel);
			channel = NULL;
		}
	}
	close(fd);
	return channel;
}

/* Returns how many there was room for. */
static unsigned int write_ring(struct local_end *end, struct local_channel *channel,
			       struct rte_mbuf *const *frames, unsigned int count, uint64_t now)
{
	struct local_ring *ring = channel->ring;
	uint32_t position = channel->position;
	unsigned int done = 0;

	if (unlikely(now >= channel->next_look))
		look_at_reader(end, channel, now);
	for (uint32_t read = channel->read; done < count; done++) {
		uint32_t length = frames[done]->data_len;
		uint32_t next = position + local_record_bytes(length);
		uint8_t *record = local_record_at(ring, position);

		if (unlikely(next - read > LOCAL_RING_BYTES))
			break;
		*(uint32_t *)record = length;
		memcpy(record + local_frame_offset(length), rte_pktmbuf_mtod(frames[done], void *),
		       length);
		position = next;
	}
	channel->position = position;
	local_publish(end, channel, &ring->written, &ring->reader_sleeps);
	if (unlikely(position - channel->read > CONGESTED_BYTES))
		look_at_reader(end, channel, now);
	return done;
}

static void meet(void *context, const struct rte_ether_addr *address)
{
	rte_le64_t bytes = 0;

	memcpy(&bytes, address, sizeof(*address));
	if (find(context, rte_le_to_cpu_64(bytes)) == NULL)
		dial(context, rte_le_to_cpu_64(bytes));
}

static void send_to_all(struct local_end *end, struct rte_mbuf *const *frames, unsigned int count,
			uint64_t now)
{
	struct local_channel *channel;

	if (!end->knows_all_members)
		local_each_member(end->member, meet, end);
	end->knows_all_members = true;
	TAILQ_FOREACH (channel, &end->outbound, in_list)
		end->counters->drop_link_stalled +=
			count - write_ring(end, channel, frames, count, now);
}

static unsigned int send_to_one(struct local_end *end, uint64_t mac, struct rte_mbuf *const *frames,
				unsigned int count, uint64_t now)
{
	struct local_channel *channel = find(end, mac);

	if (unlikely(channel == NULL))
		channel = dial(end, mac);
	if (unlikely(channel == NULL)) {
		end->counters->drop_no_member += count;
		return count;
	}
	unsigned int written = write_ring(end, channel, frames, count, now);

	if (likely(written == count) || !has_stood_for(end, channel, now, FULL_MS))
		return written;
	end->counters->drop_link_stalled += count - written;
	return count;
}

unsigned int local_send(struct local_end *end, struct rte_mbuf **frames, unsigned int count,
			uint64_t now)
{
	unsigned int done = 0;

	/* These frames may be for a member that has just come, even in a dead one's place. */
	if (unlikely(__atomic_load_n(end->bell, __ATOMIC_RELAXED)))
		local_attend(end, now);
	for (unsigned int last = 0; done == last && done < count;) {
		uint64_t destination = local_destination(frames[done]);

		while (++last < count && local_destination(frames[last]) == destination)
			;
		if (unlikely(is_group(destination))) {
			send_to_all(end, frames + done, last - done, now);
			done = last;
		} else {
			done += send_to_one(end, destination, frames + done, last - done, now);
		}
	}
	rte_pktmbuf_free_bulk(frames, done);
	return done;
}
