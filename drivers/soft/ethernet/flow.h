/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Flow tables. A table is a list of groups, each with one mask and a hash table of entries. A table
 * leads only to one of a higher level, and to one at most, so steering can neither loop nor branch.
 */
#ifndef SLUICE_SOFT_FLOW_H
#define SLUICE_SOFT_FLOW_H

#include "ethernet.h"

#define SOFT_LOG_MAX_FLOW_DESTINATIONS 5
#define FLOW_KEY_WORDS (HW_SIZE(fte_match_set_lyr_2_4) / sizeof(uint64_t))
#define FLOW_MAX_DESTINATIONS (1u << SOFT_LOG_MAX_FLOW_DESTINATIONS)

/* A frame's outer headers, or a mask or a value for them, laid out as in the commands. */
struct flow_key {
	uint64_t words[FLOW_KEY_WORDS];
};

/* With no destination it drops. */
struct flow_action {
	uint32_t tag;
	uint32_t tir_count;
	struct flow_table *next;
	struct ethernet_tir *tirs[FLOW_MAX_DESTINATIONS];
};

struct flow_entry {
	struct soft_object object;
	LIST_ENTRY(flow_entry) by_value;
	LIST_ENTRY(flow_entry) by_index;
	struct flow_group *group;
	uint32_t index;
	struct flow_key value;
	struct flow_action action;
};

struct flow_bucket {
	LIST_HEAD(, flow_entry) by_value;
	LIST_HEAD(, flow_entry) by_index;
};

struct flow_group {
	struct soft_object object;
	TAILQ_ENTRY(flow_group) in_table;
	struct flow_table *table;
	uint32_t first; /* the indices of its entries */
	uint32_t last;
	uint32_t bucket_mask;
	bool is_coarse; /* see flow_is_coarse() */
	struct flow_key mask;
	struct flow_bucket buckets[];
};

struct flow_table {
	struct soft_object object;
	TAILQ_HEAD(, flow_group) groups; /* by index, which is by priority */
	struct flow_table *on_miss;
	uint32_t size;
	uint8_t level;
};

void flow_key_of_frame(struct flow_key *key, const struct frame *frame);
/* Reads a mask from an fte_match_param. False if it covers a field that is not implemented. */
bool flow_read_mask(struct flow_key *mask, const uint8_t *parameters);
/* The same for a value. False if it has bits outside the mask. */
bool flow_read_value(struct flow_key *value, const uint8_t *parameters,
		     const struct flow_key *mask);
/* Whether it looks only at the destination MAC, the tag, the type, and the kind of IP packet. */
bool flow_is_coarse(const struct flow_key *mask);
uint32_t flow_bucket_of(const struct flow_group *group, const struct flow_key *value);
/* The entry of this group that a key matches, or NULL. */
const struct flow_entry *flow_match(const struct flow_group *group, const struct flow_key *key);

#endif
