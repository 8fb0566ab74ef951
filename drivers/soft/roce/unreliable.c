/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/unreliable.h"

#include "device/local_work.h"
#include "device/receive_queue.h"
#include "roce/multicast.h"
#include "roce/request.h"

static enum hw_cqe_syndrome send_datagram(struct soft_qp *qp, const struct soft_work *work)
{
	const struct soft_function *function = &qp->hca->function;
	const struct hw_address_vector *vector = &work->vector;
	struct roce_path path;

	if (work->length > ROCE_MAX_MTU ||
	    work->length + HW_ROCE_OVERHEAD + HW_PORT_MTU_OVERHEAD > function->mtu)
		return HW_SYNDROME_LOCAL_LENGTH;
	if (!(vector->qpn & RTE_BE32(HW_VECTOR_LONG_FORM)))
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	/* An address can go while a datagram waits, and that must not be the end of QP 1. */
	if (!roce_path_from_vector(&path, qp->hca, vector)) {
		soft_qp_counters(qp)->drop_no_route++;
		return HW_SYNDROME_NONE;
	}
	enum hw_cqe_syndrome syndrome = roce_send_payload(qp, &path, work, 0);

	if (syndrome == HW_SYNDROME_NONE && (vector->mac[0] & RTE_ETHER_GROUP_ADDR))
		multicast_loop_back(qp->queue.share, vector->gid);
	return syndrome;
}

/* One packet of the oldest WQE. False if the QP has to wait. */
static bool send_next(struct soft_qp *qp)
{
	struct requester *requester = &qp->requester;
	struct soft_work work;

	if (!soft_sq_has_work(qp))
		return false;
	enum hw_cqe_syndrome syndrome = soft_sq_read(qp, qp->sq.started, &work);

	if (syndrome == HW_SYNDROME_NONE && work.traits == 0)
		return soft_run_local_work(qp, &work);
	if (syndrome == HW_SYNDROME_NONE && requester->offset > work.length)
		syndrome = HW_SYNDROME_LOCAL_QP_OPERATION; /* the driver has written over it */
	if (syndrome == HW_SYNDROME_NONE)
		syndrome = qp->transport == ROCE_UD
				   ? send_datagram(qp, &work)
				   : roce_send_payload(qp, &qp->path, &work, requester->offset);
	if (syndrome != HW_SYNDROME_NONE) {
		soft_qp_fail_send(qp, syndrome);
		return false;
	}
	requester->fresh_psn = ++requester->next_psn;
	requester->offset += 1U << qp->mtu_shift;
	if (requester->offset >= work.length) {
		requester->offset = 0;
		qp->sq.started += work.blocks;
		soft_sq_complete(qp, work.opcode, work.flags, work.blocks, 0);
	}
	return qp->state == HW_QP_RTS;
}

bool unreliable_send(struct soft_qp *qp)
{
	bool more = true;

	for (unsigned int i = 0;
	     more && i < SOFT_WQES_PER_TURN && link_room(&qp->queue.share->link) > 0; i++)
		more = send_next(qp);
	return more;
}

/* The buffer begins with 40 bytes that end with the IP header. */
static enum hw_cqe_syndrome store_datagram(struct soft_qp *qp, const struct roce_packet *packet)
{
	uint32_t header_bytes = packet->ipv6 ? ROCE_IPV6_BYTES : ROCE_IPV4_BYTES;
	uint8_t grh[HW_GRH_BYTES] = { 0 };

	memcpy(grh + sizeof(grh) - header_bytes, packet->ip, header_bytes);
	enum hw_cqe_syndrome syndrome = soft_rq_scatter(qp, 0, grh, sizeof(grh));

	if (syndrome != HW_SYNDROME_NONE)
		return syndrome;
	return soft_rq_scatter(qp, sizeof(grh), packet->payload, packet->length);
}

static void complete_datagram(struct soft_qp *qp, const struct roce_packet *packet,
			      uint32_t source_qpn)
{
	bool has_immediate = packet->traits & ROCE_HAS_IMM;
	struct soft_cq *cq;
	struct hw_cqe *entry = soft_rq_claim_cqe(qp, &cq);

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
	if (!soft_rq_has_buffer(qp)) {
		counters->drop_no_receive++;
		return;
	}
	enum hw_cqe_syndrome syndrome = store_datagram(qp, packet);

	if (syndrome == HW_SYNDROME_NONE) {
		complete_datagram(qp, packet, rte_be_to_cpu_32(deth->source_qpn));
		return;
	}
	counters->drop_unreliable++;
	if (syndrome != HW_SYNDROME_LOCAL_LENGTH ||
	    qp->queue.object.number != qp->hca->function.qp1)
		soft_rq_complete_in_error(qp, syndrome);
	if (syndrome != HW_SYNDROME_LOCAL_LENGTH)
		soft_qp_fail(qp);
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
		soft_qp_fail(qp);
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
