/* SPDX-License-Identifier: BSD-3-Clause */
/* The entries of flow tables. */
#include <stdlib.h>

#include "ethernet/flow.h"

static void count_users(const struct flow_action *action, int change)
{
	for (uint32_t i = 0; i < action->tir_count; i++)
		action->tirs[i]->object.users += change;
	if (action->next != NULL)
		action->next->object.users += change;
}

static void release_entry(struct soft_hca *hca __rte_unused, struct soft_object *object)
{
	struct flow_entry *entry = (struct flow_entry *)object;

	LIST_REMOVE(entry, by_value);
	LIST_REMOVE(entry, by_index);
	count_users(&entry->action, -1);
	entry->group->object.users--;
}

static const struct soft_object_type entry_type = { .name = "flow table entry",
						    .release = release_entry };

static struct flow_entry *entry_at(const struct flow_group *group, uint32_t index)
{
	struct flow_entry *entry;

	LIST_FOREACH (entry, &group->buckets[index & group->bucket_mask].by_index, by_index) {
		if (entry->index == index)
			break;
	}
	return entry;
}

static bool add_destination(const struct soft_hca *hca, const struct flow_table *from,
			    const uint8_t *destination, struct flow_action *action)
{
	uint32_t type = HW_GET(dest_format_struct, destination, destination_type);
	uint32_t number = HW_GET(dest_format_struct, destination, destination_id);

	if (type == HW_FLOW_TO_TIR) {
		action->tirs[action->tir_count] = soft_find(hca, SOFT_TIRS, number);
		return action->tirs[action->tir_count++] != NULL;
	}
	if (type != HW_FLOW_TO_TABLE || action->next != NULL)
		return false;
	action->next = soft_find(hca, SOFT_FLOW_TABLES, number);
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
	struct flow_entry *entry = malloc(sizeof(*entry));

	if (entry == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for a flow table entry");
	*entry = (struct flow_entry){ .object.type = &entry_type,
				      .group = group,
				      .index = index,
				      .value = value,
				      .action = *action };
	LIST_INSERT_HEAD(&group->buckets[flow_bucket_of(group, &value)].by_value, entry, by_value);
	LIST_INSERT_HEAD(&group->buckets[index & group->bucket_mask].by_index, entry, by_index);
	count_users(action, 1);
	group->object.users++;
	int status = soft_publish(command, SOFT_FLOW_ENTRIES, &entry->object);

	HW_SET(cmd_out, command->out, object, 0); /* the driver knows it by its index */
	return status;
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
	const struct flow_table *table = flow_named_table(command);

	*index = HW_GET(delete_fte_in, command->in, flow_index);
	struct flow_group *group = table != NULL ? flow_group_from(table, *index) : NULL;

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
	const struct flow_entry *entry = group != NULL ? entry_at(group, index) : NULL;

	if (entry == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no such flow table entry");
	command->object = entry->object.number;
	return soft_unpublish(command, SOFT_FLOW_ENTRIES, &entry_type);
}

const struct soft_command_entry soft_flow_entry_commands[] = {
	{ HW_CMD_SET_FLOW_TABLE_ENTRY, SOFT_RUNNING, HW_SIZE(set_fte_in), 0, set_entry },
	{ HW_CMD_DELETE_FLOW_TABLE_ENTRY, SOFT_RUNNING, HW_SIZE(delete_fte_in), 0, delete_entry },
	{ 0 },
};
