/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive flow tables, kept in line with a list of rules. See Linux's core/fs_cmd.c. */
#ifndef SLUICE_HCA_FLOWS_H
#define SLUICE_HCA_FLOWS_H

#include "hca_command.h"

/* What a group's rules look at. */
enum flow_field {
	FLOW_DESTINATION = 1 << 0,
	FLOW_GROUP_BIT = 1 << 1, /* of the destination */
	FLOW_TAGGED = 1 << 2,
	FLOW_VLAN = 1 << 3,
	FLOW_TYPE = 1 << 4,
	FLOW_PROTOCOL = 1 << 5,
	FLOW_WHOLE = 1 << 6, /* it is no fragment */
};

/* Groups are in the order of their tables, and then of priority. Table 0 is the root. */
struct flow_group_shape {
	uint8_t table;
	uint8_t fields;
	uint16_t capacity;
};

/* The fields that its group does not look at are 0. It has no padding, so it can be compared. */
struct flow_rule {
	uint8_t group;
	uint8_t protocol;
	uint8_t destination[6];
	uint16_t type;
	uint16_t vlan;
	uint8_t tagged;
	uint8_t next_table; /* or 0 */
	uint16_t has_tir;
	uint32_t tir;
};
static_assert(sizeof(struct flow_rule) == 20, "a flow rule");

#define FLOW_MOST_TABLES 4
#define FLOW_MOST_GROUPS 16

struct flows {
	struct hca_core *core;
	const struct flow_group_shape *shapes;
	uint32_t group_count;
	uint32_t tables_made;
	uint32_t groups_made;
	uint32_t tables[FLOW_MOST_TABLES];
	uint32_t groups[FLOW_MOST_GROUPS];
	struct flow_slot *slots;  /* what is installed */
	struct flow_rule *wanted; /* for the next hca_flows_apply() */
	bool *present;            /* for each wanted rule, while it is applied */
	uint32_t wanted_count;
	bool has_root;
};

/* How many rules a table has room for. */
uint32_t hca_flows_table_size(const struct flow_group_shape *shapes, uint32_t group_count,
			      uint32_t table);
int hca_flows_init(struct flows *flows, struct hca_core *core,
		   const struct flow_group_shape *shapes, uint32_t group_count);
/* Each group takes as many as its capacity. A rule that is repeated counts once. */
void hca_flows_want(struct flows *flows, struct flow_rule rule);
/* Installs the wanted rules and removes the others. The tables that they use are made first. */
int hca_flows_apply(struct flows *flows);
/* Removes the rules and the tables. After a failure, applying or clearing can go on from there. */
int hca_flows_clear(struct flows *flows);
void hca_flows_free(struct flows *flows);

#endif
