/* SPDX-License-Identifier: BSD-3-Clause */
/* An Ethernet SQ or RQ, as its bursts see it. */
#ifndef SLUICE_HCA_ETHQ_H
#define SLUICE_HCA_ETHQ_H

#include <rte_ether.h>
#include <rte_mbuf.h>

#include "ethernet_class.h"
#include "hca_queues.h"
#include "hw_ethernet.h"

#define ETHERNET_MOST_SEGMENTS 40u
#define ETHERNET_MOST_HEADER_BYTES 256u
/* An Ethernet header and a tag, which MTUs leave out. */
#define ETHERNET_HEADER_BYTES ((uint32_t)(RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN))
/* The values of a CQE's header_types. */
#define ETHERNET_HEADER_TYPES 256u

/* Where a send queue stood after the WQE that has this one's first block. */
struct ethernet_wqe_end {
	uint16_t posted;
	uint16_t next_block;
};

struct ethernet_sender {
	uint16_t next_block;
	uint16_t completed_block;
	uint16_t block_mask;
	uint16_t least_inline;
	bool fast_free;
	uint64_t refused_flags; /* the offloads that the device lacks */
	uint32_t most_tso_bytes;
	struct ethernet_wqe_end *ends;
};

/* What an mbuf is told about a frame with some header_types. */
struct ethernet_offloads {
	uint32_t packet_type;
	uint16_t flags[4]; /* by HW_CQE_L3_OK and HW_CQE_L4_OK */
	uint32_t padding;
};

struct ethernet_receiver {
	uint64_t rearm;   /* a fresh mbuf's rearm_data */
	uint32_t longest; /* frame */
	uint32_t buffer_bytes;
	uint16_t log_buffers; /* in each WQE */
	uint16_t refill;      /* WQEs are posted in batches of this many */
	struct ethernet_offloads offloads[ETHERNET_HEADER_TYPES];
};

struct hca_ethq {
	struct sluice_ethq public;
	struct hca_cq *cq;
	struct rte_mbuf **mbufs; /* one for each frame to send, or for each buffer to fill */
	uint32_t mask;           /* of frames */
	uint32_t number;
	rte_be32_t lkey;
	struct queue_memory memory;
	LIST_ENTRY(hca_ethq) link;
	union {
		struct ethernet_sender sender;
		struct ethernet_receiver receiver;
	};
};

static inline struct hca_ethq *hca_ethq_of(const struct sluice_ethq *queue)
{
	return (struct hca_ethq *)queue;
}

/* Only the queue's own thread counts, and any other may read. */
static inline void hca_ethq_count(uint64_t *counter, uint64_t more)
{
	__atomic_store_n(counter, *counter + more, __ATOMIC_RELAXED);
}

static inline int hca_ethq_refusal(const struct hca_ethq *queue)
{
	return __atomic_load_n(&queue->public.refusal, __ATOMIC_RELAXED);
}

static inline void hca_ethq_refuse(struct hca_ethq *queue, int refusal)
{
	__atomic_store_n(&queue->public.refusal, refusal, __ATOMIC_RELAXED);
}

/* With what the device can do. A log_most_tso_bytes of 0 says that it has no TSO. */
void hca_ethq_init_sender(struct hca_ethq *queue, bool has_checksums, uint32_t log_most_tso_bytes);
int hca_ethq_check(const struct sluice_ethq *queue, const struct rte_mbuf *mbuf);

void hca_ethq_init_receiver(struct hca_ethq *queue);
/* Writes and posts the whole of an empty ring. False if the pool had too few mbufs. */
bool hca_ethq_fill(struct hca_ethq *queue);

#endif
