/* SPDX-License-Identifier: BSD-3-Clause */
/* Right conversations on each transport, and the usual troubles. */
#include <rte_common.h>

#include "roce_target.h"

#define MTU 256
#define CNP 0x81

static enum role role;

/* The pair of bytes flips nothing until it is mutated. */
#define SEND(...) \
	seed_step(PACKET, &(struct packet_step){ role, __VA_ARGS__ }, sizeof(struct packet_step), \
		  (uint8_t[]){ 12, 0 }, 2)
#define REQUEST(...) SEED(POST, struct post_step, role, __VA_ARGS__)

static void post_receives(int count)
{
	for (int i = 0; i < count; i++)
		SEED(RECEIVE, struct post_step, role, .split = i * 20, .offset = i * 100,
		     .length = 700);
}

static void sends(void)
{
	post_receives(4);
	SEND(SEND_ONLY, ASKS_FOR_ACK, .length = 30);
	SEND(SEND_ONLY_IMM, IS_MARKED, .length = 200);
	SEND(SEND_FIRST, JOINS_BURST, .length = MTU);
	SEND(SEND_MIDDLE, .length = MTU);
	SEND(SEND_LAST_IMM, ASKS_FOR_ACK, .length = 5);
	SEND(SEND_ONLY, role == UD ? IS_MULTICAST : 0, .length = 8, .repeats = 2);
}

static void write_to(uint8_t region)
{
	SEND(WRITE_FIRST, .region = region, .offset = REGION_BYTES - 7 * MTU - 9, .length = MTU,
	     .dma_length = 7 * MTU + 9);
	SEND(WRITE_MIDDLE, .length = MTU, .repeats = 5);
	SEND(WRITE_LAST, ASKS_FOR_ACK, .length = 9);
}

static void writes(void)
{
	post_receives(1);
	SEND(WRITE_ONLY, .length = 8, .dma_length = 8, .repeats = 3);
	write_to(WRITABLE);
	SEND(WRITE_ONLY_IMM, ASKS_FOR_ACK, .offset = 3, .length = 99, .dma_length = 99,
	     .session = 1);
}

static void reads(void)
{
	SEND(READ_REQUEST, .region = READABLE, .offset = REGION_BYTES - 600, .dma_length = 600);
	SEND(READ_REQUEST, .region = READABLE, .dma_length = 300, .psn_skip = -2);
	SEND(FETCH_ADD, .region = ATOMIC, .offset = 8, .operand = 1);
	SEND(COMPARE_SWAP, .operand = 3);
	SEND(COMPARE_SWAP, .operand = 3, .psn_skip = -1);
	SEED(WITHDRAW, struct key_step, role, READABLE);
	SEND(READ_REQUEST, .region = READABLE, .dma_length = 8);
}

static void repeat_past_the_end(void)
{
	SEND(READ_REQUEST, .dma_length = 2 * MTU);
	SEND(READ_REQUEST, .offset = REGION_BYTES - MTU, .dma_length = 2 * MTU, .psn_skip = -2);
}

static void gaps(void)
{
	SEND(WRITE_ONLY, .length = 8, .dma_length = 8, .psn_skip = 1, .repeats = 1);
	SEND(WRITE_ONLY, ASKS_FOR_ACK, .length = 8, .dma_length = 8, .psn_skip = -4);
	SEND(WRITE_ONLY, ASKS_FOR_ACK, .length = 8, .dma_length = 8, .psn_skip = 1);
	SEED(PAUSE, uint8_t, 14);
	SEND(SEND_ONLY, ASKS_FOR_ACK, .length = 8, .psn_skip = 1);
}

static void requests(void)
{
	REQUEST(SLUICE_OP_WRITE, .length = 600);
	REQUEST(SLUICE_OP_READ, .split = 100, .length = 600);
	REQUEST(SLUICE_OP_FETCH_ADD, .length = 8);
	REQUEST(SLUICE_OP_READ, .length = 20);
	SEND(ACKNOWLEDGE, .psn_skip = 2);
	SEND(READ_FIRST, .length = MTU);
	SEND(READ_MIDDLE, .length = MTU);
	SEND(READ_LAST, .length = 600 - 2 * MTU);
	SEND(ATOMIC_ACKNOWLEDGE, .operand = 1);
	SEND(READ_ONLY, .length = 20);
}

static void refusals(void)
{
	for (int i = 0; i < 3; i++)
		REQUEST(SLUICE_OP_SEND, .length = 2000);
	SEND(ACKNOWLEDGE, .syndrome = RNR_NAK | 1);
	SEED(PAUSE, uint8_t, 10);
	SEND(ACKNOWLEDGE, .syndrome = NAK_SEQUENCE, .psn_skip = 2);
	SEND(CNP ^ program_queue(role)->transport, .length = 16);
	SEED(PAUSE, uint8_t, 13);
	SEND(ACKNOWLEDGE, .psn_skip = 4);
	SEED(PAUSE, uint8_t, 16);
	SEND(ACKNOWLEDGE, .syndrome = NAK_ACCESS);
}

static void flushes(void)
{
	SEND(FLUSH, .placement = 1, .dma_length = 100);
	SEND(FLUSH, .region = PERSISTENT, .placement = 2, .dma_length = 100);
	SEND(ATOMIC_WRITE, .region = PERSISTENT, .length = 8, .dma_length = 8);
	SEND(FLUSH, .region = PERSISTENT, .placement = 0x13);
	SEED(SYNC, uint8_t, 0);
	SEED(PAUSE, uint8_t, 12);
	SEED(SYNC, uint8_t, 0);
	SEED(PAUSE, uint8_t, 12);
	REQUEST(SLUICE_OP_FLUSH);
	REQUEST(SLUICE_OP_ATOMIC_WRITE, .length = 8);
	SEND(READ_ONLY, .repeats = 1);
}

static void use_and_lose(uint8_t region, bool by_the_peer)
{
	seed_begin();
	SEED(GRANT, struct key_step, role, region);
	post_receives(1);
	write_to(region);
	SEND(READ_REQUEST, .region = region, .offset = 1400, .dma_length = 300);
	SEND(FETCH_ADD, .region = region, .operand = 1);
	if (by_the_peer)
		SEND(SEND_ONLY_INVALIDATE, .region = region, .length = 4);
	else
		SEED(WITHDRAW, struct key_step, role, region);
	SEND(WRITE_ONLY, .region = region, .length = 8, .dma_length = 8);
	seed_end();
}

/* Each is one step from a right request. The window is bound to another QP. */
static void trespass(uint8_t operation)
{
	static const struct packet_step mistakes[] = {
		{ .flags = HAS_STALE_KEY },     { .offset = -8 },
		{ .offset = REGION_BYTES - 7 }, { .offset = RTE_ALIGN_FLOOR(REGION_BYTES, 8) },
		{ .region = FOREIGN },          { .region = DMA_KEY },
		{ .region = BUFFERS },          { .region = WINDOW_2 },
	};

	seed_begin();
	SEED(GRANT, struct key_step, RC_SHARED, WINDOW_2);
	for (const struct packet_step *each = mistakes; each < mistakes + COUNT_OF(mistakes);
	     each++) {
		SEED(CONNECT, struct connect_step, role);
		SEND(operation, each->flags, each->region, each->offset, .dma_length = 8,
		     .length = operation == WRITE_ONLY || operation == ATOMIC_WRITE ? 8 : 0,
		     .operand = 1);
	}
	seed_end();
}

void roce_make_seeds(void)
{
	static void (*const talks[])(
		void) = { sends, writes, reads, gaps, requests, refusals, repeat_past_the_end };
	static const uint8_t flags[] = { 0, OVER_IPV6 | ON_SECOND_SHARE | RECEIVES_INLINE |
						    HAS_TIMER };

	for (role = 0; role < ROLES; role++) {
		for (size_t i = 0; i < COUNT_OF(talks) * COUNT_OF(flags); i++) {
			seed_begin();
			SEED(CONNECT, struct connect_step, role, flags[i % COUNT_OF(flags)]);
			talks[i / COUNT_OF(flags)]();
			seed_end();
		}
	}
	for (role = 0; role < ROLES; role++) {
		if (role == RC || role == UC || role == XRC_TARGET || role == DC_TARGET) {
			trespass(WRITE_ONLY);
			trespass(READ_REQUEST);
			trespass(FETCH_ADD);
		}
	}
	role = RC;
	trespass(ATOMIC_WRITE);
	seed_begin();
	flushes();
	seed_end();
	for (int region = 0; region < REGIONS; region++) {
		use_and_lose(region, false);
		use_and_lose(region, true);
	}
}
