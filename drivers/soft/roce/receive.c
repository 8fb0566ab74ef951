/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/receive.h"

#include "device/datagram_groups.h"
#include "device/dct.h"
#include "ethernet/ethernet.h"
#include "memory/faults.h"
#include "roce/dc.h"
#include "roce/flush_icrc.h"
#include "roce/multicast.h"
#include "roce/unreliable.h"

/* The packet was taken for placed, but it was not its message's last. */
static __rte_noinline void fail_placing(const struct soft_share *share)
{
	struct soft_qp *qp = share->placing_qp;

	if (!soft_qp_is_receiving(qp))
		return;
	if (share->is_placing_reply) {
		soft_qp_fail_send(qp, HW_SYNDROME_LOCAL_PROTECTION);
	} else if (soft_qp_is_reliable(qp)) {
		/* The NAK names that packet, since the requester may not have sent the next. */
		qp->responder.expected_psn = (qp->responder.expected_psn - 1) & ROCE_NUMBER_MASK;
		responder_refuse(qp, ROCE_NAK_ACCESS);
	} else {
		qp->responder.message = 0; /* so the rest of it is dropped */
	}
}

bool roce_finish_placing(struct soft_share *share)
{
	const struct icrc_copy copy = share->placing;

	share->placing.length = 0;
	if (copy.length == 0 ||
	    soft_region_copy(share->placing_region, copy.to, copy.from, copy.length, copy.to))
		return true;
	fail_placing(share);
	return false;
}

static bool compute_and_place(const struct soft_share *share, const struct roce_packet *packet,
			      uint32_t *crc)
{
	const struct icrc_copy *copy = &share->placing;
	struct access_call call;

	if (!soft_region_begin(share->placing_region, &call, copy->to, copy->length) ||
	    ACCESS_HAS_FAULTED(&call))
		return access_end(false);
	*crc = icrc.compute_beside(packet->ip, packet->ip_length - ROCE_ICRC_BYTES, packet->ipv6,
				   copy);
	return access_end(true);
}

/* Also makes the copy that waits. */
static inline bool has_good_icrc(struct soft_share *share, const struct roce_packet *packet)
{
	if (share->placing.length != 0) {
		uint32_t crc;
		bool is_placed = compute_and_place(share, packet, &crc);

		share->placing.length = 0;
		if (likely(is_placed))
			return crc == roce_carried_icrc(packet);
		fail_placing(share);
	}
	return icrc.compute(packet->ip, packet->ip_length - ROCE_ICRC_BYTES, packet->ipv6) ==
	       roce_carried_icrc(packet);
}

static bool is_our_mac(const struct soft_hca *hca, const uint8_t *frame)
{
	if (likely(memcmp(frame, &hca->port.mac, RTE_ETHER_ADDR_LEN) == 0))
		return true;
	for (unsigned int i = 0; i < SOFT_ADDRESSES; i++) {
		const struct roce_address *address = &hca->function.addresses[i];

		if (address->valid && memcmp(frame, &address->mac, RTE_ETHER_ADDR_LEN) == 0)
			return true;
	}
	return false;
}

static const struct roce_address *our_address(const struct soft_hca *hca,
					      const struct roce_packet *packet)
{
	for (unsigned int i = 0; i < SOFT_ADDRESSES; i++) {
		if (roce_is_addressed_to(packet, &hca->function.addresses[i]))
			return &hca->function.addresses[i];
	}
	return NULL;
}

/* Either kind of membership of the default partition talks to a full member. */
static bool has_default_pkey(const struct roce_packet *packet)
{
	return (packet->pkey | 0x8000) == ROCE_DEFAULT_PKEY;
}

static __rte_noinline void count_refusal(struct soft_share *share, const struct soft_qp *qp,
					 const struct roce_packet *packet)
{
	struct soft_counters *counters = &share->counters;

	if (our_address(share->hca, packet) == NULL)
		counters->drop_not_for_us++;
	else if (qp == NULL)
		counters->drop_no_qp++;
	else if (!has_default_pkey(packet))
		counters->drop_pkey++;
	else if ((packet->opcode & ROCE_TRANSPORT_MASK) != qp->transport)
		counters->drop_wrong_transport++;
	else if (!soft_qp_is_receiving(qp))
		counters->drop_qp_state++;
	else
		counters->drop_wrong_peer++;
}

static inline bool is_addressed_to(const struct soft_qp *qp, const struct roce_packet *packet)
{
	if (unlikely(qp->transport == ROCE_UD))
		return our_address(qp->hca, packet) != NULL;
	/* A DC initiator takes no requests. */
	return roce_path_matches(&qp->path, packet) &&
	       (likely(qp->transport != ROCE_DC) || (packet->traits & ROCE_IS_RESPONSE));
}

/* Of another transport, or not for this QP at all. */
static __rte_noinline void deliver_stranger(struct soft_share *share, struct soft_qp *qp,
					    const struct roce_packet *packet)
{
	if (packet->opcode == ROCE_CNP && has_default_pkey(packet) && soft_qp_is_receiving(qp) &&
	    is_addressed_to(qp, packet))
		dcqcn_take_cnp(qp);
	else
		count_refusal(share, qp, packet);
}

/* True if a packet with the same headers could go straight to the responder. */
static inline bool deliver(struct soft_share *share, struct soft_qp *qp,
			   const struct roce_packet *packet, struct rte_mbuf *mbuf)
{
	if (unlikely(!has_default_pkey(packet) ||
		     (packet->opcode & ROCE_TRANSPORT_MASK) != qp->transport ||
		     !soft_qp_is_receiving(qp) || !is_addressed_to(qp, packet))) {
		deliver_stranger(share, qp, packet);
		return false;
	}
	bool is_marked = roce_ecn(packet) == ROCE_ECN_MARKED;

	if (unlikely(is_marked))
		dcqcn_note_mark(qp);
	if (unlikely(qp->state == HW_QP_RTR) && qp->transport != ROCE_UD) {
		if (packet->traits & ROCE_IS_RESPONSE) {
			share->counters.drop_qp_state++;
			return false;
		}
		if (!qp->established)
			soft_qp_raise(qp, HW_EVENT_ESTABLISHED);
		qp->established = true;
	}
	if (unlikely(!soft_qp_is_reliable(qp))) {
		unreliable_receive(qp, packet);
		return false;
	}
	if (packet->traits & ROCE_IS_RESPONSE) {
		requester_receive(qp, packet);
		return false;
	}
	responder_receive(qp, packet, mbuf);
	return !is_marked;
}

/* For a multicast group, a DC target, or nobody. */
static __rte_noinline void deliver_elsewhere(struct soft_share *share, struct soft_queue *queue,
					     const struct rte_mbuf *mbuf,
					     const struct roce_packet *packet)
{
	const struct rte_ether_hdr *ethernet = rte_pktmbuf_mtod(mbuf, const struct rte_ether_hdr *);
	const struct roce_address *local = our_address(share->hca, packet);
	bool is_multicast = packet->qpn == ROCE_MULTICAST_QPN;

	if (!is_multicast &&
	    (local == NULL || queue == NULL || queue->object.type != &soft_dct_type))
		count_refusal(share, NULL, packet);
	else if (!has_default_pkey(packet))
		share->counters.drop_pkey++;
	else if (is_multicast)
		multicast_receive(share, mbuf, packet);
	else if ((packet->opcode & ROCE_TRANSPORT_MASK) != ROCE_DC || packet->traits == 0 ||
		 (packet->traits & ROCE_IS_RESPONSE))
		share->counters.drop_wrong_transport++;
	else
		dc_receive((struct soft_dct *)queue, local, &ethernet->src_addr, packet);
}

static inline struct soft_queue *find_queue(const struct soft_hca *hca,
					    const struct roce_packet *packet)
{
	struct soft_queue *queue = soft_find(
		hca, SOFT_QUEUES, unlikely(packet->qpn == 1) ? hca->function.qp1 : packet->qpn);

	if (unlikely((packet->opcode & ROCE_TRANSPORT_MASK) == ROCE_UD) && queue != NULL &&
	    queue->object.type == &soft_qp_type && ((struct soft_qp *)queue)->rss != NULL)
		return (struct soft_queue *)soft_rss_choose((struct soft_qp *)queue, packet);
	return queue;
}

/* From 48 to 80 bytes. */
static inline bool are_alike(const uint8_t *one, const uint8_t *other, uint32_t length)
{
	typedef uint64_t chunk __attribute__((vector_size(16), aligned(1)));
	const uint32_t offsets[] = { 0, 16, 32, length - 32, length - 16 };
	chunk difference = { 0 };

	for (size_t i = 0; i < RTE_DIM(offsets); i++)
		difference |=
			*(const chunk *)(one + offsets[i]) ^ *(const chunk *)(other + offsets[i]);
	return (difference[0] | difference[1]) == 0;
}

/*
 * Most requests repeat the one before, up to the PSN, and so would pass each check that it has
 * passed. frames[0] is that one. Returns how many after it were such, and have been delivered.
 */
static inline unsigned int deliver_alike(struct soft_share *share, struct soft_qp *qp,
					 struct roce_packet *packet, struct rte_mbuf **frames,
					 unsigned int count)
{
	const uint8_t *model = rte_pktmbuf_mtod(frames[0], const uint8_t *);
	const uint32_t length = frames[0]->data_len, ip = packet->ip - model;
	const uint32_t headers = packet->headers - model, payload = packet->payload - model;
	const uint32_t psn_at =
		headers - roce_opcodes[packet->opcode].prefix_bytes - sizeof(rte_be32_t);
	unsigned int next = 1;

	for (; next < count && frames[next]->data_len == length; next++) {
		const uint8_t *frame = rte_pktmbuf_mtod(frames[next], const uint8_t *);

		if (!are_alike(frame, model, psn_at) || unlikely(!soft_qp_is_receiving(qp)))
			break;
		packet->ip = frame + ip;
		packet->headers = frame + headers;
		packet->payload = frame + payload;
		roce_take_psn(packet, hw_load_be32(frame + psn_at));
		if (unlikely(!has_good_icrc(share, packet)))
			break;
		responder_receive(qp, packet, frames[next]);
	}
	share->counters.roce_received.packets += next - 1;
	share->counters.roce_received.bytes += (uint64_t)(next - 1) * length;
	return next - 1;
}

/* Takes the first of the frames, and maybe more. 0 if that one has gone to another share. */
static inline unsigned int receive_next(struct soft_share *share, struct rte_mbuf **frames,
					unsigned int count)
{
	struct rte_mbuf *mbuf = frames[0];
	const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);
	struct soft_counters *counters = &share->counters;
	struct roce_packet packet;
	enum roce_verdict verdict = roce_parse(&packet, frame, mbuf->data_len);

	if (unlikely(verdict == ROCE_OTHER_PROTOCOL)) {
		unsigned int plain = soft_ethernet_receive_plain(share, frames, count);

		return plain > 0 ? plain : soft_ethernet_receive(share, mbuf);
	}
	/* Somebody else's RoCE is just a frame, which a promiscuous queue may want. */
	if (unlikely(!is_our_mac(share->hca, frame)) &&
	    !((frame[0] & RTE_ETHER_GROUP_ADDR) &&
	      (verdict == ROCE_MALFORMED || packet.qpn == ROCE_MULTICAST_QPN)))
		return soft_ethernet_receive(share, mbuf);
	if (unlikely(verdict == ROCE_MALFORMED)) {
		counters->drop_malformed++;
		return 1;
	}
	struct soft_queue *queue = find_queue(share->hca, &packet);

	if (unlikely(queue != NULL && queue->share != share)) {
		counters->passed_to_share++;
		link_pass(&share->link, &queue->share->link, mbuf);
		return 0;
	}
	if (unlikely(!has_good_icrc(share, &packet)) && !flush_icrc_is_of_rxe(&packet)) {
		counters->drop_icrc++;
		return 1;
	}
	soft_traffic_add(&counters->roce_received, mbuf->data_len);
	if (unlikely(queue == NULL || queue->object.type != &soft_qp_type))
		deliver_elsewhere(share, queue, mbuf, &packet);
	else if (deliver(share, (struct soft_qp *)queue, &packet, mbuf))
		return 1 + deliver_alike(share, (struct soft_qp *)queue, &packet, frames, count);
	return 1;
}

void roce_receive(struct soft_share *share, struct rte_mbuf **frames, unsigned int count)
{
	faults_keep_signals(share->now);
	for (unsigned int done = 0; done < count;) {
		unsigned int taken = receive_next(share, frames + done, count - done);

		if (unlikely(taken == 0))
			frames[done++] = NULL;
		done += taken;
	}
	if (share->placing.length != 0)
		roce_finish_placing(share);
	rte_pktmbuf_free_bulk(frames, count);
}
