/* SPDX-License-Identifier: BSD-3-Clause */
/* Building one request packet of a WQE, with the requester's next PSN. The link must have room. */
#ifndef SLUICE_ROCE_REQUEST_H
#define SLUICE_ROCE_REQUEST_H

#include "device/send_queue.h"

/* The packet that asks for data. A READ that is asked for again starts where its data stopped. */
enum hw_cqe_syndrome roce_send_data_request(struct soft_qp *qp, const struct soft_work *work,
					    uint32_t offset);
/* False if the source address is not in the table. */
bool roce_path_from_vector(struct roce_path *path, const struct soft_hca *hca,
			   const struct hw_address_vector *vector);
/* The XRCETH, DCETH or DETH. */
void roce_write_prefix(const struct soft_qp *qp, const struct soft_work *work, uint8_t *headers);

/* For a large payload, which is copied while its ICRC is computed. */
bool roce_frame_send_long_piece(struct link *link, const struct roce_path *path,
				const struct roce_frame *frame, struct soft_piece source);

/* As roce_frame_send(), from bytes that may be a region's. False, and nothing is sent, if they have
 * gone. */
static __rte_always_inline bool roce_frame_send_piece(struct link *link,
						      const struct roce_path *path,
						      const struct roce_frame *frame,
						      struct soft_piece source)
{
	if (source.bytes != NULL && source.region != NULL) {
		if (frame->length >= ROCE_SEAL_WHILE_COPYING)
			return roce_frame_send_long_piece(link, path, frame, source);
		if (unlikely(!soft_piece_read(source, frame->payload, frame->length)))
			return false;
		source.bytes = NULL;
	}
	roce_frame_send(link, path, frame, source.bytes);
	return true;
}

static inline uint8_t roce_operation_at(const struct soft_work *work, bool first, bool last)
{
	bool is_write = work->traits & ROCE_IS_WRITE;

	if (last && first)
		return work->operation;
	if (last)
		return work->traits & ROCE_HAS_IETH
			       ? ROCE_SEND_LAST_INVALIDATE
			       : work->operation - (ROCE_SEND_ONLY - ROCE_SEND_LAST);
	if (first)
		return is_write ? ROCE_WRITE_FIRST : ROCE_SEND_FIRST;
	return is_write ? ROCE_WRITE_MIDDLE : ROCE_SEND_MIDDLE;
}

/* The packet of a SEND or a WRITE that starts at this offset. */
static __rte_always_inline enum hw_cqe_syndrome roce_send_payload(struct soft_qp *qp,
								  const struct roce_path *path,
								  const struct soft_work *work,
								  uint32_t offset)
{
	struct link *link = &qp->queue.share->link;
	uint32_t length = RTE_MIN(work->length - offset, 1U << qp->mtu_shift);
	bool last = offset + length == work->length;
	uint32_t psn = qp->requester.next_psn & ROCE_NUMBER_MASK;
	bool solicited = last && (work->flags & HW_WQE_SOLICITED) &&
			 (work->traits & (ROCE_IS_SEND | ROCE_HAS_IMM));

	if ((last || !(psn & qp->requester.ack_mask)) && soft_qp_is_reliable(qp))
		psn |= ROCE_BTH_ACK_REQUEST;
	struct roce_frame frame = roce_frame_begin(
		link, path, qp->transport | roce_operation_at(work, offset == 0, last),
		solicited ? ROCE_BTH_SOLICITED : 0, psn, length);

	if (unlikely(qp->transport != ROCE_RC))
		roce_write_prefix(qp, work, frame.headers);
	if (offset == 0 && (work->traits & ROCE_HAS_RETH))
		*(struct roce_reth *)frame.headers =
			(struct roce_reth){ work->remote_address, work->rkey,
					    rte_cpu_to_be_32(work->length) };
	if (last && (work->traits & (ROCE_HAS_IMM | ROCE_HAS_IETH)))
		memcpy(frame.payload - ROCE_IMM_BYTES, &work->immediate, ROCE_IMM_BYTES);
	if (unlikely(work->whole.bytes == NULL)) {
		enum hw_cqe_syndrome syndrome =
			soft_buffers_gather(qp->hca, &work->buffers, offset, frame.payload, length);

		if (syndrome != HW_SYNDROME_NONE)
			return syndrome;
	}
	struct soft_piece source = { 0 };

	if (likely(work->whole.bytes != NULL))
		source = (struct soft_piece){ work->whole.bytes + offset, work->whole.region };
	return roce_frame_send_piece(link, path, &frame, source) ? HW_SYNDROME_NONE
								 : HW_SYNDROME_LOCAL_PROTECTION;
}

#endif
