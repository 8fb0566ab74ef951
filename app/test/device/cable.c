/* SPDX-License-Identifier: BSD-3-Clause */
#include "cable.h"

#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#define QUEUES 2
#define POOL_FRAMES 2048
#define SHORTEST_FRAME 60u

static struct rte_ring *to_device[QUEUES];
static struct rte_ring *from_device[QUEUES];
static struct rte_mempool *pool;
static int port;

static struct rte_ring *make_ring(const char *direction, int queue, unsigned int frames)
{
	char name[RTE_RING_NAMESIZE];

	(void)snprintf(name, sizeof(name), "cable_%s%d", direction, queue);
	struct rte_ring *ring = rte_ring_create(name, frames, SOCKET_ID_ANY, RING_F_EXACT_SZ);

	assert_non_null(ring);
	return ring;
}

void cable_open(void)
{
	pool = rte_pktmbuf_pool_create("cable", POOL_FRAMES, 0, 0,
				       sizeof(struct raw_frame) + RTE_PKTMBUF_HEADROOM,
				       SOCKET_ID_ANY);
	assert_non_null(pool);
	for (int queue = 0; queue < QUEUES; queue++) {
		to_device[queue] = make_ring("to", queue, POOL_FRAMES);
		from_device[queue] = make_ring("from", queue, CABLE_FRAMES);
	}
	port = rte_eth_from_rings("cable", to_device, QUEUES, from_device, QUEUES, rte_socket_id());
	assert_true(port >= 0);
}

void cable_empty(void)
{
	void *mbuf;

	for (int queue = 0; queue < QUEUES; queue++) {
		while (rte_ring_dequeue(to_device[queue], &mbuf) == 0 ||
		       rte_ring_dequeue(from_device[queue], &mbuf) == 0)
			rte_pktmbuf_free(mbuf);
	}
}

void cable_close(void)
{
	struct rte_eth_dev_info info;

	assert_ok(rte_eth_dev_info_get(port, &info));
	assert_ok(rte_dev_remove(info.device));
	/* The device has given back every frame that it was sent. */
	assert_int_equal(rte_mempool_in_use_count(pool), 0);
	for (int queue = 0; queue < QUEUES; queue++) {
		rte_ring_free(to_device[queue]);
		rte_ring_free(from_device[queue]);
	}
	rte_mempool_free(pool);
}

void cable_put(const struct raw_frame *frame)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);

	assert_non_null(mbuf);
	char *bytes = rte_pktmbuf_append(mbuf, RTE_MAX(frame->length, SHORTEST_FRAME));

	memset(bytes, 0xee, SHORTEST_FRAME);
	memcpy(bytes, frame->bytes, frame->length);
	assert_ok(rte_ring_enqueue(to_device[0], mbuf));
}

bool cable_get(struct raw_frame *frame)
{
	struct rte_mbuf *mbuf;

	if (rte_ring_dequeue(from_device[0], (void **)&mbuf) != 0)
		return false;
	frame->length = mbuf->pkt_len;
	assert_true(frame->length == mbuf->data_len && frame->length <= sizeof(frame->bytes));
	memcpy(frame->bytes, rte_pktmbuf_mtod(mbuf, void *), frame->length);
	rte_pktmbuf_free(mbuf);
	return true;
}

unsigned int cable_waiting(void)
{
	return rte_ring_count(from_device[0]);
}
