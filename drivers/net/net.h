/* SPDX-License-Identifier: BSD-3-Clause */
/* net_sluice: a DPDK port on Sluice's Ethernet queues. */
#ifndef SLUICE_NET_H
#define SLUICE_NET_H

#include <stdbool.h>

#include <ethdev_driver.h>
#include <rte_version.h>

#include <sluice.h>

#define NET_MAX_QUEUES 256
#define NET_MAX_MACS 128
#define NET_MAX_GROUPS (SLUICE_STEERING_MAX_MACS - NET_MAX_MACS)
#define NET_MAX_TABLE 512
#define NET_MAX_COUNTERS 128

extern int net_log_type;

#define NET_LOG(level, format, ...) \
	rte_log(RTE_LOG_##level, net_log_type, "net_sluice: " format "\n", ##__VA_ARGS__)
/* Logs the cause and the remedy, and gives -error. Sluice's own calls log for themselves. */
#define NET_FAIL(error, ...) (NET_LOG(ERR, __VA_ARGS__), -(error))

struct net_queue {
	struct sluice_ethq *queue; /* NULL while the port is stopped */
	struct rte_mempool *pool;  /* NULL if it sends */
	uint64_t offloads;
	uint16_t depth;
	bool deferred;
	struct sluice_ethq_stats offset; /* added to the queue's own, modulo 2^64 */
};

/* What is received, and where. */
struct net_filter {
	bool promiscuous;
	bool all_multicast;
	bool filters_vlans;
	uint32_t group_count;
	uint64_t hashes; /* RTE_ETH_RSS_ */
	struct rte_ether_addr macs[NET_MAX_MACS];
	struct rte_ether_addr groups[NET_MAX_GROUPS];
	uint64_t vlans[(RTE_ETHER_MAX_VLAN_ID + 1) / 64];
	uint8_t key[SLUICE_STEERING_KEY_BYTES];
	uint16_t table[NET_MAX_TABLE];
};

/* Frames that the device has dropped, which no queue has seen. */
struct net_drops {
	uint64_t missed;
	uint64_t received;
	uint64_t sent;
};

struct net_port {
	struct sluice_device *device;
	bool owns_device;
	struct sluice_device_attr attr;
	struct sluice_ethernet_attr limits;
	struct sluice_steering *steering; /* while it runs with queues that receive */
	struct net_filter filter;
	uint16_t table_queues;  /* how many queues the table was filled for */
	struct net_drops drops; /* as last read */
	struct net_drops drops_at_reset;
	uint64_t counters_at_reset[NET_MAX_COUNTERS];
};

static inline struct net_port *net_port_of(const struct rte_eth_dev *dev)
{
	return dev->data->dev_private;
}

/* port.c */
extern const struct eth_dev_ops net_ops;

/* probe.c */
int net_close_device(struct net_port *port);

/* queues.c */
int net_rx_setup(struct rte_eth_dev *dev, uint16_t id, uint16_t depth, unsigned int socket,
		 const struct rte_eth_rxconf *conf, struct rte_mempool *pool);
int net_tx_setup(struct rte_eth_dev *dev, uint16_t id, uint16_t depth, unsigned int socket,
		 const struct rte_eth_txconf *conf);
void net_rx_release(struct rte_eth_dev *dev, uint16_t id);
void net_tx_release(struct rte_eth_dev *dev, uint16_t id);
int net_rx_start(struct rte_eth_dev *dev, uint16_t id);
int net_rx_stop(struct rte_eth_dev *dev, uint16_t id);
int net_tx_start(struct rte_eth_dev *dev, uint16_t id);
int net_tx_stop(struct rte_eth_dev *dev, uint16_t id);
void net_rx_describe(struct rte_eth_dev *dev, uint16_t id, struct rte_eth_rxq_info *info);
void net_tx_describe(struct rte_eth_dev *dev, uint16_t id, struct rte_eth_txq_info *info);
int net_rx_strip_vlan(struct net_queue *queue, bool strip);
int net_queues_create(struct rte_eth_dev *dev);
int net_queues_destroy(struct rte_eth_dev *dev);
uint16_t net_receive(void *queue, struct rte_mbuf **mbufs, uint16_t capacity);
uint16_t net_send(void *queue, struct rte_mbuf **mbufs, uint16_t count);
uint16_t net_prepare(void *queue, struct rte_mbuf **mbufs, uint16_t count);

/* filter.c */
#define NET_IPV4_HASHES (RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_FRAG_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_OTHER)
#define NET_IPV6_HASHES \
	(RTE_ETH_RSS_IPV6 | RTE_ETH_RSS_FRAG_IPV6 | RTE_ETH_RSS_NONFRAG_IPV6_OTHER | \
	 RTE_ETH_RSS_IPV6_EX)
#define NET_IPV6_TCP_HASHES (RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_IPV6_TCP_EX)
#define NET_IPV6_UDP_HASHES (RTE_ETH_RSS_NONFRAG_IPV6_UDP | RTE_ETH_RSS_IPV6_UDP_EX)
#define NET_HASHES \
	(NET_IPV4_HASHES | RTE_ETH_RSS_NONFRAG_IPV4_TCP | RTE_ETH_RSS_NONFRAG_IPV4_UDP | \
	 NET_IPV6_HASHES | NET_IPV6_TCP_HASHES | NET_IPV6_UDP_HASHES)

void net_filter_init(struct net_port *port);
int net_filter_configure(struct rte_eth_dev *dev);
int net_filter_start(struct rte_eth_dev *dev);
int net_promiscuous_on(struct rte_eth_dev *dev);
int net_promiscuous_off(struct rte_eth_dev *dev);
int net_all_multicast_on(struct rte_eth_dev *dev);
int net_all_multicast_off(struct rte_eth_dev *dev);
int net_mac_add(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index, uint32_t pool);
int net_mac_set(struct rte_eth_dev *dev, struct rte_ether_addr *mac);
void net_mac_remove(struct rte_eth_dev *dev, uint32_t index);
int net_groups_set(struct rte_eth_dev *dev, struct rte_ether_addr *groups, uint32_t count);
int net_vlan_filter(struct rte_eth_dev *dev, uint16_t vlan, int on);
int net_vlan_offloads(struct rte_eth_dev *dev, int changed);
int net_hash_set(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int net_hash_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int net_table_set(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *entries, uint16_t size);
int net_table_get(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *entries, uint16_t size);

/* stats.c */
struct sluice_ethq_stats net_queue_stats(const struct net_queue *queue);
#if RTE_VERSION >= RTE_VERSION_NUM(25, 11, 0, 0)
int net_stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats,
		  struct eth_queue_stats *by_queue);
#else
int net_stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats);
#endif
int net_stats_reset(struct rte_eth_dev *dev);
int net_xstats_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names, unsigned int room);
int net_xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int room);
int net_xstats_reset(struct rte_eth_dev *dev);

#endif
