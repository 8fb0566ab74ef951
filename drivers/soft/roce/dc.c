/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/dc.h"

#include "device/dct.h"
#include "device/receive_queue.h"
#include "roce/request.h"

/* Longer than an initiator keeps retrying by default, and than a packet lives. */
#define REMEMBER_SECONDS 120u
/* A session this far behind the last, at most, is an old one. Further back it is a new start. */
#define OLD_SESSIONS (1u << 20)
#define UNKNOWN_POSITION 0xffu

bool dc_aim(struct soft_qp *qp, const struct soft_work *work, enum hw_cqe_syndrome *syndrome)
{
	*syndrome = HW_SYNDROME_NONE;
	if (qp->requester.oldest != qp->requester.end)
		return memcmp(&work->vector, &qp->annex->dc.target, sizeof(work->vector)) == 0;
	if (!(work->vector.qpn & RTE_BE32(HW_VECTOR_LONG_FORM)) ||
	    !roce_path_from_vector(&qp->path, qp->hca, &work->vector)) {
		*syndrome = HW_SYNDROME_LOCAL_QP_OPERATION;
		return false;
	}
	qp->annex->dc.target = work->vector;
	qp->annex->dc.session++;
	qp->annex->dc.first_psn = qp->requester.fresh_psn;
	return true;
}

void dc_write_header(const struct soft_qp *qp, struct roce_dceth *header)
{
	uint32_t position =
		RTE_MIN(qp->requester.next_psn - qp->annex->dc.first_psn, UNKNOWN_POSITION);

	memcpy(&header->key, &qp->annex->dc.target, sizeof(header->key));
	header->session = rte_cpu_to_be_32(qp->annex->dc.session);
	header->position_qpn = rte_cpu_to_be_32(position << 24 | qp->queue.object.number);
}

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

static void build_responder(const struct soft_dct *dct, struct soft_qp *qp)
{
	const uint8_t *context = dct->context;

	qp->queue = (struct soft_queue){ .object = dct->queue.object, .share = dct->queue.share };
	qp->hca = dct->queue.share->hca;
	qp->pd = dct->pd;
	qp->transport = ROCE_DC;
	qp->mtu_shift = SOFT_MTU_CODE_TO_SHIFT + HW_GET(dctc, context, mtu);
	qp->rights = (HW_GET(dctc, context, rre) ? SOFT_REMOTE_READ : 0) |
		     (HW_GET(dctc, context, rwe) ? SOFT_REMOTE_WRITE : 0) |
		     (HW_GET(dctc, context, rae) ? SOFT_REMOTE_ATOMIC : 0);
	qp->user_index = rte_cpu_to_be_32(HW_GET(dctc, context, user_index));
	qp->rq.cq = dct->cq;
	qp->rq.inline_bytes = dct->inline_bytes;
	qp->rq.srq = dct->srq->object.number;
	soft_qp_set_callbacks(qp);
}

/* An old session's place if there is one, so that memory follows the initiators that are active. */
static struct dc_session *make_session(struct soft_dct *dct, const struct roce_packet *packet,
				       uint32_t initiator)
{
	struct dc_session *session = TAILQ_FIRST(&dct->oldest_first);

	if (session != NULL && session->forgettable_at <= dct->queue.share->now) {
		LIST_REMOVE(session, in_bucket);
	} else if (dct->session_count < DCT_MAX_SESSIONS) {
		session = soft_allocate(sizeof(*session));
		if (session == NULL)
			return NULL;
		dct->session_count++;
		session->qp.annex = &session->annex;
		build_responder(dct, &session->qp);
		TAILQ_INSERT_HEAD(&dct->oldest_first, session, by_age);
	} else {
		return NULL;
	}
	session->initiator = initiator;
	LIST_INSERT_HEAD(&dct->buckets[bucket_of(packet, initiator)], session, in_bucket);
	return session;
}

static void answer_to(struct dc_session *session, const struct soft_dct *dct,
		      const struct roce_address *local, const struct roce_packet *packet)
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
	roce_path_init(&session->qp.path, local, &initiator);
}

/* A receive WQE that an abandoned message had taken goes to the next message. */
static void begin_session(struct dc_session *session, const struct soft_dct *dct, uint32_t number,
			  uint32_t first_psn)
{
	struct soft_qp *qp = &session->qp;

	soft_qp_halt(qp);
	qp->responder.sender.destination = 0;
	qp->state = HW_QP_RTR;
	qp->annex->dc.session = number;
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
		soft_event_raise(session->qp.hca,
				 &(struct hw_eqe){ .type = HW_EVENT_DCT_KEY_VIOLATION,
						   .queue.number = rte_cpu_to_be_32(
							   dct->queue.object.number) });
	dct->armed = false;
}

/* NULL if the packet belongs to no session that could be served. */
static struct dc_session *session_for(struct soft_dct *dct, const struct roce_address *local,
				      const struct roce_packet *packet, bool has_key)
{
	const struct roce_dceth *header = (const struct roce_dceth *)packet->headers - 1;
	uint32_t number = rte_be_to_cpu_32(header->session);
	uint32_t position = rte_be_to_cpu_32(header->position_qpn) >> 24;
	uint32_t initiator = rte_be_to_cpu_32(header->position_qpn) & ROCE_NUMBER_MASK;
	struct dc_session *session = find_session(dct, packet, initiator);

	if (session != NULL && session->annex.dc.session == number)
		return has_key && session->qp.state == HW_QP_RTR ? session : NULL;
	if (position == UNKNOWN_POSITION ||
	    (session != NULL && session->annex.dc.session - number <= OLD_SESSIONS &&
	     session->forgettable_at > dct->queue.share->now))
		return NULL;
	if (session == NULL)
		session = make_session(dct, packet, initiator);
	if (session != NULL) {
		begin_session(session, dct, number, packet->psn - position);
		answer_to(session, dct, local, packet);
	}
	return session;
}

void dc_receive(struct soft_dct *dct, const struct roce_address *local,
		const struct rte_ether_addr *sender, const struct roce_packet *packet)
{
	struct soft_share *share = dct->queue.share;
	const struct roce_dceth *header = (const struct roce_dceth *)packet->headers - 1;

	if (dct->drained) {
		share->counters.drop_qp_state++;
		return;
	}
	bool has_key = rte_be_to_cpu_64(header->key) == HW_GET(dctc, dct->context, dc_access_key);
	struct dc_session *session = session_for(dct, local, packet, has_key);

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
	session->forgettable_at = share->now + REMEMBER_SECONDS * share->hca->tsc_hz;
	TAILQ_INSERT_TAIL(&dct->oldest_first, session, by_age);
	responder_receive(&session->qp, packet, NULL);
}
