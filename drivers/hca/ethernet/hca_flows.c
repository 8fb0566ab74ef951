/* SPDX-License-Identifier: BSD-3-Clause */
#include "hca_flows.h"

#include <stdlib.h>

#include <rte_bitops.h>
#include <rte_ether.h>

#include "hw_ethernet.h"

struct flow_slot {
	struct flow_rule rule;
	bool used;
	bool is_wanted; /* while rules are applied */
};

/* Where a group's slots begin: among all, or within its table. */
static uint32_t first_slot(const struct flows *flows, uint32_t group, bool in_table)
{
	uint32_t first = 0;

	for (uint32_t i = 0; i < group; i++) {
		if (!in_table || flows->shapes[i].table == flows->shapes[group].table)
			first += flows->shapes[i].capacity;
	}
	return first;
}

uint32_t hca_flows_table_size(const struct flow_group_shape *shapes, uint32_t group_count,
			      uint32_t table)
{
	uint32_t size = 0;

	for (uint32_t i = 0; i < group_count; i++)
		size += shapes[i].table == table ? shapes[i].capacity : 0;
	return size;
}

int hca_flows_init(struct flows *flows, struct hca_core *core,
		   const struct flow_group_shape *shapes, uint32_t group_count)
{
	*flows = (struct flows){ .core = core, .shapes = shapes, .group_count = group_count };
	size_t slots = RTE_MAX(first_slot(flows, group_count, false), 1u);

	flows->slots = calloc(slots, sizeof(*flows->slots));
	flows->wanted = calloc(slots, sizeof(*flows->wanted));
	flows->present = calloc(slots, sizeof(*flows->present));
	if (flows->slots != NULL && flows->wanted != NULL && flows->present != NULL)
		return 0;
	hca_flows_free(flows);
	return FAIL(ENOMEM, "no memory for flow tables");
}

void hca_flows_want(struct flows *flows, struct flow_rule rule)
{
	flows->wanted[flows->wanted_count++] = rule;
}

/* Every command that names a table has it in the same place. Its type, NIC receive, is 0. */
static uint8_t *name_table(const struct flows *flows, uint32_t table, uint8_t *in)
{
	HW_SET(destroy_flow_table_in, in, table_id, flows->tables[table]);
	return in;
}

static void write_match(uint8_t *parameters, const struct flow_rule *rule, bool fragment)
{
	uint8_t *headers = HW_AT(fte_match_param, parameters, outer_headers);

	memcpy(HW_AT(fte_match_set_lyr_2_4, headers, dmac_47_16), rule->destination,
	       sizeof(rule->destination));
	HW_SET(fte_match_set_lyr_2_4, headers, cvlan_tag, rule->tagged);
	HW_SET(fte_match_set_lyr_2_4, headers, first_vid, rule->vlan);
	HW_SET(fte_match_set_lyr_2_4, headers, ethertype, rule->type);
	HW_SET(fte_match_set_lyr_2_4, headers, ip_protocol, rule->protocol);
	HW_SET(fte_match_set_lyr_2_4, headers, frag, fragment);
}

static int create_group(struct flows *flows, uint32_t group)
{
	const struct flow_group_shape *shape = &flows->shapes[group];
	uint8_t in[HW_SIZE(create_flow_group_in)] = { 0 };
	uint32_t first = first_slot(flows, group, true);
	struct flow_rule mask = { .tagged = (shape->fields & FLOW_TAGGED) != 0,
				  .vlan = shape->fields & FLOW_VLAN ? UINT16_MAX : 0,
				  .type = shape->fields & FLOW_TYPE ? UINT16_MAX : 0,
				  .protocol = shape->fields & FLOW_PROTOCOL ? UINT8_MAX : 0 };

	if (shape->fields & FLOW_DESTINATION)
		memset(mask.destination, UINT8_MAX, sizeof(mask.destination));
	if (shape->fields & FLOW_GROUP_BIT)
		mask.destination[0] |= RTE_ETHER_GROUP_ADDR;
	write_match(HW_AT(create_flow_group_in, in, match_criteria), &mask,
		    shape->fields & FLOW_WHOLE);
	HW_SET(create_flow_group_in, in, start_flow_index, first);
	HW_SET(create_flow_group_in, in, end_flow_index, first + shape->capacity - 1);
	HW_SET(create_flow_group_in, in, match_criteria_enable,
	       shape->fields != 0 ? HW_FLOW_MATCH_OUTER : 0);
	return hca_command_in(flows->core, HW_CMD_CREATE_FLOW_GROUP,
			      name_table(flows, shape->table, in), sizeof(in),
			      &flows->groups[group]);
}

static int make_tables(struct flows *flows, uint32_t count)
{
	uint8_t root[HW_SIZE(set_flow_table_root_in)] = { 0 };
	int error = 0;

	while (error == 0 && flows->tables_made < count) {
		uint8_t in[HW_SIZE(create_flow_table_in)] = { 0 };
		uint8_t *context = HW_AT(create_flow_table_in, in, flow_table_context);
		uint32_t table = flows->tables_made;
		uint32_t size = hca_flows_table_size(flows->shapes, flows->group_count, table);

		HW_SET(flow_table_context, context, level, table);
		HW_SET(flow_table_context, context, log_size, rte_log2_u32(size));
		error = hca_command_in(flows->core, HW_CMD_CREATE_FLOW_TABLE, in, sizeof(in),
				       &flows->tables[table]);
		flows->tables_made += error == 0;
	}
	while (error == 0 && flows->groups_made < flows->group_count &&
	       flows->shapes[flows->groups_made].table < count) {
		error = create_group(flows, flows->groups_made);
		flows->groups_made += error == 0;
	}
	if (error == 0 && !flows->has_root && count > 0) {
		error = hca_command_in(flows->core, HW_CMD_SET_FLOW_TABLE_ROOT,
				       name_table(flows, 0, root), sizeof(root), NULL);
		flows->has_root = error == 0;
	}
	return error;
}

static void add_destination(uint8_t *context, uint32_t type, uint32_t number)
{
	uint32_t count = HW_GET(flow_context, context, destination_list_size);
	uint8_t *destination =
		HW_AT(flow_context, context, destination) + count * HW_SIZE(dest_format_struct);

	HW_SET(dest_format_struct, destination, destination_type, type);
	HW_SET(dest_format_struct, destination, destination_id, number);
	HW_SET(flow_context, context, destination_list_size, count + 1);
}

static int install(struct flows *flows, const struct flow_rule *rule)
{
	uint8_t in[HW_SIZE(set_fte_in) + 2 * HW_SIZE(dest_format_struct)] = { 0 };
	uint8_t *context = HW_AT(set_fte_in, in, flow_context);
	struct flow_slot *slots = &flows->slots[first_slot(flows, rule->group, false)];
	uint32_t index = 0;

	while (slots[index].used)
		index++;
	HW_SET(set_fte_in, in, flow_index, first_slot(flows, rule->group, true) + index);
	HW_SET(flow_context, context, group_id, flows->groups[rule->group]);
	HW_SET(flow_context, context, action, HW_FLOW_FORWARD);
	write_match(HW_AT(flow_context, context, match_value), rule, false);
	/* A card wants a table to be the last destination. */
	if (rule->has_tir)
		add_destination(context, HW_FLOW_TO_TIR, rule->tir);
	if (rule->next_table != 0)
		add_destination(context, HW_FLOW_TO_TABLE, flows->tables[rule->next_table]);
	size_t bytes = HW_SIZE(set_fte_in) + HW_GET(flow_context, context, destination_list_size) *
						     HW_SIZE(dest_format_struct);
	int error = hca_command_in(flows->core, HW_CMD_SET_FLOW_TABLE_ENTRY,
				   name_table(flows, flows->shapes[rule->group].table, in), bytes,
				   NULL);

	slots[index] = (struct flow_slot){ *rule, .used = error == 0, .is_wanted = true };
	return error;
}

static int uninstall(struct flows *flows, struct flow_slot *slot)
{
	uint8_t in[HW_SIZE(delete_fte_in)] = { 0 };
	uint32_t group = slot->rule.group;

	HW_SET(delete_fte_in, in, flow_index,
	       slot - flows->slots - first_slot(flows, group, false) +
		       first_slot(flows, group, true));
	int error = hca_release_in(flows->core, HW_CMD_DELETE_FLOW_TABLE_ENTRY,
				   name_table(flows, flows->shapes[group].table, in), sizeof(in));

	slot->used = error != 0;
	return error;
}

static int compare_rules(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(struct flow_rule));
}

/* A new rule has to wait for an old one that has its match, or the last slot of its group. */
static bool is_blocked(const struct flows *flows, const struct flow_rule *rule)
{
	const struct flow_slot *slots = &flows->slots[first_slot(flows, rule->group, false)];
	bool has_room = false;

	for (uint32_t i = 0; i < flows->shapes[rule->group].capacity; i++) {
		if (slots[i].used &&
		    memcmp(&slots[i].rule, rule, offsetof(struct flow_rule, next_table)) == 0)
			return true;
		has_room |= !slots[i].used;
	}
	return !has_room;
}

/* From the last table to the first, so that a frame which finds a new rule finds those after it. */
static int install_missing(struct flows *flows, uint32_t count)
{
	for (uint32_t i = count; i-- > 0;) {
		if (flows->present[i] || is_blocked(flows, &flows->wanted[i]))
			continue;
		int error = install(flows, &flows->wanted[i]);

		if (error != 0)
			return error;
		flows->present[i] = true;
	}
	return 0;
}

int hca_flows_apply(struct flows *flows)
{
	struct flow_slot *end = &flows->slots[first_slot(flows, flows->group_count, false)];
	struct flow_rule *rules = flows->wanted;
	uint32_t count = 0;

	qsort(rules, flows->wanted_count, sizeof(*rules), compare_rules);
	for (uint32_t i = 0; i < flows->wanted_count; i++) {
		if (count == 0 || compare_rules(&rules[count - 1], &rules[i]) != 0)
			rules[count++] = rules[i];
	}
	flows->wanted_count = 0;
	memset(flows->present, 0, count * sizeof(*flows->present));
	for (struct flow_slot *slot = flows->slots; slot < end; slot++) {
		const struct flow_rule *rule = slot->used ? bsearch(&slot->rule, rules, count,
								    sizeof(*rules), compare_rules)
							  : NULL;

		slot->is_wanted = rule != NULL;
		if (rule != NULL)
			flows->present[rule - rules] = true;
	}
	int error =
		make_tables(flows, count > 0 ? flows->shapes[rules[count - 1].group].table + 1 : 0);

	/* New rules go in before old ones come out, so that no frame falls between them. */
	if (error == 0)
		error = install_missing(flows, count);
	for (struct flow_slot *slot = flows->slots; error == 0 && slot < end; slot++) {
		if (slot->used && !slot->is_wanted)
			error = uninstall(flows, slot);
	}
	return error != 0 ? error : install_missing(flows, count);
}

/* Destroying the root leaves the port with none, as Linux's update_root_ft_destroy() does. */
int hca_flows_clear(struct flows *flows)
{
	flows->wanted_count = 0;
	int error = hca_flows_apply(flows);

	while (error == 0 && flows->groups_made > 0) {
		uint8_t in[HW_SIZE(destroy_flow_group_in)] = { 0 };
		uint32_t last = flows->groups_made - 1;

		HW_SET(destroy_flow_group_in, in, group_id, flows->groups[last]);
		error = hca_release_in(flows->core, HW_CMD_DESTROY_FLOW_GROUP,
				       name_table(flows, flows->shapes[last].table, in),
				       sizeof(in));
		flows->groups_made -= error == 0;
	}
	while (error == 0 && flows->tables_made > 0) {
		uint8_t in[HW_SIZE(destroy_flow_table_in)] = { 0 };

		error = hca_release_in(flows->core, HW_CMD_DESTROY_FLOW_TABLE,
				       name_table(flows, flows->tables_made - 1, in), sizeof(in));
		flows->tables_made -= error == 0;
	}
	flows->has_root &= flows->tables_made > 0;
	return error;
}

void hca_flows_free(struct flows *flows)
{
	free(flows->slots);
	free(flows->wanted);
	free(flows->present);
}
