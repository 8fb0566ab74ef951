/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Random work both ways on several QPs, over a link with every kind of fault. One thread runs both
 * devices, so neither can time out because the other was kept off its CPU.
 *
 * SLUICE_TEST_SEED chooses the work and the faults, and SLUICE_TEST_LENGTH multiplies the work.
 */
#include <inttypes.h>
#include <unistd.h>

#include "lane.h"
#include "topics.h"

#define PAIRS 3
#define REQUESTS_PER_LANE 1000
#define PSN_COUNT (1u << 24)

enum family { IPV4, IPV6 }; /* as indexes of the devices' addresses */

static struct fixture devices[2];
static struct end ends[PAIRS][2];
static struct lane lanes[PAIRS][2]; /* by the side that requests */

static int open_devices(void **state)
{
	char arguments[256];

	(void)state;
	print_message("SLUICE_TEST_SEED=%u SLUICE_TEST_LENGTH=%u\n", test_seed(), test_length());
	(void)snprintf(arguments, sizeof(arguments),
		       "memif=/tmp/sluice-property-%d,role=server,ip=192.0.2.1,ip=2001:db8::1,"
		       "loss=0.05,reorder=0.05,duplicate=0.05,corrupt=0.05,seed=%u",
		       getpid(), test_seed());
	fixture_open(&devices[0], arguments);
	(void)snprintf(arguments, sizeof(arguments),
		       "memif=/tmp/sluice-property-%d,role=client,ip=192.0.2.2,ip=2001:db8::2",
		       getpid());
	fixture_open(&devices[1], arguments);
	for (int side = 0; side < 2; side++)
		assert_ok(sluice_device_await_link(devices[side].device, 60000));
	return 0;
}

static int destroy_ends(void **state)
{
	(void)state;
	for (int i = 0; i < 2 * PAIRS; i++)
		end_destroy(&ends[i / 2][i % 2]);
	return 0;
}

static int close_devices(void **state)
{
	(void)state;
	fixture_close(&devices[1]);
	fixture_close(&devices[0]);
	return 0;
}

static void start_pair(unsigned int pair, enum family family, uint32_t mtu)
{
	static const uint8_t read_depths[PAIRS] = { 1, 4, 16 };
	uint32_t total = REQUESTS_PER_LANE * test_length();
	const struct sluice_qp_attr attr = { .address_index = family,
					     .send_depth = LANE_DEPTH,
					     .recv_depth = LANE_DEPTH,
					     .send_sges = LANE_SGES,
					     .recv_sges = LANE_SGES,
					     .inline_bytes = LANE_INLINE_BYTES };
	const struct sluice_qp_params params = {
		.mask = SLUICE_QP_PARAM_MTU | SLUICE_QP_PARAM_SEND_PSN | SLUICE_QP_PARAM_RNR_TIMER |
			SLUICE_QP_PARAM_ACK_TIMEOUT | SLUICE_QP_PARAM_INITIATOR_DEPTH |
			SLUICE_QP_PARAM_RESPONDER_DEPTH,
		.mtu = mtu,
		/* Each request takes a PSN or more, so they wrap. */
		.send_psn = PSN_COUNT - 1 - pair * REQUESTS_PER_LANE / PAIRS,
		.rnr_timer = 1 + pair,
		.ack_timeout = 8,
		.initiator_depth = read_depths[pair],
		.responder_depth = read_depths[pair],
	};

	for (int side = 0; side < 2; side++)
		end_create(&devices[side], &ends[pair][side], NULL, &attr);
	qps_connect(ends[pair][0].qp, ends[pair][1].qp, &params);
	for (int side = 0; side < 2; side++)
		lane_start(&lanes[pair][side], &ends[pair][side], &ends[pair][!side], mtu, total,
			   mtu + (family * PAIRS + pair) * 2 + side);
}

/* Returns how many completions there were, or -ETIMEDOUT. */
static int check_completions(unsigned int pair, unsigned int side)
{
	struct sluice_completion completions[8];
	int count = sluice_cq_poll(ends[pair][side].cq, completions, COUNT_OF(completions));

	assert_true(count >= 0);
	for (int i = 0; i < count; i++) {
		const struct sluice_completion *completion = &completions[i];

		if (completion->status == SLUICE_RETRY_EXCEEDED)
			return -ETIMEDOUT;
		if (completion->status != SLUICE_SUCCESS)
			fail_msg("pair %u, side %u, request %" PRIu64 ": %s", pair, side,
				 completion->id, sluice_status_text(completion->status));
		if (completion->opcode >= SLUICE_OP_RECV)
			lane_check_received(&lanes[pair][!side], completion);
		else
			lane_check_sent(&lanes[pair][side], completion);
	}
	return count;
}

/* False if a request used up its retries. */
static bool run_lanes(void)
{
	uint64_t last_news = now_ms();

	for (bool done = false; !done;) {
		done = true;
		for (unsigned int i = 0; i < 2 * PAIRS; i++) {
			lane_post(&lanes[i / 2][i % 2]);
			int count = check_completions(i / 2, i % 2);

			if (count < 0)
				return false;
			if (count > 0)
				last_news = now_ms();
			done &= lane_is_done(&lanes[i / 2][i % 2]);
		}
		fixture_wait(&devices[0], last_news);
	}
	return true;
}

static bool run_once(enum family family, uint32_t mtu)
{
	destroy_ends(NULL);
	/* New QPs may get the old numbers, so the link has to be empty first. */
	for (int i = 0; i < 4; i++)
		fixture_idle(&devices[i % 2], 1);
	for (unsigned int pair = 0; pair < PAIRS; pair++)
		start_pair(pair, family, mtu);
	return run_lanes();
}

static void run(enum family family, uint32_t mtu)
{
	/* A lone packet or its answer is lost eight times running about once in a million. */
	if (!run_once(family, mtu)) {
		print_message("a request used up its retries, which chance allows once\n");
		assert_true(run_once(family, mtu));
	}
	/* Late duplicates must complete nothing and change nothing. */
	for (unsigned int i = 0; i < 2 * PAIRS; i++)
		expect_no_completion(&devices[i % 2], ends[i / 2][i % 2].cq);
	for (unsigned int i = 0; i < 2 * PAIRS; i++)
		lane_check_target(&lanes[i / 2][i % 2]);
}

static uint64_t sum_of(const char *counter)
{
	return fixture_counter(&devices[0], counter) + fixture_counter(&devices[1], counter);
}

static void run_each_mtu(enum family family)
{
	/* The faults, and each way of noticing and mending them. */
	static const char *const counters[] = {
		"fault_lost",
		"fault_reordered",
		"fault_duplicated",
		"fault_corrupted",
		"drop_icrc",
		"out_of_sequence",
		"packet_seq_err",
		"implied_nak_seq_err",
		"duplicate_request",
		"drop_stale_response",
		"local_ack_timeout_err",
		"retransmitted_packets",
		"out_of_buffer",
		"rnr_nak_retry_err",
	};
	uint64_t before[COUNT_OF(counters)];

	for (uint32_t mtu = 256; mtu <= 4096; mtu *= 2) {
		for (size_t i = 0; i < COUNT_OF(counters); i++)
			before[i] = sum_of(counters[i]);
		run(family, mtu);
		for (size_t i = 0; i < COUNT_OF(counters); i++) {
			if (sum_of(counters[i]) == before[i])
				fail_msg("%s did not move at MTU %u", counters[i], mtu);
		}
	}
	for (size_t i = 0; i < COUNT_OF(counters); i++)
		print_message("%s %" PRIu64 "\n", counters[i], sum_of(counters[i]));
}

static void random_work_matches_the_model_over_ipv4(void **state)
{
	(void)state;
	run_each_mtu(IPV4);
}

static void random_work_matches_the_model_over_ipv6(void **state)
{
	(void)state;
	run_each_mtu(IPV6);
}

int test_property(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(random_work_matches_the_model_over_ipv4, destroy_ends),
		cmocka_unit_test_teardown(random_work_matches_the_model_over_ipv6, destroy_ends),
	};

	return cmocka_run_group_tests_name("property", tests, open_devices, close_devices);
}
