/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/receive.h"

#include "device/datagram_groups.h"
#include "device/dct.h"
#include "ethernet/ethernet.h"
#include "roce/dc.h"
#include "roce/flush_icrc.h"
#include "roce/multicast.h"
#include "roce/unreliable.h"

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

static inline void deliver(struct soft_share *share, struct soft_qp *qp,
			   const struct roce_packet *packet, struct rte_mbuf *mbuf)
{
	if (unlikely(!has_default_pkey(packet) ||
		     (packet->opcode & ROCE_TRANSPORT_MASK) != qp->transport ||
		     !soft_qp_is_receiving(qp) || !is_addressed_to(qp, packet))) {
		deliver_stranger(share, qp, packet);
		return;
	}
	if (unlikely(roce_ecn(packet) == ROCE_ECN_MARKED))
		dcqcn_note_mark(qp);
	if (unlikely(qp->state == HW_QP_RTR) && qp->transport != ROCE_UD) {
		if (packet->traits & ROCE_IS_RESPONSE) {
			share->counters.drop_qp_state++;
			return;
		}
		if (!qp->established)
			soft_qp_raise(qp, HW_EVENT_ESTABLISHED);
		qp->established = true;
	}
	if (unlikely(!soft_qp_is_reliable(qp)))
		unreliable_receive(qp, packet);
	else if (packet->traits & ROCE_IS_RESPONSE)
		requester_receive(qp, packet);
	else
		responder_receive(qp, packet, mbuf);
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

/* False if the mbuf has gone to another share. */
static inline bool receive_frame(struct soft_share *share, struct rte_mbuf *mbuf)
{
	const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);
	struct soft_counters *counters = &share->counters;
	struct roce_packet packet;
	enum roce_verdict verdict = roce_parse(&packet, frame, mbuf->data_len);

	if (unlikely(verdict == ROCE_OTHER_PROTOCOL))
		return soft_ethernet_receive(share, mbuf);
	if (unlikely(verdict == ROCE_MALFORMED)) {
		counters->drop_malformed++;
		return true;
	}
	if (unlikely(!is_our_mac(share->hca, frame)) &&
	    !(packet.qpn == ROCE_MULTICAST_QPN && (frame[0] & RTE_ETHER_GROUP_ADDR))) {
		counters->drop_not_for_us++;
		return true;
	}
	struct soft_queue *queue = find_queue(share->hca, &packet);

	if (unlikely(queue != NULL && queue->share != share)) {
		counters->passed_to_share++;
		link_pass(&share->link, &queue->share->link, mbuf);
		return false;
	}
	if (unlikely(!roce_icrc_is_good(&packet, &share->placing)) &&
	    !flush_icrc_is_excused(share->hca, &packet)) {
		counters->drop_icrc++;
		return true;
	}
	soft_traffic_add(&counters->roce_received, mbuf->data_len);
	if (likely(queue != NULL && queue->object.type == &soft_qp_type))
		deliver(share, (struct soft_qp *)queue, &packet, mbuf);
	else
		deliver_elsewhere(share, queue, mbuf, &packet);
	return true;
}

void roce_receive(struct soft_share *share, struct rte_mbuf **frames, unsigned int count)
{
	unsigned int used = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (receive_frame(share, frames[i]))
			frames[used++] = frames[i];
	}
	roce_finish_placing(share);
	rte_pktmbuf_free_bulk(frames, used);
}
