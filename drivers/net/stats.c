/* SPDX-License-Identifier: BSD-3-Clause */
/* Statistics from the queues, and the device's counters as extended ones. */
#include <rte_string_fns.h>

#include "net.h"

#define EACH_FIELD(DO) DO(packets) DO(bytes) DO(errors) DO(no_mbufs) DO(failures)

static void add(struct sluice_ethq_stats *to, const struct sluice_ethq_stats *more, int sign)
{
#define ADD(field) to->field += (uint64_t)sign * more->field;
	EACH_FIELD(ADD)
#undef ADD
}

struct sluice_ethq_stats net_queue_stats(const struct net_queue *queue)
{
	struct sluice_ethq_stats stats = { 0 };

	if (queue == NULL)
		return stats;
	if (queue->queue != NULL)
		sluice_ethq_query_stats(queue->queue, &stats);
	add(&stats, &queue->offset, 1);
	return stats;
}

static struct sluice_ethq_stats total_of(void **queues, uint16_t count)
{
	struct sluice_ethq_stats total = { 0 };

	for (uint16_t id = 0; id < count; id++) {
		struct sluice_ethq_stats stats = net_queue_stats(queues[id]);

		add(&total, &stats, 1);
	}
	return total;
}

static int read_drops(struct net_port *port)
{
	struct sluice_counter counters[NET_MAX_COUNTERS];
	int count = sluice_device_counters(port->device, counters, NET_MAX_COUNTERS);

	if (count < 0)
		return count;
	port->drops = (struct net_drops){ 0 };
	for (int i = 0; i < RTE_MIN(count, NET_MAX_COUNTERS); i++) {
		const char *name = counters[i].name;

		if (strcmp(name, "out_of_buffer") == 0 || strcmp(name, "drop_share_full") == 0)
			port->drops.missed += counters[i].value;
		else if (strcmp(name, "rx_vport_error_packets") == 0)
			port->drops.received = counters[i].value;
		else if (strcmp(name, "tx_vport_error_packets") == 0)
			port->drops.sent = counters[i].value;
	}
	return 0;
}

static void get_totals(struct rte_eth_dev *dev, struct rte_eth_stats *stats)
{
	const struct rte_eth_dev_data *data = dev->data;
	struct net_port *port = net_port_of(dev);
	const struct net_drops *now = &port->drops, *then = &port->drops_at_reset;
	struct sluice_ethq_stats rx = total_of(data->rx_queues, data->nb_rx_queues);
	struct sluice_ethq_stats tx = total_of(data->tx_queues, data->nb_tx_queues);

	/* What the queues counted is worth having from a device that has failed. */
	(void)read_drops(port);
	*stats = (struct rte_eth_stats){ .ipackets = rx.packets,
					 .ibytes = rx.bytes,
					 .ierrors = rx.errors + now->received - then->received,
					 .imissed = now->missed - then->missed,
					 .rx_nombuf = rx.no_mbufs,
					 .opackets = tx.packets,
					 .obytes = tx.bytes,
					 .oerrors = tx.errors + now->sent - then->sent };
}

/* DPDK 25.11 moved the queues' counts, under the same names, into a structure that may be NULL. */
#if RTE_VERSION >= RTE_VERSION_NUM(25, 11, 0, 0)
int net_stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats,
		  struct eth_queue_stats *by_queue)
{
#else
int net_stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats)
{
	struct rte_eth_stats *by_queue = stats;
#endif
	const struct rte_eth_dev_data *data = dev->data;

	get_totals(dev, stats);
	for (uint16_t id = 0; by_queue != NULL && id < RTE_ETHDEV_QUEUE_STAT_CNTRS; id++) {
		struct sluice_ethq_stats rx =
			net_queue_stats(id < data->nb_rx_queues ? data->rx_queues[id] : NULL);
		struct sluice_ethq_stats tx =
			net_queue_stats(id < data->nb_tx_queues ? data->tx_queues[id] : NULL);

		by_queue->q_ipackets[id] = rx.packets;
		by_queue->q_ibytes[id] = rx.bytes;
		by_queue->q_errors[id] = rx.errors;
		by_queue->q_opackets[id] = tx.packets;
		by_queue->q_obytes[id] = tx.bytes;
	}
	return 0;
}

static void reset_queues(void **queues, uint16_t count)
{
	for (uint16_t id = 0; id < count; id++) {
		struct net_queue *queue = queues[id];
		struct sluice_ethq_stats stats = net_queue_stats(queue);

		if (queue != NULL)
			add(&queue->offset, &stats, -1);
	}
}

int net_stats_reset(struct rte_eth_dev *dev)
{
	struct net_port *port = net_port_of(dev);

	reset_queues(dev->data->rx_queues, dev->data->nb_rx_queues);
	reset_queues(dev->data->tx_queues, dev->data->nb_tx_queues);
	int error = read_drops(port);

	port->drops_at_reset = port->drops;
	return error;
}

/* The device's counters, and then the port's own. */
enum { OWN_COUNTERS = 2 };

static int read_counters(struct rte_eth_dev *dev, struct sluice_counter *counters)
{
	const struct rte_eth_dev_data *data = dev->data;
	const int room = NET_MAX_COUNTERS - OWN_COUNTERS;
	int count = sluice_device_counters(net_port_of(dev)->device, counters, room);

	if (count < 0)
		return count;
	count = RTE_MIN(count, room);
	counters[count++] =
		(struct sluice_counter){ "rx_queue_recoveries",
					 total_of(data->rx_queues, data->nb_rx_queues).failures };
	counters[count++] =
		(struct sluice_counter){ "tx_queue_recoveries",
					 total_of(data->tx_queues, data->nb_tx_queues).failures };
	return count;
}

int net_xstats_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names, unsigned int room)
{
	struct sluice_counter counters[NET_MAX_COUNTERS];
	int count = read_counters(dev, counters);

	for (int i = 0; names != NULL && i < count && (unsigned int)count <= room; i++)
		strlcpy(names[i].name, counters[i].name, sizeof(names[i].name));
	return count;
}

int net_xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int room)
{
	struct sluice_counter counters[NET_MAX_COUNTERS];
	int count = read_counters(dev, counters);

	for (int i = 0; xstats != NULL && i < count && (unsigned int)count <= room; i++)
		xstats[i] =
			(struct rte_eth_xstat){ i, counters[i].value -
							   net_port_of(dev)->counters_at_reset[i] };
	return count;
}

int net_xstats_reset(struct rte_eth_dev *dev)
{
	struct sluice_counter counters[NET_MAX_COUNTERS];
	int error = net_stats_reset(dev);

	if (error != 0)
		return error;
	int count = read_counters(dev, counters);

	for (int i = 0; i < count; i++)
		net_port_of(dev)->counters_at_reset[i] = counters[i].value;
	return RTE_MIN(count, 0);
}
