/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A queue that a driver posts to: a QP with both halves, an Ethernet SQ or RQ with one, or a DCT.
 * This layer reads its WQEs, completes them in order and flushes them. A transport does the work.
 */
#ifndef SLUICE_SOFT_QUEUE_H
#define SLUICE_SOFT_QUEUE_H

#include "hw_cmd.h"
#include "srq.h"

#define SOFT_NUMBER_MASK 0xffffffu /* of a queue, in a WQE or a CQE */

/* Counters are of 64-byte blocks, modulo 2^16: completed <= started <= posted. */
struct soft_send_queue {
	struct soft_ring ring;
	struct soft_cq *cq;
	uint32_t size; /* 0 if there is none */
	uint16_t completed;
	uint16_t started;
	uint16_t posted;
	bool managed;         /* `posted` comes from SEND_ENABLE, not from the doorbell record */
	uint8_t inline_bytes; /* the longest reply that goes in its CQE */
	uint8_t failure;      /* the syndrome for the first WQE that is flushed, or 0 */
};

/* Counters are of WQEs. */
struct soft_receive_queue {
	struct soft_ring ring;
	struct soft_cq *cq;
	uint32_t size; /* 0 if there is none */
	uint16_t completed;
	uint16_t posted;
	uint8_t log_stride;
	bool managed;
	uint8_t inline_bytes; /* the longest SEND that goes in its CQE */
	/* With a shared queue: which, and the WQE taken from it for the message in progress. */
	bool has_taken;
	uint16_t taken;
	uint16_t flush_interval_us;
	uint32_t srq;
};

/* The first three are as an event names them. A DC session counts as its DCT. */
enum soft_queue_kind { SOFT_QP, SOFT_RQ = HW_EVENT_OF_RQ, SOFT_SQ = HW_EVENT_OF_SQ, SOFT_DCT };

struct soft_queue {
	struct soft_object object;
	struct soft_share *share;
	struct soft_sender sender; /* it works off the send queue */
	struct soft_queues *queues;
	struct soft_object *pd; /* or NULL, which no key matches */
	uint8_t kind;           /* enum soft_queue_kind */
	uint8_t state;          /* enum hw_qp_state. An Ethernet queue is in RESET, RTS or ERROR. */
	bool is_master : 1;     /* it may post WAIT and the enables */
	bool is_privileged : 1; /* its UMRs may reach into other PDs */
	bool names_pages : 1;   /* its UMRs may give bus addresses */
	bool owes_last_wqe_event;
	rte_be32_t user_index;
	uint64_t record;
	struct soft_memory memory;
	struct soft_send_queue sq;
	struct soft_receive_queue rq;
	struct timer timer; /* its transport's, until it fails */
	struct soft_cq_waiter waiter;
	struct soft_object *uar;
	struct soft_object *xrcd;
};

/* Takes it out of its share's line and timers. */
void soft_queue_halt(struct soft_queue *queue);
void soft_queue_raise(struct soft_queue *queue, enum hw_event event);
/*
 * Enters the error state. Nothing is flushed until the share next turns to it, so a caller in the
 * middle of a queue need only look at the state afterwards.
 */
void soft_queue_fail(struct soft_queue *queue);
/* The same, with an event, for an error that no completion can report. */
void soft_queue_fail_with_event(struct soft_queue *queue, enum hw_event event);
/* Completes all that is posted to a failed QP, and comes back for what is posted later. */
void soft_queue_flush(struct soft_queue *queue);

/* A producer counter from the doorbell record. False, and the queue fails, if it is impossible. */
static inline bool soft_queue_read_record(struct soft_queue *queue, size_t offset, uint16_t started,
					  uint32_t room, uint16_t *posted)
{
	const rte_be32_t *word =
		likely(queue->queues->keys.host.translate == NULL)
			? (const rte_be32_t *)(uintptr_t)(queue->record + offset)
			: soft_dma_at(&queue->queues->keys.host, queue->record + offset,
				      sizeof(*word), false);

	if (likely(word != NULL)) {
		uint16_t counter = rte_be_to_cpu_32(hw_observe32(word));

		if (likely((uint16_t)(counter - started) <= room)) {
			*posted = counter;
			return true;
		}
	}
	soft_queue_fail_with_event(queue, HW_EVENT_QP_FATAL);
	return false;
}

/* An entry of one of its CQs, with its identity in it. NULL, and the queue fails, if none. */
static inline struct hw_cqe *soft_queue_claim_cqe(struct soft_queue *queue, struct soft_cq *cq,
						  uint8_t wqe_opcode, uint16_t counter)
{
	struct hw_cqe *entry = soft_cq_claim(cq);

	if (unlikely(entry == NULL)) {
		soft_queue_fail_with_event(queue, HW_EVENT_QP_FATAL);
		return NULL;
	}
	entry->user_index = queue->user_index;
	entry->opcode_qpn = rte_cpu_to_be_32((uint32_t)wqe_opcode << 24 | queue->object.number);
	entry->wqe_counter = rte_cpu_to_be_16(counter);
	return entry;
}

/* The send queue */

/* Whether a WQE is posted that has not been started. */
static inline bool soft_sq_has_work(struct soft_queue *queue)
{
	struct soft_send_queue *sq = &queue->sq;

	if (sq->started != sq->posted)
		return true;
	return sq->size != 0 && !sq->managed &&
	       soft_queue_read_record(queue, offsetof(struct hw_qp_record, send), sq->started,
				      sq->size - (uint16_t)(sq->started - sq->completed),
				      &sq->posted) &&
	       sq->started != sq->posted;
}

/* A WQE's control segment, read once. */
struct soft_wqe {
	uint8_t opcode; /* enum hw_wqe_opcode */
	uint8_t flags;  /* enum hw_wqe_flag */
	uint8_t blocks;
	rte_be32_t immediate;
};

/*
 * Reads and checks the control segment of the WQE at this block counter, and gives the segments
 * after it. Even if it is bad, wqe->blocks is a number that can be skipped.
 */
static __rte_always_inline bool soft_sq_read(struct soft_queue *queue, uint16_t counter,
					     struct soft_wqe *wqe, struct soft_buffers *rest)
{
	*rest = (struct soft_buffers){ &queue->sq.ring, queue->pd, counter * HW_BLOCK_BYTES, 1 };
	const struct hw_control_segment *control = soft_next_segment(rest);

	wqe->blocks = 1;
	wqe->opcode = HW_WQE_NOP;
	if (unlikely(control == NULL))
		return false;
	uint32_t index_opcode = rte_be_to_cpu_32(SOFT_READ_ONCE(control->index_opcode));
	uint32_t qpn_segments = rte_be_to_cpu_32(SOFT_READ_ONCE(control->qpn_segments));
	uint32_t segments = qpn_segments & HW_SEGMENT_COUNT_MASK;
	uint32_t blocks = (segments + HW_SEGMENTS_PER_BLOCK - 1) / HW_SEGMENTS_PER_BLOCK;

	wqe->opcode = (uint8_t)index_opcode;
	if (unlikely(blocks == 0 || blocks > (uint16_t)(queue->sq.posted - counter)))
		return false;
	wqe->blocks = blocks;
	wqe->flags = control->flags;
	wqe->immediate = control->immediate;
	rest->segments = segments - 1;
	/* With the index goes the opcode modifier, which none of our operations has. */
	return index_opcode >> 8 == counter && qpn_segments >> 8 == queue->object.number;
}

/* Completes the oldest WQE with success. */
static inline void soft_sq_complete(struct soft_queue *queue, uint8_t opcode, uint8_t flags,
				    uint8_t blocks, uint32_t length)
{
	uint16_t counter = queue->sq.completed;

	queue->sq.completed += blocks;
	if (!(flags & HW_WQE_SIGNALED))
		return;
	struct hw_cqe *entry = soft_queue_claim_cqe(queue, queue->sq.cq, opcode, counter);

	if (likely(entry != NULL)) {
		entry->length = rte_cpu_to_be_32(length);
		soft_cq_publish(queue->sq.cq, entry, HW_CQE_REQUEST, false);
	}
}

/* Completes the oldest WQE with an error. */
void soft_sq_complete_in_error(struct soft_queue *queue, enum hw_cqe_syndrome syndrome);
/* Does that for every WQE, and says whether there were any. */
bool soft_sq_flush(struct soft_queue *queue);

/* The receive queue: the oldest WQE of its own, or one taken from a shared queue */

bool soft_rq_take_shared(struct soft_queue *queue);

/* Whether there is a WQE to fill. It stays the same one until its CQE is claimed. */
static inline bool soft_rq_has_buffer(struct soft_queue *queue)
{
	struct soft_receive_queue *rq = &queue->rq;

	if (rq->completed != rq->posted)
		return true;
	if (rq->srq != 0)
		return rq->has_taken || soft_rq_take_shared(queue);
	/* A failed QP flushes what was never enabled, too. */
	return rq->size != 0 && (!rq->managed || queue->state == HW_QP_ERROR) &&
	       soft_queue_read_record(queue, offsetof(struct hw_qp_record, receive), rq->completed,
				      rq->size, &rq->posted) &&
	       rq->completed != rq->posted;
}

static inline struct soft_buffers soft_rq_buffers(const struct soft_queue *queue)
{
	const struct soft_receive_queue *rq = &queue->rq;

	if (rq->srq != 0)
		return soft_srq_buffers(soft_find_srq(queue->queues, rq->srq), rq->taken);
	return (struct soft_buffers){ &rq->ring, queue->pd,
				      (uint32_t)rq->completed << rq->log_stride,
				      (1U << rq->log_stride) / HW_SEGMENT_BYTES };
}

static inline enum hw_cqe_syndrome soft_rq_scatter(struct soft_queue *queue, uint32_t offset,
						   const void *from, uint32_t length)
{
	struct soft_buffers buffers = soft_rq_buffers(queue);

	return soft_buffers_scatter(&queue->queues->keys, &buffers, offset, from, length);
}

struct hw_cqe *soft_rq_claim_shared_cqe(struct soft_queue *queue, struct soft_cq **cq);

/* Uses up the WQE, and gives a CQE to fill in and publish on *cq. NULL if the queue has failed. */
static inline struct hw_cqe *soft_rq_claim_cqe(struct soft_queue *queue, struct soft_cq **cq)
{
	*cq = queue->rq.cq;
	if (queue->rq.srq != 0)
		return soft_rq_claim_shared_cqe(queue, cq);
	return soft_queue_claim_cqe(queue, *cq, 0, queue->rq.completed++);
}

void soft_rq_complete_in_error(struct soft_queue *queue, enum hw_cqe_syndrome syndrome);
/* Completes every WQE that is its own as flushed, and says whether there were any. */
bool soft_rq_flush(struct soft_queue *queue);

#endif
