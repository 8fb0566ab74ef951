/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the device does about loss and about ECN marks. A busy machine only makes its waits longer.
 */
#include "script.h"
#include "topics.h"

#define CNP 0x81
#define BECN 0x40
#define CNP_BYTES 16
#define ECT0 2
#define CE 3

static struct raw_frame next_frame(void)
{
	struct raw_frame frame;
	uint64_t started = now_ms();

	while (!cable_get(&frame))
		fixture_wait(&script.fixture, started);
	return frame;
}

static uint8_t traffic_class(const struct raw_frame *frame, enum family family)
{
	const uint8_t *ip = frame->bytes + ETHERNET_BYTES;

	return family == IPV4 ? ip[1] : (uint8_t)(ip[0] << 4 | ip[1] >> 4);
}

static void send_marked_write(enum family family, uint32_t psn)
{
	struct raw_frame frame = peer_frame(
		(struct packet){ WRITE_ONLY, .psn = psn, AT(0), .dma_length = 4, .length = 4 });

	frame.bytes[frame.ip + 1] |= family == IPV4 ? CE : CE << 4;
	frame_seal(&frame);
	cable_put(&frame);
}

static void send_cnp(void)
{
	static const uint8_t zeros[CNP_BYTES];
	struct raw_frame frame =
		peer_frame((struct packet){ CNP, .length = CNP_BYTES, .payload = zeros });

	frame.bytes[frame.bth + 4] = BECN;
	frame_seal(&frame);
	cable_put(&frame);
}

static void requests_say_that_they_can_be_marked(void **state)
{
	(void)state;
	for (enum family family = IPV4; family <= IPV6; family++) {
		script_connect(family, NULL);
		post_request(SLUICE_OP_WRITE, 1, 8);
		struct raw_frame frame = next_frame();

		assert_int_equal(traffic_class(&frame, family), ECT0);
	}
}

/* Its class and its BTH are those of the ConnectX-4 Lx capture in icrc.c. */
static void a_burst_of_marks_gets_one_cnp(void **state)
{
	static const uint8_t expected[12 + CNP_BYTES] = {
		CNP, 0, 0xff, 0xff, BECN, 0xab, 0xcd, 0xef
	};

	(void)state;
	for (enum family family = IPV4; family <= IPV6; family++) {
		script_connect(family, NULL);
		for (uint32_t psn = 0; psn < 5; psn++)
			send_marked_write(family, psn);
		struct raw_frame frame = next_frame();
		uint32_t bth = (family == IPV4 ? 20 : 40) + 8;
		const uint8_t *ip = frame.bytes + ETHERNET_BYTES;

		assert_int_equal(traffic_class(&frame, family), 0xc2);
		assert_int_equal(frame.length, ETHERNET_BYTES + bth + sizeof(expected) + 4);
		assert_memory_equal(ip + bth, expected, sizeof(expected));
		assert_int_equal(stored_icrc(ip + bth + sizeof(expected)),
				 bitwise_icrc(ip, bth + sizeof(expected), bth));
		expect_silence();
		assert_int_equal(counted("np_ecn_marked_roce_packets"), 5);
		assert_int_equal(counted("np_cnp_sent"), 1);
		assert_int_equal(counted("rx_write_requests"), 5);
	}
}

/* Unpaced, one round of the device sends all 16 packets. */
static void send_cnps_until_packets_are_held_back(void (*start_packets)(uint32_t round))
{
	uint64_t started = now_ms();

	for (uint32_t round = 0;; round++) {
		for (int i = 0; i < 64; i++) {
			send_cnp();
			settle();
		}
		start_packets(round);
		sluice_device_progress(script.fixture.device, 0);
		unsigned int at_once = cable_waiting();

		for (int i = 0; i < 16; i++)
			next_packet();
		if (at_once < 16)
			return;
		fixture_wait(&script.fixture, started);
	}
}

static void start_write(uint32_t round)
{
	if (round > 0) {
		peer_acknowledge(ACK, 16 * round - 1);
		expect_status(round - 1, SLUICE_SUCCESS);
	}
	post_request(SLUICE_OP_WRITE, round, 16 * MTU);
}

static void start_read(uint32_t round)
{
	PEER_SEND(READ_REQUEST, .psn = 16 * round, AT(0), .dma_length = 16 * MTU);
}

static void cnps_pace_requests_and_read_data_and_lose_none(void **state)
{
	(void)state;
	send_cnps_until_packets_are_held_back(start_write);
	assert_true(counted("rp_cnp_handled") >= 64);
	assert_int_equal(counted_all("drop_"), 0);
	script_connect(IPV6, NULL);
	send_cnps_until_packets_are_held_back(start_read);
	expect_silence();
}

static void a_cnp_from_a_stranger_is_dropped(void **state)
{
	(void)state;
	script.peer.gid.bytes[15]++;
	send_cnp();
	settle();
	assert_int_equal(counted("rp_cnp_handled"), 0);
	assert_int_equal(counted_all("drop_"), 1);
}

static unsigned int packets_until_silence(void)
{
	unsigned int count = 0;

	for (unsigned int before = UINT32_MAX; count != before;) {
		before = count;
		for (settle(); cable_waiting() > 0; count++)
			next_packet();
	}
	return count;
}

static void the_window_gives_an_eighth_for_a_gap_and_half_for_a_longer_one(void **state)
{
	(void)state;
	for (uint32_t id = 0; id < 16; id++)
		post_request(SLUICE_OP_WRITE, id, 128 * MTU);
	assert_int_equal(packets_until_silence(), 512);
	peer_acknowledge(NAK_SEQUENCE, 500);
	assert_int_equal(packets_until_silence(), 1);
	peer_acknowledge(ACK, 511);
	assert_int_equal(packets_until_silence(), 448);
	peer_acknowledge(NAK_SEQUENCE, 512);
	assert_int_equal(packets_until_silence(), 1);
	peer_acknowledge(ACK, 512);
	assert_int_equal(packets_until_silence(), (448 - 56) / 2);
}

static void after_a_loss_silence_draws_the_last_packet_again(void **state)
{
	static const uint8_t timeout_of_over_an_hour = 30;

	(void)state;
	script_connect(IPV4, &(struct sluice_qp_params){ .ack_timeout = timeout_of_over_an_hour });
	post_request(SLUICE_OP_WRITE, 0, 8);
	expect_packet(WRITE_ONLY, 0);
	peer_acknowledge(NAK_SEQUENCE, 0);
	expect_packet(WRITE_ONLY, 0);
	peer_acknowledge(ACK, 0);
	expect_status(0, SLUICE_SUCCESS);
	/* This one gives it a round trip to go by. */
	post_request(SLUICE_OP_WRITE, 1, 8);
	expect_packet(WRITE_ONLY, 1);
	peer_acknowledge(ACK, 1);
	expect_status(1, SLUICE_SUCCESS);

	post_request(SLUICE_OP_WRITE, 2, 2 * MTU);
	expect_packet(WRITE_FIRST, 2);
	expect_packet(WRITE_LAST, 3);
	for (int probe = 0; probe < 3; probe++)
		assert_true(expect_packet(WRITE_LAST, 3).ack_requested);
	peer_acknowledge(ACK, 3);
	expect_status(2, SLUICE_SUCCESS);
	assert_true(counted("loss_probes") >= 3);
	assert_int_equal(counted("local_ack_timeout_err"), 0);
}

int test_congestion(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT_TEST(requests_say_that_they_can_be_marked),
		SCRIPT_TEST(a_burst_of_marks_gets_one_cnp),
		SCRIPT_TEST(cnps_pace_requests_and_read_data_and_lose_none),
		SCRIPT_TEST(a_cnp_from_a_stranger_is_dropped),
		SCRIPT_TEST(the_window_gives_an_eighth_for_a_gap_and_half_for_a_longer_one),
		SCRIPT_TEST(after_a_loss_silence_draws_the_last_packet_again),
	};

	return SCRIPT_RUN("congestion", tests);
}
