/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The requester's timers and retry counts. A wait may be long on a busy machine, but never short.
 */
#include "script.h"
#include "topics.h"
#include "wire.h"

#define TIMEOUT_CODE 10
#define TIMEOUT_MS 4 /* and a little more */
#define FLOOR_MS 536 /* the same, of code 17 */

static void connect_with(uint8_t ack_timeout, uint8_t retries, uint8_t rnr_retries)
{
	script_connect(IPV4, &(struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_RETRIES |
								 SLUICE_QP_PARAM_RNR_RETRIES,
							 .ack_timeout = ack_timeout,
							 .retries = retries,
							 .rnr_retries = rnr_retries });
}

static void rnr_codes_stand_for_the_standard_times(void **state)
{
	static const uint32_t microseconds[32] = {
		655360, 10,    20,    30,    40,    60,     80,     120,    160,    240,    320,
		480,    640,   960,   1280,  1920,  2560,   3840,   5120,   7680,   10240,  15360,
		20480,  30720, 40960, 61440, 81920, 122880, 163840, 245760, 327680, 491520,
	};

	(void)state;
	for (uint8_t code = 0; code < 32; code++)
		assert_int_equal(roce_rnr_microseconds(code), microseconds[code]);
}

/* The waits double from the QP's timeout up to the floor, until retries + 1 floors have passed. */
static void a_silent_peer_gets_the_time_that_a_card_gives_it(void **state)
{
	(void)state;
	for (uint8_t retries = 0; retries <= 1; retries++) {
		int attempts = 17 - TIMEOUT_CODE + 1 + retries;

		connect_with(TIMEOUT_CODE, retries, 7);
		uint64_t started = now_ms();

		post_request(SLUICE_OP_SEND, 1, 8);
		post_request(SLUICE_OP_READ, 2, 8);
		expect_status(1, SLUICE_RETRY_EXCEEDED);
		assert_true(now_ms() - started >= FLOOR_MS * (retries + 1U));
		expect_status(2, SLUICE_FLUSHED);
		for (int attempt = 0; attempt < attempts; attempt++) {
			expect_packet(SEND_ONLY, 0);
			expect_packet(READ_REQUEST, 1);
		}
		expect_silence();
		assert_int_equal(counted("local_ack_timeout_err"), attempts);
	}
}

static void a_qp_of_the_same_device_gets_each_retry_and_no_more(void **state)
{
	struct fixture *f = &script.fixture;

	(void)state;
	for (uint8_t retries = 0; retries <= 7; retries++) {
		uint64_t before = fixture_counter(f, "local_ack_timeout_err");

		fixture_pair(f, NULL, NULL,
			     &(struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_ACK_TIMEOUT |
								 SLUICE_QP_PARAM_RETRIES,
							 .ack_timeout = TIMEOUT_CODE,
							 .retries = retries });
		struct sluice_sge sge = end_sge(&f->a, 0, 8);

		assert_ok(sluice_qp_modify(f->b.qp, SLUICE_QP_RESET, NULL));
		post_one(f->a.qp, fixture_request(f, SLUICE_OP_WRITE, 1, &sge));
		expect_completion(f, f->a.cq, 1, SLUICE_RETRY_EXCEEDED);
		assert_int_equal(fixture_counter(f, "local_ack_timeout_err") - before, retries + 1);
	}
}

/* So that a loss costs little, though the timeout is over an hour. */
static void a_long_timeout_resends_early(void **state)
{
	(void)state;
	connect_with(30, 0, 7);
	post_request(SLUICE_OP_WRITE, 1, 8);
	for (int attempt = 0; attempt < 3; attempt++)
		expect_packet(WRITE_ONLY, 0);
	peer_acknowledge(ACK, 0);
	expect_status(1, SLUICE_SUCCESS);
}

static void the_defaults_outlast_a_pause_of_30_seconds(void **state)
{
	struct sluice_qp_params params;
	struct end end = { 0 };

	(void)state;
	end_create(&script.fixture, &end, NULL, NULL);
	assert_int_equal(sluice_qp_query(end.qp, NULL, &params), SLUICE_QP_INIT);
	assert_true((params.retries + 1) * 4.096e-6 * (1 << params.ack_timeout) > 30);
	end_destroy(&end);
}

static void progress_restores_the_retries(void **state)
{
	(void)state;
	connect_with(TIMEOUT_CODE, 1, 7);
	for (uint32_t psn = 0; psn < 4; psn++) {
		post_request(SLUICE_OP_WRITE, psn, 8);
		expect_packet(WRITE_ONLY, psn);
		do
			expect_packet(WRITE_ONLY, psn); /* probes use no retry */
		while (counted("local_ack_timeout_err") == psn || cable_waiting() > 0);
		peer_acknowledge(ACK, psn);
		expect_status(psn, SLUICE_SUCCESS);
		cable_empty();
	}
	/* With nothing outstanding, the timer has stopped. */
	fixture_idle(&script.fixture, 4 * TIMEOUT_MS);
	expect_silence();
	assert_int_equal(counted("local_ack_timeout_err"), 4);
}

static void endless_sequence_naks_end_in_an_error(void **state)
{
	struct sluice_completion completion;
	uint64_t started = now_ms();

	(void)state;
	connect_with(TIMEOUT_CODE, 0, 7);
	post_request(SLUICE_OP_WRITE, 1, 8);
	while (sluice_cq_poll(script.end.cq, &completion, 1) == 0) {
		if (cable_waiting() > 0) {
			cable_empty();
			peer_acknowledge(NAK_SEQUENCE, 0);
		}
		fixture_wait(&script.fixture, started);
	}
	assert_int_equal(completion.status, SLUICE_RETRY_EXCEEDED);
}

static void the_ack_timer_does_not_cut_an_rnr_wait_short(void **state)
{
	static const uint8_t code_of_40_ms = 24;

	(void)state;
	connect_with(TIMEOUT_CODE, 0, 7);
	post_request(SLUICE_OP_SEND, 1, 8);
	expect_packet(SEND_ONLY, 0);
	uint64_t started = now_ms();

	peer_acknowledge(RNR_NAK + code_of_40_ms, 0);
	/* Nor does a NAK for the packets behind it, or new work. */
	peer_acknowledge(NAK_SEQUENCE, 0);
	sluice_device_progress(script.fixture.device, 0);
	post_request(SLUICE_OP_WRITE, 2, 8);
	expect_packet(SEND_ONLY, 0);
	assert_true(now_ms() - started >= 40);
	expect_packet(WRITE_ONLY, 1);
	peer_acknowledge(ACK, 1);
	expect_status(1, SLUICE_SUCCESS);
	expect_status(2, SLUICE_SUCCESS);
	assert_int_equal(counted("local_ack_timeout_err"), 0);
}

static void rnr_retries_run_out_unless_they_are_seven(void **state)
{
	(void)state;
	for (uint8_t retries = 0; retries <= 7; retries++) {
		connect_with(0, 0, retries);
		post_request(SLUICE_OP_SEND, 1, 8);
		for (int attempt = 0; attempt <= (retries == 7 ? 300 : retries); attempt++) {
			expect_packet(SEND_ONLY, 0);
			peer_acknowledge(RNR_NAK + 1, 0);
		}
		if (retries == 7) {
			expect_packet(SEND_ONLY, 0);
			peer_acknowledge(ACK, 0);
		}
		expect_status(1, retries == 7 ? SLUICE_SUCCESS : SLUICE_RNR_RETRY_EXCEEDED);
		expect_silence();
	}
}

int test_retries(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rnr_codes_stand_for_the_standard_times),
		cmocka_unit_test(a_silent_peer_gets_the_time_that_a_card_gives_it),
		cmocka_unit_test(a_qp_of_the_same_device_gets_each_retry_and_no_more),
		cmocka_unit_test(a_long_timeout_resends_early),
		cmocka_unit_test(the_defaults_outlast_a_pause_of_30_seconds),
		cmocka_unit_test(progress_restores_the_retries),
		cmocka_unit_test(endless_sequence_naks_end_in_an_error),
		cmocka_unit_test(the_ack_timer_does_not_cut_an_rnr_wait_short),
		cmocka_unit_test(rnr_retries_run_out_unless_they_are_seven),
	};

	return SCRIPT_RUN("retries", tests);
}
