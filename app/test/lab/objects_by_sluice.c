/* SPDX-License-Identifier: BSD-3-Clause */
/* Usage: objects-by-sluice DEVICE */
#include <sluice.h>

#include "objects.h"

#define REMOTE_ACCESS \
	(SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ | SLUICE_ACCESS_REMOTE_ATOMIC)

#define PATH (SLUICE_QP_PARAM_MTU | SLUICE_QP_PARAM_TRAFFIC_CLASS | SLUICE_QP_PARAM_HOP_LIMIT)
#define RESPONDING (SLUICE_QP_PARAM_RESPONDER_DEPTH | SLUICE_QP_PARAM_RNR_TIMER)
#define RETRYING \
	(SLUICE_QP_PARAM_SEND_PSN | SLUICE_QP_PARAM_INITIATOR_DEPTH | \
	 SLUICE_QP_PARAM_ACK_TIMEOUT | SLUICE_QP_PARAM_RETRIES | SLUICE_QP_PARAM_RNR_RETRIES)

static struct sluice_device *device;
static struct sluice_pd *pd;
static struct sluice_cq *cq;

static struct sluice_qp *make_qp(struct sluice_qp_attr attr)
{
	struct sluice_qp *qp;

	attr.send_cq = cq;
	NEED(sluice_qp_create(pd, &attr, &qp) == 0);
	return qp;
}

static struct sluice_qp *connected(struct sluice_qp *qp, uint32_t mask)
{
	struct sluice_endpoint remote = {
		.gid = { REMOTE_GID }, .mac = REMOTE_MAC, .qpn = REMOTE_QPN, .psn = REMOTE_PSN
	};
	struct sluice_qp_params params = {
		.mask = mask,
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

	NEED(sluice_qp_connect(qp, &remote, &params) == 0);
	return qp;
}

static void destroy(struct sluice_qp *qp)
{
	NEED(sluice_qp_destroy(qp) == 0);
}

static void use_rc(void)
{
	struct sluice_qp *qp = make_qp((struct sluice_qp_attr){
		.access = REMOTE_ACCESS, .send_depth = SEND_DEPTH, .recv_depth = RECEIVE_DEPTH });
	struct sluice_qp_params change = { .mask = SLUICE_QP_PARAM_ACCESS,
					   .access = SLUICE_ACCESS_REMOTE_READ };

	connected(qp, PATH | RESPONDING | RETRYING);
	NEED(sluice_qp_modify(qp, SLUICE_QP_RTS, &change) == 0);
	NEED(sluice_qp_modify(qp, SLUICE_QP_ERROR, NULL) == 0);
	NEED(sluice_qp_modify(qp, SLUICE_QP_RESET, NULL) == 0);
	destroy(qp);
}

static void use_unreliable(void)
{
	const struct sluice_gid group = { GROUP_GID };
	struct sluice_qp *qp = make_qp((struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UD,
								.qkey = QKEY,
								.send_depth = SEND_DEPTH,
								.recv_depth = RECEIVE_DEPTH });

	NEED(sluice_multicast_attach(qp, &group) == 0 && sluice_multicast_detach(qp, &group) == 0);
	destroy(qp);
	qp = make_qp((struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UC,
					      .access = SLUICE_ACCESS_REMOTE_WRITE,
					      .send_depth = SEND_DEPTH,
					      .recv_depth = RECEIVE_DEPTH });
	destroy(connected(qp, PATH | SLUICE_QP_PARAM_SEND_PSN));
}

static struct sluice_srq *make_srq(struct sluice_xrcd *xrcd)
{
	struct sluice_srq_attr attr = { .depth = SRQ_DEPTH,
					.xrcd = xrcd,
					.cq = xrcd != NULL ? cq : NULL };
	struct sluice_srq *srq;

	NEED(sluice_srq_create(pd, &attr, &srq) == 0 && sluice_srq_arm(srq, SRQ_LIMIT) == 0);
	return srq;
}

static void use_srq_and_dc(struct sluice_srq *srq)
{
	destroy(make_qp((struct sluice_qp_attr){
		.access = REMOTE_ACCESS, .send_depth = SEND_DEPTH, .srq = srq }));
	destroy(make_qp((struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_DC_TARGET,
						 .access = REMOTE_ACCESS,
						 .srq = srq,
						 .dc_key = DC_KEY }));
	destroy(make_qp((struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_DC_INITIATOR,
						 .send_depth = SEND_DEPTH }));
}

static void use_xrc(struct sluice_xrcd *xrcd)
{
	struct sluice_qp *qp = make_qp((struct sluice_qp_attr){
		.transport = SLUICE_TRANSPORT_XRC_INITIATOR, .send_depth = SEND_DEPTH });

	destroy(connected(qp, PATH | RETRYING));
	qp = make_qp((struct sluice_qp_attr){
		.transport = SLUICE_TRANSPORT_XRC_TARGET, .access = REMOTE_ACCESS, .xrcd = xrcd });
	destroy(connected(qp, PATH | RESPONDING | SLUICE_QP_PARAM_SEND_PSN));
}

static void use_keys(void)
{
	static _Alignas(REGION_BYTES) char region[REGION_BYTES];
	struct sluice_mr *mr;
	struct sluice_mw *mw;

	NEED(sluice_mr_register(pd, region, sizeof(region),
				SLUICE_ACCESS_LOCAL_WRITE | REMOTE_ACCESS, &mr) == 0);
	NEED(sluice_mr_deregister(mr) == 0);
	NEED(sluice_mw_create(pd, SLUICE_WINDOW_TYPE_1, &mw) == 0 && sluice_mw_destroy(mw) == 0);
	NEED(sluice_mw_create(pd, SLUICE_WINDOW_TYPE_2, &mw) == 0 && sluice_mw_destroy(mw) == 0);
}

int main(int argc, char **argv)
{
	struct sluice_xrcd *xrcd;

	NEED(argc == 2 && sluice_eal_init(1, argv, 0) >= 0);
	NEED(sluice_device_open(argv[1], &device) == 0);
	NEED(sluice_pd_create(device, &pd) == 0);
	NEED(sluice_cq_create(device, &(struct sluice_cq_attr){ .depth = CQ_DEPTH }, &cq) == 0);
	NEED(sluice_xrcd_create(device, &xrcd) == 0);
	/* These come before the driver's stand-ins. */
	struct sluice_srq *srq = make_srq(NULL);
	struct sluice_srq *xrc_srq = make_srq(xrcd);

	use_keys();
	use_rc();
	use_unreliable();
	use_srq_and_dc(srq);
	use_xrc(xrcd);
	NEED(sluice_srq_destroy(srq) == 0 && sluice_srq_destroy(xrc_srq) == 0);
	NEED(sluice_xrcd_destroy(xrcd) == 0);
	NEED(sluice_cq_destroy(cq) == 0 && sluice_pd_destroy(pd) == 0);
	NEED(sluice_device_close(device) == 0);
	return 0;
}
