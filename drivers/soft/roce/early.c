/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/early.h"

#include "device/qp.h"

/* A requester that has gone must not keep the places from the others. */
#define KEEP_MS 250u
#define REMINDERS 4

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
	struct early_pool *pool = &qp->queue.share->early;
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

static void start_timer(struct soft_qp *qp, void (*then)(struct timer *timer))
{
	struct soft_share *share = qp->queue.share;
	struct timer *timer = &qp->responder.early.expiry;

	timer->expire = then;
	timer_start(&share->timers, timer, share->now + qp->hca->tsc_hz * KEEP_MS / 1000);
}

static void remind(struct timer *timer)
{
	struct soft_qp *qp = container_of(timer, struct soft_qp, responder.early.expiry);

	responder_remind(qp);
	if (--qp->responder.reminders > 0)
		start_timer(qp, remind);
}

void early_plan_reminders(struct soft_qp *qp)
{
	if (qp->transport != ROCE_RC || !qp->hca->has_extensions ||
	    qp->responder.early.first != NULL)
		return;
	qp->responder.reminders = REMINDERS;
	start_timer(qp, remind);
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
	struct soft_share *share = qp->queue.share;
	struct early_list *list = &qp->responder.early;
	uint32_t distance = ahead(qp, packet);

	/* A requester that goes back does not expect data until it has asked for it again. */
	if (!(packet->traits & ROCE_HAS_PAYLOAD) || distance > EARLY_PACKETS_PER_SHARE)
		return;
	struct early_packet **at = position_for(qp, distance);
	struct early_packet *place = at != NULL ? take_place(&share->early) : NULL;

	if (place == NULL)
		return;
	if (list->first == NULL)
		start_timer(qp, expire);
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
