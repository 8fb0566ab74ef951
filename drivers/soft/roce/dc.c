/* SPDX-License-Identifier: BSD-3-Clause */
#include "dc.h"

#include "cache_lines.h"
#include "qp_turn.h"
#include "responder.h"

/* Longer than an initiator keeps retrying by default, and than a packet lives. */
#define REMEMBER_SECONDS 120u
/* A session this far behind the last, at most, is an old one. Further back it is a new start. */
#define OLD_SESSIONS (1u << 20)

static unsigned int bucket_of(const struct roce_packet *packet, uint32_t initiator)
{
	return (initiator ^ packet->ip[packet->ipv6 ? 23 : 15] * 5U) % DCT_BUCKETS;
}

static struct dc_session *find_session(struct soft_dct *dct, const struct roce_packet *packet,
				       uint32_t initiator)
{
	struct dc_session *session;

	LIST_FOREACH (session, &dct->buckets[bucket_of(packet, initiator)], in_bucket) {
		if (session->initiator == initiator && roce_path_matches(&session->qp.path, packet))
			break;
	}
	return session;
}

static void build_responder(struct roce_share *roce, const struct soft_dct *dct, struct soft_qp *qp)
{
	const uint8_t *context = dct->context;

	qp->queue = dct->queue;
	qp->queue.sender = (struct soft_sender){ 0 };
	qp->transport = ROCE_DC;
	qp->mtu_shift = SOFT_MTU_CODE_TO_SHIFT + HW_GET(dctc, context, mtu);
	qp->rights = (HW_GET(dctc, context, rre) ? SOFT_REMOTE_READ : 0) |
		     (HW_GET(dctc, context, rwe) ? SOFT_REMOTE_WRITE : 0) |
		     (HW_GET(dctc, context, rae) ? SOFT_REMOTE_ATOMIC : 0);
	soft_qp_init(qp, roce);
}

/* An old session's place if there is one, so that memory follows the initiators that are active. */
static struct dc_session *make_session(struct roce_share *roce, struct soft_dct *dct,
				       const struct roce_packet *packet, uint32_t initiator)
{
	struct dc_session *session = TAILQ_FIRST(&dct->oldest_first);

	if (session != NULL && session->forgettable_at <= dct->queue.share->now) {
		LIST_REMOVE(session, in_bucket);
	} else if (dct->session_count < DCT_MAX_SESSIONS) {
		session = allocate_cache_lines(sizeof(*session));
		if (session == NULL)
			return NULL;
		dct->session_count++;
		session->qp.resources = &session->resources;
		build_responder(roce, dct, &session->qp);
		TAILQ_INSERT_HEAD(&dct->oldest_first, session, by_age);
	} else {
		return NULL;
	}
	session->initiator = initiator;
	LIST_INSERT_HEAD(&dct->buckets[bucket_of(packet, initiator)], session, in_bucket);
	return session;
}

static void answer_to(struct dc_session *session, const struct soft_dct *dct,
		      const struct roce_address *ours, const struct roce_packet *packet)
{
	struct roce_destination initiator = {
		.source_port = ROCE_FIRST_SOURCE_PORT | session->initiator,
		.qpn = session->initiator,
		.flow_label = HW_GET(dctc, dct->context, flow_label),
		.traffic_class = HW_GET(dctc, dct->context, tclass),
		.hop_limit = HW_GET(dctc, dct->context, hop_limit),
		.priority = HW_GET(dctc, dct->context, eth_prio),
	};

	roce_gid_of(packet, false, initiator.gid);
	roce_path_init(&session->qp.path, ours, &initiator);
	session->qp.responder.sender.uses_port = true;
	session->qp.responder.sender.marks =
		frame_marks_at(session->qp.path.header, sizeof(session->qp.path.header));
}

/* A receive WQE that an abandoned message had taken goes to the next message. */
static void begin_session(struct dc_session *session, const struct soft_dct *dct, uint32_t number,
			  uint32_t first_psn)
{
	struct soft_qp *qp = &session->qp;

	soft_qp_halt(qp);
	qp->responder.sender.destination = 0;
	qp->queue.state = HW_QP_RTR;
	session->number = number;
	responder_start(&qp->responder, first_psn & ROCE_NUMBER_MASK, SOFT_MAX_READS);
	qp->responder.rnr_timer = HW_GET(dctc, dct->context, min_rnr_nak);
}

/* Its place is the first to go, so that wrong keys cannot crowd out the initiators that have it. */
static void refuse_key(struct soft_dct *dct, struct dc_session *session)
{
	session->forgettable_at = 0;
	TAILQ_INSERT_HEAD(&dct->oldest_first, session, by_age);
	responder_refuse(&session->qp, ROCE_NAK_ACCESS);
	dct->violations++;
	if (dct->armed)
		soft_event_raise_for(dct->queue.queues, HW_EVENT_DCT_KEY_VIOLATION,
				     dct->queue.object.number);
	dct->armed = false;
}

/* NULL if the packet belongs to no session that could be served. */
static struct dc_session *session_for(struct roce_share *roce, struct soft_dct *dct,
				      const struct roce_address *ours,
				      const struct roce_packet *packet, bool has_key)
{
	const struct roce_dceth *header = (const struct roce_dceth *)packet->headers - 1;
	uint32_t number = rte_be_to_cpu_32(header->session);
	uint32_t position = rte_be_to_cpu_32(header->position_qpn) >> 24;
	uint32_t initiator = rte_be_to_cpu_32(header->position_qpn) & ROCE_NUMBER_MASK;
	struct dc_session *session = find_session(dct, packet, initiator);

	if (session != NULL && session->number == number)
		return has_key && session->qp.queue.state == HW_QP_RTR ? session : NULL;
	if (position == ROCE_DC_UNKNOWN_POSITION ||
	    (session != NULL && session->number - number <= OLD_SESSIONS &&
	     session->forgettable_at > dct->queue.share->now))
		return NULL;
	if (session == NULL)
		session = make_session(roce, dct, packet, initiator);
	if (session != NULL) {
		begin_session(session, dct, number, packet->psn - position);
		answer_to(session, dct, ours, packet);
	}
	return session;
}

void dc_receive(struct roce_share *roce, struct soft_dct *dct, const struct roce_address *ours,
		const struct rte_ether_addr *sender, const struct roce_packet *packet)
{
	struct soft_share *share = dct->queue.share;
	const struct roce_dceth *header = (const struct roce_dceth *)packet->headers - 1;

	if (dct->drained) {
		share->counters.drop_qp_state++;
		return;
	}
	bool has_key = rte_be_to_cpu_64(header->key) == HW_GET(dctc, dct->context, dc_access_key);
	struct dc_session *session = session_for(roce, dct, ours, packet, has_key);

	if (session == NULL) {
		share->counters.drop_no_dc_session++;
		return;
	}
	/* From every request: no ICRC covers it, and the route may change. */
	memcpy(session->qp.path.header, sender, sizeof(*sender));
	TAILQ_REMOVE(&dct->oldest_first, session, by_age);
	if (!has_key) {
		refuse_key(dct, session);
		return;
	}
	session->forgettable_at = share->now + REMEMBER_SECONDS * share->hz;
	TAILQ_INSERT_TAIL(&dct->oldest_first, session, by_age);
	responder_receive(&session->qp, packet, NULL);
}
