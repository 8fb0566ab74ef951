/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading counters. They are kept for the whole device: a set counts from when it was cleared. */
#include <stdlib.h>

#include "qos_commands.h"

struct counter_set {
	struct soft_object object;
	struct soft_counters base;
};

static const struct soft_object_type counter_set_type = { SOFT_TYPE("counter set", counter_sets,
								    struct counter_set) };

static void sum_counters(const struct soft_hca *hca, struct soft_counters *sum)
{
	*sum = (struct soft_counters){ 0 };
	for (unsigned int share = 0; share < hca->engines.count; share++) {
		for (size_t i = 0; i < sizeof(*sum) / sizeof(uint64_t); i++)
			((uint64_t *)sum)[i] +=
				((const uint64_t *)&hca->engines.each[share]->share.counters)[i];
	}
}

static int alloc_set(struct soft_command *command)
{
	sum_counters(command->hca, &((struct counter_set *)command->object)->base);
	return HW_STATUS_OK;
}

static int query_set(struct soft_command *command)
{
	uint32_t number = HW_GET(query_q_counter_in, command->in, counter_set_id);
	struct counter_set *set = soft_find(command->hca, &counter_set_type, number);
	struct soft_counters sum;

	if (set == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no counter set %u", number);
	sum_counters(command->hca, &sum);
#define COUNTER(name) HW_SET(query_q_counter_out, command->out, name, sum.name - set->base.name);
	SOFT_QUEUE_COUNTERS(COUNTER)
#undef COUNTER
	if (HW_GET(query_q_counter_in, command->in, clear))
		set->base = sum;
	return HW_STATUS_OK;
}

static void store_traffic(uint8_t *entry, const struct soft_traffic *traffic)
{
	hw_store_be64(entry, traffic->packets);
	hw_store_be64(entry + sizeof(uint64_t), traffic->bytes);
}

static int query_vport(struct soft_command *command)
{
	uint8_t *out = command->out;
	struct soft_counters sum;

	sum_counters(command->hca, &sum);
	store_traffic(HW_AT(query_vport_counter_out, out, received_ib_unicast), &sum.roce_received);
	store_traffic(HW_AT(query_vport_counter_out, out, transmitted_ib_unicast), &sum.roce_sent);
	store_traffic(HW_AT(query_vport_counter_out, out, received_eth_unicast),
		      &sum.ethernet_received.unicast);
	store_traffic(HW_AT(query_vport_counter_out, out, received_eth_multicast),
		      &sum.ethernet_received.multicast);
	store_traffic(HW_AT(query_vport_counter_out, out, received_eth_broadcast),
		      &sum.ethernet_received.broadcast);
	store_traffic(HW_AT(query_vport_counter_out, out, transmitted_eth_unicast),
		      &sum.ethernet_sent.unicast);
	store_traffic(HW_AT(query_vport_counter_out, out, transmitted_eth_multicast),
		      &sum.ethernet_sent.multicast);
	store_traffic(HW_AT(query_vport_counter_out, out, transmitted_eth_broadcast),
		      &sum.ethernet_sent.broadcast);
	hw_store_be64(HW_AT(query_vport_counter_out, out, received_errors),
		      sum.drop_icrc + sum.drop_malformed + sum.drop_too_long_to_receive);
	hw_store_be64(HW_AT(query_vport_counter_out, out, transmit_errors),
		      sum.drop_link_stalled + sum.drop_too_long_to_send);
	return HW_STATUS_OK;
}

static int query_congestion(struct soft_command *command)
{
	struct soft_counters sum;

	if (!SOFT_CURRENT_CAP(command->hca, cc_query_allowed))
		return REFUSE(command, BAD_OPERATION, "its capabilities leave this command out");
	if (HW_GET(query_cong_statistics_in, command->in, clear))
		return REFUSE(command, BAD_PARAMETER, "the congestion counters can only be read");
	sum_counters(command->hca, &sum);
#define STORE(name) \
	hw_store_be64(HW_AT(query_cong_statistics_out, command->out, name##_high), sum.name)
	STORE(rp_cnp_ignored);
	STORE(rp_cnp_handled);
	STORE(np_ecn_marked_roce_packets);
	STORE(np_cnp_sent);
#undef STORE
	return HW_STATUS_OK;
}

static int query_extension(struct soft_command *command)
{
	uint64_t values[HW_EXTENSION_COUNTERS];
	struct soft_counters sum;

	if (!command->hca->queues.has_extensions)
		return REFUSE(command, BAD_OPERATION, "profile=connectx turns the extensions off");
	sum_counters(command->hca, &sum);
	if (command->hca->link.ops->drops != NULL)
		sum.drop_by_port += command->hca->link.ops->drops(&command->hca->link);
#define COUNTER(name) values[HW_COUNTER_##name] = rte_cpu_to_be_64(sum.name);
#include "extension_counters.def"
#undef COUNTER
	memcpy(command->out + HW_SIZE(cmd_out), values,
	       RTE_MIN(sizeof(values), command->out_length - HW_SIZE(cmd_out)));
	return HW_STATUS_OK;
}

/*
 * The groups of the port's counters. Those left at zero count what a DPDK port never shows us, such
 * as bad symbols, or count frames by size.
 */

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
	STORE(mac_control_frames_transmitted, sum->all.pause_frames_sent);
	STORE(mac_control_frames_received, sum->all.pause_frames_received);
	STORE(pause_mac_ctrl_frames_transmitted, sum->all.pause_frames_sent);
	STORE(pause_mac_ctrl_frames_received, sum->all.pause_frames_received);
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

static void subtract(struct soft_traffic *from, const struct soft_traffic *part)
{
	from->packets -= RTE_MIN(from->packets, part->packets);
	from->bytes -= RTE_MIN(from->bytes, part->bytes);
}

static void describe_priority(const struct totals *sum, unsigned int priority, uint8_t *group)
{
	struct soft_priority_counters own = sum->all.priorities[priority];

	/* Frames are told apart only while the arbiter is on. The rest count as priority 0. */
	if (priority == 0) {
		own.received = sum->received;
		own.sent = sum->sent;
		for (unsigned int i = 1; i < HW_PRIORITIES; i++) {
			subtract(&own.received, &sum->all.priorities[i].received);
			subtract(&own.sent, &sum->all.priorities[i].sent);
		}
	}
#define STORE(name, value) \
	hw_store_be64(HW_AT(eth_per_prio_grp_data_layout, group, name##_high), value)
	STORE(rx_octets, own.received.bytes);
	STORE(rx_frames, own.received.packets);
	STORE(tx_octets, own.sent.bytes);
	STORE(tx_frames, own.sent.packets);
	STORE(rx_pause, own.pauses_received);
	STORE(tx_pause, own.pauses_sent);
	STORE(rx_pause_transition, own.times_paused);
#undef STORE
}

bool soft_describe_port_counters(const struct soft_hca *hca, enum hw_port_counter_group which,
				 unsigned int priority, uint8_t *group)
{
	struct totals sum;

	sum_counters(hca, &sum.all);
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
		if (priority < HW_PRIORITIES)
			describe_priority(&sum, priority, group);
		return priority < HW_PRIORITIES;
	case HW_PPCNT_PHYSICAL:
		HW_SET(phys_layer_cntrs, group, link_down_events, hca->link_down_events);
		return true;
	default:
		return false;
	}
}

const struct soft_command_entry soft_counter_commands[] = {
	{ HW_CMD_ALLOC_Q_COUNTER, .run = alloc_set, .makes = &counter_set_type },
	{ HW_CMD_DEALLOC_Q_COUNTER, .run = soft_destroy, .names = &counter_set_type },
	{ HW_CMD_QUERY_Q_COUNTER, .run = query_set, .in = HW_SIZE(query_q_counter_in),
	  .out = HW_SIZE(query_q_counter_out) },
	{ HW_CMD_QUERY_VPORT_COUNTER, .run = query_vport, .out = HW_SIZE(query_vport_counter_out) },
	{ HW_CMD_QUERY_CONG_STATISTICS, .run = query_congestion,
	  .out = HW_SIZE(query_cong_statistics_out) },
	{ HW_CMD_EXTENSION_QUERY_COUNTERS, .run = query_extension, .out = HW_SIZE(cmd_out) },
	{ 0 },
};
