/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/receive.h"

#include "device/qp.h"
#include "ethernet/ethernet.h"
#include "roce/flush_icrc.h"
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

static bool is_our_address(const struct soft_hca *hca, const struct roce_packet *packet)
{
	for (unsigned int i = 0; i < SOFT_ADDRESSES; i++) {
		if (roce_is_addressed_to(packet, &hca->function.addresses[i]))
			return true;
	}
	return false;
}

/* Either kind of membership of the default partition talks to a full member. */
static bool has_default_pkey(const struct roce_packet *packet)
{
	return (packet->pkey | 0x8000) == ROCE_DEFAULT_PKEY;
}

static bool is_receiving(const struct soft_qp *qp)
{
	return qp->state == HW_QP_RTS || qp->state == HW_QP_RTR;
}

static __rte_noinline void count_refusal(struct soft_share *share, const struct soft_qp *qp,
					 const struct roce_packet *packet)
{
	struct soft_counters *counters = &share->counters;

	if (!is_our_address(share->hca, packet))
		counters->drop_not_for_us++;
	else if (qp == NULL)
		counters->drop_no_qp++;
	else if (!has_default_pkey(packet))
		counters->drop_pkey++;
	else if ((packet->opcode & ROCE_TRANSPORT_MASK) != qp->transport)
		counters->drop_wrong_transport++;
	else if (!is_receiving(qp))
		counters->drop_qp_state++;
	else
		counters->drop_wrong_peer++;
}

static inline bool is_addressed_to(const struct soft_qp *qp, const struct roce_packet *packet)
{
	return unlikely(qp->transport == ROCE_UD) ? is_our_address(qp->hca, packet)
						  : roce_path_matches(&qp->path, packet);
}

static inline void deliver(struct soft_share *share, struct soft_qp *qp,
			   const struct roce_packet *packet)
{
	if (unlikely(qp == NULL || !has_default_pkey(packet) ||
		     (packet->opcode & ROCE_TRANSPORT_MASK) != qp->transport || !is_receiving(qp) ||
		     !is_addressed_to(qp, packet))) {
		count_refusal(share, qp, packet);
		return;
	}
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
		responder_receive(qp, packet);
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
	if (unlikely(!is_our_mac(share->hca, frame))) {
		counters->drop_not_for_us++;
		return true;
	}
	struct soft_qp *qp = soft_find_qp(
		share->hca, unlikely(packet.qpn == 1) ? share->hca->function.qp1 : packet.qpn);

	if (unlikely(qp != NULL && qp->queue.share != share)) {
		counters->passed_to_share++;
		link_pass(&share->link, &qp->queue.share->link, mbuf);
		return false;
	}
	if (unlikely(!roce_icrc_is_good(&packet, &share->placing)) &&
	    !flush_icrc_is_excused(share->hca, &packet)) {
		counters->drop_icrc++;
		return true;
	}
	soft_traffic_add(&counters->roce_received, mbuf->data_len);
	deliver(share, qp, &packet);
	return true;
}

void roce_receive(struct soft_share *share, struct rte_mbuf **frames, unsigned int count)
{
	unsigned int used = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (receive_frame(share, frames[i]))
			frames[used++] = frames[i];
	}
	if (share->placing.length > 0)
		memcpy(share->placing.to, share->placing.from, share->placing.length);
	share->placing.length = 0;
	rte_pktmbuf_free_bulk(frames, used);
}
