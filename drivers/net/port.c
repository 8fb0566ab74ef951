/* SPDX-License-Identifier: BSD-3-Clause */
/* A port's life, its link and its operations table. */
#include <stdio.h>
#include <string.h>

#include <rte_alarm.h>
#include <rte_version.h>

#include "net.h"

#define WATCH_MICROSECONDS 250000
#define LINK_WAIT_MS 9000
#define LEAST_DEPTH 8
#define DEFAULT_DEPTH 256
#define BURST 32
#define FRAME_OVERHEAD (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + RTE_ETHER_CRC_LEN)

static int describe(struct rte_eth_dev *dev, struct rte_eth_dev_info *info)
{
	const struct net_port *port = net_port_of(dev);
	const struct sluice_ethernet_attr *limits = &port->limits;
	uint32_t features = limits->features;
	uint64_t rx = RTE_ETH_RX_OFFLOAD_SCATTER | RTE_ETH_RX_OFFLOAD_RSS_HASH;
	uint64_t tx = RTE_ETH_TX_OFFLOAD_MULTI_SEGS | RTE_ETH_TX_OFFLOAD_VLAN_INSERT |
		      RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;

	if (features & SLUICE_ETHERNET_CHECKSUM) {
		rx |= RTE_ETH_RX_OFFLOAD_CHECKSUM;
		tx |= RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM |
		      RTE_ETH_TX_OFFLOAD_TCP_CKSUM;
	}
	if (features & SLUICE_ETHERNET_TSO)
		tx |= RTE_ETH_TX_OFFLOAD_TCP_TSO;
	if (features & SLUICE_ETHERNET_STRIP_VLAN)
		rx |= RTE_ETH_RX_OFFLOAD_VLAN_STRIP;
	if (port->attr.capabilities & SLUICE_CAP_TIMESTAMP)
		rx |= RTE_ETH_RX_OFFLOAD_TIMESTAMP;
	info->rx_queue_offload_capa = rx;
	info->rx_offload_capa = rx | RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
	info->tx_queue_offload_capa = tx;
	info->tx_offload_capa = tx;
	info->max_mtu = limits->max_mtu;
	info->max_rx_pktlen = limits->max_mtu + FRAME_OVERHEAD;
	info->max_rx_queues = RTE_MIN((uint32_t)NET_MAX_QUEUES, limits->max_table_size);
	info->max_tx_queues = NET_MAX_QUEUES;
	info->max_mac_addrs = NET_MAX_MACS;
	info->reta_size = limits->max_table_size;
	info->hash_key_size = SLUICE_STEERING_KEY_BYTES;
	info->flow_type_rss_offloads = NET_HASHES;
	info->rx_desc_lim = (struct rte_eth_desc_lim){ .nb_max = limits->max_depth,
						       .nb_min = LEAST_DEPTH,
						       .nb_align = 1 };
	info->tx_desc_lim = info->rx_desc_lim;
	info->tx_desc_lim.nb_seg_max = limits->max_segments;
	info->tx_desc_lim.nb_mtu_seg_max = limits->max_segments;
	info->default_rxportconf = (struct rte_eth_dev_portconf){ BURST, DEFAULT_DEPTH, 1 };
	info->default_txportconf = info->default_rxportconf;
	info->default_rxconf.rx_drop_en = 1;
	return 0;
}

static int configure(struct rte_eth_dev *dev)
{
	const struct rte_eth_conf *conf = &dev->data->dev_conf;

	if ((conf->rxmode.mq_mode & ~RTE_ETH_MQ_RX_RSS_FLAG) != 0 ||
	    conf->txmode.mq_mode != RTE_ETH_MQ_TX_NONE)
		return NET_FAIL(ENOTSUP, "%s has neither DCB nor VMDq: ask for RSS or nothing",
				dev->data->name);
	if (conf->intr_conf.rxq)
		return NET_FAIL(ENOTSUP, "%s has no receive interrupts: poll its queues",
				dev->data->name);
	if (conf->link_speeds != RTE_ETH_LINK_SPEED_AUTONEG)
		return NET_FAIL(ENOTSUP, "the speed of %s cannot be set: leave link_speeds 0",
				dev->data->name);
	return net_filter_configure(dev);
}

/* 0 if the link has changed. That of a device which does not answer is down. */
static int update_link(struct rte_eth_dev *dev, int wait)
{
	struct sluice_device *device = net_port_of(dev)->device;
	struct sluice_ethernet_attr now = { 0 };

	if (wait && dev->data->dev_started)
		sluice_device_await_link(device, LINK_WAIT_MS);
	if (dev->data->dev_started)
		sluice_ethernet_query(device, &now);
	struct rte_eth_link link = { .link_speed = now.link_mbps,
				     .link_duplex = RTE_ETH_LINK_FULL_DUPLEX,
				     .link_autoneg = RTE_ETH_LINK_AUTONEG,
				     .link_status = now.link_up != 0 };

	if (now.link_up && now.link_mbps == 0)
		link.link_speed = RTE_ETH_SPEED_NUM_UNKNOWN;
	return rte_eth_linkstatus_set(dev, &link);
}

/* On the EAL's interrupt thread. Asking also serves a card's firmware, and checks its health. */
static void watch_link(void *argument)
{
	struct rte_eth_dev *dev = argument;

	/* First, so that a callback which stops the port cancels it. */
	rte_eal_alarm_set(WATCH_MICROSECONDS, watch_link, dev);
	if (update_link(dev, 0) == 0 && dev->data->dev_conf.intr_conf.lsc)
		rte_eth_dev_callback_process(dev, RTE_ETH_EVENT_INTR_LSC, NULL);
}

static int stop(struct rte_eth_dev *dev)
{
	struct net_port *port = net_port_of(dev);

	rte_eal_alarm_cancel(watch_link, dev);
	int error = sluice_steering_destroy(port->steering);

	if (error != 0)
		return error;
	port->steering = NULL;
	/* After a failure the port counts as started, so that stopping it again frees the rest. */
	error = net_queues_destroy(dev);
	if (error != 0)
		return error;
	dev->data->dev_started = 0;
	update_link(dev, 0);
	return 0;
}

static int start(struct rte_eth_dev *dev)
{
	struct net_port *port = net_port_of(dev);
	int error = sluice_ethernet_set_mtu(port->device, dev->data->mtu);

	if (error == 0)
		error = net_queues_create(dev);
	if (error == 0)
		error = net_filter_start(dev);
	if (error != 0) {
		stop(dev);
		return error;
	}
	dev->data->dev_started = 1;
	update_link(dev, 0);
	if (dev->data->dev_conf.intr_conf.lsc || strcmp(port->attr.name, "soft") != 0)
		rte_eal_alarm_set(WATCH_MICROSECONDS, watch_link, dev);
	return 0;
}

static int close_port(struct rte_eth_dev *dev)
{
	for (uint16_t id = 0; id < dev->data->nb_rx_queues; id++)
		net_rx_release(dev, id);
	for (uint16_t id = 0; id < dev->data->nb_tx_queues; id++)
		net_tx_release(dev, id);
	return net_close_device(net_port_of(dev));
}

static int set_running_mtu(struct rte_eth_dev *dev, uint16_t mtu)
{
	int error = 0;

	for (uint16_t id = 0; error == 0 && id < dev->data->nb_rx_queues; id++) {
		const struct net_queue *queue = dev->data->rx_queues[id];

		error = sluice_ethq_set_mtu(queue->queue, mtu);
	}
	return error != 0 ? error : sluice_ethernet_set_mtu(net_port_of(dev)->device, mtu);
}

static int set_mtu(struct rte_eth_dev *dev, uint16_t mtu)
{
	int error = dev->data->dev_started ? set_running_mtu(dev, mtu) : 0;

	if (error != 0)
		set_running_mtu(dev, dev->data->mtu);
	if (error == -EMSGSIZE)
		return NET_FAIL(EBUSY, "stop %s to give it MTU %u", dev->data->name, mtu);
	return error;
}

static void strip_vlan(struct rte_eth_dev *dev, uint16_t id, int on)
{
	net_rx_strip_vlan(dev->data->rx_queues[id], on);
}

static int read_clock(struct rte_eth_dev *dev, uint64_t *ticks)
{
	return sluice_clock_read(net_port_of(dev)->device, ticks);
}

static int firmware_version(struct rte_eth_dev *dev, char *text, size_t size)
{
	size_t needed = snprintf(text, size, "%s", net_port_of(dev)->attr.firmware) + 1;

	return needed > size ? (int)needed : 0;
}

static const uint32_t packet_types[] = {
	RTE_PTYPE_L2_ETHER,
	RTE_PTYPE_L3_IPV4_EXT_UNKNOWN,
	RTE_PTYPE_L3_IPV6_EXT_UNKNOWN,
	RTE_PTYPE_L4_FRAG,
	RTE_PTYPE_L4_NONFRAG,
	RTE_PTYPE_L4_TCP,
	RTE_PTYPE_L4_UDP,
	RTE_PTYPE_UNKNOWN,
};

#if RTE_VERSION >= RTE_VERSION_NUM(24, 3, 0, 0)
static const uint32_t *list_packet_types(struct rte_eth_dev *dev __rte_unused, size_t *count)
{
	*count = RTE_DIM(packet_types) - 1;
	return packet_types;
}
#else
static const uint32_t *list_packet_types(struct rte_eth_dev *dev __rte_unused)
{
	return packet_types;
}
#endif

const struct eth_dev_ops net_ops = {
	.dev_infos_get = describe,
	.dev_configure = configure,
	.dev_start = start,
	.dev_stop = stop,
	.dev_close = close_port,
	.link_update = update_link,
	.mtu_set = set_mtu,
	.read_clock = read_clock,
	.fw_version_get = firmware_version,
	.dev_supported_ptypes_get = list_packet_types,
	.rx_queue_setup = net_rx_setup,
	.tx_queue_setup = net_tx_setup,
	.rx_queue_release = net_rx_release,
	.tx_queue_release = net_tx_release,
	.rx_queue_start = net_rx_start,
	.rx_queue_stop = net_rx_stop,
	.tx_queue_start = net_tx_start,
	.tx_queue_stop = net_tx_stop,
	.rxq_info_get = net_rx_describe,
	.txq_info_get = net_tx_describe,
	.promiscuous_enable = net_promiscuous_on,
	.promiscuous_disable = net_promiscuous_off,
	.allmulticast_enable = net_all_multicast_on,
	.allmulticast_disable = net_all_multicast_off,
	.mac_addr_add = net_mac_add,
	.mac_addr_set = net_mac_set,
	.mac_addr_remove = net_mac_remove,
	.set_mc_addr_list = net_groups_set,
	.vlan_filter_set = net_vlan_filter,
	.vlan_offload_set = net_vlan_offloads,
	.vlan_strip_queue_set = strip_vlan,
	.rss_hash_update = net_hash_set,
	.rss_hash_conf_get = net_hash_get,
	.reta_update = net_table_set,
	.reta_query = net_table_get,
	.stats_get = net_stats_get,
	.stats_reset = net_stats_reset,
	.xstats_get_names = net_xstats_names,
	.xstats_get = net_xstats_get,
	.xstats_reset = net_xstats_reset,
};
