/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests that break the rules: each gets its NAK, stores nothing, and stops the QP. */
#include "script.h"
#include "topics.h"

#define RESERVED_OPCODE 0x1f

enum place { IDLE, IN_A_SEND, IN_A_WRITE };

/* Sends the first packet of a message of three, and returns the next PSN. */
static uint32_t start_at(enum place place)
{
	script_connect(IPV4, NULL);
	post_receive(&script.end, 1, 0, 4 * MTU);
	if (place == IDLE)
		return 0;
	PEER_SEND(place == IN_A_SEND ? SEND_FIRST : WRITE_FIRST, AT(0), .dma_length = 2 * MTU + 8,
		  .length = MTU);
	expect_silence();
	assert_memory_equal(script.end.memory, script.data, MTU);
	memset(script.end.memory, 0, MTU);
	return 1;
}

static void expect_refusal(uint8_t syndrome, uint32_t psn)
{
	expect_acknowledge(syndrome, psn);
	await_event(&script.fixture, syndrome == NAK_ACCESS ? SLUICE_EVENT_QP_ACCESS_ERROR
							    : SLUICE_EVENT_QP_INVALID_REQUEST);
	expect_status(1, SLUICE_FLUSHED);
	PEER_SEND(WRITE_ONLY, .psn = psn, .ack_requested = true, AT(0), .dma_length = 4,
		  .length = 4);
	expect_silence();
	assert_true(is_zero(script.end.memory, END_BYTES));
}

/*
 * The packet's address is an offset in the QP's memory, and its rkey is XORed with the right one.
 */
static void check_refused(enum place place, struct packet packet, uint8_t syndrome)
{
	packet.psn = start_at(place);
	packet.ack_requested = true;
	packet.address += (uintptr_t)script.end.memory;
	packet.rkey ^= sluice_mr_rkey(script.end.mr);
	packet.swap_or_add = 1;
	peer_send(packet);
	expect_refusal(syndrome, packet.psn);
}

static void every_wrong_sequence_of_opcodes_is_refused(void **state)
{
	static const struct {
		struct packet packet;
		enum place belongs;
	} requests[] = {
		{ { SEND_FIRST, .length = MTU }, IDLE },
		{ { SEND_MIDDLE, .length = MTU }, IN_A_SEND },
		{ { SEND_LAST, .length = 8 }, IN_A_SEND },
		{ { SEND_LAST_IMM, .length = 8 }, IN_A_SEND },
		{ { SEND_ONLY, .length = 8 }, IDLE },
		{ { SEND_ONLY_IMM, .length = 8 }, IDLE },
		{ { WRITE_FIRST, .dma_length = MTU + 8, .length = MTU }, IDLE },
		{ { WRITE_MIDDLE, .length = MTU }, IN_A_WRITE },
		{ { WRITE_LAST, .length = 8 }, IN_A_WRITE },
		{ { WRITE_LAST_IMM, .length = 8 }, IN_A_WRITE },
		{ { WRITE_ONLY, .dma_length = 8, .length = 8 }, IDLE },
		{ { WRITE_ONLY_IMM, .dma_length = 8, .length = 8 }, IDLE },
		{ { READ_REQUEST, .dma_length = 8 }, IDLE },
		{ { .opcode = COMPARE_SWAP }, IDLE },
		{ { .opcode = FETCH_ADD }, IDLE },
	};

	(void)state;
	for (enum place place = IDLE; place <= IN_A_WRITE; place++) {
		for (size_t i = 0; i < COUNT_OF(requests); i++) {
			if (requests[i].belongs != place)
				check_refused(place, requests[i].packet, NAK_INVALID_REQUEST);
		}
		check_refused(place, (struct packet){ .opcode = RESERVED_OPCODE },
			      NAK_INVALID_REQUEST);
	}
}

static void wrong_lengths_are_refused(void **state)
{
	static const struct {
		enum place place;
		struct packet packet;
	} requests[] = {
		{ IDLE, { SEND_FIRST, .length = MTU - 1 } },
		{ IDLE, { SEND_FIRST, .length = 2 * MTU } },
		{ IDLE, { SEND_ONLY, .length = MTU + 1 } },
		{ IN_A_SEND, { SEND_MIDDLE, .length = MTU - 4 } },
		{ IN_A_SEND, { SEND_LAST, .length = MTU + 1 } },
		{ IDLE, { WRITE_ONLY, .dma_length = 8, .length = 7 } },
		{ IDLE, { WRITE_ONLY, .dma_length = 8, .length = 9 } },
		{ IDLE, { WRITE_ONLY, .dma_length = 0, .length = 4 } },
		{ IDLE, { WRITE_ONLY, .dma_length = MTU + 4, .length = MTU + 4 } },
		{ IDLE, { WRITE_FIRST, .dma_length = MTU, .length = MTU } },
		{ IDLE, { WRITE_FIRST, .dma_length = 8, .length = MTU } },
		{ IDLE, { WRITE_FIRST, .dma_length = 0x80000001, .length = MTU } },
		{ IN_A_WRITE, { WRITE_MIDDLE, .length = 8 } },
		{ IN_A_WRITE, { WRITE_LAST, .length = MTU } },
		{ IN_A_WRITE, { WRITE_LAST, .length = MTU + 8 } },
		{ IDLE, { READ_REQUEST, .dma_length = 0x80000001 } },
		{ IDLE, { READ_REQUEST, .dma_length = 4, .length = 4 } },
		{ IDLE, { FETCH_ADD, .length = 8 } },
		{ IDLE, { FETCH_ADD, .address = 4 } },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(requests); i++)
		check_refused(requests[i].place, requests[i].packet, NAK_INVALID_REQUEST);
}

static void an_empty_last_packet_is_refused(void **state)
{
	(void)state;
	check_refused(IN_A_SEND, (struct packet){ .opcode = SEND_LAST }, NAK_INVALID_REQUEST);
	check_refused(IN_A_SEND, (struct packet){ .opcode = SEND_LAST_IMM }, NAK_INVALID_REQUEST);
	check_refused(IN_A_WRITE, (struct packet){ .opcode = WRITE_LAST }, NAK_INVALID_REQUEST);
}

static void wrong_keys_and_ranges_are_refused(void **state)
{
	static const struct packet requests[] = {
		{ WRITE_ONLY, .dma_length = 8, .length = 8 },
		{ WRITE_ONLY_IMM, .dma_length = 8, .length = 8 },
		{ WRITE_FIRST, .dma_length = MTU + 8, .length = MTU },
		{ READ_REQUEST, .dma_length = MTU + 8 },
		{ COMPARE_SWAP, .dma_length = 8 },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(requests); i++) {
		const struct {
			uint64_t offset;
			uint32_t key_change;
		} mistakes[] = {
			{ 0, 1 },
			{ 0, 0x80000000 },
			{ -8, 0 },
			{ END_BYTES - requests[i].dma_length + 8, 0 },
			{ UINT64_C(1) << 32, 0 },
		};

		for (size_t j = 0; j < COUNT_OF(mistakes); j++) {
			struct packet packet = requests[i];

			packet.address = mistakes[j].offset;
			packet.rkey = mistakes[j].key_change;
			check_refused(IDLE, packet, NAK_ACCESS);
		}
	}
}

static void a_key_can_go_in_the_middle_of_a_write(void **state)
{
	(void)state;
	uint32_t psn = start_at(IN_A_WRITE);
	struct sluice_mr *old = script.end.mr;

	assert_ok(sluice_mr_register(script.fixture.pd, script.end.memory, END_BYTES,
				     ALL_REMOTE_ACCESS, &script.end.mr));
	assert_ok(sluice_mr_deregister(old));
	PEER_SEND(WRITE_MIDDLE, .psn = psn, .length = MTU);
	expect_refusal(NAK_ACCESS, psn);
}

static void a_send_does_not_pass_the_end_of_its_receive(void **state)
{
	(void)state;
	post_receive(&script.end, 1, 0, MTU + 7);
	PEER_SEND(SEND_FIRST, .psn = 0, .length = MTU);
	PEER_SEND(SEND_LAST, .psn = 1, .length = 8);
	expect_acknowledge(NAK_INVALID_REQUEST, 1);
	expect_status(1, SLUICE_LOCAL_LENGTH_ERROR);
	assert_true(is_zero(script.end.memory + MTU + 7, MTU));
}

static void too_many_reads_are_refused_after_the_others_are_served(void **state)
{
	(void)state;
	script_connect(IPV4, &(struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_RESPONDER_DEPTH,
							 .responder_depth = 2 });
	post_receive(&script.end, 1, 0, 0);
	for (uint32_t psn = 0; psn < 3; psn++)
		PEER_SEND(READ_REQUEST, .psn = psn, AT(0), .dma_length = 8);
	expect_packet(READ_ONLY, 0);
	expect_packet(READ_ONLY, 1);
	expect_refusal(NAK_INVALID_REQUEST, 2);
}

int test_refusals(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT_TEST(every_wrong_sequence_of_opcodes_is_refused),
		SCRIPT_TEST(wrong_lengths_are_refused),
		SCRIPT_TEST(an_empty_last_packet_is_refused),
		SCRIPT_TEST(wrong_keys_and_ranges_are_refused),
		SCRIPT_TEST(a_key_can_go_in_the_middle_of_a_write),
		SCRIPT_TEST(a_send_does_not_pass_the_end_of_its_receive),
		SCRIPT_TEST(too_many_reads_are_refused_after_the_others_are_served),
	};

	return SCRIPT_RUN("refusals", tests);
}
