/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Queues, as post and poll see them.
 *
 * A send or receive queue counts requests: its poster owns `posted`, and its CQ's poller owns
 * `completed`. It admits only as many as would fit if each were of the largest size, so one check
 * covers a burst, and no WQE needs a check of its own. A block is what mlx5 calls a WQEBB.
 */
#ifndef SLUICE_HCA_QUEUES_H
#define SLUICE_HCA_QUEUES_H

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "dma_buffer.h"
#include "hca_lock.h"
#include "hca_table.h"
#include "hw_cqe.h"
#include "hw_wqe.h"
#include "sluice_driver.h"
#include "uar.h"

#define HCA_SEND_FLAGS \
	(SLUICE_SEND_SIGNALED | SLUICE_SEND_FENCE | SLUICE_SEND_INLINE | SLUICE_SEND_SOLICITED)

#define HCA_KEY_VARIANT_BITS 8
#define HCA_MOST_WINDOW_BYTES (1u << 31)
#define HCA_UMR_BLOCKS 3u
#define HCA_INVALIDATE_BLOCKS 2u
/* The opcode in the slot of a request's first WQE, when its second is the one that completes. */
#define HCA_FIRST_HALF UINT8_MAX
#define HCA_OPCODE_BIT(opcode) (1u << (opcode))
#define HCA_OPCODE(name) HCA_OPCODE_BIT(SLUICE_OP_##name)

/* In an SRQ's `busy`. The WQE that is only spoken for has 1. */
#define SRQ_WQE_POSTED 2

/* The counters of a work queue. One that must take no request looks full, at no extra cost. */
struct hca_wq {
	int32_t capacity;
	int32_t refusal; /* what a post gives when there is no room */
	uint16_t posted;
	uint16_t completed;
};

/* What the completion of a send request reports. It has the index of the WQE's first block. */
struct send_slot {
	uint64_t id;
	uint32_t length;
	uint16_t posted; /* the queue's count, this request included */
	uint8_t opcode;
};

struct hca_sq {
	struct hca_wq wq;
	uint16_t next_block; /* counts modulo 2^16, as the device does */
	uint16_t inline_bytes;
	uint32_t block_mask;
	uint32_t longest_buffer; /* that needs no special care: under 2 GiB, and a legal message */
	uint32_t qpn_word;       /* of a control segment, without its segment count */
	uint32_t longest_message;
	uint32_t read_shape; /* the fast loop's; one that no request has if the QP cannot READ */
	uint8_t *ring;
	struct send_slot *slots;
	rte_be32_t *record;
	struct uar uar;
	uint8_t control_flags[HCA_SEND_FLAGS + 1];
	uint8_t sges;
	uint8_t largest_wqe_blocks;
	bool is_addressed;      /* each WQE names its destination: UD, DC and XRC */
	bool needs_full_build;  /* it has key operations, or ends */
	bool umr_sets_atomic;   /* the device lets a UMR change the right to atomics */
	bool owes_fence;        /* the last WQE was a UMR */
	uint8_t register_fence; /* what the device wants on a fast registration */
	uint8_t held_status;    /* the poller's, like the next: the error of a first half */
	uint8_t held_vendor_error;
	uint16_t retired_block; /* the poller's; kept only with ends */
	uint32_t opcodes;       /* the HCA_OPCODE() of each that it takes */
	/* The block counter after each request, if a managed queue or retiring needs it. */
	uint16_t *ends;
	int (*lockless_post)(struct sluice_qp *qp, const struct sluice_send *requests,
			     uint16_t count);
	struct hca_lock lock;
};

struct hca_rq {
	struct hca_wq wq;
	uint32_t mask;
	uint32_t sges;
	uint32_t log_stride;
	uint8_t *ring;
	uint64_t *ids;
	rte_be32_t *record;
	struct hca_lock lock;
};

/* What the firmware has of a DC target. */
enum dct_state { DCT_ABSENT, DCT_ACTIVE, DCT_DRAINING, DCT_DRAINED };

struct hca_qp {
	struct sluice_qp public;
	struct queue_memory memory;
	struct hca_sq sq __rte_cache_aligned;
	/* Its send and receive CQs, if poll's fast loops can decode its completions; or NULL. */
	const struct sluice_cq *plain_cqs[2];
	enum dct_state dct; /* here it fills a hole */
	struct hca_rq rq __rte_cache_aligned;
	/* Then sq.slots, rq.ids and sq.ends. */
};

/*
 * The device follows a list, in which each WQE names the next; so one more than is posted is always
 * spoken for. Only the poster links WQEs. A poller just clears a WQE's byte in "busy", which lets
 * the pollers of several CQs share the queue with no lock.
 */
struct hca_srq {
	struct sluice_srq public;
	struct queue_memory memory;
	uint64_t *ids;
	uint8_t *busy;
	uint32_t mask;
	uint32_t log_stride;
	uint32_t next __rte_cache_aligned; /* the WQE that is spoken for */
	uint32_t usable;                   /* how many WQEs, from the first, the depth allows */
	uint16_t posted;
	int32_t error;
	struct hca_lock lock;
	/* Then ids and busy. */
};

struct hca_mr {
	struct sluice_mr public;
	void *address;
	size_t length;
	uint64_t iova;
	/* A fast region has these instead. */
	struct dma_buffer list;
	uint64_t list_address; /* under the PD's own key */
	uint32_t list_bytes;   /* in use, in whole blocks */
	uint32_t page_shift;
};

struct hca_ah {
	struct sluice_ah public;
	struct hw_address_vector vector;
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
	size_t stride; /* of a wide entry, the CQE is the second half */
	struct hw_cq_record *record;
	struct hca_qp *last_qp; /* completions come in runs, so this saves most lookups */
	rte_be32_t last_qpn;
	uint32_t consumed;
	int32_t error;       /* what an empty CQ gives: 0 until it is dead */
	uint32_t busy_polls; /* that found completions, and so did not need the device to run */
	uint8_t empty_polls;
	const struct hw_cqe *current; /* NULL unless between start and end */
	struct uar uar;
	const struct hca_table *qps;
	/* NULL until it serves an XRC SRQ. Then a CQE may name a target QP that is gone. */
	const struct hca_table *xrc_srqs;
	/* Takes the device's events if they are overdue, which may set `error`. */
	void (*check_device)(struct sluice_device *device);
	struct sluice_cq_head lockless; /* the calls that the locked variants wrap */
	struct hca_lock lock;
	uint32_t number;
	uint8_t times_fired; /* the sequence number of the next arming */
	struct queue_memory memory;
};

static inline struct hca_qp *hca_qp_of(const struct sluice_qp *qp)
{
	return (struct hca_qp *)qp;
}

static inline struct hca_cq *hca_cq_of(const struct sluice_cq *cq)
{
	return (struct hca_cq *)cq;
}

static inline uint32_t hca_cq_entries(const struct hca_cq *cq)
{
	return RTE_PTR_DIFF(cq->end, cq->first) / cq->stride;
}

/* The index wraps. */
static inline struct hw_cqe *hca_cq_entry(const struct hca_cq *cq, size_t index)
{
	return RTE_PTR_ADD(cq->first, index * cq->stride & (RTE_PTR_DIFF(cq->end, cq->first) - 1));
}

static inline struct hca_srq *hca_srq_of(const struct sluice_srq *srq)
{
	return (struct hca_srq *)srq;
}

static inline void hca_wq_open(struct hca_wq *wq, uint32_t capacity)
{
	__atomic_store_n(&wq->refusal, -ENOSPC, __ATOMIC_RELAXED);
	__atomic_store_n(&wq->capacity, capacity, __ATOMIC_RELAXED);
}

static inline void hca_wq_close(struct hca_wq *wq, int refusal)
{
	__atomic_store_n(&wq->refusal, refusal, __ATOMIC_RELAXED);
	__atomic_store_n(&wq->capacity, 0, __ATOMIC_RELAXED);
}

/* Why it would refuse a request even if it had room, or 0. */
static inline int hca_wq_error(const struct hca_wq *wq)
{
	int refusal = __atomic_load_n(&wq->refusal, __ATOMIC_RELAXED);

	return refusal == -ENOSPC ? 0 : refusal;
}

/* For a thread other than the poster. Pairs with the release of a managed send queue. */
static inline uint16_t hca_wq_posted(const struct hca_wq *wq)
{
	return __atomic_load_n(&wq->posted, __ATOMIC_ACQUIRE);
}

static inline uint16_t hca_wq_completed(const struct hca_wq *wq)
{
	return __atomic_load_n(&wq->completed, __ATOMIC_ACQUIRE);
}

/* Pairs with the acquire in room_in(), after which the poster uses the slots again. */
static inline void hca_wq_complete(struct hca_wq *wq, uint16_t count)
{
	__atomic_store_n(&wq->completed, count, __ATOMIC_RELEASE);
}

/* Whether this count lies in the half of the counter's range that ends with the last request. */
static inline bool hca_wq_has_posted(const struct hca_wq *wq, uint16_t count)
{
	return (uint16_t)(hca_wq_posted(wq) - count) <= 0x8000;
}

/* Whether completing up to this count would free something, and no more than is posted. */
static inline bool hca_wq_awaits(const struct hca_wq *wq, uint16_t count)
{
	uint16_t completed = hca_wq_completed(wq);

	return (uint16_t)(count - 1 - completed) < (uint16_t)(hca_wq_posted(wq) - completed);
}

static inline bool hca_ignores_overrun(const struct sluice_cq *cq)
{
	return (cq->attr.flags & SLUICE_CQ_IGNORE_OVERRUN) != 0;
}

#endif
