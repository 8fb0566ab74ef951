/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Polling, in bursts and one completion at a time. The CQEs mean what they do to mlx5_parse_cqe()
 * in rdma-core's cq.c. This file reads from the most general code to the fastest, and each of the
 * three hands the rest of a burst to the one before it at the first entry that it does not know:
 *
 *   poll_general()  any entry of any QP           126 instructions for a WRITE in a burst of 32
 *   poll_mixed()    successes of connected QPs     41, or 63 if each is of another QP
 *   poll_run()      like entries of the last QP    36; for a receive 35, against 49 when mixed
 *
 * An entry that completes no outstanding request comes from a faulty device. It must neither be
 * reported with an old id nor be copied to an old buffer.
 */
#include "hca_cqe.h"
#include "hca_datapath.h"
#include "hca_wqe.h"

/* Of a CQE's opcode_qpn as it lies in memory. No QP is cached under the other bits. */
#define QPN_BITS RTE_BE32(HCA_NUMBER_MASK)
#define NO_QPN (~QPN_BITS)
#define GRH_KIND_MASK (HW_CQE_GRH_IPV4 | HW_CQE_GRH_IPV6)
/* A device that runs inside poll gets the CPU when the CQ is empty, and at least this often. */
#define POLLS_PER_PROGRESS 8
#define WORD_BYTES 8u
/* Of a CQE's last byte. The second leaves out what tells the first four opcodes apart. */
#define KIND_BITS (UINT8_MAX << HW_CQE_OPCODE_SHIFT | HW_CQE_INLINE_MASK)
#define UNUSUAL_BITS (KIND_BITS & ~(HW_CQE_RECEIVE_IMM << HW_CQE_OPCODE_SHIFT))
#define SENT (HW_CQE_REQUEST << HW_CQE_OPCODE_SHIFT)
#define RECEIVED (HW_CQE_RECEIVE << HW_CQE_OPCODE_SHIFT)
#define RECEIVED_INLINE (RECEIVED | HW_CQE_INLINE_32)

static __rte_always_inline bool is_request(const struct hw_cqe *cqe)
{
	return opcode_of(cqe) == HW_CQE_REQUEST || opcode_of(cqe) == HW_CQE_REQUEST_ERROR;
}

static __rte_always_inline const struct send_slot *slot_of(const struct hca_qp *qp,
							   const struct hw_cqe *cqe)
{
	return &qp->sq.slots[be16toh(cqe->wqe_counter) & qp->sq.block_mask];
}

/* Only the poller changes `completed`. The slot of an earlier request has a count before it. */
static __rte_always_inline bool awaits_send(const struct hca_qp *qp, const struct hw_cqe *cqe)
{
	return (int16_t)(qp->sq.wq.completed - slot_of(qp, cqe)->posted) < 0;
}

/* Frees the request and the unsignaled ones before it. False if it was not awaited. */
static __rte_always_inline bool finish_send(struct hca_qp *qp, const struct hw_cqe *cqe,
					    struct sluice_completion *out)
{
	const struct send_slot *slot = slot_of(qp, cqe);
	uint16_t posted = slot->posted;

	if (unlikely(!awaits_send(qp, cqe)))
		return false;
	/* Field by field, since one assignment would first load them all, and spill registers. */
	*out = (struct sluice_completion){ .qp = &qp->public };
	out->id = slot->id;
	out->length = slot->length;
	out->opcode = slot->opcode;
	hca_wq_complete(&qp->sq.wq, posted);
	return true;
}

static __rte_always_inline uint16_t receives_outstanding(const struct hca_qp *qp)
{
	return __atomic_load_n(&qp->rq.wq.posted, __ATOMIC_RELAXED) - qp->rq.wq.completed;
}

static __rte_always_inline const struct hw_data_segment *oldest_receive(const struct hca_rq *rq)
{
	return RTE_PTR_ADD(rq->ring, (size_t)(rq->wq.completed & rq->mask) << rq->log_stride);
}

static __rte_always_inline void finish_receive(struct hca_qp *qp, struct sluice_completion *out)
{
	uint16_t completed = qp->rq.wq.completed;

	*out = (struct sluice_completion){ .id = qp->rq.ids[completed & qp->rq.mask],
					   .qp = &qp->public,
					   .opcode = SLUICE_OP_RECV };
	hca_wq_complete(&qp->rq.wq, completed + 1);
}

static __rte_always_inline bool awaits_shared_receive(const struct hca_srq *srq,
						      const struct hw_cqe *cqe)
{
	return __atomic_load_n(&srq->busy[be16toh(cqe->wqe_counter) & srq->mask],
			       __ATOMIC_RELAXED) == SRQ_WQE_POSTED;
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

static __rte_always_inline const struct hca_table *xrc_srqs(const struct hca_cq *cq)
{
	return __atomic_load_n(&cq->xrc_srqs, __ATOMIC_RELAXED);
}

/* The XRC SRQ whose receive this entry completes, or NULL. */
static __rte_always_inline struct hca_srq *xrc_srq_of(const struct hca_cq *cq,
						      const struct hw_cqe *cqe)
{
	if (likely(xrc_srqs(cq) == NULL) || is_request(cqe))
		return NULL;
	struct hca_srq *srq = hca_table_find(xrc_srqs(cq), be32toh(cqe->user_index));

	return srq != NULL && srq->public.attr.cq == &cq->public ? srq : NULL;
}

static __rte_always_inline void note_message(const struct hw_cqe *cqe,
					     struct sluice_completion *out)
{
	out->length = be32toh(cqe->length);
	if (opcode_of(cqe) == HW_CQE_RECEIVE_IMM || opcode_of(cqe) == HW_CQE_RECEIVE_WRITE_IMM) {
		out->imm = be32toh(cqe->immediate);
		out->flags = SLUICE_COMPLETION_IMM;
		if (opcode_of(cqe) == HW_CQE_RECEIVE_WRITE_IMM)
			out->opcode = SLUICE_OP_RECV_WRITE_IMM;
	}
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

/* Consumes the next entry, which has been decoded, for extended polling. */
static __rte_always_inline void make_current(struct hca_cq *cq,
					     const struct sluice_completion *completion)
{
	cq->current = cq->next.entry;
	cursor_advance(cq, &cq->next);
	cq->consumed++;
	cq->public.head.id = completion->id;
	cq->public.head.status = completion->status;
	cq->public.head.opcode = completion->opcode;
	cq->public.current_qp = completion->qp;
	cq->public.current_length = completion->length;
}

static __rte_always_inline bool has_wide_payload(const struct hca_cq *cq, const struct hw_cqe *cqe)
{
	return (cqe->opcode_owner & HW_CQE_INLINE_64) != 0 && cq->stride > sizeof(*cqe);
}

/*
 * Inline receive: copies a payload from its CQE to the buffers that its WQE lists, before the WQE
 * is freed. See mlx5_copy_to_recv_wqe() and mlx5_copy_to_send_wqe() in rdma-core's qp.c. False if
 * the buffers are too short, or the entry can have no payload for them.
 */
static __rte_noinline bool deliver(const struct hca_cq *cq, const struct hca_qp *qp,
				   const struct hw_cqe *cqe)
{
	const struct hca_srq *srq = hca_srq_of(qp->public.attr.srq);
	const struct hca_sq *sq = &qp->sq;
	bool is_wide = (cqe->opcode_owner & HW_CQE_INLINE_64) != 0;
	uint16_t counter = be16toh(cqe->wqe_counter);
	uint32_t length = be32toh(cqe->length);
	/* The buffers are `count` segments of a ring, round whose end they may wrap. */
	const struct hw_data_segment *ring;
	uint32_t mask = UINT32_MAX, first = 0, count;

	if (qp->public.attr.inline_receive_bytes == 0 || is_wide != has_wide_payload(cq, cqe))
		return false;
	if (is_request(cqe)) {
		const struct hw_control_segment *control = (const void *)block_at(sq, counter);
		uint8_t opcode = slot_of(qp, cqe)->opcode;

		/* The segments of any other request are sources, or no addresses at all. */
		if (opcode >= RTE_DIM(operations) || (operations[opcode].traits & FETCHES) == 0 ||
		    (uint16_t)(be32toh(control->index_opcode) >> 8) != counter)
			return false;
		uint32_t headers = 2 + ((operations[opcode].traits & HAS_OPERANDS) != 0);

		if (class_is_dc(&qp->public.attr))
			headers += sizeof(struct hw_address_vector) / HW_SEGMENT_BYTES;
		ring = (const struct hw_data_segment *)sq->ring;
		mask = (sq->block_mask + 1) * HW_SEGMENTS_PER_BLOCK - 1;
		first = counter * HW_SEGMENTS_PER_BLOCK + headers;
		count = (be32toh(control->qpn_segments) & HW_SEGMENT_COUNT_MASK) - headers;
		length = slot_of(qp, cqe)->length;
	} else if (srq != NULL) {
		ring = RTE_PTR_ADD(srq->memory.ring.address, (size_t)(counter & srq->mask)
								     << srq->log_stride);
		first = 1; /* after the link */
		count = srq->public.attr.sges;
	} else {
		ring = oldest_receive(&qp->rq);
		count = qp->rq.sges;
	}
	const uint8_t *payload = (const uint8_t *)(cqe - is_wide);

	if (length > (is_wide ? HW_CQE_WIDE_INLINE_BYTES : HW_CQE_INLINE_BYTES))
		return false;
	for (uint32_t i = 0; i < count && length > 0; i++) {
		const struct hw_data_segment *buffer = &ring[(first + i) & mask];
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

/* On a CQ that ignores overrun, an entry may come after its request was retired, or after a gap. */
static bool take_send(struct hca_qp *qp, const struct hw_cqe *cqe, struct sluice_completion *out)
{
	struct hca_sq *sq = &qp->sq;
	uint16_t block = be16toh(cqe->wqe_counter);
	const struct send_slot *slot = slot_of(qp, cqe);

	/* It has failed, so its second half is flushed, and reports for it. */
	if (unlikely(slot->opcode == HCA_FIRST_HALF)) {
		if (opcode_of(cqe) == HW_CQE_REQUEST_ERROR) {
			note_error(cqe, out);
			sq->held_status = out->status;
			sq->held_vendor_error = out->vendor_error;
		}
		return false;
	}
	if (hca_ignores_overrun(qp->public.attr.send_cq)) {
		if ((uint16_t)(block - sq->retired_block) > sq->block_mask ||
		    !hca_wq_awaits(&sq->wq, slot->posted))
			return false;
		sq->retired_block = sq->ends[slot->posted & sq->block_mask];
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

/* On a CQ that ignores overrun, the order is checked later. */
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

/* False for an entry that is to be passed over. */
static bool take_general(struct hca_cq *cq, const struct hw_cqe *cqe, struct sluice_completion *out)
{
	struct hca_qp *qp = hca_table_find(cq->qps, be32toh(cqe->opcode_qpn));
	struct hca_srq *srq = xrc_srq_of(cq, cqe);

	/* hca_cq_clean() sees to it that only a faulty device, or an overrun, leaves such a one. */
	if (unlikely(srq != NULL ? !awaits_shared_receive(srq, cqe)
				 : qp == NULL || !is_awaited(cq, qp, cqe))) {
		*out = (struct sluice_completion){ .status = SLUICE_GENERAL_ERROR };
		return !hca_ignores_overrun(&cq->public);
	}
	bool overflows = unlikely((cqe->opcode_owner & HW_CQE_INLINE_MASK) != 0) &&
			 (srq != NULL || !deliver(cq, qp, cqe));

	if (is_request(cqe)) {
		if (!take_send(qp, cqe, out))
			return false;
	} else if (srq != NULL || qp->public.attr.srq != NULL) {
		bool has_qp = srq == NULL ||
			      (qp != NULL && qp->public.attr.xrcd == srq->public.attr.xrcd);

		srq = srq != NULL ? srq : hca_srq_of(qp->public.attr.srq);
		*out = (struct sluice_completion){ .id = finish_shared_receive(srq, cqe),
						   .qp = has_qp ? &qp->public : NULL,
						   .opcode = SLUICE_OP_RECV };
	} else {
		uint16_t index = be16toh(cqe->wqe_counter);

		if (hca_ignores_overrun(&cq->public)) {
			if (!hca_wq_awaits(&qp->rq.wq, index + 1))
				return false;
			hca_wq_complete(&qp->rq.wq, index);
		}
		finish_receive(qp, out);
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

/* Goes on with a burst that has taken `count` entries, and has room for the next. */
static __rte_noinline int poll_general(struct hca_cq *cq, struct sluice_completion *next,
				       unsigned int count, unsigned int capacity)
{
	uint32_t spare = hca_cq_entries(cq);

	cq->consumed += count;
	/* At most a ring's worth is passed over, so that no device can keep us here. */
	do {
		if (take_general(cq, cq->next.entry, next)) {
			next++;
			count++;
		} else {
			spare--;
		}
		cursor_advance(cq, &cq->next);
		cq->consumed++;
	} while (count < capacity && spare > 0 && is_written(cq->next));
	update_consumer_index(cq);
	return (int)count;
}

static __rte_noinline int advance_general(struct hca_cq *cq)
{
	struct sluice_completion completion;

	for (uint32_t spare = hca_cq_entries(cq); spare > 0 && is_written(cq->next); spare--) {
		if (take_general(cq, cq->next.entry, &completion)) {
			make_current(cq, &completion);
			return 1;
		}
		cursor_advance(cq, &cq->next);
		cq->consumed++;
	}
	/* No end follows a start that finds nothing. */
	if (cq->current == NULL)
		update_consumer_index(cq);
	return 0;
}

static __rte_always_inline bool is_of_last_qp(const struct hca_cq *cq, const struct hw_cqe *cqe)
{
	return (cqe->opcode_qpn & QPN_BITS) == cq->last_qpn;
}

/* Leaves the entry's QP in last_qp, if it is a plain one. */
static __rte_always_inline bool find_plain_qp(struct hca_cq *cq, const struct hw_cqe *cqe)
{
	if (likely(is_of_last_qp(cq, cqe)))
		return true;
	rte_be32_t qpn = cqe->opcode_qpn & QPN_BITS;
	struct hca_qp *qp = hca_table_find(cq->qps, be32toh(qpn));

	if (unlikely(qp == NULL ||
		     (unlikely(qp->plain_cqs[0] != &cq->public) &&
		      qp->plain_cqs[1] != &cq->public) ||
		     xrc_srqs(cq) != NULL))
		return false;
	cq->last_qp = qp;
	cq->last_qpn = qpn;
	return true;
}

/* The commonest inline receive: a word or two, for one buffer. */
static __rte_always_inline bool deliver_words(const struct hca_qp *qp, const struct hw_cqe *cqe)
{
	const struct hw_data_segment *buffer = oldest_receive(&qp->rq);
	uint32_t length = be32toh(cqe->length);
	uint32_t last_word = length - WORD_BYTES;

	if (last_word > WORD_BYTES || be32toh(buffer->length) < length)
		return false;
	uint8_t *to = (uint8_t *)(uintptr_t)be64toh(buffer->address);

	memcpy(to, cqe, WORD_BYTES);
	memcpy(to + last_word, (const uint8_t *)cqe + last_word, WORD_BYTES);
	return true;
}

/* Decodes an entry and frees what it completes. Fields that a caller ignores compile away. */
static __rte_always_inline bool take_plain(struct hca_cq *cq, const struct hw_cqe *cqe,
					   struct sluice_completion *out)
{
	uint8_t kind = cqe->opcode_owner;

	if (unlikely(!find_plain_qp(cq, cqe)))
		return false;
	if (likely((kind & KIND_BITS) == SENT))
		return finish_send(cq->last_qp, cqe, out);
	if (unlikely(receives_outstanding(cq->last_qp) == 0))
		return false;
	if (unlikely((kind & UNUSUAL_BITS) != 0) &&
	    ((kind & UNUSUAL_BITS) != HW_CQE_INLINE_32 || is_request(cqe) ||
	     cq->last_qp->public.attr.inline_receive_bytes == 0 ||
	     !deliver_words(cq->last_qp, cqe)))
		return false;
	finish_receive(cq->last_qp, out);
	note_message(cqe, out);
	return true;
}

static __rte_always_inline int end_burst(struct hca_cq *cq, unsigned int count)
{
	cq->consumed += count;
	update_consumer_index(cq);
	return (int)count;
}

/* As poll_general(). The next entry is written. */
static __rte_noinline int poll_mixed(struct hca_cq *cq, struct sluice_completion *next,
				     unsigned int count, unsigned int capacity)
{
	struct cq_cursor at = cq->next;

	do {
		if (unlikely(!take_plain(cq, at.entry, next))) {
			cq->next = at;
			return poll_general(cq, next, count, capacity);
		}
		next++;
		cursor_advance(cq, &at);
	} while (++count < capacity && is_written(at));
	cq->next = at;
	return end_burst(cq, count);
}

/* The entry's KIND_BITS, and HW_CQE_OWNER if it is not yet written. */
static __rte_always_inline uint8_t kind_of(const struct hca_cq *cq, const struct hw_cqe *cqe)
{
	return (hw_observe8(&cqe->opcode_owner) ^ cq->next.owner) & (KIND_BITS | HW_CQE_OWNER);
}

static __rte_always_inline bool take_known(struct hca_qp *qp, const struct hw_cqe *cqe,
					   struct sluice_completion *out, uint8_t kind)
{
	if (kind == SENT)
		return finish_send(qp, cqe, out);
	if (kind == RECEIVED_INLINE && unlikely(!deliver_words(qp, cqe)))
		return false;
	finish_receive(qp, out);
	out->length = be32toh(cqe->length);
	return true;
}

/* There is room for the next entry, which is of this kind and of the last QP. */
static __rte_always_inline int poll_run(struct hca_cq *cq, struct sluice_completion *next,
					unsigned int count, unsigned int capacity,
					struct hw_cqe *cqe, uint8_t kind)
{
	struct hca_qp *qp = cq->last_qp;
	uint8_t found = kind;
	/* Receives are checked once for the run, which then ends where they do. */
	unsigned int most =
		kind == SENT ? capacity : RTE_MIN(capacity, count + receives_outstanding(qp));

	if (kind != SENT && unlikely(most == count))
		return poll_mixed(cq, next, count, capacity);
	while (take_known(qp, cqe, next, kind)) {
		cqe = entry_after(cq, cqe, &cq->next.owner);
		if (++count == most) {
			cq->next.entry = cqe;
			return most == capacity || !is_written(cq->next)
				       ? end_burst(cq, count)
				       : poll_mixed(cq, next + 1, count, capacity);
		}
		next++;
		found = kind_of(cq, cqe);
		if (found != kind || unlikely(!is_of_last_qp(cq, cqe)))
			break;
	}
	cq->next.entry = cqe;
	return (found & HW_CQE_OWNER) != 0 ? end_burst(cq, count)
					   : poll_mixed(cq, next, count, capacity);
}

static __rte_noinline int poll_more_receives(struct hca_cq *cq, struct sluice_completion *next,
					     unsigned int capacity, uint8_t kind)
{
	if (kind_of(cq, cq->next.entry) != kind || !is_of_last_qp(cq, cq->next.entry))
		return poll_mixed(cq, next, 1, capacity);
	return kind == RECEIVED ? poll_run(cq, next, 1, capacity, cq->next.entry, RECEIVED)
				: poll_run(cq, next, 1, capacity, cq->next.entry, RECEIVED_INLINE);
}

/* The first is taken apart: one that comes alone then takes 87 instructions, and not 110. */
static __rte_always_inline int poll_receives(struct hca_cq *cq, struct sluice_completion *next,
					     unsigned int capacity, struct hw_cqe *cqe,
					     uint8_t kind)
{
	if (unlikely(receives_outstanding(cq->last_qp) == 0) ||
	    (kind == RECEIVED_INLINE &&
	     unlikely(cq->last_qp->public.attr.inline_receive_bytes == 0)) ||
	    !take_known(cq->last_qp, cqe, next, kind))
		return poll_mixed(cq, next, 0, capacity);
	cq->next.entry = entry_after(cq, cqe, &cq->next.owner);
	return is_written(cq->next) && capacity > 1
		       ? poll_more_receives(cq, next + 1, capacity, kind)
		       : end_burst(cq, 1);
}

static __rte_noinline int poll_inline_receives(struct hca_cq *cq, struct sluice_completion *next,
					       unsigned int capacity)
{
	return poll_receives(cq, next, capacity, cq->next.entry, RECEIVED_INLINE);
}

/* Without this, a program that takes no events would poll a dead CQ or device for ever. */
static __rte_noinline int check_device(struct hca_cq *cq)
{
	cq->check_device(cq->public.device);
	/* Completions that came just before the end go first. */
	return is_written(cq->next) ? 0 : __atomic_load_n(&cq->error, __ATOMIC_RELAXED);
}

static __rte_always_inline int when_empty(struct hca_cq *cq)
{
	if (unlikely(++cq->empty_polls == 0))
		return check_device(cq);
	return __atomic_load_n(&cq->error, __ATOMIC_RELAXED);
}

static __rte_noinline int hca_lockless_poll(struct sluice_cq *public,
					    struct sluice_completion *completions,
					    uint16_t capacity)
{
	struct hca_cq *cq = hca_cq_of(public);
	struct hw_cqe *cqe = cq->next.entry;
	uint8_t kind = kind_of(cq, cqe);

	if ((kind & HW_CQE_OWNER) != 0)
		return when_empty(cq);
	if (unlikely(capacity == 0))
		return 0;
	if (likely(is_of_last_qp(cq, cqe))) {
		if (likely(kind == SENT))
			return poll_run(cq, completions, 0, capacity, cqe, SENT);
		if (kind == RECEIVED)
			return poll_receives(cq, completions, capacity, cqe, RECEIVED);
		if (kind == RECEIVED_INLINE)
			return poll_inline_receives(cq, completions, capacity);
	}
	return poll_mixed(cq, completions, 0, capacity);
}

/* The next entry is written. */
static __rte_always_inline int advance(struct hca_cq *cq)
{
	struct sluice_completion completion;

	if (unlikely(!take_plain(cq, cq->next.entry, &completion)))
		return advance_general(cq);
	make_current(cq, &completion);
	return 1;
}

static __rte_noinline int hca_lockless_start(struct sluice_cq *public)
{
	struct hca_cq *cq = hca_cq_of(public);

	return is_written(cq->next) ? advance(cq) : when_empty(cq);
}

static __rte_noinline int hca_lockless_next(struct sluice_cq *public)
{
	struct hca_cq *cq = hca_cq_of(public);

	return is_written(cq->next) ? advance(cq) : 0;
}

static __rte_noinline void hca_lockless_end(struct sluice_cq *cq)
{
	hca_cq_of(cq)->current = NULL;
	update_consumer_index(hca_cq_of(cq));
}

static __rte_always_inline bool device_is_due(struct hca_cq *cq)
{
	return !is_written(cq->next) || ++cq->busy_polls % POLLS_PER_PROGRESS == 0;
}

static __rte_noinline int
run_device_and_poll(struct sluice_cq *cq, struct sluice_completion *completions, uint16_t capacity)
{
	hca_cq_of(cq)->uar.progress(hca_cq_of(cq)->uar.context);
	return hca_lockless_poll(cq, completions, capacity);
}

static int hca_lockless_poll_with_progress(struct sluice_cq *cq,
					   struct sluice_completion *completions, uint16_t capacity)
{
	return device_is_due(hca_cq_of(cq)) ? run_device_and_poll(cq, completions, capacity)
					    : hca_lockless_poll(cq, completions, capacity);
}

static int hca_lockless_start_with_progress(struct sluice_cq *public)
{
	struct hca_cq *cq = hca_cq_of(public);

	if (device_is_due(cq))
		cq->uar.progress(cq->uar.context);
	return hca_lockless_start(public);
}

static int leave(struct hca_cq *cq, int result)
{
	hca_lock_leave(&cq->lock, 0);
	if (unlikely(__atomic_load_n(&cq->public.owes_growth, __ATOMIC_RELAXED)))
		class_cq_make_room(&cq->public);
	return result;
}

static int locked_poll(struct sluice_cq *public, struct sluice_completion *completions,
		       uint16_t capacity)
{
	struct hca_cq *cq = hca_cq_of(public);

	if (!hca_lock_enter(&cq->lock))
		return -EBUSY;
	return leave(cq, cq->lockless.poll(public, completions, capacity));
}

/* With a completion, it holds the lock until locked_end(). */
static int locked_start(struct sluice_cq *public)
{
	struct hca_cq *cq = hca_cq_of(public);

	if (!hca_lock_enter(&cq->lock))
		return -EBUSY;
	int result = cq->lockless.start(public);

	return result > 0 ? result : leave(cq, result);
}

static void locked_end(struct sluice_cq *cq)
{
	hca_lockless_end(cq);
	leave(hca_cq_of(cq), 0);
}

void hca_poll_init(struct hca_cq *cq, enum hca_lock_mode mode)
{
	bool runs_device = cq->uar.progress != NULL;

	cq->last_qpn = NO_QPN;
	cq->lock.mode = mode;
	cq->lockless = (struct sluice_cq_head){
		.poll = runs_device ? hca_lockless_poll_with_progress : hca_lockless_poll,
		.start = runs_device ? hca_lockless_start_with_progress : hca_lockless_start,
		.next = hca_lockless_next,
		.end = hca_lockless_end,
	};
	cq->public.head = cq->lockless;
	if (mode != HCA_LOCK_NONE) {
		cq->public.head.poll = locked_poll;
		cq->public.head.start = locked_start;
		cq->public.head.end = locked_end;
	}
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

/* The entry that is this far past the next one. */
static struct hw_cqe *entry_ahead(const struct hca_cq *cq, size_t distance)
{
	return hca_cq_entry(cq, RTE_PTR_DIFF(cq->next.entry, cq->first) / cq->stride + distance);
}

/* Whether the entry is to go. If so, a shared receive that a QP holds with it is freed. */
static bool drop(const struct hca_cq *cq, const struct hw_cqe *entry, const struct hca_qp *qp,
		 const struct hca_srq *srq)
{
	if (xrc_srq_of(cq, entry) != srq)
		return false;
	if (qp == NULL)
		return true;
	if ((entry->opcode_qpn & QPN_BITS) != htobe32(qp->public.number))
		return false;
	if (qp->public.attr.srq != NULL && !is_request(entry) &&
	    awaits_shared_receive(hca_srq_of(qp->public.attr.srq), entry))
		finish_shared_receive(hca_srq_of(qp->public.attr.srq), entry);
	return true;
}

/* The other entries move toward the newest, as in __mlx5_cq_clean() in rdma-core's cq.c. */
void hca_cq_clean(struct hca_cq *cq, const struct hca_qp *qp, const struct hca_srq *srq)
{
	size_t dropped = 0;

	hca_lock_wait(&cq->lock);
	for (size_t waiting = count_waiting(cq); waiting-- > 0;) {
		const struct hw_cqe *entry = entry_ahead(cq, waiting);

		if (drop(cq, entry, qp, srq)) {
			dropped++;
		} else if (dropped > 0) {
			struct hw_cqe *gap = entry_ahead(cq, waiting + dropped);
			uint8_t owner = gap->opcode_owner & HW_CQE_OWNER;

			if (has_wide_payload(cq, entry))
				gap[-1] = entry[-1];
			*gap = *entry;
			gap->opcode_owner = (entry->opcode_owner & ~HW_CQE_OWNER) | owner;
		}
	}
	for (size_t i = 0; i < dropped; i++)
		cursor_advance(cq, &cq->next);
	cq->consumed += dropped;
	/* In the middle of a poll, the current entry has to stay readable until the end. */
	if (cq->current == NULL)
		update_consumer_index(cq);
	if (qp != NULL && cq->public.current_qp == &qp->public)
		cq->public.current_qp = NULL;
	cq->last_qpn = NO_QPN;
	hca_lock_leave(&cq->lock, 0);
}
