/* SPDX-License-Identifier: BSD-3-Clause */
/* Pause frames from a cable and to it, and ETS. The port trusts DSCP, and DSCP 8 * N is priority N.
 */
#include "qos_topics.h"
#include "random.h"
#include "script.h"

#define LONGEST 0xffff
#define PAUSE 0x0001
#define PFC 0x0101
#define CLASS_OF(priority) ((priority) << 5)
#define DEVICE (script.fixture.device)

static void configure(uint8_t pause, uint8_t pfc)
{
	struct sluice_qos qos = { .mask = SLUICE_QOS_PAUSE | SLUICE_QOS_TRUST | SLUICE_QOS_ETS |
					  SLUICE_QOS_PFC,
				  .pause = pause,
				  .pfc = pfc,
				  .trust = SLUICE_TRUST_DSCP };

	memset(qos.tc_bw, SLUICE_TC_VENDOR, sizeof(qos.tc_bw));
	assert_ok(sluice_qos_set(DEVICE, &qos));
	stretch_pauses(first_share(DEVICE));
}

static struct sluice_qp_params at_priority(uint8_t priority)
{
	return (struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_TRAFFIC_CLASS |
						  SLUICE_QP_PARAM_ACK_TIMEOUT | SLUICE_QP_PARAM_MTU,
					  .mtu = MTU,
					  .traffic_class = CLASS_OF(priority) };
}

static void start(uint8_t pause, uint8_t pfc, uint8_t priority)
{
	struct sluice_qp_params params = at_priority(priority);

	configure(0, 0);
	script_connect(IPV4, &params);
	configure(pause, pfc);
}

/* `word` is the time of a global pause, or the priorities of a PFC frame. */
static struct raw_frame control_frame(const uint8_t *from, uint16_t opcode, uint16_t word,
				      uint8_t paused, uint16_t quanta)
{
	struct raw_frame frame = { .bytes = { 0x01, 0x80, 0xc2, 0, 0, 1, [12] = 0x88, 0x08,
					      opcode >> 8, opcode & 0xff, word >> 8, word & 0xff },
				   .length = 60 };

	memcpy(frame.bytes + 6, from, 6);
	for (int i = 0; i < 8; i++) {
		frame.bytes[18 + 2 * i] = paused >> i & 1 ? quanta >> 8 : 0;
		frame.bytes[19 + 2 * i] = paused >> i & 1 ? quanta & 0xff : 0;
	}
	return frame;
}

static void peer_pause(uint16_t quanta)
{
	struct raw_frame frame = control_frame(script.peer.mac, PAUSE, quanta, 0, 0);

	cable_put(&frame);
}

static void peer_pfc(uint8_t named, uint8_t paused)
{
	struct raw_frame frame = control_frame(script.peer.mac, PFC, named, paused, LONGEST);

	cable_put(&frame);
}

static unsigned int priority_in(const struct raw_frame *frame)
{
	return frame->bytes[ETHERNET_BYTES + 1] >> 5;
}

static struct raw_frame next_frame(void)
{
	struct raw_frame frame;

	for (uint64_t started = now_ms(); !cable_get(&frame);)
		fixture_wait(&script.fixture, started);
	return frame;
}

/* Another QP toward the peer. */
static void connect_end(struct end *end, uint8_t priority, uint32_t share)
{
	struct sluice_endpoint peer = { .gid = script.peer.gid, .qpn = 0x123 };
	struct sluice_qp_params params = at_priority(priority);

	memcpy(peer.mac, script.peer.mac, sizeof(peer.mac));
	end_create(&script.fixture, end, &(struct sluice_cq_attr){ .share = share }, NULL);
	assert_ok(sluice_qp_connect(end->qp, &peer, &params));
}

static void write_packets(const struct end *end, uint32_t packets)
{
	struct sluice_sge sge = end_sge(end, 0, packets * MTU);

	post_one(end->qp,
		 (struct sluice_send){ .opcode = SLUICE_OP_WRITE, .sges = &sge, .sge_count = 1 });
}

static void pfc_stops_requests_and_answers_of_its_priority_alone(void **state)
{
	struct end other = { 0 };

	(void)state;
	start(0, 0x18, 3);
	connect_end(&other, 4, 0);
	uint64_t sent = link_counter(DEVICE, "tx_prio3_packets");
	uint64_t pauses = link_counter(DEVICE, "rx_prio3_pause");

	peer_pfc(0x08, 0x08);
	peer_pfc(0x10, 0);
	post_request(SLUICE_OP_WRITE, 1, 8);
	PEER_SEND(WRITE_ONLY, AT(0), .dma_length = 4, .length = 4, .ack_requested = true);
	write_packets(&other, 1);
	struct raw_frame frame = next_frame();

	assert_int_equal(priority_in(&frame), 4);
	expect_silence();
	peer_pfc(0x08, 0);
	expect_acknowledge(ACK, 0);
	expect_packet(WRITE_ONLY, 0);
	assert_int_equal(link_counter(DEVICE, "tx_prio3_packets") - sent, 2);
	assert_int_equal(link_counter(DEVICE, "rx_prio3_pause") - pauses, 2);
	end_destroy(&other);
}

static void frames_that_were_not_asked_for_stop_nothing(void **state)
{
	static const struct {
		uint8_t pause, pfc;
	} settings[] = { { 0, 0 }, { SLUICE_PAUSE_TX, 0 }, { 0, 0xf7 } };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(settings); i++) {
		start(settings[i].pause, settings[i].pfc, 3);
		peer_pause(LONGEST);
		peer_pfc(0xff, 0xff);
		settle();
		post_request(SLUICE_OP_WRITE, 1, 8);
		settle();
		assert_int_equal(cable_waiting(), 1);
	}
}

static void a_pause_lasts_its_quanta(void **state)
{
	(void)state;
	start(SLUICE_PAUSE_RX, 0, 5);
	uint64_t started = now_ms();

	peer_pause(100);
	post_request(SLUICE_OP_WRITE, 1, 8);
	expect_packet(WRITE_ONLY, 0);
	assert_true(now_ms() - started >= 50); /* 100 * 512 bits at 1 Mb/s */
}

static void a_pause_stops_every_share_but_no_loopback_or_flush(void **state)
{
	struct fixture *f = &script.fixture;
	struct end other = { 0 };

	(void)state;
	start(SLUICE_PAUSE_RX, 0, 0);
	connect_end(&other, 7, 1);
	peer_pause(LONGEST);
	settle();
	write_packets(&other, 1);
	post_request(SLUICE_OP_WRITE, 1, 8);
	sluice_device_progress(DEVICE, 1);
	expect_silence();
	assert_int_equal(counted("tx_vport_rdma_unicast_packets"), 0);
	assert_ok(sluice_qp_modify(script.end.qp, SLUICE_QP_ERROR, NULL));
	expect_status(1, SLUICE_FLUSHED);

	fixture_pair(f, NULL, NULL, NULL);
	struct sluice_sge sge = end_sge(&f->a, 0, 8);

	post_one(f->a.qp, fixture_request(f, SLUICE_OP_WRITE, 2, &sge));
	expect_completion(f, f->a.cq, 2, SLUICE_SUCCESS);
	uint64_t sent = counted("tx_vport_rdma_unicast_packets");

	configure(0, 0);
	sluice_device_progress(DEVICE, 1);
	assert_int_equal(counted("tx_vport_rdma_unicast_packets"), sent + 1);
	end_destroy(&other);
	end_destroy(&f->a);
	end_destroy(&f->b);
}

static void expect_control_frame(bool is_global, uint16_t quanta)
{
	struct raw_frame expected =
		is_global ? control_frame(script.device.mac, PAUSE, quanta, 0, 0)
			  : control_frame(script.device.mac, PFC, 0x28, 0x28, quanta);
	struct raw_frame frame;

	assert_true(cable_get(&frame));
	assert_int_equal(frame.length, expected.length);
	assert_memory_equal(frame.bytes, expected.bytes, expected.length);
}

/* The peer's frames have DSCP 26, and so priority 3. */
static void a_backlog_of_lossless_frames_draws_a_pause_and_its_end(void **state)
{
	(void)state;
	for (int is_global = 0; is_global < 2; is_global++) {
		start(is_global ? SLUICE_PAUSE_TX : 0, is_global ? 0 : 0x28, 0);
		for (uint32_t psn = 0; psn < 6 * 32 + 1; psn++)
			PEER_SEND(WRITE_ONLY, .psn = psn, AT(0), .dma_length = 4, .length = 4);
		settle();
		expect_control_frame(is_global, LONGEST);
		expect_control_frame(is_global, 0);
		expect_silence();
	}
	start(0, 0x20, 0);
	for (uint32_t psn = 0; psn < 6 * 32 + 1; psn++)
		PEER_SEND(WRITE_ONLY, .psn = psn, AT(0), .dma_length = 4, .length = 4);
	expect_silence();
}

/* Two QPs have a window of packets each. Returns how many of the first 512 are of priority 2. */
static unsigned int share_of_priority_2(uint8_t class_1, uint8_t class_2)
{
	struct end ends[2] = { 0 };
	unsigned int count = 0;

	start(0, 0, 0);
	assert_ok(SET_QOS(DEVICE, .mask = SLUICE_QOS_ETS, .prio_tc = { 0, 5, 4 },
			  .tc_bw = { [5] = class_1, [4] = class_2 }));
	for (int i = 0; i < 2; i++)
		connect_end(&ends[i], 1 + i, 0);
	for (int i = 0; i < 2; i++)
		write_packets(&ends[i], 512);
	for (int i = 0; i < 512; i++) {
		struct raw_frame frame = next_frame();

		count += priority_in(&frame) == 2;
	}
	for (int i = 0; i < 2; i++)
		end_destroy(&ends[i]);
	return count;
}

static void classes_get_their_percentages_after_the_strict_ones(void **state)
{
	(void)state;
	assert_in_range(share_of_priority_2(25, 75), 384 - 32, 384 + 32);
	assert_in_range(share_of_priority_2(75, 25), 128 - 32, 128 + 32);
	assert_int_equal(share_of_priority_2(100, SLUICE_TC_STRICT), 512);
	assert_int_equal(share_of_priority_2(SLUICE_TC_STRICT, SLUICE_TC_STRICT), 0);
}

#define DATAGRAM_QPS 3
#define DATAGRAMS_EACH 1000
#define DATAGRAM_PAYLOAD (ETHERNET_BYTES + 20 + 8 + 12 + 8)

/* Each datagram carries its QP, and its place among those of that QP and priority. */
struct datagrams {
	struct end ends[DATAGRAM_QPS];
	struct sluice_ah *paths[SLUICE_PRIORITIES];
	uint16_t posted[DATAGRAM_QPS][SLUICE_PRIORITIES], seen[DATAGRAM_QPS][SLUICE_PRIORITIES];
	uint32_t totals[DATAGRAM_QPS];
	uint32_t in_flight;
};

static void post_datagram(struct datagrams *all, uint16_t qp, unsigned int priority)
{
	if (all->totals[qp] == DATAGRAMS_EACH)
		return;
	const uint16_t payload[] = { qp, all->posted[qp][priority]++ };
	struct sluice_sge sge =
		end_sge(&all->ends[qp], all->totals[qp]++ * sizeof(payload), sizeof(payload));

	memcpy(sge.address, payload, sizeof(payload));
	post_one(all->ends[qp].qp,
		 (struct sluice_send){ .opcode = SLUICE_OP_SEND,
				       .sges = &sge,
				       .sge_count = 1,
				       .datagram = { all->paths[priority], 0x123, 1 } });
	all->in_flight++;
}

static void take_datagrams(struct datagrams *all, uint8_t paused)
{
	struct raw_frame frame;
	uint16_t payload[2];

	sluice_device_progress(DEVICE, 0);
	for (; cable_get(&frame); all->in_flight--) {
		assert_false(paused >> priority_in(&frame) & 1);
		memcpy(payload, frame.bytes + DATAGRAM_PAYLOAD, sizeof(payload));
		assert_in_range(payload[0], 0, DATAGRAM_QPS - 1);
		assert_int_equal(payload[1], all->seen[payload[0]][priority_in(&frame)]++);
	}
}

static void datagrams_of_mixed_priorities_wait_and_keep_their_order(void **state)
{
	(void)state;
	for (uint16_t seed = 1; seed <= 8; seed++) {
		struct random random = random_stream(seed);
		struct sluice_ah_attr path = { 0 };
		struct datagrams all = { 0 };
		uint8_t paused = 0;

		start(0, 0xff, 0);
		path.gid = script.peer.gid;
		memcpy(path.mac, script.peer.mac, sizeof(path.mac));
		for (int i = 0; i < SLUICE_PRIORITIES; i++) {
			path.traffic_class = CLASS_OF(i);
			assert_ok(sluice_ah_create(script.fixture.pd, &path, &all.paths[i]));
		}
		for (int i = 0; i < DATAGRAM_QPS; i++)
			end_create(&script.fixture, &all.ends[i], NULL,
				   &(struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UD,
							     .send_depth = DATAGRAMS_EACH });
		for (int step = 0; step < 200; step++) {
			/* With an odd seed priority 0 stays paused, and fills the parking places.
			 */
			if (step == 0 || one_in(&random, 8)) {
				paused = seed % 2 ? 1 : random_below(&random, 256);
				peer_pfc(0xff, paused);
			}
			for (uint32_t count = random_below(&random, 20); count > 0; count--)
				post_datagram(&all, random_below(&random, DATAGRAM_QPS),
					      random_below(&random, 2) ? 0
								       : random_below(&random, 8));
			/* A QP goes on for as long as its last frame is not a paused one. */
			for (uint16_t qp = 0; seed % 2 && qp < DATAGRAM_QPS; qp++)
				post_datagram(&all, qp, 1);
			take_datagrams(&all, paused);
		}
		assert_true(seed % 2 == 0 || all.in_flight > 1000);
		if (seed > 4)
			configure(0, 0);
		else
			peer_pfc(0xff, 0);
		for (int round = 0; round < DATAGRAM_QPS * DATAGRAMS_EACH && all.in_flight > 0;
		     round++)
			take_datagrams(&all, 0);
		assert_int_equal(all.in_flight, 0);
		for (int i = 0; i < DATAGRAM_QPS; i++)
			end_destroy(&all.ends[i]);
		for (int i = 0; i < SLUICE_PRIORITIES; i++)
			assert_ok(sluice_ah_destroy(all.paths[i]));
	}
}

int test_pauses(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pfc_stops_requests_and_answers_of_its_priority_alone),
		cmocka_unit_test(frames_that_were_not_asked_for_stop_nothing),
		cmocka_unit_test(a_pause_lasts_its_quanta),
		cmocka_unit_test(a_pause_stops_every_share_but_no_loopback_or_flush),
		cmocka_unit_test(a_backlog_of_lossless_frames_draws_a_pause_and_its_end),
		cmocka_unit_test(classes_get_their_percentages_after_the_strict_ones),
		cmocka_unit_test(datagrams_of_mixed_priorities_wait_and_keep_their_order),
	};

	return SCRIPT_RUN("pauses", tests);
}
