/* SPDX-License-Identifier: BSD-3-Clause */
#include "inline_receive.h"

/* The driver takes the addresses for its own, and could not tell if they had been unmapped. */
static __rte_always_inline bool driver_can_fill(const struct soft_keys *keys,
						struct soft_buffers list, uint32_t length)
{
	while (list.segments > 0) {
		struct soft_buffer buffer;

		if (soft_take_buffer(keys, &list, true, true, &buffer) != HW_SYNDROME_NONE ||
		    buffer.mkey == NULL || !buffer.mkey->driver_may_fill)
			return false;
		if (buffer.length >= length)
			return true;
		length -= buffer.length;
	}
	return false;
}

/* Before the entry is claimed. The two halves of a wide one may lie in different pages. */
static __rte_always_inline bool prepare_entry(struct soft_cq *cq, const void *payload,
					      uint32_t length)
{
	uint64_t index = cq->produced & ((1U << cq->log_size) - 1);

	return soft_cq_has_room(cq) &&
	       (length <= HW_CQE_INLINE_BYTES ||
		soft_memory_write(&cq->memory, index << cq->log_stride, payload, length));
}

/* Returns the format bits. */
static __rte_always_inline uint8_t put_payload(struct hw_cqe *entry, const void *payload,
					       uint32_t length)
{
	entry->length = rte_cpu_to_be_32(length);
	if (length > HW_CQE_INLINE_BYTES)
		return HW_CQE_INLINE_64;
	soft_copy(entry, payload, length);
	return HW_CQE_INLINE_32;
}

bool soft_rq_complete_inline(struct soft_queue *queue, const void *payload, uint32_t length,
			     const void *immediate, bool solicited)
{
	struct soft_cq *cq = queue->rq.cq;

	if (!driver_can_fill(&queue->queues->keys, soft_rq_buffers(queue), length) ||
	    !prepare_entry(cq, payload, length))
		return false;
	struct hw_cqe *entry = soft_rq_claim_cqe(queue, &cq);

	if (unlikely(entry == NULL))
		return true;
	if (immediate != NULL)
		memcpy(&entry->immediate, immediate, sizeof(entry->immediate));
	soft_cq_publish_as(cq, entry, immediate != NULL ? HW_CQE_RECEIVE_IMM : HW_CQE_RECEIVE,
			   solicited, put_payload(entry, payload, length));
	queue->share->counters.rx_inline++;
	return true;
}

bool soft_sq_report_inline(struct soft_queue *queue, uint8_t opcode,
			   const struct soft_buffers *buffers, const void *payload, uint32_t length)
{
	struct soft_cq *cq = queue->sq.cq;

	if (!driver_can_fill(&queue->queues->keys, *buffers, length) ||
	    !prepare_entry(cq, payload, length))
		return false;
	struct hw_cqe *entry = soft_queue_claim_cqe(queue, cq, opcode, queue->sq.completed);

	if (likely(entry != NULL))
		soft_cq_publish_as(cq, entry, HW_CQE_REQUEST, false,
				   put_payload(entry, payload, length));
	queue->share->counters.rx_inline++;
	return true;
}
