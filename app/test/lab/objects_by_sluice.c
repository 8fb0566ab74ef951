/* SPDX-License-Identifier: BSD-3-Clause */
/* Usage: objects-by-sluice DEVICE */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include <rte_mbuf.h>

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
static struct sluice_device_attr limits;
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
	NEED(sluice_qp_query(qp, NULL, NULL) >= 0);
	NEED(sluice_qp_modify(qp, SLUICE_QP_ERROR, NULL) == 0);
	NEED(sluice_qp_modify(qp, SLUICE_QP_RESET, NULL) == 0);
	destroy(qp);
}

static void fail_a_send(struct sluice_qp *qp)
{
	struct sluice_sge sge = { &sge, sizeof(sge), BAD_KEY };
	struct sluice_send send = { .opcode = SLUICE_OP_SEND, .sges = &sge, .sge_count = 1 };
	struct sluice_completion done;
	int polled;

	NEED(sluice_post_send(qp, &send, 1) == 1);
	while ((polled = sluice_cq_poll(cq, &done, 1)) == 0)
		;
	NEED(polled == 1 && done.status != SLUICE_SUCCESS);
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
	connected(qp, PATH | SLUICE_QP_PARAM_SEND_PSN);
	fail_a_send(qp);
	NEED(sluice_qp_modify(qp, SLUICE_QP_RTS, NULL) == 0);
	destroy(qp);
	destroy(make_qp((struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UD,
						 .flags = SLUICE_QP_GSI }));
}

static struct sluice_srq *make_srq(struct sluice_xrcd *xrcd)
{
	struct sluice_srq_attr attr = { .depth = SRQ_DEPTH,
					.xrcd = xrcd,
					.cq = xrcd != NULL ? cq : NULL };
	struct sluice_srq *srq;

	NEED(sluice_srq_create(pd, &attr, &srq) == 0 && sluice_srq_arm(srq, SRQ_LIMIT) == 0);
	NEED(sluice_srq_query(srq, &attr) == SRQ_LIMIT);
	return srq;
}

static void use_srq_and_dc(struct sluice_srq *srq)
{
	struct sluice_qp_params change = { .mask = SLUICE_QP_PARAM_ACCESS,
					   .access = SLUICE_ACCESS_REMOTE_WRITE };
	struct sluice_qp *qp = make_qp((struct sluice_qp_attr){
		.access = REMOTE_ACCESS, .send_depth = SEND_DEPTH, .srq = srq });
	uint32_t violations;

	NEED(sluice_qp_modify(qp, SLUICE_QP_INIT, &change) == 0);
	destroy(qp);
	if ((limits.capabilities & SLUICE_CAP_DC) == 0)
		return;
	qp = make_qp((struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_DC_TARGET,
					      .access = REMOTE_ACCESS,
					      .srq = srq,
					      .dc_key = DC_KEY });
	NEED(sluice_dc_target_arm(qp) == 0 && sluice_dc_target_violations(qp, &violations) == 0);
	destroy(qp);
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
	NEED(sluice_mr_create_fast(pd, 1, &mr) == 0 && sluice_mr_deregister(mr) == 0);
	if ((limits.capabilities & SLUICE_CAP_WINDOWS) == 0)
		return;
	NEED(sluice_mw_create(pd, SLUICE_WINDOW_TYPE_1, &mw) == 0 && sluice_mw_destroy(mw) == 0);
	NEED(sluice_mw_create(pd, SLUICE_WINDOW_TYPE_2, &mw) == 0 && sluice_mw_destroy(mw) == 0);
}

static int works_or_is_lacking(int error)
{
	return error == 0 || error == -EOPNOTSUPP;
}

static void use_steering(struct sluice_ethq *queue)
{
	static const uint8_t macs[][6] = { REMOTE_MAC, { 1, 0, 0x5e, 1, 2, 3 } };
	static const uint64_t vlans[64] = { 1 << 7 };
	struct sluice_ethq *table[TABLE_SIZE] = { queue, queue };
	struct sluice_steering_attr attr = { .table = table,
					     .table_size = TABLE_SIZE,
					     .macs = macs[0],
					     .mac_count = 2,
					     .vlans = vlans,
					     .hashes = 2 * SLUICE_STEERING_HASH_IPV6_UDP - 1 };
	struct sluice_steering *steering;
	struct sluice_frames *frames = NULL;

	memcpy(attr.key, HASH_KEY, sizeof(attr.key));
	NEED(sluice_steering_create(device, &attr, &steering) == 0);
	attr.vlans = NULL;
	attr.flags = SLUICE_STEERING_PROMISCUOUS | SLUICE_STEERING_ALL_MULTICAST;
	NEED(sluice_steering_modify(steering, &attr) == 0);
	attr.flags = SLUICE_STEERING_LOOPBACK;
	NEED(works_or_is_lacking(sluice_steering_modify(steering, &attr)));
	NEED(works_or_is_lacking(sluice_frames_create(device, NULL, &frames)));
	NEED(sluice_frames_destroy(frames) == 0 && sluice_steering_destroy(steering) == 0);
	NEED(sluice_frames_create(device, NULL, &frames) == 0 &&
	     sluice_frames_destroy(frames) == 0);
}

static void use_ethernet(void)
{
	struct sluice_ethq_attr attr = { .depth = ETHERNET_DEPTH };
	struct sluice_ethq *sender, *receiver;

	NEED(sluice_ethq_create(device, &attr, &sender) == 0 && sluice_ethq_start(sender) == 0);
	attr.pool = rte_pktmbuf_pool_create("objects", 2 * ETHERNET_DEPTH - 1, 0, 0,
					    RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	NEED(attr.pool != NULL && sluice_ethq_create(device, &attr, &receiver) == 0);
	NEED(sluice_ethq_start(receiver) == 0 && sluice_ethq_strip_vlan(receiver, 1) == 0);
	use_steering(receiver);
	NEED(sluice_ethq_destroy(sender) == 0 && sluice_ethq_destroy(receiver) == 0);
	rte_mempool_free(attr.pool);
}

static void use_the_rest(void)
{
	struct sluice_notifier *notifier;
	uint32_t produced;

	NEED(sluice_notifier_create(device, 0, &notifier) == 0);
	NEED(sluice_notifier_destroy(notifier) == 0);
	NEED(sluice_cq_resize(cq, LARGER_CQ_DEPTH) == 0 &&
	     sluice_cq_query_count(cq, &produced) == 0);
	NEED(sluice_device_counters(device, NULL, 0) > 0);
}

int main(int argc, char **argv)
{
	struct sluice_xrcd *xrcd;

	alarm(PATIENCE_SECONDS);
	NEED(argc == 2 && sluice_eal_init(1, argv, 0) >= 0);
	NEED(sluice_device_open(argv[1], &device) == 0);
	NEED(sluice_device_await_link(device, PATIENCE_SECONDS * 1000) == 0);
	NEED(sluice_device_query(device, &limits) == 0 && sluice_pd_create(device, &pd) == 0);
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
	use_ethernet();
	use_the_rest();
	NEED(sluice_srq_destroy(srq) == 0 && sluice_srq_destroy(xrc_srq) == 0);
	NEED(sluice_xrcd_destroy(xrcd) == 0);
	NEED(sluice_cq_destroy(cq) == 0 && sluice_pd_destroy(pd) == 0);
	NEED(sluice_device_close(device) == 0);
	return 0;
}
