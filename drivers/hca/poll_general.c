/* SPDX-License-Identifier: BSD-3-Clause */
/* Decoding any entry of any QP. */
#include "cqe_checks.h"

#define GRH_KIND_MASK (HW_CQE_GRH_IPV4 | HW_CQE_GRH_IPV6)

static void note_error(const struct hw_cqe *cqe, struct sluice_completion *out)
{
	static const uint8_t statuses[UINT8_MAX + 1] = {
		[HW_SYNDROME_LOCAL_LENGTH] = SLUICE_LOCAL_LENGTH_ERROR,
		[HW_SYNDROME_LOCAL_QP_OPERATION] = SLUICE_LOCAL_OPERATION_ERROR,
		[HW_SYNDROME_LOCAL_PROTECTION] = SLUICE_LOCAL_PROTECTION_ERROR,
		[HW_SYNDROME_FLUSHED] = SLUICE_FLUSHED,
		[HW_SYNDROME_BIND] = SLUICE_KEY_OPERATION_ERROR,
		[HW_SYNDROME_BAD_RESPONSE] = SLUICE_BAD_RESPONSE,
		[HW_SYNDROME_LOCAL_ACCESS] = SLUICE_LOCAL_ACCESS_ERROR,
		[HW_SYNDROME_REMOTE_INVALID_REQUEST] = SLUICE_REMOTE_INVALID_REQUEST,
		[HW_SYNDROME_REMOTE_ACCESS] = SLUICE_REMOTE_ACCESS_ERROR,
		[HW_SYNDROME_REMOTE_OPERATION] = SLUICE_REMOTE_OPERATION_ERROR,
		[HW_SYNDROME_RETRY_EXCEEDED] = SLUICE_RETRY_EXCEEDED,
		[HW_SYNDROME_RNR_RETRY_EXCEEDED] = SLUICE_RNR_RETRY_EXCEEDED,
		[HW_SYNDROME_ABORTED] = SLUICE_REMOTE_ABORTED,
	};
	uint8_t status = statuses[cqe->error.syndrome];

	out->status = status != SLUICE_SUCCESS ? status : SLUICE_GENERAL_ERROR;
	out->vendor_error = cqe->error.vendor_syndrome;
	out->length = 0;
}

/* All that an entry says of a receive. The QP may be NULL. */
static void note_receive(const struct sluice_qp *qp, const struct hw_cqe *cqe,
			 struct sluice_completion *out)
{
	uint32_t source = be32toh(cqe->flags_source_qpn);

	note_message(cqe, out);
	if (opcode_of(cqe) == HW_CQE_RECEIVE_INVALIDATE) {
		out->invalidated_key = be32toh(cqe->immediate);
		out->flags = SLUICE_COMPLETION_INVALIDATED;
	}
	if (qp != NULL && qp->attr.transport == SLUICE_TRANSPORT_UD) {
		out->source_qpn = source & HCA_NUMBER_MASK;
		out->flags |=
			SLUICE_COMPLETION_GRH |
			((source & GRH_KIND_MASK) == HW_CQE_GRH_IPV4 ? SLUICE_COMPLETION_IPV4 : 0);
	}
}

/* On a CQ that ignores overrun, an entry may come after its request was retired, or after a gap. */
static bool take_send(struct hca_qp *qp, const struct hw_cqe *cqe, struct sluice_completion *out)
{
	struct send_queue *sq = &qp->sq;
	uint16_t block = be16toh(cqe->wqe_counter);

	/* It has failed, so its second half is flushed, and reports for it. */
	if (unlikely(sq->slots[block & sq->block_mask].opcode == HCA_FIRST_HALF)) {
		if (opcode_of(cqe) == HW_CQE_REQUEST_ERROR) {
			note_error(cqe, out);
			sq->held_status = out->status;
			sq->held_vendor_error = out->vendor_error;
		}
		return false;
	}
	if (hca_ignores_overrun(qp->public.attr.send_cq)) {
		if ((uint16_t)(block - sq->retired_block) > sq->block_mask)
			return false;
		uint16_t count = sq->slots[block & sq->block_mask].posted;

		if (!hca_gate_awaits(&sq->gate, count))
			return false;
		sq->retired_block = sq->ends[count & sq->block_mask];
	}
	finish_send(qp, cqe, out);
	if (unlikely(sq->held_status != SLUICE_SUCCESS)) {
		out->status = sq->held_status;
		out->vendor_error = sq->held_vendor_error;
		out->length = 0;
		sq->held_status = SLUICE_SUCCESS;
	}
	return true;
}

static void take_shared_receive(struct hca_srq *srq, struct sluice_qp *qp, const struct hw_cqe *cqe,
				struct sluice_completion *out)
{
	*out = (struct sluice_completion){ .id = finish_shared_receive(srq, cqe),
					   .qp = qp,
					   .opcode = SLUICE_OP_RECV };
}

static bool take_receive(struct hca_qp *qp, const struct hw_cqe *cqe, struct sluice_completion *out)
{
	uint16_t index = be16toh(cqe->wqe_counter);

	if (qp->public.attr.srq != NULL) {
		take_shared_receive(hca_srq_of(qp->public.attr.srq), &qp->public, cqe, out);
		return true;
	}
	if (hca_ignores_overrun(qp->public.attr.recv_cq)) {
		if (!hca_gate_awaits(&qp->rq.gate, index + 1))
			return false;
		hca_gate_complete(&qp->rq.gate, index);
	}
	finish_receive(qp, out);
	return true;
}

/* On a CQ that ignores overrun, take_send() and take_receive() see to the order. */
static bool is_awaited(const struct hca_cq *cq, const struct hca_qp *qp, const struct hw_cqe *cqe)
{
	const struct sluice_qp_attr *attr = &qp->public.attr;

	if ((is_request(cqe) ? attr->send_cq : attr->recv_cq) != &cq->public)
		return false;
	if (is_request(cqe))
		return attr->send_depth != 0 && awaits_send(qp, cqe);
	if (attr->srq != NULL)
		return awaits_shared_receive(hca_srq_of(attr->srq), cqe);
	return receives_outstanding(qp) != 0;
}

/* False if the buffers are too short, or the entry can have no payload for them. */
static bool deliver(const struct hca_cq *cq, const struct hca_qp *qp, const struct hw_cqe *cqe)
{
	return qp->public.attr.inline_receive_bytes != 0 &&
	       ((cqe->opcode_owner & HW_CQE_INLINE_64) == 0 || has_wide_payload(cq, cqe)) &&
	       hca_deliver_inline(qp, cqe);
}

/* False for an entry that is to be passed over. */
static bool take(struct hca_cq *cq, const struct hw_cqe *cqe, struct sluice_completion *out)
{
	struct hca_qp *qp = hca_table_find(cq->qps, be32toh(cqe->opcode_qpn));
	struct hca_srq *srq = xrc_srq_of(cq, cqe);

	/* Scrubbing sees to it that only a faulty device, or an overrun, leaves such a one. */
	if (unlikely(srq != NULL ? !awaits_shared_receive(srq, cqe)
				 : qp == NULL || !is_awaited(cq, qp, cqe))) {
		*out = (struct sluice_completion){ .status = SLUICE_GENERAL_ERROR };
		return !hca_ignores_overrun(&cq->public);
	}
	bool overflows = unlikely((cqe->opcode_owner & HW_CQE_INLINE_MASK) != 0) &&
			 (srq != NULL || !deliver(cq, qp, cqe));

	if (srq != NULL) {
		bool is_target = qp != NULL && qp->public.attr.xrcd == srq->public.attr.xrcd;

		take_shared_receive(srq, is_target ? &qp->public : NULL, cqe, out);
	} else if (!(is_request(cqe) ? take_send(qp, cqe, out) : take_receive(qp, cqe, out))) {
		return false;
	}
	if (unlikely(overflows)) {
		out->status = SLUICE_LOCAL_LENGTH_ERROR;
		out->length = 0;
		return true;
	}
	if (unlikely(opcode_of(cqe) > HW_CQE_RECEIVE_INVALIDATE && out->status == SLUICE_SUCCESS))
		note_error(cqe, out);
	else if (!is_request(cqe))
		note_receive(out->qp, cqe, out);
	return true;
}

int hca_lockless_poll_rest(struct hca_cq *cq, struct sluice_completion *next, unsigned int count,
			   unsigned int capacity)
{
	uint32_t spare = hca_cq_entries(cq);

	cq->consumed += count;
	/* At most a ring's worth is passed over, so that no device can keep us here. */
	do {
		if (take(cq, cq->next.entry, next)) {
			next++;
			count++;
		} else {
			spare--;
		}
		step(cq, &cq->next);
		cq->consumed++;
	} while (count < capacity && spare > 0 && is_written(cq->next));
	give_back(cq);
	return (int)count;
}

int hca_lockless_advance(struct hca_cq *cq)
{
	struct sluice_completion completion;

	for (uint32_t spare = hca_cq_entries(cq); spare > 0 && is_written(cq->next); spare--) {
		if (take(cq, cq->next.entry, &completion)) {
			make_current(cq, &completion);
			return 1;
		}
		step(cq, &cq->next);
		cq->consumed++;
	}
	/* No end follows a start that finds nothing. */
	if (cq->current == NULL)
		give_back(cq);
	return 0;
}

static struct sluice_completion current_receive(const struct sluice_cq *cq)
{
	const struct hw_cqe *cqe = hca_cq_of(cq)->current;
	struct sluice_completion completion = { 0 };

	if (cqe != NULL && !is_request(cqe))
		note_receive(cq->current_qp, cqe, &completion);
	return completion;
}

uint32_t hca_cq_read_imm(const struct sluice_cq *cq)
{
	return current_receive(cq).imm;
}

uint32_t hca_cq_read_flags(const struct sluice_cq *cq)
{
	return current_receive(cq).flags;
}

uint32_t hca_cq_read_source_qpn(const struct sluice_cq *cq)
{
	return current_receive(cq).source_qpn;
}

uint64_t hca_cq_read_timestamp(const struct sluice_cq *cq)
{
	const struct hw_cqe *cqe = hca_cq_of(cq)->current;

	return cqe != NULL ? be64toh(cqe->timestamp) & cq->device->attr.timestamp_mask : 0;
}
