/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending mbufs. The last WQE of each burst asks for a completion, which frees all before it. */
#include <rte_tcp.h>

#include "hca_cqe.h"
#include "hca_ethq.h"
#include "hca_wqe.h"

#define CHECKSUM_FLAGS (RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_L4_MASK)
#define KNOWN_FLAGS \
	(CHECKSUM_FLAGS | RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IPV6 | RTE_MBUF_F_TX_VLAN | \
	 RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_OUTER_IPV4 | RTE_MBUF_F_TX_OUTER_IPV6)
#define ADDRESS_BYTES (2u * RTE_ETHER_ADDR_LEN)
#define INLINE_OFFSET offsetof(struct send_wqe, ethernet.header)
#define PLAIN_SEGMENTS 3u

/* The start of every WQE, and the whole of one for a plain frame. */
struct send_wqe {
	struct hw_control_segment control;
	struct hw_ethernet_segment ethernet;
	struct hw_data_segment data;
};

union any_wqe {
	struct send_wqe start;
	struct hw_data_segment segments[HW_SEGMENT_COUNT_MASK + 1];
	uint8_t bytes[(HW_SEGMENT_COUNT_MASK + 1) * HW_SEGMENT_BYTES];
};
static_assert(3 + (ETHERNET_MOST_HEADER_BYTES + RTE_VLAN_HLEN) / HW_SEGMENT_BYTES +
			      ETHERNET_MOST_SEGMENTS <=
		      HW_SEGMENT_COUNT_MASK,
	      "the largest WQE");

/* What a burst has written so far. */
struct batch {
	struct send_wqe *last;
	uint64_t bytes;
	uint16_t posted;
	uint16_t next_block;
};

/* Each segment's count of users is atomic, so the build's check for locks stops here. */
static __rte_noinline void hca_free_shared_mbuf(struct rte_mbuf *mbuf)
{
	rte_pktmbuf_free(mbuf);
}

static __rte_always_inline bool is_ours_alone(const struct rte_mbuf *mbuf)
{
	return rte_mbuf_refcnt_read(mbuf) == 1 && mbuf->nb_segs == 1 && RTE_MBUF_DIRECT(mbuf);
}

/* Each run of one pool's mbuf goes back in one call. */
static void free_mbufs(const struct hca_ethq *queue, struct rte_mbuf **mbufs, uint32_t count)
{
	while (count > 0) {
		struct rte_mempool *pool = mbufs[0]->pool;
		uint32_t run = queue->sender.fast_free ? count : 0;

		while (run < count && is_ours_alone(mbufs[run]) && mbufs[run]->pool == pool)
			run++;
		if (likely(run > 0))
			rte_mempool_put_bulk(pool, (void **)mbufs, run);
		else
			hca_free_shared_mbuf(mbufs[run++]);
		mbufs += run;
		count -= run;
	}
}

static void reap(struct hca_ethq *queue)
{
	struct sluice_ethq *public = &queue->public;
	struct ethernet_sender *sender = &queue->sender;
	struct hca_cq *cq = queue->cq;
	struct ethernet_wqe_end end = { public->completed, sender->completed_block };

	/* There are never more entries than frames. */
	for (uint32_t spare = queue->mask + 1; is_written(cq->next);
	     cursor_advance(cq, &cq->next), cq->consumed++) {
		if (unlikely(opcode_of(cq->next.entry) != HW_CQE_REQUEST || spare-- == 0)) {
			hca_ethq_refuse(queue, -EIO);
			break;
		}
		end = sender->ends[be16toh(cq->next.entry->wqe_counter) & sender->block_mask];
	}
	update_consumer_index(cq);
	uint32_t count = (uint16_t)(end.posted - public->completed);
	uint32_t first = public->completed & queue->mask;
	uint32_t to_end = RTE_MIN(count, queue->mask + 1 - first);

	if (unlikely(count > (uint16_t)(public->posted - public->completed))) {
		hca_ethq_refuse(queue, -EIO);
		return;
	}
	free_mbufs(queue, &queue->mbufs[first], to_end);
	if (unlikely(count > to_end))
		free_mbufs(queue, queue->mbufs, count - to_end);
	public->completed = end.posted;
	sender->completed_block = end.next_block;
}

static uint32_t tso_header_bytes(const struct rte_mbuf *mbuf)
{
	return mbuf->l2_len + mbuf->l3_len + mbuf->l4_len;
}

int hca_ethq_check(const struct sluice_ethq *public, const struct rte_mbuf *mbuf)
{
	const struct ethernet_sender *sender = &hca_ethq_of(public)->sender;
	uint32_t segments = 0, bytes = 0;

	if ((mbuf->ol_flags & sender->refused_flags) != 0 ||
	    (mbuf->ol_flags & RTE_MBUF_F_TX_L4_MASK) == RTE_MBUF_F_TX_SCTP_CKSUM)
		return -EOPNOTSUPP;
	for (const struct rte_mbuf *at = mbuf; at != NULL; at = at->next) {
		if (++segments > ETHERNET_MOST_SEGMENTS)
			return -EINVAL;
		bytes += at->data_len;
	}
	if (bytes != mbuf->pkt_len || bytes < RTE_ETHER_HDR_LEN)
		return -EINVAL;
	if ((mbuf->ol_flags & RTE_MBUF_F_TX_TCP_SEG) == 0)
		return 0;
	uint32_t header = tso_header_bytes(mbuf);

	if (mbuf->tso_segsz == 0 || mbuf->l2_len < RTE_ETHER_HDR_LEN ||
	    mbuf->l4_len < sizeof(struct rte_tcp_hdr) || header > ETHERNET_MOST_HEADER_BYTES ||
	    header > bytes || bytes > sender->most_tso_bytes)
		return -EINVAL;
	return 0;
}

/* TCP's flag is one of the two bits of UDP's. */
static __rte_always_inline uint8_t checksums_of(uint64_t flags)
{
	return (flags & RTE_MBUF_F_TX_IP_CKSUM ? HW_ETHERNET_IP_CHECKSUM : 0) |
	       (flags & RTE_MBUF_F_TX_TCP_CKSUM ? HW_ETHERNET_L4_CHECKSUM : 0);
}

static __rte_always_inline struct hw_data_segment
describe(const struct hca_ethq *queue, const struct rte_mbuf *mbuf, uint32_t offset)
{
	return (struct hw_data_segment){ htobe32(mbuf->data_len - offset), queue->lkey,
					 htobe64(rte_pktmbuf_mtod(mbuf, uintptr_t) + offset) };
}

static __rte_always_inline struct hw_control_segment
control_of(const struct hca_ethq *queue, uint16_t block, uint8_t opcode, uint32_t segments)
{
	return (struct hw_control_segment){ .index_opcode = htobe32((uint32_t)block << 8 | opcode),
					    .qpn_segments =
						    htobe32(queue->number << 8 | segments) };
}

static __rte_always_inline struct send_wqe *wqe_at(const struct hca_ethq *queue, uint16_t block)
{
	return RTE_PTR_ADD(queue->memory.ring.address,
			   (size_t)(block & queue->sender.block_mask) * HW_BLOCK_BYTES);
}

/* Copies the first bytes of a chain, and leaves *mbuf and *offset at the rest. */
static void copy_header(uint8_t *to, uint32_t bytes, const struct rte_mbuf **mbuf, uint32_t *offset)
{
	for (; bytes > 0; *mbuf = (*mbuf)->next) {
		*offset = RTE_MIN(bytes, (uint32_t)(*mbuf)->data_len);
		memcpy(to, rte_pktmbuf_mtod(*mbuf, const void *), *offset);
		to += *offset;
		bytes -= *offset;
		if (bytes == 0)
			return;
	}
}

/* A tag goes into the inline header, which every card takes. Returns the number of segments. */
static uint32_t build(const struct hca_ethq *queue, const struct rte_mbuf *mbuf, uint16_t block,
		      union any_wqe *wqe)
{
	const uint32_t least = queue->sender.least_inline;
	const bool is_tso = mbuf->ol_flags & RTE_MBUF_F_TX_TCP_SEG;
	const uint32_t tag = mbuf->ol_flags & RTE_MBUF_F_TX_VLAN ? RTE_VLAN_HLEN : 0;
	const rte_be16_t tag_words[] = { RTE_BE16(RTE_ETHER_TYPE_VLAN), htobe16(mbuf->vlan_tci) };
	uint8_t *header = wqe->bytes + INLINE_OFFSET;
	uint32_t bytes = RTE_MAX(least, tag != 0 ? ETHERNET_HEADER_BYTES : 0) - tag;
	uint32_t offset = 0;

	bytes = is_tso ? tso_header_bytes(mbuf) : RTE_MIN(bytes, mbuf->pkt_len);
	uint32_t length = least != 0 ? RTE_MAX(bytes + tag, ETHERNET_HEADER_BYTES) : bytes + tag;
	uint32_t segments = (INLINE_OFFSET + length + HW_SEGMENT_BYTES - 1) / HW_SEGMENT_BYTES;

	/* The padding of a frame that is shorter than the header must be. */
	memset(wqe, 0, (size_t)segments * HW_SEGMENT_BYTES);
	wqe->start.ethernet.checksums = is_tso ? HW_ETHERNET_IP_CHECKSUM | HW_ETHERNET_L4_CHECKSUM
					       : checksums_of(mbuf->ol_flags);
	wqe->start.ethernet.segment_size = is_tso ? htobe16(mbuf->tso_segsz) : 0;
	wqe->start.ethernet.header_length = htobe16(length);
	copy_header(header + tag, bytes, &mbuf, &offset);
	if (tag != 0) {
		memmove(header, header + tag, ADDRESS_BYTES);
		memcpy(header + ADDRESS_BYTES, tag_words, sizeof(tag_words));
	}
	/* To the device, a length of 0 means 2 GiB. */
	for (; mbuf != NULL; mbuf = mbuf->next, offset = 0) {
		if (mbuf->data_len > offset)
			wqe->segments[segments++] = describe(queue, mbuf, offset);
	}
	wqe->start.control =
		control_of(queue, block, is_tso ? HW_WQE_SEGMENTED : HW_WQE_SEND, segments);
	return segments;
}

static __rte_always_inline uint32_t free_blocks(const struct hca_ethq *queue, uint16_t next_block)
{
	return queue->sender.block_mask + 1 -
	       (uint16_t)(next_block - queue->sender.completed_block);
}

/* False if there is no room for it. */
static __rte_noinline bool post_general(struct hca_ethq *queue, struct rte_mbuf *mbuf,
					struct batch *batch)
{
	union any_wqe wqe;

	if (hca_ethq_check(&queue->public, mbuf) != 0) {
		hca_ethq_count(&queue->public.stats.errors, 1);
		hca_free_shared_mbuf(mbuf);
		return true;
	}
	uint32_t segments = build(queue, mbuf, batch->next_block, &wqe);
	uint32_t blocks = (segments + HW_SEGMENTS_PER_BLOCK - 1) / HW_SEGMENTS_PER_BLOCK;

	if (blocks > free_blocks(queue, batch->next_block))
		return false;
	/* A chain has to be taken apart before its pool gets it back. */
	if (mbuf->next != NULL)
		queue->sender.fast_free = false;
	batch->last = wqe_at(queue, batch->next_block);
	for (size_t i = 0; i < blocks; i++)
		memcpy(wqe_at(queue, batch->next_block++), wqe.bytes + i * HW_BLOCK_BYTES,
		       HW_BLOCK_BYTES);
	batch->bytes += mbuf->pkt_len;
	queue->mbufs[batch->posted++ & queue->mask] = mbuf;
	return true;
}

/*
 * Posts mbufs of one segment that want checksums at most, and returns how many there were. A frame
 * in a burst of 32 takes 66 instructions to send by this loop, and 256 by post_general().
 */
static __rte_always_inline uint32_t post_plain(struct hca_ethq *queue, struct rte_mbuf **mbufs,
					       uint32_t count, struct batch *batch)
{
	const uint64_t special =
		queue->sender.refused_flags | RTE_MBUF_F_TX_VLAN | RTE_MBUF_F_TX_TCP_SEG;
	const rte_be32_t shape = control_of(queue, 0, 0, PLAIN_SEGMENTS).qpn_segments;
	const rte_be32_t lkey = queue->lkey;
	const uint32_t first = batch->posted & queue->mask;
	struct rte_mbuf **kept = &queue->mbufs[first];
	struct send_wqe *wqe = wqe_at(queue, batch->next_block);
	uint32_t index_opcode = (uint32_t)batch->next_block << 8 | HW_WQE_SEND;
	uint32_t done = 0, bytes = 0;

	/* Up to the end of either ring, so that nothing in the loop wraps. */
	count = RTE_MIN(count, free_blocks(queue, batch->next_block));
	count = RTE_MIN(count, queue->mask + 1 - first);
	count = RTE_MIN(count, (~batch->next_block & queue->sender.block_mask) + 1u);
	for (; done < count;
	     done++, index_opcode += 1 << 8, wqe = RTE_PTR_ADD(wqe, HW_BLOCK_BYTES)) {
		struct rte_mbuf *mbuf = mbufs[done];
		const uint64_t flags = mbuf->ol_flags;
		const uint32_t length = mbuf->data_len;
		const uintptr_t address = rte_pktmbuf_mtod(mbuf, uintptr_t);
		uint8_t checksums = 0;

		if (unlikely(mbuf->nb_segs != 1 || length < RTE_ETHER_HDR_LEN))
			break;
		if (flags & RTE_MBUF_F_TX_OFFLOAD_MASK) {
			if ((flags & special) != 0 ||
			    (flags & RTE_MBUF_F_TX_L4_MASK) == RTE_MBUF_F_TX_SCTP_CKSUM)
				break;
			checksums = checksums_of(flags);
		}
		*wqe = (struct send_wqe){ { htobe32(index_opcode), shape, 0, { 0 }, 0, 0 },
					  { .checksums = checksums },
					  { htobe32(length), lkey, htobe64(address) } };
		kept[done] = mbuf;
		bytes += length;
	}
	if (done > 0)
		batch->last = RTE_PTR_SUB(wqe, HW_BLOCK_BYTES);
	batch->bytes += bytes;
	batch->posted += done;
	batch->next_block += done;
	return done;
}

static __rte_always_inline void publish(struct hca_ethq *queue, const struct batch *batch)
{
	struct sluice_ethq *public = &queue->public;
	struct hw_qp_record *record = queue->memory.record.address;

	batch->last->control.flags = HW_WQE_SIGNALED;
	queue->sender.ends[RTE_PTR_DIFF(batch->last, queue->memory.ring.address) / HW_BLOCK_BYTES] =
		(struct ethernet_wqe_end){ batch->posted, batch->next_block };
	hca_ethq_count(&public->stats.packets, (uint16_t)(batch->posted - public->posted));
	hca_ethq_count(&public->stats.bytes, batch->bytes);
	public->posted = batch->posted;
	queue->sender.next_block = batch->next_block;
	ring_doorbell(&queue->cq->uar, &record->send, batch->next_block,
		      *(const rte_be64_t *)batch->last, 0);
}

static int hca_lockless_ethernet_send(struct sluice_ethq *public, struct rte_mbuf **mbufs,
				      uint16_t count)
{
	struct hca_ethq *queue = hca_ethq_of(public);
	const struct hca_cq *cq = queue->cq;

	if (likely(hca_ethq_refusal(queue) == 0) && is_written(cq->next))
		reap(queue);
	int refusal = hca_ethq_refusal(queue);

	if (unlikely(refusal != 0))
		return refusal;
	struct batch batch = { .posted = public->posted, .next_block = queue->sender.next_block };
	uint32_t room = queue->mask + 1 - (uint16_t)(public->posted - public->completed);
	uint32_t wanted = RTE_MIN((uint32_t)count, room);
	uint32_t taken = 0;

	while (taken < wanted) {
		uint32_t done = likely(queue->sender.least_inline == 0)
					? post_plain(queue, mbufs + taken, wanted - taken, &batch)
					: 0;

		if (unlikely(done == 0) && !post_general(queue, mbufs[taken], &batch))
			break;
		taken += RTE_MAX(done, 1u);
	}
	if (likely(batch.last != NULL))
		publish(queue, &batch);
	/* Such a device sends only while it runs, a burst at a time. */
	while (cq->uar.progress != NULL && public->posted != public->completed) {
		cq->uar.progress(cq->uar.context);
		if (!is_written(cq->next))
			break;
		reap(queue);
		if (unlikely(hca_ethq_refusal(queue) != 0))
			break;
	}
	return taken;
}

void hca_ethq_init_sender(struct hca_ethq *queue, bool has_checksums, uint32_t log_most_tso_bytes)
{
	struct ethernet_sender *sender = &queue->sender;

	sender->fast_free = queue->public.attr.flags & SLUICE_ETHQ_FAST_FREE;
	sender->most_tso_bytes = 1u << log_most_tso_bytes;
	sender->refused_flags = (RTE_MBUF_F_TX_OFFLOAD_MASK & ~KNOWN_FLAGS) |
				(has_checksums ? 0 : CHECKSUM_FLAGS) |
				(log_most_tso_bytes != 0 ? 0 : RTE_MBUF_F_TX_TCP_SEG);
	queue->public.burst = hca_lockless_ethernet_send;
}
