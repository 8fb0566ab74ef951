/* SPDX-License-Identifier: BSD-3-Clause */
/* Putting a frame into an RQ. */
#include "ethernet/queues.h"

void ethernet_rq_flush(struct ethernet_rq *rq)
{
	struct work_queue *work = &rq->work;

	/* Bounded, since a driver may post again for each completion. */
	for (uint32_t i = 0; work->flushes && i < work->size && work_queue_has_work(work); i++)
		work_queue_complete_in_error(work, 0, 1, HW_SYNDROME_FLUSHED);
}

/* `cut` bytes after the addresses are left out. */
static enum hw_cqe_syndrome scatter(const struct work_queue *work, const struct frame *frame,
				    uint32_t cut)
{
	const struct soft_hca *hca = work->cq->share->hca;
	struct soft_buffers buffers = { .ring = &work->ring,
					.pd = work->pd,
					.position = (uint32_t)work->completed << work->log_stride,
					.segments = (1U << work->log_stride) / HW_SEGMENT_BYTES };

	if (likely(cut == 0)) {
		struct soft_buffers rest = buffers;
		struct soft_buffer first;

		if (likely(soft_take_buffer(hca, &rest, true, true, &first) == HW_SYNDROME_NONE &&
			   first.mkey != NULL && first.length >= frame->length))
			return soft_mkey_write(first.mkey, first.address, frame->bytes,
					       frame->length)
				       ? HW_SYNDROME_NONE
				       : HW_SYNDROME_LOCAL_PROTECTION;
		return soft_buffers_scatter(hca, &buffers, 0, frame->bytes, frame->length);
	}
	enum hw_cqe_syndrome syndrome =
		soft_buffers_scatter(hca, &buffers, 0, frame->bytes, FRAME_ADDRESS_BYTES);

	if (syndrome != HW_SYNDROME_NONE)
		return syndrome;
	return soft_buffers_scatter(hca, &buffers, FRAME_ADDRESS_BYTES,
				    frame->bytes + FRAME_ADDRESS_BYTES + cut,
				    frame->length - FRAME_ADDRESS_BYTES - cut);
}

static void complete(struct work_queue *work, const struct frame *frame, uint32_t cut,
		     const struct ethernet_verdict *verdict)
{
	struct hw_cqe *entry = work_queue_claim_cqe(work, 0);
	uint16_t sum;

	work->completed++;
	if (unlikely(entry == NULL))
		return;
	ethernet_describe_frame(entry, frame, cut, verdict);
	entry->checksum_flags = frame_verify(frame, RTE_ETHER_HDR_LEN + cut, &sum);
	entry->checksum = sum;
	soft_cq_publish(work->cq, entry, HW_CQE_RECEIVE, false);
}

void ethernet_rq_deliver(struct ethernet_rq *rq, const struct frame *frame,
			 const struct ethernet_verdict *verdict)
{
	struct work_queue *work = &rq->work;
	struct soft_counters *counters = &work->cq->share->counters;
	uint32_t cut =
		rq->strips_vlan && frame->tag_type == RTE_ETHER_TYPE_VLAN ? RTE_VLAN_HLEN : 0;

	if (unlikely(work->state != HW_WQ_READY)) {
		counters->drop_qp_state++;
		return;
	}
	if (unlikely(!work_queue_has_work(work))) {
		counters->out_of_buffer++;
		return;
	}
	enum hw_cqe_syndrome syndrome = scatter(work, frame, cut);

	if (likely(syndrome == HW_SYNDROME_NONE)) {
		complete(work, frame, cut, verdict);
		return;
	}
	work_queue_complete_in_error(work, 0, 1, syndrome);
	/* Whoever is on the wire must not be able to stop the queue with a long frame. */
	if (syndrome != HW_SYNDROME_LOCAL_LENGTH) {
		work->state = HW_WQ_ERROR;
		ethernet_rq_flush(rq);
	}
}
