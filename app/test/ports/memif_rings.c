/* SPDX-License-Identifier: BSD-3-Clause */
/* Two of memif's ends with no devices above them, and seeded frames between. */
#include <unistd.h>

#include "../device/random.h"
#include "counters.h"
#include "link/alarm.h"
#include "link/memif/connection.h"
#include "link/memif/memif.h"
#include "link/pool.h"
#include "link/port.h"
#include "topics.h"

#define WAIT_MS 60000

static struct side {
	struct port port;
	struct alarm alarm;
	struct soft_counters counters;
	void *end;
	uint32_t sent;
	uint32_t received;
} sides[2];

static struct rte_mempool *pool;
static unsigned short chance[3];
static uint32_t longest;

static uint32_t below(uint32_t end)
{
	return nrand48(chance) % end;
}

static void open_sides(uint32_t log_slots, uint32_t buffer_bytes)
{
	struct memif_settings settings;
	char path[sizeof(folder) + 8];

	(void)snprintf(path, sizeof(path), "%s/link", folder);
	memset(sides, 0, sizeof(sides));
	for (unsigned int role = SERVER; role <= CLIENT; role++) {
		struct side *side = &sides[role];

		assert_ok(memif_settings_for_path(path, role == CLIENT, buffer_bytes, &settings));
		settings.log_slots = log_slots;
		settings.shares = side->port.queues = 1;
		settings.mac = (struct rte_ether_addr){ { 2, 0, 0, 0, 0, role } };
		side->port.pool = pool;
		side->port.mac = settings.mac;
		side->alarm.fd = eventfd(0, EFD_CLOEXEC);
		assert_ok(memif_open(&settings, &side->port.memif));
		assert_ok(
			memif_ops.open(&side->port, 0, &side->alarm, &side->counters, &side->end));
	}
}

static void close_side(struct side *side)
{
	memif_ops.close(side->end);
	memif_close(side->port.memif);
	close(side->alarm.fd);
}

static void close_sides(void)
{
	close_side(&sides[CLIENT]);
	close_side(&sides[SERVER]);
	assert_int_equal(rte_mempool_in_use_count(pool), 0);
}

static uint16_t length_of(uint32_t number)
{
	return RTE_ETHER_HDR_LEN + number * 7919 % (longest - RTE_ETHER_HDR_LEN + 1);
}

static void send_some(struct side *side, unsigned int count)
{
	struct rte_mbuf *frames[BACKEND_BURST];

	assert_ok(rte_pktmbuf_alloc_bulk(pool, frames, count));
	for (uint32_t i = 0, number = side->sent; i < count; i++, number++)
		fill_pattern((uint8_t *)rte_pktmbuf_append(frames[i], length_of(number)),
			     length_of(number), number);
	unsigned int taken = memif_ops.send(side->end, frames, count);

	rte_pktmbuf_free_bulk(frames + taken, count - taken);
	side->sent += taken;
}

static void receive_some(struct side *side, bool checks)
{
	struct rte_mbuf *frames[BACKEND_BURST];
	uint8_t expected[POOL_FRAME_BYTES];
	unsigned int count = memif_ops.receive(side->end, frames);

	for (unsigned int i = 0; i < count; i++, side->received++) {
		assert_in_range(frames[i]->pkt_len, RTE_ETHER_HDR_LEN, POOL_FRAME_BYTES);
		if (!checks)
			continue;
		assert_int_equal(frames[i]->pkt_len, length_of(side->received));
		fill_pattern(expected, frames[i]->pkt_len, side->received);
		assert_ok(
			memcmp(rte_pktmbuf_mtod(frames[i], void *), expected, frames[i]->pkt_len));
	}
	rte_pktmbuf_free_bulk(frames, count);
}

static void take_a_step(bool checks)
{
	if (below(2) == 0)
		send_some(&sides[below(2)], 1 + below(BACKEND_BURST));
	else
		receive_some(&sides[below(2)], checks);
}

static void frames_keep_their_bytes_and_order(void **state __rte_unused)
{
	/* Rings of two slots, indices that wrap, and frames that take many buffers. */
	static const struct {
		uint32_t log_slots, buffer_bytes, longest, frames;
	} shapes[] = { { 1, 2048, 2048, 300 },
		       { 8, 64, 64, 70000 },
		       { 5, 400, POOL_FRAME_BYTES, 500 },
		       { 8, 4224, 4224, 1000 } };

	for (size_t i = 0; i < COUNT_OF(shapes); i++) {
		uint64_t deadline = now_ms() + WAIT_MS;

		longest = shapes[i].longest;
		open_sides(shapes[i].log_slots, shapes[i].buffer_bytes);
		while (RTE_MIN(sides[SERVER].received, sides[CLIENT].received) < shapes[i].frames) {
			take_a_step(true);
			assert_true(now_ms() < deadline);
		}
		for (unsigned int role = SERVER; role <= CLIENT; role++)
			assert_true(is_zero((const uint8_t *)&sides[role].counters,
					    sizeof(sides[role].counters)));
		close_sides();
	}
}

static void what_a_peer_sent_last_is_read_before_it_is_dead(void **state __rte_unused)
{
	for (unsigned int role = SERVER; role <= CLIENT; role++) {
		struct side *goes = &sides[role], *stays = &sides[!role];
		uint64_t deadline = now_ms() + WAIT_MS;

		longest = 200;
		open_sides(8, 2048);
		for (int i = 0; i < 3; i++)
			send_some(goes, BACKEND_BURST);
		assert_int_equal(memif_ops.peer_state(stays->end, &goes->port.mac), PEER_ALIVE);
		close_side(goes);
		while (memif_is_connected(stays->port.memif))
			assert_true(now_ms() < deadline && usleep(100) == 0);
		while (memif_ops.peer_state(stays->end, &goes->port.mac) != PEER_DEAD) {
			receive_some(stays, true);
			assert_true(now_ms() < deadline);
		}
		assert_int_equal(stays->received, 3 * BACKEND_BURST);
		assert_int_equal(memif_ops.peer_state(stays->end, &stays->port.mac), PEER_UNKNOWN);
		close_side(stays);
	}
}

static void scribble(const struct memif_connection *connection)
{
	const struct memif_queue *queue =
		below(2) == 0 ? &connection->send.each[0] : &connection->receive.each[0];
	volatile struct memif_descriptor *slot = memif_slot(queue, below(queue->slots));
	const uint32_t end = connection->regions[0].length;
	const uint32_t edges[] = { 0,   1,       13,         POOL_FRAME_BYTES + 1,
				   end, end - 1, UINT32_MAX, below(end) };
	uint32_t value = edges[below(COUNT_OF(edges))];

	switch (below(16)) {
	case 0:
		queue->ring->head += below(2) == 0 ? value : below(queue->slots);
		break;
	case 1:
		queue->ring->tail += below(2) == 0 ? value : below(queue->slots);
		break;
	case 2:
		queue->ring->flags = value;
		break;
	case 3:
		slot->region = value;
		break;
	case 4 ... 7:
		slot->flags = value;
		break;
	case 8 ... 11:
		slot->length = value;
		break;
	default:
		slot->offset = value;
	}
}

static void nothing_in_the_rings_is_trusted(void **state __rte_unused)
{
	uint64_t dropped[2] = { 0 };

	longest = 1200;
	for (uint32_t round = 0; round < 20 * test_length(); round++) {
		open_sides(1 + round % 6, 512);
		struct memif_connection *connection =
			memif_hold_connection(sides[CLIENT].port.memif, &(uint32_t){ 0 });

		for (int step = 0; step < 300; step++) {
			scribble(connection);
			take_a_step(false);
		}
		memif_connection_let_go(connection);
		for (unsigned int role = SERVER; role <= CLIENT; role++)
			dropped[role] += sides[role].counters.drop_malformed;
		close_sides();
	}
	assert_true(dropped[SERVER] > 0 && dropped[CLIENT] > 0);
}

static int make_pool(void **state __rte_unused)
{
	chance[0] = test_seed();
	return pool_create(4 * BACKEND_BURST, 1, SOCKET_ID_ANY, &pool);
}

static int free_pool(void **state __rte_unused)
{
	rte_mempool_free(pool);
	return 0;
}

int test_memif_rings(void)
{
	const struct CMUnitTest tests[] = {
		LINK_TEST(frames_keep_their_bytes_and_order),
		LINK_TEST(what_a_peer_sent_last_is_read_before_it_is_dead),
		LINK_TEST(nothing_in_the_rings_is_trusted),
	};

	return cmocka_run_group_tests_name("rings", tests, make_pool, free_pool);
}
