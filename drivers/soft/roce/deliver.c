/* SPDX-License-Identifier: BSD-3-Clause */
#include "deliver.h"

#include "dc.h"
#include "dcqcn.h"
#include "requester.h"

bool roce_place_pending_during_icrc(struct roce_share *roce, const struct roce_packet *packet,
				    uint32_t *crc)
{
	const struct icrc_copy *copy = &roce->pending.copy;
	struct access_call call;

	if (!soft_region_begin(roce->pending.region, &call, copy->to, copy->length) ||
	    ACCESS_HAS_FAULTED(&call))
		return access_end(false);
	*crc = icrc.compute_beside(packet->ip, packet->ip_length - ROCE_ICRC_BYTES, packet->ipv6,
				   copy);
	return access_end(true);
}

bool roce_has_other_mac(const struct roce_port *port, const uint8_t *mac)
{
	for (unsigned int i = 0; i < SOFT_ADDRESSES; i++) {
		if (port->addresses[i].valid &&
		    memcmp(mac, &port->addresses[i].mac, RTE_ETHER_ADDR_LEN) == 0)
			return true;
	}
	return false;
}

static const struct roce_address *our_address(const struct roce_port *port,
					      const struct roce_packet *packet)
{
	for (unsigned int i = 0; i < SOFT_ADDRESSES; i++) {
		if (roce_is_addressed_to(packet, &port->addresses[i]))
			return &port->addresses[i];
	}
	return NULL;
}

/* Either kind of membership of the default partition talks to a full member. */
static bool has_default_pkey(const struct roce_packet *packet)
{
	return (packet->pkey | 0x8000) == ROCE_DEFAULT_PKEY;
}

static __rte_noinline void count_refusal(struct roce_share *roce, const struct soft_qp *qp,
					 const struct roce_packet *packet)
{
	struct soft_counters *counters = &roce->share->counters;

	if (our_address(roce->port, packet) == NULL)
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
		return our_address(qp->roce->port, packet) != NULL;
	/* A DC initiator takes no requests. */
	return roce_path_matches(&qp->path, packet) &&
	       (likely(qp->transport != ROCE_DC) || (packet->traits & ROCE_IS_RESPONSE));
}

/* Of another transport, or not for this QP at all. */
static __rte_noinline void deliver_stranger(struct roce_share *roce, struct soft_qp *qp,
					    const struct roce_packet *packet)
{
	if (packet->opcode == ROCE_CNP && has_default_pkey(packet) && soft_qp_is_receiving(qp) &&
	    is_addressed_to(qp, packet))
		dcqcn_take_cnp(qp);
	else
		count_refusal(roce, qp, packet);
}

/*
 * The checks of IBTA 9.6.1 on a packet for a QP, and then its transport.
 * True if a packet with the same headers could go straight to the responder.
 */
static inline bool deliver(struct roce_share *roce, struct soft_qp *qp,
			   const struct roce_packet *packet, struct rte_mbuf *mbuf)
{
	if (unlikely(!has_default_pkey(packet) ||
		     (packet->opcode & ROCE_TRANSPORT_MASK) != qp->transport ||
		     !soft_qp_is_receiving(qp) || !is_addressed_to(qp, packet))) {
		deliver_stranger(roce, qp, packet);
		return false;
	}
	bool is_marked = roce_ecn(packet) == ROCE_ECN_MARKED;

	if (unlikely(is_marked))
		dcqcn_note_mark(qp);
	if (unlikely(qp->queue.state == HW_QP_RTR) && qp->transport != ROCE_UD) {
		if (packet->traits & ROCE_IS_RESPONSE) {
			roce->share->counters.drop_qp_state++;
			return false;
		}
		if (!qp->established)
			soft_queue_raise(&qp->queue, HW_EVENT_ESTABLISHED);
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
static __rte_noinline void deliver_elsewhere(struct roce_share *roce, struct soft_queue *queue,
					     const struct rte_mbuf *mbuf,
					     const struct roce_packet *packet)
{
	const struct rte_ether_hdr *ethernet = rte_pktmbuf_mtod(mbuf, const struct rte_ether_hdr *);
	const struct roce_address *ours = our_address(roce->port, packet);
	bool is_multicast = packet->qpn == ROCE_MULTICAST_QPN;

	if (!is_multicast && (ours == NULL || queue == NULL || queue->kind != SOFT_DCT))
		count_refusal(roce, NULL, packet);
	else if (!has_default_pkey(packet))
		roce->share->counters.drop_pkey++;
	else if (is_multicast)
		multicast_receive(roce, mbuf, packet);
	else if ((packet->opcode & ROCE_TRANSPORT_MASK) != ROCE_DC || packet->traits == 0 ||
		 (packet->traits & ROCE_IS_RESPONSE))
		roce->share->counters.drop_wrong_transport++;
	else
		dc_receive(roce, (struct soft_dct *)queue, ours, &ethernet->src_addr, packet);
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
 * Without this, the rate of 8-byte SENDs is 13% lower.
 */
static inline unsigned int deliver_alike(struct roce_share *roce, struct soft_qp *qp,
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
		if (unlikely(!roce_place_pending_and_check_icrc(roce, packet)))
			break;
		responder_receive(qp, packet, frames[next]);
	}
	roce->share->counters.roce_received.packets += next - 1;
	roce->share->counters.roce_received.bytes += (uint64_t)(next - 1) * length;
	return next - 1;
}

unsigned int roce_deliver(struct roce_share *roce, struct soft_queue *queue,
			  struct roce_packet *packet, struct rte_mbuf **frames, unsigned int count)
{
	struct soft_qp *qp = (struct soft_qp *)queue;

	soft_traffic_add(&roce->share->counters.roce_received, frames[0]->data_len);
	if (unlikely(queue == NULL || queue->kind != SOFT_QP))
		deliver_elsewhere(roce, queue, frames[0], packet);
	else if (deliver(roce, qp, packet, frames[0]))
		return 1 + deliver_alike(roce, qp, packet, frames, count);
	return 1;
}
