/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/inline_receive.h"

#include "device/receive_queue.h"

bool soft_inline_size(uint32_t code, bool is_requester, const struct soft_cq *cq, uint8_t *bytes)
{
	*bytes = 0;
	if (code == (is_requester ? HW_INLINE_REPLY_32 : HW_INLINE_RECEIVE_32))
		*bytes = HW_CQE_INLINE_BYTES;
	else if (code == (is_requester ? HW_INLINE_REPLY_64 : HW_INLINE_RECEIVE_64))
		*bytes = HW_CQE_WIDE_INLINE_BYTES;
	return code == 0 || (*bytes != 0 && *bytes < 1U << cq->log_stride);
}

/* The driver takes the addresses for its own, and could not tell if they had been unmapped. */
static __rte_always_inline bool driver_can_fill(const struct soft_hca *hca,
						struct soft_buffers list, uint32_t length)
{
	while (list.segments > 0) {
		struct soft_buffer buffer;

		if (soft_take_buffer(hca, &list, true, true, &buffer) != HW_SYNDROME_NONE ||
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

bool soft_inline_send(struct soft_qp *qp, const struct roce_packet *packet)
{
	struct soft_cq *cq = qp->rq.cq;

	if ((packet->traits & (ROCE_STARTS | ROCE_HAS_IETH)) != ROCE_STARTS ||
	    !driver_can_fill(qp->hca, soft_rq_buffers(qp), packet->length) ||
	    !prepare_entry(cq, packet->payload, packet->length))
		return false;
	struct hw_cqe *entry = soft_rq_claim_cqe(qp, &cq);
	bool has_immediate = packet->traits & ROCE_HAS_IMM;

	if (unlikely(entry == NULL))
		return true;
	if (has_immediate)
		entry->immediate = roce_immediate(packet);
	soft_cq_publish_as(cq, entry, has_immediate ? HW_CQE_RECEIVE_IMM : HW_CQE_RECEIVE,
			   packet->solicited, put_payload(entry, packet->payload, packet->length));
	soft_qp_counters(qp)->rx_inline++;
	return true;
}

bool soft_inline_reply(struct soft_qp *qp, const struct soft_work *work,
		       const struct roce_packet *packet)
{
	uint16_t kind = work->traits & packet->traits & (ROCE_IS_READ | ROCE_IS_ATOMIC);
	const void *payload = packet->payload;
	uint64_t old;

	if (kind == 0 || !(packet->traits & ROCE_ENDS) || !(work->flags & HW_WQE_SIGNALED) ||
	    packet->length != (kind == ROCE_IS_READ ? work->length : 0) ||
	    !driver_can_fill(qp->hca, work->buffers, work->length))
		return false;
	if (kind == ROCE_IS_ATOMIC) {
		old = soft_atomic_result(qp, packet);
		payload = &old;
	}
	if (!prepare_entry(qp->sq.cq, payload, work->length))
		return false;
	struct hw_cqe *entry = soft_qp_claim_cqe(qp, qp->sq.cq, work->opcode, qp->sq.completed);

	if (likely(entry != NULL))
		soft_cq_publish_as(qp->sq.cq, entry, HW_CQE_REQUEST, false,
				   put_payload(entry, payload, work->length));
	soft_qp_counters(qp)->rx_inline++;
	return true;
}
