/* SPDX-License-Identifier: BSD-3-Clause */
/* Turning an SQ's WQEs into frames. */
#include "checksum.h"
#include "ethernet.h"

#define MAX_HEADER_BYTES (HW_SEGMENT_COUNT_MASK * HW_SEGMENT_BYTES)
#define MIN_FRAME_BYTES (RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN)
#define WQES_PER_TURN BURST_FRAMES
#define PLAIN_SEGMENTS 3u

struct plain_wqe {
	struct hw_control_segment control;
	struct hw_ethernet_segment ethernet;
	struct hw_data_segment data;
	uint8_t unused[HW_SEGMENT_BYTES];
};

/* A WQE, decoded and checked. It is good until this round of work ends. */
struct request {
	struct soft_wqe control;
	uint16_t tag_type; /* of a VLAN tag to insert, or 0 */
	uint32_t header_length;
	uint32_t body_length;
	struct hw_ethernet_segment ethernet;
	struct soft_buffers body;
	uint8_t header[MAX_HEADER_BYTES];
};

/* Takes the Ethernet segment and the inline header off the front of the body. */
static bool read_header(struct request *request)
{
	const uint32_t start = offsetof(struct hw_ethernet_segment, header);
	struct soft_buffers *body = &request->body;

	if (body->segments == 0 ||
	    !soft_ring_read(body->ring, body->position, &request->ethernet, HW_SEGMENT_BYTES))
		return false;
	rte_compiler_barrier();
	uint16_t length = rte_be_to_cpu_16(request->ethernet.header_length);

	request->tag_type = 0;
	if (length & HW_ETHERNET_INSERT_VLAN) {
		request->tag_type = length & HW_ETHERNET_SERVICE_VLAN ? RTE_ETHER_TYPE_QINQ
								      : RTE_ETHER_TYPE_VLAN;
		length = 0;
	}
	uint32_t segments = (start + length + HW_SEGMENT_BYTES - 1) / HW_SEGMENT_BYTES;

	if (segments > body->segments ||
	    !soft_ring_read(body->ring, body->position + start, request->header, length))
		return false;
	request->header_length = length;
	body->position += segments * HW_SEGMENT_BYTES;
	body->segments -= segments;
	return true;
}

static enum hw_cqe_syndrome read_request(struct ethernet_sq *sq, struct request *request)
{
	struct soft_piece whole;

	if (!soft_sq_read(&sq->queue, sq->queue.sq.completed, &request->control, &request->body))
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	if (request->control.opcode == HW_WQE_NOP)
		return HW_SYNDROME_NONE;
	if ((request->control.opcode != HW_WQE_SEND &&
	     request->control.opcode != HW_WQE_SEGMENTED) ||
	    sq->tis == NULL || !read_header(request) ||
	    (sq->needs_inline_header && request->header_length < RTE_ETHER_HDR_LEN))
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	return soft_buffers_measure(&sq->queue.queues->keys, request->body, false,
				    &request->body_length, &whole);
}

/* The frame's length with this much of the body. */
static uint32_t frame_length(const struct request *request, uint32_t body_bytes)
{
	return request->header_length + body_bytes + (request->tag_type != 0 ? RTE_VLAN_HLEN : 0);
}

/* Like a card, it drops what is too long for the port without failing the queue. */
static bool fits_port(struct soft_share *share, uint32_t length)
{
	if (likely(length + RTE_ETHER_CRC_LEN <= share->mtu))
		return true;
	share->counters.drop_too_long_to_send++;
	return false;
}

/* Builds the burst's next frame from the header and a part of the body. */
static enum hw_cqe_syndrome assemble(const struct ethernet_sq *sq, const struct request *request,
				     uint32_t offset, uint32_t body_bytes)
{
	uint8_t *bytes = burst_next_frame(&sq->queue.share->burst);
	uint8_t *untagged = request->tag_type != 0 ? bytes + RTE_VLAN_HLEN : bytes;

	if (request->header_length + body_bytes < RTE_ETHER_HDR_LEN)
		return HW_SYNDROME_LOCAL_LENGTH;
	memcpy(untagged, request->header, request->header_length);
	enum hw_cqe_syndrome syndrome =
		soft_buffers_gather(&sq->queue.queues->keys, &request->body, offset,
				    untagged + request->header_length, body_bytes);

	if (request->tag_type != 0) {
		memmove(bytes, untagged, FRAME_ADDRESS_BYTES);
		wire_store_be16(bytes + FRAME_ADDRESS_BYTES, request->tag_type);
		memcpy(bytes + RTE_ETHER_HDR_LEN, request->ethernet.header,
		       sizeof(request->ethernet.header));
	}
	return syndrome;
}

static void set_checksums(uint8_t checksums, const struct frame *frame)
{
	if (checksums & HW_ETHERNET_IP_CHECKSUM)
		frame_set_ip_checksum(frame);
	if (checksums & HW_ETHERNET_L4_CHECKSUM)
		frame_set_transport_checksum(frame);
}

static void mark_as_own(const struct ethernet_sq *sq, struct rte_mbuf *mbuf)
{
	mbuf->port = ETHERNET_MARKED;
	mbuf->hash.usr = sq->tis->domain->number;
}

/* A multicast frame goes out too, so it is a copy that comes back. */
static __rte_noinline void loop_copy_back(const struct ethernet_sq *sq, const struct rte_mbuf *mbuf)
{
	struct soft_share *share = sq->queue.share;
	struct rte_mbuf *copy = soft_share_copy(share, mbuf);

	if (copy == NULL)
		return;
	mark_as_own(sq, copy);
	soft_share_pass(share, share, copy);
}

static __rte_noinline void parse_and_set_checksums(uint8_t checksums, uint8_t *bytes,
						   uint32_t length)
{
	struct frame frame;

	frame_parse(&frame, bytes, length);
	set_checksums(checksums, &frame);
}

/* Whether any TIR would take a frame that this transport domain sent. */
static bool is_heard(struct ethernet_share *ethernet, const struct soft_object *domain)
{
	const struct soft_table *tirs = &ethernet->port->tirs;
	struct ethernet_routes *routes = &ethernet->routes;

	if (domain->number == routes->deaf_domain || domain->number == routes->hearing_domain)
		return domain->number == routes->hearing_domain;
	for (uint32_t number = tirs->first; number < tirs->end; number++) {
		const struct ethernet_tir *tir = soft_table_find(tirs, number);

		if (tir != NULL &&
		    (tir->domain != domain || (tir->hears_own & HW_TIR_HEARS_OWN_UNICAST))) {
			routes->hearing_domain = domain->number;
			return true;
		}
	}
	routes->deaf_domain = domain->number;
	return false;
}

/* A forwarder sends on what came for its own MAC, so that loops back only if it is wanted. */
static __rte_noinline void route_own_frame(const struct ethernet_sq *sq, struct rte_mbuf *mbuf)
{
	if (is_heard(sq->ethernet, sq->tis->domain))
		mark_as_own(sq, mbuf);
	else
		mbuf->port = BURST_OUTBOUND;
}

static __rte_always_inline void commit(const struct ethernet_sq *sq, struct soft_share *share,
				       uint8_t *bytes, uint32_t length)
{
	struct rte_mbuf *mbuf = share->burst.frames[share->burst.built];

	if (unlikely(length < MIN_FRAME_BYTES)) {
		memset(bytes + length, 0, MIN_FRAME_BYTES - length);
		length = MIN_FRAME_BYTES;
	}
	if (memcmp(bytes, &share->mac, RTE_ETHER_ADDR_LEN) == 0)
		route_own_frame(sq, mbuf);
	soft_traffic_add(soft_traffic_of(&share->counters.ethernet_sent, bytes), length);
	burst_commit(&share->burst, length);
	if (unlikely(bytes[0] & RTE_ETHER_GROUP_ADDR) && sq->ethernet->port->vport.loops_multicast)
		loop_copy_back(sq, mbuf);
}

static enum hw_cqe_syndrome send_whole(const struct ethernet_sq *sq, const struct request *request)
{
	struct soft_share *share = sq->queue.share;
	uint32_t length = frame_length(request, request->body_length);

	if (!fits_port(share, length))
		return HW_SYNDROME_NONE;
	enum hw_cqe_syndrome syndrome = assemble(sq, request, 0, request->body_length);

	if (syndrome != HW_SYNDROME_NONE)
		return syndrome;
	if (request->ethernet.checksums != 0)
		parse_and_set_checksums(request->ethernet.checksums,
					burst_next_frame(&share->burst), length);
	commit(sq, share, burst_next_frame(&share->burst), length);
	return HW_SYNDROME_NONE;
}

/* Makes the copied headers those of one segment, which starts `offset` bytes into the body. */
static void adjust_headers(struct frame *frame, uint32_t index, uint32_t offset, bool is_last)
{
	struct rte_ipv4_hdr *ipv4 = frame_network(frame);
	struct rte_ipv6_hdr *ipv6 = frame_network(frame);
	struct rte_tcp_hdr *tcp = frame_transport(frame);
	struct rte_udp_hdr *udp = frame_transport(frame);

	frame->end = frame->length;
	if (frame->ip_version == 4) {
		ipv4->total_length = rte_cpu_to_be_16(frame->end - frame->network);
		ipv4->packet_id = rte_cpu_to_be_16(rte_be_to_cpu_16(ipv4->packet_id) + index);
	} else {
		ipv6->payload_len = rte_cpu_to_be_16(frame->end - frame->network - sizeof(*ipv6));
	}
	if (frame->protocol == IPPROTO_UDP) {
		udp->dgram_len = rte_cpu_to_be_16(frame->end - frame->transport);
		return;
	}
	tcp->sent_seq = rte_cpu_to_be_32(rte_be_to_cpu_32(tcp->sent_seq) + offset);
	if (index > 0)
		tcp->tcp_flags &= ~RTE_TCP_CWR_FLAG;
	if (!is_last)
		tcp->tcp_flags &= ~(RTE_TCP_FIN_FLAG | RTE_TCP_PSH_FLAG);
}

/* Sends while the burst has room. sq->segments_sent is 0 again once the last has gone. */
static enum hw_cqe_syndrome send_segments(struct ethernet_sq *sq, const struct request *request)
{
	struct soft_share *share = sq->queue.share;
	uint32_t size = rte_be_to_cpu_16(request->ethernet.segment_size);

	if (size == 0 || (uint64_t)sq->segments_sent * size > request->body_length)
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	if (!fits_port(share, frame_length(request, RTE_MIN(size, request->body_length)))) {
		sq->segments_sent = 0;
		return HW_SYNDROME_NONE;
	}
	do {
		uint32_t offset = sq->segments_sent * size;
		uint32_t bytes = RTE_MIN(size, request->body_length - offset);
		bool is_last = offset + bytes == request->body_length;
		enum hw_cqe_syndrome syndrome = assemble(sq, request, offset, bytes);
		struct frame frame;

		if (syndrome != HW_SYNDROME_NONE)
			return syndrome;
		frame_parse(&frame, burst_next_frame(&share->burst), frame_length(request, bytes));
		if (frame.payload == 0 || frame.payload != request->header_length)
			return HW_SYNDROME_LOCAL_QP_OPERATION;
		adjust_headers(&frame, sq->segments_sent, offset, is_last);
		set_checksums(request->ethernet.checksums, &frame);
		commit(sq, share, frame.bytes, frame.length);
		sq->segments_sent = is_last ? 0 : sq->segments_sent + 1;
	} while (sq->segments_sent != 0 && burst_room(&share->burst) > 0);
	return HW_SYNDROME_NONE;
}

static __rte_always_inline void complete(struct soft_queue *queue, uint8_t opcode, uint8_t flags,
					 uint8_t blocks)
{
	queue->sq.started += blocks;
	soft_sq_complete(queue, opcode, flags, blocks, 0);
}

/*
 * Sends a run of the usual WQEs, which have one buffer and no inline header, and returns how many.
 * It stops short of any that would need more than a copy and checksums. Without this second
 * loop, net_sluice forwards 25% fewer frames of 64 bytes.
 */
static unsigned int send_plain(struct ethernet_sq *sq, struct soft_share *share, unsigned int most)
{
	struct soft_queue *queue = &sq->queue;
	const struct plain_wqe *ring = (const void *)(uintptr_t)queue->memory.base;
	const rte_be32_t shape = rte_cpu_to_be_32(sq->queue.object.number << 8 | PLAIN_SEGMENTS);
	const uint32_t longest = share->mtu - RTE_ETHER_CRC_LEN;
	const uint32_t mask = queue->sq.size - 1;
	struct soft_key_cache key = { 0 };
	unsigned int sent = 0;

	if (!queue->memory.direct || sq->tis == NULL || sq->segments_sent != 0 ||
	    sq->needs_inline_header)
		return 0;
	most = RTE_MIN(most, burst_room(&share->burst));
	most = RTE_MIN(most, (unsigned int)(uint16_t)(queue->sq.posted - queue->sq.completed));
	while (sent < most) {
		const uint32_t index = queue->sq.completed;
		const struct plain_wqe *wqe = &ring[index & mask];
		const uint32_t length = rte_be_to_cpu_32(SOFT_READ_ONCE(wqe->data.length));

		if (SOFT_READ_ONCE(wqe->control.index_opcode) !=
			    rte_cpu_to_be_32(index << 8 | HW_WQE_SEND) ||
		    SOFT_READ_ONCE(wqe->control.qpn_segments) != shape ||
		    SOFT_READ_ONCE(wqe->ethernet.header_length) != 0 ||
		    length < RTE_ETHER_HDR_LEN || length > longest)
			break;
		const uint8_t *buffer =
			soft_key_cache_locate(&key, &queue->queues->keys, queue->pd, &wqe->data,
					      length, SOFT_LOCAL_READ, false);
		uint8_t checksums = SOFT_READ_ONCE(wqe->ethernet.checksums);
		uint8_t flags = SOFT_READ_ONCE(wqe->control.flags);
		uint8_t *bytes = burst_next_frame(&share->burst);

		if (unlikely(buffer == NULL))
			break;
		ethernet_copy(bytes, buffer, length);
		if (checksums != 0)
			parse_and_set_checksums(checksums, bytes, length);
		commit(sq, share, bytes, length);
		complete(queue, HW_WQE_SEND, flags, 1);
		sent++;
		/* A completion can find its CQ dead, and fail the queue. */
		if (flags & HW_WQE_SIGNALED)
			break;
	}
	return sent;
}

/* The burst has room for a frame. */
static __rte_noinline void work_on_oldest(struct ethernet_sq *sq)
{
	struct request request;
	enum hw_cqe_syndrome syndrome = read_request(sq, &request);

	if (syndrome == HW_SYNDROME_NONE && request.control.opcode == HW_WQE_SEGMENTED) {
		syndrome = send_segments(sq, &request);
		if (syndrome == HW_SYNDROME_NONE && sq->segments_sent != 0)
			return;
	} else if (syndrome == HW_SYNDROME_NONE && request.control.opcode == HW_WQE_SEND) {
		syndrome = send_whole(sq, &request);
	}
	sq->segments_sent = 0;
	if (likely(syndrome == HW_SYNDROME_NONE)) {
		complete(&sq->queue, request.control.opcode, request.control.flags,
			 request.control.blocks);
		return;
	}
	soft_queue_fail(&sq->queue);
	soft_sq_complete_in_error(&sq->queue, syndrome);
}

bool ethernet_sq_take_turn(struct soft_sender *sender)
{
	struct ethernet_sq *sq = container_of(sender, struct ethernet_sq, queue.sender);
	struct soft_share *share = sq->queue.share;
	struct soft_queue *queue = &sq->queue;

	for (unsigned int i = 0; queue->state != HW_QP_RESET && soft_sq_has_work(queue);) {
		unsigned int plain = 0;

		if (i == WQES_PER_TURN || burst_room(&share->burst) == 0)
			return true;
		if (likely(queue->state == HW_QP_RTS)) {
			plain = send_plain(sq, share, WQES_PER_TURN - i);
			if (plain == 0)
				work_on_oldest(sq);
		} else if (sq->flushes) {
			soft_sq_complete_in_error(queue, HW_SYNDROME_FLUSHED);
		} else {
			break;
		}
		i += RTE_MAX(plain, 1U);
	}
	return false;
}
