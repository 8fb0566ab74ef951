/* SPDX-License-Identifier: BSD-3-Clause */
/* The state of the RoCE transports that is not one QP's: the device's, and each share's. */
#ifndef SLUICE_SOFT_ROCE_H
#define SLUICE_SOFT_ROCE_H

#include "path.h"
#include "queue.h"

#define SOFT_ADDRESSES 32
#define SOFT_LOG_MAX_GROUPS 8
#define SOFT_MAX_GROUP_MEMBERS 64u
#define EARLY_PACKETS_PER_SHARE 512u

struct soft_qp;

/* The kind of ICRC that FLUSH requests are sent with: see flush_icrc.h. */
enum flush_icrc { FLUSH_ICRC_AUTO, FLUSH_ICRC_STANDARD, FLUSH_ICRC_RXE };

struct soft_group {
	struct soft_object object;
	uint8_t gid[16];
	uint32_t count;
	uint32_t members[SOFT_MAX_GROUP_MEMBERS];
};

struct roce_port {
	/* The driver sets these. */
	bool is_enabled;
	bool atomic_results_in_host_order;
	uint32_t qp1; /* the number of the QP that the wire knows as 1, or 0 */
	struct roce_address addresses[SOFT_ADDRESSES];
	struct soft_table groups; /* multicast */
	const struct priority_map *priorities;
	uint8_t reacting;  /* the priorities that obey CNPs */
	uint8_t notifying; /* and those that send them */
	uint32_t dcqcn[HW_DCQCN_PARAMETERS];
	/* These are fixed. */
	uint32_t window; /* the most packets that a QP keeps unacknowledged */
	enum flush_icrc flush_icrc;
	bool starts_with_ecn;
	bool has_path; /* there may be a network beyond the link, with a smaller MTU */
};

/* A request that came before its turn: see early.h. */
struct early_packet {
	struct early_packet *next;
	struct rte_mbuf *mbuf;
	struct roce_packet packet;
};

/* A share's places for them. All zeros is an empty one. */
struct early_pool {
	struct early_packet *free;
	uint32_t touched;
	struct early_packet places[EARLY_PACKETS_PER_SHARE];
};

/* A payload that is yet to be copied to its place: see roce_place(). */
struct pending_payload {
	struct icrc_copy copy; /* of no length if there is none */
	const struct soft_mkey *region;
	struct soft_qp *qp;
	bool is_reply;
};

struct roce_share {
	struct soft_share *share;
	struct soft_queues *queues;
	const struct roce_port *port;
	struct pending_payload pending;
	struct soft_qp *timed_out; /* a list for the engine: see requester_take_silence() */
	unsigned int icrc_count;
	struct icrc_job icrcs[BURST_FRAMES]; /* that the burst's frames still lack */
	struct early_pool early;
};

/* Completes the frames of the burst, before it is sent or read. */
static inline void roce_append_icrcs(struct roce_share *roce)
{
	icrc.append(roce->icrcs, roce->icrc_count);
	roce->icrc_count = 0;
}

#endif
