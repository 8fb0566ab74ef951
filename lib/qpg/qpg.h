/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of lib/qpg share. */
#ifndef SLUICE_QPG_INTERNAL_H
#define SLUICE_QPG_INTERNAL_H

#include "hw_extension.h"
#include "locked.h"
#include "sluice_internal.h"

#define QPG_BURST 64u
#define QPG_TABLE_SIZE HW_EXTENSION_MAX_RSS_TABLE
/* The largest of any port, since a datagram that does not fit can make a card's QP fail. */
#define QPG_PAYLOAD_BYTES 4096u
#define QPG_HEADROOM 64u
#define QPG_BUFFER_BYTES (QPG_HEADROOM + QPG_PAYLOAD_BYTES)

/* A receive queue that the library keeps full. Receive n has the id n and fills payloads[n]. */
struct qpg_queue {
	struct sluice_qp *qp;
	struct sluice_cq *cq;
	int (*post)(struct sluice_qp *qp, const struct sluice_recv *requests, uint16_t count);
	void **payloads;
	uint32_t depth;
	uint32_t lkey;
	int error;      /* once it has failed */
	uint32_t taken; /* receives that have completed and are not yet posted again */
	uint32_t taken_ids[QPG_BURST];
};

/*
 * If the device steers, a child has a queue. If not, child 0's thread moves datagrams from the
 * parent's queue to each child's slots. Every slot owns a buffer, which goes to the parent in
 * exchange for the full one: so nothing is copied, and a slow child holds up no other.
 */
struct sluice_qpg_rx {
	struct sluice_qpg *group; /* NULL until it is made */
	struct sluice_qpg_datagram *slots;
	uint32_t index;
	uint32_t share;

	/* Written by the child's thread. */
	_Alignas(RTE_CACHE_LINE_SIZE) uint32_t released;
	uint32_t read;
	struct qpg_queue queue;

	/* Written by the thread that fills it. */
	_Alignas(RTE_CACHE_LINE_SIZE) uint32_t filled;
	uint32_t released_seen;
	uint64_t dropped;
};

/* What shows that a card can send as the parent. */
struct qpg_trial {
	struct sluice_cq *cq;
	struct sluice_qp *qp;
	struct sluice_ah *ah;
};

struct sluice_qpg {
	struct sluice_pd *pd;
	struct sluice_device *device;
	uint64_t capabilities;
	uint32_t shares;
	struct sluice_qpg_attr attr;
	int status; /* 0 once started; else what an empty child reports */
	struct sluice_qpg_rx *rx;
	struct sluice_qp **tx;
	uint16_t table[QPG_TABLE_SIZE];

	pthread_mutex_t lock; /* for control calls */
	bool is_started;
	uint32_t rx_count;
	uint32_t tx_count;
	uint8_t *buffers; /* each child's in turn, then the parent's */
	size_t buffer_count;
	struct sluice_mr *mr;
	struct qpg_trial trial;

	_Alignas(RTE_CACHE_LINE_SIZE) struct qpg_queue parent; /* no depth unless we fan out */
};

static inline void *qpg_payload(const struct sluice_qpg *group, size_t buffer)
{
	return group->buffers + buffer * QPG_BUFFER_BYTES + QPG_HEADROOM;
}

static inline bool qpg_fans_out(const struct sluice_qpg *group)
{
	return group->attr.rx_children > 0 && (group->capabilities & SLUICE_CAP_RSS) == 0;
}

/* qpg.c */
int qpg_check_stopped(const struct sluice_qpg *group);

/* qpg_receive.c */
/* Gives a queue that has its QP and depth the group's buffers from this one on. */
int qpg_queue_init(const struct sluice_qpg *group, struct qpg_queue *queue, size_t first_buffer);
/* Posts every receive of an empty queue. */
int qpg_queue_fill(struct qpg_queue *queue);

/* qpg_transmit.c */
int qpg_check_sends_as_parent(struct sluice_qpg *group);
int qpg_end_trial(struct qpg_trial *trial);

#endif
