/* SPDX-License-Identifier: BSD-3-Clause */
#include "rig.h"

#define PADDED_BYTES 60u
#define MARKER_FLOW 0xffff

struct rig rig;
const struct rte_ether_addr stranger = { { 2, 0, 0, 0, 0, 0x99 } };

const char *rig_spec(const char *arguments)
{
	char all[256];

	(void)snprintf(all, sizeof(all), "%s%s",
		       strncmp(fixture_spec(""), "soft", strlen("soft")) == 0 ? "port=net_ring0,"
									      : "",
		       arguments[0] != '\0' ? arguments : "shares=1");
	return fixture_spec(all);
}

void rig_adopt(uint16_t port)
{
	rig.port = port;
	assert_ok(rte_pmd_sluice_device(port, &rig.device));
	assert_ok(rte_eth_macaddr_get(port, &rig.mac));
}

void rig_probe(const char *arguments)
{
	char all[512];
	uint16_t port;

	(void)snprintf(all, sizeof(all), "device=%s", rig_spec(arguments));
	assert_ok(rte_vdev_init(RIG_NAME, all));
	assert_ok(rte_eth_dev_get_port_by_name(RIG_NAME, &port));
	rig_adopt(port);
	if (strstr(all, "profile=cx") != NULL)
		assert_ok(sluice_device_await_link(rig.device, 60000));
}

void rig_configure(uint16_t queues, const struct rte_eth_conf *conf)
{
	static const struct rte_eth_conf empty;

	if (rig.device == NULL)
		rig_probe("");
	rig.queues = queues;
	assert_ok(rte_eth_dev_stop(rig.port));
	assert_ok(rte_eth_dev_configure(rig.port, queues, queues, conf != NULL ? conf : &empty));
	for (uint16_t id = 0; id < queues; id++) {
		assert_ok(rte_eth_rx_queue_setup(rig.port, id, RIG_DEPTH, 0, NULL, rig.pool));
		assert_ok(rte_eth_tx_queue_setup(rig.port, id, RIG_DEPTH, 0, NULL));
	}
}

void rig_start(uint16_t queues, const struct rte_eth_conf *conf)
{
	rig_configure(queues, conf);
	assert_ok(rte_eth_dev_start(rig.port));
}

int rig_setup(void **state __rte_unused)
{
	static struct rte_mempool *pool;

	if (pool == NULL)
		pool = rte_pktmbuf_pool_create("rig", RIG_MBUFS, 32, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
					       SOCKET_ID_ANY);
	assert_non_null(pool);
	rig = (struct rig){ .pool = pool };
	return 0;
}

int rig_teardown(void **state __rte_unused)
{
	if (rig.device != NULL) {
		assert_ok(rte_eth_dev_stop(rig.port));
		assert_ok(rte_eth_dev_close(rig.port));
		assert_ok(rte_vdev_uninit(RIG_NAME));
	}
	assert_int_equal(rte_mempool_avail_count(rig.pool), RIG_MBUFS);
	return 0;
}

static void put16(uint8_t *at, uint16_t value)
{
	at[0] = value >> 8;
	at[1] = value;
}

static void write_network(struct packet *packet, struct shape shape)
{
	uint8_t *ip = packet->bytes + packet->network;
	uint16_t rest = packet->length - packet->transport;

	if (shape.ipv6) {
		ip[0] = 0x60;
		put16(ip + 4, rest);
		ip[6] = shape.protocol;
		fill_pattern(ip + 8, 32, shape.flow);
		return;
	}
	ip[0] = RTE_IPV4_VHL_DEF;
	put16(ip + 2, sizeof(struct rte_ipv4_hdr) + rest);
	put16(ip + 6, shape.fragment ? RTE_IPV4_HDR_MF_FLAG : 0);
	ip[9] = shape.protocol;
	fill_pattern(ip + 12, 8, shape.flow);
	((struct rte_ipv4_hdr *)ip)->hdr_checksum = rte_ipv4_cksum((struct rte_ipv4_hdr *)ip);
}

static void write_transport(struct packet *packet, struct shape shape)
{
	void *ip = packet->bytes + packet->network;
	uint8_t *header = packet->bytes + packet->transport;
	bool is_tcp = shape.protocol == IPPROTO_TCP;

	put16(header, shape.flow);
	put16(header + 2, 9);
	if (is_tcp)
		put16(header + 12, 5 << 12 | RTE_TCP_ACK_FLAG);
	else
		put16(header + 4, packet->length - packet->transport);
	uint16_t sum =
		shape.ipv6 ? rte_ipv6_udptcp_cksum(ip, header) : rte_ipv4_udptcp_cksum(ip, header);

	memcpy(header + (is_tcp ? 16 : 6), &sum, sizeof(sum));
}

struct packet packet_of(struct shape shape)
{
	struct packet packet = { .network = shape.tag != 0 ? 18 : 14 };

	shape.protocol = shape.protocol != 0 ? shape.protocol : IPPROTO_UDP;
	packet.transport = packet.network + (shape.ipv6 ? 40 : 20);
	packet.payload = packet.transport + (shape.protocol == IPPROTO_TCP ? 20 : 8);
	packet.length = packet.payload + shape.payload;
	memcpy(packet.bytes, shape.to != NULL ? shape.to : &rig.mac, RTE_ETHER_ADDR_LEN);
	memcpy(packet.bytes + RTE_ETHER_ADDR_LEN, &stranger, RTE_ETHER_ADDR_LEN);
	if (shape.tag != 0) {
		put16(packet.bytes + 12, RTE_ETHER_TYPE_VLAN);
		put16(packet.bytes + 14, shape.tag);
	}
	put16(packet.bytes + packet.network - 2,
	      shape.ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4);
	fill_pattern(packet.bytes + packet.payload, shape.payload, shape.flow);
	write_network(&packet, shape);
	write_transport(&packet, shape);
	return packet;
}

struct rte_mbuf *mbuf_of(const struct packet *packet, uint32_t piece)
{
	struct rte_mbuf *head = NULL;

	piece = piece != 0 ? piece : RTE_MBUF_DEFAULT_DATAROOM;
	for (uint32_t at = 0; at < packet->length; at += piece) {
		struct rte_mbuf *mbuf = rte_pktmbuf_alloc(rig.pool);
		uint32_t bytes = RTE_MIN(piece, packet->length - at);

		assert_non_null(mbuf);
		memcpy(rte_pktmbuf_append(mbuf, bytes), packet->bytes + at, bytes);
		if (head == NULL)
			head = mbuf;
		else
			assert_ok(rte_pktmbuf_chain(head, mbuf));
	}
	if (head == NULL)
		abort();
	head->l2_len = packet->network;
	head->l3_len = packet->transport - packet->network;
	head->l4_len = packet->payload - packet->transport;
	return head;
}

void rig_step(uint64_t started_ms)
{
	struct fixture waiter = { .device = rig.device, .attr.shares = rig.queues };

	for (uint16_t id = 0; id < rig.queues; id++)
		rte_eth_tx_burst(rig.port, id, NULL, 0);
	fixture_wait(&waiter, started_ms);
}

void send_mbuf(uint16_t queue, struct rte_mbuf *mbuf)
{
	for (uint64_t started = now_ms(); rte_eth_tx_burst(rig.port, queue, &mbuf, 1) == 0;)
		rig_step(started);
}

void send_shape(struct shape shape)
{
	struct packet packet = packet_of(shape);

	send_mbuf(0, mbuf_of(&packet, 0));
}

struct rte_mbuf *await_mbuf(uint16_t *queue)
{
	for (uint64_t started = now_ms();; rig_step(started)) {
		for (uint16_t id = 0; id < rig.queues; id++) {
			struct rte_mbuf *mbuf;

			if (rte_eth_rx_burst(rig.port, id, &mbuf, 1) == 0)
				continue;
			if (queue != NULL)
				*queue = id;
			return mbuf;
		}
	}
}

void assert_holds(struct rte_mbuf *mbuf, const struct packet *packet)
{
	static uint8_t copy[LONGEST_PACKET];
	uint32_t length = RTE_MAX(packet->length, PADDED_BYTES);
	const char *reason = "";

	assert_ok(rte_mbuf_check(mbuf, 1, &reason));
	assert_int_equal(mbuf->port, rig.port);
	assert_int_equal(mbuf->pkt_len, length);
	assert_memory_equal(rte_pktmbuf_read(mbuf, 0, length, copy), packet->bytes, length);
	rte_pktmbuf_free(mbuf);
}

bool arrives(struct shape shape)
{
	static const struct rte_ether_addr broadcast = { { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff } };
	struct packet packet = packet_of(shape);
	struct packet marker = packet_of((struct shape){ .to = &broadcast, .flow = MARKER_FLOW });

	send_mbuf(0, mbuf_of(&packet, 0));
	send_mbuf(0, mbuf_of(&marker, 0));
	struct rte_mbuf *first = await_mbuf(NULL);
	bool is_marker = memcmp(rte_pktmbuf_mtod(first, void *), marker.bytes, marker.length) == 0;

	assert_holds(first, is_marker ? &marker : &packet);
	if (!is_marker)
		assert_holds(await_mbuf(NULL), &marker);
	return !is_marker;
}

struct rte_eth_stats rig_stats(void)
{
	struct rte_eth_stats stats;

	assert_ok(rte_eth_stats_get(rig.port, &stats));
	return stats;
}

bool rig_counts_drops(void)
{
	struct sluice_device_attr attr;

	assert_ok(sluice_device_query(rig.device, &attr));
	return (attr.capabilities & SLUICE_CAP_SOFTWARE) != 0;
}

uint64_t rig_xstat(const char *name)
{
	uint64_t id, value;

	assert_ok(rte_eth_xstats_get_id_by_name(rig.port, name, &id));
	assert_int_equal(rte_eth_xstats_get_by_id(rig.port, &id, &value, 1), 1);
	return value;
}
