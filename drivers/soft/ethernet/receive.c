/* SPDX-License-Identifier: BSD-3-Clause */
/* Steering a frame to its RQs, and putting it into one. */
#include "flow.h"
#include "packet.h"

static __rte_always_inline uint8_t ethernet_header_types(const struct frame *frame)
{
	const struct rte_tcp_hdr *tcp = frame_transport(frame);

	if (frame->ip_version == 0)
		return 0;
	uint8_t types = (frame->ip_version == 4 ? HW_CQE_IPV4 : HW_CQE_IPV6) |
			(frame->is_fragment ? HW_CQE_FRAGMENT : 0);

	if (frame->payload == 0)
		return types;
	if (frame->protocol == IPPROTO_UDP)
		return types | HW_CQE_UDP;
	if (!(tcp->tcp_flags & RTE_TCP_ACK_FLAG))
		return types | HW_CQE_TCP;
	return types |
	       (frame->end > frame->payload ? HW_CQE_TCP_ACK_AND_DATA : HW_CQE_TCP_BARE_ACK);
}

/* All that a CQE says of a frame, but its checksums. `cut` is the length of a stripped tag. */
static __rte_always_inline void ethernet_describe_frame(struct hw_cqe *entry,
							const struct frame *frame, uint32_t cut,
							const struct ethernet_verdict *verdict)
{
	entry->rss_hash = rte_cpu_to_be_32(verdict->rss.hash);
	entry->rss_hash_type = verdict->rss.type;
	entry->header_types = ethernet_header_types(frame) | (cut != 0 ? HW_CQE_VLAN_STRIPPED : 0);
	entry->vlan = cut != 0 ? rte_cpu_to_be_16(frame->tag) : 0;
	entry->length = rte_cpu_to_be_32(frame->length - cut);
	/* In an RQ's CQE the flow tag stands where the queue's number would. */
	entry->opcode_qpn = rte_cpu_to_be_32(verdict->flow_tag);
}

void ethernet_rq_flush(struct ethernet_rq *rq)
{
	if (rq->flushes)
		soft_rq_flush(&rq->queue);
}

/* `cut` bytes after the addresses are left out. */
static enum hw_cqe_syndrome scatter(struct soft_queue *queue, const struct frame *frame,
				    uint32_t cut)
{
	struct soft_buffers rest = soft_rq_buffers(queue);
	struct soft_buffer first;

	/*
	 * Nobody polls on a frame's last bytes, so one that fits the first buffer is just copied.
	 */
	if (likely(cut == 0 &&
		   soft_take_buffer(&queue->queues->keys, &rest, true, true, &first) ==
			   HW_SYNDROME_NONE &&
		   first.mkey != NULL && first.length >= frame->length))
		return soft_mkey_write(first.mkey, first.address, frame->bytes, frame->length)
			       ? HW_SYNDROME_NONE
			       : HW_SYNDROME_LOCAL_PROTECTION;
	enum hw_cqe_syndrome syndrome =
		soft_rq_scatter(queue, 0, frame->bytes, FRAME_ADDRESS_BYTES);

	if (syndrome != HW_SYNDROME_NONE)
		return syndrome;
	return soft_rq_scatter(queue, FRAME_ADDRESS_BYTES, frame->bytes + FRAME_ADDRESS_BYTES + cut,
			       frame->length - FRAME_ADDRESS_BYTES - cut);
}

static void complete(struct soft_queue *queue, const struct frame *frame, uint32_t cut,
		     const struct ethernet_verdict *verdict)
{
	struct hw_cqe *entry = soft_queue_claim_cqe(queue, queue->rq.cq, 0, queue->rq.completed++);
	uint16_t sum;

	if (unlikely(entry == NULL))
		return;
	ethernet_describe_frame(entry, frame, cut, verdict);
	entry->checksum_flags = frame_verify(frame, RTE_ETHER_HDR_LEN + cut, &sum);
	entry->checksum = sum;
	soft_cq_publish(queue->rq.cq, entry, HW_CQE_RECEIVE, false);
}

/* In the RQ's own share. */
static void deliver(struct ethernet_rq *rq, const struct frame *frame,
		    const struct ethernet_verdict *verdict)
{
	struct soft_queue *queue = &rq->queue;
	struct soft_counters *counters = &queue->share->counters;
	uint32_t cut =
		rq->strips_vlan && frame->tag_type == RTE_ETHER_TYPE_VLAN ? RTE_VLAN_HLEN : 0;

	if (unlikely(queue->state != HW_QP_RTS)) {
		counters->drop_qp_state++;
		return;
	}
	if (unlikely(!soft_rq_has_buffer(queue))) {
		counters->out_of_buffer++;
		return;
	}
	enum hw_cqe_syndrome syndrome = scatter(queue, frame, cut);

	if (likely(syndrome == HW_SYNDROME_NONE)) {
		complete(queue, frame, cut, verdict);
		return;
	}
	soft_rq_complete_in_error(queue, syndrome);
	/* Whoever is on the wire must not be able to stop the queue with a long frame. */
	if (syndrome != HW_SYNDROME_LOCAL_LENGTH) {
		soft_queue_fail(queue);
		ethernet_rq_flush(rq);
	}
}

/*
 * A frame's way from the link to its RQs. The share that it arrives on steers it, and passes it to
 * each other share with an RQ that is to get it. Those steer it again, but only for themselves.
 */

struct journey {
	struct ethernet_share *ethernet;
	struct soft_share *share;
	struct frame frame;
	uint32_t mark; /* see ETHERNET_MARKED */
	uint32_t flow_tag;
	unsigned int tir_count;
	const struct ethernet_tir *last_tir;
	uint32_t last_tag; /* as it was there */
	bool is_coarse;    /* as every group that it has met is */
	unsigned int other_count;
	struct soft_share *others[SOFT_MAX_SHARES];
};

enum outcome { MISSED, DROPPED, DELIVERED };

/* All that the groups of a route may look at. */
static __rte_always_inline void frame_route_key(const struct frame *frame, uint64_t key[2])
{
	uint32_t first;
	uint16_t rest;

	memcpy(&first, frame->bytes, sizeof(first));
	memcpy(&rest, frame->bytes + sizeof(first), sizeof(rest));
	key[0] = first | (uint64_t)rest << 32 | (uint64_t)frame->tag << 48;
	key[1] = frame->type | (uint64_t)frame->tag_type << 16 | (uint64_t)frame->protocol << 32 |
		 (uint64_t)frame->ip_version << 40 | (uint64_t)frame->is_fragment << 48;
}

static inline uint32_t ethernet_route_index(const uint64_t key[2])
{
	return (key[0] + key[1]) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - ETHERNET_LOG_ROUTES);
}

static inline const struct ethernet_route *ethernet_route_find(const struct ethernet_routes *routes,
							       const uint64_t key[2])
{
	uint32_t index = ethernet_route_index(key);
	const struct ethernet_route *route = &routes->entries[index];

	return (routes->valid >> index & 1) && route->key[0] == key[0] && route->key[1] == key[1]
		       ? route
		       : NULL;
}

static void remember_share(struct journey *journey, struct soft_share *share)
{
	for (unsigned int i = 0; i < journey->other_count; i++) {
		if (journey->others[i] == share)
			return;
	}
	journey->others[journey->other_count++] = share;
}

static inline bool is_blocked(const struct journey *journey, const struct ethernet_tir *tir)
{
	if (likely(journey->mark == 0) || tir->domain->number != (journey->mark & ~ETHERNET_PASSED))
		return false;
	return ~tir->hears_own &
	       (journey->frame.bytes[0] & RTE_ETHER_GROUP_ADDR ? HW_TIR_HEARS_OWN_MULTICAST
							       : HW_TIR_HEARS_OWN_UNICAST);
}

static __rte_always_inline void enter_tir(struct journey *journey, const struct ethernet_tir *tir)
{
	struct ethernet_verdict verdict = { .flow_tag = journey->flow_tag };
	struct ethernet_rq *rq = tir->rq;

	if (is_blocked(journey, tir))
		return;
	if (rq == NULL) {
		if (tir->hasher.function != HW_HASH_NONE)
			rss_hash(&tir->hasher, &journey->frame, &verdict.rss);
		rq = tir->table->queues[verdict.rss.hash & (tir->table->count - 1)];
	}
	if (likely(rq->queue.share == journey->share))
		deliver(rq, &journey->frame, &verdict);
	else
		remember_share(journey, rq->queue.share);
}

static const struct flow_action *look_up(struct journey *journey, const struct flow_table *table,
					 const struct flow_key *key)
{
	const struct flow_group *group;

	TAILQ_FOREACH (group, &table->groups, in_table) {
		const struct flow_entry *entry = flow_match(group, key);

		journey->is_coarse &= group->is_coarse;
		if (entry != NULL)
			return &entry->action;
	}
	return NULL;
}

static enum outcome steer(struct journey *journey, const struct flow_table *table)
{
	enum outcome outcome = MISSED;
	struct flow_key key;

	flow_key_of_frame(&key, &journey->frame);
	while (table != NULL) {
		const struct flow_action *action = look_up(journey, table, &key);

		if (action == NULL) {
			table = table->on_miss;
			continue;
		}
		if (action->tag != 0)
			journey->flow_tag = action->tag;
		for (uint32_t i = 0; i < action->tir_count; i++) {
			journey->last_tir = action->tirs[i];
			journey->last_tag = journey->flow_tag;
			journey->tir_count++;
			enter_tir(journey, action->tirs[i]);
		}
		if (action->tir_count > 0)
			outcome = DELIVERED;
		else if (action->next == NULL && outcome == MISSED)
			outcome = DROPPED;
		table = action->next;
	}
	return outcome;
}

bool soft_vport_lists(const struct soft_vport_list *list, const struct rte_ether_addr *mac)
{
	for (uint32_t i = 0; i < list->count; i++) {
		if (memcmp(soft_vport_mac(list, i), mac, sizeof(*mac)) == 0)
			return true;
	}
	return false;
}

/* As on a card without an e-switch, multicast and VLANs are left to the flow tables. */
static bool vport_admits(const struct ethernet_share *ethernet, const struct rte_ether_addr *to)
{
	const struct soft_vport *vport = &ethernet->port->vport;

	return rte_is_same_ether_addr(to, &ethernet->share->mac) ||
	       rte_is_multicast_ether_addr(to) || vport->all_unicast || vport->everything ||
	       soft_vport_lists(&vport->lists[HW_LIST_UNICAST], to);
}

/* The checks of the port and the vport, which a frame passes once. */
static bool admit(struct ethernet_share *ethernet, const uint8_t *bytes, uint32_t length)
{
	struct soft_share *share = ethernet->share;
	struct soft_counters *counters = &share->counters;

	if (unlikely(length + RTE_ETHER_CRC_LEN > share->mtu)) {
		counters->drop_too_long_to_receive++;
	} else if (!vport_admits(ethernet, (const struct rte_ether_addr *)bytes)) {
		counters->drop_not_for_us++;
	} else {
		soft_traffic_add(soft_traffic_of(&counters->ethernet_received, bytes), length);
		return true;
	}
	return false;
}

static void pass_on(const struct journey *journey, struct rte_mbuf *mbuf)
{
	mbuf->port = ETHERNET_MARKED;
	mbuf->hash.usr = journey->mark | ETHERNET_PASSED;
	rte_mbuf_refcnt_update(mbuf, (int16_t)(journey->other_count - 1));
	for (unsigned int i = 0; i < journey->other_count; i++) {
		journey->share->counters.passed_to_share++;
		soft_share_pass(journey->share, journey->others[i], mbuf);
	}
}

static __rte_noinline void walk_tables(struct journey *journey, bool is_new)
{
	struct ethernet_share *ethernet = journey->ethernet;
	struct soft_share *share = journey->share;
	const struct frame *frame = &journey->frame;
	struct ethernet_route route;

	if (is_new && !admit(ethernet, frame->bytes, frame->length))
		return;
	journey->flow_tag = 0;
	journey->tir_count = 0;
	journey->is_coarse = true;
	enum outcome outcome = steer(journey, ethernet->port->root_table);

	if (!is_new)
		return;
	share->counters.drop_not_roce += outcome == MISSED;
	share->counters.drop_by_flow_entry += outcome == DROPPED;
	if (!journey->is_coarse || journey->tir_count != 1)
		return;
	frame_route_key(frame, route.key);
	route.tir = journey->last_tir;
	route.traffic = soft_traffic_of(&share->counters.ethernet_received, frame->bytes);
	route.flow_tag = journey->last_tag;
	ethernet->routes.entries[ethernet_route_index(route.key)] = route;
	ethernet->routes.valid |= UINT64_C(1) << ethernet_route_index(route.key);
}

/* False if the mbuf has gone to another share. */
static __rte_noinline bool receive_any(struct ethernet_share *ethernet, struct rte_mbuf *mbuf)
{
	struct soft_share *share = ethernet->share;
	uint32_t length = mbuf->data_len;
	struct journey journey;
	uint64_t key[2];

	if (unlikely(length < RTE_ETHER_HDR_LEN)) {
		share->counters.drop_malformed++;
		return true;
	}
	journey.ethernet = ethernet;
	journey.share = share;
	journey.mark = mbuf->port == ETHERNET_MARKED ? mbuf->hash.usr : 0;
	journey.other_count = 0;
	frame_parse(&journey.frame, rte_pktmbuf_mtod(mbuf, uint8_t *), length);
	frame_route_key(&journey.frame, key);
	bool is_new = !(journey.mark & ETHERNET_PASSED);
	const struct ethernet_route *route = ethernet_route_find(&ethernet->routes, key);

	if (likely(route != NULL && length + RTE_ETHER_CRC_LEN <= share->mtu)) {
		if (likely(is_new))
			soft_traffic_add(route->traffic, length);
		journey.flow_tag = route->flow_tag;
		enter_tir(&journey, route->tir);
	} else {
		walk_tables(&journey, is_new);
	}
	if (likely(journey.other_count == 0) || !is_new)
		return true;
	pass_on(&journey, mbuf);
	return false;
}

/*
 * A second, faster loop for the commonest frames: untagged TCP or UDP over plain IPv4, on a route
 * that is remembered, into one buffer. It does what the above would, with the checks made once for
 * a run of frames. Without it, net_sluice forwards 17% fewer frames of 64 bytes.
 */

/* An RQ and its CQ, as far as one run uses them. */
struct run {
	const struct hw_data_segment *segments;
	struct hw_cqe *entries;
	struct soft_key_cache key;
	uint32_t segment_mask;
	uint32_t entry_mask;
};

static __rte_always_inline bool begin_run(struct run *run, const struct soft_share *share,
					  const struct soft_queue *queue)
{
	const struct soft_cq *cq = queue->rq.cq;

	if (queue->share != share || queue->state != HW_QP_RTS || !queue->memory.direct ||
	    1U << queue->rq.log_stride != HW_SEGMENT_BYTES || !cq->memory.direct ||
	    1U << cq->log_stride != sizeof(struct hw_cqe))
		return false;
	*run = (struct run){ .segments = (const void *)(uintptr_t)queue->memory.base,
			     .entries = (void *)(uintptr_t)cq->memory.base,
			     .segment_mask = queue->rq.size - 1,
			     .entry_mask = (1U << cq->log_size) - 1 };
	return true;
}

static __rte_always_inline bool deliver_plain(struct run *run, struct soft_queue *queue,
					      const struct frame *frame,
					      const struct ethernet_verdict *verdict,
					      rte_be64_t now)
{
	struct soft_cq *cq = queue->rq.cq;
	uint16_t index = queue->rq.completed;
	const struct hw_data_segment *segment = &run->segments[index & run->segment_mask];
	uint16_t sum;

	if (unlikely(!soft_rq_has_buffer(queue) || !soft_cq_has_room(cq)))
		return false;
	/* As a signed number, so that the flag in its top bit leaves the buffer to deliver(). */
	int32_t room = rte_be_to_cpu_32(SOFT_READ_ONCE(segment->length));
	uint8_t *buffer =
		room >= (int32_t)frame->length
			? soft_key_cache_locate(&run->key, &queue->queues->keys, queue->pd, segment,
						room, SOFT_LOCAL_WRITE, false)
			: NULL;

	if (unlikely(buffer == NULL))
		return false;
	ethernet_copy(buffer, frame->bytes, frame->length);
	struct hw_cqe *entry = &run->entries[cq->produced & run->entry_mask];
	uint8_t checks = frame_verify_inline(frame, RTE_ETHER_HDR_LEN, &sum);

	memset(entry, 0, offsetof(struct hw_cqe, timestamp));
	entry->timestamp = now;
	entry->signature = 0;
	entry->user_index = queue->user_index;
	entry->wqe_counter = rte_cpu_to_be_16(index);
	ethernet_describe_frame(entry, frame, 0, verdict);
	entry->checksum_flags = checks;
	entry->checksum = sum;
	queue->rq.completed = index + 1;
	soft_cq_publish(cq, entry, HW_CQE_RECEIVE, false);
	return true;
}

static __rte_noinline struct ethernet_verdict hashed(const struct ethernet_tir *tir, uint8_t *bytes,
						     uint32_t length, uint32_t flow_tag)
{
	struct ethernet_verdict verdict = { .flow_tag = flow_tag };
	struct frame frame;

	frame_parse(&frame, bytes, length);
	rss_hash(&tir->hasher, &frame, &verdict.rss);
	return verdict;
}

static unsigned int receive_plain(struct ethernet_share *ethernet, struct rte_mbuf *const *mbufs,
				  unsigned int count)
{
	const struct soft_share *share = ethernet->share;
	const uint32_t longest = share->mtu - RTE_ETHER_CRC_LEN;
	const rte_be64_t now = rte_cpu_to_be_64(share->now);
	const struct ethernet_route *route = NULL;
	struct ethernet_rq *rq = NULL, *open = NULL;
	struct run run = { 0 };
	unsigned int done = 0;

	for (; done < count; done++) {
		const struct rte_mbuf *mbuf = mbufs[done];
		struct ethernet_verdict verdict = { 0 };
		struct frame frame;
		uint64_t key[2];

		if (mbuf->port == ETHERNET_MARKED || mbuf->data_len > longest ||
		    !frame_parse_plain(&frame, rte_pktmbuf_mtod(mbuf, uint8_t *), mbuf->data_len,
				       false) ||
		    frame_is_roce(&frame))
			break;
		frame_route_key(&frame, key);
		if (route == NULL || route->key[0] != key[0] || route->key[1] != key[1]) {
			route = ethernet_route_find(&ethernet->routes, key);
			if (route == NULL)
				break;
			rq = route->tir->rq != NULL ? route->tir->rq : route->tir->table->queues[0];
		}
		const struct ethernet_tir *tir = route->tir;

		verdict.flow_tag = route->flow_tag;
		if (tir->hasher.function != HW_HASH_NONE && tir->rq == NULL) {
			verdict = hashed(tir, frame.bytes, frame.length, verdict.flow_tag);
			rq = tir->table->queues[verdict.rss.hash & (tir->table->count - 1)];
		}
		if ((open == NULL || rq != open) && !begin_run(&run, share, &rq->queue))
			break;
		open = rq;
		if (!deliver_plain(&run, &rq->queue, &frame, &verdict, now))
			break;
		soft_traffic_add(route->traffic, frame.length);
	}
	return done;
}

unsigned int ethernet_receive(struct ethernet_share *ethernet, struct rte_mbuf **frames,
			      unsigned int count)
{
	unsigned int plain = receive_plain(ethernet, frames, count);

	if (plain == 0 && !receive_any(ethernet, frames[0]))
		frames[0] = NULL;
	return RTE_MAX(plain, 1U);
}
