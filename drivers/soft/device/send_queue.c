/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/send_queue.h"

#include "memory/faults.h"

#define NOT_IMPLEMENTED 0
#define SENDS_NOTHING 0xff /* a reserved opcode, so it has no traits */

/* No message of one packet has the operation code 0. */
static const uint8_t operations[UINT8_MAX + 1] = {
	[HW_WQE_NOP] = SENDS_NOTHING,          [HW_WQE_UMR] = SENDS_NOTHING,
	[HW_WQE_WAIT] = SENDS_NOTHING,         [HW_WQE_SEND_ENABLE] = SENDS_NOTHING,
	[HW_WQE_RECV_ENABLE] = SENDS_NOTHING,  [HW_WQE_SEND_INVALIDATE] = ROCE_SEND_ONLY_INVALIDATE,
	[HW_WQE_EXTENSION_FLUSH] = ROCE_FLUSH, [HW_WQE_EXTENSION_ATOMIC_WRITE] = ROCE_ATOMIC_WRITE,
	[HW_WQE_SEND] = ROCE_SEND_ONLY,        [HW_WQE_SEND_IMM] = ROCE_SEND_ONLY_IMM,
	[HW_WQE_WRITE] = ROCE_WRITE_ONLY,      [HW_WQE_WRITE_IMM] = ROCE_WRITE_ONLY_IMM,
	[HW_WQE_READ] = ROCE_READ_REQUEST,     [HW_WQE_COMPARE_SWAP] = ROCE_COMPARE_SWAP,
	[HW_WQE_FETCH_ADD] = ROCE_FETCH_ADD,
};

/* Takes a segment off the front of a WQE. It is still the driver's memory: read each field once. */
static __rte_always_inline const void *next_segment(struct soft_buffers *rest)
{
	if (unlikely(rest->segments == 0))
		return NULL;
	rest->segments--;
	rest->position += HW_SEGMENT_BYTES;
	return soft_ring_at(rest->ring, rest->position - HW_SEGMENT_BYTES, HW_SEGMENT_BYTES, false);
}

/* Sets work->blocks to something that can be skipped, even if the segment is bad. */
static __rte_always_inline bool read_control(struct soft_qp *qp, uint16_t counter,
					     struct soft_work *work, struct soft_buffers *rest)
{
	*rest = (struct soft_buffers){ &qp->sq.ring, qp->pd, counter * HW_BLOCK_BYTES, 1 };
	const struct hw_control_segment *control = next_segment(rest);

	work->blocks = 1;
	work->opcode = HW_WQE_NOP;
	if (unlikely(control == NULL))
		return false;
	uint32_t index_opcode = rte_be_to_cpu_32(SOFT_READ_ONCE(control->index_opcode));
	uint32_t qpn_segments = rte_be_to_cpu_32(SOFT_READ_ONCE(control->qpn_segments));
	uint32_t segments = qpn_segments & HW_SEGMENT_COUNT_MASK;
	uint32_t blocks = (segments + HW_SEGMENTS_PER_BLOCK - 1) / HW_SEGMENTS_PER_BLOCK;

	work->opcode = (uint8_t)index_opcode;
	if (unlikely(blocks == 0 || blocks > (uint16_t)(qp->sq.posted - counter)))
		return false;
	work->blocks = blocks;
	work->flags = control->flags;
	work->immediate = control->immediate;
	rest->segments = segments - 1;
	/* With the index goes the opcode modifier, which none of our operations has. */
	return index_opcode >> 8 == counter && qpn_segments >> 8 == qp->queue.object.number;
}

/* The segments that a transport other than RC puts first. */
static __rte_always_inline bool
read_transport_segments(const struct soft_qp *qp, struct soft_work *work, struct soft_buffers *rest)
{
	if (qp->transport == ROCE_UD || qp->transport == ROCE_DC)
		return soft_take_segments(rest, &work->vector, sizeof(work->vector));
	if (qp->transport != ROCE_XRC)
		return true;
	const struct hw_xrc_segment *xrc = next_segment(rest);

	if (xrc == NULL)
		return false;
	work->xrc_srq = xrc->srq & RTE_BE32(ROCE_NUMBER_MASK);
	return true;
}

static __rte_always_inline bool read_headers(const struct soft_qp *qp, uint16_t traits,
					     struct soft_work *work, struct soft_buffers *rest)
{
	if (unlikely(qp->transport != ROCE_RC) && !read_transport_segments(qp, work, rest))
		return false;
	if (!(traits & (ROCE_HAS_RETH | ROCE_HAS_ATOMIC_ETH)))
		return true;
	const struct hw_remote_segment *remote = next_segment(rest);

	if (unlikely(remote == NULL))
		return false;
	work->remote_address = remote->address;
	work->rkey = remote->rkey;
	work->flush_length = remote->reserved;
	return likely(!(traits & ROCE_IS_ATOMIC)) ||
	       soft_take_segments(rest, &work->atomic, sizeof(work->atomic));
}

static enum hw_cqe_syndrome check_special(const struct soft_qp *qp, const struct soft_work *work)
{
	if (!(work->traits & ROCE_IS_ATOMIC) && !qp->hca->has_extensions)
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	return work->length == (work->traits & ROCE_IS_FLUSH ? 0 : ROCE_ATOMIC_BYTES)
		       ? HW_SYNDROME_NONE
		       : HW_SYNDROME_LOCAL_LENGTH;
}

enum hw_cqe_syndrome soft_sq_read(struct soft_qp *qp, uint16_t counter, struct soft_work *work)
{
	struct soft_buffers rest;

	if (unlikely(!read_control(qp, counter, work, &rest)))
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	uint8_t operation = operations[work->opcode];
	uint16_t traits = roce_opcodes[qp->transport | operation].traits;

	work->operation = operation;
	work->traits = traits;
	if (unlikely(operation == SENDS_NOTHING)) {
		work->buffers = rest;
		return HW_SYNDROME_NONE;
	}
	if (unlikely(operation == NOT_IMPLEMENTED || traits == 0 ||
		     !read_headers(qp, traits, work, &rest)))
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	work->buffers = rest;
	faults_keep_signals(qp->queue.share->now);
	enum hw_cqe_syndrome syndrome =
		soft_buffers_measure(qp->hca, rest, traits & (ROCE_IS_READ | ROCE_IS_ATOMIC),
				     &work->length, &work->whole);

	if (unlikely(traits & (ROCE_IS_ATOMIC | ROCE_IS_FLUSH | ROCE_IS_ATOMIC_WRITE)) &&
	    syndrome == HW_SYNDROME_NONE)
		return check_special(qp, work);
	return syndrome;
}

bool soft_sq_flush(struct soft_qp *qp)
{
	struct soft_send_queue *sq = &qp->sq;
	uint16_t first = sq->completed;

	sq->started = sq->posted;
	soft_sq_has_work(qp);
	while (sq->completed != sq->posted) {
		struct soft_work work;

		read_control(qp, sq->completed, &work, &work.buffers);
		struct hw_cqe *entry = soft_qp_claim_cqe(qp, sq->cq, work.opcode, sq->completed);

		if (entry != NULL) {
			soft_cqe_set_error(entry, sq->failure != HW_SYNDROME_NONE
							  ? sq->failure
							  : HW_SYNDROME_FLUSHED);
			soft_cq_publish(sq->cq, entry, HW_CQE_REQUEST_ERROR, false);
			soft_qp_counters(qp)->req_cqe_error++;
		}
		sq->failure = HW_SYNDROME_NONE;
		sq->completed += work.blocks;
	}
	sq->started = sq->completed;
	return sq->completed != first;
}
