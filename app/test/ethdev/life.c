/* SPDX-License-Identifier: BSD-3-Clause */
/* Probing, starting and stopping, the link, the MTU and statistics. */
#include <unistd.h>

#include "rig.h"

static void frames_of_every_length_go_round_the_rings(void **state __rte_unused)
{
	uint64_t packets = 0, bytes = 0;

	rig_start(1, NULL);
	for (uint16_t payload = 18; payload <= 1472; payload += payload < 200 ? 1 : 53) {
		struct packet packet = packet_of((struct shape){ .payload = payload });

		send_mbuf(0, mbuf_of(&packet, 0));
		assert_holds(await_mbuf(NULL), &packet);
		packets++;
		bytes += packet.length;
	}
	struct rte_eth_stats stats = rig_stats();

	assert_true(stats.ipackets == packets && stats.opackets == packets);
	assert_true(stats.ibytes == bytes && stats.obytes == bytes);
	assert_true(rig_xstat("rx_q0_packets") == packets && rig_xstat("tx_q0_bytes") == bytes);
	assert_int_equal(stats.ierrors + stats.oerrors + stats.imissed + stats.rx_nombuf, 0);
	assert_int_equal(rig_xstat("rx_vport_unicast_packets"), packets);
	assert_ok(rte_eth_xstats_reset(rig.port));
	assert_true(arrives((struct shape){ 0 }));
	assert_int_equal(rig_xstat("rx_vport_unicast_packets"), 1);
	assert_int_equal(rig_xstat("tx_good_packets"), 2);
}

/* Bursts of every size, until the 16-bit counters have wrapped. */
static void bursts_keep_their_order(void **state __rte_unused)
{
	const uint32_t total = getenv("SLUICE_TEST_DEVICE") != NULL ? 2000 : 70000;
	struct rte_eth_conf conf = { .txmode.offloads = RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE };
	uint32_t sent = 0;

	rig_start(1, &conf);
	struct packet packet = packet_of((struct shape){ .payload = 18 });

	for (uint16_t size = 1; sent < total; size = size % 50 + 1) {
		struct rte_mbuf *mbufs[50];
		uint64_t started = now_ms();

		for (uint32_t i = 0; i < size; i++) {
			memcpy(packet.bytes + packet.payload, &(uint32_t){ sent + i }, sizeof(i));
			mbufs[i] = mbuf_of(&packet, 0);
		}
		for (uint16_t done = 0; done < size; rig_step(started))
			done += rte_eth_tx_burst(rig.port, 0, mbufs + done, size - done);
		for (uint16_t done = 0; done < size; rig_step(started))
			done += rte_eth_rx_burst(rig.port, 0, mbufs + done, size - done);
		for (uint16_t i = 0; i < size; i++, sent++) {
			memcpy(packet.bytes + packet.payload, &sent, sizeof(sent));
			assert_holds(mbufs[i], &packet);
		}
	}
}

static void a_port_restarts_with_its_settings_and_counts(void **state __rte_unused)
{
	struct rte_eth_link link;

	rig_start(1, NULL);
	assert_ok(rte_eth_promiscuous_enable(rig.port));
	for (uint64_t round = 1; round <= 3; round++) {
		assert_ok(rte_eth_link_get(rig.port, &link));
		assert_true(link.link_status == RTE_ETH_LINK_UP && link.link_speed == 10000);
		assert_true(arrives((struct shape){ .to = &stranger }));
		assert_ok(rte_eth_dev_stop(rig.port));
		assert_int_equal(rte_mempool_avail_count(rig.pool), RIG_MBUFS);
		assert_ok(rte_eth_link_get(rig.port, &link));
		assert_int_equal(link.link_status, RTE_ETH_LINK_DOWN);
		assert_int_equal(rig_stats().ipackets, 2 * round);
		assert_ok(rte_eth_dev_start(rig.port));
	}
}

static void queues_stop_and_start_alone(void **state __rte_unused)
{
	rig_configure(2, NULL);
	assert_ok(rte_eth_tx_queue_setup(rig.port, 1, RIG_DEPTH, 0,
					 &(struct rte_eth_txconf){ .tx_deferred_start = 1 }));
	assert_ok(rte_eth_dev_start(rig.port));
	struct packet packet = packet_of((struct shape){ .flow = 7 });
	struct rte_mbuf *mbuf = mbuf_of(&packet, 0);

	assert_int_equal(rte_eth_tx_burst(rig.port, 1, &mbuf, 1), 0);
	assert_ok(rte_eth_dev_tx_queue_start(rig.port, 1));
	send_mbuf(1, mbuf);
	assert_holds(await_mbuf(NULL), &packet);
	assert_ok(rte_eth_dev_tx_queue_stop(rig.port, 1));
	for (uint64_t round = 0; round < 3; round++) {
		assert_ok(rte_eth_dev_rx_queue_stop(rig.port, 0));
		send_shape((struct shape){ .flow = 8 });
		assert_ok(rte_eth_dev_tx_queue_stop(rig.port, 0));
		assert_int_equal(rte_mempool_avail_count(rig.pool), RIG_MBUFS - RIG_DEPTH);
		for (uint64_t started = now_ms();
		     rig_counts_drops() ? rig_xstat("drop_qp_state") <= round
					: rig_xstat("rx_vport_unicast_packets") < 2 + 2 * round;)
			rig_step(started);
		assert_ok(rte_eth_dev_rx_queue_start(rig.port, 0));
		assert_ok(rte_eth_dev_tx_queue_start(rig.port, 0));
		assert_true(arrives((struct shape){ 0 }));
	}
	assert_int_equal(rig_stats().oerrors, 0);
}

static void the_mtu_bounds_what_is_received(void **state __rte_unused)
{
	const uint16_t headers = 28;
	struct rte_eth_dev_info info;

	fixture_needs_inproc_device();
	rig_start(1, NULL);
	assert_true(arrives((struct shape){ .tag = 5, .payload = 1500 - headers }));
	assert_false(arrives((struct shape){ .tag = 5, .payload = 1501 - headers }));
	assert_false(arrives((struct shape){ .payload = 3000 }));
	assert_int_equal(rig_stats().ierrors, 2);
	assert_ok(rte_eth_dev_set_mtu(rig.port, 2000));
	assert_true(arrives((struct shape){ .payload = 2000 - headers }));
	assert_int_equal(rte_eth_dev_set_mtu(rig.port, 4000), -EBUSY);
	assert_true(arrives((struct shape){ .payload = 2000 - headers }));
	assert_ok(rte_eth_dev_info_get(rig.port, &info));
	assert_int_equal(rte_eth_dev_set_mtu(rig.port, info.max_mtu + 1), -EINVAL);
	rig_start(1,
		  &(struct rte_eth_conf){ .rxmode = { .mtu = info.max_mtu,
						      .offloads = RTE_ETH_RX_OFFLOAD_SCATTER } });
	assert_true(arrives((struct shape){ .tag = 5, .payload = info.max_mtu - headers }));
	assert_int_equal(rig_xstat("rx_queue_recoveries"), 0);
}

static int count_event(uint16_t port __rte_unused, enum rte_eth_event_type type __rte_unused,
		       void *count, void *result __rte_unused)
{
	__atomic_fetch_add((int *)count, 1, __ATOMIC_RELAXED);
	return 0;
}

static void a_link_that_goes_down_raises_an_event(void **state __rte_unused)
{
	static int events;
	struct rte_eth_link link;
	uint16_t beneath;

	fixture_needs_inproc_device();
	rig_start(1, &(struct rte_eth_conf){ .intr_conf.lsc = 1 });
	assert_ok(rte_eth_dev_callback_register(rig.port, RTE_ETH_EVENT_INTR_LSC, count_event,
						&events));
	assert_ok(rte_eth_dev_get_port_by_name("net_ring0", &beneath));
	assert_ok(rte_eth_dev_set_link_down(beneath));
	for (uint64_t started = now_ms(); __atomic_load_n(&events, __ATOMIC_RELAXED) == 0;
	     usleep(1000))
		rig_step(started);
	assert_ok(rte_eth_link_get_nowait(rig.port, &link));
	assert_int_equal(link.link_status, RTE_ETH_LINK_DOWN);
}

static void the_port_beneath_is_hidden_and_goes_with_it(void **state __rte_unused)
{
	struct sluice_device *second;

	fixture_needs_inproc_device();
	rig_probe("");
	assert_int_equal(rte_eth_dev_count_total(), 2);
	assert_int_equal(rte_eth_dev_count_avail(), 1);
	assert_refused(sluice_device_open(rig_spec(""), &second), EBUSY, "another device");
	rig_start(1, NULL);
	assert_true(arrives((struct shape){ 0 }));
	/* Unplugged as it runs, and plugged in again. */
	assert_ok(rte_vdev_uninit(RIG_NAME));
	assert_int_equal(rte_eth_dev_count_avail(), 0);
	rig_probe("");
	rig_teardown(NULL);
	rig.device = NULL;
	assert_int_equal(rte_eth_dev_count_total(), 0);
}

static void bad_arguments_leave_no_port(void **state __rte_unused)
{
	assert_int_equal(rte_vdev_init(RIG_NAME, ""), -EINVAL);
	assert_refused(rte_vdev_init(RIG_NAME, "device=soft,colour=red"), EINVAL, "colour");
	assert_refused(rte_vdev_init(RIG_NAME, "device=[hard,shares=2]"), ENODEV, "\"hard\"");
	assert_int_equal(rte_eth_dev_count_total(), 0);
}

int test_life(void)
{
	static const struct CMUnitTest tests[] = {
		RIG_TEST(frames_of_every_length_go_round_the_rings),
		RIG_TEST(bursts_keep_their_order),
		RIG_TEST(a_port_restarts_with_its_settings_and_counts),
		RIG_TEST(queues_stop_and_start_alone),
		RIG_TEST(the_mtu_bounds_what_is_received),
		RIG_TEST(a_link_that_goes_down_raises_an_event),
		RIG_TEST(the_port_beneath_is_hidden_and_goes_with_it),
		RIG_TEST(bad_arguments_leave_no_port),
	};

	return cmocka_run_group_tests_name("life", tests, NULL, NULL);
}
