/* SPDX-License-Identifier: BSD-3-Clause */
/* The pieces that polling is made of. */
#ifndef SLUICE_HCA_CQE_H
#define SLUICE_HCA_CQE_H

#include "hw_barrier.h"
#include "queue.h"

/* Of a CQE's opcode_qpn as it lies in memory. No QP is cached under the other bits. */
#define QPN_BITS RTE_BE32(HCA_NUMBER_MASK)
#define NO_QPN (~QPN_BITS)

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

static __rte_always_inline void step(const struct hca_cq *cq, struct cq_cursor *at)
{
	at->entry = entry_after(cq, at->entry, &at->owner);
}

static inline uint32_t count_waiting(const struct hca_cq *cq)
{
	uint32_t waiting = 0;

	for (struct cq_cursor at = cq->next; waiting < hca_cq_entries(cq) && is_written(at);
	     step(cq, &at))
		waiting++;
	return waiting;
}

/* Lets the device write over the entries that have been consumed. */
static __rte_always_inline void give_back(struct hca_cq *cq)
{
	hw_publish32(&cq->record->consumed, htobe32(cq->consumed & HCA_NUMBER_MASK));
}

static __rte_always_inline int when_empty(struct hca_cq *cq)
{
	if (unlikely(++cq->empty_polls == 0))
		return hca_look_for_trouble(cq);
	return __atomic_load_n(&cq->error, __ATOMIC_RELAXED);
}

static __rte_always_inline void finish_send(struct hca_qp *qp, const struct hw_cqe *cqe,
					    struct sluice_completion *out)
{
	const struct send_slot *slot = &qp->sq.slots[be16toh(cqe->wqe_counter) & qp->sq.block_mask];

	/* Field by field, since one assignment would first load them all, and spill registers. */
	*out = (struct sluice_completion){ .qp = &qp->public };
	out->id = slot->id;
	out->length = slot->length;
	out->opcode = slot->opcode;
	hca_gate_complete(&qp->sq.gate, slot->posted);
}

static __rte_always_inline const struct hw_data_segment *oldest_receive(const struct recv_queue *rq)
{
	return RTE_PTR_ADD(rq->ring, (size_t)(rq->gate.completed & rq->mask) << rq->log_stride);
}

static __rte_always_inline void finish_receive(struct hca_qp *qp, struct sluice_completion *out)
{
	uint16_t completed = qp->rq.gate.completed;

	*out = (struct sluice_completion){ .id = qp->rq.ids[completed & qp->rq.mask],
					   .qp = &qp->public,
					   .opcode = SLUICE_OP_RECV };
	hca_gate_complete(&qp->rq.gate, completed + 1);
}

static __rte_always_inline uint8_t opcode_of(const struct hw_cqe *cqe)
{
	return cqe->opcode_owner >> HW_CQE_OPCODE_SHIFT;
}

static __rte_always_inline bool is_request(const struct hw_cqe *cqe)
{
	return opcode_of(cqe) == HW_CQE_REQUEST || opcode_of(cqe) == HW_CQE_REQUEST_ERROR;
}

static __rte_always_inline bool serves_xrc(const struct hca_cq *cq)
{
	return __atomic_load_n(&cq->serves_xrc, __ATOMIC_RELAXED);
}

/* The XRC SRQ whose receive this entry completes, or NULL. */
static __rte_always_inline struct hca_srq *xrc_srq_of(const struct hca_cq *cq,
						      const struct hw_cqe *cqe)
{
	if (likely(!serves_xrc(cq)) || is_request(cqe))
		return NULL;
	struct hca_srq *srq =
		hca_table_find(&hca_of(cq->public.device)->srqs, be32toh(cqe->user_index));

	return srq != NULL && srq->public.attr.cq == &cq->public ? srq : NULL;
}

/* Returns the id of the receive. The release pairs with the acquire in find_free_wqe(). */
static __rte_always_inline uint64_t finish_shared_receive(struct hca_srq *srq,
							  const struct hw_cqe *cqe)
{
	uint32_t index = be16toh(cqe->wqe_counter) & srq->mask;
	uint64_t id = srq->ids[index];

	__atomic_store_n(&srq->busy[index], 0, __ATOMIC_RELEASE);
	return id;
}

static __rte_always_inline bool has_imm(const struct hw_cqe *cqe)
{
	return opcode_of(cqe) == HW_CQE_RECEIVE_IMM || opcode_of(cqe) == HW_CQE_RECEIVE_WRITE_IMM;
}

static __rte_always_inline void note_message(const struct hw_cqe *cqe,
					     struct sluice_completion *out)
{
	out->length = be32toh(cqe->length);
	if (has_imm(cqe)) {
		out->imm = be32toh(cqe->immediate);
		out->flags = SLUICE_COMPLETION_IMM;
		if (opcode_of(cqe) == HW_CQE_RECEIVE_WRITE_IMM)
			out->opcode = SLUICE_OP_RECV_WRITE_IMM;
	}
}

/* Consumes the next entry, which has been decoded, for extended polling. */
static __rte_always_inline void make_current(struct hca_cq *cq,
					     const struct sluice_completion *completion)
{
	cq->current = cq->next.entry;
	step(cq, &cq->next);
	cq->consumed++;
	cq->public.head.id = completion->id;
	cq->public.head.status = completion->status;
	cq->public.head.opcode = completion->opcode;
	cq->public.current_qp = completion->qp;
	cq->public.current_length = completion->length;
}

/* poll_inline.c. It comes before the WQE is freed. False if the buffers are too short. */
bool hca_deliver_inline(const struct hca_qp *qp, const struct hw_cqe *cqe);

/* poll_general.c. The first goes on with a burst that has taken "count" entries. */
int hca_lockless_poll_rest(struct hca_cq *cq, struct sluice_completion *next, unsigned int count,
			   unsigned int capacity);
int hca_lockless_advance(struct hca_cq *cq);

#endif
