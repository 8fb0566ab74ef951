/* SPDX-License-Identifier: BSD-3-Clause */
/* Inline receive: copying a payload from its CQE to the buffers that its WQE lists. */
#include "cqe.h"
#include "wqe.h"

/* Data segments in a ring, round whose end they may wrap. */
struct buffer_list {
	const struct hw_data_segment *ring;
	uint32_t mask;
	uint32_t first;
	uint32_t count;
};

static bool scatter(struct buffer_list list, const struct hw_cqe *cqe, uint32_t length)
{
	bool is_wide = (cqe->opcode_owner & HW_CQE_INLINE_64) != 0;
	const uint8_t *payload = (const uint8_t *)(cqe - is_wide);

	if (length > (is_wide ? HW_CQE_WIDE_INLINE_BYTES : HW_CQE_INLINE_BYTES))
		return false;
	for (uint32_t i = 0; i < list.count && length > 0; i++) {
		const struct hw_data_segment *buffer = &list.ring[(list.first + i) & list.mask];
		uint32_t room = be32toh(buffer->length);

		if (buffer->lkey == RTE_BE32(HW_LKEY_END_OF_LIST))
			break;
		uint32_t part = room != 0 ? RTE_MIN(room, length) : length;

		copy_inline((uint8_t *)(uintptr_t)be64toh(buffer->address), payload, part);
		payload += part;
		length -= part;
	}
	return length == 0;
}

/* The buffers are the last segments of the WQE. */
static bool deliver_reply(const struct hca_qp *qp, const struct hw_cqe *cqe)
{
	const struct send_queue *sq = &qp->sq;
	uint32_t block = be16toh(cqe->wqe_counter) & sq->block_mask;
	const struct hw_control_segment *control = (const void *)block_at(sq, block);
	uint8_t opcode = sq->slots[block].opcode;

	/* The segments of any other request are sources, or no addresses at all. */
	if (opcode >= RTE_DIM(operations) || (operations[opcode].traits & FETCHES) == 0 ||
	    (uint16_t)(be32toh(control->index_opcode) >> 8) != be16toh(cqe->wqe_counter))
		return false;
	uint32_t headers = 2 + ((operations[opcode].traits & HAS_OPERANDS) != 0);

	if (class_is_dc(&qp->public.attr))
		headers += sizeof(struct hw_address_vector) / HW_SEGMENT_BYTES;
	struct buffer_list list = { (const struct hw_data_segment *)sq->ring,
				    (sq->block_mask + 1) * HW_SEGMENTS_PER_BLOCK - 1,
				    block * HW_SEGMENTS_PER_BLOCK + headers,
				    (be32toh(control->qpn_segments) & HW_SEGMENT_COUNT_MASK) -
					    headers };

	return scatter(list, cqe, sq->slots[block].length);
}

bool hca_deliver_inline(const struct hca_qp *qp, const struct hw_cqe *cqe)
{
	const struct hca_srq *srq = hca_srq_of(qp->public.attr.srq);
	struct buffer_list list = { .mask = UINT32_MAX };

	if (is_request(cqe))
		return deliver_reply(qp, cqe);
	if (srq != NULL) {
		list.ring = RTE_PTR_ADD(srq->ring.address,
					(size_t)(be16toh(cqe->wqe_counter) & srq->mask)
						<< srq->log_stride);
		list.first = 1; /* after the link */
		list.count = srq->public.attr.sges;
	} else {
		list.ring = oldest_receive(&qp->rq);
		list.count = qp->rq.sges;
	}
	return scatter(list, cqe, be32toh(cqe->length));
}
