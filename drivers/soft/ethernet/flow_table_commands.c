/* SPDX-License-Identifier: BSD-3-Clause */
/* Flow tables and their groups. */
#include <stdlib.h>

#include "ethernet/flow.h"

#define MAX_BUCKETS 1024u

static bool is_nic_receive(const struct soft_command *command)
{
	return HW_GET(destroy_flow_table_in, command->in, table_type) ==
		       HW_FLOW_TABLE_NIC_RECEIVE &&
	       !HW_GET(destroy_flow_table_in, command->in, other_vport);
}

struct flow_table *flow_named_table(const struct soft_command *command)
{
	if (!is_nic_receive(command))
		return NULL;
	return soft_find(command->hca, SOFT_FLOW_TABLES,
			 HW_GET(destroy_flow_table_in, command->in, table_id));
}

static void set_on_miss(struct flow_table *table, struct flow_table *next)
{
	if (table->on_miss != NULL)
		table->on_miss->object.users--;
	table->on_miss = next;
	if (next != NULL)
		next->object.users++;
}

static void release_table(struct soft_hca *hca, struct soft_object *object)
{
	struct flow_table *table = (struct flow_table *)object;

	set_on_miss(table, NULL);
	if (hca->function.root_table == table)
		hca->function.root_table = NULL;
}

static const struct soft_object_type table_type = { .name = "flow table",
						    .release = release_table };

static int read_miss(struct soft_command *command, struct flow_table *table, const uint8_t *context)
{
	uint32_t action = HW_GET(flow_table_context, context, table_miss_action);
	struct flow_table *next = NULL;

	if (action > HW_FLOW_MISS_TO_TABLE)
		return REFUSE(command, BAD_PARAMETER, "miss action %u is not implemented", action);
	if (action == HW_FLOW_MISS_TO_TABLE) {
		next = soft_find(command->hca, SOFT_FLOW_TABLES,
				 HW_GET(flow_table_context, context, table_miss_id));
		if (next == NULL || next->level <= table->level)
			return REFUSE(command, BAD_RESOURCE,
				      "a miss must lead to a table of a higher level");
	}
	set_on_miss(table, next);
	return HW_STATUS_OK;
}

static int create_table(struct soft_command *command)
{
	const uint8_t *context = HW_AT(create_flow_table_in, command->in, flow_table_context);

	if (!is_nic_receive(command) || HW_GET(flow_table_context, context, reformat_en) ||
	    HW_GET(flow_table_context, context, decap_en) ||
	    HW_GET(flow_table_context, context, sw_owner) ||
	    HW_GET(flow_table_context, context, termination_table))
		return REFUSE(command, BAD_PARAMETER,
			      "only plain NIC receive tables are implemented");
	if (HW_GET(flow_table_context, context, log_size) > SOFT_LOG_MAX_FLOW_TABLE_SIZE)
		return REFUSE(command, BAD_PARAMETER, "a table has up to 2^%d entries",
			      SOFT_LOG_MAX_FLOW_TABLE_SIZE);
	struct flow_table *table = calloc(1, sizeof(*table));

	if (table == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for a flow table");
	table->object.type = &table_type;
	table->level = HW_GET(flow_table_context, context, level);
	table->size = 1U << HW_GET(flow_table_context, context, log_size);
	TAILQ_INIT(&table->groups);
	int status = read_miss(command, table, context);

	if (status != HW_STATUS_OK) {
		free(table);
		return status;
	}
	return soft_publish(command, SOFT_FLOW_TABLES, &table->object);
}

static int modify_table(struct soft_command *command)
{
	struct flow_table *table = flow_named_table(command);

	if (table == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no such flow table");
	if (HW_GET(modify_flow_table_in, command->in, modify_field_select) !=
	    HW_MODIFY_FLOW_TABLE_MISS)
		return REFUSE(command, BAD_PARAMETER, "only what happens on a miss can be set");
	return read_miss(command, table,
			 HW_AT(modify_flow_table_in, command->in, flow_table_context));
}

static int destroy_table(struct soft_command *command)
{
	const struct flow_table *table = flow_named_table(command);

	if (table == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no such flow table");
	command->object = table->object.number;
	return soft_unpublish(command, SOFT_FLOW_TABLES, &table_type);
}

static int set_root(struct soft_command *command)
{
	bool connects = command->modifier == HW_FLOW_ROOT_CONNECT;
	struct flow_table *table = connects ? flow_named_table(command) : NULL;

	if (!is_nic_receive(command) || command->modifier > HW_FLOW_ROOT_DISCONNECT ||
	    HW_GET(set_flow_table_root_in, command->in, underlay_qpn) != 0)
		return REFUSE(command, BAD_PARAMETER, "only the NIC receive root is implemented");
	if (connects && table == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no such flow table");
	command->hca->function.root_table = table;
	return HW_STATUS_OK;
}

static void release_group(struct soft_hca *hca __rte_unused, struct soft_object *object)
{
	struct flow_group *group = (struct flow_group *)object;

	TAILQ_REMOVE(&group->table->groups, group, in_table);
	group->table->object.users--;
}

static const struct soft_object_type group_type = { .name = "flow group",
						    .release = release_group };

struct flow_group *flow_group_from(const struct flow_table *table, uint32_t index)
{
	struct flow_group *group;

	TAILQ_FOREACH (group, &table->groups, in_table) {
		if (group->last >= index)
			break;
	}
	return group;
}

static bool read_criteria(const uint8_t *in, struct flow_key *mask)
{
	uint32_t enabled = HW_GET(create_flow_group_in, in, match_criteria_enable);

	if (enabled > HW_FLOW_MATCH_OUTER || HW_GET(create_flow_group_in, in, group_type) != 0)
		return false;
	*mask = (struct flow_key){ 0 };
	return enabled == 0 ||
	       flow_read_mask(mask, HW_AT(create_flow_group_in, in, match_criteria));
}

static int create_group(struct soft_command *command)
{
	struct flow_table *table = flow_named_table(command);
	uint32_t first = HW_GET(create_flow_group_in, command->in, start_flow_index);
	uint32_t last = HW_GET(create_flow_group_in, command->in, end_flow_index);
	struct flow_key mask;

	if (table == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no such flow table");
	struct flow_group *next = flow_group_from(table, first);

	if (first > last || last >= table->size || (next != NULL && next->first <= last))
		return REFUSE(command, BAD_INDEX, "its entries are outside the table, or taken");
	if (!read_criteria(command->in, &mask))
		return REFUSE(command, BAD_PARAMETER, "only the outer headers can be matched");
	uint32_t buckets = RTE_MIN(rte_align32prevpow2(last - first + 1), MAX_BUCKETS);
	struct flow_group *group = calloc(1, sizeof(*group) + buckets * sizeof(struct flow_bucket));

	if (group == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for a flow group");
	*group = (struct flow_group){ .object.type = &group_type,
				      .table = table,
				      .first = first,
				      .last = last,
				      .bucket_mask = buckets - 1,
				      .is_coarse = flow_is_coarse(&mask),
				      .mask = mask };
	if (next != NULL)
		TAILQ_INSERT_BEFORE(next, group, in_table);
	else
		TAILQ_INSERT_TAIL(&table->groups, group, in_table);
	table->object.users++;
	return soft_publish(command, SOFT_FLOW_GROUPS, &group->object);
}

static int destroy_group(struct soft_command *command)
{
	command->object = HW_GET(destroy_flow_group_in, command->in, group_id);
	const struct flow_group *group = soft_find(command->hca, SOFT_FLOW_GROUPS, command->object);

	if (group == NULL || group->table != flow_named_table(command))
		return REFUSE(command, BAD_RESOURCE, "the table has no such group");
	return soft_unpublish(command, SOFT_FLOW_GROUPS, &group_type);
}

const struct soft_command_entry soft_flow_table_commands[] = {
	{ HW_CMD_CREATE_FLOW_TABLE, SOFT_RUNNING, HW_SIZE(create_flow_table_in), 0, create_table },
	{ HW_CMD_MODIFY_FLOW_TABLE, SOFT_RUNNING, HW_SIZE(modify_flow_table_in), 0, modify_table },
	{ HW_CMD_DESTROY_FLOW_TABLE, SOFT_RUNNING, HW_SIZE(destroy_flow_table_in), 0,
	  destroy_table },
	{ HW_CMD_SET_FLOW_TABLE_ROOT, SOFT_RUNNING, HW_SIZE(set_flow_table_root_in), 0, set_root },
	{ HW_CMD_CREATE_FLOW_GROUP, SOFT_RUNNING, HW_SIZE(create_flow_group_in), 0, create_group },
	{ HW_CMD_DESTROY_FLOW_GROUP, SOFT_RUNNING, HW_SIZE(destroy_flow_group_in), 0,
	  destroy_group },
	{ 0 },
};
