/* SPDX-License-Identifier: BSD-3-Clause */
/* Bad mbufs, full queues, empty pools, and queues and devices that fail. */
#include <rte_errno.h>

#include "hca_ethernet.h"
#include "hca_health.h"
#include "rig.h"

static void check_refused(struct rte_mbuf *mbuf, int error)
{
	uint64_t before = rig_stats().oerrors;

	assert_int_equal(rte_eth_tx_prepare(rig.port, 0, &mbuf, 1), 0);
	assert_int_equal(rte_errno, error);
	send_mbuf(0, mbuf);
	assert_int_equal(rig_stats().oerrors, before + 1);
	assert_true(arrives((struct shape){ 0 }));
}

static void mbufs_that_cannot_be_sent_cost_only_themselves(void **state __rte_unused)
{
	rig_start(1, NULL);
	struct packet packet = packet_of((struct shape){ .protocol = IPPROTO_TCP, .payload = 356 });
	struct rte_mbuf *mbuf = mbuf_of(&packet, 0);

	check_refused(rte_pktmbuf_alloc(rig.pool), EINVAL);
	check_refused(mbuf_of(&packet, 10), EINVAL);
	mbuf->ol_flags = RTE_MBUF_F_TX_TCP_SEG;
	check_refused(mbuf, EINVAL);
	mbuf = mbuf_of(&packet, 0);
	mbuf->ol_flags = RTE_MBUF_F_TX_SCTP_CKSUM;
	check_refused(mbuf, EOPNOTSUPP);
	mbuf = mbuf_of(&packet, 0);
	mbuf->ol_flags = RTE_MBUF_F_TX_TUNNEL_VXLAN;
	check_refused(mbuf, EOPNOTSUPP);
	assert_int_equal(rig_xstat("tx_queue_recoveries"), 0);
}

static void a_send_queue_recovers_from_an_error(void **state __rte_unused)
{
	rig_start(1, NULL);
	struct packet packet = packet_of((struct shape){ .protocol = IPPROTO_TCP, .payload = 500 });

	for (uint64_t round = 1; round <= 3; round++) {
		struct rte_mbuf *mbuf = mbuf_of(&packet, 0);

		/* Only the device can tell that the headers end elsewhere. */
		mbuf->ol_flags = RTE_MBUF_F_TX_TCP_SEG;
		mbuf->tso_segsz = 100;
		mbuf->l4_len += 4;
		send_mbuf(0, mbuf);
		for (uint64_t started = now_ms(); rig_xstat("tx_queue_recoveries") < round;)
			rig_step(started);
		assert_int_equal(rig_stats().oerrors, round);
		assert_true(arrives((struct shape){ 0 }));
	}
}

static struct hca_ethq *receive_queue(void)
{
	struct hca_ethq *queue = LIST_FIRST(&hca_ethernet_of(rig.device)->queues);

	assert_non_null(queue->public.attr.pool);
	return queue;
}

static void await_recoveries(uint64_t count)
{
	struct rte_mbuf *mbuf;

	for (uint64_t started = now_ms(); rig_xstat("rx_queue_recoveries") < count;
	     rig_step(started)) {
		assert_ok(rte_eth_link_get_nowait(rig.port, &(struct rte_eth_link){ 0 }));
		assert_int_equal(rte_eth_rx_burst(rig.port, 0, &mbuf, 1), 0);
	}
	assert_true(arrives((struct shape){ 0 }));
}

static void a_receive_queue_recovers_from_an_error(void **state __rte_unused)
{
	rig_start(1, NULL);
	assert_true(arrives((struct shape){ 0 }));
	pthread_mutex_lock(&rig.device->lock);
	assert_ok(hca_ethq_move(receive_queue(), HW_WQ_ERROR));
	pthread_mutex_unlock(&rig.device->lock);
	await_recoveries(1);
	/* An impossible doorbell record gives an event, and no completion. */
	assert_ok(rte_eth_dev_rx_queue_stop(rig.port, 0));
	assert_ok(rte_eth_dev_rx_queue_start(rig.port, 0));
	((struct hw_qp_record *)receive_queue()->memory.record.address)->receive = RTE_BE32(1000);
	send_shape((struct shape){ 0 });
	await_recoveries(2);
	/* A key that does not exist, on a route that the device has come to know. */
	struct hw_data_segment *segments = receive_queue()->memory.ring.address;

	for (int i = 0; i < RIG_DEPTH; i++)
		segments[i].lkey ^= RTE_BE32(1);
	send_shape((struct shape){ 0 });
	await_recoveries(3);
}

static void overflow_and_an_empty_pool_are_counted(void **state __rte_unused)
{
	static struct rte_mbuf *hoard[RIG_MBUFS];
	struct rte_mbuf *mbufs[RIG_DEPTH];
	unsigned int hoarded = 0;

	rig_start(1, NULL);
	for (int i = 0; i < RIG_DEPTH + 10; i++)
		send_shape((struct shape){ 0 });
	for (uint64_t started = now_ms(); rig_stats().imissed < 10;)
		rig_step(started);
	assert_ok(rte_eth_dev_tx_queue_stop(rig.port, 0));
	while ((hoard[hoarded] = rte_pktmbuf_alloc(rig.pool)) != NULL)
		hoarded++;
	assert_int_equal(rte_eth_rx_burst(rig.port, 0, mbufs, RIG_DEPTH), RIG_DEPTH);
	assert_true(rig_stats().rx_nombuf > 0 && rig_stats().imissed == 10);
	rte_pktmbuf_free_bulk(mbufs, RIG_DEPTH);
	assert_int_equal(rte_eth_rx_burst(rig.port, 0, mbufs, RIG_DEPTH), 0);
	rte_pktmbuf_free_bulk(hoard, hoarded);
	assert_ok(rte_eth_dev_tx_queue_start(rig.port, 0));
	assert_true(arrives((struct shape){ 0 }));
}

static void a_pool_that_is_too_small_stops_the_start(void **state __rte_unused)
{
	rig_configure(2, NULL);
	assert_ok(rte_eth_rx_queue_setup(rig.port, 1, 2048, 0, NULL, rig.pool));
	assert_refused(rte_eth_dev_start(rig.port), ENOMEM, "too few mbufs");
	rig_start(1, NULL);
	assert_true(arrives((struct shape){ 0 }));
}

static void a_port_on_a_failed_device_still_closes(void **state __rte_unused)
{
	struct rte_eth_link link;

	fixture_needs_inproc_device();
	rig_start(1, NULL);
	struct packet packet = packet_of((struct shape){ 0 });
	struct rte_mbuf *mbuf = mbuf_of(&packet, 0);

	hca_fail(hca_ethernet_of(rig.device)->core);
	assert_int_equal(rte_eth_tx_burst(rig.port, 0, &mbuf, 1), 0);
	rte_pktmbuf_free(mbuf);
	assert_int_equal(rte_eth_rx_burst(rig.port, 0, &mbuf, 1), 0);
	assert_ok(rte_eth_link_get_nowait(rig.port, &link));
	assert_int_equal(link.link_status, RTE_ETH_LINK_DOWN);
}

static void the_queues_refuse_misuse(void **state __rte_unused)
{
	struct sluice_ethq_attr attr = { .pool = rig.pool, .flags = SLUICE_ETHQ_FAST_FREE };
	struct sluice_ethq *table[3] = { 0 };
	struct sluice_steering_attr steer = { .table = table, .table_size = 3 };
	struct sluice_steering *steering;
	struct rte_mbuf *mbuf;

	rig_configure(1, NULL);
	assert_refused(sluice_ethq_create(rig.device, &attr, table), EOPNOTSUPP, "flags");
	attr = (struct sluice_ethq_attr){ .pool = rig.pool, .mtu = 3000 };
	assert_refused(sluice_ethq_create(rig.device, &attr, table), EMSGSIZE, "scattering");
	attr.mtu = 0;
	assert_ok(sluice_ethq_create(rig.device, &attr, table));
	assert_int_equal(sluice_ethq_receive(table[0], &mbuf, 1), -ENOTCONN);
	assert_int_equal(sluice_ethq_send(table[0], &mbuf, 1), -EINVAL);
	assert_refused(sluice_steering_create(rig.device, &steer, &steering), EINVAL,
		       "power of two");
	steer.table_size = 2;
	assert_refused(sluice_steering_create(rig.device, &steer, &steering), EINVAL, "entry 1");
	steer.table_size = 1;
	assert_ok(sluice_steering_create(rig.device, &steer, &steering));
	assert_refused(sluice_ethq_destroy(table[0]), EBUSY, "steered");
	assert_refused(rte_eth_dev_start(rig.port), EBUSY, "steered already");
	assert_ok(sluice_steering_destroy(steering));
	assert_ok(sluice_ethq_destroy(table[0]));
}

int test_trouble(void)
{
	static const struct CMUnitTest tests[] = {
		RIG_TEST(mbufs_that_cannot_be_sent_cost_only_themselves),
		RIG_TEST(a_send_queue_recovers_from_an_error),
		RIG_TEST(a_receive_queue_recovers_from_an_error),
		RIG_TEST(overflow_and_an_empty_pool_are_counted),
		RIG_TEST(a_pool_that_is_too_small_stops_the_start),
		RIG_TEST(a_port_on_a_failed_device_still_closes),
		RIG_TEST(the_queues_refuse_misuse),
	};

	return cmocka_run_group_tests_name("trouble", tests, NULL, NULL);
}
