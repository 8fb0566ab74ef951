/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A frame's way from the link to its RQs. The share that it arrives on steers it, and passes it to
 * each other share with an RQ that is to get it. Those steer it again, but only for themselves.
 */
#include "ethernet/flow.h"

struct journey {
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
	return tir->blocks_own &
	       (journey->frame.bytes[0] & RTE_ETHER_GROUP_ADDR ? HW_TIR_BLOCK_OWN_MULTICAST
							       : HW_TIR_BLOCK_OWN_UNICAST);
}

static __rte_always_inline void enter_tir(struct journey *journey, const struct ethernet_tir *tir)
{
	struct ethernet_verdict verdict = { .flow_tag = journey->flow_tag };
	struct ethernet_rq *rq = tir->rq;

	if (is_blocked(journey, tir))
		return;
	if (rq == NULL) {
		if (tir->hasher.function != HW_HASH_NONE)
			ethernet_hash(&tir->hasher, &journey->frame, &verdict);
		rq = tir->table->queues[verdict.hash & (tir->table->count - 1)];
	}
	if (likely(rq->work.cq->share == journey->share))
		ethernet_rq_deliver(rq, &journey->frame, &verdict);
	else
		remember_share(journey, rq->work.cq->share);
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

/* The checks of the port and the vport, which a frame passes once. */
static bool admit(struct soft_share *share, const uint8_t *bytes, uint32_t length)
{
	struct soft_counters *counters = &share->counters;

	if (unlikely(length + RTE_ETHER_CRC_LEN > share->hca->function.mtu)) {
		counters->drop_too_long_to_receive++;
	} else if (!soft_vport_admits(share->hca, (const struct rte_ether_addr *)bytes)) {
		counters->drop_not_for_us++;
	} else {
		soft_traffic_add(frame_traffic(&counters->ethernet_received, bytes), length);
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
		link_pass(&journey->share->link, &journey->others[i]->link, mbuf);
	}
}

static __rte_noinline void walk_tables(struct journey *journey, bool is_new)
{
	struct soft_share *share = journey->share;
	const struct frame *frame = &journey->frame;
	struct ethernet_route route;

	if (is_new && !admit(share, frame->bytes, frame->length))
		return;
	journey->flow_tag = 0;
	journey->tir_count = 0;
	journey->is_coarse = true;
	enum outcome outcome = steer(journey, share->hca->function.root_table);

	if (!is_new)
		return;
	share->counters.drop_not_roce += outcome == MISSED;
	share->counters.drop_by_flow_entry += outcome == DROPPED;
	if (!journey->is_coarse || journey->tir_count != 1)
		return;
	frame_route_key(frame, route.key);
	route.tir = journey->last_tir;
	route.traffic = frame_traffic(&share->counters.ethernet_received, frame->bytes);
	route.flow_tag = journey->last_tag;
	share->routes.entries[ethernet_route_index(route.key)] = route;
	share->routes.valid |= UINT64_C(1) << ethernet_route_index(route.key);
}

bool soft_ethernet_receive(struct soft_share *share, struct rte_mbuf *mbuf)
{
	uint32_t length = mbuf->data_len;
	struct journey journey;
	uint64_t key[2];

	if (unlikely(length < RTE_ETHER_HDR_LEN)) {
		share->counters.drop_malformed++;
		return true;
	}
	journey.share = share;
	journey.mark = mbuf->port == ETHERNET_MARKED ? mbuf->hash.usr : 0;
	journey.other_count = 0;
	frame_parse(&journey.frame, rte_pktmbuf_mtod(mbuf, uint8_t *), length);
	frame_route_key(&journey.frame, key);
	bool is_new = !(journey.mark & ETHERNET_PASSED);
	const struct ethernet_route *route = ethernet_route_find(&share->routes, key);

	if (likely(route != NULL && length + RTE_ETHER_CRC_LEN <= share->hca->function.mtu)) {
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
