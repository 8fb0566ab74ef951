/* SPDX-License-Identifier: BSD-3-Clause */
/* Long messages, and links that cannot keep up. */
#include <sys/mman.h>
#include <unistd.h>

#include "script.h"
#include "topics.h"

#define DEFAULT_WINDOW 512
#define LONGEST_MESSAGE (UINT32_C(1) << 31)
#define LAP_BYTES (1u << 20)

/* Takes the packets of all the QP's memory, more slowly than the device sends them. */
static void drain_slowly(void)
{
	for (uint32_t psn = 0; psn < END_BYTES / MTU; psn++) {
		struct packet packet = next_packet();

		assert_int_equal(packet.psn, psn);
		assert_int_equal(packet.length, MTU);
		assert_memory_equal(packet.payload, script.end.memory + psn * MTU, MTU);
		if (packet.ack_requested)
			peer_acknowledge(ACK, psn);
		sluice_device_progress(script.fixture.device, 0);
	}
	expect_silence();
	assert_true(counted("link_pushed_back") > CABLE_FRAMES);
	assert_int_equal(counted("retransmitted_packets"), 0);
	assert_int_equal(counted_all("drop_"), 0);
}

static void a_link_that_pushes_back_loses_no_request(void **state)
{
	(void)state;
	fill_pattern(script.end.memory, END_BYTES, 2);
	post_request(SLUICE_OP_WRITE, 1, END_BYTES);
	drain_slowly();
	expect_status(1, SLUICE_SUCCESS);
}

static void a_link_that_pushes_back_loses_no_response(void **state)
{
	(void)state;
	fill_pattern(script.end.memory, END_BYTES, 3);
	PEER_SEND(READ_REQUEST, AT(0), .dma_length = END_BYTES);
	drain_slowly();
}

static void the_window_stops_a_sender_until_an_ack(void **state)
{
	(void)state;
	post_request(SLUICE_OP_WRITE, 1, END_BYTES);
	for (uint32_t psn = 0; psn < DEFAULT_WINDOW; psn++)
		assert_int_equal(next_packet().psn, psn);
	expect_silence();
	peer_acknowledge(ACK, 0);
	expect_packet(WRITE_MIDDLE, DEFAULT_WINDOW);
	expect_silence();
}

static void a_link_that_takes_nothing_ends_in_an_error(void **state)
{
	(void)state;
	script_connect(IPV4, &(struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_RETRIES,
							 .ack_timeout = 14,
							 .retries = 1 });
	post_request(SLUICE_OP_WRITE, 1, END_BYTES);
	expect_status(1, SLUICE_RETRY_EXCEEDED);
	assert_int_equal(cable_waiting(), CABLE_FRAMES);
	assert_true(counted("drop_link_stalled") > 0);
}

/* 2 GiB of addresses over LAP_BYTES of memory, but for a last lap of its own. */
static uint8_t *map_laps(void)
{
	uint8_t *start = mmap(NULL, LONGEST_MESSAGE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	int file = memfd_create("lap", 0);

	assert_ptr_not_equal(start, MAP_FAILED);
	assert_ok(ftruncate(file, LAP_BYTES));
	for (size_t at = 0; at < LONGEST_MESSAGE - LAP_BYTES; at += LAP_BYTES)
		assert_ptr_equal(mmap(start + at, LAP_BYTES, PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0),
				 start + at);
	close(file);
	return start;
}

static void a_message_can_be_2_gib(void **state)
{
	static const enum sluice_opcode opcodes[] = { SLUICE_OP_WRITE, SLUICE_OP_READ,
						      SLUICE_OP_SEND };
	const size_t last_lap = LONGEST_MESSAGE - LAP_BYTES;
	struct fixture *fixture = &script.fixture;
	uint8_t *memory[2] = { map_laps(), map_laps() };
	struct sluice_mr *regions[2];
	struct sluice_sge sges[2];

	if (getenv("MESON_EXE_WRAPPER") != NULL) {
		print_message("skipped: an emulator takes a minute for the ICRCs of 2 GiB\n");
		skip();
	}
	(void)state;
	fixture_pair(fixture, NULL, NULL, NULL);
	for (int i = 0; i < 2; i++) {
		assert_ok(sluice_mr_register(fixture->pd, memory[i], LONGEST_MESSAGE,
					     ALL_REMOTE_ACCESS, &regions[i]));
		sges[i] = (struct sluice_sge){ memory[i], LONGEST_MESSAGE,
					       sluice_mr_lkey(regions[i]) };
	}
	assert_int_equal(
		sluice_post_recv(fixture->b.qp, &(struct sluice_recv){ 9, &sges[1], 1, 0 }, 1), 1);
	for (size_t i = 0; i < COUNT_OF(opcodes); i++) {
		uint8_t *source = memory[opcodes[i] == SLUICE_OP_READ];
		struct sluice_send request = fixture_request(fixture, opcodes[i], i, &sges[0]);

		fill_pattern(source, LAP_BYTES, 2 * i);
		fill_pattern(source + last_lap, LAP_BYTES, 2 * i + 1);
		request.remote_address = (uintptr_t)memory[1];
		request.rkey = sluice_mr_rkey(regions[1]);
		post_one(fixture->a.qp, request);
		expect_completion(fixture, fixture->a.cq, i, SLUICE_SUCCESS);
		assert_true(memcmp(memory[0], memory[1], LAP_BYTES) == 0);
		assert_true(memcmp(memory[0] + last_lap, memory[1] + last_lap, LAP_BYTES) == 0);
	}
	assert_int_equal(expect_completion(fixture, fixture->b.cq, 9, SLUICE_SUCCESS).length,
			 LONGEST_MESSAGE);
	for (int i = 0; i < 2; i++) {
		assert_ok(sluice_mr_deregister(regions[i]));
		munmap(memory[i], LONGEST_MESSAGE);
	}
}

static void a_port_with_small_buffers_is_refused(void **state)
{
	struct sluice_device *device;
	char spec[128];

	(void)state;
	(void)snprintf(spec, sizeof(spec),
		       "soft,port=[net_memif_small,role=server,socket=/sluice-small-%d,bsize=256]",
		       getpid());
	assert_refused(sluice_device_open(spec, &device), EMSGSIZE, "cannot hold a whole");
}

int test_link(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT_TEST(a_link_that_pushes_back_loses_no_request),
		SCRIPT_TEST(a_link_that_pushes_back_loses_no_response),
		SCRIPT_TEST(the_window_stops_a_sender_until_an_ack),
		SCRIPT_TEST(a_link_that_takes_nothing_ends_in_an_error),
		SCRIPT_TEST(a_message_can_be_2_gib),
		cmocka_unit_test(a_port_with_small_buffers_is_refused),
	};

	return SCRIPT_RUN("link", tests);
}
