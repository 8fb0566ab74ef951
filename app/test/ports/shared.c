/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames that a shared port copies for the device. link/shared.c has the rest. */
#include <rte_bus_vdev.h>
#include <rte_ethdev.h>

#include "topics.h"

#define PORT "net_null_shared"

static struct rte_mempool *pool;

static int share_a_port(void **state)
{
	uint16_t id;

	link_setup(state);
	pool = rte_pktmbuf_pool_create_by_ops("program", 7, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
					      SOCKET_ID_ANY, "ring_sp_sc");
	assert_non_null(pool);
	assert_ok(rte_vdev_init(PORT, "") | rte_eth_dev_get_port_by_name(PORT, &id));
	assert_ok(rte_eth_dev_configure(id, 0, 1, &(struct rte_eth_conf){ 0 }));
	assert_ok(rte_eth_tx_queue_setup(id, 0, 0, SOCKET_ID_ANY, NULL) | rte_eth_dev_start(id));
	fixture_open(&members[0], "shared_port=" PORT ",tx_queue=0,ip=192.0.2.1/24");
	return 0;
}

static int give_it_back(void **state)
{
	uint16_t id;

	link_teardown(state);
	assert_ok(rte_eth_dev_get_port_by_name(PORT, &id));
	assert_ok(rte_eth_dev_stop(id) | rte_vdev_uninit(PORT));
	rte_mempool_free(pool);
	return 0;
}

/* Returns whether the program keeps it. */
static bool offer(const uint8_t bytes[80])
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(pool);

	memcpy(rte_pktmbuf_append(frame, 80), bytes, 80);
	int left = sluice_port_take(members[0].device, 0, &frame, 1, 0);

	rte_pktmbuf_free_bulk(&frame, left);
	return left == 1;
}

static uint64_t seen_by_device(void)
{
	sluice_device_progress(members[0].device, 0);
	return fixture_counter(&members[0], "rx_vport_multicast_packets");
}

static void queries_for_groups_go_to_both(void **state __rte_unused)
{
	uint8_t igmp[80] = { 1, 0, 0x5e, 0, 0, 1, [12] = 0x08, 0x00, 0x46, [23] = 2, [38] = 0x11 };
	uint8_t mld[80] = {
		0x33, 0x33, 0, 0, 0, 1, [12] = 0x86, 0xdd, 0x60, [54] = 58, [62] = 130
	};

	assert_true(offer(igmp) && offer(mld));
	assert_int_equal(seen_by_device(), 2);
	igmp[38] = 0x16;
	mld[62] = 131;
	assert_true(offer(igmp) && offer(mld));
	assert_int_equal(seen_by_device(), 2);
}

static void no_mbuf_is_kept_that_only_one_thread_may_free(void **state __rte_unused)
{
	uint8_t arp[80] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, [12] = 8, 6, [38] = 192, 0, 2, 1 };

	assert_false(offer(arp));
	assert_int_equal(rte_mempool_in_use_count(pool), 0);
}

int test_shared_copies(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(queries_for_groups_go_to_both),
		cmocka_unit_test(no_mbuf_is_kept_that_only_one_thread_may_free),
	};

	return cmocka_run_group_tests_name("shared", tests, share_a_port, give_it_back);
}
