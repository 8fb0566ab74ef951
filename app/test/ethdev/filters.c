/* SPDX-License-Identifier: BSD-3-Clause */
/* Which frames are received, and by which queue. */
#include <rte_thash.h>

#include "rig.h"

#define QUEUES 5
#define TABLE 512

static bool reaches(const struct rte_ether_addr *mac)
{
	return arrives((struct shape){ .to = mac });
}

static void unicast_needs_a_listed_mac_or_promiscuous_mode(void **state __rte_unused)
{
	struct rte_ether_addr other = stranger;

	rig_start(1, NULL);
	assert_true(reaches(&rig.mac) && !reaches(&other));
	assert_ok(rte_eth_dev_mac_addr_add(rig.port, &other, 0));
	assert_true(reaches(&rig.mac) && reaches(&other));
	assert_ok(rte_eth_dev_mac_addr_remove(rig.port, &other));
	assert_false(reaches(&other));
	assert_ok(rte_eth_promiscuous_enable(rig.port));
	assert_true(reaches(&other));
	assert_ok(rte_eth_promiscuous_disable(rig.port));
	assert_false(reaches(&other));
	assert_ok(rte_eth_dev_default_mac_addr_set(rig.port, &other));
	assert_true(!reaches(&rig.mac) && reaches(&other));
}

/* That is more than the vport's own list holds. */
static void every_mac_slot_works(void **state __rte_unused)
{
	struct rte_ether_addr mac = { { 2, 1, 0, 0, 0, 0 } };

	rig_configure(1, NULL);
	assert_ok(rte_eth_dev_default_mac_addr_set(rig.port, &mac));
	while (++mac.addr_bytes[5] < 128)
		assert_ok(rte_eth_dev_mac_addr_add(rig.port, &mac, 0));
	assert_int_equal(rte_eth_dev_mac_addr_add(rig.port, &mac, 0), -ENOSPC);
	assert_ok(rte_eth_dev_start(rig.port));
	assert_false(reaches(&mac));
	while (mac.addr_bytes[5]-- > 0)
		assert_true(reaches(&mac));
}

static void multicast_needs_a_listed_group_or_all_of_them(void **state __rte_unused)
{
	struct rte_ether_addr groups[257];

	for (size_t i = 0; i < COUNT_OF(groups); i++)
		groups[i] = (struct rte_ether_addr){ { 1, 0, 0x5e, 0, i >> 8, i } };
	rig_start(1, NULL);
	assert_false(reaches(&groups[0]));
	assert_int_equal(rte_eth_dev_set_mc_addr_list(rig.port, groups, 257), -ENOSPC);
	assert_ok(rte_eth_dev_set_mc_addr_list(rig.port, groups, 256));
	assert_true(reaches(&groups[0]) && reaches(&groups[255]) && !reaches(&groups[256]));
	assert_ok(rte_eth_dev_set_mc_addr_list(rig.port, groups + 255, 2));
	assert_true(!reaches(&groups[0]) && reaches(&groups[255]) && reaches(&groups[256]));
	assert_ok(rte_eth_allmulticast_enable(rig.port));
	assert_true(reaches(&groups[0]) && !reaches(&stranger));
	assert_ok(rte_eth_allmulticast_disable(rig.port));
	assert_false(reaches(&groups[0]));
}

static bool tag_passes(uint16_t tag)
{
	return arrives((struct shape){ .tag = tag });
}

static void the_vlan_filter_passes_what_is_listed(void **state __rte_unused)
{
	rig_start(1, &(struct rte_eth_conf){ .rxmode.offloads = RTE_ETH_RX_OFFLOAD_VLAN_FILTER });
	assert_true(tag_passes(0) && tag_passes(0x6000) && !tag_passes(4094));
	assert_ok(rte_eth_dev_vlan_filter(rig.port, 4094, 1));
	assert_ok(rte_eth_dev_vlan_filter(rig.port, 7, 1));
	assert_true(tag_passes(4094) && tag_passes(0x2007) && !tag_passes(8));
	assert_false(arrives((struct shape){ .tag = 7, .to = &stranger }));
	assert_ok(rte_eth_dev_vlan_filter(rig.port, 7, 0));
	assert_true(tag_passes(4094) && !tag_passes(7));
	assert_ok(rte_eth_dev_set_vlan_offload(rig.port, 0));
	assert_true(tag_passes(7));
}

static void a_port_with_no_cable_hears_itself_in_loopback_mode(void **state __rte_unused)
{
	uint16_t port;

	assert_ok(rte_vdev_init(RIG_NAME, "device=soft"));
	assert_ok(rte_eth_dev_get_port_by_name(RIG_NAME, &port));
	rig_adopt(port);
	rig_start(1, NULL);
	send_shape((struct shape){ .flow = 1 });
	assert_int_equal(rig_xstat("drop_link_stalled"), 1);
	rig_start(1, &(struct rte_eth_conf){ .lpbk_mode = 1 });
	struct packet packet = packet_of((struct shape){ .flow = 2 });

	send_mbuf(0, mbuf_of(&packet, 0));
	assert_holds(await_mbuf(NULL), &packet);
}

/* By DPDK's own Toeplitz function. */
static uint32_t hash_of(const struct packet *packet, bool ipv6, bool ports, const uint8_t *key)
{
	uint32_t words[9];
	uint32_t count = ipv6 ? 8 : 2;

	memcpy(words, packet->bytes + packet->network + (ipv6 ? 8 : 12), count * sizeof(words[0]));
	if (ports)
		memcpy(&words[count++], packet->bytes + packet->transport, sizeof(words[0]));
	for (uint32_t i = 0; i < count; i++)
		words[i] = rte_be_to_cpu_32(words[i]);
	return rte_softrss(words, count, key);
}

static void check_spread(uint64_t types)
{
	uint8_t key[40] __rte_aligned(4);
	struct rte_eth_rss_conf conf = { .rss_key = key, .rss_key_len = sizeof(key) };
	struct rte_eth_rss_reta_entry64 table[TABLE / 64];

	memset(table, 0xff, sizeof(table));
	assert_ok(rte_eth_dev_rss_hash_conf_get(rig.port, &conf));
	assert_int_equal(conf.rss_hf, types);
	assert_ok(rte_eth_dev_rss_reta_query(rig.port, table, TABLE));
	for (uint16_t flow = 0; flow < 96; flow++) {
		struct shape shape = { .ipv6 = flow & 1,
				       .protocol = flow & 2 ? IPPROTO_TCP : IPPROTO_UDP,
				       .tag = flow & 4,
				       .fragment = flow % 16 == 8,
				       .flow = flow };
		struct packet packet = packet_of(shape);
		bool ports =
			(types & (flow & 2 ? RTE_ETH_RSS_TCP : RTE_ETH_RSS_UDP)) && !shape.fragment;
		bool hashed = ports || (types & RTE_ETH_RSS_IP);
		uint32_t hash = hashed ? hash_of(&packet, shape.ipv6, ports, key) : 0;
		uint16_t queue;

		send_mbuf(flow % QUEUES, mbuf_of(&packet, 0));
		struct rte_mbuf *mbuf = await_mbuf(&queue);

		assert_int_equal(mbuf->ol_flags, hashed ? RTE_MBUF_F_RX_RSS_HASH : 0);
		assert_int_equal(mbuf->hash.rss, hash);
		assert_int_equal(queue, table[hash % TABLE / 64].reta[hash % 64]);
		assert_holds(mbuf, &packet);
	}
}

static void rss_follows_the_key_the_types_and_the_table(void **state __rte_unused)
{
	const uint64_t all = RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP;
	struct rte_eth_rss_reta_entry64 table[TABLE / 64] = { 0 };
	uint8_t key[40], now[40];
	struct rte_eth_rss_conf conf = { .rss_key = key, .rss_key_len = sizeof(key) };

	rig_probe("shares=2");
	rig_start(QUEUES, &(struct rte_eth_conf){ .rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
						  .rx_adv_conf.rss_conf.rss_hf = all });
	check_spread(all);
	for (int id = 0; id < QUEUES; id++) {
		char name[RTE_ETH_XSTATS_NAME_SIZE];

		(void)snprintf(name, sizeof(name), "rx_q%d_packets", id);
		assert_true(rig_xstat(name) > 0);
	}
	fill_pattern(key, sizeof(key), 5);
	conf.rss_hf = RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP;
	assert_ok(rte_eth_dev_rss_hash_update(rig.port, &conf));
	check_spread(conf.rss_hf);
	assert_ok(rte_eth_dev_rss_hash_conf_get(
		rig.port,
		&(struct rte_eth_rss_conf){ .rss_key = now, .rss_key_len = sizeof(now) }));
	assert_memory_equal(now, key, sizeof(key));
	for (uint32_t i = 0; i < TABLE; i++) {
		table[i / 64].mask = UINT64_MAX;
		table[i / 64].reta[i % 64] = 3 + i / 7 % 2;
	}
	assert_ok(rte_eth_dev_rss_reta_update(rig.port, table, TABLE));
	assert_int_equal(rte_eth_dev_rss_reta_update(rig.port, table, TABLE / 2), -EINVAL);
	conf = (struct rte_eth_rss_conf){ .rss_hf = RTE_ETH_RSS_TCP };
	assert_ok(rte_eth_dev_rss_hash_update(rig.port, &conf));
	assert_ok(rte_eth_dev_stop(rig.port));
	assert_ok(rte_eth_dev_start(rig.port));
	assert_ok(rte_eth_stats_reset(rig.port));
	check_spread(conf.rss_hf);
	assert_int_equal(rig_xstat("rx_q3_packets") + rig_xstat("rx_q4_packets"), 96);
}

static void roce_for_another_mac_is_an_ordinary_frame(void **state __rte_unused)
{
	rig_start(1, NULL);
	assert_ok(rte_eth_promiscuous_enable(rig.port));
	/* The first is well formed, and the second has an odd length. */
	for (uint16_t payload = 64; payload < 66; payload++) {
		struct packet packet =
			packet_of((struct shape){ .to = &stranger, .payload = payload });

		memcpy(packet.bytes + packet.transport + 2, &(rte_be16_t){ RTE_BE16(4791) }, 2);
		memset(packet.bytes + packet.payload, 0, 12);
		send_mbuf(0, mbuf_of(&packet, 0));
		assert_holds(await_mbuf(NULL), &packet);
	}
}

int test_filters(void)
{
	static const struct CMUnitTest tests[] = {
		RIG_TEST(unicast_needs_a_listed_mac_or_promiscuous_mode),
		RIG_TEST(every_mac_slot_works),
		RIG_TEST(multicast_needs_a_listed_group_or_all_of_them),
		RIG_TEST(the_vlan_filter_passes_what_is_listed),
		RIG_TEST(a_port_with_no_cable_hears_itself_in_loopback_mode),
		RIG_TEST(rss_follows_the_key_the_types_and_the_table),
		RIG_TEST(roce_for_another_mac_is_an_ordinary_frame),
	};

	return cmocka_run_group_tests_name("filters", tests, NULL, NULL);
}
