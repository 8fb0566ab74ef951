/* SPDX-License-Identifier: BSD-3-Clause */
/* Receiving frames into mbufs. */
#include <rte_mbuf_dyn.h>

#include "hca_cqe.h"
#include "hca_ethq.h"

#define MOST_REFILL 32u
#define NETWORK_TYPES (HW_CQE_IPV4 | HW_CQE_IPV6)
#define TRANSPORT_TYPES 0x70u
#define CHECKS_SHIFT 1 /* of HW_CQE_L3_OK and HW_CQE_L4_OK */

static_assert((RTE_MBUF_F_RX_L4_CKSUM_MASK | RTE_MBUF_F_RX_IP_CKSUM_MASK |
	       RTE_MBUF_F_RX_VLAN_STRIPPED) <= UINT16_MAX,
	      "the flags of struct ethernet_offloads");

static uint32_t packet_type_of(uint32_t types)
{
	uint32_t network = types & NETWORK_TYPES, transport = types & TRANSPORT_TYPES;

	if (network != HW_CQE_IPV4 && network != HW_CQE_IPV6)
		return RTE_PTYPE_L2_ETHER;
	return RTE_PTYPE_L2_ETHER |
	       (network == HW_CQE_IPV4 ? RTE_PTYPE_L3_IPV4_EXT_UNKNOWN
				       : RTE_PTYPE_L3_IPV6_EXT_UNKNOWN) |
	       (types & HW_CQE_FRAGMENT   ? RTE_PTYPE_L4_FRAG
		: transport == HW_CQE_UDP ? RTE_PTYPE_L4_UDP
		: transport != 0          ? RTE_PTYPE_L4_TCP
					  : RTE_PTYPE_L4_NONFRAG);
}

/* A checksum that the device has not looked at stays unknown. */
static uint16_t checksum_flags_of(uint32_t packet_type, uint32_t checks)
{
	uint32_t transport = packet_type & RTE_PTYPE_L4_MASK;
	uint16_t flags = 0;

	if (packet_type & RTE_PTYPE_L3_MASK)
		flags |= checks & HW_CQE_L3_OK ? RTE_MBUF_F_RX_IP_CKSUM_GOOD
					       : RTE_MBUF_F_RX_IP_CKSUM_BAD;
	if (transport == RTE_PTYPE_L4_TCP || transport == RTE_PTYPE_L4_UDP)
		flags |= checks & HW_CQE_L4_OK ? RTE_MBUF_F_RX_L4_CKSUM_GOOD
					       : RTE_MBUF_F_RX_L4_CKSUM_BAD;
	return flags;
}

static bool refill(struct hca_ethq *queue)
{
	struct sluice_ethq *public = &queue->public;
	const struct ethernet_receiver *receiver = &queue->receiver;
	struct hw_qp_record *record = queue->memory.record.address;
	uint32_t count = (uint32_t)receiver->refill << receiver->log_buffers;

	while ((uint16_t)(public->posted - public->completed) + receiver->refill <=
	       (int)queue->mask + 1) {
		uint32_t first = (public->posted & queue->mask) << receiver->log_buffers;
		struct hw_data_segment *segments =
			(struct hw_data_segment *)queue->memory.ring.address + first;
		struct rte_mbuf **mbufs = &queue->mbufs[first];

		if (unlikely(rte_mempool_get_bulk(public->attr.pool, (void **)mbufs, count) != 0)) {
			hca_ethq_count(&public->stats.no_mbufs, count);
			return false;
		}
		for (uint32_t i = 0; i < count; i++)
			segments[i].address =
				htobe64((uintptr_t)mbufs[i]->buf_addr + RTE_PKTMBUF_HEADROOM);
		public->posted += receiver->refill;
		hw_publish32(&record->receive, htobe32(public->posted));
	}
	return true;
}

bool hca_ethq_fill(struct hca_ethq *queue)
{
	const struct ethernet_receiver *receiver = &queue->receiver;
	struct hw_data_segment *segments = queue->memory.ring.address;

	for (uint32_t i = 0; i < (queue->mask + 1) << receiver->log_buffers; i++)
		segments[i] =
			(struct hw_data_segment){ htobe32(receiver->buffer_bytes), queue->lkey, 0 };
	return refill(queue);
}

static __rte_always_inline void rearm(struct rte_mbuf *mbuf, uint64_t fields)
{
	memcpy((uint8_t *)mbuf + offsetof(struct rte_mbuf, data_off), &fields, sizeof(fields));
}

static __rte_always_inline void describe(const struct hca_ethq *queue, const struct hw_cqe *cqe,
					 uint32_t length, struct rte_mbuf *mbuf, bool general)
{
	const struct ethernet_offloads *offloads = &queue->receiver.offloads[cqe->header_types];
	uint64_t flags =
		offloads->flags[(cqe->checksum_flags >> CHECKS_SHIFT) % RTE_DIM(offloads->flags)];

	if (cqe->rss_hash_type != 0)
		flags |= RTE_MBUF_F_RX_RSS_HASH;
	if (general && queue->public.timestamp_flag != 0) {
		flags |= queue->public.timestamp_flag;
		*RTE_MBUF_DYNFIELD(mbuf, queue->public.timestamp_offset, rte_mbuf_timestamp_t *) =
			be64toh(cqe->timestamp);
	}
	rearm(mbuf, queue->receiver.rearm);
	mbuf->ol_flags = flags;
	mbuf->packet_type = offloads->packet_type;
	mbuf->pkt_len = length;
	mbuf->data_len = length;
	mbuf->vlan_tci = be16toh(cqe->vlan);
	mbuf->hash.rss = be32toh(cqe->rss_hash);
}

/* Links the buffers that a frame has filled, and frees the rest of its WQE's. */
static void chain(const struct hca_ethq *queue, struct rte_mbuf **mbufs, uint32_t length)
{
	const struct ethernet_receiver *receiver = &queue->receiver;
	uint32_t buffers = 1u << receiver->log_buffers;
	uint32_t used = 1;

	for (; length > receiver->buffer_bytes; used++) {
		mbufs[used - 1]->data_len = receiver->buffer_bytes;
		mbufs[used - 1]->next = mbufs[used];
		length -= receiver->buffer_bytes;
		rearm(mbufs[used], receiver->rearm);
		mbufs[used]->ol_flags = 0;
		mbufs[used]->data_len = length;
	}
	mbufs[0]->nb_segs = used;
	if (used < buffers)
		rte_mempool_put_bulk(queue->public.attr.pool, (void **)mbufs + used,
				     buffers - used);
}

/* A frame that is too long costs only itself. Any other error has stopped the queue. */
static __rte_noinline void drop(struct hca_ethq *queue, const struct hw_cqe *cqe,
				struct rte_mbuf **mbufs)
{
	hca_ethq_count(&queue->public.stats.errors, 1);
	rte_mempool_put_bulk(queue->public.attr.pool, (void **)mbufs,
			     1u << queue->receiver.log_buffers);
	if (opcode_of(cqe) != HW_CQE_RECEIVE && cqe->error.syndrome != HW_SYNDROME_LOCAL_LENGTH)
		hca_ethq_refuse(queue, -EIO);
}

static __rte_always_inline int take_frames(struct hca_ethq *queue, struct rte_mbuf **out,
					   uint16_t capacity, bool general)
{
	struct sluice_ethq *public = &queue->public;
	struct hca_cq *cq = queue->cq;
	struct cq_cursor at = cq->next;
	const uint32_t longest = __atomic_load_n(&queue->receiver.longest, __ATOMIC_RELAXED);
	const uint32_t log = general ? queue->receiver.log_buffers : 0;
	const uint32_t mask = queue->mask;
	struct rte_mbuf **const ring = queue->mbufs;
	uint32_t completed = public->completed;
	const uint32_t end =
		completed + RTE_MIN(capacity, (uint16_t)(public->posted - public->completed));
	uint32_t count = 0, bytes = 0;

	while (completed != end && is_written(at)) {
		const struct hw_cqe *cqe = at.entry;
		struct rte_mbuf **mbufs = &ring[(completed++ & mask) << log];
		uint32_t length = be32toh(cqe->length);

		cursor_advance(cq, &at);
		if (unlikely(opcode_of(cqe) != HW_CQE_RECEIVE || length > longest)) {
			drop(queue, cqe, mbufs);
			if (hca_ethq_refusal(queue) != 0)
				break;
			continue;
		}
		struct rte_mbuf *mbuf = mbufs[0];

		out[count++] = mbuf;
		bytes += length;
		describe(queue, cqe, length, mbuf, general);
		if (log != 0)
			chain(queue, mbufs, length);
	}
	cq->next = at;
	cq->consumed += (uint16_t)(completed - public->completed);
	update_consumer_index(cq);
	public->completed = completed;
	hca_ethq_count(&public->stats.packets, count);
	hca_ethq_count(&public->stats.bytes, bytes);
	return count;
}

static __rte_always_inline int receive(struct sluice_ethq *public, struct rte_mbuf **mbufs,
				       uint16_t capacity, bool general)
{
	struct hca_ethq *queue = hca_ethq_of(public);
	const struct hca_cq *cq = queue->cq;
	int refusal = hca_ethq_refusal(queue);
	int count = 0;

	if (unlikely(refusal != 0))
		return refusal;
	/* A device that ran while frames were waiting would get ahead of us, and drop some. */
	if (cq->uar.progress != NULL && !is_written(cq->next))
		cq->uar.progress(cq->uar.context);
	if (is_written(cq->next))
		count = take_frames(queue, mbufs, capacity, general);
	if ((uint16_t)(public->posted - public->completed) + queue->receiver.refill <=
	    (int)queue->mask + 1)
		refill(queue);
	return count;
}

static int hca_lockless_ethernet_receive(struct sluice_ethq *queue, struct rte_mbuf **mbufs,
					 uint16_t capacity)
{
	return receive(queue, mbufs, capacity, false);
}

/* With chains and timestamps. A frame takes 83 instructions here, and 75 without them. */
static int hca_lockless_ethernet_receive_general(struct sluice_ethq *queue, struct rte_mbuf **mbufs,
						 uint16_t capacity)
{
	return receive(queue, mbufs, capacity, true);
}

void hca_ethq_init_receiver(struct hca_ethq *queue)
{
	const struct sluice_ethq_attr *attr = &queue->public.attr;
	struct ethernet_receiver *receiver = &queue->receiver;
	struct rte_mbuf fresh = {
		.data_off = RTE_PKTMBUF_HEADROOM, .refcnt = 1, .nb_segs = 1, .port = attr->port
	};

	memcpy(&receiver->rearm, (uint8_t *)&fresh + offsetof(struct rte_mbuf, data_off),
	       sizeof(receiver->rearm));
	receiver->refill = RTE_MIN(attr->depth / 8, MOST_REFILL);
	for (uint32_t types = 0; types < ETHERNET_HEADER_TYPES; types++) {
		struct ethernet_offloads *offloads = &receiver->offloads[types];

		offloads->packet_type = packet_type_of(types);
		for (uint32_t i = 0; i < RTE_DIM(offloads->flags); i++) {
			if (attr->flags & SLUICE_ETHQ_CHECKSUM)
				offloads->flags[i] =
					checksum_flags_of(offloads->packet_type, i << CHECKS_SHIFT);
			if (types & HW_CQE_VLAN_STRIPPED)
				offloads->flags[i] |=
					RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED;
		}
	}
	queue->public.burst = receiver->log_buffers != 0 || queue->public.timestamp_flag != 0
				      ? hca_lockless_ethernet_receive_general
				      : hca_lockless_ethernet_receive;
}
