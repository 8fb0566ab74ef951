/* SPDX-License-Identifier: BSD-3-Clause */
/* From WQEs to packets, which are built in the share's burst. */
#ifndef SLUICE_SOFT_TRANSMIT_H
#define SLUICE_SOFT_TRANSMIT_H

#include "qp.h"

/* From this length, a payload is copied while its ICRC is computed. */
#define ROCE_LONG_PAYLOAD 256u

/* A frame being built in the burst's next mbuf. */
struct roce_frame {
	struct soft_share *share;
	struct roce_share *roce;
	uint8_t *ip;
	uint8_t *headers; /* those after the BTH and the prefix, for the caller to fill */
	uint8_t *payload;
	uint32_t length;  /* of the payload */
	uint32_t covered; /* by the ICRC */
};

/* `psn` may have ROCE_BTH_ACK_REQUEST, and `flags` ROCE_BTH_SOLICITED. The burst must have room. */
static __rte_always_inline struct roce_frame roce_frame_begin(const struct soft_qp *qp,
							      const struct roce_path *path,
							      uint8_t opcode, uint8_t flags,
							      uint32_t psn, uint32_t length)
{
	uint8_t *start = burst_next_frame(&qp->queue.share->burst);
	struct roce_bth *bth = (struct roce_bth *)(start + path->bth_offset);
	struct roce_frame frame = { .share = qp->queue.share,
				    .roce = qp->roce,
				    .ip = start + path->ip_offset,
				    .headers = (uint8_t *)(bth + 1) +
					       roce_opcodes[opcode].prefix_bytes,
				    .length = length };
	uint32_t pad = -length & 3;

	frame.payload = frame.headers + roce_opcodes[opcode].header_bytes;
	frame.covered = frame.payload - frame.ip + length + pad;
	memcpy(start, path->header, sizeof(path->header));
	roce_set_lengths(path, frame.ip, frame.covered + ROCE_ICRC_BYTES);
	bth->opcode = opcode;
	bth->flags = flags | ROCE_BTH_MIGRATED | pad << ROCE_BTH_PAD_SHIFT;
	bth->psn = rte_cpu_to_be_32(psn);
	memset(frame.payload + length, 0, 4); /* the pad, where the ICRC leaves any */
	return frame;
}

/*
 * Takes the payload from `source`, or with NULL as it already lies in the frame. A small frame gets
 * its ICRC later: reading it back now would wait for each of the stores that have just built it.
 */
static __rte_always_inline void
roce_frame_send(const struct roce_path *path, const struct roce_frame *frame, const uint8_t *source)
{
	uint32_t total = path->ip_offset + frame->covered + ROCE_ICRC_BYTES;

	if (source != NULL && frame->length >= ROCE_LONG_PAYLOAD) {
		rte_le32_t crc = rte_cpu_to_le_32(
			icrc.copy_and_compute(frame->ip, frame->covered, path->ipv6,
					      frame->payload - frame->ip, source, frame->length));

		memcpy(frame->ip + frame->covered, &crc, sizeof(crc));
	} else {
		if (source != NULL)
			soft_copy(frame->payload, source, frame->length);
		frame->roce->icrcs[frame->roce->icrc_count++] =
			(struct icrc_job){ frame->ip, frame->covered, path->ipv6 };
	}
	soft_traffic_add(&frame->share->counters.roce_sent, total);
	burst_commit(&frame->share->burst, total);
}

/* For a long payload in a region. The frame counts as sent only after its copy. */
bool roce_frame_send_long_piece(const struct roce_path *path, const struct roce_frame *frame,
				struct soft_piece source);

/* The same from bytes that may be a region's. False, with nothing sent, if they have gone. */
static __rte_always_inline bool roce_frame_send_piece(const struct roce_path *path,
						      const struct roce_frame *frame,
						      struct soft_piece source)
{
	if (source.bytes != NULL && source.region != NULL) {
		if (frame->length >= ROCE_LONG_PAYLOAD)
			return roce_frame_send_long_piece(path, frame, source);
		if (unlikely(!soft_piece_read(source, frame->payload, frame->length)))
			return false;
		source.bytes = NULL;
	}
	roce_frame_send(path, frame, source.bytes);
	return true;
}

/* A WQE of a QP, decoded and checked. It is good until this round of work ends. */
struct roce_wqe {
	struct soft_wqe control;
	uint8_t operation; /* enum roce_operation, of a message that is one packet */
	uint16_t traits;   /* that operation's; 0 for a WQE that sends nothing */
	rte_be32_t rkey;
	rte_be32_t flush_length;
	rte_be32_t xrc_srq;
	uint32_t length;
	rte_be64_t remote_address;
	struct hw_atomic_segment atomic;
	struct hw_address_vector vector;
	struct soft_piece whole;     /* as soft_buffers_measure() gives it */
	struct soft_buffers buffers; /* or all the segments, of a WQE that sends nothing */
};

/* Bounds a turn whose WQEs use no room in the burst. */
#define SOFT_WQES_PER_TURN (2 * BURST_FRAMES)

/* Reads the posted WQE that begins at this block counter. */
enum hw_cqe_syndrome roce_read_wqe(struct soft_qp *qp, uint16_t counter, struct roce_wqe *wqe);
/* Runs and completes an oldest WQE that sends nothing. False if it failed, or has to wait. */
bool roce_run_silent_wqe(struct soft_qp *qp, struct roce_wqe *wqe);

/* The rest build one packet of a WQE, with the requester's next PSN. */

/* The packet that asks for data. A READ that is asked for again starts where its data stopped. */
enum hw_cqe_syndrome roce_send_data_request(struct soft_qp *qp, const struct roce_wqe *wqe,
					    uint32_t offset);
/* False if the source address is not in the table. */
bool roce_path_from_vector(struct roce_path *path, const struct roce_port *port,
			   const struct hw_address_vector *vector);
/* The XRCETH, DCETH or DETH. */
void roce_write_prefix(const struct soft_qp *qp, const struct roce_wqe *wqe, uint8_t *headers);

static inline uint8_t roce_operation_at(const struct roce_wqe *wqe, bool first, bool last)
{
	bool is_write = wqe->traits & ROCE_IS_WRITE;

	if (last && first)
		return wqe->operation;
	if (last)
		return wqe->traits & ROCE_HAS_IETH
			       ? ROCE_SEND_LAST_INVALIDATE
			       : wqe->operation - (ROCE_SEND_ONLY - ROCE_SEND_LAST);
	if (first)
		return is_write ? ROCE_WRITE_FIRST : ROCE_SEND_FIRST;
	return is_write ? ROCE_WRITE_MIDDLE : ROCE_SEND_MIDDLE;
}

/* The packet of a SEND or a WRITE that starts at this offset. */
static __rte_always_inline enum hw_cqe_syndrome roce_send_payload(struct soft_qp *qp,
								  const struct roce_path *path,
								  const struct roce_wqe *wqe,
								  uint32_t offset)
{
	uint32_t length = RTE_MIN(wqe->length - offset, 1U << qp->mtu_shift);
	bool last = offset + length == wqe->length;
	uint32_t psn = qp->requester.next_psn & ROCE_NUMBER_MASK;
	bool solicited = last && (wqe->control.flags & HW_WQE_SOLICITED) &&
			 (wqe->traits & (ROCE_IS_SEND | ROCE_HAS_IMM));

	if ((last || !(psn & qp->requester.ack_mask)) && soft_qp_is_reliable(qp))
		psn |= ROCE_BTH_ACK_REQUEST;
	struct roce_frame frame = roce_frame_begin(
		qp, path, qp->transport | roce_operation_at(wqe, offset == 0, last),
		solicited ? ROCE_BTH_SOLICITED : 0, psn, length);

	if (unlikely(qp->transport != ROCE_RC))
		roce_write_prefix(qp, wqe, frame.headers);
	if (offset == 0 && (wqe->traits & ROCE_HAS_RETH))
		*(struct roce_reth *)frame.headers =
			(struct roce_reth){ wqe->remote_address, wqe->rkey,
					    rte_cpu_to_be_32(wqe->length) };
	if (last && (wqe->traits & (ROCE_HAS_IMM | ROCE_HAS_IETH)))
		memcpy(frame.payload - ROCE_IMM_BYTES, &wqe->control.immediate, ROCE_IMM_BYTES);
	if (unlikely(wqe->whole.bytes == NULL)) {
		enum hw_cqe_syndrome syndrome = soft_buffers_gather(soft_qp_keys(qp), &wqe->buffers,
								    offset, frame.payload, length);

		if (syndrome != HW_SYNDROME_NONE)
			return syndrome;
	}
	struct soft_piece source = { 0 };

	if (likely(wqe->whole.bytes != NULL))
		source = (struct soft_piece){ wqe->whole.bytes + offset, wqe->whole.region };
	return roce_frame_send_piece(path, &frame, source) ? HW_SYNDROME_NONE
							   : HW_SYNDROME_LOCAL_PROTECTION;
}

#endif
