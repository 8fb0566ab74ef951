/* SPDX-License-Identifier: BSD-3-Clause */
/* The whole device, which only the firmware sees: the state of each layer, and its own. */
#ifndef SLUICE_SOFT_FIRMWARE_H
#define SLUICE_SOFT_FIRMWARE_H

#include <pthread.h>
#include <stdio.h>

#include "engine.h"
#include "profile.h"

#define SOFT_LOG_MAX_SRQS 16
#define SOFT_LOG_MAX_XRCDS 16
#define SOFT_LOG_MAX_MKEYS 20
#define SOFT_LOG_MAX_PDS 18
#define SOFT_LOG_MAX_UMEMS 16
#define SOFT_LOG_MAX_USER_CONTEXTS 1
#define SOFT_LOG_MAX_EQS 6
#define SOFT_LOG_MAX_QUEUE_DEPTH 15
#define SOFT_LOG_MAX_CQ_DEPTH 22
#define SOFT_LOG_MAX_EQ_DEPTH 20
#define SOFT_LOG_MAX_TRANSPORT_DOMAINS 16
#define SOFT_LOG_MAX_TISES 14
#define SOFT_LOG_MAX_RQS 14
#define SOFT_LOG_MAX_TIRS 14
#define SOFT_LOG_MAX_RQTS 12
#define SOFT_LOG_MAX_RQT_SIZE 11
#define SOFT_LOG_MAX_FLOW_TABLES 10
#define SOFT_LOG_MAX_FLOW_TABLE_SIZE 16
#define SOFT_LOG_MAX_FLOW_GROUPS 12
#define SOFT_LOG_MAX_FLOW_ENTRIES 16
#define SOFT_LOG_MAX_L2_ENTRIES 16
#define SOFT_MAX_SEND_WQE_BYTES 1024
#define SOFT_MAX_RECEIVE_WQE_BYTES 512
#define SOFT_NODE_DESCRIPTION_BYTES 64
#define SOFT_COUNTER_SET_COUNT 256
/* The pages below hold the init segment and a PCI front end's MSI-X table. */
#define SOFT_FIRST_UAR 16

enum soft_phase {
	SOFT_DISABLED = -2,
	SOFT_ENABLED, /* after ENABLE_HCA */
	SOFT_RUNNING, /* after INIT_HCA. It is 0, as most commands need it. */
};

/* The pages that the driver has lent. The device asks for them as a card does, but needs none. */
struct soft_pages {
	uint64_t *addresses;
	uint32_t count;
	bool requested;
	bool refused;
};

/* The firmware's own part of what a function-level reset clears. */
struct soft_function {
	enum soft_phase phase;
	uint8_t interface_state;
	uint16_t issi;
	uint32_t command_queue_high;
	uint32_t command_queue_low;
	uint32_t stalled_commands; /* slots that wait for pages */
	uint32_t cq_arm_first_half;
	struct soft_pages pages;

	uint8_t general_caps[HW_SIZE(cmd_hca_cap)];
	bool driver_sets_source_port;
	bool port_disabled;
	uint64_t link_ready_at; /* a deadline, before which the link is down */
	uint16_t mtu;           /* of the port */
	uint8_t node_description[SOFT_NODE_DESCRIPTION_BYTES];
};

struct soft_hca {
	struct soft_queues queues;
	struct roce_port roce;
	struct ethernet_port ethernet;
	struct soft_engines engines;
	struct link link;
	struct arbiter_port qos;
	struct rcu rcu;
	/* The objects that the data path never looks up. */
	struct soft_table xrcds, uars, counter_sets, umems, user_contexts, transport_domains, tises,
		rqs, rqts, flow_tables, flow_groups, flow_entries;
	struct soft_function function;
	struct capture *capture;
	FILE *trace; /* of the commands received, or NULL */
	bool link_was_up;
	uint32_t link_down_events;
	LIST_HEAD(, resource_block) resources_with_room;
	pthread_mutex_t control; /* held for all of the firmware's work */
	uint64_t stopped;        /* a bit for each share that it has stopped */
	uint64_t reset_at;       /* when the last reset began, as deadline_in() counts */
	struct soft_profile profile;
};

static inline struct soft_hca *soft_hca_of(const struct soft_share *share)
{
	return (struct soft_hca *)((uintptr_t)engine_of(share)->roce.queues -
				   offsetof(struct soft_hca, queues));
}

/* Each table in turn, and NULL after the last. */
struct soft_table *soft_hca_table(struct soft_hca *hca, unsigned int index);

struct soft_object_type {
	const char *name;
	size_t table; /* its offset in struct soft_hca */
	size_t bytes;
	/*
	 * A queue or a CQ. It has cache lines of its own, and its share follows its soft_object. A
	 * command that makes one stops no share, and a command on one stops only that share.
	 */
	bool has_share;
	bool takes_pages;
	/* Lets go of what it uses. It may be half made. May be NULL. */
	void (*release)(struct soft_hca *hca, void *object);
};

static inline struct soft_table *soft_table_of(struct soft_hca *hca,
					       const struct soft_object_type *type)
{
	return (struct soft_table *)((uint8_t *)hca + type->table);
}

void soft_destroy_object(struct soft_hca *hca, void *object);
void soft_destroy_all_objects(struct soft_hca *hca);

/* With the control lock. A share stays stopped until soft_hca_unlock(). */
void soft_stop_share(struct soft_hca *hca, struct soft_share *share);
void soft_stop_all_shares(struct soft_hca *hca);
void soft_hca_unlock(struct soft_hca *hca);

/* These three need every share stopped. */
void soft_reset_function(struct soft_hca *hca);
void soft_set_port_mtu(struct soft_hca *hca, uint16_t mtu);
void soft_set_address(struct soft_hca *hca, unsigned int index, const struct roce_address *address);

void soft_reset_caps(struct soft_hca *hca);
/* The link stays down for as long as the profile takes to raise it. */
void soft_train_link(struct soft_hca *hca);
/* Asks the link, and raises an event on a change. */
bool soft_check_link(struct soft_hca *hca);

#endif
