/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading counters. They are kept for the whole device: a set counts from when it was cleared. */
#include <stdlib.h>

#include "device/command.h"
#include "hw_extension.h"

struct counter_set {
	struct soft_object object;
	struct soft_counters base;
};

static const struct soft_object_type counter_set_type = { .name = "counter set" };

void soft_sum_counters(const struct soft_hca *hca, struct soft_counters *sum)
{
	*sum = (struct soft_counters){ 0 };
	for (unsigned int share = 0; share < hca->share_count; share++) {
		for (size_t i = 0; i < sizeof(*sum) / sizeof(uint64_t); i++)
			((uint64_t *)sum)[i] +=
				((const uint64_t *)&hca->shares[share]->counters)[i];
	}
}

static int alloc_set(struct soft_command *command)
{
	struct counter_set *set = calloc(1, sizeof(*set));

	if (set == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for a counter set");
	set->object.type = &counter_set_type;
	soft_sum_counters(command->hca, &set->base);
	return soft_publish(command, SOFT_COUNTER_SETS, &set->object);
}

static int dealloc_set(struct soft_command *command)
{
	return soft_unpublish(command, SOFT_COUNTER_SETS, &counter_set_type);
}

static int query_set(struct soft_command *command)
{
	uint32_t number = HW_GET(query_q_counter_in, command->in, counter_set_id);
	struct counter_set *set = soft_find(command->hca, SOFT_COUNTER_SETS, number);
	struct soft_counters sum;

	if (set == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no counter set %u", number);
	soft_sum_counters(command->hca, &sum);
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

	soft_sum_counters(command->hca, &sum);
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

static int query_extension(struct soft_command *command)
{
	uint64_t values[HW_EXTENSION_COUNTERS];
	struct soft_counters sum;

	if (!command->hca->has_extensions)
		return REFUSE(command, BAD_OPERATION, "profile=connectx turns the extensions off");
	soft_sum_counters(command->hca, &sum);
	sum.drop_by_port += port_drops(&command->hca->port);
#define COUNTER(name) values[HW_COUNTER_##name] = rte_cpu_to_be_64(sum.name);
#include "extension_counters.def"
#undef COUNTER
	memcpy(command->out + HW_SIZE(cmd_out), values,
	       RTE_MIN(sizeof(values), command->out_length - HW_SIZE(cmd_out)));
	return HW_STATUS_OK;
}

const struct soft_command_entry soft_counter_commands[] = {
	{ HW_CMD_ALLOC_Q_COUNTER, SOFT_RUNNING, 0, 0, alloc_set },
	{ HW_CMD_DEALLOC_Q_COUNTER, SOFT_RUNNING, 0, 0, dealloc_set },
	{ HW_CMD_QUERY_Q_COUNTER, SOFT_RUNNING, HW_SIZE(query_q_counter_in),
	  HW_SIZE(query_q_counter_out), query_set },
	{ HW_CMD_QUERY_VPORT_COUNTER, SOFT_RUNNING, 0, HW_SIZE(query_vport_counter_out),
	  query_vport },
	{ HW_CMD_EXTENSION_QUERY_COUNTERS, SOFT_RUNNING, 0, HW_SIZE(cmd_out), query_extension },
	{ 0 },
};
