/* SPDX-License-Identifier: BSD-3-Clause */
/* Two of memif's ends with no devices above them, and seeded frames between. */
#include <unistd.h>

#include "../device/random.h"
#include "alarm.h"
#include "counters.h"
#include "memif.h"
#include "memif_connection.h"
#include "soft_link.h"
#include "topics.h"

#define WAIT_MS 60000

static struct side {
	struct link link;
	struct memif_link state;
	struct alarm alarm;
	struct soft_counters counters;
	struct link_end *end;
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
	struct memif_settings settings = { .buffer_bytes = buffer_bytes,
					   .log_slots = log_slots,
					   .shares = 1 };

	(void)snprintf(settings.socket, sizeof(settings.socket), "%s/link", folder);
	memset(sides, 0, sizeof(sides));
	for (unsigned int role = SERVER; role <= CLIENT; role++) {
		struct side *side = &sides[role];

		settings.is_client = role == CLIENT;
		settings.mac = (struct rte_ether_addr){ { 2, 0, 0, 0, 0, role } };
		side->link = (struct link){ .ops = &memif_link_ops,
					    .shares = 1,
					    .state = &side->state,
					    .mac = settings.mac,
					    .pool = pool };
		side->alarm.fd = eventfd(0, EFD_CLOEXEC);
		assert_ok(memif_open(&settings, &side->state.memif));
		assert_ok(link_end_open(&side->link, 0, &side->alarm, &side->counters, &side->end));
	}
}

static void close_side(struct side *side)
{
	link_end_close(side->end);
	memif_close(side->state.memif);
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
	struct rte_mbuf *frames[BURST_FRAMES];

	assert_ok(rte_pktmbuf_alloc_bulk(pool, frames, count));
	for (uint32_t i = 0, number = side->sent; i < count; i++, number++)
		fill_pattern((uint8_t *)rte_pktmbuf_append(frames[i], length_of(number)),
			     length_of(number), number);
	unsigned int taken = memif_link_ops.send(side->end, frames, count, 0);

	rte_pktmbuf_free_bulk(frames + taken, count - taken);
	side->sent += taken;
}

static void receive_some(struct side *side, bool checks)
{
	struct rte_mbuf *frames[BURST_FRAMES];
	uint8_t expected[LINK_FRAME_BYTES];
	unsigned int count = memif_link_ops.receive(side->end, frames, 0);

	for (unsigned int i = 0; i < count; i++, side->received++) {
		assert_in_range(frames[i]->pkt_len, RTE_ETHER_HDR_LEN, LINK_FRAME_BYTES);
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
		send_some(&sides[below(2)], 1 + below(BURST_FRAMES));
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
		       { 5, 400, LINK_FRAME_BYTES, 500 },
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
			send_some(goes, BURST_FRAMES);
		assert_int_equal(memif_link_ops.peer_state(stays->end, &goes->link.mac),
				 PEER_ALIVE);
		close_side(goes);
		while (memif_is_connected(stays->state.memif))
			assert_true(now_ms() < deadline && usleep(100) == 0);
		while (memif_link_ops.peer_state(stays->end, &goes->link.mac) != PEER_DEAD) {
			receive_some(stays, true);
			assert_true(now_ms() < deadline);
		}
		assert_int_equal(stays->received, 3 * BURST_FRAMES);
		assert_int_equal(memif_link_ops.peer_state(stays->end, &stays->link.mac),
				 PEER_UNKNOWN);
		close_side(stays);
	}
}

static void scribble(const struct memif_connection *connection)
{
	const struct memif_queue *queue =
		below(2) == 0 ? &connection->send.each[0] : &connection->receive.each[0];
	volatile struct memif_descriptor *slot = memif_slot(queue, below(queue->slots));
	const uint32_t end = connection->regions[0].length;
	const uint32_t edges[] = { 0,   1,       13,         LINK_FRAME_BYTES + 1,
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
			memif_hold_connection(sides[CLIENT].state.memif, &(uint32_t){ 0 });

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
	static struct link sizes = { .shares = 1, .numa_node = SOCKET_ID_ANY };
	int error = link_create_pool(&sizes, 4 * BURST_FRAMES);

	chance[0] = test_seed();
	pool = sizes.pool;
	return error;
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
