/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The groups of the port's counters. Those left at zero count what a DPDK port never shows us, such
 * as bad symbols and pause frames, or count frames by size.
 */
#include "device/device.h"

struct totals {
	struct soft_counters all;
	struct soft_traffic sent;
	struct soft_traffic received;
};

static struct soft_traffic total(const struct soft_traffic *roce,
				 const struct soft_ethernet_traffic *other)
{
	return (struct soft_traffic){
		roce->packets + other->unicast.packets + other->multicast.packets +
			other->broadcast.packets,
		roce->bytes + other->unicast.bytes + other->multicast.bytes +
			other->broadcast.bytes,
	};
}

static void describe_ieee_802_3(const struct totals *sum, uint8_t *group)
{
#define STORE(name, value) \
	hw_store_be64(HW_AT(eth_802_3_cntrs_grp_data_layout, group, a_##name##_high), value)
	STORE(frames_transmitted_ok, sum->sent.packets);
	STORE(frames_received_ok, sum->received.packets);
	STORE(octets_transmitted_ok, sum->sent.bytes);
	STORE(octets_received_ok, sum->received.bytes);
	STORE(multicast_frames_xmitted_ok, sum->all.ethernet_sent.multicast.packets);
	STORE(broadcast_frames_xmitted_ok, sum->all.ethernet_sent.broadcast.packets);
	STORE(multicast_frames_received_ok, sum->all.ethernet_received.multicast.packets);
	STORE(broadcast_frames_received_ok, sum->all.ethernet_received.broadcast.packets);
	STORE(frame_too_long_errors, sum->all.drop_too_long_to_receive);
#undef STORE
}

static void describe_rfc_2863(const struct totals *sum, uint8_t *group)
{
	const struct soft_counters *all = &sum->all;

#define STORE(name, value) \
	hw_store_be64(HW_AT(eth_2863_cntrs_grp_data_layout, group, if_##name##_high), value)
	STORE(in_octets, sum->received.bytes);
	STORE(in_ucast_pkts, all->roce_received.packets + all->ethernet_received.unicast.packets);
	STORE(in_multicast_pkts, all->ethernet_received.multicast.packets);
	STORE(in_broadcast_pkts, all->ethernet_received.broadcast.packets);
	STORE(in_discards, all->drop_share_full);
	STORE(in_errors, all->drop_malformed + all->drop_too_long_to_receive);
	STORE(out_octets, sum->sent.bytes);
	STORE(out_ucast_pkts, all->roce_sent.packets + all->ethernet_sent.unicast.packets);
	STORE(out_multicast_pkts, all->ethernet_sent.multicast.packets);
	STORE(out_broadcast_pkts, all->ethernet_sent.broadcast.packets);
	STORE(out_discards, all->drop_link_stalled);
	STORE(out_errors, all->drop_too_long_to_send);
#undef STORE
}

static void describe_rfc_2819(const struct totals *sum, uint8_t *group)
{
#define STORE(name, value) \
	hw_store_be64(HW_AT(eth_2819_cntrs_grp_data_layout, group, ether_stats_##name##_high), \
		      value)
	STORE(drop_events, sum->all.drop_share_full);
	STORE(octets, sum->received.bytes);
	STORE(pkts, sum->received.packets);
	STORE(broadcast_pkts, sum->all.ethernet_received.broadcast.packets);
	STORE(multicast_pkts, sum->all.ethernet_received.multicast.packets);
	STORE(oversize_pkts, sum->all.drop_too_long_to_receive);
#undef STORE
}

static void describe_priority(const struct totals *sum, uint8_t *group)
{
#define STORE(name, value) \
	hw_store_be64(HW_AT(eth_per_prio_grp_data_layout, group, name##_high), value)
	STORE(rx_octets, sum->received.bytes);
	STORE(rx_frames, sum->received.packets);
	STORE(tx_octets, sum->sent.bytes);
	STORE(tx_frames, sum->sent.packets);
#undef STORE
}

bool soft_describe_port_counters(const struct soft_hca *hca, enum hw_port_counter_group which,
				 unsigned int priority, uint8_t *group)
{
	struct totals sum;

	soft_sum_counters(hca, &sum.all);
	sum.sent = total(&sum.all.roce_sent, &sum.all.ethernet_sent);
	sum.received = total(&sum.all.roce_received, &sum.all.ethernet_received);
	switch (which) {
	case HW_PPCNT_IEEE_802_3:
		describe_ieee_802_3(&sum, group);
		return true;
	case HW_PPCNT_RFC_2863:
		describe_rfc_2863(&sum, group);
		return true;
	case HW_PPCNT_RFC_2819:
		describe_rfc_2819(&sum, group);
		return true;
	case HW_PPCNT_PER_PRIORITY:
		/* The link has one traffic class. */
		if (priority == 0)
			describe_priority(&sum, group);
		return true;
	case HW_PPCNT_PHYSICAL:
		HW_SET(phys_layer_cntrs, group, link_down_events, hca->link_down_events);
		return true;
	default:
		return false;
	}
}
