/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps that take a parsed packet to its transport. receive_burst() orders them. */
#ifndef SLUICE_SOFT_DELIVER_H
#define SLUICE_SOFT_DELIVER_H

#include "responder.h"
#include "unreliable.h"

/* Whether an entry of the address table has this MAC. */
bool roce_has_other_mac(const struct roce_port *port, const uint8_t *mac);

/* Somebody else's RoCE is just a frame, which a promiscuous Ethernet queue may want. */
static inline bool roce_is_for_us(const struct roce_share *roce, const uint8_t *frame,
				  enum roce_verdict verdict, const struct roce_packet *packet)
{
	return verdict != ROCE_OTHER_PROTOCOL &&
	       (likely(memcmp(frame, &roce->share->mac, RTE_ETHER_ADDR_LEN) == 0) ||
		roce_has_other_mac(roce->port, frame) ||
		((frame[0] & RTE_ETHER_GROUP_ADDR) &&
		 (verdict == ROCE_MALFORMED || packet->qpn == ROCE_MULTICAST_QPN)));
}

/* The queue that a packet names, which may be another share's; or NULL. */
static inline struct soft_queue *roce_find_queue(const struct roce_share *roce,
						 const struct roce_packet *packet)
{
	struct soft_queue *queue = soft_table_find(
		&roce->queues->queues, unlikely(packet->qpn == 1) ? roce->port->qp1 : packet->qpn);

	if (unlikely((packet->opcode & ROCE_TRANSPORT_MASK) == ROCE_UD) && queue != NULL &&
	    queue->kind == SOFT_QP && ((struct soft_qp *)queue)->rss != NULL)
		return (struct soft_queue *)soft_rss_choose((struct soft_qp *)queue, packet);
	return queue;
}

/* For the function below. False, with no ICRC, if the pending payload's memory has gone. */
bool roce_place_pending_during_icrc(struct roce_share *roce, const struct roce_packet *packet,
				    uint32_t *crc);

/* The copy of an earlier packet's payload hides behind the multiplications for this one's ICRC. */
static inline bool roce_place_pending_and_check_icrc(struct roce_share *roce,
						     const struct roce_packet *packet)
{
	if (roce->pending.copy.length != 0) {
		uint32_t crc;
		bool is_placed = roce_place_pending_during_icrc(roce, packet, &crc);

		roce->pending.copy.length = 0;
		if (likely(is_placed))
			return crc == roce_carried_icrc(packet);
		roce_fail_placing(&roce->pending);
	}
	return icrc.compute(packet->ip, packet->ip_length - ROCE_ICRC_BYTES, packet->ipv6) ==
	       roce_carried_icrc(packet);
}

/*
 * Gives the packet of frames[0], whose ICRC is good, to its queue's transport. That places the
 * payload and writes any CQE. Returns how many frames it has dealt with, which stay the caller's.
 */
unsigned int roce_deliver(struct roce_share *roce, struct soft_queue *queue,
			  struct roce_packet *packet, struct rte_mbuf **frames, unsigned int count);

#endif
