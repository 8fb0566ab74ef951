/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues: RMPs for ordinary QPs, and XRC SRQs. One share uses each. */
#ifndef SLUICE_SOFT_SRQ_H
#define SLUICE_SOFT_SRQ_H

#include "buffers.h"
#include "cq.h"

struct soft_srq {
	struct soft_object object;
	struct soft_share *share;
	struct soft_object *pd;
	struct soft_memory memory;
	struct soft_ring ring;
	uint64_t record;
	uint16_t head; /* the index of the next WQE; each names the one after it */
	uint16_t taken;
	uint16_t limit; /* an event comes when fewer than this are left; 0 for none */
	uint8_t log_size;
	uint8_t log_stride;
	/* XRC only. */
	struct soft_object *xrcd;
	struct soft_cq *cq;
	rte_be32_t user_index;
};

static inline struct soft_srq *soft_find_srq(const struct soft_queues *queues, uint32_t number)
{
	return soft_table_find(&queues->srqs, number);
}

static inline struct soft_buffers soft_srq_buffers(const struct soft_srq *srq, uint16_t index)
{
	return (struct soft_buffers){ &srq->ring, srq->pd,
				      ((uint32_t)index << srq->log_stride) + HW_SEGMENT_BYTES,
				      (1U << srq->log_stride) / HW_SEGMENT_BYTES - 1 };
}

#endif
