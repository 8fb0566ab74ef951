/* SPDX-License-Identifier: BSD-3-Clause */
/* What an SQ and an RQ have in common: a ring, a doorbell record, a CQ and three states. */
#ifndef SLUICE_SOFT_WORK_QUEUE_H
#define SLUICE_SOFT_WORK_QUEUE_H

#include "device/buffers.h"
#include "device/command.h"
#include "device/cq.h"
#include "hw_ethernet.h"

/* As an event names it. */
enum work_queue_kind { WORK_QUEUE_RECEIVE = 1, WORK_QUEUE_SEND = 2 };

/* Counters are of strides, modulo 2^16. */
struct work_queue {
	struct soft_ring ring;
	struct soft_memory memory;
	struct soft_cq *cq;
	struct soft_object *pd; /* or NULL, which no key matches */
	const struct soft_object *owner;
	uint64_t producer; /* the address of its word of the doorbell record */
	uint32_t size;
	rte_be32_t user_index;
	uint16_t completed;
	uint16_t posted;
	uint8_t log_stride;
	uint8_t state; /* enum hw_wq_state */
	uint8_t kind;  /* enum work_queue_kind */
	bool flushes;  /* in the error state */
};

/* `context` is the wq layout. The caller has set the owner, kind, user index and `flushes`. */
int work_queue_init(struct soft_command *command, struct work_queue *queue, const uint8_t *context,
		    uint32_t cqn);
void work_queue_release(struct work_queue *queue);
int work_queue_move(struct soft_command *command, struct work_queue *queue, uint8_t from,
		    uint8_t to);
/* For a query: brings the counters in the wq layout up to date. */
void work_queue_describe(const struct work_queue *queue, uint8_t *context);

/* Reads the doorbell record. False, and the queue fails, if the counter is impossible. */
bool work_queue_read_record(struct work_queue *queue);

static inline bool work_queue_has_work(struct work_queue *queue)
{
	return queue->completed != queue->posted ||
	       (work_queue_read_record(queue) && queue->completed != queue->posted);
}

/* With an event, for when there can be no CQE. */
void work_queue_fail(struct work_queue *queue);

/* A CQE for the oldest WQE. NULL, and the queue fails, if the CQ has. */
static __rte_always_inline struct hw_cqe *work_queue_claim_cqe(struct work_queue *queue,
							       uint8_t wqe_opcode)
{
	struct hw_cqe *entry = soft_cq_claim(queue->cq);

	if (unlikely(entry == NULL)) {
		work_queue_fail(queue);
		return NULL;
	}
	entry->user_index = queue->user_index;
	entry->opcode_qpn = rte_cpu_to_be_32((uint32_t)wqe_opcode << 24 | queue->owner->number);
	entry->wqe_counter = rte_cpu_to_be_16(queue->completed);
	return entry;
}

/* Reports an error for the oldest WQE, and passes over its strides. */
void work_queue_complete_in_error(struct work_queue *queue, uint8_t wqe_opcode, uint16_t strides,
				  enum hw_cqe_syndrome syndrome);

#endif
