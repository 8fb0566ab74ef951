/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A net_sluice port whose cable leads back to itself: net_ring beneath the software HCA, or beneath
 * the sluice-nic that $SLUICE_TEST_DEVICE names. Helpers assert.
 */
#ifndef SLUICE_TEST_ETHDEV_RIG_H
#define SLUICE_TEST_ETHDEV_RIG_H

#include <rte_bus_vdev.h>
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "fixture.h"
#include "rte_pmd_sluice.h"

#define RIG_NAME "net_sluice0"
#define RIG_MBUFS 2047
#define RIG_DEPTH 64
#define LONGEST_PACKET 20000

struct rig {
	uint16_t port;
	uint16_t queues;
	struct rte_mempool *pool;
	struct sluice_device *device;
	struct rte_ether_addr mac;
};

extern struct rig rig;
extern const struct rte_ether_addr stranger;

/* Zero is the default: UDP over IPv4 to the port's MAC, with no tag. */
struct shape {
	const struct rte_ether_addr *to;
	bool ipv6;
	bool fragment;
	uint8_t protocol;
	uint16_t tag;
	uint16_t flow;
	uint16_t payload;
};

/* Its checksums are DPDK's. */
struct packet {
	uint32_t length;
	uint16_t network;
	uint16_t transport;
	uint16_t payload;
	uint8_t bytes[LONGEST_PACKET] __rte_aligned(4);
};

/* The device string, with these arguments. Valid until the next call. */
const char *rig_spec(const char *arguments);
void rig_probe(const char *arguments);
/* For a port that the test has made. */
void rig_adopt(uint16_t port);
/* NULL is an empty configuration. */
void rig_configure(uint16_t queues, const struct rte_eth_conf *conf);
void rig_start(uint16_t queues, const struct rte_eth_conf *conf);
/* For cmocka: the teardown removes the port, and checks that every mbuf is back. */
int rig_setup(void **state);
int rig_teardown(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

struct packet packet_of(struct shape shape);
/* A chain of mbufs with `piece` bytes each, or as many as fit. */
struct rte_mbuf *mbuf_of(const struct packet *packet, uint32_t piece);
void send_mbuf(uint16_t queue, struct rte_mbuf *mbuf);
void send_shape(struct shape shape);
/* From any queue, whose number goes to *queue unless that is NULL. */
struct rte_mbuf *await_mbuf(uint16_t *queue);
/* Frees the mbuf. */
void assert_holds(struct rte_mbuf *mbuf, const struct packet *packet);
/* With one queue: whether it comes back, ahead of a broadcast that always does. */
bool arrives(struct shape shape);
/* Lets the port send, and frees what it has sent. */
void rig_step(uint64_t started_ms);
struct rte_eth_stats rig_stats(void);
/* A card has none of the drop_ counters. */
bool rig_counts_drops(void);
uint64_t rig_xstat(const char *name);

int test_filters(void);
int test_life(void);
int test_offloads(void);
int test_sharing(void);
int test_trouble(void);

#endif
