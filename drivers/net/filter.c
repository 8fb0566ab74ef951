/* SPDX-License-Identifier: BSD-3-Clause */
/* Which frames are received, and by which queue. Each change is tried on a copy of the filter. */
#include <string.h>

#include "net.h"

/* The key of the RSS specification's examples, which most drivers start with. */
static const uint8_t default_key[SLUICE_STEERING_KEY_BYTES] = {
	0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
	0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
	0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

static uint32_t hashes_of(uint64_t types)
{
	return (types & NET_IPV4_HASHES ? SLUICE_STEERING_HASH_IPV4 : 0) |
	       (types & RTE_ETH_RSS_NONFRAG_IPV4_TCP ? SLUICE_STEERING_HASH_IPV4_TCP : 0) |
	       (types & RTE_ETH_RSS_NONFRAG_IPV4_UDP ? SLUICE_STEERING_HASH_IPV4_UDP : 0) |
	       (types & NET_IPV6_HASHES ? SLUICE_STEERING_HASH_IPV6 : 0) |
	       (types & NET_IPV6_TCP_HASHES ? SLUICE_STEERING_HASH_IPV6_TCP : 0) |
	       (types & NET_IPV6_UDP_HASHES ? SLUICE_STEERING_HASH_IPV6_UDP : 0);
}

static int steer(struct rte_eth_dev *dev, const struct net_filter *filter)
{
	struct net_port *port = net_port_of(dev);
	struct sluice_ethq *table[NET_MAX_TABLE];
	struct rte_ether_addr macs[SLUICE_STEERING_MAX_MACS];
	struct sluice_steering_attr attr = {
		.table = table,
		.table_size = port->limits.max_table_size,
		.macs = (const uint8_t *)macs,
		.vlans = filter->filters_vlans ? filter->vlans : NULL,
		.flags = (filter->promiscuous ? SLUICE_STEERING_PROMISCUOUS : 0) |
			 (filter->all_multicast ? SLUICE_STEERING_ALL_MULTICAST : 0) |
			 (dev->data->dev_conf.lpbk_mode != 0 ? SLUICE_STEERING_LOOPBACK : 0),
		.hashes = hashes_of(filter->hashes),
	};

	memcpy(attr.key, filter->key, sizeof(attr.key));
	for (uint32_t i = 0; i < attr.table_size; i++)
		table[i] = ((struct net_queue *)dev->data->rx_queues[filter->table[i]])->queue;
	for (size_t i = 0; i < NET_MAX_MACS; i++) {
		if (!rte_is_zero_ether_addr(&filter->macs[i]))
			macs[attr.mac_count++] = filter->macs[i];
	}
	for (uint32_t i = 0; i < filter->group_count; i++)
		macs[attr.mac_count++] = filter->groups[i];
	return port->steering != NULL
		       ? sluice_steering_modify(port->steering, &attr)
		       : sluice_steering_create(port->device, &attr, &port->steering);
}

static int adopt(struct rte_eth_dev *dev, const struct net_filter *filter)
{
	struct net_port *port = net_port_of(dev);
	/* Starting a port sets every address and mode again. */
	bool changes = memcmp((const void *)filter, (const void *)&port->filter, sizeof(*filter));
	int error = port->steering != NULL && changes ? steer(dev, filter) : 0;

	if (error == 0)
		port->filter = *filter;
	return error;
}

void net_filter_init(struct net_port *port)
{
	memcpy(&port->filter.macs[0], port->attr.mac, RTE_ETHER_ADDR_LEN);
	memcpy(port->filter.key, default_key, sizeof(default_key));
}

int net_filter_configure(struct rte_eth_dev *dev)
{
	struct net_port *port = net_port_of(dev);
	struct rte_eth_conf *conf = &dev->data->dev_conf;
	struct rte_eth_rss_conf rss = conf->rx_adv_conf.rss_conf;
	uint16_t queues = dev->data->nb_rx_queues;

	if (!(conf->rxmode.mq_mode & RTE_ETH_MQ_RX_RSS_FLAG))
		rss = (struct rte_eth_rss_conf){ 0 };
	/* Here, unlike in an update, a length of 0 means the usual one. */
	if (rss.rss_key_len == 0)
		rss.rss_key_len = SLUICE_STEERING_KEY_BYTES;
	int error = net_hash_set(dev, &rss);

	if (error != 0)
		return error;
	if (rss.rss_hf != 0)
		conf->rxmode.offloads |= RTE_ETH_RX_OFFLOAD_RSS_HASH;
	port->filter.filters_vlans = conf->rxmode.offloads & RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
	for (uint32_t i = 0; queues != port->table_queues && i < NET_MAX_TABLE; i++)
		port->filter.table[i] = queues != 0 ? i % queues : 0;
	port->table_queues = queues;
	return 0;
}

int net_filter_start(struct rte_eth_dev *dev)
{
	return dev->data->nb_rx_queues > 0 ? steer(dev, &net_port_of(dev)->filter) : 0;
}

#define ADOPT_WITH(dev, field, value) \
	__extension__({ \
		struct net_filter changed = net_port_of(dev)->filter; \
		changed.field = (value); \
		adopt(dev, &changed); \
	})

int net_promiscuous_on(struct rte_eth_dev *dev)
{
	return ADOPT_WITH(dev, promiscuous, true);
}

int net_promiscuous_off(struct rte_eth_dev *dev)
{
	return ADOPT_WITH(dev, promiscuous, false);
}

int net_all_multicast_on(struct rte_eth_dev *dev)
{
	return ADOPT_WITH(dev, all_multicast, true);
}

int net_all_multicast_off(struct rte_eth_dev *dev)
{
	return ADOPT_WITH(dev, all_multicast, false);
}

int net_mac_add(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index,
		uint32_t pool __rte_unused)
{
	return ADOPT_WITH(dev, macs[index], *mac);
}

int net_mac_set(struct rte_eth_dev *dev, struct rte_ether_addr *mac)
{
	return net_mac_add(dev, mac, 0, 0);
}

void net_mac_remove(struct rte_eth_dev *dev, uint32_t index)
{
	net_mac_add(dev, &(struct rte_ether_addr){ 0 }, index, 0);
}

int net_groups_set(struct rte_eth_dev *dev, struct rte_ether_addr *groups, uint32_t count)
{
	struct net_filter filter = net_port_of(dev)->filter;

	if (count > NET_MAX_GROUPS)
		return NET_FAIL(ENOSPC, "%u multicast groups: list up to %d, or receive them all",
				count, NET_MAX_GROUPS);
	for (uint32_t i = 0; i < count; i++) {
		if (!rte_is_multicast_ether_addr(&groups[i]))
			return NET_FAIL(EINVAL, "group %u is a unicast MAC: give multicast ones",
					i);
		filter.groups[i] = groups[i];
	}
	filter.group_count = count;
	return adopt(dev, &filter);
}

int net_vlan_filter(struct rte_eth_dev *dev, uint16_t vlan, int on)
{
	uint64_t bit = UINT64_C(1) << vlan % 64;
	uint64_t others = net_port_of(dev)->filter.vlans[vlan / 64] & ~bit;

	return ADOPT_WITH(dev, vlans[vlan / 64], on ? others | bit : others);
}

int net_vlan_offloads(struct rte_eth_dev *dev, int changed_mask)
{
	uint64_t offloads = dev->data->dev_conf.rxmode.offloads;
	int error = ADOPT_WITH(dev, filters_vlans, offloads & RTE_ETH_RX_OFFLOAD_VLAN_FILTER);

	if (!(changed_mask & RTE_ETH_VLAN_STRIP_MASK))
		return error;
	for (uint16_t id = 0; error == 0 && id < dev->data->nb_rx_queues; id++)
		error = net_rx_strip_vlan(dev->data->rx_queues[id],
					  offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP);
	return error;
}

int net_hash_set(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	struct net_filter filter = net_port_of(dev)->filter;

	if (conf->rss_key != NULL && conf->rss_key_len != sizeof(filter.key))
		return NET_FAIL(EINVAL, "an RSS key of %u bytes: give %zu", conf->rss_key_len,
				sizeof(filter.key));
	if (conf->rss_key != NULL)
		memcpy(filter.key, conf->rss_key, sizeof(filter.key));
	filter.hashes = conf->rss_hf;
	return adopt(dev, &filter);
}

int net_hash_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	const struct net_filter *filter = &net_port_of(dev)->filter;

	if (conf->rss_key != NULL && conf->rss_key_len < sizeof(filter->key))
		return NET_FAIL(EINVAL, "the RSS key needs room for %zu bytes",
				sizeof(filter->key));
	if (conf->rss_key != NULL)
		memcpy(conf->rss_key, filter->key, sizeof(filter->key));
	conf->rss_key_len = sizeof(filter->key);
	conf->rss_hf = filter->hashes;
	return 0;
}

/* The table's entry, if its group's mask names it. */
static uint16_t *named_entry(struct rte_eth_rss_reta_entry64 *groups, uint32_t index)
{
	struct rte_eth_rss_reta_entry64 *group = &groups[index / RTE_ETH_RETA_GROUP_SIZE];

	index %= RTE_ETH_RETA_GROUP_SIZE;
	return group->mask >> index & 1 ? &group->reta[index] : NULL;
}

static int check_table_size(struct rte_eth_dev *dev, uint16_t size)
{
	uint32_t ours = net_port_of(dev)->limits.max_table_size;

	return size == ours ? 0
			    : NET_FAIL(EINVAL, "the RSS table has %u entries, not %u", ours, size);
}

int net_table_set(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *entries, uint16_t size)
{
	struct net_filter filter = net_port_of(dev)->filter;
	int error = check_table_size(dev, size);

	for (uint32_t i = 0; error == 0 && i < size; i++) {
		if (named_entry(entries, i) != NULL)
			filter.table[i] = *named_entry(entries, i);
	}
	return error != 0 ? error : adopt(dev, &filter);
}

int net_table_get(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *entries, uint16_t size)
{
	int error = check_table_size(dev, size);

	for (uint32_t i = 0; error == 0 && i < size; i++) {
		if (named_entry(entries, i) != NULL)
			*named_entry(entries, i) = net_port_of(dev)->filter.table[i];
	}
	return error;
}
