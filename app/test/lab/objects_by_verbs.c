/* SPDX-License-Identifier: BSD-3-Clause */
/* Usage: objects-by-verbs DEVICE */
#include <string.h>

#include <infiniband/verbs.h>

#include "objects.h"

#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)
#define IPV4_GID_INDEX 1

static void move(struct ibv_qp *qp, struct ibv_qp_attr *attr, enum ibv_qp_state state, int mask)
{
	attr->qp_state = state;
	NEED(ibv_modify_qp(qp, attr, IBV_QP_STATE | mask) == 0);
}

static void walk_states(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {
		.port_num = 1,
		.qp_access_flags = REMOTE_ACCESS,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = REMOTE_QPN,
		.rq_psn = REMOTE_PSN,
		.max_dest_rd_atomic = RESPONDER_DEPTH,
		.min_rnr_timer = RNR_TIMER,
		.ah_attr = { .is_global = 1,
			     .port_num = 1,
			     .grh = { .dgid.raw = REMOTE_GID,
				      .sgid_index = IPV4_GID_INDEX,
				      .hop_limit = HOP_LIMIT,
				      .traffic_class = TRAFFIC_CLASS } },
		.sq_psn = SEND_PSN,
		.max_rd_atomic = INITIATOR_DEPTH,
		.timeout = ACK_TIMEOUT,
		.retry_cnt = RETRIES,
		.rnr_retry = RNR_RETRIES,
	};

	move(qp, &attr, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	move(qp, &attr, IBV_QPS_RTR,
	     IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		     IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	move(qp, &attr, IBV_QPS_RTS,
	     IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
		     IBV_QP_RNR_RETRY | IBV_QP_MIN_RNR_TIMER);
	attr.qp_access_flags = IBV_ACCESS_REMOTE_READ;
	move(qp, &attr, IBV_QPS_RTS, IBV_QP_ACCESS_FLAGS);
	move(qp, &attr, IBV_QPS_ERR, 0);
	move(qp, &attr, IBV_QPS_RESET, 0);
}

static struct ibv_context *open_named(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	NEED(devices != NULL);
	for (struct ibv_device **device = devices; *device != NULL && context == NULL; device++) {
		if (strcmp(ibv_get_device_name(*device), name) == 0)
			context = ibv_open_device(*device);
	}
	ibv_free_device_list(devices);
	NEED(context != NULL);
	return context;
}

int main(int argc, char **argv)
{
	static _Alignas(REGION_BYTES) char region[REGION_BYTES];

	NEED(argc == 2);
	struct ibv_context *context = open_named(argv[1]);
	struct ibv_pd *pd = ibv_alloc_pd(context);

	NEED(pd != NULL);
	struct ibv_mr *mr =
		ibv_reg_mr(pd, region, sizeof(region), IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS);
	struct ibv_cq *cq = ibv_create_cq(context, CQ_DEPTH, NULL, NULL, 0);

	NEED(mr != NULL && cq != NULL);
	struct ibv_qp_init_attr attr = { .send_cq = cq,
					 .recv_cq = cq,
					 .qp_type = IBV_QPT_RC,
					 .cap = { SEND_DEPTH, RECEIVE_DEPTH, 1, 1, 0 } };
	struct ibv_qp *qp = ibv_create_qp(pd, &attr);

	NEED(qp != NULL);
	walk_states(qp);
	NEED(ibv_destroy_qp(qp) == 0 && ibv_destroy_cq(cq) == 0);
	NEED(ibv_dereg_mr(mr) == 0 && ibv_dealloc_pd(pd) == 0);
	NEED(ibv_close_device(context) == 0);
	return 0;
}
