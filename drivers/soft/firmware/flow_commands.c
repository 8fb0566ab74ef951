/* SPDX-License-Identifier: BSD-3-Clause */
/* Flow tables, their groups and their entries. */
#include <stdlib.h>

#include "command.h"
#include "flow.h"

#define MAX_BUCKETS 1024u

static bool is_nic_receive(const struct soft_command *command)
{
	return HW_GET(destroy_flow_table_in, command->in, table_type) ==
		       HW_FLOW_TABLE_NIC_RECEIVE &&
	       !HW_GET(destroy_flow_table_in, command->in, other_vport);
}

static void set_on_miss(struct flow_table *table, struct flow_table *next)
{
	soft_count_users(table->on_miss, -1);
	table->on_miss = next;
	soft_count_users(next, 1);
}

static void release_table(struct soft_hca *hca, void *object)
{
	struct flow_table *table = object;

	set_on_miss(table, NULL);
	if (hca->ethernet.root_table == table)
		hca->ethernet.root_table = NULL;
}

static const struct soft_object_type table_type = {
	SOFT_TYPE("flow table", flow_tables, struct flow_table), .release = release_table
};

/* The table that a command names, or NULL. */
static struct flow_table *named_table(const struct soft_command *command)
{
	if (!is_nic_receive(command))
		return NULL;
	return soft_find(command->hca, &table_type,
			 HW_GET(destroy_flow_table_in, command->in, table_id));
}

static int read_miss(struct soft_command *command, struct flow_table *table, const uint8_t *context)
{
	uint32_t action = HW_GET(flow_table_context, context, table_miss_action);
	struct flow_table *next = NULL;

	if (action > HW_FLOW_MISS_TO_TABLE)
		return REFUSE(command, BAD_PARAMETER, "miss action %u is not implemented", action);
	if (action == HW_FLOW_MISS_TO_TABLE) {
		next = soft_find(command->hca, &table_type,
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
	struct flow_table *table = command->object;

	table->level = HW_GET(flow_table_context, context, level);
	table->size = 1U << HW_GET(flow_table_context, context, log_size);
	TAILQ_INIT(&table->groups);
	return read_miss(command, table, context);
}

static int modify_table(struct soft_command *command)
{
	struct flow_table *table = named_table(command);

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
	command->object = named_table(command);
	if (command->object == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no such flow table");
	return soft_destroy(command);
}

static int set_root(struct soft_command *command)
{
	bool connects = command->modifier == HW_FLOW_ROOT_CONNECT;
	struct flow_table *table = connects ? named_table(command) : NULL;

	if (!is_nic_receive(command) || command->modifier > HW_FLOW_ROOT_DISCONNECT ||
	    HW_GET(set_flow_table_root_in, command->in, underlay_qpn) != 0)
		return REFUSE(command, BAD_PARAMETER, "only the NIC receive root is implemented");
	if (connects && table == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no such flow table");
	command->hca->ethernet.root_table = table;
	return HW_STATUS_OK;
}

static void release_group(struct soft_hca *hca __rte_unused, void *object)
{
	struct flow_group *group = object;

	TAILQ_REMOVE(&group->table->groups, group, in_table);
	group->table->object.users--;
}

static const struct soft_object_type group_type = {
	SOFT_TYPE("flow group", flow_groups, struct flow_group), .release = release_group
};

/* The first group that does not end before this index, or NULL. */
static struct flow_group *group_from(const struct flow_table *table, uint32_t index)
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
	struct flow_table *table = named_table(command);
	uint32_t first = HW_GET(create_flow_group_in, command->in, start_flow_index);
	uint32_t last = HW_GET(create_flow_group_in, command->in, end_flow_index);
	struct flow_key mask;

	if (table == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no such flow table");
	struct flow_group *next = group_from(table, first);

	if (first > last || last >= table->size || (next != NULL && next->first <= last))
		return REFUSE(command, BAD_INDEX, "its entries are outside the table, or taken");
	if (!read_criteria(command->in, &mask))
		return REFUSE(command, BAD_PARAMETER, "only the outer headers can be matched");
	uint32_t buckets = RTE_MIN(rte_align32prevpow2(last - first + 1), MAX_BUCKETS);
	int status = soft_make(command, &group_type, buckets * sizeof(struct flow_bucket));
	struct flow_group *group = command->object;

	if (status != HW_STATUS_OK)
		return status;
	*group = (struct flow_group){ .object = group->object,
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
	return soft_publish(command, HW_STATUS_OK);
}

static int destroy_group(struct soft_command *command)
{
	struct flow_group *group = soft_find(command->hca, &group_type,
					     HW_GET(destroy_flow_group_in, command->in, group_id));

	if (group == NULL || group->table != named_table(command))
		return REFUSE(command, BAD_RESOURCE, "the table has no such group");
	command->object = group;
	return soft_destroy(command);
}

static void count_users(const struct flow_action *action, int change)
{
	for (uint32_t i = 0; i < action->tir_count; i++)
		action->tirs[i]->object.users += change;
	soft_count_users(action->next, change);
}

static void release_entry(struct soft_hca *hca __rte_unused, void *object)
{
	struct flow_entry *entry = object;

	LIST_REMOVE(entry, by_value);
	LIST_REMOVE(entry, by_index);
	count_users(&entry->action, -1);
	entry->group->object.users--;
}

static const struct soft_object_type entry_type = {
	SOFT_TYPE("flow table entry", flow_entries, struct flow_entry), .release = release_entry
};

static struct flow_entry *entry_at(const struct flow_group *group, uint32_t index)
{
	struct flow_entry *entry;

	LIST_FOREACH (entry, &group->buckets[index & group->bucket_mask].by_index, by_index) {
		if (entry->index == index)
			break;
	}
	return entry;
}

static bool add_destination(struct soft_hca *hca, const struct flow_table *from,
			    const uint8_t *destination, struct flow_action *action)
{
	uint32_t type = HW_GET(dest_format_struct, destination, destination_type);
	uint32_t number = HW_GET(dest_format_struct, destination, destination_id);

	if (type == HW_FLOW_TO_TIR) {
		action->tirs[action->tir_count] = soft_find(hca, &soft_tir_type, number);
		return action->tirs[action->tir_count++] != NULL;
	}
	if (type != HW_FLOW_TO_TABLE || action->next != NULL)
		return false;
	action->next = soft_find(hca, &table_type, number);
	return action->next != NULL && action->next->level > from->level;
}

static int read_action(struct soft_command *command, const struct flow_table *table,
		       struct flow_action *action)
{
	const uint8_t *context = HW_AT(set_fte_in, command->in, flow_context);
	const uint8_t *list = HW_AT(flow_context, context, destination);
	uint32_t count = HW_GET(flow_context, context, destination_list_size);

	*action = (struct flow_action){ .tag = HW_GET(flow_context, context, flow_tag) };
	if (HW_GET(flow_context, context, action) != (count > 0 ? HW_FLOW_FORWARD : HW_FLOW_DROP) ||
	    count > FLOW_MAX_DESTINATIONS || HW_GET(flow_context, context, extended_destination) ||
	    HW_GET(flow_context, context, flow_counter_list_size) != 0 ||
	    HW_GET(set_fte_in, command->in, ignore_flow_level))
		return REFUSE(command, BAD_PARAMETER,
			      "an entry drops, or forwards to up to %u places",
			      FLOW_MAX_DESTINATIONS);
	if (command->in_length < HW_SIZE(set_fte_in) + count * HW_SIZE(dest_format_struct))
		return REFUSE(command, BAD_INPUT_LENGTH, "the list is shorter than its count");
	for (uint32_t i = 0; i < count; i++) {
		if (!add_destination(command->hca, table, list + i * HW_SIZE(dest_format_struct),
				     action))
			return REFUSE(
				command, BAD_RESOURCE,
				"destination %u is not a TIR, or the one table of a higher level",
				i);
	}
	return HW_STATUS_OK;
}

static int add_entry(struct soft_command *command, struct flow_group *group, uint32_t index,
		     const struct flow_action *action)
{
	const uint8_t *context = HW_AT(set_fte_in, command->in, flow_context);
	struct flow_key value;

	if (!flow_read_value(&value, HW_AT(flow_context, context, match_value), &group->mask))
		return REFUSE(command, BAD_PARAMETER,
			      "its value has bits outside the group's mask");
	if (entry_at(group, index) != NULL || flow_match(group, &value) != NULL)
		return REFUSE(command, BAD_RESOURCE_STATE,
			      "the group has that index or that value");
	int status = soft_make(command, &entry_type, 0);
	struct flow_entry *entry = command->object;

	if (status != HW_STATUS_OK)
		return status;
	*entry = (struct flow_entry){ .object = entry->object,
				      .group = group,
				      .index = index,
				      .value = value,
				      .action = *action };
	LIST_INSERT_HEAD(&group->buckets[flow_bucket_of(group, &value)].by_value, entry, by_value);
	LIST_INSERT_HEAD(&group->buckets[index & group->bucket_mask].by_index, entry, by_index);
	count_users(action, 1);
	group->object.users++;
	/* The answer has no number, as the driver knows it by its index. */
	soft_table_insert(&command->hca->flow_entries, &entry->object);
	return HW_STATUS_OK;
}

static int change_entry(struct soft_command *command, struct flow_entry *entry,
			struct flow_action *action)
{
	uint32_t parts = HW_GET(set_fte_in, command->in, modify_enable_mask);

	if (entry == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no entry to change");
	if (parts & ~(HW_FLOW_MODIFY_ACTION | HW_FLOW_MODIFY_TAG | HW_FLOW_MODIFY_LIST))
		return REFUSE(command, BAD_PARAMETER, "flow counters are not implemented");
	if (parts & HW_FLOW_MODIFY_TAG)
		entry->action.tag = action->tag;
	if (parts & (HW_FLOW_MODIFY_ACTION | HW_FLOW_MODIFY_LIST)) {
		action->tag = entry->action.tag;
		count_users(&entry->action, -1);
		entry->action = *action;
		count_users(action, 1);
	}
	return HW_STATUS_OK;
}

/* The group that holds the index that a command names, or NULL. */
static struct flow_group *named_group(const struct soft_command *command, uint32_t *index)
{
	const struct flow_table *table = named_table(command);

	*index = HW_GET(delete_fte_in, command->in, flow_index);
	struct flow_group *group = table != NULL ? group_from(table, *index) : NULL;

	return group != NULL && group->first <= *index ? group : NULL;
}

static int set_entry(struct soft_command *command)
{
	const uint8_t *context = HW_AT(set_fte_in, command->in, flow_context);
	struct flow_action action;
	uint32_t index;
	struct flow_group *group = named_group(command, &index);

	if (group == NULL || group->object.number != HW_GET(flow_context, context, group_id))
		return REFUSE(command, BAD_RESOURCE, "the table has no such group at that index");
	if (command->modifier > HW_FLOW_ENTRY_MODIFY)
		return REFUSE(command, BAD_PARAMETER, "an entry is either added or changed");
	int status = read_action(command, group->table, &action);

	if (status != HW_STATUS_OK)
		return status;
	if (command->modifier == HW_FLOW_ENTRY_NEW)
		return add_entry(command, group, index, &action);
	return change_entry(command, entry_at(group, index), &action);
}

static int delete_entry(struct soft_command *command)
{
	uint32_t index;
	const struct flow_group *group = named_group(command, &index);

	command->object = group != NULL ? entry_at(group, index) : NULL;
	if (command->object == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no such flow table entry");
	return soft_destroy(command);
}

const struct soft_command_entry soft_flow_commands[] = {
	{ HW_CMD_CREATE_FLOW_TABLE, .run = create_table, .in = HW_SIZE(create_flow_table_in),
	  .makes = &table_type },
	{ HW_CMD_MODIFY_FLOW_TABLE, .run = modify_table, .in = HW_SIZE(modify_flow_table_in) },
	{ HW_CMD_DESTROY_FLOW_TABLE, .run = destroy_table, .in = HW_SIZE(destroy_flow_table_in) },
	{ HW_CMD_SET_FLOW_TABLE_ROOT, .run = set_root, .in = HW_SIZE(set_flow_table_root_in) },
	{ HW_CMD_CREATE_FLOW_GROUP, .run = create_group, .in = HW_SIZE(create_flow_group_in) },
	{ HW_CMD_DESTROY_FLOW_GROUP, .run = destroy_group, .in = HW_SIZE(destroy_flow_group_in) },
	{ HW_CMD_SET_FLOW_TABLE_ENTRY, .run = set_entry, .in = HW_SIZE(set_fte_in) },
	{ HW_CMD_DELETE_FLOW_TABLE_ENTRY, .run = delete_entry, .in = HW_SIZE(delete_fte_in) },
	{ 0 },
};
