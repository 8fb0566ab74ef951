/* SPDX-License-Identifier: BSD-3-Clause */
/* Scenarios for net_sluice. */
#include <rte_bus_vdev.h>
#include <rte_ethdev.h>

#include "faults.h"
#include "rte_pmd_sluice.h"
#include "sweep.h"

#define NAME "net_sluice_failing"
#define DEPTH 16
#define STATISTICS 256

static uint16_t port;

static int remove_port(void *unused __rte_unused)
{
	return rte_vdev_uninit(NAME);
}

static int stop_port(void *unused __rte_unused)
{
	return rte_eth_dev_stop(port);
}

static void a_port_with_its_own_device(void)
{
	CALL(rte_vdev_init(NAME, "device=[soft,progress=inline]"));
	UNDO(remove_port, NULL);
}

static void loop_a_frame(struct rte_mempool *pool, const struct rte_ether_addr *to)
{
	struct sluice_sge source = fresh_source();
	struct rte_mbuf *frame = rte_pktmbuf_alloc(pool);

	memcpy(source.address, to, sizeof(*to));
	memcpy(stage.memory + 12, "\x88\xb5", 2);
	memcpy(rte_pktmbuf_append(frame, source.length), source.address, source.length);
	assert_int_equal(rte_eth_tx_burst(port, 0, &frame, 1), 1);
	for (uint64_t started = now_ms(); rte_eth_rx_burst(port, 0, &frame, 1) != 1;)
		keep_waiting(started);
	assert_memory_equal(rte_pktmbuf_mtod(frame, void *), source.address, source.length);
	rte_pktmbuf_free(frame);
}

static void a_running_port(void)
{
	struct rte_ether_addr other = { { 2, 0, 0, 0, 0, 1 } }, own;
	struct rte_eth_xstat xstats[STATISTICS];
	struct rte_mempool *pool = make_pool();
	struct rte_eth_stats stats;

	CALL(rte_pmd_sluice_create_port(NAME, stage.device, &port));
	UNDO(remove_port, NULL);
	CALL(rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){ .lpbk_mode = 1 }));
	CALL(rte_eth_rx_queue_setup(port, 0, DEPTH, 0, NULL, pool));
	CALL(rte_eth_tx_queue_setup(port, 0, DEPTH, 0, NULL));
	CALL(rte_eth_dev_start(port));
	UNDO(stop_port, NULL);
	CALL(rte_eth_dev_mac_addr_add(port, &other, 0));
	CALL(rte_eth_allmulticast_enable(port));
	CALL(rte_eth_dev_set_mtu(port, RTE_ETHER_MTU - 1));
	CALL(rte_eth_dev_rx_queue_stop(port, 0));
	CALL(rte_eth_dev_rx_queue_start(port, 0));
	assert_ok(rte_eth_macaddr_get(port, &own));
	loop_a_frame(pool, &own);
	CALL(rte_eth_stats_get(port, &stats));
	assert_int_equal(stats.ipackets, 1);
	CALL(rte_eth_xstats_get(port, xstats, RTE_DIM(xstats)));
}

const struct scenario ethdev_scenarios[] = {
	{ .name = "ethdev_probing",
	  .run = a_port_with_its_own_device,
	  .opens_device = true,
	  .is_quiet = true,
	  .spares_commands = true },
	{ .name = "ethdev_running", .run = a_running_port, .is_quiet = true },
	{ 0 },
};
