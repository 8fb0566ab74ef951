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

#include "cache_lines.h"
#include "guard.h"
#include "hca.h"
#include "hw_cqe.h"
#include "hw_wqe.h"

#define HCA_SEND_FLAGS \
	(SLUICE_SEND_SIGNALED | SLUICE_SEND_FENCE | SLUICE_SEND_INLINE | SLUICE_SEND_SOLICITED)

/* The device's counters have 16 bits, so a full ring must differ from an empty one in those. */
#define HCA_MOST_LOG_ENTRIES 15u
/* Asks for CQEs that name the SRQ. Every version of the CQE names the QP. */
#define HCA_NO_USER_INDEX 0xffffff
#define HCA_MOST_WINDOW_BYTES (1u << 31)
#define HCA_UMR_BLOCKS 3u
#define HCA_INVALIDATE_BLOCKS 2u
/* The opcode in the slot of a request's first WQE, when its second is the one that completes. */
#define HCA_FIRST_HALF UINT8_MAX
#define HCA_HALF_OF_COUNTER 0x8000u
#define HCA_OPCODE_BIT(opcode) (1u << (opcode))
#define HCA_OPCODE(name) HCA_OPCODE_BIT(SLUICE_OP_##name)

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
	uint32_t qpn_word;       /* of a control segment, without its segment count */
	uint32_t longest_message;
	uint32_t read_shape; /* post.c's; one that no request has if the QP cannot READ */
	uint8_t *ring;
	struct send_slot *slots;
	rte_be32_t *record;
	volatile rte_be64_t *doorbell; /* or NULL, and then uar.ring() */
	uint8_t control_flags[HCA_SEND_FLAGS + 1];
	struct uar uar;
	uint8_t sges;
	uint8_t largest_wqe_blocks;
	bool owes_fence;        /* the last WQE was a UMR */
	uint8_t register_fence; /* what the device wants on a fast registration */
	uint8_t held_status;    /* the poller's, like the next: the error of a first half */
	uint8_t held_vendor_error;
	uint16_t retired_block; /* the poller's; kept only with ends */
	uint32_t opcodes;       /* the HCA_OPCODE() of each that it takes */
	/* The block counter after each request, if a managed queue or retiring needs it; or NULL.
	 */
	uint16_t *ends;
	int (*unguarded_post)(struct sluice_qp *qp, const struct sluice_send *requests,
			      uint16_t count);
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

/* What the firmware has of a DC target. */
enum target_state { TARGET_ABSENT, TARGET_ACTIVE, TARGET_DRAINING, TARGET_DRAINED };

struct hca_qp {
	struct sluice_qp public;
	struct dma_buffer rings;
	struct dma_buffer record;
	enum target_state target;
	struct send_queue sq __rte_cache_aligned;
	/* Its send and receive CQs, if poll.c's fast loop can decode its completions; or NULL. */
	const struct sluice_cq *plain_cqs[2];
	struct recv_queue rq __rte_cache_aligned;
	/* Then sq.slots, rq.ids and sq.ends. */
};

/*
 * The device follows a list, in which each WQE names the next; so one more than is posted is always
 * spoken for. Only the poster links WQEs. A poller just clears a WQE's byte in "busy", which lets
 * the pollers of several CQs share the queue with no lock.
 */
struct hca_srq {
	struct sluice_srq public;
	struct dma_buffer ring;
	struct dma_buffer record;
	uint64_t *ids;
	uint8_t *busy;
	uint32_t mask;
	uint32_t log_stride;
	uint32_t next __rte_cache_aligned; /* the WQE that is spoken for */
	uint32_t usable;                   /* how many WQEs, from the first, the depth allows */
	uint16_t posted;
	int32_t error;
	struct guard guard;
	/* Then ids and busy. */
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
	const struct object_table *qps;
	struct sluice_cq_head unguarded; /* the calls that the guarded variants wrap */
	struct guard guard;
	uint32_t number;
	uint8_t times_fired; /* the sequence number of the next arming */
	bool serves_xrc;     /* then a QP number may be that of a target which is gone */
	struct dma_buffer ring_memory;
	struct dma_buffer record_memory;
};

static inline struct hca_qp *hca_qp_of(const struct sluice_qp *qp)
{
	return (struct hca_qp *)qp;
}

static inline bool hca_is_dc_target(const struct sluice_qp_attr *attr)
{
	return attr->transport == SLUICE_TRANSPORT_DC_TARGET;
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

/* Why it would refuse a request even if it had room, or 0. */
static inline int hca_gate_error(const struct gate *gate)
{
	int refusal = __atomic_load_n(&gate->refusal, __ATOMIC_RELAXED);

	return refusal == -ENOSPC ? 0 : refusal;
}

/* For a thread other than the poster. Pairs with the release of a managed send queue. */
static inline uint16_t hca_gate_posted(const struct gate *gate)
{
	return __atomic_load_n(&gate->posted, __ATOMIC_ACQUIRE);
}

static inline uint16_t hca_gate_completed(const struct gate *gate)
{
	return __atomic_load_n(&gate->completed, __ATOMIC_ACQUIRE);
}

/* Pairs with the acquire in room_in(), after which the poster uses the slots again. */
static inline void hca_gate_complete(struct gate *gate, uint16_t count)
{
	__atomic_store_n(&gate->completed, count, __ATOMIC_RELEASE);
}

/* Whether completing up to this count would free something, and no more than is posted. */
static inline bool hca_gate_awaits(const struct gate *gate, uint16_t count)
{
	uint16_t completed = hca_gate_completed(gate);

	return (uint16_t)(count - 1 - completed) < (uint16_t)(hca_gate_posted(gate) - completed);
}

static inline bool hca_ignores_overrun(const struct sluice_cq *cq)
{
	return (cq->attr.flags & SLUICE_CQ_IGNORE_OVERRUN) != 0;
}

/* Zeroed, and sharing no cache line with anything else. */
static inline void *hca_alloc_lines(size_t bytes)
{
	return allocate_cache_lines(bytes);
}

/* dc.c */
int hca_dc_target_modify(struct hca *hca, struct hca_qp *qp, enum sluice_qp_state state,
			 const struct sluice_qp_params *params);
/* For one that is not active. */
int hca_dc_target_release(struct hca *hca, struct hca_qp *qp);

/* post.c */
void hca_post_init(struct hca_qp *qp, enum guard_kind kind);

/* post_receive.c */
void hca_post_receive_init(struct hca_qp *qp, enum guard_kind kind);
void hca_post_srq_init(struct hca_srq *srq, enum guard_kind kind);
int hca_check_recv(const struct sluice_qp *qp, const struct sluice_recv *request);

/* post_general.c */
uint32_t hca_send_opcodes(const struct sluice_device_attr *device,
			  const struct sluice_qp_attr *attr);
int hca_check_send(const struct sluice_qp *qp, const struct sluice_send *request);

/* counts.c */
struct queue_level hca_qp_level(const struct sluice_qp *qp, bool sends);
int hca_qp_retire(struct sluice_qp *qp, uint32_t sends, uint32_t recvs);
int hca_qp_query_counts(struct sluice_qp *qp, struct sluice_qp_counts *counts);
int hca_cq_skip(struct sluice_cq *cq, uint32_t count);
int hca_cq_query_count(struct sluice_cq *cq, uint32_t *produced);

/* events.c. For a poll that has found nothing many times. It returns what that poll should. */
int hca_look_for_trouble(struct hca_cq *cq);

/* poll.c */
void hca_poll_init(struct hca_cq *cq, enum guard_kind kind);

/* scrub.c. Drops the completions of either a QP or an XRC SRQ, which will make no more. */
void hca_cq_scrub(struct hca_cq *cq, const struct hca_qp *qp, const struct hca_srq *srq);

/* poll_general.c */
uint32_t hca_cq_read_source_qpn(const struct sluice_cq *cq);
uint32_t hca_cq_read_imm(const struct sluice_cq *cq);
uint32_t hca_cq_read_flags(const struct sluice_cq *cq);
uint64_t hca_cq_read_timestamp(const struct sluice_cq *cq);

#endif
