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

static uint8_t header_types(const struct frame *frame)
{
	const struct rte_tcp_hdr *tcp = frame_transport(frame);

	if (frame->ip_version == 0)
		return 0;
	uint8_t types = (frame->ip_version == 4 ? HW_CQE_IPV4 : HW_CQE_IPV6) |
			(frame->is_fragment ? HW_CQE_FRAGMENT : 0);

	if (frame->payload == 0)
		return types;
	if (frame->protocol == IPPROTO_UDP)
		return types | HW_CQE_UDP;
	if (!(tcp->tcp_flags & RTE_TCP_ACK_FLAG))
		return types | HW_CQE_TCP;
	return types |
	       (frame->end > frame->payload ? HW_CQE_TCP_ACK_AND_DATA : HW_CQE_TCP_BARE_ACK);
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
	entry->rss_hash = rte_cpu_to_be_32(verdict->hash);
	entry->rss_hash_type = verdict->hash_type;
	entry->checksum_flags = frame_verify(frame, RTE_ETHER_HDR_LEN + cut, &sum);
	entry->checksum = sum;
	entry->header_types = header_types(frame) | (cut != 0 ? HW_CQE_VLAN_STRIPPED : 0);
	entry->vlan = cut != 0 ? rte_cpu_to_be_16(frame->tag) : 0;
	entry->length = rte_cpu_to_be_32(frame->length - cut);
	/* In an RQ's CQE the flow tag stands where the queue's number would. */
	entry->opcode_qpn = rte_cpu_to_be_32(verdict->flow_tag);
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
