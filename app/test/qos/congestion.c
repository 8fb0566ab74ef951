/* SPDX-License-Identifier: BSD-3-Clause */
/* The software HCA obeys the settings of ECN and DCQCN. */
#include "qos_topics.h"
#include "script.h"

#define CNP 0x81
#define DEVICE (script.fixture.device)
#define SET(name, value) assert_ok(sluice_dcqcn_set(DEVICE, name, value))

static void send_marked_write(uint32_t psn)
{
	struct raw_frame frame = peer_frame(
		(struct packet){ WRITE_ONLY, .psn = psn, AT(0), .dma_length = 4, .length = 4 });

	frame.bytes[frame.ip + 1] |= 3;
	frame_seal(&frame);
	cable_put(&frame);
	settle();
}

static unsigned int rate_now(void)
{
	return paced_rate(first_share(DEVICE), script.device.qpn);
}

static unsigned int rate_after_a_cnp(void)
{
	static const uint8_t zeros[16];

	PEER_SEND(CNP, .length = sizeof(zeros), .payload = zeros);
	settle();
	return rate_now();
}

static void cnps_have_their_dscp_and_their_interval(void **state)
{
	struct raw_frame frame;

	(void)state;
	SET("np_cnp_dscp", 46);
	SET("np_min_time_between_cnps", 0);
	send_marked_write(0);
	SET("np_min_time_between_cnps", 1000000000);
	send_marked_write(1);
	fixture_idle(&script.fixture, 2);
	send_marked_write(2);
	assert_int_equal(cable_waiting(), 2);
	assert_true(cable_get(&frame));
	assert_int_equal(frame.bytes[ETHERNET_BYTES + 1] >> 2, 46);
}

static void each_priority_has_its_switches(void **state)
{
	struct raw_frame frame;

	(void)state;
	SET("rp_time_reset", 1000000000);
	for (uint8_t on = 0; on < 2; on++) {
		assert_ok(SET_QOS(DEVICE, .mask = SLUICE_QOS_ECN | SLUICE_QOS_TRUST,
				  .trust = SLUICE_TRUST_DSCP, .ecn_rp = on ? 0x08 : 0xf7,
				  .ecn_np = on ? 0xf7 : 0x08));
		script_connect(IPV4,
			       &(struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_TRAFFIC_CLASS,
							   .traffic_class = 26 << 2 });
		post_request(SLUICE_OP_WRITE, 1, 8);
		settle();
		assert_true(cable_get(&frame));
		assert_int_equal(frame.bytes[ETHERNET_BYTES + 1], 26 << 2 | 2 * on);
		send_marked_write(0);
		assert_int_equal(counted("np_cnp_sent"), !on);
		assert_int_equal(rate_after_a_cnp() != 0, on);
	}
}

static void a_cut_follows_the_parameters(void **state)
{
	static const struct {
		const char *name;
		uint32_t value, rate;
	} steps[] = { { "rp_time_reset", 1000000000, 50000 },
		      { "rp_initial_alpha_value", 255, 87500 },
		      { "rp_gd", 10, 75000 },
		      { "rp_min_dec_fac", 100, 100000 },
		      { "rp_min_dec_fac", 0, 75000 },
		      { "rp_rate_to_set_on_first_cnp", 400, 400 },
		      { "rp_min_rate", 500, 500 } };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		SET(steps[i].name, steps[i].value);
		script_connect(IPV4, NULL);
		assert_int_equal(rate_after_a_cnp(), steps[i].rate);
	}
	SET("rp_min_rate", 1);
	SET("rp_rate_reduce_monitor_period", 1000000000);
	fixture_idle(&script.fixture, 2);
	assert_int_equal(rate_after_a_cnp(), 500);
	/* With no memory, alpha falls to 0 in one period, so this CNP cuts nothing. */
	SET("rp_rate_reduce_monitor_period", 1);
	SET("rp_dce_tcp_g", 0);
	SET("rp_dce_tcp_rtt", 1);
	assert_int_equal(rate_after_a_cnp(), 500);
	/* That made it 1, and with this gain it then keeps its value for a long time. */
	SET("rp_dce_tcp_g", 1023);
	SET("rp_dce_tcp_rtt", 131071);
	fixture_idle(&script.fixture, 2);
	assert_in_range(rate_after_a_cnp(), 1, 250);
}

int test_congestion(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT_TEST(cnps_have_their_dscp_and_their_interval),
		SCRIPT_TEST(a_cut_follows_the_parameters),
		SCRIPT_TEST(each_priority_has_its_switches),
	};

	return SCRIPT_RUN("congestion", tests);
}
