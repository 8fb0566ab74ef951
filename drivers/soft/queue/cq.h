/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues. Only the share of its UAR writes to one. */
#ifndef SLUICE_SOFT_CQ_H
#define SLUICE_SOFT_CQ_H

#include "eq.h"
#include "hw_barrier.h"
#include "hw_cqe.h"
#include "share.h"

enum soft_cq_arming { SOFT_CQ_UNARMED, SOFT_CQ_ARMED_SOLICITED, SOFT_CQ_ARMED };

/* A send queue held up by a WAIT. */
struct soft_cq_waiter {
	LIST_ENTRY(soft_cq_waiter) on_cq;
	struct soft_sender *sender; /* NULL unless it is on a CQ's list */
	uint32_t index;
};

struct soft_cq {
	struct soft_object object;
	struct soft_share *share;
	uint32_t produced;
	uint32_t limit; /* `produced` may reach this before the doorbell record is read again */
	uint8_t log_size;
	uint8_t log_stride; /* with 128-byte entries the CQE is the second half */
	uint8_t arming;
	bool ignores_overrun;
	bool failed;
	uint32_t produced_at_solicited;
	bool has_error;
	uint32_t first_error; /* the index of the first CQE that reported one */
	LIST_HEAD(, soft_cq_waiter) waiters;
	struct soft_queues *queues;
	struct soft_memory memory;
	uint64_t record;
	struct soft_eq *eq;
	struct soft_object *uar;
	/* Moderation holds an event back for this long, or until this many CQEs wait. */
	uint16_t period_us;
	uint16_t max_count;
	uint32_t produced_at_event;
	struct timer timer;
	uint8_t arm_sequence;
	bool has_fired; /* since it was armed with that */
	/* The driver passes a resize's CQE without saying so, until it next polls. */
	uint32_t last_record;
	uint32_t resizes_unreported;
};

/* How many CQEs wait for the driver. False if its doorbell record cannot be reached. */
bool soft_cq_count_unread(struct soft_cq *cq, uint32_t *unread);

bool soft_cq_find_room(struct soft_cq *cq);
void soft_cq_fail(struct soft_cq *cq, uint8_t reason);
void soft_cq_notify(struct soft_cq *cq);
/* Those whose CQE has come, or all of them. */
void soft_cq_wake_waiters(struct soft_cq *cq, bool all);
void soft_cq_stop_waiting(struct soft_cq_waiter *waiter);
/* The timer that moderates its events. */
void soft_cq_raise_event(struct timer *timer);
/* The driver's request says how far it has read. What lies beyond that fires at once. */
void soft_cq_arm(struct soft_cq *cq, uint32_t request);

/* CQ indices are 24 bits wide, and wrap. */
#define SOFT_CQ_INDEX_MASK 0xffffffu

static inline bool soft_cq_index_is_reached(uint32_t index, uint32_t reached)
{
	return ((reached - index) & SOFT_CQ_INDEX_MASK) <= SOFT_CQ_INDEX_MASK / 2;
}

static inline bool soft_cq_has_room(struct soft_cq *cq)
{
	return likely(cq->produced != cq->limit) || soft_cq_find_room(cq);
}

/* The next entry, zeroed and stamped, for soft_cq_publish(). NULL if the CQ has failed. */
static inline struct hw_cqe *soft_cq_claim(struct soft_cq *cq)
{
	if (!soft_cq_has_room(cq))
		return NULL;
	uint64_t end = ((uint64_t)(cq->produced & ((1U << cq->log_size) - 1)) + 1)
		       << cq->log_stride;
	struct hw_cqe *entry =
		soft_memory_at(&cq->memory, end - sizeof(*entry), sizeof(*entry), true);

	if (unlikely(entry == NULL)) {
		soft_cq_fail(cq, HW_CQ_ERROR_ACCESS);
		return NULL;
	}
	memset(entry, 0, offsetof(struct hw_cqe, timestamp));
	entry->timestamp = rte_cpu_to_be_64(cq->share->now);
	entry->signature = 0;
	return entry;
}

static inline void soft_cqe_set_error(struct hw_cqe *entry, enum hw_cqe_syndrome syndrome)
{
	entry->timestamp = 0;
	entry->error.syndrome = syndrome;
}

/* An error counts as solicited. The format says where an inline payload is. */
static inline void soft_cq_publish_as(struct soft_cq *cq, struct hw_cqe *entry,
				      enum hw_cqe_opcode opcode, bool solicited, uint8_t format)
{
	hw_publish8(&entry->opcode_owner, opcode << HW_CQE_OPCODE_SHIFT | format |
						  (solicited ? HW_CQE_SOLICITED : 0) |
						  (cq->produced >> cq->log_size & HW_CQE_OWNER));
	bool is_error = opcode >= HW_CQE_REQUEST_ERROR;

	if (is_error && !cq->has_error) {
		cq->has_error = true;
		cq->first_error = cq->produced;
	}
	cq->produced++;
	if (unlikely(!LIST_EMPTY(&cq->waiters)))
		soft_cq_wake_waiters(cq, is_error);
	solicited |= is_error;
	if (solicited)
		cq->produced_at_solicited = cq->produced;
	if (unlikely(cq->arming != SOFT_CQ_UNARMED) && (solicited || cq->arming == SOFT_CQ_ARMED))
		soft_cq_notify(cq);
}

static inline void soft_cq_publish(struct soft_cq *cq, struct hw_cqe *entry,
				   enum hw_cqe_opcode opcode, bool solicited)
{
	soft_cq_publish_as(cq, entry, opcode, solicited, 0);
}

#endif
