/* SPDX-License-Identifier: BSD-3-Clause */
/* Usage: objects-by-sluice DEVICE */
#include <sluice.h>

#include "objects.h"

#define REMOTE_ACCESS \
	(SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ | SLUICE_ACCESS_REMOTE_ATOMIC)

static void walk_states(struct sluice_qp *qp)
{
	struct sluice_endpoint remote = {
		.gid = { REMOTE_GID }, .mac = REMOTE_MAC, .qpn = REMOTE_QPN, .psn = REMOTE_PSN
	};
	struct sluice_qp_params params = {
		.mask = SLUICE_QP_PARAM_MTU | SLUICE_QP_PARAM_RESPONDER_DEPTH |
			SLUICE_QP_PARAM_TRAFFIC_CLASS | SLUICE_QP_PARAM_HOP_LIMIT |
			SLUICE_QP_PARAM_RNR_TIMER | SLUICE_QP_PARAM_SEND_PSN |
			SLUICE_QP_PARAM_INITIATOR_DEPTH | SLUICE_QP_PARAM_ACK_TIMEOUT |
			SLUICE_QP_PARAM_RETRIES | SLUICE_QP_PARAM_RNR_RETRIES,
		.mtu = 1024,
		.responder_depth = RESPONDER_DEPTH,
		.traffic_class = TRAFFIC_CLASS,
		.hop_limit = HOP_LIMIT,
		.rnr_timer = RNR_TIMER,
		.send_psn = SEND_PSN,
		.initiator_depth = INITIATOR_DEPTH,
		.ack_timeout = ACK_TIMEOUT,
		.retries = RETRIES,
		.rnr_retries = RNR_RETRIES,
	};
	struct sluice_qp_params change = { .mask = SLUICE_QP_PARAM_ACCESS,
					   .access = SLUICE_ACCESS_REMOTE_READ };

	NEED(sluice_qp_connect(qp, &remote, &params) == 0);
	NEED(sluice_qp_modify(qp, SLUICE_QP_RTS, &change) == 0);
	NEED(sluice_qp_modify(qp, SLUICE_QP_ERROR, NULL) == 0);
	NEED(sluice_qp_modify(qp, SLUICE_QP_RESET, NULL) == 0);
}

int main(int argc, char **argv)
{
	static _Alignas(REGION_BYTES) char region[REGION_BYTES];
	struct sluice_qp_attr attr = { .access = REMOTE_ACCESS,
				       .send_depth = SEND_DEPTH,
				       .recv_depth = RECEIVE_DEPTH };
	struct sluice_device *device;
	struct sluice_pd *pd;
	struct sluice_mr *mr;
	struct sluice_qp *qp;

	NEED(argc == 2 && sluice_eal_init(1, argv, 0) >= 0);
	NEED(sluice_device_open(argv[1], &device) == 0);
	NEED(sluice_pd_create(device, &pd) == 0);
	NEED(sluice_mr_register(pd, region, sizeof(region),
				SLUICE_ACCESS_LOCAL_WRITE | REMOTE_ACCESS, &mr) == 0);
	NEED(sluice_cq_create(device, &(struct sluice_cq_attr){ .depth = CQ_DEPTH },
			      &attr.send_cq) == 0);
	NEED(sluice_qp_create(pd, &attr, &qp) == 0);
	walk_states(qp);
	NEED(sluice_qp_destroy(qp) == 0 && sluice_cq_destroy(attr.send_cq) == 0);
	NEED(sluice_mr_deregister(mr) == 0 && sluice_pd_destroy(pd) == 0);
	NEED(sluice_device_close(device) == 0);
	return 0;
}
