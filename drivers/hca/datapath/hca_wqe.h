/* SPDX-License-Identifier: BSD-3-Clause */
/* The pieces that WQEs are built from, and the doorbell that hands them over. */
#ifndef SLUICE_HCA_WQE_H
#define SLUICE_HCA_WQE_H

#include <rte_io.h>

#include "hca_queues.h"
#include "hw_barrier.h"
#include "hw_extension.h"
#include "hw_field.h"

/* What follows the control segment, and what the request may be. */
enum trait {
	HAS_REMOTE = 1 << 0,
	HAS_IMM = 1 << 1,
	HAS_OPERANDS = 1 << 2,
	FETCHES = 1 << 3,    /* its buffers are written, so it cannot be inline */
	IS_SPECIAL = 1 << 4, /* it is no message, and has a check and a WQE of its own */
};

static const struct operation {
	uint8_t wqe_opcode;
	uint8_t traits;
} operations[] = {
	[SLUICE_OP_SEND] = { HW_WQE_SEND, 0 },
	[SLUICE_OP_SEND_IMM] = { HW_WQE_SEND_IMM, HAS_IMM },
	[SLUICE_OP_WRITE] = { HW_WQE_WRITE, HAS_REMOTE },
	[SLUICE_OP_WRITE_IMM] = { HW_WQE_WRITE_IMM, HAS_REMOTE | HAS_IMM },
	[SLUICE_OP_READ] = { HW_WQE_READ, HAS_REMOTE | FETCHES },
	[SLUICE_OP_COMPARE_SWAP] = { HW_WQE_COMPARE_SWAP, HAS_REMOTE | HAS_OPERANDS | FETCHES },
	[SLUICE_OP_FETCH_ADD] = { HW_WQE_FETCH_ADD, HAS_REMOTE | HAS_OPERANDS | FETCHES },
	[SLUICE_OP_FLUSH] = { HW_WQE_EXTENSION_FLUSH, HAS_REMOTE | IS_SPECIAL },
	[SLUICE_OP_ATOMIC_WRITE] = { HW_WQE_EXTENSION_ATOMIC_WRITE, HAS_REMOTE | IS_SPECIAL },
	[SLUICE_OP_NOP] = { HW_WQE_NOP, IS_SPECIAL },
	[SLUICE_OP_WAIT] = { HW_WQE_WAIT, IS_SPECIAL },
	[SLUICE_OP_SEND_ENABLE] = { HW_WQE_SEND_ENABLE, IS_SPECIAL },
	[SLUICE_OP_RECV_ENABLE] = { HW_WQE_RECV_ENABLE, IS_SPECIAL },
	[SLUICE_OP_SEND_INVALIDATE] = { HW_WQE_SEND_INVALIDATE, HAS_IMM },
	[SLUICE_OP_READ_INVALIDATE] = { HW_WQE_READ, HAS_REMOTE | FETCHES },
	[SLUICE_OP_LOCAL_INVALIDATE] = { HW_WQE_UMR, IS_SPECIAL },
	[SLUICE_OP_FAST_REGISTER] = { HW_WQE_UMR, IS_SPECIAL },
	[SLUICE_OP_BIND] = { HW_WQE_UMR, IS_SPECIAL },
};

/* Below 0 if the queue was closed on outstanding requests. Pairs with hca_wq_complete(). */
static __rte_always_inline int room_in(const struct hca_wq *wq)
{
	uint16_t outstanding = wq->posted - hca_wq_completed(wq);

	return __atomic_load_n(&wq->capacity, __ATOMIC_RELAXED) - outstanding;
}

/* How many of count requests may be posted now. */
static __rte_always_inline int admit(const struct hca_wq *wq, int count)
{
	return RTE_MIN(room_in(wq), count);
}

static __rte_always_inline int refusal(const struct hca_wq *wq, int count)
{
	return count == 0 ? 0 : __atomic_load_n(&wq->refusal, __ATOMIC_RELAXED);
}

static __rte_always_inline void put_buffer(struct hw_data_segment *segment,
					   const struct sluice_sge *sge, uint32_t length)
{
	segment->length = htobe32(length);
	segment->lkey = htobe32(sge->lkey);
	segment->address = htobe64((uintptr_t)sge->address);
}

/* Lists the buffers that are not empty, and returns the end of the list. */
static __rte_always_inline struct hw_data_segment *
put_buffers(struct hw_data_segment *segment, const struct sluice_sge *sges, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		if (likely(sges[i].length != 0))
			put_buffer(segment++, &sges[i], sges[i].length & ~HW_DATA_INLINE);
	}
	return segment;
}

/* Moves that overlap instead of a call to memcpy(), which costs more than a short copy does. */
static __rte_always_inline void copy_inline(uint8_t *to, const uint8_t *from, size_t length)
{
	if (length >= 8) {
		for (size_t done = 0; done + 16 <= length; done += 16)
			memcpy(to + done, from + done, 16);
		if (length >= 16) {
			memcpy(to + length - 16, from + length - 16, 16);
		} else {
			memcpy(to, from, 8);
			memcpy(to + length - 8, from + length - 8, 8);
		}
	} else if (length >= 4) {
		memcpy(to, from, 4);
		memcpy(to + length - 4, from + length - 4, 4);
	} else if (length > 0) {
		to[0] = from[0];
		to[length / 2] = from[length / 2];
		to[length - 1] = from[length - 1];
	}
}

static __rte_always_inline uint8_t *block_at(const struct hca_sq *sq, uint16_t block)
{
	return sq->ring + ((size_t)(block & sq->block_mask) << HW_BLOCK_SHIFT);
}

/* Apart, so that posting to a card calls nothing and needs no stack frame. */
static __rte_noinline __rte_unused int ring_by_call(const struct uar *uar, rte_be64_t control,
						    int result)
{
	uar->ring(uar->context, control);
	return result;
}

/*
 * The WQEs, then the doorbell record, then the register, as post_send_db() in rdma-core's qp.c:
 * the device may act on either of the last two. `control` is the start of the last WQE. Gives back
 * its last argument.
 */
static __rte_always_inline int ring_doorbell(const struct uar *uar, rte_be32_t *record,
					     uint16_t next_block, rte_be64_t control, int result)
{
	hw_publish32(record, htobe32(next_block));
	hw_barrier_before_register();
	if (uar->doorbell == NULL)
		return ring_by_call(uar, control, result);
	rte_write64_relaxed(control, uar->doorbell);
	return result;
}

#endif
