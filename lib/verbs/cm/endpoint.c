/* SPDX-License-Identifier: BSD-3-Clause */
/* The endpoint calls, which are short cuts through the others. */
#include <netdb.h>

#include "cma.h"

struct address_info {
	struct rdma_addrinfo rdma;
	struct sockaddr_storage source;
	struct sockaddr_storage destination;
};

static void set_address(struct address_info *info, bool is_source, const struct sockaddr *address,
			socklen_t bytes)
{
	struct rdma_addrinfo *rdma = &info->rdma;

	if (address == NULL || bytes == 0 || bytes > sizeof(info->source))
		return;
	rdma->ai_family = address->sa_family;
	if (is_source) {
		rdma->ai_src_addr = memcpy(&info->source, address, bytes);
		rdma->ai_src_len = bytes;
	} else {
		rdma->ai_dst_addr = memcpy(&info->destination, address, bytes);
		rdma->ai_dst_len = bytes;
	}
}

int rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
		     struct rdma_addrinfo **result)
{
	const struct rdma_addrinfo wanted = hints != NULL ? *hints : (struct rdma_addrinfo){ 0 };
	bool is_passive = (wanted.ai_flags & RAI_PASSIVE) != 0;
	bool is_datagram = wanted.ai_qp_type == IBV_QPT_UD || wanted.ai_port_space == RDMA_PS_UDP;
	struct addrinfo question = {
		.ai_flags = (is_passive ? AI_PASSIVE : 0) |
			    (wanted.ai_flags & RAI_NUMERICHOST ? AI_NUMERICHOST : 0),
		.ai_family = wanted.ai_family,
		.ai_socktype = is_datagram ? SOCK_DGRAM : SOCK_STREAM,
	};
	struct addrinfo *answer = NULL;

	if (node == NULL && service == NULL && hints == NULL)
		return verbs_minus_one(EINVAL);
	int error = node != NULL || service != NULL ? getaddrinfo(node, service, &question, &answer)
						    : 0;
	struct address_info *info = error == 0 ? calloc(1, sizeof(*info)) : NULL;

	if (info != NULL) {
		struct rdma_addrinfo *rdma = *result = &info->rdma;

		rdma->ai_flags = wanted.ai_flags;
		rdma->ai_family = wanted.ai_family;
		rdma->ai_qp_type = wanted.ai_qp_type ?: is_datagram ? IBV_QPT_UD : IBV_QPT_RC;
		rdma->ai_port_space = wanted.ai_port_space
					      ?: is_datagram ? RDMA_PS_UDP
							     : RDMA_PS_TCP;
		set_address(info, true, wanted.ai_src_addr, wanted.ai_src_len);
		set_address(info, false, wanted.ai_dst_addr, wanted.ai_dst_len);
		if (answer != NULL)
			set_address(info, is_passive, answer->ai_addr, answer->ai_addrlen);
	}
	if (answer != NULL)
		freeaddrinfo(answer);
	return error != 0 ? error : verbs_minus_one(info != NULL ? 0 : ENOMEM);
}

void rdma_freeaddrinfo(struct rdma_addrinfo *info)
{
	free(info);
}

static int start_passive(struct rdma_cm_id *id, const struct rdma_addrinfo *info, struct ibv_pd *pd,
			 const struct ibv_qp_init_attr *attr)
{
	if (rdma_bind_addr(id, info->ai_src_addr) != 0)
		return -1;
	if (pd != NULL)
		id->pd = pd;
	cma_track_objects(cma_id(id), true);
	cma_id(id)->makes_qps = attr != NULL;
	if (attr != NULL)
		cma_id(id)->qp_attr = *attr;
	return 0;
}

static int start_active(struct rdma_cm_id *id, const struct rdma_addrinfo *info, struct ibv_pd *pd,
			struct ibv_qp_init_attr *attr)
{
	if (rdma_resolve_addr(id, info->ai_src_addr, info->ai_dst_addr, 0) != 0 ||
	    rdma_resolve_route(id, 0) != 0)
		return -1;
	return attr != NULL ? rdma_create_qp(id, pd, attr) : 0;
}

int rdma_create_ep(struct rdma_cm_id **result, struct rdma_addrinfo *info, struct ibv_pd *pd,
		   struct ibv_qp_init_attr *attr)
{
	struct rdma_cm_id *id;

	if (rdma_create_id(NULL, &id, NULL, info->ai_port_space) != 0)
		return -1;
	if (attr != NULL)
		attr->qp_type = info->ai_qp_type;
	if (((info->ai_flags & RAI_PASSIVE) != 0 ? start_passive(id, info, pd, attr)
						 : start_active(id, info, pd, attr)) != 0) {
		int error = errno;

		rdma_destroy_ep(id);
		return verbs_minus_one(error);
	}
	*result = id;
	return 0;
}

void rdma_destroy_ep(struct rdma_cm_id *id)
{
	rdma_destroy_qp(id);
	rdma_destroy_srq(id);
	rdma_destroy_id(id);
}

int rdma_get_request(struct rdma_cm_id *rdma, struct rdma_cm_id **result)
{
	struct cma_id *listener = cma_id(rdma);
	struct ibv_qp_init_attr attr = listener->qp_attr;

	if (!listener->is_synchronous || listener->state != CMA_LISTENING)
		return verbs_minus_one(EINVAL);
	if (cma_finish(listener, 0) != 0)
		return -1;
	struct rdma_cm_event *event = rdma->event;
	struct rdma_cm_id *id = event->id;

	/* The event goes with the new ID, which may outlive the listener. */
	container_of(event, struct cma_event, rdma)->queued.owner = NULL;
	event_acknowledge(&listener->events, 1);
	rdma->event = NULL;
	id->event = event;
	if (listener->makes_qps && rdma_create_qp(id, rdma->pd, &attr) != 0) {
		int error = errno;

		rdma_destroy_id(id);
		return verbs_minus_one(error);
	}
	*result = id;
	return 0;
}
