/* SPDX-License-Identifier: BSD-3-Clause */
/* What the requester sends, and what it makes of each kind of answer. */
#include "script.h"
#include "topics.h"

/* The packets of one WRITE or SEND of the QP's memory. */
static struct packet expect_message(uint8_t only, uint32_t length, uint32_t mtu, uint32_t *psn)
{
	uint8_t first = only < WRITE_FIRST ? SEND_FIRST : WRITE_FIRST;

	for (uint32_t done = 0;; done += mtu) {
		bool last = length - done <= mtu;
		struct packet packet = expect_packet(done == 0 ? (last ? only : first)
							       : (last ? only - 2 : first + 1),
						     (*psn)++);

		assert_int_equal(packet.length, last ? length - done : mtu);
		assert_memory_equal(packet.payload, script.end.memory + done, packet.length);
		if (done == 0 && first == WRITE_FIRST) {
			assert_int_equal(packet.address, REMOTE_ADDRESS);
			assert_int_equal(packet.rkey, REMOTE_KEY);
			assert_int_equal(packet.dma_length, length);
		}
		if (last)
			return packet;
		assert_false(packet.solicited);
	}
}

static void check_messages(uint32_t mtu, uint32_t length, uint32_t *psn)
{
	static const uint8_t opcodes[] = { [SLUICE_OP_SEND] = SEND_ONLY,
					   [SLUICE_OP_SEND_IMM] = SEND_ONLY_IMM,
					   [SLUICE_OP_WRITE] = WRITE_ONLY,
					   [SLUICE_OP_WRITE_IMM] = WRITE_ONLY_IMM };

	for (size_t opcode = 0; opcode < COUNT_OF(opcodes); opcode++) {
		struct sluice_send request = script_request(opcode, length, length);
		bool has_imm = opcode == SLUICE_OP_SEND_IMM || opcode == SLUICE_OP_WRITE_IMM;

		request.imm = 0x01020304;
		request.flags |= SLUICE_SEND_SOLICITED;
		post_one(script.end.qp, request);
		struct packet last = expect_message(opcodes[opcode], length, mtu, psn);

		assert_true(last.ack_requested);
		assert_int_equal(last.solicited, opcode != SLUICE_OP_WRITE);
		assert_int_equal(last.imm, has_imm ? request.imm : 0);
		expect_nothing_completed();
		peer_acknowledge(ACK, last.psn);
		expect_status(length, SLUICE_SUCCESS);
	}
}

static void messages_are_cut_at_the_mtu(void **state)
{
	(void)state;
	for (enum family family = IPV4; family <= IPV6; family++) {
		for (uint32_t mtu = 256; mtu <= 4096; mtu *= 2) {
			const uint32_t lengths[] = { 0, 1, 2, mtu - 1, mtu, mtu + 1, 3 * mtu };
			uint32_t psn = 0;

			script_connect(family, &(struct sluice_qp_params){ .mtu = mtu });
			memcpy(script.end.memory, script.data, sizeof(script.data));
			for (size_t i = 0; i < COUNT_OF(lengths); i++)
				check_messages(mtu, lengths[i], &psn);
		}
	}
}

static void atomics_carry_their_operands(void **state)
{
	struct sluice_send request = script_request(SLUICE_OP_COMPARE_SWAP, 1, 8);

	(void)state;
	request.compare = 0x0102030405060708;
	request.swap_or_add = 0x1112131415161718;
	for (uint32_t psn = 0; psn < 2; psn++) {
		post_one(script.end.qp, request);
		struct packet packet = expect_packet(psn == 0 ? COMPARE_SWAP : FETCH_ADD, psn);

		assert_int_equal(packet.address, REMOTE_ADDRESS);
		assert_int_equal(packet.rkey, REMOTE_KEY);
		assert_int_equal(packet.swap_or_add, request.swap_or_add);
		assert_true(psn == 1 || packet.compare == request.compare);
		PEER_SEND(ATOMIC_ACKNOWLEDGE, .psn = psn, .original = 0x2122232425262728 + psn);
		expect_status(1, SLUICE_SUCCESS);
		assert_int_equal(*(uint64_t *)script.end.memory, 0x2122232425262728 + psn);
		request.opcode = SLUICE_OP_FETCH_ADD;
	}
}

/* Their ids are their PSNs. */
static void send_small_writes(uint32_t from, uint32_t end)
{
	for (uint32_t psn = from; psn < end; psn++) {
		post_request(SLUICE_OP_WRITE, psn, 4);
		expect_packet(WRITE_ONLY, psn);
	}
}

static void expect_read_request(uint32_t psn, uint32_t offset, uint32_t length)
{
	struct packet packet = expect_packet(READ_REQUEST, psn);

	assert_int_equal(packet.address, REMOTE_ADDRESS + offset);
	assert_int_equal(packet.rkey, REMOTE_KEY);
	assert_int_equal(packet.dma_length, length);
}

static void an_ack_completes_all_before_it_once(void **state)
{
	(void)state;
	send_small_writes(0, 6);
	peer_acknowledge(ACK + 0x1f, 3);
	for (uint32_t id = 0; id <= 3; id++)
		expect_status(id, SLUICE_SUCCESS);
	/* Repeated, old, and for what was never sent. */
	peer_acknowledge(ACK, 3);
	peer_acknowledge(NAK_ACCESS, 2);
	peer_acknowledge(NAK_SEQUENCE, 1);
	peer_acknowledge(ACK, 6);
	peer_acknowledge(NAK_ACCESS, 6);
	expect_nothing_completed();
	expect_silence();
	assert_int_equal(counted("drop_stale_response"), 5);
	peer_acknowledge(ACK, 5);
	expect_status(4, SLUICE_SUCCESS);
	expect_status(5, SLUICE_SUCCESS);
}

static void a_sequence_nak_resends_from_the_middle_of_a_message(void **state)
{
	uint32_t psn = 1;

	(void)state;
	memcpy(script.end.memory, script.data, 4 * MTU);
	send_small_writes(0, 1);
	post_request(SLUICE_OP_WRITE, 1, 4 * MTU);
	expect_message(WRITE_ONLY, 4 * MTU, MTU, &psn);
	send_small_writes(5, 6);
	peer_acknowledge(NAK_SEQUENCE, 3);
	struct packet repair = expect_packet(WRITE_MIDDLE, 3);

	assert_memory_equal(repair.payload, script.data + 2 * MTU, MTU);
	assert_true(repair.ack_requested);
	expect_silence();
	/* This responder has kept nothing. */
	peer_acknowledge(ACK, 3);
	expect_packet(WRITE_LAST, 4);
	expect_packet(WRITE_ONLY, 5);
	expect_silence();
	expect_status(0, SLUICE_SUCCESS);
	expect_nothing_completed();
	assert_int_equal(counted("packet_seq_err"), 1);
	assert_int_equal(counted("retransmitted_packets"), 3);
}

static void a_responder_that_kept_the_rest_gets_only_what_it_lacks(void **state)
{
	(void)state;
	send_small_writes(0, 6);
	peer_acknowledge(NAK_SEQUENCE, 1);
	expect_packet(WRITE_ONLY, 1);
	peer_acknowledge(NAK_SEQUENCE, 4);
	expect_packet(WRITE_ONLY, 4);
	/* Its doorbell comes while the QP can take no new work. */
	post_request(SLUICE_OP_WRITE, 6, 4);
	expect_silence();
	peer_acknowledge(ACK, 5);
	expect_packet(WRITE_ONLY, 6);
	for (uint32_t id = 0; id <= 5; id++)
		expect_status(id, SLUICE_SUCCESS);
	assert_int_equal(counted("retransmitted_packets"), 2);
}

static void a_missing_response_asks_for_the_rest_of_a_read_once(void **state)
{
	(void)state;
	/* Soft-RoCE resumes with a MIDDLE. */
	for (int resumed = READ_FIRST; resumed <= READ_MIDDLE; resumed++) {
		script_connect(IPV4, NULL);
		post_request(SLUICE_OP_READ, 1, 3 * MTU + 5);
		expect_read_request(0, 0, 3 * MTU + 5);
		PEER_SEND(READ_FIRST, .psn = 0, .length = MTU);
		PEER_SEND(READ_MIDDLE, .psn = 2, .length = MTU);
		expect_read_request(1, MTU, 2 * MTU + 5);
		PEER_SEND(READ_LAST, .psn = 3, .length = 5);
		expect_silence();
		expect_nothing_completed();
		PEER_SEND(resumed, .psn = 1, .length = MTU);
		PEER_SEND(READ_MIDDLE, .psn = 2, .length = MTU);
		PEER_SEND(READ_LAST, .psn = 3, .length = 5);
		expect_status(1, SLUICE_SUCCESS);
		assert_memory_equal(script.end.memory, script.data, 3 * MTU + 5);
		assert_true(is_zero(script.end.memory + 3 * MTU + 5, MTU));
		assert_int_equal(counted("implied_nak_seq_err"), 1);
	}
}

/* Soft-RoCE would ignore a repeat that had one, and the QP would run out of retries. */
static void an_empty_read_carries_no_key(void **state)
{
	(void)state;
	post_request(SLUICE_OP_READ, 1, 0);
	struct packet packet = expect_packet(READ_REQUEST, 0);

	assert_int_equal(packet.dma_length, 0);
	assert_int_equal(packet.rkey, 0);
	PEER_SEND(READ_ONLY, .psn = 0);
	expect_status(1, SLUICE_SUCCESS);
}

static void an_ack_beyond_missing_data_is_an_implied_nak(void **state)
{
	(void)state;
	for (int atomic = 0; atomic < 2; atomic++) {
		uint8_t request = atomic ? FETCH_ADD : READ_REQUEST;

		script_connect(IPV4, NULL);
		send_small_writes(0, 1);
		post_request(atomic ? SLUICE_OP_FETCH_ADD : SLUICE_OP_READ, 1, 8);
		expect_packet(request, 1);
		send_small_writes(2, 3);
		peer_acknowledge(ACK, 2);
		expect_packet(request, 1);
		expect_packet(WRITE_ONLY, 2);
		expect_status(0, SLUICE_SUCCESS);
		expect_nothing_completed();
		PEER_SEND(atomic ? ATOMIC_ACKNOWLEDGE : READ_ONLY, .psn = 1,
			  .length = atomic ? 0 : 8);
		peer_acknowledge(ACK, 2);
		expect_status(1, SLUICE_SUCCESS);
		expect_status(2, SLUICE_SUCCESS);
	}
}

static void reads_keep_to_their_limit_and_fences_wait_for_them(void **state)
{
	struct sluice_send fenced;

	(void)state;
	send_small_writes(0, 1);
	for (uint32_t psn = 1; psn <= 5; psn++)
		post_request(SLUICE_OP_READ, psn, 8);
	fenced = script_request(SLUICE_OP_SEND, 6, 8);
	fenced.flags |= SLUICE_SEND_FENCE;
	post_one(script.end.qp, fenced);
	for (uint32_t psn = 1; psn <= 4; psn++)
		expect_read_request(psn, 0, 8);
	for (uint32_t psn = 1; psn <= 5; psn++) {
		expect_silence();
		PEER_SEND(READ_ONLY, .psn = psn, .length = 8);
		if (psn == 1)
			expect_read_request(5, 0, 8);
	}
	assert_memory_equal(expect_packet(SEND_ONLY, 6).payload, script.data + 5 * MTU, 8);
	/* The first response has acknowledged the WRITE. */
	for (uint32_t id = 0; id <= 5; id++)
		expect_status(id, SLUICE_SUCCESS);
}

static void a_fatal_nak_fails_its_request_and_flushes_the_rest(void **state)
{
	static const struct {
		uint8_t syndrome;
		enum sluice_status status;
	} naks[] = {
		{ NAK_INVALID_REQUEST, SLUICE_REMOTE_INVALID_REQUEST },
		{ NAK_ACCESS, SLUICE_REMOTE_ACCESS_ERROR },
		{ NAK_OPERATION, SLUICE_REMOTE_OPERATION_ERROR },
		{ 0x7f, SLUICE_BAD_RESPONSE },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(naks); i++) {
		script_connect(IPV4, NULL);
		send_small_writes(0, 3);
		peer_acknowledge(naks[i].syndrome, 1);
		expect_status(0, SLUICE_SUCCESS);
		expect_status(1, naks[i].status);
		expect_status(2, SLUICE_FLUSHED);
		expect_silence();
	}
}

static void a_response_of_the_wrong_kind_or_length_stores_nothing(void **state)
{
	static const struct {
		enum sluice_opcode opcode;
		uint32_t length;
		struct packet response;
	} cases[] = {
		{ SLUICE_OP_READ, 8, { READ_ONLY, .length = 9 } },
		{ SLUICE_OP_READ, 8, { READ_ONLY, .length = 7 } },
		{ SLUICE_OP_READ, MTU, { READ_FIRST, .length = MTU } },
		{ SLUICE_OP_READ, 2 * MTU, { READ_ONLY, .length = MTU } },
		{ SLUICE_OP_READ, 2 * MTU, { READ_ONLY, .length = 2 * MTU } },
		{ SLUICE_OP_READ, 2 * MTU, { READ_FIRST, .length = MTU - 4 } },
		{ SLUICE_OP_READ, 8, { ATOMIC_ACKNOWLEDGE, .original = 1 } },
		{ SLUICE_OP_FETCH_ADD, 8, { READ_ONLY, .length = 8 } },
		{ SLUICE_OP_FETCH_ADD, 8, { ATOMIC_ACKNOWLEDGE, .original = 1, .length = 4 } },
		{ SLUICE_OP_WRITE, 8, { READ_ONLY, .length = 8 } },
		{ SLUICE_OP_SEND, 8, { ATOMIC_ACKNOWLEDGE, .original = 1 } },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		script_connect(IPV4, NULL);
		post_request(cases[i].opcode, i, cases[i].length);
		next_packet();
		peer_send(cases[i].response);
		expect_status(i, SLUICE_BAD_RESPONSE);
		assert_true(is_zero(script.end.memory, 4 * MTU));
	}
}

int test_requester(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT_TEST(messages_are_cut_at_the_mtu),
		SCRIPT_TEST(atomics_carry_their_operands),
		SCRIPT_TEST(an_ack_completes_all_before_it_once),
		SCRIPT_TEST(a_sequence_nak_resends_from_the_middle_of_a_message),
		SCRIPT_TEST(a_responder_that_kept_the_rest_gets_only_what_it_lacks),
		SCRIPT_TEST(a_missing_response_asks_for_the_rest_of_a_read_once),
		SCRIPT_TEST(an_empty_read_carries_no_key),
		SCRIPT_TEST(an_ack_beyond_missing_data_is_an_implied_nak),
		SCRIPT_TEST(reads_keep_to_their_limit_and_fences_wait_for_them),
		SCRIPT_TEST(a_fatal_nak_fails_its_request_and_flushes_the_rest),
		SCRIPT_TEST(a_response_of_the_wrong_kind_or_length_stores_nothing),
	};

	return SCRIPT_RUN("requester", tests);
}
