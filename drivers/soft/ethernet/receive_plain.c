/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs of the commonest frames: untagged TCP or UDP over plain IPv4, on a route that is remembered,
 * into one buffer. It does what steering.c and receive.c would, with their checks made once a run.
 */
#include "ethernet/direct.h"
#include "ethernet/ethernet.h"
#include "ethernet/frame_sums.h"
#include "ethernet/queues.h"

/* An RQ and its CQ, as far as one run uses them. */
struct lane {
	const struct hw_data_segment *segments;
	struct hw_cqe *entries;
	struct direct_key key;
	uint32_t segment_mask;
	uint32_t entry_mask;
};

static __rte_always_inline bool open_lane(struct lane *lane, const struct soft_share *share,
					  const struct work_queue *work)
{
	const struct soft_cq *cq = work->cq;

	*lane = (struct lane){ .segments = (const void *)direct_ring(work),
			       .entries = (void *)(uintptr_t)cq->memory.base,
			       .segment_mask = work->size - 1,
			       .entry_mask = (1U << cq->log_size) - 1 };
	return lane->segments != NULL && cq->share == share && work->state == HW_WQ_READY &&
	       1U << work->log_stride == HW_SEGMENT_BYTES && cq->memory.direct &&
	       1U << cq->log_stride == sizeof(struct hw_cqe);
}

static __rte_always_inline bool deliver(struct lane *lane, struct work_queue *work,
					const struct frame *frame,
					const struct ethernet_verdict *verdict, rte_be64_t now)
{
	struct soft_cq *cq = work->cq;
	uint16_t index = work->completed;
	const struct hw_data_segment *segment = &lane->segments[index & lane->segment_mask];
	uint16_t sum;

	if (unlikely(!work_queue_has_work(work) || !soft_cq_has_room(cq)))
		return false;
	/* As a signed number, so that the flag in its top bit leaves the buffer to receive.c. */
	int32_t room = rte_be_to_cpu_32(SOFT_READ_ONCE(segment->length));
	uint8_t *buffer = room >= (int32_t)frame->length
				  ? direct_buffer(work, &lane->key, segment, room, SOFT_LOCAL_WRITE)
				  : NULL;

	if (unlikely(buffer == NULL))
		return false;
	direct_copy(buffer, frame->bytes, frame->length);
	struct hw_cqe *entry = &lane->entries[cq->produced & lane->entry_mask];
	uint8_t checks = frame_verify_inline(frame, RTE_ETHER_HDR_LEN, &sum);

	memset(entry, 0, offsetof(struct hw_cqe, timestamp));
	entry->timestamp = now;
	entry->signature = 0;
	entry->user_index = work->user_index;
	entry->wqe_counter = rte_cpu_to_be_16(index);
	ethernet_describe_frame(entry, frame, 0, verdict);
	entry->checksum_flags = checks;
	entry->checksum = sum;
	work->completed = index + 1;
	soft_cq_publish(cq, entry, HW_CQE_RECEIVE, false);
	return true;
}

static __rte_always_inline bool is_roce(const struct frame *frame)
{
	const struct rte_udp_hdr *udp = frame_transport(frame);

	return frame->protocol == IPPROTO_UDP && udp->dst_port == RTE_BE16(ROCE_UDP_PORT);
}

static __rte_noinline struct ethernet_verdict hashed(const struct ethernet_tir *tir, uint8_t *bytes,
						     uint32_t length, uint32_t flow_tag)
{
	struct ethernet_verdict verdict = { .flow_tag = flow_tag };
	struct frame frame;

	frame_parse(&frame, bytes, length);
	ethernet_hash(&tir->hasher, &frame, &verdict);
	return verdict;
}

unsigned int soft_ethernet_receive_plain(struct soft_share *share, struct rte_mbuf *const *mbufs,
					 unsigned int count)
{
	const uint32_t longest = share->hca->function.mtu - RTE_ETHER_CRC_LEN;
	const rte_be64_t now = rte_cpu_to_be_64(share->now);
	const struct ethernet_route *route = NULL;
	struct ethernet_rq *rq = NULL, *open = NULL;
	struct lane lane = { 0 };
	unsigned int done = 0;

	for (; done < count; done++) {
		const struct rte_mbuf *mbuf = mbufs[done];
		struct ethernet_verdict verdict = { 0 };
		struct frame frame;
		uint64_t key[2];

		if (mbuf->port == ETHERNET_MARKED || mbuf->data_len > longest ||
		    !frame_parse_plain(&frame, rte_pktmbuf_mtod(mbuf, uint8_t *), mbuf->data_len) ||
		    is_roce(&frame))
			break;
		frame_route_key(&frame, key);
		if (route == NULL || route->key[0] != key[0] || route->key[1] != key[1]) {
			route = ethernet_route_find(&share->routes, key);
			if (route == NULL)
				break;
			rq = route->tir->rq != NULL ? route->tir->rq : route->tir->table->queues[0];
		}
		const struct ethernet_tir *tir = route->tir;

		verdict.flow_tag = route->flow_tag;
		if (tir->hasher.function != HW_HASH_NONE && tir->rq == NULL) {
			verdict = hashed(tir, frame.bytes, frame.length, verdict.flow_tag);
			rq = tir->table->queues[verdict.hash & (tir->table->count - 1)];
		}
		if ((open == NULL || rq != open) && !open_lane(&lane, share, &rq->work))
			break;
		open = rq;
		if (!deliver(&lane, &rq->work, &frame, &verdict, now))
			break;
		soft_traffic_add(route->traffic, frame.length);
	}
	return done;
}
