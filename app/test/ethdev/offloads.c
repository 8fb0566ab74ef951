/* SPDX-License-Identifier: BSD-3-Clause */
/* Checksums, TSO, tags, chains and timestamps. */
#include <rte_mbuf_dyn.h>

#include "hca_ethernet.h"
#include "rig.h"

#define CHECKS (RTE_MBUF_F_RX_IP_CKSUM_MASK | RTE_MBUF_F_RX_L4_CKSUM_MASK)

static void start_with(uint64_t rx_offloads)
{
	rig_start(1, &(struct rte_eth_conf){ .rxmode = { .offloads = rx_offloads } });
}

static struct shape nth_kind(unsigned int n, uint16_t payload)
{
	return (struct shape){ .ipv6 = n & 1,
			       .protocol = n & 2 ? IPPROTO_TCP : IPPROTO_UDP,
			       .tag = n & 4 ? 0x2005 : 0,
			       .flow = payload,
			       .payload = payload };
}

static struct rte_mbuf *wanting_checksums(struct shape shape, uint32_t piece)
{
	struct packet packet = packet_of(shape);
	bool is_tcp = shape.protocol == IPPROTO_TCP;

	memset(packet.bytes + packet.transport + (is_tcp ? 16 : 6), 0x55, 2);
	if (!shape.ipv6)
		memset(packet.bytes + packet.network + 10, 0, 2);
	struct rte_mbuf *mbuf = mbuf_of(&packet, piece);

	mbuf->ol_flags =
		(shape.ipv6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM) |
		(is_tcp ? RTE_MBUF_F_TX_TCP_CKSUM : RTE_MBUF_F_TX_UDP_CKSUM);
	return mbuf;
}

static void checksums_are_made_and_found_good(void **state __rte_unused)
{
	start_with(RTE_ETH_RX_OFFLOAD_CHECKSUM);
	for (uint16_t payload = 0; payload < 1400; payload += payload < 135 ? 1 : 211) {
		struct shape shape = nth_kind(payload + payload / 8, payload);
		struct packet packet = packet_of(shape);

		send_mbuf(0, wanting_checksums(shape, payload % 3 == 0 ? 45 : 0));
		struct rte_mbuf *mbuf = await_mbuf(NULL);

		assert_int_equal(mbuf->ol_flags,
				 RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD);
		assert_int_equal(mbuf->packet_type,
				 RTE_PTYPE_L2_ETHER |
					 (shape.ipv6 ? RTE_PTYPE_L3_IPV6_EXT_UNKNOWN
						     : RTE_PTYPE_L3_IPV4_EXT_UNKNOWN) |
					 (shape.protocol == IPPROTO_TCP ? RTE_PTYPE_L4_TCP
									: RTE_PTYPE_L4_UDP));
		assert_holds(mbuf, &packet);
	}
}

/* Runs of like frames have a path of their own in the device, which others interrupt. */
static void a_mixed_burst_is_judged_frame_by_frame(void **state __rte_unused)
{
	struct rte_mbuf *mbufs[48];

	start_with(RTE_ETH_RX_OFFLOAD_CHECKSUM);
	for (uint16_t round = 0; round < 8; round++) {
		uint64_t started = now_ms();

		for (size_t i = 0; i < COUNT_OF(mbufs); i++) {
			struct packet packet = packet_of(nth_kind(i / (round + 1), 18 + i + round));

			packet.bytes[packet.length - 1] ^= i % 3 == 0;
			mbufs[i] = mbuf_of(&packet, i % 7 == 0 ? 50 : 0);
		}
		for (uint16_t done = 0; done < COUNT_OF(mbufs); rig_step(started))
			done += rte_eth_tx_burst(rig.port, 0, mbufs + done, COUNT_OF(mbufs) - done);
		for (size_t i = 0; i < COUNT_OF(mbufs); i++) {
			struct packet packet = packet_of(nth_kind(i / (round + 1), 18 + i + round));
			struct rte_mbuf *mbuf = await_mbuf(NULL);

			packet.bytes[packet.length - 1] ^= i % 3 == 0;
			assert_int_equal(mbuf->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK,
					 i % 3 == 0 ? RTE_MBUF_F_RX_L4_CKSUM_BAD
						    : RTE_MBUF_F_RX_L4_CKSUM_GOOD);
			assert_holds(mbuf, &packet);
		}
	}
}

static uint64_t checks_of(struct shape shape, uint32_t spoilt_byte)
{
	struct packet packet = packet_of(shape);

	packet.bytes[spoilt_byte] ^= 1;
	send_mbuf(0, mbuf_of(&packet, 0));
	struct rte_mbuf *mbuf = await_mbuf(NULL);
	uint64_t flags = mbuf->ol_flags;

	assert_holds(mbuf, &packet);
	return flags & CHECKS;
}

static void bad_checksums_are_told_from_unchecked_ones(void **state __rte_unused)
{
	const uint32_t type = 12, ttl = 22, payload = 100;

	start_with(RTE_ETH_RX_OFFLOAD_CHECKSUM);
	assert_int_equal(checks_of(nth_kind(0, 200), ttl),
			 RTE_MBUF_F_RX_IP_CKSUM_BAD | RTE_MBUF_F_RX_L4_CKSUM_GOOD);
	for (unsigned int n = 0; n < 8; n++)
		assert_int_equal(checks_of(nth_kind(n, 200), payload),
				 RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_BAD);
	assert_int_equal(checks_of((struct shape){ .fragment = true, .payload = 200 }, payload),
			 RTE_MBUF_F_RX_IP_CKSUM_GOOD);
	assert_int_equal(checks_of(nth_kind(0, 200), type), 0);
	start_with(0);
	assert_int_equal(checks_of(nth_kind(0, 200), ttl), 0);
}

static void check_segments(struct shape shape, uint16_t size)
{
	const struct packet whole = packet_of(shape);

	for (uint32_t at = 0; at < shape.payload; at += size) {
		struct rte_mbuf *mbuf = await_mbuf(NULL);
		const uint8_t *bytes = rte_pktmbuf_mtod(mbuf, const uint8_t *);
		const struct rte_tcp_hdr *tcp = (const void *)(bytes + whole.transport);
		uint32_t length = RTE_MIN((uint32_t)size, shape.payload - at);

		assert_int_equal(mbuf->pkt_len, whole.payload + length);
		assert_memory_equal(bytes, whole.bytes, whole.network);
		assert_memory_equal(bytes + whole.payload, whole.bytes + whole.payload + at,
				    length);
		assert_int_equal(rte_be_to_cpu_32(tcp->sent_seq), at);
		assert_ok(shape.ipv6 ? rte_ipv6_udptcp_cksum_verify(
					       (const void *)(bytes + whole.network), tcp)
				     : rte_ipv4_udptcp_cksum_verify(
					       (const void *)(bytes + whole.network), tcp));
		rte_pktmbuf_free(mbuf);
	}
}

static void check_tso(void)
{
	for (unsigned int n = 0; n < 8; n++) {
		struct shape shape = { .ipv6 = n & 1,
				       .protocol = IPPROTO_TCP,
				       .payload = n & 2 ? 19000 : 700 };
		uint16_t size = n & 2 ? 1400 : 64;
		/* The small pieces split the headers too. */
		struct rte_mbuf *mbuf = wanting_checksums(shape, n & 2 ? 0 : 25);

		shape.tag = n & 4 ? 77 : 0;
		mbuf->ol_flags |= RTE_MBUF_F_TX_TCP_SEG | (shape.tag != 0 ? RTE_MBUF_F_TX_VLAN : 0);
		mbuf->vlan_tci = shape.tag;
		mbuf->tso_segsz = size;
		assert_int_equal(rte_eth_tx_prepare(rig.port, 0, &mbuf, 1), 1);
		send_mbuf(0, mbuf);
		check_segments(shape, size);
	}
}

static void tso_cuts_chains_into_segments(void **state __rte_unused)
{
	start_with(0);
	check_tso();
}

static void check_tag(bool stripped, uint32_t piece)
{
	struct shape plain = { .payload = 100 }, tagged = { .payload = 100, .tag = 0xa123 };
	struct packet packet = packet_of(stripped ? plain : tagged);
	struct rte_mbuf *mbuf = wanting_checksums(plain, piece);

	mbuf->ol_flags |= RTE_MBUF_F_TX_VLAN;
	mbuf->vlan_tci = tagged.tag;
	send_mbuf(0, mbuf);
	mbuf = await_mbuf(NULL);
	assert_int_equal(mbuf->ol_flags,
			 stripped ? RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED : 0);
	if (stripped)
		assert_int_equal(mbuf->vlan_tci, tagged.tag);
	assert_holds(mbuf, &packet);
}

static void tags_are_inserted_and_stripped(void **state __rte_unused)
{
	start_with(RTE_ETH_RX_OFFLOAD_VLAN_STRIP);
	check_tag(true, 0);
	assert_ok(rte_eth_dev_set_vlan_offload(rig.port, 0));
	check_tag(false, 5);
	assert_ok(rte_eth_dev_rx_queue_stop(rig.port, 0));
	assert_ok(rte_eth_dev_set_vlan_strip_on_queue(rig.port, 0, 1));
	assert_ok(rte_eth_dev_rx_queue_start(rig.port, 0));
	check_tag(true, 14);
}

static void long_frames_are_received_into_chains(void **state __rte_unused)
{
	static const uint16_t lengths[] = { 60, 2047, 2048, 2049, 4096, 4097, 4114 };

	rig_start(1, &(struct rte_eth_conf){
			     .rxmode = { .mtu = 4100, .offloads = RTE_ETH_RX_OFFLOAD_SCATTER },
			     .txmode.offloads = RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE });
	for (size_t i = 0; i < 3 * RIG_DEPTH; i++) {
		uint16_t length = lengths[i % COUNT_OF(lengths)];
		struct packet packet = packet_of((struct shape){ .payload = length - 42 });

		send_mbuf(0, mbuf_of(&packet, 110 + 10 * i));
		struct rte_mbuf *mbuf = await_mbuf(NULL);

		assert_int_equal(mbuf->nb_segs, (length + 2047) / 2048);
		assert_holds(mbuf, &packet);
	}
}

static void shared_and_empty_mbufs_are_sent_and_kept(void **state __rte_unused)
{
	start_with(0);
	struct packet packet = packet_of((struct shape){ .payload = 300 });
	struct rte_mbuf *mbuf = mbuf_of(&packet, 0);
	struct rte_mbuf *empty = rte_pktmbuf_alloc(rig.pool);

	assert_ok(rte_pktmbuf_chain(empty, rte_pktmbuf_clone(mbuf, rig.pool)));
	send_mbuf(0, empty);
	send_mbuf(0, rte_pktmbuf_clone(mbuf, rig.pool));
	rte_mbuf_refcnt_update(mbuf, 1);
	send_mbuf(0, mbuf);
	for (int i = 0; i < 3; i++)
		assert_holds(await_mbuf(NULL), &packet);
	assert_ok(rte_eth_dev_stop(rig.port));
	assert_int_equal(rte_mbuf_refcnt_read(mbuf), 1);
	assert_int_equal(rte_mempool_in_use_count(rig.pool), 1);
	rte_pktmbuf_free(mbuf);
}

static void timestamps_lie_between_readings_of_the_clock(void **state __rte_unused)
{
	uint64_t before, after, flag;
	int offset;

	fixture_skip_on("cx4", "has no timestamps");
	start_with(RTE_ETH_RX_OFFLOAD_TIMESTAMP);
	assert_ok(rte_mbuf_dyn_rx_timestamp_register(&offset, &flag));
	assert_ok(rte_eth_read_clock(rig.port, &before));
	send_shape((struct shape){ 0 });
	struct rte_mbuf *mbuf = await_mbuf(NULL);

	assert_ok(rte_eth_read_clock(rig.port, &after));
	assert_int_equal(mbuf->ol_flags, flag);
	assert_in_range(*RTE_MBUF_DYNFIELD(mbuf, offset, rte_mbuf_timestamp_t *), before, after);
	rte_pktmbuf_free(mbuf);
}

/* A ConnectX-4 wants headers in the WQE, which the software HCA takes but never asks for. */
static void headers_go_inline_for_cards_that_need_them(void **state __rte_unused)
{
	static const uint32_t modes[] = { 18, 82 };
	struct sluice_ethq *keeper;

	rig_probe("");
	assert_ok(sluice_ethq_create(rig.device, NULL, &keeper));
	for (size_t i = 0; i < COUNT_OF(modes); i++) {
		hca_ethernet_of(rig.device)->least_inline = modes[i];
		start_with(0);
		for (int payload = 40; payload < 40 + 2 * RIG_DEPTH; payload++)
			assert_true(arrives((struct shape){ .payload = payload }));
		check_tag(false, 7);
		check_tso();
	}
	assert_ok(sluice_ethq_destroy(keeper));
}

int test_offloads(void)
{
	static const struct CMUnitTest tests[] = {
		RIG_TEST(checksums_are_made_and_found_good),
		RIG_TEST(bad_checksums_are_told_from_unchecked_ones),
		RIG_TEST(a_mixed_burst_is_judged_frame_by_frame),
		RIG_TEST(tso_cuts_chains_into_segments),
		RIG_TEST(tags_are_inserted_and_stripped),
		RIG_TEST(long_frames_are_received_into_chains),
		RIG_TEST(shared_and_empty_mbufs_are_sent_and_kept),
		RIG_TEST(timestamps_lie_between_readings_of_the_clock),
		RIG_TEST(headers_go_inline_for_cards_that_need_them),
	};

	return cmocka_run_group_tests_name("offloads", tests, NULL, NULL);
}
