/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One share's frames into and out of memif's rings. Each index and descriptor is read once and
 * checked, and a frame is copied out before anything reads it.
 *
 * Share s of n reads rings s, s + n and so on. It sends on ring s, or shares one with its siblings
 * if the peer has fewer rings than that.
 */
#include <errno.h>
#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_mbuf.h>

#include "log.h"
#include "memif.h"
#include "memif_connection.h"

/*
 * The head of a ring to the client is beside the flags that the server reads after every burst. So
 * a client lends buffers again only in batches, or after so many polls that found nothing.
 */
#define LENDING_BATCH 32
#define IDLE_POLLS 256
/* Enough to empty any ring, yet a peer that hangs up and writes on cannot keep us there. */
#define LAST_POLLS (1U << MEMIF_MAX_LOG_SLOTS)
#define SLOTS_PER_LINE (RTE_CACHE_LINE_SIZE / sizeof(struct memif_descriptor))
/* By their edges, so that we never read an eventfd which the peer could make us wait for. */
#define EDGES (EPOLLIN | EPOLLET)

struct memif_end {
	struct link_end base;
	const uint32_t *changes;
	uint32_t changes_seen;
	struct memif_connection *connection; /* or NULL */
	struct memif_queue *send;
	unsigned int receive_count;
	unsigned int next_to_read;
	unsigned int last_polls; /* of a connection that has ended */
	bool takes_lock;
	bool wants_wake_ups;
	bool must_fence; /* a sleeper's membarrier() does not reach this process */
	bool hears_interrupts;
	struct memif *memif;
	struct memif_queue *receive[MEMIF_MAX_RINGS];
};

/* A buffer as a descriptor gives it. `bytes` is NULL if it lies outside the regions. */
struct buffer {
	uint8_t *bytes;
	uint32_t length;
	uint16_t flags;
};

static inline struct buffer buffer_in(const struct memif_connection *connection,
				      const volatile struct memif_descriptor *slot)
{
	struct buffer buffer = { .length = slot->length, .flags = slot->flags };
	uint16_t region = slot->region;
	uint64_t offset = slot->offset;

	if (likely(region < connection->region_count &&
		   offset + buffer.length <= connection->regions[region].length))
		buffer.bytes = connection->regions[region].bytes + offset;
	return buffer;
}

/* Pairs with the release by which the peer moves its index. */
static inline uint16_t peer_position(const struct memif_queue *queue)
{
	return __atomic_load_n(queue->theirs, __ATOMIC_ACQUIRE);
}

static inline uint16_t slots_to_read(const struct memif_queue *queue)
{
	return peer_position(queue) - queue->position;
}

/* Sending */

static uint16_t look_for_room(const struct memif_connection *connection, struct memif_queue *queue)
{
	uint16_t limit = peer_position(queue) + (connection->is_client ? queue->slots : 0);

	if (likely((uint16_t)(limit - queue->position) <= queue->slots))
		queue->limit = limit;
	return queue->limit - queue->position;
}

static inline struct buffer empty_buffer(const struct memif_connection *connection,
					 const struct memif_queue *queue, uint16_t position)
{
	if (!connection->is_client)
		return buffer_in(connection, memif_slot(queue, position));
	return (struct buffer){ .bytes = connection->regions[0].bytes +
					 memif_own_buffer(connection, queue, position),
				.length = connection->buffer_bytes };
}

static inline void fill_slot(const struct memif_connection *connection, struct memif_queue *queue,
			     uint8_t *buffer, const uint8_t *bytes, uint32_t length, uint16_t flags)
{
	volatile struct memif_descriptor *slot = memif_slot(queue, queue->position);

	memcpy(buffer, bytes, length);
	if (connection->is_client)
		memif_describe_own(connection, queue, queue->position, length);
	else
		slot->length = length;
	slot->flags = flags;
	queue->position++;
}

/* For a frame that is longer than the next buffer. Returns false if it has to wait for room. */
static __rte_noinline bool write_chain(struct memif_end *end, const struct rte_mbuf *frame)
{
	const struct memif_connection *connection = end->connection;
	struct memif_queue *queue = end->send;
	const uint8_t *bytes = rte_pktmbuf_mtod(frame, const uint8_t *);
	uint32_t room = look_for_room(connection, queue);
	uint32_t count = 0, capacity = 0;

	/* Writing a slot changes its length, so the chain is measured first. */
	while (capacity < frame->data_len) {
		if (count == room && count <= queue->slots / 2U)
			return false;
		struct buffer buffer = empty_buffer(connection, queue, queue->position + count);

		if (count++ > queue->slots / 2U || buffer.bytes == NULL) {
			end->base.counters->drop_too_long_to_send++;
			return true;
		}
		capacity += buffer.length;
	}
	for (uint32_t left = frame->data_len; count-- > 0;) {
		struct buffer buffer = empty_buffer(connection, queue, queue->position);
		uint32_t length = RTE_MIN(left, buffer.length);

		if (buffer.bytes == NULL)
			break;
		fill_slot(connection, queue, buffer.bytes, bytes, length,
			  count > 0 ? MEMIF_FRAME_GOES_ON : 0);
		bytes += length;
		left -= length;
	}
	return true;
}

static unsigned int write_ring(struct memif_end *end, struct rte_mbuf **frames, unsigned int count)
{
	const struct memif_connection *connection = end->connection;
	struct memif_queue *queue = end->send;
	const uint16_t first = queue->position;
	unsigned int taken;

	/* The peer's index is on a line that it writes, so it is read only when room is short. */
	if ((uint16_t)(queue->limit - first) < count)
		look_for_room(connection, queue);
	for (taken = 0; taken < count && queue->position != queue->limit; taken++) {
		const struct rte_mbuf *frame = frames[taken];
		struct buffer buffer = empty_buffer(connection, queue, queue->position);

		if (likely(buffer.bytes != NULL && frame->data_len <= buffer.length))
			fill_slot(connection, queue, buffer.bytes,
				  rte_pktmbuf_mtod(frame, const uint8_t *), frame->data_len, 0);
		else if (!write_chain(end, frame))
			break;
	}
	if (queue->position == first)
		return taken;
	__atomic_store_n(queue->ours, queue->position, __ATOMIC_RELEASE);
	/* As in alarm.h, the sleeper's membarrier() stands for a fence here. */
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (unlikely(end->must_fence))
		rte_mb();
	if (unlikely(!(__atomic_load_n(&queue->ring->flags, __ATOMIC_RELAXED) &
		       MEMIF_NO_INTERRUPTS)))
		(void)eventfd_write(queue->interrupt, 1);
	return taken;
}

/* Receiving */

static void give_back(const struct memif_connection *connection, struct memif_queue *queue)
{
	uint16_t index = queue->position;

	if (connection->is_client) {
		for (uint16_t at = queue->given_back; at != queue->position; at++)
			memif_describe_own(connection, queue, at, connection->buffer_bytes);
		index += queue->slots;
	}
	queue->given_back = queue->position;
	queue->idle_polls = 0;
	__atomic_store_n(queue->ours, index, __ATOMIC_RELEASE);
}

/* Takes one chained or faulty frame from the ring. Returns false if it is dropped. */
static __rte_noinline bool read_chain(struct memif_end *end, struct memif_queue *queue,
				      uint16_t waiting, struct rte_mbuf *frame)
{
	struct buffer buffer;
	bool is_sound = true;
	uint64_t length = 0;

	do {
		volatile struct memif_descriptor *slot = memif_slot(queue, queue->position++);

		buffer = buffer_in(end->connection, slot);
		is_sound &= buffer.bytes != NULL;
		if (buffer.bytes != NULL && length + buffer.length <= LINK_FRAME_BYTES)
			memcpy(rte_pktmbuf_mtod_offset(frame, void *, length), buffer.bytes,
			       buffer.length);
		length += buffer.length;
		/* DPDK 22.11 leaves the flag there for the next frame in this slot. */
		slot->flags = 0;
	} while ((buffer.flags & MEMIF_FRAME_GOES_ON) && --waiting > 0);
	if (!is_sound || waiting == 0 || length < RTE_ETHER_HDR_LEN) {
		end->base.counters->drop_malformed++;
		return false;
	}
	if (length > LINK_FRAME_BYTES) {
		end->base.counters->drop_too_long_to_receive++;
		return false;
	}
	frame->data_len = length;
	frame->pkt_len = length;
	return true;
}

static unsigned int read_frames(struct memif_end *end, struct memif_queue *queue, uint16_t waiting,
				struct rte_mbuf **frames)
{
	const struct memif_connection *connection = end->connection;
	const unsigned int most = RTE_MIN(waiting, BURST_FRAMES);
	struct buffer buffers[BURST_FRAMES];
	unsigned int count;

	/* Every line is in the peer's cache, so all are asked for before the first is needed. */
	for (unsigned int i = SLOTS_PER_LINE; i < most; i += SLOTS_PER_LINE)
		rte_prefetch0(memif_slot(queue, queue->position + i));
	for (count = 0; count < most; count++) {
		struct buffer buffer =
			buffer_in(connection, memif_slot(queue, queue->position + count));

		if (unlikely(buffer.bytes == NULL || (buffer.flags & MEMIF_FRAME_GOES_ON) ||
			     buffer.length < RTE_ETHER_HDR_LEN || buffer.length > LINK_FRAME_BYTES))
			break;
		rte_prefetch0(buffer.bytes);
		rte_prefetch0(buffer.bytes + buffer.length - 1);
		buffers[count] = buffer;
	}
	if (unlikely(rte_pktmbuf_alloc_bulk(end->base.pool, frames, RTE_MAX(count, 1U)) != 0))
		return 0;
	if (unlikely(count == 0)) {
		if (read_chain(end, queue, waiting, frames[0]))
			return 1;
		rte_pktmbuf_free(frames[0]);
	}
	for (unsigned int i = 0; i < count; i++) {
		memcpy(rte_pktmbuf_mtod(frames[i], void *), buffers[i].bytes, buffers[i].length);
		frames[i]->data_len = buffers[i].length;
		frames[i]->pkt_len = buffers[i].length;
	}
	queue->position += count;
	return count;
}

static unsigned int read_ring(struct memif_end *end, struct memif_queue *queue,
			      struct rte_mbuf **frames)
{
	const struct memif_connection *connection = end->connection;
	uint16_t waiting = slots_to_read(queue);
	unsigned int count = 0;

	if (waiting == 0) {
		if (queue->given_back != queue->position && ++queue->idle_polls == IDLE_POLLS)
			give_back(connection, queue);
		return 0;
	}
	if (likely(waiting <= queue->slots)) {
		count = read_frames(end, queue, waiting, frames);
	} else {
		/* The peer has overrun the ring, so we go on from where it says that it is. */
		end->base.counters->drop_malformed++;
		queue->position += waiting;
	}
	queue->idle_polls = 0;
	if (!connection->is_client || (uint16_t)(queue->position - queue->given_back) >=
					      RTE_MIN(LENDING_BATCH, queue->slots / 4))
		give_back(connection, queue);
	return count;
}

/* Following the connection */

static bool has_frames(const struct memif_end *end)
{
	for (unsigned int i = 0; i < end->receive_count; i++) {
		if (slots_to_read(end->receive[i]) != 0)
			return true;
	}
	return false;
}

static inline bool has_changed(const struct memif_end *end)
{
	return __atomic_load_n(end->changes, __ATOMIC_ACQUIRE) !=
	       __atomic_load_n(&end->changes_seen, __ATOMIC_RELAXED);
}

static void leave_connection(struct memif_end *end)
{
	for (unsigned int i = 0; i < end->receive_count; i++)
		(void)epoll_ctl(end->base.sleep_fd, EPOLL_CTL_DEL, end->receive[i]->interrupt,
				NULL);
	memif_connection_let_go(end->connection);
}

static void take_connection(struct memif_end *end)
{
	uint32_t changes = end->changes_seen;
	struct memif_connection *connection = memif_hold_connection(end->memif, &changes);

	__atomic_store_n(&end->changes_seen, changes, __ATOMIC_RELAXED);
	end->connection = connection;
	end->receive_count = 0;
	end->next_to_read = 0;
	end->last_polls = 0;
	end->wants_wake_ups = false;
	end->hears_interrupts = true;
	if (connection == NULL)
		return;
	end->send = &connection->send.each[end->base.share % connection->send.count];
	end->takes_lock = connection->send.count < end->base.link->shares;
	for (unsigned int i = end->base.share; i < connection->receive.count;
	     i += end->base.link->shares) {
		end->receive[end->receive_count++] = &connection->receive.each[i];
		end->hears_interrupts &=
			link_watch(&end->base, connection->receive.each[i].interrupt, EDGES, NULL);
	}
}

/* Returns false while the old connection still has frames, which its peer sent before it went. */
static __rte_noinline bool follow_change(struct memif_end *end)
{
	while (has_changed(end)) {
		if (has_frames(end) && end->last_polls++ < LAST_POLLS)
			return false;
		leave_connection(end);
		take_connection(end);
		/* A sleeper on another thread has not asked the new rings for wake-ups. */
		alarm_ring(end->base.alarm);
	}
	return true;
}

static void want_wake_ups(struct memif_end *end, bool wanted)
{
	end->wants_wake_ups = wanted;
	for (unsigned int i = 0; i < end->receive_count; i++) {
		struct memif_queue *queue = end->receive[i];

		if (wanted && queue->given_back != queue->position)
			give_back(end->connection, queue);
		__atomic_store_n(&queue->ring->flags, wanted ? 0 : MEMIF_NO_INTERRUPTS,
				 __ATOMIC_RELAXED);
	}
}

/* The operations */

static unsigned int memif_send(struct link_end *base, struct rte_mbuf **frames, unsigned int count,
			       uint64_t now __rte_unused)
{
	struct memif_end *end = (struct memif_end *)base;

	if (unlikely(has_changed(end)) && !follow_change(end))
		return 0;
	if (unlikely(end->connection == NULL)) {
		end->base.counters->drop_link_stalled += count;
	} else if (likely(!end->takes_lock)) {
		count = write_ring(end, frames, count);
	} else if (rte_spinlock_trylock(&end->send->lock)) {
		count = write_ring(end, frames, count);
		rte_spinlock_unlock(&end->send->lock);
	} else {
		return 0;
	}
	rte_pktmbuf_free_bulk(frames, count);
	return count;
}

static unsigned int memif_receive(struct link_end *base, struct rte_mbuf **frames,
				  uint64_t now __rte_unused)
{
	struct memif_end *end = (struct memif_end *)base;

	if (unlikely(has_changed(end)))
		follow_change(end);
	if (unlikely(end->wants_wake_ups) && !alarm_is_set(end->base.alarm))
		want_wake_ups(end, false);
	for (unsigned int i = 0; i < end->receive_count; i++) {
		unsigned int count = read_ring(end, end->receive[end->next_to_read], frames);

		if (++end->next_to_read == end->receive_count)
			end->next_to_read = 0;
		if (count > 0)
			return count;
	}
	return 0;
}

static uint64_t memif_peer_life(struct link_end *base, const struct rte_ether_addr *mac)
{
	return memif_life_of(((struct memif_end *)base)->memif, mac);
}

static enum peer_state memif_peer_state(struct link_end *base, const struct rte_ether_addr *mac)
{
	const struct memif_end *end = (struct memif_end *)base;
	enum peer_state state = memif_state_of(end->memif, mac);

	/* Its last answers may still be in the ring. */
	return state == PEER_DEAD && has_changed(end) ? PEER_UNKNOWN : state;
}

static bool memif_ask_for_wake_ups(struct link_end *base, uint64_t now __rte_unused,
				   uint64_t *until __rte_unused)
{
	struct memif_end *end = (struct memif_end *)base;
	struct epoll_event old_edges[MEMIF_MAX_RINGS + 2];

	(void)epoll_wait(end->base.sleep_fd, old_edges, RTE_DIM(old_edges), 0);
	want_wake_ups(end, true);
	/* Another program does not fence between its index and our flag, and we cannot make it. */
	return !end->must_fence &&
	       syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0) == 0 &&
	       end->hears_interrupts &&
	       (end->connection == NULL || end->connection->peer_is_sluice);
}

static bool memif_has_work(struct link_end *base, uint64_t now __rte_unused)
{
	const struct memif_end *end = (struct memif_end *)base;

	return has_changed(end) || has_frames(end);
}

static int memif_open_end(struct link_end *base)
{
	struct memif_end *end = (struct memif_end *)base;

	end->memif = ((struct memif_link *)base->link->state)->memif;
	end->changes = memif_changes(end->memif);
	end->must_fence =
		syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0) != 0;
	if (!link_watch(base, memif_changes_fd(end->memif), EDGES, NULL))
		return FAIL(EMFILE, "cannot watch the memif link (%s): raise ulimit -n",
			    strerror(errno));
	take_connection(end);
	return 0;
}

static void memif_close_end(struct link_end *base)
{
	memif_connection_let_go(((struct memif_end *)base)->connection);
}

static bool memif_is_up(const struct link *link)
{
	return memif_is_connected(((struct memif_link *)link->state)->memif);
}

static uint32_t memif_speed_mbps(const struct link *link __rte_unused)
{
	return 100000; /* what DPDK's driver reports */
}

const struct link_ops memif_link_ops = {
	.key = "memif",
	.driver = "net_memif",
	.option = "role",
	.usage = "memif=PATH and role=server|client go together; a port's own arguments go in "
		 "brackets, as port=[net_memif0,role=server]",
	.state_bytes = sizeof(struct memif_link),
	.end_bytes = sizeof(struct memif_end),
	.open = memif_link_open,
	.close = memif_link_close,
	.open_end = memif_open_end,
	.close_end = memif_close_end,
	.send = memif_send,
	.receive = memif_receive,
	.ask_for_wake_ups = memif_ask_for_wake_ups,
	.has_work = memif_has_work,
	.peer_state = memif_peer_state,
	.peer_life = memif_peer_life,
	.is_up = memif_is_up,
	.speed_mbps = memif_speed_mbps,
};
