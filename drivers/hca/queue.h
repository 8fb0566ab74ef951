/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Queues, as post and poll see them.
 *
 * A send or receive queue counts requests: its poster owns `posted`, and its CQ's poller owns
 * `completed`. It admits only as many as would fit if each were of the largest size, so one check
 * covers a burst, and no WQE needs a check of its own.
 */
#ifndef SLUICE_HCA_QUEUE_H
#define SLUICE_HCA_QUEUE_H

#include <stdlib.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "guard.h"
#include "hca.h"
#include "hw_cqe.h"
#include "hw_wqe.h"

#define HCA_SEND_FLAGS \
	(SLUICE_SEND_SIGNALED | SLUICE_SEND_FENCE | SLUICE_SEND_INLINE | SLUICE_SEND_SOLICITED)

/* How many requests may be outstanding. A queue that must take none looks full, at no extra cost.
 */
struct gate {
	int32_t capacity;
	int32_t refusal; /* what a post gives when there is no room */
	uint16_t posted;
	uint16_t completed;
};

/* What the completion of a send request reports. It has the index of the WQE's first block. */
struct send_slot {
	uint64_t id;
	uint32_t length;
	uint16_t posted; /* the gate's count, this request included */
	uint8_t opcode;
};

struct send_queue {
	struct gate gate;
	uint16_t next_block; /* counts modulo 2^16, as the device does */
	uint16_t inline_bytes;
	uint32_t block_mask;
	uint32_t longest_buffer; /* that needs no special care: under 2 GiB, and a legal message */
	rte_be32_t qpn_word;     /* of a control segment, without its segment count */
	uint32_t longest_message;
	uint8_t *ring;
	struct send_slot *slots;
	rte_be32_t *record;
	volatile rte_be64_t *doorbell; /* or NULL, and then uar.ring() */
	uint8_t control_flags[HCA_SEND_FLAGS + 1];
	struct bus_uar uar;
	uint8_t sges;
	uint8_t largest_wqe_blocks;
	bool has_atomics;
	struct guard guard;
};

struct recv_queue {
	struct gate gate;
	uint32_t mask;
	uint32_t sges;
	uint32_t log_stride;
	uint8_t *ring;
	uint64_t *ids;
	rte_be32_t *record;
	struct guard guard;
};

struct hca_qp {
	struct sluice_qp public;
	struct dma_buffer rings;
	struct dma_buffer record;
	struct send_queue sq __rte_cache_aligned;
	struct recv_queue rq __rte_cache_aligned;
	/* Then sq.slots and rq.ids. */
};

struct cq_cursor {
	struct hw_cqe *entry;
	uint8_t owner; /* the owner bit of an entry that is written on this pass */
};

struct hca_cq {
	struct sluice_cq public;
	struct cq_cursor next __rte_cache_aligned;
	struct hw_cqe *first;
	struct hw_cqe *end;
	struct hw_cq_record *record;
	struct hca_qp *last_qp; /* completions come in runs, so this saves most lookups */
	rte_be32_t last_qpn;
	uint32_t consumed;
	int32_t error;       /* what an empty CQ gives: 0 until it is dead */
	uint32_t busy_polls; /* that found completions, and so did not need the device to run */
	const struct hw_cqe *current; /* NULL unless between start and end */
	struct bus_uar uar;
	const struct object_table *qps;
	struct sluice_cq_head unguarded; /* the calls that the guarded variants wrap */
	struct guard guard;
	uint32_t number;
	struct dma_buffer ring_memory;
	struct dma_buffer record_memory;
};

static inline struct hca_qp *hca_qp_of(const struct sluice_qp *qp)
{
	return (struct hca_qp *)qp;
}

static inline struct hca_cq *hca_cq_of(const struct sluice_cq *cq)
{
	return (struct hca_cq *)cq;
}

static inline void hca_gate_open(struct gate *gate, uint32_t capacity)
{
	__atomic_store_n(&gate->refusal, -ENOSPC, __ATOMIC_RELAXED);
	__atomic_store_n(&gate->capacity, capacity, __ATOMIC_RELAXED);
}

static inline void hca_gate_close(struct gate *gate, int refusal)
{
	__atomic_store_n(&gate->refusal, refusal, __ATOMIC_RELAXED);
	__atomic_store_n(&gate->capacity, 0, __ATOMIC_RELAXED);
}

/* Zeroed, and sharing no cache line with anything else. */
static inline void *hca_alloc_lines(size_t bytes)
{
	void *memory = aligned_alloc(RTE_CACHE_LINE_SIZE, RTE_CACHE_LINE_ROUNDUP(bytes));

	return memory != NULL ? memset(memory, 0, bytes) : NULL;
}

/* post.c */
void hca_post_init(struct hca_qp *qp, enum guard_kind kind, bool signal_all);

/* poll.c */
void hca_poll_init(struct hca_cq *cq, enum guard_kind kind);
/* Drops the completions of a QP that will make no more. */
void hca_cq_scrub(struct hca_cq *cq, const struct hca_qp *qp);
uint32_t hca_cq_read_imm(const struct sluice_cq *cq);
uint32_t hca_cq_read_flags(const struct sluice_cq *cq);
uint64_t hca_cq_read_timestamp(const struct sluice_cq *cq);

#endif
