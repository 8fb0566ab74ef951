/* SPDX-License-Identifier: BSD-3-Clause */
#include "hca_ethernet.h"

#include "hca_eq.h"
#include "hca_port.h"

#define MOST_DEPTH 8192u

static int query(struct sluice_device *device, struct sluice_ethernet_attr *attr)
{
	struct hca_core *core = hca_ethernet_of(device)->core;

	if (!HCA_CAP(core, eth_net_offloads) || !HCA_CAP(core, nic_flow_table))
		return FAIL(EOPNOTSUPP,
			    "%s has no Ethernet queues, as it lacks %s: connect its QPs by hand",
			    device->attr.name,
			    HCA_CAP(core, nic_flow_table) ? "eth_net_offloads" : "nic_flow_table");
	/* A program with only Ethernet queues need not poll for events: it asks for the link. */
	hca_events_check(core);
	int up = hca_port_link_up(core);
	int mbps = up > 0 ? hca_port_speed(core) : up;

	if (mbps < 0)
		return mbps;
	*attr = (struct sluice_ethernet_attr){
		.features = (HCA_ETHERNET_CAP(core, csum_cap) ? SLUICE_ETHERNET_CHECKSUM : 0) |
			    (HCA_ETHERNET_CAP(core, max_lso_cap) ? SLUICE_ETHERNET_TSO : 0) |
			    (HCA_ETHERNET_CAP(core, vlan_cap) ? SLUICE_ETHERNET_STRIP_VLAN : 0),
		.mtu = core->port.mtu - HW_PORT_MTU_OVERHEAD,
		.max_mtu = core->port.most_mtu - HW_PORT_MTU_OVERHEAD,
		/* A frame to send may take two blocks. */
		.max_depth = RTE_MIN(MOST_DEPTH, (1u << HCA_CAP(core, log_max_wq_sz)) / 2),
		.max_segments = ETHERNET_MOST_SEGMENTS,
		.max_table_size = hca_ethernet_table_size(core),
		.link_up = up,
		.link_mbps = mbps,
	};
	return 0;
}

static int set_mtu(struct sluice_device *device, uint32_t mtu)
{
	return hca_port_carry(hca_ethernet_of(device)->core, mtu + HW_PORT_MTU_OVERHEAD);
}

void hca_ethernet_fail_queue(struct hca_ethernet *ethernet, const struct hw_eqe *eqe)
{
	uint32_t number = be32toh(eqe->work_queue.number) & HCA_NUMBER_MASK;
	bool sends = eqe->work_queue.kind == HW_EVENT_OF_SQ;
	struct hca_ethq *queue;

	LIST_FOREACH (queue, &ethernet->queues, link) {
		if (queue->number == number && sends == (queue->public.attr.pool == NULL) &&
		    hca_ethq_refusal(queue) == 0)
			hca_ethq_refuse(queue, -EIO);
	}
}

void hca_ethernet_fail(struct hca_ethernet *ethernet)
{
	struct hca_ethq *queue;

	LIST_FOREACH (queue, &ethernet->queues, link)
		hca_ethq_refuse(queue, -ENODEV);
}

const struct ethernet_ops hca_ethernet_ops = {
	.query = query,
	.set_mtu = set_mtu,
	.queue_create = hca_ethq_create,
	.queue_release = hca_ethq_release,
	.queue_free = hca_ethq_free,
	.queue_start = hca_ethq_start,
	.queue_stop = hca_ethq_stop,
	.queue_strip_vlan = hca_ethq_strip_vlan,
	.queue_set_mtu = hca_ethq_set_mtu,
	.check = hca_ethq_check,
	.steer = hca_steer,
};
