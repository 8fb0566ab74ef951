/* SPDX-License-Identifier: BSD-3-Clause */
/* Ethernet queues: SQs on one TIS, and RQs behind TIRs that flow tables feed. */
#ifndef SLUICE_HCA_ETHERNET_H
#define SLUICE_HCA_ETHERNET_H

#include <rte_ether.h>
#include <rte_mbuf.h>

#include "ethernet_class.h"
#include "hw_ethernet.h"
#include "queue.h"

#define ETHERNET_MOST_SEGMENTS 40u
#define ETHERNET_MOST_HEADER_BYTES 256u
/* An Ethernet header and a tag, which MTUs leave out. */
#define ETHERNET_HEADER_BYTES ((uint32_t)(RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN))
/* A CQE's header_types, without its top bit. */
#define ETHERNET_HEADER_TYPES 128u

/* Where a send queue stood after the WQE that has this one's first block. */
struct ethernet_mark {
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
	struct ethernet_mark *marks;
};

/* What an mbuf is told about a frame with some header_types. */
struct ethernet_kind {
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
	struct ethernet_kind kinds[ETHERNET_HEADER_TYPES];
};

struct hca_ethq {
	struct sluice_ethq public;
	struct hca_cq *cq;
	struct rte_mbuf **mbufs; /* one for each frame to send, or for each buffer to fill */
	uint32_t mask;           /* of frames */
	uint32_t number;
	rte_be32_t lkey;
	struct dma_buffer ring;
	struct dma_buffer record;
	LIST_ENTRY(hca_ethq) link;
	union {
		struct ethernet_sender sender;
		struct ethernet_receiver receiver;
	};
};

/* It exists while any queue does. */
struct hca_ethernet {
	LIST_HEAD(, hca_ethq) queues;
	uint32_t transport_domain;
	uint32_t tis;
	uint32_t inline_mode;  /* for an SQ's context */
	uint32_t least_inline; /* bytes of each frame that the device must find in the WQE */
	struct ethernet_steering *steering; /* or NULL */
};

extern const struct ethernet_ops hca_ethernet_ops;

static inline struct hca_ethq *hca_ethq_of(const struct sluice_ethq *queue)
{
	return (struct hca_ethq *)queue;
}

static inline uint32_t hca_ethernet_table_size(const struct hca *hca)
{
	return RTE_MIN(ETHERNET_MOST_TABLE_ENTRIES, 1u << HCA_ETHERNET_CAP(hca, rss_ind_tbl_cap));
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

/* ethernet.c */
/* The first queue makes what all have in common, which lasts until the device is closed. */
int hca_ethernet_join(struct hca *hca, struct hca_ethq *queue);
void hca_ethernet_close(struct hca *hca);

/* ethernet_queue.c */
int hca_ethq_create(const struct sluice_ethq *parts, struct sluice_ethq **queue);
int hca_ethq_release(struct sluice_ethq *queue);
void hca_ethq_free(struct sluice_ethq *queue);
int hca_ethq_start(struct sluice_ethq *queue);
int hca_ethq_stop(struct sluice_ethq *queue);
int hca_ethq_strip_vlan(struct sluice_ethq *queue, bool strip);
int hca_ethq_set_mtu(struct sluice_ethq *queue, uint32_t mtu);
/* To a state of enum hw_wq_state, from whichever it is in. */
int hca_ethq_move(struct hca_ethq *queue, uint8_t state);

/* ethernet_receive.c */
void hca_ethq_init_receiver(struct hca_ethq *queue);
/* Writes and posts the whole of an empty ring. False if the pool had too few mbufs. */
bool hca_ethq_fill(struct hca_ethq *queue);

/* ethernet_send.c */
void hca_ethq_init_sender(struct hca_ethq *queue);
int hca_ethq_check(const struct sluice_ethq *queue, const struct rte_mbuf *mbuf);

/* ethernet_steering.c */
int hca_steer(struct sluice_device *device, const struct sluice_steering *steering,
	      const struct ethernet_tap *tap);

#endif
