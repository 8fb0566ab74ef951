/* SPDX-License-Identifier: BSD-3-Clause */
/* Walking a CQ's ring. */
#ifndef SLUICE_HCA_CQE_H
#define SLUICE_HCA_CQE_H

#include "hca_queues.h"
#include "hw_barrier.h"

/* By its owner bit, as get_sw_cqe() in rdma-core's cq.c. */
static __rte_always_inline bool is_written(struct cq_cursor at)
{
	return ((hw_observe8(&at.entry->opcode_owner) ^ at.owner) & HW_CQE_OWNER) == 0;
}

/* Flips the owner bit at the ring's end. */
static __rte_always_inline struct hw_cqe *entry_after(const struct hca_cq *cq, struct hw_cqe *entry,
						      uint8_t *owner)
{
	entry = RTE_PTR_ADD(entry, cq->stride);
	if (likely(entry != cq->end))
		return entry;
	*owner ^= HW_CQE_OWNER;
	return cq->first;
}

static __rte_always_inline void cursor_advance(const struct hca_cq *cq, struct cq_cursor *at)
{
	at->entry = entry_after(cq, at->entry, &at->owner);
}

static inline uint32_t count_waiting(const struct hca_cq *cq)
{
	uint32_t waiting = 0;

	for (struct cq_cursor at = cq->next; waiting < hca_cq_entries(cq) && is_written(at);
	     cursor_advance(cq, &at))
		waiting++;
	return waiting;
}

/* Lets the device write over the entries that have been consumed. */
static __rte_always_inline void update_consumer_index(struct hca_cq *cq)
{
	hw_publish32(&cq->record->consumed, htobe32(cq->consumed & HCA_NUMBER_MASK));
}

static __rte_always_inline uint8_t opcode_of(const struct hw_cqe *cqe)
{
	return cqe->opcode_owner >> HW_CQE_OPCODE_SHIFT;
}

#endif
