/* SPDX-License-Identifier: BSD-3-Clause */
/* The software HCA's state. */
#ifndef SLUICE_SOFT_DEVICE_H
#define SLUICE_SOFT_DEVICE_H

#include <pthread.h>
#include <stdio.h>

#include "device/share.h"
#include "device/table.h"
#include "hw_cmd.h"
#include "hw_ethernet.h"
#include "link/port.h"
#include "roce/path.h"
#include "soft_hca.h"

#define SOFT_LOG_MAX_QPS 18
#define SOFT_LOG_MAX_CQS 18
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
#define SOFT_LOG_MAX_READS 4
#define SOFT_MAX_READS (1u << SOFT_LOG_MAX_READS)
#define SOFT_MAX_SEND_WQE_BYTES 1024
#define SOFT_MAX_RECEIVE_WQE_BYTES 512
#define SOFT_LOG_MAX_GROUPS 8
#define SOFT_MAX_GROUP_MEMBERS 64u
#define SOFT_ADDRESSES 32
#define SOFT_NODE_DESCRIPTION_BYTES 64
#define SOFT_LOG_MAX_LISTED 7
#define SOFT_COUNTER_SET_COUNT 256
/* The pages below hold the init segment and a PCI front end's MSI-X table. */
#define SOFT_FIRST_UAR 16

enum soft_table_id {
	SOFT_QUEUES,
	SOFT_MKEYS,
	SOFT_GROUPS,
	SOFT_SRQS,
	SOFT_XRCDS,
	SOFT_CQS,
	SOFT_EQS,
	SOFT_PDS,
	SOFT_UARS,
	SOFT_COUNTER_SETS,
	SOFT_UMEMS,
	SOFT_USER_CONTEXTS,
	SOFT_TRANSPORT_DOMAINS,
	SOFT_TISES,
	SOFT_RQS,
	SOFT_RQTS,
	SOFT_TIRS,
	SOFT_FLOW_TABLES,
	SOFT_FLOW_GROUPS,
	SOFT_FLOW_ENTRIES,
	SOFT_TABLE_COUNT,
};

enum soft_phase {
	SOFT_DISABLED,
	SOFT_ENABLED, /* after ENABLE_HCA */
	SOFT_RUNNING, /* after INIT_HCA */
};

/* The pages that the driver has lent. The device asks for them as a card does, but needs none. */
struct soft_pages {
	uint64_t *addresses;
	uint32_t count;
	bool requested;
	bool refused;
};

/* MAC addresses or VLANs, as the driver gave them. */
struct soft_vport_list {
	uint32_t count;
	uint8_t entries[1U << SOFT_LOG_MAX_LISTED][HW_SIZE(mac_address_layout)];
};

struct soft_vport {
	bool all_unicast;
	bool all_multicast;
	bool everything;
	bool loops_multicast; /* that its SQs send */
	struct soft_vport_list lists[HW_LIST_COUNT];
};

/* What a function-level reset clears. */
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
	bool atomic_results_in_host_order;

	bool roce_enabled;
	bool port_disabled;
	uint16_t mtu; /* of the port */
	uint32_t qp1; /* the number of the QP that the wire knows as 1, or 0 */
	struct roce_address addresses[SOFT_ADDRESSES];
	uint8_t node_description[SOFT_NODE_DESCRIPTION_BYTES];
	struct flow_table *root_table;
	struct soft_vport vport;
};

/* The kind that FLUSH requests are sent with: see roce/flush_icrc.h. */
enum soft_flush_icrc { SOFT_FLUSH_ICRC_AUTO, SOFT_FLUSH_ICRC_STANDARD, SOFT_FLUSH_ICRC_RXE };

struct soft_hca {
	struct soft_table tables[SOFT_TABLE_COUNT];
	struct soft_host host;
	struct soft_function function;
	struct port port;
	struct capture *capture;
	FILE *trace; /* of the commands received, or NULL */
	enum soft_flush_icrc flush_icrc;
	bool has_extensions;
	bool limits_umr; /* it tells drivers not to change a key's page size by UMR */
	bool link_was_up;
	bool uses_ecn;
	uint32_t link_down_events;
	uint32_t window; /* the most packets that a QP keeps unacknowledged */
	uint64_t tsc_hz;
	pthread_mutex_t control; /* held by whoever closes the shares' gates */
	rte_spinlock_t event_lock;
	LIST_HEAD(, annex_block) annexes_with_room;
	unsigned int share_count;
	struct soft_share *shares[SOFT_MAX_SHARES];
};

static inline void *soft_find(const struct soft_hca *hca, enum soft_table_id table, uint32_t number)
{
	return soft_table_find(&hca->tables[table], number);
}

/* Between these two, no share runs and the caller may change anything. */
void soft_hca_pause(struct soft_hca *hca);
void soft_hca_resume(struct soft_hca *hca);

void soft_destroy_all_objects(struct soft_hca *hca);
void soft_reset_function(struct soft_hca *hca);
void soft_reset_caps(struct soft_hca *hca);
void soft_describe_rdma(uint8_t *caps);
void soft_sum_counters(const struct soft_hca *hca, struct soft_counters *sum);
/* Asks the port, and raises an event on a change. */
bool soft_check_link(struct soft_hca *hca);
/* Fills in a group of the port's counters. False if it has no such group. */
bool soft_describe_port_counters(const struct soft_hca *hca, enum hw_port_counter_group which,
				 unsigned int priority, uint8_t *group);
bool soft_vport_admits(const struct soft_hca *hca, const struct rte_ether_addr *to);

#endif
