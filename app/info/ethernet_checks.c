/* SPDX-License-Identifier: BSD-3-Clause */
/* The self-tests of Ethernet queues and of ARP, with frames that the port sends to its own MAC. */
#include <errno.h>
#include <netinet/in.h>
#include <string.h>

#include <rte_arp.h>
#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_mbuf.h>
#include <rte_tcp.h>
#include <rte_thash.h>

#include "checks.h"

#define RECEIVERS 2
#define DEPTH 16
#define MBUFS 128
#define FRAME_ROOM 4096
#define HEADER_BYTES (RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv4_hdr) + sizeof(struct rte_tcp_hdr))
#define OWN_IP RTE_IPV4(203U, 0, 113, 249)
#define PEER_IP RTE_IPV4(203U, 0, 113, 250)
#define FIRST_PORT 50000
#define DISCARD_PORT 9
#define FLOWS 16
#define SEGMENTS 3
#define VLAN_ID 1005

struct loop {
	struct rig *rig;
	struct rte_ether_addr mac;
	struct rte_mempool *pool;
	struct sluice_ethq *sender;
	struct sluice_ethq *receivers[RECEIVERS];
	struct sluice_steering *steering;
	struct sluice_neigh *neigh;
	_Alignas(uint32_t) uint8_t key[SLUICE_STEERING_KEY_BYTES];
	struct rte_mbuf *arrived; /* the last frame */
	unsigned int receiver;    /* that got it */
};

/* A TCP segment whose payload is some of the requester's bytes. */
struct segment {
	uint16_t source_port;
	uint16_t index;
	uint32_t offset;
	uint32_t bytes;
};

static bool start_queue(struct loop *loop, const struct sluice_ethq_attr *attr,
			struct sluice_ethq **queue)
{
	return rig_called(loop->rig, sluice_ethq_create(loop->rig->device, attr, queue)) &&
	       rig_called(loop->rig, sluice_ethq_start(*queue));
}

static bool open_loop(struct loop *loop, struct rig *rig, uint32_t needs, uint32_t receive_flags)
{
	struct sluice_ethq_attr attr = { .depth = DEPTH };
	struct sluice_steering_attr steering = { .table = loop->receivers,
						 .table_size = RECEIVERS,
						 .macs = loop->mac.addr_bytes,
						 .mac_count = 1,
						 .flags = SLUICE_STEERING_LOOPBACK,
						 .hashes = SLUICE_STEERING_HASH_IPV4_TCP };
	struct sluice_ethernet_attr port = { 0 };
	struct sluice_device_attr device = { 0 };
	int error = sluice_ethernet_query(rig->device, &port);

	*loop = (struct loop){ .rig = rig };
	if (error == -EOPNOTSUPP || (error == 0 && (needs & ~port.features) != 0))
		return rig_skip(rig, NOT_ADVERTISED);
	if (!rig_called(rig, error) || !rig_called(rig, sluice_device_query(rig->device, &device)))
		return false;
	memcpy(&loop->mac, device.mac, sizeof(loop->mac));
	for (size_t i = 0; i < sizeof(loop->key); i++)
		steering.key[i] = loop->key[i] = rig_first_byte(false, i);
	loop->pool = rte_pktmbuf_pool_create("selftest", MBUFS, 0, 0,
					     RTE_PKTMBUF_HEADROOM + FRAME_ROOM, SOCKET_ID_ANY);
	if (loop->pool == NULL)
		return rig_fail(rig, "out of DPDK memory");
	bool is_open = start_queue(loop, &attr, &loop->sender);

	attr.pool = loop->pool;
	attr.flags = receive_flags;
	for (size_t i = 0; is_open && i < RECEIVERS; i++)
		is_open = start_queue(loop, &attr, &loop->receivers[i]);
	return is_open &&
	       rig_called(rig, sluice_steering_create(rig->device, &steering, &loop->steering));
}

static bool close_loop(struct loop *loop, bool passed)
{
	int error = sluice_neigh_destroy(loop->neigh);

	rte_pktmbuf_free(loop->arrived);
	if (error == 0)
		error = sluice_steering_destroy(loop->steering);
	for (size_t i = 0; error == 0 && i < RECEIVERS; i++)
		error = sluice_ethq_destroy(loop->receivers[i]);
	if (error == 0)
		error = sluice_ethq_destroy(loop->sender);
	/* A queue that is left may still write to its mbufs. */
	if (error == 0)
		rte_mempool_free(loop->pool);
	return passed && rig_called(loop->rig, error);
}

static uint8_t *put(uint8_t *at, const void *bytes, size_t length)
{
	memcpy(at, bytes, length);
	return at + length;
}

static uint8_t *put_ethernet(const struct loop *loop, uint8_t *frame, uint16_t type)
{
	struct rte_ether_hdr header = { loop->mac, loop->mac, htons(type) };

	return put(frame, &header, sizeof(header));
}

/* Returns the frame's length. Its checksums are right, or 0 for the device to fill in. */
static uint32_t put_segment(const struct loop *loop, uint8_t *frame, struct segment segment,
			    bool has_checksums)
{
	struct rte_tcp_hdr tcp = { .src_port = htons(FIRST_PORT + segment.source_port),
				   .dst_port = htons(DISCARD_PORT),
				   .sent_seq = htonl(segment.offset),
				   .data_off = sizeof(tcp) / 4 << 4,
				   .tcp_flags = RTE_TCP_ACK_FLAG };
	struct rte_ipv4_hdr ip = { .version_ihl = RTE_IPV4_VHL_DEF,
				   .total_length = htons(sizeof(ip) + sizeof(tcp) + segment.bytes),
				   .packet_id = htons(segment.index),
				   .time_to_live = 1,
				   .next_proto_id = IPPROTO_TCP,
				   .src_addr = htonl(PEER_IP),
				   .dst_addr = htonl(OWN_IP) };
	uint8_t *network = put_ethernet(loop, frame, RTE_ETHER_TYPE_IPV4);
	uint8_t *payload = put(network + sizeof(ip), &tcp, sizeof(tcp));

	for (uint32_t i = 0; i < segment.bytes; i++)
		payload[i] = rig_first_byte(true, segment.offset + i);
	if (has_checksums) {
		tcp.cksum = rte_ipv4_udptcp_cksum(&ip, network + sizeof(ip));
		ip.hdr_checksum = rte_ipv4_cksum(&ip);
	}
	put(put(network, &ip, sizeof(ip)), &tcp, sizeof(tcp));
	return HEADER_BYTES + segment.bytes;
}

static bool send_frame(struct loop *loop, const uint8_t *frame, uint32_t length, uint64_t offloads,
		       uint16_t segment_bytes)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(loop->pool);

	if (mbuf == NULL)
		return rig_fail(loop->rig, "the send queue has not given its mbufs back");
	memcpy(rte_pktmbuf_mtod(mbuf, void *), frame, length);
	mbuf->pkt_len = mbuf->data_len = length;
	mbuf->ol_flags = offloads;
	mbuf->l2_len = RTE_ETHER_HDR_LEN;
	mbuf->l3_len = sizeof(struct rte_ipv4_hdr);
	mbuf->l4_len = sizeof(struct rte_tcp_hdr);
	mbuf->tso_segsz = segment_bytes;
	int result = sluice_ethq_check(loop->sender, mbuf);

	if (result == 0)
		result = sluice_ethq_send(loop->sender, &mbuf, 1);
	if (result == 1)
		return true;
	rte_pktmbuf_free(mbuf);
	return rig_fail(loop->rig, "cannot send: %s", strerror(result < 0 ? -result : ENOSPC));
}

/* The queues also get the network's broadcasts, and whatever else is sent to the port. */
static bool is_our_own(const struct loop *loop, const struct rte_mbuf *mbuf)
{
	const uint8_t *bytes = rte_pktmbuf_mtod(mbuf, const uint8_t *);

	return memcmp(bytes, &loop->mac, RTE_ETHER_ADDR_LEN) == 0 &&
	       memcmp(bytes + RTE_ETHER_ADDR_LEN, &loop->mac, RTE_ETHER_ADDR_LEN) == 0;
}

static bool await_own_frame(struct loop *loop)
{
	unsigned int waited = 0;

	do {
		int count = sluice_ethq_send(loop->sender, NULL, 0);

		if (loop->neigh != NULL)
			sluice_neigh_poll(loop->neigh);
		for (loop->receiver = 0; count >= 0 && loop->receiver < RECEIVERS;
		     loop->receiver++) {
			rte_pktmbuf_free(loop->arrived);
			loop->arrived = NULL;
			count = sluice_ethq_receive(loop->receivers[loop->receiver], &loop->arrived,
						    1);
			if (count == 1 && is_our_own(loop, loop->arrived))
				return true;
		}
		if (count < 0)
			return rig_fail(loop->rig, "a queue has stopped: %s", strerror(-count));
	} while (rig_wait(loop->rig, &waited));
	return false;
}

/* A short frame arrives padded. */
static bool expect_frame(struct loop *loop, const uint8_t *frame, uint32_t length)
{
	if (!await_own_frame(loop))
		return false;
	const uint8_t *bytes = rte_pktmbuf_mtod(loop->arrived, const uint8_t *);
	uint32_t padded = RTE_MAX(length, (uint32_t)(RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN));

	if (loop->arrived->data_len < length || loop->arrived->data_len > padded)
		return rig_fail(loop->rig, "%u bytes arrived of %u", loop->arrived->data_len,
				length);
	for (uint32_t i = 0; i < length; i++) {
		if (bytes[i] != frame[i])
			return rig_fail(loop->rig, "byte %u of the frame is %#x, not %#x", i,
					bytes[i], frame[i]);
	}
	return true;
}

static bool expect_segment(struct loop *loop, struct segment segment)
{
	uint8_t frame[FRAME_ROOM];

	return expect_frame(loop, frame, put_segment(loop, frame, segment, true));
}

static bool send_segment(struct loop *loop, struct segment segment, uint64_t offloads,
			 uint16_t segment_bytes)
{
	uint8_t frame[FRAME_ROOM];

	return send_frame(loop, frame, put_segment(loop, frame, segment, offloads == 0), offloads,
			  segment_bytes);
}

static bool echo(struct loop *loop, struct segment segment)
{
	return send_segment(loop, segment, 0, 0) && expect_segment(loop, segment);
}

/* Enough frames to go round each ring twice, from the shortest up. */
bool check_ethernet(struct rig *rig, const struct feature *feature)
{
	struct loop loop;
	bool passed = open_loop(&loop, rig, 0, 0);

	for (uint32_t i = 0; passed && i <= 4 * DEPTH; i++)
		passed = echo(&loop, (struct segment){ .bytes = feature->bytes * i / (4 * DEPTH) });
	return close_loop(&loop, passed);
}

#define MAKE_CHECKSUMS (RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_TCP_CKSUM)
#define GOOD_CHECKSUMS (RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD)

static bool expect_verdict(const struct loop *loop, bool is_good)
{
	uint64_t flags = loop->arrived->ol_flags &
			 (RTE_MBUF_F_RX_IP_CKSUM_MASK | RTE_MBUF_F_RX_L4_CKSUM_MASK);

	return (flags == GOOD_CHECKSUMS) == is_good ||
	       rig_fail(loop->rig, "a %s checksum arrived with the flags %#x",
			is_good ? "good" : "bad", (unsigned int)flags);
}

bool check_checksums(struct rig *rig, const struct feature *feature)
{
	struct segment segment = { .bytes = feature->bytes };
	uint8_t frame[FRAME_ROOM];
	struct loop loop;

	if (!open_loop(&loop, rig, SLUICE_ETHERNET_CHECKSUM, SLUICE_ETHQ_CHECKSUM) ||
	    !send_segment(&loop, segment, MAKE_CHECKSUMS, 0) || !expect_segment(&loop, segment) ||
	    !expect_verdict(&loop, true))
		return close_loop(&loop, false);
	uint32_t length = put_segment(&loop, frame, segment, true);

	frame[length - 1] ^= 1;
	return close_loop(&loop, send_frame(&loop, frame, length, 0, 0) &&
					 expect_frame(&loop, frame, length) &&
					 expect_verdict(&loop, false));
}

bool check_segmentation(struct rig *rig, const struct feature *feature)
{
	struct loop loop;
	bool passed = open_loop(&loop, rig, SLUICE_ETHERNET_TSO, 0) &&
		      send_segment(&loop, (struct segment){ .bytes = SEGMENTS * feature->bytes },
				   MAKE_CHECKSUMS | RTE_MBUF_F_TX_TCP_SEG, feature->bytes);

	for (uint16_t i = 0; passed && i < SEGMENTS; i++)
		passed = expect_segment(&loop, (struct segment){ .index = i,
								 .offset = i * feature->bytes,
								 .bytes = feature->bytes });
	return close_loop(&loop, passed);
}

bool check_spreading(struct rig *rig, const struct feature *feature)
{
	struct loop loop;
	bool passed = open_loop(&loop, rig, 0, 0);

	for (uint16_t i = 0; passed && i < FLOWS; i++) {
		uint32_t tuple[] = { PEER_IP, OWN_IP,
				     (uint32_t)(FIRST_PORT + i) << 16 | DISCARD_PORT };
		uint32_t hash = rte_softrss(tuple, RTE_DIM(tuple), loop.key);

		passed = echo(&loop,
			      (struct segment){ .source_port = i, .bytes = feature->bytes }) &&
			 ((loop.arrived->hash.rss == hash && loop.receiver == hash % RECEIVERS) ||
			  rig_fail(rig, "a frame with the hash %#x came to queue %u with %#x", hash,
				   loop.receiver, loop.arrived->hash.rss));
	}
	return close_loop(&loop, passed);
}

bool check_vlan(struct rig *rig, const struct feature *feature)
{
	struct rte_vlan_hdr tag = { htons(VLAN_ID), htons(RTE_ETHER_TYPE_IPV4) };
	struct segment segment = { .bytes = feature->bytes };
	uint8_t frame[FRAME_ROOM];
	struct loop loop;

	if (!open_loop(&loop, rig, SLUICE_ETHERNET_STRIP_VLAN, SLUICE_ETHQ_STRIP_VLAN))
		return close_loop(&loop, false);
	uint32_t length = sizeof(tag) + put_segment(&loop, frame + sizeof(tag), segment, true);

	put(put_ethernet(&loop, frame, RTE_ETHER_TYPE_VLAN), &tag, sizeof(tag));
	return close_loop(
		&loop, send_frame(&loop, frame, length, 0, 0) && expect_segment(&loop, segment) &&
			       (loop.arrived->vlan_tci == VLAN_ID ||
				rig_fail(rig, "the tag arrived as %#x", loop.arrived->vlan_tci)));
}

static uint32_t put_arp(const struct loop *loop, uint8_t *frame, uint16_t opcode, uint32_t sender,
			uint32_t target)
{
	struct rte_arp_hdr arp = { .arp_hardware = htons(RTE_ARP_HRD_ETHER),
				   .arp_protocol = htons(RTE_ETHER_TYPE_IPV4),
				   .arp_hlen = RTE_ETHER_ADDR_LEN,
				   .arp_plen = sizeof(sender),
				   .arp_opcode = htons(opcode),
				   .arp_data = { loop->mac, htonl(sender), loop->mac,
						 htonl(target) } };

	return put(put_ethernet(loop, frame, RTE_ETHER_TYPE_ARP), &arp, sizeof(arp)) - frame;
}

/* A made-up neighbour with the port's own MAC asks, so that the table's answer comes back too. */
bool check_arp(struct rig *rig, const struct feature *feature __rte_unused)
{
	uint8_t request[RTE_ETHER_MIN_LEN], reply[RTE_ETHER_MIN_LEN], mac[RTE_ETHER_ADDR_LEN];
	struct sluice_gid peer;
	struct loop loop;

	if (!open_loop(&loop, rig, 0, 0) ||
	    !rig_called(rig, sluice_gid_parse("203.0.113.250", &peer)))
		return close_loop(&loop, false);
	int error = sluice_neigh_create(rig->device, NULL, &loop.neigh);

	/* Early firmware cannot give one frame to both the table and the loop. */
	rig->skipped = error == -EOPNOTSUPP;
	if (!rig_called(rig, error))
		return close_loop(&loop, false);
	uint32_t length = put_arp(&loop, request, RTE_ARP_OP_REQUEST, PEER_IP, OWN_IP);

	put_arp(&loop, reply, RTE_ARP_OP_REPLY, OWN_IP, PEER_IP);
	return close_loop(
		&loop,
		send_frame(&loop, request, length, 0, 0) && expect_frame(&loop, request, length) &&
			expect_frame(&loop, reply, length) &&
			((sluice_neigh_resolve(loop.neigh, rig->address_index, &peer, mac) == 0 &&
			  memcmp(mac, &loop.mac, sizeof(mac)) == 0) ||
			 rig_fail(rig, "the table has not learned who asked")));
}
