/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A DC target. The wire format is our own (doc/internals/architecture.md), since the cards' is not
 * public. An initiator begins a new session whenever it has nothing outstanding, so a target needs
 * to remember it only for as long as it may still retry.
 */
#ifndef SLUICE_SOFT_DC_H
#define SLUICE_SOFT_DC_H

#include "qp.h"

#define DCT_MAX_SESSIONS 65536u
#define DCT_BUCKETS 256u

/* One initiator, served by the responder of a QP that the driver never sees. */
struct dc_session {
	struct qp_resources resources;
	struct soft_qp qp;
	uint32_t initiator;
	uint32_t number;
	uint64_t forgettable_at;
	LIST_ENTRY(dc_session) in_bucket;
	TAILQ_ENTRY(dc_session) by_age;
};

struct soft_dct {
	struct soft_queue queue;
	bool drained;
	bool armed; /* for an event at the next wrong key */
	uint32_t violations;
	uint8_t context[HW_SIZE(dctc)];
	uint32_t session_count;
	TAILQ_HEAD(, dc_session) oldest_first;
	LIST_HEAD(, dc_session) buckets[DCT_BUCKETS];
};

/* A request, with a good ICRC, to this address of ours. */
void dc_receive(struct roce_share *roce, struct soft_dct *dct, const struct roce_address *ours,
		const struct rte_ether_addr *sender, const struct roce_packet *packet);

#endif
