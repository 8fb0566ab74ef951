/* SPDX-License-Identifier: BSD-3-Clause */
/* Queues. Setting one up only takes notes: Sluice's queues exist while the port is started. */
#include <rte_errno.h>
#include <rte_malloc.h>

#include "net.h"

static int keep(void **slot, const struct net_queue *queue, unsigned int socket)
{
	struct net_queue *kept =
		rte_malloc_socket("net_sluice", sizeof(*kept), RTE_CACHE_LINE_SIZE, (int)socket);

	if (kept == NULL)
		return NET_FAIL(ENOMEM, "no DPDK memory for a queue on socket %d", (int)socket);
	*kept = *queue;
	kept->depth = rte_align32pow2(queue->depth);
	*slot = kept;
	return 0;
}

int net_rx_setup(struct rte_eth_dev *dev, uint16_t id, uint16_t depth, unsigned int socket,
		 const struct rte_eth_rxconf *conf, struct rte_mempool *pool)
{
	struct net_queue queue = { .pool = pool,
				   .offloads = conf->offloads | dev->data->dev_conf.rxmode.offloads,
				   .depth = depth,
				   .deferred = conf->rx_deferred_start };

	if (pool == NULL)
		return NET_FAIL(ENOTSUP, "a queue of %s takes one pool", dev->data->name);
	return keep(&dev->data->rx_queues[id], &queue, socket);
}

int net_tx_setup(struct rte_eth_dev *dev, uint16_t id, uint16_t depth, unsigned int socket,
		 const struct rte_eth_txconf *conf)
{
	struct net_queue queue = { .offloads = conf->offloads | dev->data->dev_conf.txmode.offloads,
				   .depth = depth,
				   .deferred = conf->tx_deferred_start };

	return keep(&dev->data->tx_queues[id], &queue, socket);
}

void net_rx_release(struct rte_eth_dev *dev, uint16_t id)
{
	rte_free(dev->data->rx_queues[id]);
}

void net_tx_release(struct rte_eth_dev *dev, uint16_t id)
{
	rte_free(dev->data->tx_queues[id]);
}

static int run(struct net_queue *queue, uint8_t *state, bool wanted)
{
	int error = wanted ? sluice_ethq_start(queue->queue) : sluice_ethq_stop(queue->queue);

	if (error == 0)
		*state = wanted ? RTE_ETH_QUEUE_STATE_STARTED : RTE_ETH_QUEUE_STATE_STOPPED;
	return error;
}

int net_rx_start(struct rte_eth_dev *dev, uint16_t id)
{
	return run(dev->data->rx_queues[id], &dev->data->rx_queue_state[id], true);
}

int net_rx_stop(struct rte_eth_dev *dev, uint16_t id)
{
	return run(dev->data->rx_queues[id], &dev->data->rx_queue_state[id], false);
}

int net_tx_start(struct rte_eth_dev *dev, uint16_t id)
{
	return run(dev->data->tx_queues[id], &dev->data->tx_queue_state[id], true);
}

int net_tx_stop(struct rte_eth_dev *dev, uint16_t id)
{
	return run(dev->data->tx_queues[id], &dev->data->tx_queue_state[id], false);
}

void net_rx_describe(struct rte_eth_dev *dev, uint16_t id, struct rte_eth_rxq_info *info)
{
	const struct net_queue *queue = dev->data->rx_queues[id];

	info->mp = queue->pool;
	info->nb_desc = queue->depth;
	info->scattered_rx = (queue->offloads & RTE_ETH_RX_OFFLOAD_SCATTER) != 0;
	info->rx_buf_size = rte_pktmbuf_data_room_size(queue->pool) - RTE_PKTMBUF_HEADROOM;
	info->conf.rx_drop_en = 1;
	info->conf.rx_deferred_start = queue->deferred;
	info->conf.offloads = queue->offloads;
}

void net_tx_describe(struct rte_eth_dev *dev, uint16_t id, struct rte_eth_txq_info *info)
{
	const struct net_queue *queue = dev->data->tx_queues[id];

	info->nb_desc = queue->depth;
	info->conf.tx_deferred_start = queue->deferred;
	info->conf.offloads = queue->offloads;
}

int net_rx_strip_vlan(struct net_queue *queue, bool strip)
{
	if (queue == NULL)
		return 0;
	int error = queue->queue != NULL ? sluice_ethq_strip_vlan(queue->queue, strip) : 0;

	if (error == 0)
		queue->offloads = (queue->offloads & ~RTE_ETH_RX_OFFLOAD_VLAN_STRIP) |
				  (strip ? RTE_ETH_RX_OFFLOAD_VLAN_STRIP : 0);
	return error;
}

static uint32_t flags_of(const struct net_queue *queue)
{
	uint64_t offloads = queue->offloads;

	if (queue->pool == NULL)
		return offloads & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE ? SLUICE_ETHQ_FAST_FREE : 0;
	return (offloads & RTE_ETH_RX_OFFLOAD_SCATTER ? SLUICE_ETHQ_SCATTER : 0) |
	       (offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP ? SLUICE_ETHQ_STRIP_VLAN : 0) |
	       (offloads & RTE_ETH_RX_OFFLOAD_CHECKSUM ? SLUICE_ETHQ_CHECKSUM : 0) |
	       (offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP ? SLUICE_ETHQ_TIMESTAMP : 0);
}

/* Queue n of each direction is on share n, going round if there are fewer. */
static int create(struct rte_eth_dev *dev, void **queues, uint8_t *states, uint16_t count)
{
	const struct net_port *port = net_port_of(dev);
	int error = 0;

	for (uint16_t id = 0; error == 0 && id < count; id++) {
		struct net_queue *queue = queues[id];

		if (queue == NULL)
			return NET_FAIL(EINVAL, "set up queue %u of %s before starting it", id,
					dev->data->name);
		struct sluice_ethq_attr attr = { .pool = queue->pool,
						 .depth = queue->depth,
						 .share = id % port->attr.shares,
						 .flags = flags_of(queue),
						 .mtu = dev->data->mtu,
						 .port = dev->data->port_id };

		error = sluice_ethq_create(port->device, &attr, &queue->queue);
		if (error == 0 && !queue->deferred)
			error = run(queue, &states[id], true);
	}
	return error;
}

int net_queues_create(struct rte_eth_dev *dev)
{
	struct rte_eth_dev_data *data = dev->data;
	int error = create(dev, data->tx_queues, data->tx_queue_state, data->nb_tx_queues);

	return error != 0 ? error
			  : create(dev, data->rx_queues, data->rx_queue_state, data->nb_rx_queues);
}

static int destroy(void **queues, uint8_t *states, uint16_t count)
{
	for (uint16_t id = 0; id < count; id++) {
		struct net_queue *queue = queues[id];

		if (queue == NULL || queue->queue == NULL)
			continue;
		/* One that an earlier try has half destroyed can only be destroyed. */
		int error = states[id] != RTE_ETH_QUEUE_STATE_STOPPED
				    ? run(queue, &states[id], false)
				    : 0;
		struct sluice_ethq_stats total = net_queue_stats(queue);

		if (error == 0)
			error = sluice_ethq_destroy(queue->queue);
		if (error != 0)
			return error;
		queue->queue = NULL;
		queue->offset = total;
	}
	return 0;
}

int net_queues_destroy(struct rte_eth_dev *dev)
{
	struct rte_eth_dev_data *data = dev->data;
	int error = destroy(data->tx_queues, data->tx_queue_state, data->nb_tx_queues);

	return error != 0 ? error
			  : destroy(data->rx_queues, data->rx_queue_state, data->nb_rx_queues);
}

/* The one place where a burst takes a lock: the commands that restart a queue after an error. */
static __rte_noinline uint16_t recover(const struct net_queue *queue, int error)
{
	if (error == -EIO)
		sluice_ethq_start(queue->queue);
	return 0;
}

uint16_t net_receive(void *queue, struct rte_mbuf **mbufs, uint16_t capacity)
{
	int count = sluice_ethq_receive(((struct net_queue *)queue)->queue, mbufs, capacity);

	return likely(count >= 0) ? count : recover(queue, count);
}

uint16_t net_send(void *queue, struct rte_mbuf **mbufs, uint16_t count)
{
	int taken = sluice_ethq_send(((struct net_queue *)queue)->queue, mbufs, count);

	return likely(taken >= 0) ? taken : recover(queue, taken);
}

uint16_t net_prepare(void *queue, struct rte_mbuf **mbufs, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++) {
		int error = sluice_ethq_check(((struct net_queue *)queue)->queue, mbufs[i]);

		if (error != 0) {
			rte_errno = -error;
			return i;
		}
	}
	return count;
}
