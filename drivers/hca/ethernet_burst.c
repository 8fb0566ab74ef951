/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending and receiving frames. */
#include <rte_ether.h>

#include "ethernet.h"
#include "hw_barrier.h"

#define SHORTEST_FRAME (RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN)

/*
 * A device may want a frame's headers in the WQE: Ethernet, IP, or TCP and UDP too. The first 82
 * bytes cover each of these, behind a VLAN tag and over IPv6.
 */
struct send_wqe {
	struct hw_control_segment control;
	struct hw_ethernet_segment ethernet;
	uint8_t more_header[5 * HW_SEGMENT_BYTES];
	struct hw_data_segment rest;
};
static_assert(sizeof(struct send_wqe) == (size_t)ETHERNET_SEND_BLOCKS * HW_BLOCK_BYTES, "WQE");

#define INLINE_OFFSET offsetof(struct send_wqe, ethernet.header)
#define MOST_INLINE ((uint32_t)(offsetof(struct send_wqe, rest) - INLINE_OFFSET))

/* The entry stays as it is until release_entries(). */
static const struct hw_cqe *take_entry(struct hca_cq *cq)
{
	const struct hw_cqe *entry = cq->next.entry;

	if (((hw_observe8(&entry->opcode_owner) ^ cq->next.owner) & HW_CQE_OWNER) != 0)
		return NULL;
	if (++cq->next.entry == cq->end) {
		cq->next.entry = cq->first;
		cq->next.owner ^= HW_CQE_OWNER;
	}
	cq->consumed++;
	return entry;
}

static void release_entries(struct hca_cq *cq)
{
	hw_publish32(&cq->record->consumed, htobe32(cq->consumed & HCA_NUMBER_MASK));
}

static uint8_t *buffer_of(const struct frames_parts *parts, const struct ethernet_queue *queue,
			  uint16_t entry)
{
	return queue->buffers + (size_t)(entry & (parts->depth - 1)) * parts->buffer_bytes;
}

static struct hw_data_segment describe(const struct frames_parts *parts, const uint8_t *bytes,
				       uint32_t length)
{
	return (struct hw_data_segment){ htobe32(length), htobe32(parts->mr->lkey),
					 htobe64((uintptr_t)bytes) };
}

static void reap_sends(struct hca_frames *frames)
{
	struct hca_cq *cq = hca_cq_of(frames->public.parts.send_cq);
	const struct hw_cqe *entry;

	while ((entry = take_entry(cq)) != NULL) {
		frames->sq.completed++;
		if (entry->opcode_owner >> HW_CQE_OPCODE_SHIFT != HW_CQE_REQUEST)
			frames->send_failed = true;
	}
	release_entries(cq);
}

static const struct send_wqe *write_wqe(struct hca_frames *frames, const struct sluice_frame *frame)
{
	const struct frames_parts *parts = &frames->public.parts;
	struct ethernet_queue *sq = &frames->sq;
	struct send_wqe *wqe =
		(struct send_wqe *)sq->ring.address + (sq->posted & (parts->depth - 1));
	uint16_t block = sq->posted * ETHERNET_SEND_BLOCKS;
	uint32_t copied = RTE_MIN(frame->length, MOST_INLINE);
	uint32_t header = RTE_MAX(copied, (uint32_t)SHORTEST_FRAME);
	uint32_t segments = (INLINE_OFFSET + header + HW_SEGMENT_BYTES - 1) / HW_SEGMENT_BYTES;

	memset(wqe, 0, sizeof(*wqe));
	memcpy((uint8_t *)wqe + INLINE_OFFSET, frame->bytes, copied);
	if (frame->length > copied) {
		uint8_t *buffer = buffer_of(parts, sq, sq->posted);

		memcpy(buffer, frame->bytes + copied, frame->length - copied);
		wqe->rest = describe(parts, buffer, frame->length - copied);
		segments++;
	}
	wqe->ethernet.header_length = htobe16(header);
	wqe->control.index_opcode = htobe32((uint32_t)block << 8 | HW_WQE_SEND);
	wqe->control.qpn_segments = htobe32(sq->number << 8 | segments);
	wqe->control.flags = HW_WQE_SIGNALED;
	sq->posted++;
	return wqe;
}

static void ring_doorbell(struct hca_frames *frames, const struct send_wqe *last)
{
	const struct bus_uar *uar = &hca_cq_of(frames->public.parts.send_cq)->uar;
	struct hw_qp_record *record = frames->sq.record.address;
	rte_be64_t control;

	memcpy(&control, &last->control, sizeof(control));
	hw_publish32(&record->send, htobe32((uint16_t)(frames->sq.posted * ETHERNET_SEND_BLOCKS)));
	hw_barrier_before_register();
	if (uar->page != NULL)
		*(volatile rte_be64_t *)(uar->page + HW_UAR_SEND_DOORBELL) = control;
	else
		uar->ring(uar->context, control);
}

static int check_send(const struct hca_frames *frames, const struct sluice_frame *frame)
{
	const struct frames_parts *parts = &frames->public.parts;

	if (frames->send_failed || __atomic_load_n(&frames->hca->failed, __ATOMIC_RELAXED))
		return -EIO;
	if (frame->length < RTE_ETHER_HDR_LEN || frame->length > parts->buffer_bytes)
		return -EMSGSIZE;
	return (uint16_t)(frames->sq.posted - frames->sq.completed) < parts->depth ? 0 : -ENOSPC;
}

int hca_frames_send(struct sluice_frames *public, const struct sluice_frame *burst, uint16_t count)
{
	struct hca_frames *frames = (struct hca_frames *)public;
	const struct send_wqe *last = NULL;
	int error = 0;
	int sent = 0;

	reap_sends(frames);
	while (sent < count && (error = check_send(frames, &burst[sent])) == 0)
		last = write_wqe(frames, &burst[sent++]);
	if (last == NULL)
		return error;
	ring_doorbell(frames, last);
	return sent;
}

/* Gives the device every buffer that has been received into. */
static void repost_receives(struct hca_frames *frames)
{
	struct hw_qp_record *record = frames->rq.record.address;
	uint16_t posted = frames->rq.completed + frames->public.parts.depth;

	if (posted == frames->rq.posted)
		return;
	frames->rq.posted = posted;
	hw_publish32(&record->receive, htobe32(posted));
}

void hca_frames_fill_receives(struct hca_frames *frames)
{
	const struct frames_parts *parts = &frames->public.parts;
	struct hw_data_segment *ring = frames->rq.ring.address;

	for (uint32_t i = 0; i < parts->depth; i++)
		ring[i] = describe(parts, buffer_of(parts, &frames->rq, i), parts->buffer_bytes);
	repost_receives(frames);
}

int hca_frames_receive(struct sluice_frames *public, struct sluice_frame *burst, uint16_t capacity)
{
	struct hca_frames *frames = (struct hca_frames *)public;
	struct hca_cq *cq = hca_cq_of(public->parts.recv_cq);
	uint32_t consumed = cq->consumed;
	const struct hw_cqe *entry;
	int count = 0;

	repost_receives(frames);
	if (cq->uar.progress != NULL)
		cq->uar.progress(cq->uar.context);
	while (count < capacity && (entry = take_entry(cq)) != NULL) {
		const uint8_t *bytes =
			buffer_of(&public->parts, &frames->rq, frames->rq.completed++);
		uint32_t length = be32toh(entry->length);

		/* A frame that did not fit has an error entry. */
		if (entry->opcode_owner >> HW_CQE_OPCODE_SHIFT == HW_CQE_RECEIVE &&
		    length <= public->parts.buffer_bytes)
			burst[count++] = (struct sluice_frame){ .bytes = bytes, .length = length };
	}
	if (cq->consumed != consumed)
		release_entries(cq);
	return count;
}
