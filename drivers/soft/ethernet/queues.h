/* SPDX-License-Identifier: BSD-3-Clause */
/* Ethernet send and receive queues, and the objects that lead to them. */
#ifndef SLUICE_SOFT_QUEUES_H
#define SLUICE_SOFT_QUEUES_H

#include "ethernet/frame.h"
#include "ethernet/work_queue.h"

struct ethernet_tis {
	struct soft_object object;
	struct soft_object *domain;
};

struct ethernet_sq {
	struct soft_queue queue;
	struct work_queue work;
	struct ethernet_tis *tis; /* without one it takes only NOPs */
	struct soft_object *uar;
	uint32_t segments_sent; /* of the oldest WQE, if it is cut into several frames */
	uint8_t context[HW_SIZE(sqc)];
};

struct ethernet_rq {
	struct soft_object object;
	struct work_queue work;
	bool strips_vlan;
	uint8_t context[HW_SIZE(rqc)];
};

struct ethernet_rqt {
	struct soft_object object;
	uint32_t capacity;
	uint32_t count; /* a power of two */
	struct ethernet_rq *queues[];
};

/* Two IPv6 addresses, and ports or an SPI. */
#define ETHERNET_MOST_HASHED_BYTES 36

struct ethernet_hasher {
	/* What each half of each byte of the fields adds to a Toeplitz hash. */
	uint32_t nibbles[ETHERNET_MOST_HASHED_BYTES][2][16];
	uint8_t function;
	uint8_t fields; /* enum hw_hash_field */
	uint8_t ip_version;
	uint8_t protocol;
	bool symmetric;
};

struct ethernet_tir {
	struct soft_object object;
	struct soft_object *domain;
	struct ethernet_rq *rq; /* one of these two */
	struct ethernet_rqt *table;
	uint8_t blocks_own; /* HW_TIR_BLOCK_OWN_*: of the frames that its transport domain sent */
	struct ethernet_hasher hasher;
};

/* What steering has found out about a frame, for its CQE. */
struct ethernet_verdict {
	uint32_t flow_tag;
	uint32_t hash;
	uint8_t hash_type; /* enum hw_cqe_hash_type */
};

/*
 * An mbuf that has not come straight from the port has this for its port, and in hash.usr the
 * transport domain that sent it, if any, and ETHERNET_PASSED if another share has steered it.
 */
#define ETHERNET_MARKED (RTE_MBUF_PORT_INVALID - 1)
#define ETHERNET_PASSED 0x80000000u

static __rte_always_inline uint8_t ethernet_header_types(const struct frame *frame)
{
	const struct rte_tcp_hdr *tcp = frame_transport(frame);

	if (frame->ip_version == 0)
		return 0;
	uint8_t types = (frame->ip_version == 4 ? HW_CQE_IPV4 : HW_CQE_IPV6) |
			(frame->is_fragment ? HW_CQE_FRAGMENT : 0);

	if (frame->payload == 0)
		return types;
	if (frame->protocol == IPPROTO_UDP)
		return types | HW_CQE_UDP;
	if (!(tcp->tcp_flags & RTE_TCP_ACK_FLAG))
		return types | HW_CQE_TCP;
	return types |
	       (frame->end > frame->payload ? HW_CQE_TCP_ACK_AND_DATA : HW_CQE_TCP_BARE_ACK);
}

/* All that a CQE says of a frame, but its checksums. `cut` is the length of a stripped tag. */
static __rte_always_inline void ethernet_describe_frame(struct hw_cqe *entry,
							const struct frame *frame, uint32_t cut,
							const struct ethernet_verdict *verdict)
{
	entry->rss_hash = rte_cpu_to_be_32(verdict->hash);
	entry->rss_hash_type = verdict->hash_type;
	entry->header_types = ethernet_header_types(frame) | (cut != 0 ? HW_CQE_VLAN_STRIPPED : 0);
	entry->vlan = cut != 0 ? rte_cpu_to_be_16(frame->tag) : 0;
	entry->length = rte_cpu_to_be_32(frame->length - cut);
	/* In an RQ's CQE the flow tag stands where the queue's number would. */
	entry->opcode_qpn = rte_cpu_to_be_32(verdict->flow_tag);
}

bool ethernet_sq_take_turn(struct soft_sender *sender);
/* Only the share of the RQ's CQ may call it. */
void ethernet_rq_deliver(struct ethernet_rq *rq, const struct frame *frame,
			 const struct ethernet_verdict *verdict);
void ethernet_rq_flush(struct ethernet_rq *rq);
void ethernet_hasher_set_key(struct ethernet_hasher *hasher, const uint8_t key[HW_HASH_KEY_BYTES]);
void ethernet_hash(const struct ethernet_hasher *hasher, const struct frame *frame,
		   struct ethernet_verdict *verdict);

#endif
