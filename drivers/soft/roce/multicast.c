/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/multicast.h"

#include <rte_bitops.h>

#include "device/datagram_groups.h"
#include "roce/unreliable.h"

/* Marks in an mbuf's port field, where no port can have put them. */
enum {
	FROM_US = RTE_MBUF_PORT_INVALID - 1,
	/* The first share to see a frame makes these for the others. */
	COPY_FROM_US = RTE_MBUF_PORT_INVALID - 2,
	COPY_FROM_WIRE = RTE_MBUF_PORT_INVALID - 3,
};

static void pass_copy(struct soft_share *from, struct soft_share *to, const struct rte_mbuf *frame,
		      uint16_t mark)
{
	struct rte_mbuf *copy = rte_pktmbuf_copy(frame, from->hca->port.pool, 0, UINT32_MAX);

	if (copy == NULL) {
		from->counters.drop_share_full++;
		return;
	}
	copy->port = mark;
	link_pass(&from->link, &to->link, copy);
}

void multicast_loop_back(struct soft_share *share, const uint8_t gid[16])
{
	if (soft_find_group(share->hca, gid) == NULL)
		return;
	link_seal(&share->link);
	pass_copy(share, share, share->link.fresh[share->link.built - 1], FROM_US);
}

static bool is_on_our_vlan(const struct soft_hca *hca, const struct roce_packet *packet)
{
	for (unsigned int i = 0; i < SOFT_ADDRESSES; i++) {
		const struct roce_address *address = &hca->function.addresses[i];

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

void multicast_receive(struct soft_share *share, const struct rte_mbuf *frame,
		       const struct roce_packet *packet)
{
	bool is_from_us = frame->port == FROM_US || frame->port == COPY_FROM_US;
	bool is_copy = frame->port == COPY_FROM_US || frame->port == COPY_FROM_WIRE;
	uint64_t served = is_copy ? UINT64_MAX : 0;
	uint8_t gid[16];

	roce_gid_of(packet, true, gid);
	const struct soft_group *group = soft_find_group(share->hca, gid);

	if (group == NULL || packet->traits == 0 ||
	    (packet->opcode & ROCE_TRANSPORT_MASK) != ROCE_UD ||
	    !is_on_our_vlan(share->hca, packet)) {
		share->counters.drop_not_for_us++;
		return;
	}
	for (uint32_t i = 0; i < group->count; i++) {
		struct soft_qp *qp = receiver_for(soft_find_qp(share->hca, group->members[i]),
						  packet, is_from_us);

		if (qp == NULL)
			continue;
		struct soft_share *owner = qp->queue.share;

		if (owner == share)
			unreliable_receive(qp, packet);
		else if ((served & RTE_BIT64(owner->link.queue)) == 0)
			pass_copy(share, owner, frame, is_from_us ? COPY_FROM_US : COPY_FROM_WIRE);
		served |= RTE_BIT64(owner->link.queue);
	}
}
