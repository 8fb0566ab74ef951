/* SPDX-License-Identifier: BSD-3-Clause */
/* What a device's Ethernet queues can do, and what they have in common. */
#include "ethernet.h"

#define MOST_DEPTH 8192u
/* Ethernet, a tag, IPv6 and TCP, and a little more. */
#define ALL_HEADERS_BYTES 82u

/* What the capabilities ask for, and then what the vport does. */
enum { INLINE_ETHERNET = 0, INLINE_AS_VPORT = 1 };
enum { VPORT_INLINE_NONE = 0, VPORT_INLINE_ETHERNET = 1 };

static int query(struct sluice_device *device, struct sluice_ethernet_attr *attr)
{
	struct hca *hca = hca_of(device);

	if (!HCA_CAP(hca, eth_net_offloads) || !HCA_CAP(hca, nic_flow_table))
		return FAIL(EOPNOTSUPP, "%s has no Ethernet queues: connect its QPs by hand",
			    device->attr.name);
	/*
	 * A program that has only Ethernet queues need not poll for events: it asks for the link.
	 */
	hca_events_poll(hca);
	hca_health_check(hca);
	int up = hca_link_up(device);
	int mbps = up > 0 ? hca_port_speed(hca) : up;

	if (mbps < 0)
		return mbps;
	*attr = (struct sluice_ethernet_attr){
		.features = (HCA_ETHERNET_CAP(hca, csum_cap) ? SLUICE_ETHERNET_CHECKSUM : 0) |
			    (HCA_ETHERNET_CAP(hca, max_lso_cap) ? SLUICE_ETHERNET_TSO : 0) |
			    (HCA_ETHERNET_CAP(hca, vlan_cap) ? SLUICE_ETHERNET_STRIP_VLAN : 0),
		.mtu = hca->port_mtu.now - HW_PORT_MTU_OVERHEAD,
		.max_mtu = hca->port_mtu.most - HW_PORT_MTU_OVERHEAD,
		/* A frame to send may take two blocks. */
		.max_depth = RTE_MIN(MOST_DEPTH, (1u << HCA_CAP(hca, log_max_wq_sz)) / 2),
		.max_segments = ETHERNET_MOST_SEGMENTS,
		.max_table_size = hca_ethernet_table_size(hca),
		.link_up = up,
		.link_mbps = mbps,
	};
	return 0;
}

static int set_mtu(struct sluice_device *device, uint32_t mtu)
{
	return hca_port_carry(hca_of(device), mtu + HW_PORT_MTU_OVERHEAD);
}

/* The e-switch of some cards steers a frame by what it finds in the WQE. */
static int read_inline_mode(struct hca *hca, struct hca_ethernet *ethernet)
{
	uint8_t vport[HW_SIZE(query_nic_vport_context_out)];
	uint32_t mode = HCA_ETHERNET_CAP(hca, wqe_inline_mode);

	ethernet->least_inline = mode == INLINE_ETHERNET ? ETHERNET_HEADER_BYTES : 0;
	if (mode != INLINE_AS_VPORT)
		return 0;
	int error = hca_query(hca, HW_CMD_QUERY_NIC_VPORT_CONTEXT, 0, vport, sizeof(vport));

	if (error != 0)
		return error;
	mode = HW_GET(nic_vport_context,
		      HW_AT(query_nic_vport_context_out, vport, nic_vport_context),
		      min_wqe_inline_mode);
	ethernet->inline_mode = mode;
	if (mode != VPORT_INLINE_NONE)
		ethernet->least_inline =
			mode == VPORT_INLINE_ETHERNET ? ETHERNET_HEADER_BYTES : ALL_HEADERS_BYTES;
	return 0;
}

static int create_domain(struct hca *hca, struct hca_ethernet *ethernet)
{
	uint8_t in[HW_SIZE(create_tis_in)] = { 0 };
	int error =
		hca_order(hca, HW_CMD_ALLOC_TRANSPORT_DOMAIN, NULL, 0, &ethernet->transport_domain);

	if (error != 0)
		return error;
	HW_SET(tisc, HW_AT(create_tis_in, in, ctx), transport_domain, ethernet->transport_domain);
	error = hca_order(hca, HW_CMD_CREATE_TIS, in, sizeof(in), &ethernet->tis);
	if (error != 0)
		hca_release(hca, HW_CMD_DEALLOC_TRANSPORT_DOMAIN, ethernet->transport_domain);
	return error;
}

int hca_ethernet_join(struct hca *hca, struct hca_ethq *queue)
{
	if (hca->ethernet == NULL) {
		struct hca_ethernet *ethernet = calloc(1, sizeof(*ethernet));

		if (ethernet == NULL)
			return FAIL(ENOMEM, "no memory for Ethernet queues");
		int error = read_inline_mode(hca, ethernet);

		if (error == 0)
			error = create_domain(hca, ethernet);
		if (error != 0) {
			free(ethernet);
			return error;
		}
		hca->ethernet = ethernet;
	}
	LIST_INSERT_HEAD(&hca->ethernet->queues, queue, link);
	return 0;
}

void hca_ethernet_close(struct hca *hca)
{
	struct hca_ethernet *ethernet = hca->ethernet;

	if (ethernet == NULL)
		return;
	hca->ethernet = NULL;
	hca_release(hca, HW_CMD_DESTROY_TIS, ethernet->tis);
	hca_release(hca, HW_CMD_DEALLOC_TRANSPORT_DOMAIN, ethernet->transport_domain);
	free(ethernet);
}

void hca_ethernet_fail_queue(struct hca *hca, bool sends, uint32_t number)
{
	struct hca_ethq *queue;

	if (hca->ethernet == NULL)
		return;
	LIST_FOREACH (queue, &hca->ethernet->queues, link) {
		if (queue->number == number && sends == (queue->public.attr.pool == NULL) &&
		    hca_ethq_refusal(queue) == 0)
			hca_ethq_refuse(queue, -EIO);
	}
}

void hca_ethernet_fail(struct hca *hca)
{
	struct hca_ethq *queue;

	if (hca->ethernet == NULL)
		return;
	LIST_FOREACH (queue, &hca->ethernet->queues, link)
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
