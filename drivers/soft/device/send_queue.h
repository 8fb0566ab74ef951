/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's send queue: reading WQEs, and completing them in order. */
#ifndef SLUICE_SOFT_SEND_QUEUE_H
#define SLUICE_SOFT_SEND_QUEUE_H

#include "device/qp.h"

/* Bounds a turn whose WQEs use no room on the link. */
#define SOFT_WQES_PER_TURN (2 * LINK_BURST)

/* A WQE, decoded and checked. It is good until this round of work ends. */
struct soft_work {
	uint8_t opcode; /* enum hw_wqe_opcode */
	uint8_t flags;  /* enum hw_wqe_flag */
	uint8_t blocks;
	uint8_t operation; /* enum roce_operation, of a message that is one packet */
	uint16_t traits;   /* that operation's; 0 for a WQE that sends nothing */
	rte_be32_t immediate;
	rte_be32_t rkey;
	rte_be32_t flush_length;
	rte_be32_t xrc_srq;
	uint32_t length;
	rte_be64_t remote_address;
	struct hw_atomic_segment atomic;
	struct hw_address_vector vector;
	struct soft_piece whole;     /* as soft_buffers_measure() gives it */
	struct soft_buffers buffers; /* or all the segments, of a WQE that sends nothing */
};

/* Whether a WQE is posted that has not been started. */
static inline bool soft_sq_has_work(struct soft_qp *qp)
{
	struct soft_send_queue *sq = &qp->sq;

	if (sq->started != sq->posted)
		return true;
	return sq->size != 0 && !sq->managed &&
	       soft_qp_read_record(qp, offsetof(struct hw_qp_record, send), sq->started,
				   sq->size - (uint16_t)(sq->started - sq->completed),
				   &sq->posted) &&
	       sq->started != sq->posted;
}

/* Copies whole segments off the front of a WQE. */
static __rte_always_inline bool soft_take_segments(struct soft_buffers *rest, void *to,
						   uint32_t bytes)
{
	if (unlikely(rest->segments < bytes / HW_SEGMENT_BYTES ||
		     !soft_ring_read(rest->ring, rest->position, to, bytes)))
		return false;
	rte_compiler_barrier(); /* or the compiler may read the ring again in place of the copy */
	rest->position += bytes;
	rest->segments -= bytes / HW_SEGMENT_BYTES;
	return true;
}

/* Reads the posted WQE that begins at this block counter. */
enum hw_cqe_syndrome soft_sq_read(struct soft_qp *qp, uint16_t counter, struct soft_work *work);

/* Completes the oldest WQE with success. */
static inline void soft_sq_complete(struct soft_qp *qp, uint8_t opcode, uint8_t flags,
				    uint8_t blocks, uint32_t length)
{
	uint16_t counter = qp->sq.completed;

	qp->sq.completed += blocks;
	if (!(flags & HW_WQE_SIGNALED))
		return;
	struct hw_cqe *entry = soft_qp_claim_cqe(qp, qp->sq.cq, opcode, counter);

	if (likely(entry != NULL)) {
		entry->length = rte_cpu_to_be_32(length);
		soft_cq_publish(qp->sq.cq, entry, HW_CQE_REQUEST, false);
	}
}

/* Completes every WQE with an error, and says whether there were any. */
bool soft_sq_flush(struct soft_qp *qp);

#endif
