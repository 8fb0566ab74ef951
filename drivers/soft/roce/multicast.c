/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/multicast.h"

#include "device/datagram_groups.h"
#include "roce/unreliable.h"

/* In an mbuf's port field, where no port can have put them. */
enum { COPY_FROM_WIRE = RTE_MBUF_PORT_INVALID - 1, COPY_FROM_US = RTE_MBUF_PORT_INVALID - 2 };

static void copy_to_shares(struct soft_share *from, const struct soft_group *group,
			   const struct rte_mbuf *frame, uint16_t mark)
{
	const struct soft_hca *hca = from->hca;
	uint64_t served = mark == COPY_FROM_WIRE ? RTE_BIT64(from->link.queue) : 0;

	for (uint32_t i = 0; i < group->count; i++) {
		struct soft_share *share = soft_find_qp(hca, group->members[i])->queue.share;

		if (served & RTE_BIT64(share->link.queue))
			continue;
		served |= RTE_BIT64(share->link.queue);
		struct rte_mbuf *copy = rte_pktmbuf_copy(frame, hca->port.pool, 0, UINT32_MAX);

		if (copy == NULL) {
			from->counters.drop_share_full++;
			continue;
		}
		copy->port = mark;
		link_pass(&from->link, &share->link, copy);
	}
}

void multicast_loop_back(struct soft_share *share, const uint8_t gid[16])
{
	const struct soft_group *group = soft_find_group(share->hca, gid);

	if (group == NULL)
		return;
	link_seal(&share->link);
	copy_to_shares(share, group, share->link.fresh[share->link.built - 1], COPY_FROM_US);
}

void multicast_receive(struct soft_share *share, const struct rte_mbuf *frame,
		       const struct roce_packet *packet)
{
	const struct roce_deth *deth = (const struct roce_deth *)packet->headers - 1;
	uint8_t gid[16];

	roce_gid_of(packet, true, gid);
	const struct soft_group *group = soft_find_group(share->hca, gid);

	if (group == NULL || packet->traits == 0 ||
	    (packet->opcode & ROCE_TRANSPORT_MASK) != ROCE_UD) {
		share->counters.drop_not_for_us++;
		return;
	}
	if (frame->port != COPY_FROM_WIRE && frame->port != COPY_FROM_US)
		copy_to_shares(share, group, frame, COPY_FROM_WIRE);
	for (uint32_t i = 0; i < group->count; i++) {
		struct soft_qp *qp = soft_find_qp(share->hca, group->members[i]);

		if (qp->queue.share != share || !soft_qp_is_receiving(qp))
			continue;
		bool is_own = frame->port == COPY_FROM_US &&
			      qp->source_qpn == rte_be_to_cpu_32(deth->source_qpn);

		if (!is_own || !HW_GET(qpc, qp->context, block_lb_mc))
			unreliable_receive(qp, packet);
	}
}
