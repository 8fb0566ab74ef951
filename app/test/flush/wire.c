/* SPDX-License-Identifier: BSD-3-Clause */
/* FLUSH and ATOMIC WRITE packet by packet, against a scripted peer and a capture of Soft-RoCE. */
#include <unistd.h>

#include <pcap/pcap.h>
#include <rte_byteorder.h>
#include <rte_log.h>

#include "../device/script.h"
#include "disk.h"
#include "topics.h"

#define FLUSH 0x1c
#define ATOMIC_WRITE 0x1d
#define BTH_BYTES 12
#define ICRC_BYTES 4
#define PATIENCE (RNR_NAK | 24)

enum feth { VISIBLE = 1, PERSISTENT = 2, WHOLE_REGION = 0x10 };

struct reth {
	rte_be64_t address;
	rte_be32_t rkey;
	rte_be32_t length;
};

static struct file file;

static void connect_with_rights(void)
{
	struct sluice_qp_params rights = { .mask = SLUICE_QP_PARAM_ACCESS, .access = ALL_RIGHTS };

	script_connect(IPV4, &rights);
}

static void begin(void)
{
	file_open(&file, script.fixture.pd);
	connect_with_rights();
}

static int clean_up(void **state)
{
	(void)state;
	file_close(&file);
	disk_reset();
	return 0;
}

static struct raw_frame request_frame(uint8_t opcode, uint32_t psn, const void *body,
				      uint32_t length)
{
	struct raw_frame frame = peer_frame((struct packet){
		SEND_ONLY, .psn = psn, .ack_requested = true, .payload = body, .length = length });

	frame.bytes[frame.bth] = opcode;
	frame_seal(&frame);
	return frame;
}

static struct reth reth_at(uint32_t offset, uint32_t length)
{
	return (struct reth){ rte_cpu_to_be_64(file.region.address + offset),
			      rte_cpu_to_be_32(file.region.rkey), rte_cpu_to_be_32(length) };
}

static struct raw_frame flush_frame(uint32_t psn, uint32_t feth, uint32_t payload_bytes)
{
	uint8_t body[32] = { [3] = feth };
	struct reth reth = reth_at(0, 4096);

	memcpy(body + 4, &reth, sizeof(reth));
	return request_frame(FLUSH, psn, body, 4 + sizeof(reth) + payload_bytes);
}

static void send_flush(uint32_t psn, uint32_t feth)
{
	struct raw_frame frame = flush_frame(psn, feth, 0);

	cable_put(&frame);
}

static void send_store(uint32_t psn, struct reth reth, uint64_t value, uint32_t payload_bytes)
{
	uint8_t body[32] = { 0 };

	memcpy(body, &reth, sizeof(reth));
	memcpy(body + sizeof(reth), &value, sizeof(value));
	struct raw_frame frame =
		request_frame(ATOMIC_WRITE, psn, body, sizeof(reth) + payload_bytes);

	cable_put(&frame);
}

static void send_write(uint32_t psn)
{
	PEER_SEND(WRITE_ONLY, .psn = psn, .ack_requested = true, AT(0), .dma_length = 4,
		  .length = 4);
}

static uint32_t expect_answer(uint32_t psn)
{
	struct packet answer = expect_packet(READ_ONLY, psn);

	assert_int_equal(answer.syndrome, ACK);
	assert_int_equal(answer.length, 0);
	return answer.msn;
}

static struct raw_frame next_frame(void)
{
	struct raw_frame frame;

	for (uint64_t started = now_ms(); !cable_get(&frame);)
		fixture_wait(&script.fixture, started);
	return frame;
}

static uint32_t standard_icrc(const struct raw_frame *frame)
{
	return bitwise_icrc(frame->bytes + frame->ip, frame->length - frame->ip - ICRC_BYTES,
			    frame->bth - frame->ip);
}

static uint32_t icrc_as_rxe(const struct raw_frame *frame)
{
	return ~bitwise_crc(~standard_icrc(frame), frame->bytes + frame->bth,
			    frame->length - frame->bth - ICRC_BYTES);
}

static uint32_t carried_icrc(const struct raw_frame *frame)
{
	return stored_icrc(frame->bytes + frame->length - ICRC_BYTES);
}

static struct raw_frame with_ipv4_offsets(struct raw_frame frame)
{
	frame.ip = ETHERNET_BYTES;
	frame.udp = frame.ip + 20;
	frame.bth = frame.udp + 8;
	return frame;
}

static struct raw_frame captured_frame(unsigned int number)
{
	const char *path = getenv("SLUICE_TEST_RXE_CAPTURE");
	char error[PCAP_ERRBUF_SIZE];
	struct pcap_pkthdr *header = NULL;
	const uint8_t *bytes = NULL;
	struct raw_frame frame;

	if (path == NULL || access(path, R_OK) != 0) {
		print_message("skipped: SLUICE_TEST_RXE_CAPTURE names no capture\n");
		skip();
	}
	pcap_t *capture = pcap_open_offline(path, error);

	assert_non_null(capture);
	do
		assert_int_equal(pcap_next_ex(capture, &header, &bytes), 1);
	while (--number > 0);
	frame.length = header->caplen;
	memcpy(frame.bytes, bytes, frame.length);
	pcap_close(capture);
	return with_ipv4_offsets(frame);
}

/* All from the BTH to the ICRC, but for MigReq, the QP number, the PSN and `skipped` last bytes. */
static void expect_like(struct raw_frame ours, const struct raw_frame *theirs, uint32_t skipped)
{
	uint8_t *bth = ours.bytes + theirs->bth;

	assert_int_equal(ours.length, theirs->length);
	bth[1] &= ~0x40;
	memcpy(bth + 5, theirs->bytes + theirs->bth + 5, 3);
	memcpy(bth + 9, theirs->bytes + theirs->bth + 9, 3);
	assert_memory_equal(bth, theirs->bytes + theirs->bth,
			    ours.length - theirs->bth - ICRC_BYTES - skipped);
}

static struct sluice_flusher *flusher_toward(uint64_t address, uint64_t length, uint32_t rkey,
					     enum sluice_placement placement)
{
	struct sluice_flush_region region = { address, length, rkey, ALL_RIGHTS,
					      .capabilities = 7 };
	struct sluice_flusher *flusher;

	assert_ok(sluice_flusher_create(script.end.qp, &region, placement, &flusher));
	return flusher;
}

static void requests_match_those_of_soft_roce(void **state)
{
	const struct raw_frame flush = captured_frame(56), store = captured_frame(58);

	(void)state;
	connect_with_rights();
	struct sluice_flusher *flusher =
		flusher_toward(UINT64_C(0x5633402f3000), 4096, 0x5a4, SLUICE_PLACEMENT_VISIBILITY);

	assert_ok(sluice_flush(flusher, 0, 3002, 1, SLUICE_SEND_SIGNALED));
	assert_ok(sluice_atomic_write(flusher, 0, rte_cpu_to_le_64(UINT64_C(0x1122334455667788)), 2,
				      SLUICE_SEND_SIGNALED));
	struct raw_frame ours = with_ipv4_offsets(next_frame());

	expect_like(ours, &flush, 0);
	assert_int_equal(carried_icrc(&ours), standard_icrc(&ours));
	assert_int_equal(carried_icrc(&flush), icrc_as_rxe(&flush));
	expect_like(next_frame(), &store, 0);
	PEER_SEND(READ_ONLY, .psn = 0);
	PEER_SEND(READ_ONLY, .psn = 1);
	expect_status(1, SLUICE_SUCCESS);
	expect_status(2, SLUICE_SUCCESS);
	assert_ok(sluice_flusher_destroy(flusher));
}

static void answers_match_those_of_soft_roce(void **state)
{
	const struct raw_frame to_flush = captured_frame(57), to_store = captured_frame(59);
	const uint32_t msn_bytes = 3;

	(void)state;
	begin();
	send_flush(0, VISIBLE);
	expect_like(next_frame(), &to_flush, msn_bytes);
	send_store(1, reth_at(0, 8), 1, 8);
	expect_like(next_frame(), &to_store, msn_bytes);
}

static void a_range_beyond_32_bits_names_the_whole_region(void **state)
{
	const uint64_t length = UINT64_C(1) << 32;

	(void)state;
	connect_with_rights();
	struct sluice_flusher *flusher = flusher_toward(0, length, 1, SLUICE_PLACEMENT_PERSISTENCE);

	for (uint64_t less = 0; less <= 1; less++) {
		assert_ok(sluice_flush(flusher, 0, length - less, 0, 0));
		struct raw_frame frame = with_ipv4_offsets(next_frame());
		const uint8_t feth[] = { 0, 0, 0,
					 VISIBLE | PERSISTENT | (less ? 0 : WHOLE_REGION) };

		assert_memory_equal(frame.bytes + frame.bth + BTH_BYTES, feth, sizeof(feth));
	}
	assert_ok(sluice_flusher_destroy(flusher));
}

static void only_its_own_answer_completes_a_flush(void **state)
{
	(void)state;
	connect_with_rights();
	post_one(script.end.qp,
		 flush_request(NULL, script.end.mr, SLUICE_PLACEMENT_PERSISTENCE, 8, 1));
	post_request(SLUICE_OP_WRITE, 2, 4);
	next_frame();
	expect_packet(WRITE_ONLY, 1);
	peer_acknowledge(ACK, 1);
	assert_int_equal(with_ipv4_offsets(next_frame()).bytes[ETHERNET_BYTES + 28], FLUSH);
	expect_nothing_completed();
	PEER_SEND(READ_ONLY, .psn = 0);
	expect_status(1, SLUICE_SUCCESS);
}

static void a_duplicate_is_answered_and_not_executed(void **state)
{
	(void)state;
	begin();
	send_store(0, reth_at(8, 8), 5, 8);
	assert_int_equal(expect_answer(0), 1);
	send_store(1, reth_at(8, 8), 6, 8);
	assert_int_equal(expect_answer(1), 2);
	send_flush(2, PERSISTENT);
	for (struct packet packet; (packet = next_packet()).opcode != READ_ONLY;)
		assert_int_equal(packet.psn, 1);
	send_store(0, reth_at(8, 8), 5, 8);
	expect_answer(0);
	send_flush(2, PERSISTENT);
	assert_int_equal(expect_answer(2), 3);
	assert_int_equal(((uint64_t *)file.memory)[1], 6);
	assert_int_equal(disk.started, 1);
}

static void whatever_is_repeated_during_a_sync_is_told_to_wait(void **state)
{
	(void)state;
	begin();
	disk_hold();
	PEER_SEND(READ_REQUEST, .psn = 0, AT(0), .dma_length = 4);
	expect_packet(READ_ONLY, 0);
	send_write(1);
	send_flush(2, PERSISTENT);
	send_write(3);
	expect_acknowledge(ACK, 1);
	expect_silence();
	send_flush(2, PERSISTENT);
	expect_acknowledge(PATIENCE, 2);
	send_write(1);
	expect_acknowledge(PATIENCE, 2);
	send_write(3);
	expect_acknowledge(PATIENCE, 2);
	PEER_SEND(READ_REQUEST, .psn = 0, AT(0), .dma_length = 4);
	send_flush(2, PERSISTENT);
	expect_acknowledge(PATIENCE, 0);
	disk_release();
	expect_answer(2);
	expect_acknowledge(ACK, 3);
}

static uint64_t word_at_sync;

static void note_word(const uint8_t *first, size_t length)
{
	(void)length;
	memcpy(&word_at_sync, first, sizeof(word_at_sync));
}

static void commit_eagerly(void)
{
	begin();
	disk_hold();
	send_flush(0, PERSISTENT);
	send_store(1, reth_at(0, 8), 7, 8);
	send_flush(2, PERSISTENT);
	send_write(3);
	expect_acknowledge(ACK, -1);
	disk_await_started(&script.fixture, 1);
	expect_silence();
	assert_true(is_zero(file.memory, 8));
}

static void an_eager_atomic_write_waits_for_one_sync_and_is_in_the_next(void **state)
{
	(void)state;
	commit_eagerly();
	disk.on_sync = note_word;
	disk.allowed = 1;
	expect_answer(0);
	expect_answer(1);
	expect_acknowledge(ACK, 1);
	disk_await_started(&script.fixture, 2);
	assert_int_equal(word_at_sync, 7);
	expect_silence();
	disk_release();
	expect_answer(2);
	/* The WRITE would have passed it. */
	expect_acknowledge(NAK_SEQUENCE, 3);
	assert_true(is_zero(script.end.memory, 4));
	send_write(3);
	expect_acknowledge(ACK, 3);
}

static void an_eager_atomic_write_is_lost_with_a_failed_sync(void **state)
{
	(void)state;
	commit_eagerly();
	disk.error = EIO;
	disk_release();
	expect_acknowledge(NAK_OPERATION, 0);
	expect_silence();
	assert_true(is_zero(file.memory, 8));
}

static void an_eager_atomic_write_is_refused_if_its_key_has_gone(void **state)
{
	struct sluice_mr *mr;

	(void)state;
	begin();
	assert_ok(sluice_mr_register(script.fixture.pd, file.memory, 8, SLUICE_ACCESS_REMOTE_WRITE,
				     &mr));
	struct reth reth = reth_at(0, 8);

	reth.rkey = rte_cpu_to_be_32(sluice_mr_rkey(mr));
	disk_hold();
	send_flush(0, PERSISTENT);
	send_store(1, reth, 7, 8);
	expect_acknowledge(ACK, -1);
	assert_ok(sluice_mr_deregister(mr));
	disk_release();
	expect_answer(0);
	expect_acknowledge(NAK_ACCESS, 1);
	assert_true(is_zero(file.memory, 8));
}

/* Linux takes the ACK of any later request for the success of a FLUSH. */
static void nothing_is_acknowledged_after_a_failed_sync(void **state)
{
	(void)state;
	begin();
	disk_hold();
	disk.error = ENOSPC;
	send_flush(0, PERSISTENT);
	send_write(1);
	expect_acknowledge(ACK, -1);
	disk_release();
	expect_acknowledge(NAK_OPERATION, 0);
	send_flush(0, PERSISTENT);
	expect_silence();
}

static void expect_invalid(void)
{
	expect_acknowledge(NAK_INVALID_REQUEST, 0);
	assert_true(is_zero(file.memory, 32));
	connect_with_rights();
}

static void malformed_requests_are_refused(void **state)
{
	static const uint8_t bad_feths[] = { 0, WHOLE_REGION, VISIBLE | 4, VISIBLE | 0x20 };

	(void)state;
	begin();
	for (size_t i = 0; i < COUNT_OF(bad_feths); i++) {
		send_flush(0, bad_feths[i]);
		expect_invalid();
	}
	struct raw_frame with_payload = flush_frame(0, VISIBLE, 4);

	cable_put(&with_payload);
	expect_invalid();
	send_store(0, reth_at(4, 8), UINT64_MAX, 8);
	expect_invalid();
	send_store(0, reth_at(0, 4), UINT64_MAX, 8);
	expect_invalid();
	send_store(0, reth_at(0, 8), UINT64_MAX, 4);
	expect_invalid();
	send_store(0, reth_at(0, 8), UINT64_MAX, 12);
	expect_invalid();
}

static void send_flush_as_rxe(uint32_t psn)
{
	struct raw_frame frame = flush_frame(psn, VISIBLE, 0);
	rte_le32_t icrc = rte_cpu_to_le_32(icrc_as_rxe(&frame));

	memcpy(frame.bytes + frame.length - ICRC_BYTES, &icrc, sizeof(icrc));
	cable_put(&frame);
}

static void both_icrcs_are_taken_and_no_other(void **state)
{
	(void)state;
	begin();
	struct raw_frame damaged = flush_frame(0, VISIBLE, 0);

	damaged.bytes[damaged.length - 1] ^= 1;
	cable_put(&damaged);
	expect_silence();
	send_flush_as_rxe(0);
	expect_answer(0);
	send_flush(1, VISIBLE);
	expect_answer(1);
	assert_int_equal(counted("drop_icrc"), 1);
}

/* Returns how many times the FLUSH went before it had the kind of ICRC that the peer takes. */
static unsigned int flush_to_peer(uint32_t psn, bool is_rxe)
{
	post_one(script.end.qp, flush_request(NULL, file.mr, SLUICE_PLACEMENT_VISIBILITY, 8, psn));
	for (unsigned int dropped = 0;; dropped++) {
		struct raw_frame frame = with_ipv4_offsets(next_frame());

		if ((carried_icrc(&frame) == icrc_as_rxe(&frame)) != is_rxe)
			continue;
		PEER_SEND(.opcode = READ_ONLY, .psn = psn);
		expect_status(psn, SLUICE_SUCCESS);
		cable_empty();
		return dropped;
	}
}

static void a_qp_finds_out_which_icrc_its_peer_takes(void **state)
{
	(void)state;
	begin();
	for (int is_rxe = 0; is_rxe < 2; is_rxe++) {
		script_connect(IPV4, &(struct sluice_qp_params){ .ack_timeout = 12 });
		assert_int_equal(flush_to_peer(0, is_rxe) > 0, is_rxe);
		assert_int_equal(flush_to_peer(1, is_rxe), 0);
	}
}

static void the_option_sends_that_icrc_and_takes_both(void **state)
{
	(void)state;
	end_destroy(&script.end);
	cable_empty();
	fixture_close(&script.fixture);
	fixture_open(&script.fixture, CABLE_ARGUMENT ",ip=192.0.2.1,flush_icrc=rxe");
	begin();
	send_flush_as_rxe(0);
	expect_answer(0);
	send_flush(1, VISIBLE);
	expect_answer(1);
	post_one(script.end.qp, flush_request(NULL, file.mr, SLUICE_PLACEMENT_VISIBILITY, 8, 1));
	struct raw_frame frame = with_ipv4_offsets(next_frame());

	assert_int_equal(carried_icrc(&frame), icrc_as_rxe(&frame));
}

#define WIRE_TEST(test) cmocka_unit_test_teardown(test, clean_up)

int test_wire(void)
{
	const struct CMUnitTest tests[] = {
		WIRE_TEST(requests_match_those_of_soft_roce),
		WIRE_TEST(answers_match_those_of_soft_roce),
		WIRE_TEST(a_range_beyond_32_bits_names_the_whole_region),
		WIRE_TEST(only_its_own_answer_completes_a_flush),
		WIRE_TEST(a_duplicate_is_answered_and_not_executed),
		WIRE_TEST(whatever_is_repeated_during_a_sync_is_told_to_wait),
		WIRE_TEST(an_eager_atomic_write_waits_for_one_sync_and_is_in_the_next),
		WIRE_TEST(an_eager_atomic_write_is_lost_with_a_failed_sync),
		WIRE_TEST(an_eager_atomic_write_is_refused_if_its_key_has_gone),
		WIRE_TEST(nothing_is_acknowledged_after_a_failed_sync),
		WIRE_TEST(malformed_requests_are_refused),
		WIRE_TEST(both_icrcs_are_taken_and_no_other),
		WIRE_TEST(a_qp_finds_out_which_icrc_its_peer_takes),
		/* Last, as it opens the device anew. */
		WIRE_TEST(the_option_sends_that_icrc_and_takes_both),
	};

	return SCRIPT_RUN("wire", tests);
}
