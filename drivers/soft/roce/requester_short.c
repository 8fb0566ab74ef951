/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The requester's loop for short RC SENDs and WRITEs, which is what sets the message rate. It keeps
 * in registers what the general path must read again after each store to a frame. It stops at any
 * WQE that is unusual or wrong, and leaves that for the general path to send or to refuse.
 */
#include "device/send_queue.h"
#include "memory/faults.h"

struct short_message {
	const struct hw_remote_segment *remote; /* NULL for a SEND */
	const uint8_t *source;
	bool is_inline;
	uint32_t length;
	uint8_t opcode;
	uint8_t operation;
	uint8_t flags;
};

/* The local key that the last message used. */
struct known_key {
	uint32_t key;
	uint64_t start;
	uint64_t length; /* 0 if there is none */
	uint64_t base;
	const struct soft_mkey *region;
};

static __rte_always_inline const uint8_t *locate(const struct soft_qp *qp, struct known_key *known,
						 const struct hw_data_segment *data,
						 uint32_t length)
{
	uint32_t key = rte_be_to_cpu_32(SOFT_READ_ONCE(data->lkey));
	uint64_t address = rte_be_to_cpu_64(SOFT_READ_ONCE(data->address));

	if (unlikely(key != known->key || known->length == 0)) {
		const struct soft_mkey *mkey =
			soft_mkey_check(qp->hca, key, qp->pd, SOFT_LOCAL_READ, address, length);

		if (mkey == NULL || mkey->parts != NULL || !mkey->memory.direct)
			return NULL;
		*known = (struct known_key){ key, mkey->start, mkey->length, mkey->memory.base,
					     mkey };
	}
	uint64_t offset = address - known->start;

	if (unlikely(offset > known->length || length > known->length - offset))
		return NULL;
	return (const uint8_t *)(uintptr_t)(known->base + offset);
}

/* False unless it is one block with one buffer, and no fence. Each field is read once. */
static __rte_always_inline bool decode(const struct soft_qp *qp, uint32_t qpn, const uint8_t *block,
				       uint16_t counter, struct known_key *known,
				       struct short_message *message)
{
	static const uint8_t operations[] = { ROCE_WRITE_ONLY, ROCE_WRITE_ONLY_IMM, ROCE_SEND_ONLY,
					      ROCE_SEND_ONLY_IMM };
	const struct hw_control_segment *control = (const struct hw_control_segment *)block;
	uint32_t index = rte_be_to_cpu_32(SOFT_READ_ONCE(control->index_opcode)) -
			 ((uint32_t)counter << 8 | HW_WQE_WRITE);
	uint32_t segments = rte_be_to_cpu_32(SOFT_READ_ONCE(control->qpn_segments)) - (qpn << 8);

	message->flags = SOFT_READ_ONCE(control->flags);
	if (index >= RTE_DIM(operations) || segments > HW_SEGMENTS_PER_BLOCK ||
	    (message->flags & (HW_WQE_FENCE_MASK | HW_WQE_SOLICITED)))
		return false;
	message->opcode = HW_WQE_WRITE + index;
	message->operation = operations[index];
	uint32_t headers = message->opcode < HW_WQE_SEND ? 2 : 1;
	const struct hw_data_segment *data = (const struct hw_data_segment *)block + headers;
	uint32_t length = rte_be_to_cpu_32(SOFT_READ_ONCE(data->length));

	message->remote = headers == 2 ? (const struct hw_remote_segment *)(control + 1) : NULL;
	message->length = length & ~HW_DATA_INLINE;
	if (message->length - 1 >= ROCE_SEAL_WHILE_COPYING - 1)
		return false;
	message->is_inline = length & HW_DATA_INLINE;
	if (message->is_inline) {
		message->source = (const uint8_t *)&data->lkey;
		return segments == headers + (sizeof(length) + message->length + HW_SEGMENT_BYTES -
					      1) / HW_SEGMENT_BYTES;
	}
	if (segments != headers + 1)
		return false;
	message->source = locate(qp, known, data, length);
	return message->source != NULL;
}

/* False if the source has gone. */
static __rte_always_inline bool build(struct link *link, const struct roce_path *path,
				      const uint8_t *block, const struct short_message *message,
				      const struct soft_mkey *region, uint32_t psn)
{
	const struct hw_control_segment *control = (const struct hw_control_segment *)block;
	struct roce_frame frame =
		roce_frame_begin(link, path, message->operation, 0,
				 (psn & ROCE_NUMBER_MASK) | ROCE_BTH_ACK_REQUEST, message->length);

	if (message->remote != NULL)
		*(struct roce_reth *)frame.headers =
			(struct roce_reth){ message->remote->address, message->remote->rkey,
					    rte_cpu_to_be_32(message->length) };
	if (message->opcode == HW_WQE_WRITE_IMM || message->opcode == HW_WQE_SEND_IMM)
		memcpy(frame.payload - ROCE_IMM_BYTES, &control->immediate, ROCE_IMM_BYTES);
	if (message->is_inline)
		soft_copy(frame.payload, message->source, message->length);
	else if (unlikely(!soft_piece_read(
			 (struct soft_piece){ (uint8_t *)(uintptr_t)message->source, region },
			 frame.payload, message->length)))
		return false;
	roce_frame_send(link, path, &frame, NULL);
	return true;
}

/* The link, the send queue, the flights and the window each set a bound. */
static uint32_t most_messages(struct soft_qp *qp)
{
	const struct requester *requester = &qp->requester;
	uint32_t in_flight = requester->next_psn - requester->unacked_psn;

	if (qp->transport != ROCE_RC || !qp->memory.direct ||
	    requester->current != requester->end || in_flight >= requester->limit ||
	    !soft_sq_has_work(qp))
		return 0;
	uint32_t posted = (uint16_t)(qp->sq.posted - qp->sq.started);
	uint32_t flights = requester->flight_mask + 1 - (requester->end - requester->oldest);

	return RTE_MIN(RTE_MIN(posted, flights),
		       RTE_MIN(requester->limit - in_flight, link_room(&qp->queue.share->link)));
}

void requester_send_short(struct soft_qp *qp)
{
	uint32_t most = most_messages(qp), sent = 0;

	if (most == 0)
		return;
	struct link *link = &qp->queue.share->link;
	const struct requester before = qp->requester;
	const struct roce_path path = qp->path;
	const uint8_t *ring = soft_ring_at(&qp->sq.ring, 0, HW_BLOCK_BYTES, false);
	const uint32_t ring_mask = qp->sq.ring.mask, qpn = qp->queue.object.number;
	const uint16_t first = qp->sq.started;
	struct known_key known = { 0 };

	faults_keep_signals(qp->queue.share->now);
	for (; sent < most; sent++) {
		uint16_t counter = first + sent;
		const uint8_t *block = ring + (counter * HW_BLOCK_BYTES & ring_mask);
		uint32_t psn = before.fresh_psn + sent;
		struct short_message message;

		if (!decode(qp, qpn, block, counter, &known, &message) ||
		    !build(link, &path, block, &message, known.region, psn))
			break;
		*requester_flight(&before, before.end + sent) =
			(struct flight){ .first_psn = psn,
					 .end_psn = psn + 1,
					 .counter = counter,
					 .blocks = 1,
					 .opcode = message.opcode,
					 .flags = message.flags };
	}
	qp->sq.started += sent;
	qp->requester.current = qp->requester.end += sent;
	qp->requester.next_psn = qp->requester.sent_psn = qp->requester.fresh_psn += sent;
}
