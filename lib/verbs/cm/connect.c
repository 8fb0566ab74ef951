/* SPDX-License-Identifier: BSD-3-Clause */
/* Listening, connecting, accepting and disconnecting. */
#include <time.h>

#include "cma.h"

#define GRACE_MS 1000

int cma_start_listener(struct cma_id *id)
{
	struct sluice_listen_attr attr = { .context = id,
					   .flags = cma_is_datagram(id) ? SLUICE_CM_DATAGRAM : 0 };
	bool has_address = id->rdma.verbs != NULL && id->sibling == NULL;
	char text[SLUICE_GID_TEXT_BYTES];
	struct sluice_gid gid = { 0 };

	sluice_address_gid(id->runtime->device, id->address_index, &gid);
	return sluice_cm_listen(id->runtime->cm, has_address ? sluice_gid_format(&gid, text) : NULL,
				ntohs(rdma_get_src_port(&id->rdma)), &attr, &id->listener);
}

/* No request is turned away for a backlog: they wait as long as there is memory. */
int rdma_listen(struct rdma_cm_id *rdma, int backlog __rte_unused)
{
	struct cma_id *id = cma_id(rdma);
	struct sluice_gid gid;
	uint16_t port;

	CMA_CONTROL(id, verbs_minus_one(EIO));
	cma_read_address(NULL, &gid, &port);
	int error = id->state == CMA_IDLE ? cma_bind(id, &gid, 0, false) : 0;

	if (error != 0 || id->state == CMA_LISTENING)
		return verbs_minus_one(error);
	if (id->state != CMA_BOUND || !id->holds_port)
		return verbs_minus_one(EINVAL);
	if (id->sibling != NULL) {
		sluice_cm_unlisten(id->sibling->listener);
		id->sibling->listener = NULL;
	}
	error = cma_start_listener(id);
	if (error != 0)
		return verbs_minus_one(error);
	id->state = CMA_LISTENING;
	return verbs_minus_one(cma_publish(id));
}

/* What connect and accept have in common. */
static int read_params(struct cma_id *id, const struct rdma_conn_param *given,
		       struct sluice_cm_params *params, struct sluice_qp_params *qp)
{
	const struct sluice_device_attr *device = &id->runtime->attr;

	*params = (struct sluice_cm_params){
		.context = id, .qp = qp, .qkey = RDMA_UDP_QKEY, .flags = SLUICE_CM_ANSWERED_DEPTHS
	};
	*qp = (struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_RNR_RETRIES,
					 .rnr_retries = CMA_ENDLESS_RETRIES };
	if (given != NULL) {
		params->qpn = given->qp_num;
		params->private_data = given->private_data;
		params->private_bytes = given->private_data != NULL ? given->private_data_len : 0;
	}
	if (id->rdma.qp != NULL)
		params->qpn = id->rdma.qp->qp_num;
	if (given == NULL || cma_is_datagram(id))
		return 0;
	if ((given->responder_resources != RDMA_MAX_RESP_RES &&
	     given->responder_resources > device->max_responder_depth) ||
	    (given->initiator_depth != RDMA_MAX_INIT_DEPTH &&
	     given->initiator_depth > device->max_initiator_depth))
		return EINVAL;
	if (given->responder_resources != RDMA_MAX_RESP_RES)
		qp->mask |= SLUICE_QP_PARAM_RESPONDER_DEPTH;
	if (given->initiator_depth != RDMA_MAX_INIT_DEPTH)
		qp->mask |= SLUICE_QP_PARAM_INITIATOR_DEPTH;
	qp->responder_depth = given->responder_resources;
	qp->initiator_depth = given->initiator_depth;
	qp->rnr_retries = id->rnr_retries = RTE_MIN(given->rnr_retry_count, CMA_ENDLESS_RETRIES);
	return 0;
}

/*
 * Some programs, perftest among them, start to listen and to connect at the same moment, and count
 * on the kernel being slow to connect. So a member that does not listen yet gets time to.
 */
void cma_try_connect(struct cma_id *id)
{
	struct rdma_cm_event failure = { .id = &id->rdma, .event = RDMA_CM_EVENT_CONNECT_ERROR };
	char peer[SLUICE_GID_TEXT_BYTES];

	if (!cma_find_peer(id) && !deadline_passed(id->due))
		return;
	REQUEUE(id, NULL);
	cma_describe_path(id);
	failure.status = sluice_cm_connect(
		id->runtime->cm, NULL, sluice_gid_format(&id->peer, peer),
		ntohs(rdma_get_dst_port(&id->rdma)), &id->request.params, &id->connection);
	id->state = failure.status == 0 ? CMA_CONNECTING : CMA_ENDED;
	if (failure.status != 0)
		cma_raise(id, &failure);
}

static int connect_to_peer(struct cma_id *id, const struct rdma_conn_param *given)
{
	struct sluice_cm_params *params = &id->request.params;
	struct sluice_qp_params *qp = &id->request.qp;
	bool is_datagram = cma_is_datagram(id);

	CMA_CONTROL(id, EIO);
	int error = id->state == CMA_ROUTE_RESOLVED ? read_params(id, given, params, qp) : EINVAL;

	if (error != 0)
		return error;
	if (params->private_bytes >
		    (is_datagram ? SLUICE_CM_LOOKUP_BYTES : SLUICE_CM_CONNECT_BYTES) ||
	    (!is_datagram && params->qpn == 0))
		return EINVAL;
	if (!cma_reserve_event(id->runtime))
		return ENOMEM;
	if (params->private_bytes != 0)
		params->private_data = memcpy(id->request.private_data, params->private_data,
					      params->private_bytes);
	params->address_index = id->address_index;
	params->local_port = ntohs(rdma_get_src_port(&id->rdma));
	params->flags |= is_datagram ? SLUICE_CM_DATAGRAM : 0;
	/* Every member of a local link carries the same MTU, so no ping need find it. */
	qp->mask |= SLUICE_QP_PARAM_ACK_TIMEOUT | SLUICE_QP_PARAM_RETRIES |
		    (id->runtime->lid != 0 ? SLUICE_QP_PARAM_MTU : 0);
	qp->mtu = id->runtime->attr.mtu;
	qp->mask |= id->traffic_class != 0 ? SLUICE_QP_PARAM_TRAFFIC_CLASS : 0;
	qp->traffic_class = id->traffic_class;
	qp->ack_timeout = id->ack_timeout;
	qp->retries = given != NULL ? RTE_MIN(given->retry_count, MAX_RETRIES) : MAX_RETRIES;
	id->connects = true;
	REQUEUE(id, &id->runtime->cm_registry->awaiting_listener);
	id->due = deadline_in(GRACE_MS);
	id->state = CMA_AWAITING_LISTENER;
	cma_try_connect(id);
	return 0;
}

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *params)
{
	return cma_finish(cma_id(id), connect_to_peer(cma_id(id), params));
}

static int accept_request(struct cma_id *id, const struct rdma_conn_param *given)
{
	struct sluice_cm_params params;
	struct sluice_qp_params qp;

	CMA_CONTROL(id, EIO);
	int error = id->state == CMA_CONNECTING ? read_params(id, given, &params, &qp) : EINVAL;

	if (error == 0 && !cma_is_datagram(id))
		error = cma_connect_qp(id, given);
	if (error != 0)
		return error;
	error = sluice_cm_accept(id->connection, NULL, &params);
	if (error != 0)
		cma_stop_qp(id);
	return error;
}

int rdma_accept(struct rdma_cm_id *rdma, struct rdma_conn_param *params)
{
	struct cma_id *id = cma_id(rdma);
	int error = accept_request(id, params);

	return cma_is_datagram(id) ? verbs_minus_one(error) : cma_finish(id, error);
}

int rdma_reject(struct rdma_cm_id *rdma, const void *data, uint8_t bytes)
{
	struct cma_id *id = cma_id(rdma);

	CMA_CONTROL(id, verbs_minus_one(EIO));
	int error = id->state == CMA_CONNECTING
			    ? sluice_cm_reject(id->connection, data, data != NULL ? bytes : 0)
			    : EINVAL;

	if (error == 0)
		id->state = CMA_ENDED;
	return verbs_minus_one(error);
}

int cma_establish(struct cma_id *id)
{
	CMA_CONTROL(id, EIO);
	if (id->state != CMA_CONNECTING || cma_is_datagram(id))
		return id->state == CMA_CONNECTED ? EISCONN : EINVAL;
	int error = sluice_cm_establish(id->connection);

	/* The end that connects has had its one event. */
	if (error == 0 && id->connects)
		id->state = CMA_CONNECTED;
	return error;
}

int rdma_establish(struct rdma_cm_id *id)
{
	return verbs_minus_one(id->qp == NULL ? cma_establish(cma_id(id)) : EINVAL);
}

int rdma_notify(struct rdma_cm_id *id, enum ibv_event_type event)
{
	return verbs_minus_one(event == IBV_EVENT_COMM_EST ? cma_establish(cma_id(id)) : EINVAL);
}

static int disconnect(struct cma_id *id)
{
	CMA_CONTROL(id, EIO);
	if (id->state < CMA_CONNECTING || id->state == CMA_RETIRED || cma_is_datagram(id))
		return EINVAL;
	int error = cma_stop_qp(id);

	if (error == 0 && id->state != CMA_ENDED)
		error = sluice_cm_disconnect(id->connection);
	return error == -ENOTCONN ? EINVAL : error;
}

int rdma_disconnect(struct rdma_cm_id *rdma)
{
	struct cma_id *id = cma_id(rdma);
	int error = disconnect(id);

	return id->has_seen_end ? verbs_minus_one(error) : cma_finish(id, error);
}

/* Another thread may have been stopped for good, with the lock. */
void cma_hang_up(struct runtime *runtime)
{
	struct cma_id *each;

	if (pthread_mutex_timedlock(&runtime->cm_lock,
				    &(struct timespec){ .tv_sec = time(NULL) + 2 }) != 0)
		return;
	TAILQ_FOREACH (each, &runtime->cm_registry->all, link) {
		sluice_cm_release(each->connection);
		each->connection = NULL;
		each->state = CMA_ENDED;
	}
	sluice_cm_drain(runtime->cm);
	pthread_mutex_unlock(&runtime->cm_lock);
}
