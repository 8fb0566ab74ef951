/* SPDX-License-Identifier: BSD-3-Clause */
#include "early.h"

static uint32_t ahead(const struct soft_qp *qp, const struct roce_packet *packet)
{
	return roce_psn_distance(qp->responder.expected_psn, packet->psn);
}

static struct early_packet *take_place(struct early_pool *pool)
{
	struct early_packet *place = pool->free;

	if (place != NULL)
		pool->free = place->next;
	else if (pool->touched < EARLY_PACKETS_PER_SHARE)
		place = &pool->places[pool->touched++];
	return place;
}

static void drop_first(struct soft_qp *qp)
{
	struct early_pool *pool = &qp->roce->early;
	struct early_packet *first = qp->responder.early.first;

	qp->responder.early.first = first->next;
	rte_pktmbuf_free(first->mbuf);
	first->next = pool->free;
	pool->free = first;
}

void early_drop_all(struct soft_qp *qp)
{
	while (qp->responder.early.first != NULL)
		drop_first(qp);
	timer_remove(&qp->responder.early.expiry);
}

static void expire(struct timer *timer)
{
	early_drop_all(container_of(timer, struct soft_qp, responder.early.expiry));
}

/* NULL if the list has that PSN. */
static struct early_packet **position_for(struct soft_qp *qp, uint32_t distance)
{
	struct early_list *list = &qp->responder.early;
	struct early_packet **at = &list->first;

	if (*at != NULL && ahead(qp, &list->last->packet) < distance)
		return &list->last->next;
	while (*at != NULL && ahead(qp, &(*at)->packet) < distance)
		at = &(*at)->next;
	return *at != NULL && ahead(qp, &(*at)->packet) == distance ? NULL : at;
}

void early_keep(struct soft_qp *qp, const struct roce_packet *packet, struct rte_mbuf *mbuf)
{
	struct early_list *list = &qp->responder.early;
	uint32_t distance = ahead(qp, packet);

	/* A requester that goes back does not expect data until it has asked for it again. */
	if (!(packet->traits & ROCE_HAS_PAYLOAD) || distance > EARLY_PACKETS_PER_SHARE)
		return;
	struct early_packet **at = position_for(qp, distance);
	struct early_packet *place = at != NULL ? take_place(&qp->roce->early) : NULL;

	if (place == NULL)
		return;
	if (list->first == NULL) {
		list->expiry.expire = expire;
		soft_share_start_timer(qp->queue.share, &list->expiry, EARLY_KEEP_US);
	}
	rte_mbuf_refcnt_update(mbuf, 1);
	*place = (struct early_packet){ .next = *at, .mbuf = mbuf, .packet = *packet };
	*at = place;
	if (place->next == NULL)
		list->last = place;
}

const struct roce_packet *early_next(struct soft_qp *qp)
{
	const struct early_list *list = &qp->responder.early;

	while (list->first != NULL && ahead(qp, &list->first->packet) >= ROCE_PSN_HALF)
		drop_first(qp);
	return list->first != NULL && ahead(qp, &list->first->packet) == 0 ? &list->first->packet
									   : NULL;
}
