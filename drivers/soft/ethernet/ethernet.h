/* SPDX-License-Identifier: BSD-3-Clause */
/* Ethernet send and receive queues, and the objects that lead to them. */
#ifndef SLUICE_SOFT_ETHERNET_H
#define SLUICE_SOFT_ETHERNET_H

#include "queue.h"
#include "rss.h"

#define SOFT_LOG_MAX_LISTED 7
#define SOFT_MAC_IN_LAYOUT 2
#define ETHERNET_LOG_ROUTES 6

struct ethernet_tis {
	struct soft_object object;
	struct soft_object *domain;
};

struct ethernet_sq {
	struct soft_queue queue;
	struct ethernet_share *ethernet;
	struct ethernet_tis *tis; /* without one it takes only NOPs */
	bool flushes;             /* in the error state */
	bool needs_inline_header; /* every WQE must hold its frame's Ethernet header */
	uint32_t segments_sent;   /* of the oldest WQE, if it is cut into several frames */
	uint8_t context[HW_SIZE(sqc)];
};

struct ethernet_rq {
	struct soft_queue queue;
	bool flushes;
	bool strips_vlan;
	uint8_t context[HW_SIZE(rqc)];
};

struct ethernet_rqt {
	struct soft_object object;
	uint32_t capacity;
	uint32_t count; /* a power of two */
	struct ethernet_rq *queues[];
};

struct ethernet_tir {
	struct soft_object object;
	struct soft_object *domain;
	struct ethernet_rq *rq; /* one of these two */
	struct ethernet_rqt *table;
	uint8_t hears_own; /* HW_TIR_HEARS_OWN_*: of the frames that its transport domain sent */
	struct rss_hasher hasher;
};

/* What steering has found out about a frame, for its CQE. */
struct ethernet_verdict {
	uint32_t flow_tag;
	struct rss_result rss;
};

/*
 * An mbuf that has not come straight from the port has this for its port, and in hash.usr the
 * transport domain that sent it, if any, and ETHERNET_PASSED if another share has steered it.
 */
#define ETHERNET_MARKED (RTE_MBUF_PORT_INVALID - 1)
#define ETHERNET_PASSED 0x80000000u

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

/* The device's state. */
struct ethernet_port {
	struct soft_vport vport;
	struct flow_table *root_table;
	struct soft_table tirs;
};

/* For frames that went to one TIR, by groups that look at no more than the key holds. */
struct ethernet_route {
	uint64_t key[2];
	const struct ethernet_tir *tir;
	struct soft_traffic *traffic;
	uint32_t flow_tag;
};

/* Where the flow tables sent recent frames. */
struct ethernet_routes {
	uint64_t valid; /* a bit for each entry */
	/* The transport domain that was last found to have no TIR for its own frames, or 0. */
	uint32_t deaf_domain;
	uint32_t hearing_domain; /* and the last that has one */
	struct ethernet_route entries[1U << ETHERNET_LOG_ROUTES];
};

struct ethernet_share {
	struct soft_share *share;
	const struct ethernet_port *port;
	struct ethernet_routes routes;
};

static inline void ethernet_forget_routes(struct ethernet_share *ethernet)
{
	ethernet->routes.valid = 0;
	ethernet->routes.deaf_domain = 0;
	ethernet->routes.hearing_domain = 0;
}

/* Without a call for the shortest frames. */
static __rte_always_inline void ethernet_copy(uint8_t *to, const uint8_t *from, uint32_t length)
{
	if (length - 48 > 16) {
		memcpy(to, from, length);
		return;
	}
	memcpy(to, from, 48);
	memcpy(to + length - 16, from + length - 16, 16);
}

static inline const struct rte_ether_addr *soft_vport_mac(const struct soft_vport_list *list,
							  uint32_t index)
{
	return (const struct rte_ether_addr *)(list->entries[index] + SOFT_MAC_IN_LAYOUT);
}

bool soft_vport_lists(const struct soft_vport_list *list, const struct rte_ether_addr *mac);

/*
 * Takes the first of these frames, which is not RoCE, and maybe more. Returns how many. They stay
 * the caller's, but one that has gone to another share is replaced by NULL.
 */
unsigned int ethernet_receive(struct ethernet_share *ethernet, struct rte_mbuf **frames,
			      unsigned int count);
void ethernet_rq_flush(struct ethernet_rq *rq);
bool ethernet_sq_take_turn(struct soft_sender *sender);

#endif
