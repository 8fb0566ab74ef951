/* SPDX-License-Identifier: BSD-3-Clause */
/* The shared memory of one memif connection. The peer may write anything in it at any time. */
#ifndef SLUICE_SOFT_MEMIF_CONNECTION_H
#define SLUICE_SOFT_MEMIF_CONNECTION_H

#include <stdbool.h>

#include <rte_ether.h>
#include <rte_spinlock.h>

#include "memif_protocol.h"

/* Our own record of a ring. Positions count slots, and wrap at 2^16. */
struct memif_queue {
	struct memif_ring *ring __rte_cache_aligned;
	uint16_t *ours; /* the ring's head or tail */
	const uint16_t *theirs;
	uint16_t slots;
	uint16_t position;
	uint16_t limit;        /* to send: the end of the room, as of the last look */
	uint16_t given_back;   /* to receive: the position that the peer has been told */
	uint32_t first_buffer; /* a client's: its offset in region 0 */
	uint32_t idle_polls;
	int interrupt;       /* an eventfd, which the writer writes */
	rte_spinlock_t lock; /* among shares that send on one ring */
};

struct memif_region {
	uint8_t *bytes;
	uint64_t length;
};

struct memif_queues {
	unsigned int count;
	struct memif_queue each[MEMIF_MAX_RINGS];
};

struct memif_connection {
	bool is_client;
	bool peer_is_sluice;
	struct rte_ether_addr peer_mac; /* known only of Sluice, and otherwise zeros */
	uint32_t buffer_bytes;          /* these two are a client's */
	uint32_t buffer_stride;
	uint32_t holders;
	uint32_t number; /* the interface's count of changes once it was made */
	uint32_t takers; /* the shares that have come for it */
	unsigned int region_count;
	struct memif_region regions[MEMIF_MAX_REGIONS];
	struct memif_queues send;
	struct memif_queues receive;
};

/* It has one holder. The last to let go unmaps it. Letting go takes NULL. */
struct memif_connection *memif_connection_create(bool is_client);
void memif_connection_let_go(struct memif_connection *connection);

/* A client makes its region and rings. Returns the region's descriptor, or a negative errno. */
int memif_connection_build(struct memif_connection *connection, unsigned int rings,
			   unsigned int log_slots, uint32_t buffer_bytes);
/* A server takes what the client describes, and `fd` too. Each gives NULL, or why it will not. */
const char *memif_connection_add_region(struct memif_connection *connection,
					const struct memif_message *message, int fd);
const char *memif_connection_add_ring(struct memif_connection *connection,
				      const struct memif_message *message, int fd);
/* Readies the rings. For a client, only once the server is connected, since DPDK's resets them. */
const char *memif_connection_start(struct memif_connection *connection);

/* A client never reads where its buffers are from the ring. */
static inline uint32_t memif_own_buffer(const struct memif_connection *connection,
					const struct memif_queue *queue, uint16_t position)
{
	return queue->first_buffer + (position & (queue->slots - 1)) * connection->buffer_stride;
}

static inline volatile struct memif_descriptor *memif_slot(const struct memif_queue *queue,
							   uint16_t position)
{
	return &queue->ring->slots[position & (queue->slots - 1)];
}

static inline void memif_describe_own(const struct memif_connection *connection,
				      const struct memif_queue *queue, uint16_t position,
				      uint32_t length)
{
	volatile struct memif_descriptor *slot = memif_slot(queue, position);

	slot->flags = 0;
	slot->region = 0;
	slot->length = length;
	slot->offset = memif_own_buffer(connection, queue, position);
}

#endif
