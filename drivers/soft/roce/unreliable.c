/* SPDX-License-Identifier: BSD-3-Clause */
#include "unreliable.h"

#include "responder.h"
#include "transmit.h"

/* Each share gets its own copy of a multicast frame, marked in a way that no port could. */
enum {
	FROM_US = RTE_MBUF_PORT_INVALID - 1,
	/* The first share to see a frame makes these for the others. */
	COPY_FROM_US = RTE_MBUF_PORT_INVALID - 2,
	COPY_FROM_WIRE = RTE_MBUF_PORT_INVALID - 3,
};

static void pass_copy(struct soft_share *from, struct soft_share *to, const struct rte_mbuf *frame,
		      uint16_t mark)
{
	struct rte_mbuf *copy = soft_share_copy(from, frame);

	if (copy == NULL)
		return;
	copy->port = mark;
	soft_share_pass(from, to, copy);
}

struct soft_group *soft_find_group(const struct roce_port *port, const uint8_t gid[16])
{
	const struct soft_table *groups = &port->groups;

	for (uint32_t number = 0, seen = 0; seen < groups->count; number++) {
		struct soft_group *group = soft_table_find(groups, number);

		if (group != NULL && memcmp(group->gid, gid, sizeof(group->gid)) == 0)
			return group;
		seen += group != NULL;
	}
	return NULL;
}

/* Gives this device's members the frame that was just built, which the wire will not return. */
static void loop_back(struct roce_share *roce, const uint8_t gid[16])
{
	struct soft_share *share = roce->share;

	if (soft_find_group(roce->port, gid) == NULL)
		return;
	roce_append_icrcs(roce);
	pass_copy(share, share, share->burst.frames[share->burst.built - 1], FROM_US);
}

static enum hw_cqe_syndrome send_datagram(struct soft_qp *qp, const struct roce_wqe *wqe)
{
	const struct hw_address_vector *vector = &wqe->vector;
	struct roce_path path;

	if (wqe->length > ROCE_MAX_MTU ||
	    wqe->length + HW_ROCE_OVERHEAD + HW_PORT_MTU_OVERHEAD > qp->queue.share->mtu)
		return HW_SYNDROME_LOCAL_LENGTH;
	if (!(vector->qpn & RTE_BE32(HW_VECTOR_LONG_FORM)))
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	/* An address can go while a datagram waits, and that must not be the end of QP 1. */
	if (!roce_path_from_vector(&path, qp->roce->port, vector)) {
		soft_qp_counters(qp)->drop_no_route++;
		return HW_SYNDROME_NONE;
	}
	enum hw_cqe_syndrome syndrome = roce_send_payload(qp, &path, wqe, 0);

	if (syndrome == HW_SYNDROME_NONE && (vector->mac[0] & RTE_ETHER_GROUP_ADDR))
		loop_back(qp->roce, vector->gid);
	return syndrome;
}

/* One packet of the oldest WQE. False if the QP has to wait. */
static bool send_next(struct soft_qp *qp)
{
	struct requester *requester = &qp->requester;
	struct roce_wqe wqe;

	if (!soft_sq_has_work(&qp->queue))
		return false;
	enum hw_cqe_syndrome syndrome = roce_read_wqe(qp, qp->queue.sq.started, &wqe);

	if (syndrome == HW_SYNDROME_NONE && wqe.traits == 0)
		return roce_run_silent_wqe(qp, &wqe);
	if (syndrome == HW_SYNDROME_NONE && requester->offset > wqe.length)
		syndrome = HW_SYNDROME_LOCAL_QP_OPERATION; /* the driver has written over it */
	if (syndrome == HW_SYNDROME_NONE)
		syndrome = qp->transport == ROCE_UD
				   ? send_datagram(qp, &wqe)
				   : roce_send_payload(qp, &qp->path, &wqe, requester->offset);
	if (syndrome != HW_SYNDROME_NONE) {
		soft_qp_fail_send(qp, syndrome);
		return false;
	}
	requester->fresh_psn = ++requester->next_psn;
	requester->offset += 1U << qp->mtu_shift;
	if (requester->offset >= wqe.length) {
		requester->offset = 0;
		qp->queue.sq.started += wqe.control.blocks;
		soft_sq_complete(&qp->queue, wqe.control.opcode, wqe.control.flags,
				 wqe.control.blocks, 0);
	}
	return qp->queue.state == HW_QP_RTS;
}

bool unreliable_send(struct soft_qp *qp)
{
	bool more = true;

	for (unsigned int i = 0;
	     more && i < SOFT_WQES_PER_TURN && burst_room(&qp->queue.share->burst) > 0; i++)
		more = send_next(qp);
	return more;
}

/* The buffer begins with 40 bytes that end with the IP header. */
static enum hw_cqe_syndrome store_datagram(struct soft_qp *qp, const struct roce_packet *packet)
{
	uint32_t header_bytes = packet->ipv6 ? ROCE_IPV6_BYTES : ROCE_IPV4_BYTES;
	uint8_t grh[HW_GRH_BYTES] = { 0 };

	memcpy(grh + sizeof(grh) - header_bytes, packet->ip, header_bytes);
	enum hw_cqe_syndrome syndrome = soft_rq_scatter(&qp->queue, 0, grh, sizeof(grh));

	if (syndrome != HW_SYNDROME_NONE)
		return syndrome;
	return soft_rq_scatter(&qp->queue, sizeof(grh), packet->payload, packet->length);
}

static void complete_datagram(struct soft_qp *qp, const struct roce_packet *packet,
			      uint32_t source_qpn)
{
	bool has_immediate = packet->traits & ROCE_HAS_IMM;
	struct soft_cq *cq;
	struct hw_cqe *entry = soft_rq_claim_cqe(&qp->queue, &cq);

	if (entry == NULL)
		return;
	entry->length = rte_cpu_to_be_32(HW_GRH_BYTES + packet->length);
	entry->flags_source_qpn = rte_cpu_to_be_32(
		HW_CQE_HAS_GRH | (packet->ipv6 ? HW_CQE_GRH_IPV6 : HW_CQE_GRH_IPV4) |
		(source_qpn & ROCE_NUMBER_MASK));
	entry->immediate = has_immediate ? roce_immediate(packet) : rte_cpu_to_be_32(packet->pkey);
	if (packet->vlan != ROCE_NO_VLAN) {
		entry->header_types = HW_CQE_VLAN_STRIPPED;
		memcpy(&entry->vlan, packet->ip - RTE_VLAN_HLEN, sizeof(entry->vlan));
	}
	soft_cq_publish(cq, entry, has_immediate ? HW_CQE_RECEIVE_IMM : HW_CQE_RECEIVE,
			packet->solicited);
}

/* Anyone can send a datagram, so none makes the QP fail; and QP 1 keeps even its buffer. */
static void receive_datagram(struct soft_qp *qp, const struct roce_packet *packet)
{
	const struct roce_deth *deth = (const struct roce_deth *)packet->headers - 1;
	struct soft_counters *counters = soft_qp_counters(qp);

	if (rte_be_to_cpu_32(deth->qkey) != qp->qkey) {
		counters->drop_qkey++;
		return;
	}
	/* So a buffer of the MTU and the GRH is never too short. */
	if (packet->length > ROCE_MAX_MTU) {
		counters->drop_unreliable++;
		return;
	}
	if (!soft_rq_has_buffer(&qp->queue)) {
		counters->drop_no_receive++;
		return;
	}
	enum hw_cqe_syndrome syndrome = store_datagram(qp, packet);

	if (syndrome == HW_SYNDROME_NONE) {
		complete_datagram(qp, packet, rte_be_to_cpu_32(deth->source_qpn));
		return;
	}
	counters->drop_unreliable++;
	if (syndrome != HW_SYNDROME_LOCAL_LENGTH || qp->queue.object.number != qp->roce->port->qp1)
		soft_rq_complete_in_error(&qp->queue, syndrome);
	if (syndrome != HW_SYNDROME_LOCAL_LENGTH)
		soft_queue_fail(&qp->queue);
}

/* A gap loses the rest of its message, and the next message starts afresh. */
static void receive_connected(struct soft_qp *qp, const struct roce_packet *packet)
{
	struct responder *responder = &qp->responder;

	if ((packet->traits & ROCE_STARTS) || packet->psn != responder->expected_psn)
		responder->message = 0;
	responder->expected_psn = packet->psn;
	if (responder_execute(qp, packet) == ROCE_ACK)
		return;
	soft_qp_counters(qp)->drop_unreliable++;
	responder->message = 0;
	if (responder->failure_was_reported)
		soft_queue_fail(&qp->queue);
}

void unreliable_receive(struct soft_qp *qp, const struct roce_packet *packet)
{
	if (packet->traits == 0)
		soft_qp_counters(qp)->drop_unreliable++;
	else if (qp->transport == ROCE_UD)
		receive_datagram(qp, packet);
	else
		receive_connected(qp, packet);
}

struct soft_qp *soft_rss_choose(const struct soft_qp *parent, const struct roce_packet *packet)
{
	const struct roce_deth *deth = (const struct roce_deth *)packet->headers - 1;

	if (packet->traits == 0 || !soft_qp_is_receiving(parent))
		return NULL;
	uint32_t hash = datagram_hash(parent->rss->key, packet->payload, packet->length,
				      packet->ip + (packet->ipv6 ? 8 : 12), packet->ipv6 ? 16 : 4,
				      rte_be_to_cpu_32(deth->source_qpn) & ROCE_NUMBER_MASK);
	struct soft_qp *child =
		soft_find_qp(parent->queue.queues, parent->rss->children[hash & parent->rss->mask]);

	return child != NULL && child->transport == ROCE_UD && child->queue.pd == parent->queue.pd
		       ? child
		       : NULL;
}

static bool is_on_our_vlan(const struct roce_port *port, const struct roce_packet *packet)
{
	for (unsigned int i = 0; i < SOFT_ADDRESSES; i++) {
		const struct roce_address *address = &port->addresses[i];

		if (address->valid && address->vlan == packet->vlan)
			return true;
	}
	return false;
}

/* The QP that gets this member's copy, or NULL. */
static struct soft_qp *receiver_for(struct soft_qp *member, const struct roce_packet *packet,
				    bool is_from_us)
{
	const struct roce_deth *deth = (const struct roce_deth *)packet->headers - 1;

	if (is_from_us && HW_GET(qpc, member->context, block_lb_mc) &&
	    member->source_qpn == rte_be_to_cpu_32(deth->source_qpn))
		return NULL;
	struct soft_qp *qp = member->rss != NULL ? soft_rss_choose(member, packet) : member;

	return qp != NULL && soft_qp_is_receiving(qp) ? qp : NULL;
}

void multicast_receive(struct roce_share *roce, const struct rte_mbuf *frame,
		       const struct roce_packet *packet)
{
	struct soft_share *share = roce->share;
	bool is_from_us = frame->port == FROM_US || frame->port == COPY_FROM_US;
	bool is_copy = frame->port == COPY_FROM_US || frame->port == COPY_FROM_WIRE;
	uint64_t served = is_copy ? UINT64_MAX : 0;
	uint8_t gid[16];

	roce_gid_of(packet, true, gid);
	const struct soft_group *group = soft_find_group(roce->port, gid);

	if (group == NULL || packet->traits == 0 ||
	    (packet->opcode & ROCE_TRANSPORT_MASK) != ROCE_UD ||
	    !is_on_our_vlan(roce->port, packet)) {
		share->counters.drop_not_for_us++;
		return;
	}
	for (uint32_t i = 0; i < group->count; i++) {
		struct soft_qp *qp = receiver_for(soft_find_qp(roce->queues, group->members[i]),
						  packet, is_from_us);

		if (qp == NULL)
			continue;
		struct soft_share *owner = qp->queue.share;

		if (owner == share)
			unreliable_receive(qp, packet);
		else if ((served & RTE_BIT64(owner->index)) == 0)
			pass_copy(share, owner, frame, is_from_us ? COPY_FROM_US : COPY_FROM_WIRE);
		served |= RTE_BIT64(owner->index);
	}
}
