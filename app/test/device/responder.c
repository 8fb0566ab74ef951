/* SPDX-License-Identifier: BSD-3-Clause */
/* What the responder answers to requests that are valid, whether in order, early or repeated. */
#include "script.h"
#include "topics.h"

static void write_word(uint32_t psn)
{
	PEER_SEND(WRITE_ONLY, .psn = psn, .ack_requested = true, AT(4 * psn), .dma_length = 4,
		  .length = 4);
}

static uint64_t *word_at(size_t offset)
{
	return (uint64_t *)(script.end.memory + offset);
}

/* The responses to a READ of the QP's memory. */
static void expect_read_data(uint32_t psn, uint32_t offset, uint32_t length)
{
	for (uint32_t done = 0; done == 0 || done < length; done += MTU) {
		bool last = length - done <= MTU;
		uint8_t opcode = done == 0 ? (last ? READ_ONLY : READ_FIRST)
					   : (last ? READ_LAST : READ_MIDDLE);
		struct packet packet = expect_packet(opcode, psn++);

		assert_int_equal(packet.syndrome, ACK);
		assert_int_equal(packet.length, last ? length - done : MTU);
		assert_memory_equal(packet.payload, script.end.memory + offset + done,
				    packet.length);
	}
}

static void messages_are_assembled_and_counted(void **state)
{
	(void)state;
	for (enum family family = IPV4; family <= IPV6; family++) {
		script_connect(family, NULL);
		post_receive(&script.end, 1, 0, 3 * MTU);
		post_receive(&script.end, 2, 0, 0);
		PEER_SEND(SEND_FIRST, .psn = 0, .length = MTU);
		PEER_SEND(SEND_MIDDLE, .psn = 1, .length = MTU);
		expect_nothing_completed();
		PEER_SEND(SEND_LAST_IMM, .psn = 2, .ack_requested = true, .length = 1,
			  .imm = 0x01020304);
		assert_int_equal(expect_acknowledge(ACK, 2).msn, 1);
		struct sluice_completion completion = expect_status(1, SLUICE_SUCCESS);

		assert_int_equal(completion.length, 2 * MTU + 1);
		assert_int_equal(completion.imm, 0x01020304);
		assert_memory_equal(script.end.memory, script.data, 2 * MTU + 1);
		assert_true(is_zero(script.end.memory + 2 * MTU + 1, MTU));

		PEER_SEND(WRITE_FIRST, .psn = 3, AT(3 * MTU), .dma_length = MTU + 2, .length = MTU);
		PEER_SEND(WRITE_LAST_IMM, .psn = 4, .ack_requested = true, .length = 2, .imm = 5);
		assert_int_equal(expect_acknowledge(ACK, 4).msn, 2);
		assert_int_equal(expect_status(2, SLUICE_SUCCESS).length, MTU + 2);
		assert_memory_equal(script.end.memory + 3 * MTU, script.data + 3 * MTU, MTU + 2);
		assert_true(is_zero(script.end.memory + 4 * MTU + 2, MTU));
	}
}

static void one_ack_covers_a_burst(void **state)
{
	(void)state;
	for (uint32_t psn = 0; psn < 20; psn++)
		write_word(psn);
	assert_int_equal(expect_acknowledge(ACK, 19).msn, 20);
	expect_silence();
	assert_int_equal(counted("rx_write_requests"), 20);
}

static void a_gap_gets_one_nak(void **state)
{
	(void)state;
	write_word(0);
	expect_acknowledge(ACK, 0);
	write_word(2);
	assert_int_equal(expect_acknowledge(NAK_SEQUENCE, 1).msn, 1);
	for (uint32_t psn = 3; psn < 6; psn++) {
		write_word(psn);
		expect_silence();
	}
	assert_true(is_zero(script.end.memory + 4, 64));
	assert_int_equal(counted("out_of_sequence"), 4);
	write_word(1);
	expect_acknowledge(ACK, 5);
	write_word(7);
	expect_acknowledge(NAK_SEQUENCE, 6);
}

static void early_packets_run_in_order_once_their_gap_closes(void **state)
{
	(void)state;
	post_receive(&script.end, 1, 8 * MTU, 8);
	PEER_SEND(WRITE_LAST, .psn = 2, .length = MTU);
	expect_acknowledge(NAK_SEQUENCE, 0);
	PEER_SEND(SEND_ONLY, .psn = 4, .length = 8);
	expect_silence();
	PEER_SEND(WRITE_MIDDLE, .psn = 1, .length = MTU);
	expect_acknowledge(NAK_SEQUENCE, 0);
	assert_true(is_zero(script.end.memory, 9 * MTU));
	PEER_SEND(WRITE_FIRST, .psn = 0, AT(0), .dma_length = 3 * MTU, .length = MTU);
	expect_acknowledge(NAK_SEQUENCE, 3);
	assert_memory_equal(script.end.memory, script.data, 3 * MTU);
	expect_nothing_completed();
	PEER_SEND(READ_REQUEST, .psn = 3, AT(0), .dma_length = 4);
	expect_read_data(3, 0, 4);
	expect_acknowledge(ACK, 4);
	expect_status(1, SLUICE_SUCCESS);
}

static void early_packets_go_with_a_refusal_and_with_time(void **state)
{
	(void)state;
	write_word(2);
	PEER_SEND(SEND_ONLY, .psn = 1, .length = 8);
	expect_acknowledge(NAK_SEQUENCE, 0);
	write_word(0);
	assert_int_equal(expect_packet(ACKNOWLEDGE, 1).syndrome & 0xe0, RNR_NAK);
	post_receive(&script.end, 1, 64, 8);
	PEER_SEND(SEND_ONLY, .psn = 1, .ack_requested = true, .length = 8);
	expect_acknowledge(ACK, 1);

	write_word(3);
	expect_acknowledge(NAK_SEQUENCE, 2);
	fixture_idle(&script.fixture, 300);
	settle();
	write_word(2);
	expect_acknowledge(ACK, 2);
}

/* Soft-RoCE waits for ever if an ACK overtakes what it sends again, and the next is lost. */
static void an_ack_that_may_overtake_a_message_is_repeated(void **state)
{
	(void)state;
	PEER_SEND(WRITE_LAST, .psn = 1, .ack_requested = true, .length = MTU);
	expect_acknowledge(NAK_SEQUENCE, 0);
	/* It first closes the gap, and is then a duplicate. */
	for (int round = 0; round < 2; round++) {
		PEER_SEND(WRITE_FIRST, .psn = 0, AT(0), .dma_length = 2 * MTU, .length = MTU);
		for (int acks = round == 0 ? 5 : 4; acks > 0; acks--)
			expect_acknowledge(ACK, 1);
	}
	/* None names a READ, whose data it might be taken for. */
	PEER_SEND(WRITE_FIRST, .psn = 0, AT(0), .dma_length = 2 * MTU, .length = MTU);
	PEER_SEND(READ_REQUEST, .psn = 2, AT(0), .dma_length = 4);
	expect_read_data(2, 0, 4);
	fixture_idle(&script.fixture, 300);
	expect_silence();
}

static void a_packet_lost_twice_gets_a_second_nak(void **state)
{
	(void)state;
	for (int attempt = 0; attempt < 2; attempt++) {
		write_word(1);
		write_word(2);
		expect_acknowledge(NAK_SEQUENCE, 0);
		expect_silence();
	}
}

/* A NAK would name a PSN that was never sent, which a requester ignores. */
static void a_gap_that_closes_within_a_burst_gets_an_ack(void **state)
{
	(void)state;
	write_word(1);
	write_word(0);
	write_word(1);
	expect_acknowledge(ACK, 1);
	PEER_SEND(READ_REQUEST, .psn = 3, AT(0), .dma_length = 4);
	write_word(2);
	expect_acknowledge(NAK_SEQUENCE, 3);
	PEER_SEND(READ_REQUEST, .psn = 4, AT(0), .dma_length = 4);
	write_word(3);
	PEER_SEND(READ_REQUEST, .psn = 4, AT(0), .dma_length = 4);
	expect_read_data(4, 0, 4);
	expect_silence();
}

static void half_of_all_psns_are_duplicates(void **state)
{
	(void)state;
	PEER_SEND(SEND_ONLY, .psn = 0x800000, .ack_requested = true);
	expect_acknowledge(ACK, -1);
	PEER_SEND(SEND_ONLY, .psn = 0x7fffff, .ack_requested = true);
	expect_acknowledge(NAK_SEQUENCE, 0);
}

static void a_duplicate_is_acknowledged_and_not_executed(void **state)
{
	(void)state;
	post_receive(&script.end, 1, 64, 8);
	post_receive(&script.end, 2, 64, 8);
	PEER_SEND(SEND_ONLY, .psn = 0, .ack_requested = true, .length = 8);
	write_word(1);
	expect_acknowledge(ACK, 1);
	expect_status(1, SLUICE_SUCCESS);
	memset(script.end.memory, 0, 128);

	PEER_SEND(SEND_ONLY, .psn = 0, .ack_requested = true, .length = 8);
	assert_int_equal(expect_acknowledge(ACK, 1).msn, 2);
	write_word(1);
	expect_acknowledge(ACK, 1);
	expect_nothing_completed();
	assert_true(is_zero(script.end.memory, 128));
	assert_int_equal(counted("duplicate_request"), 2);
}

static void a_read_takes_a_psn_for_each_response(void **state)
{
	static const uint32_t lengths[] = { 0, 1, MTU - 1, MTU, MTU + 1, 2 * MTU, 40 * MTU + 3 };
	uint32_t psn = 0;

	(void)state;
	memcpy(script.end.memory, script.data, sizeof(script.data));
	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		PEER_SEND(READ_REQUEST, .psn = psn, AT(i), .dma_length = lengths[i]);
		expect_read_data(psn, i, lengths[i]);
		psn += lengths[i] == 0 ? 1 : (lengths[i] + MTU - 1) / MTU;
	}
	write_word(psn);
	assert_int_equal(expect_acknowledge(ACK, psn).msn, COUNT_OF(lengths) + 1);
}

static void a_duplicate_read_is_executed_again(void **state)
{
	(void)state;
	PEER_SEND(READ_REQUEST, .psn = 0, AT(0), .dma_length = 4 * MTU);
	expect_read_data(0, 0, 4 * MTU);
	memcpy(script.end.memory, script.data, 4 * MTU);
	for (uint32_t psn = 0; psn < 4; psn++) {
		PEER_SEND(READ_REQUEST, .psn = psn, AT(psn * MTU), .dma_length = (4 - psn) * MTU);
		expect_read_data(psn, psn * MTU, (4 - psn) * MTU);
	}
	/* Its responses would use PSNs that are still to come. */
	PEER_SEND(READ_REQUEST, .psn = 3, AT(0), .dma_length = MTU + 1);
	expect_silence();
	write_word(4);
	assert_int_equal(expect_acknowledge(ACK, 4).msn, 2);
}

static void a_duplicate_read_needs_a_key_too(void **state)
{
	(void)state;
	PEER_SEND(READ_REQUEST, .psn = 0, AT(0), .dma_length = 8);
	expect_read_data(0, 0, 8);
	PEER_SEND(READ_REQUEST, .psn = 0, AT(END_BYTES - 7), .dma_length = 8);
	expect_acknowledge(NAK_ACCESS, 0);
	expect_silence();
}

static void a_duplicate_read_past_its_region_gets_no_data(void **state)
{
	(void)state;
	PEER_SEND(READ_REQUEST, .psn = 0, AT(0), .dma_length = 2 * MTU);
	expect_read_data(0, 0, 2 * MTU);
	PEER_SEND(READ_REQUEST, .psn = 0, AT(END_BYTES - MTU), .dma_length = 2 * MTU);
	expect_acknowledge(NAK_ACCESS, 0);
	expect_silence();
}

static void a_duplicate_read_of_over_two_gib_is_ignored(void **state)
{
	(void)state;
	script_connect(IPV4,
		       &(struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_MTU, .mtu = 1024 });
	PEER_SEND(READ_REQUEST, .psn = -(1U << 22), AT(0), .dma_length = 0x80000001);
	expect_silence();
	assert_int_equal(counted("duplicate_request"), 1);
}

static void duplicate_atomics_get_their_first_answers(void **state)
{
	uint32_t depth = script.fixture.attr.max_responder_depth;

	(void)state;
	*word_at(8) = 100;
	for (int pass = 0; pass < 2; pass++) {
		for (uint32_t psn = 0; psn < depth; psn++)
			PEER_SEND(FETCH_ADD, .psn = psn, AT(8), .swap_or_add = 3);
		for (uint32_t psn = 0; psn < depth; psn++)
			assert_int_equal(expect_packet(ATOMIC_ACKNOWLEDGE, psn).original,
					 100 + 3 * psn);
		assert_int_equal(*word_at(8), 100 + 3 * depth);
	}
	for (int pass = 0; pass < 2; pass++) {
		PEER_SEND(COMPARE_SWAP, .psn = depth, AT(16), .compare = 0, .swap_or_add = 7);
		assert_int_equal(expect_packet(ATOMIC_ACKNOWLEDGE, depth).original, 0);
		assert_int_equal(*word_at(16), pass == 0 ? 7 : 0);
		*word_at(16) = 0;
	}
	/* Its answer has been forgotten, and it must still not run again. */
	PEER_SEND(FETCH_ADD, .psn = 0, AT(8), .swap_or_add = 3);
	expect_silence();
	assert_int_equal(*word_at(8), 100 + 3 * depth);
}

static void an_ack_does_not_overtake_read_data(void **state)
{
	(void)state;
	PEER_SEND(READ_REQUEST, .psn = 0, AT(4096), .dma_length = 100 * MTU);
	PEER_SEND(FETCH_ADD, .psn = 100, AT(0));
	write_word(101);
	expect_read_data(0, 4096, 100 * MTU);
	assert_int_equal(expect_packet(ATOMIC_ACKNOWLEDGE, 100).msn, 2);
	assert_int_equal(expect_acknowledge(ACK, 101).msn, 3);
}

static void no_receive_gets_an_rnr_nak_with_the_timer_code(void **state)
{
	(void)state;
	for (uint8_t code = 0; code < 32; code++) {
		script_connect(IPV4, &(struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_RNR_TIMER,
								 .rnr_timer = code });
		PEER_SEND(SEND_FIRST, .psn = 0, .length = MTU);
		expect_acknowledge(RNR_NAK + code, 0);
		PEER_SEND(SEND_LAST, .psn = 1, .ack_requested = true, .length = 1);
		expect_silence();
		assert_int_equal(counted("out_of_buffer"), 1);
	}
}

static void a_write_with_immediate_waits_for_a_receive_at_its_end(void **state)
{
	const struct packet last = { WRITE_LAST_IMM, .psn = 1, .ack_requested = true, .length = 8 };

	(void)state;
	PEER_SEND(WRITE_FIRST, .psn = 0, AT(0), .dma_length = MTU + 8, .length = MTU);
	peer_send(last);
	expect_acknowledge(RNR_NAK + 12, 1);
	post_receive(&script.end, 1, 0, 0);
	peer_send(last);
	expect_acknowledge(ACK, 1);
	assert_int_equal(expect_status(1, SLUICE_SUCCESS).length, MTU + 8);
	assert_memory_equal(script.end.memory, script.data, MTU + 8);
}

static void a_forged_repeat_discards_no_reply(void **state)
{
	const struct packet forgeries[] = {
		{ .opcode = READ_REQUEST,
		  .psn = 0,
		  .rkey = ~sluice_mr_rkey(script.end.mr),
		  .dma_length = 8 },
		{ .opcode = READ_REQUEST, .psn = 0 },
		{ .opcode = READ_REQUEST, .psn = -1000U },
		{ .opcode = READ_REQUEST, .psn = -1000U, AT(0), .dma_length = 8 },
		{ .opcode = FETCH_ADD, .psn = 0, AT(0) },
	};

	(void)state;
	fill_pattern(script.end.memory, 8, 1);
	PEER_SEND(.opcode = READ_REQUEST, .psn = 0, AT(0), .dma_length = 8);
	for (size_t i = 0; i < COUNT_OF(forgeries); i++)
		peer_send(forgeries[i]);
	assert_memory_equal(expect_packet(READ_ONLY, 0).payload, script.end.memory, 8);
	expect_silence();
}

int test_responder(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT_TEST(a_forged_repeat_discards_no_reply),
		SCRIPT_TEST(messages_are_assembled_and_counted),
		SCRIPT_TEST(one_ack_covers_a_burst),
		SCRIPT_TEST(a_gap_gets_one_nak),
		SCRIPT_TEST(early_packets_run_in_order_once_their_gap_closes),
		SCRIPT_TEST(early_packets_go_with_a_refusal_and_with_time),
		SCRIPT_TEST(an_ack_that_may_overtake_a_message_is_repeated),
		SCRIPT_TEST(a_packet_lost_twice_gets_a_second_nak),
		SCRIPT_TEST(a_gap_that_closes_within_a_burst_gets_an_ack),
		SCRIPT_TEST(half_of_all_psns_are_duplicates),
		SCRIPT_TEST(a_duplicate_is_acknowledged_and_not_executed),
		SCRIPT_TEST(a_read_takes_a_psn_for_each_response),
		SCRIPT_TEST(a_duplicate_read_is_executed_again),
		SCRIPT_TEST(a_duplicate_read_needs_a_key_too),
		SCRIPT_TEST(a_duplicate_read_past_its_region_gets_no_data),
		SCRIPT_TEST(a_duplicate_read_of_over_two_gib_is_ignored),
		SCRIPT_TEST(duplicate_atomics_get_their_first_answers),
		SCRIPT_TEST(an_ack_does_not_overtake_read_data),
		SCRIPT_TEST(no_receive_gets_an_rnr_nak_with_the_timer_code),
		SCRIPT_TEST(a_write_with_immediate_waits_for_a_receive_at_its_end),
	};

	return SCRIPT_RUN("responder", tests);
}
