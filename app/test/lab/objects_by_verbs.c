/* SPDX-License-Identifier: BSD-3-Clause */
/* Usage: objects-by-verbs DEVICE [early]. Early firmware has no DC, windows or copying rules. */
#include <stdbool.h>
#include <unistd.h>

#include "objects.h"
#include "verbs_setup.h"

#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)
#define IPV4_GID_INDEX 1
#define WITH_RECEIVES \
	{ \
		SEND_DEPTH, RECEIVE_DEPTH, 1, 1, 0 \
	}
#define SENDS_ONLY \
	{ \
		SEND_DEPTH, 0, 1, 0, 0 \
	}

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static bool is_early;

static struct ibv_qp_attr attributes(unsigned int access)
{
	return (struct ibv_qp_attr){
		.port_num = PORT,
		.qkey = QKEY,
		.qp_access_flags = access,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = REMOTE_QPN,
		.rq_psn = REMOTE_PSN,
		.max_dest_rd_atomic = RESPONDER_DEPTH,
		.min_rnr_timer = RNR_TIMER,
		.ah_attr = { .is_global = 1,
			     .port_num = PORT,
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
}

static struct ibv_qp *make(enum qp_kind kind, struct ibv_qp_init_attr_ex attr)
{
	attr.pd = pd;
	attr.send_cq = attr.recv_cq = cq;
	return make_qp(context, kind, attr, kind == DC_TARGET ? DC_KEY : 0);
}

static struct ibv_qp *connected(enum qp_kind kind, unsigned int access,
				struct ibv_qp_init_attr_ex attr)
{
	struct ibv_qp *qp = make(kind, attr);
	struct ibv_qp_attr wanted = attributes(access);

	/* Sluice's DC QPs start with its defaults. */
	if (kind == DC_INITIATOR || kind == DC_TARGET) {
		wanted.ah_attr.grh.hop_limit = 64;
		wanted.ah_attr.grh.traffic_class = 0;
		wanted.max_rd_atomic = 16;
		wanted.retry_cnt = wanted.rnr_retry = 7;
	}
	bring_up(qp, kind, wanted);
	return qp;
}

static void destroy(struct ibv_qp *qp)
{
	NEED(ibv_destroy_qp(qp) == 0);
}

static void query(struct ibv_qp *qp)
{
	NEED(ibv_query_qp(qp, &(struct ibv_qp_attr){ 0 }, IBV_QP_STATE,
			  &(struct ibv_qp_init_attr){ 0 }) == 0);
}

static void use_rc(void)
{
	struct ibv_qp *qp = connected(RC_QP, REMOTE_ACCESS,
				      (struct ibv_qp_init_attr_ex){ .cap = WITH_RECEIVES });

	move_qp(qp, attributes(IBV_ACCESS_REMOTE_READ), IBV_QPS_RTS, IBV_QP_ACCESS_FLAGS);
	query(qp);
	move_qp(qp, attributes(0), IBV_QPS_ERR, 0);
	move_qp(qp, attributes(0), IBV_QPS_RESET, 0);
	destroy(qp);
}

static void fail_a_send(struct ibv_qp *qp)
{
	struct ibv_sge sge = { (uintptr_t)&sge, sizeof(sge), BAD_KEY };
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND, .sg_list = &sge, .num_sge = 1 }, *bad;
	struct ibv_wc done;
	int polled;

	NEED(ibv_post_send(qp, &send, &bad) == 0);
	while ((polled = ibv_poll_cq(cq, 1, &done)) == 0)
		usleep(1000);
	NEED(polled == 1 && done.status != IBV_WC_SUCCESS);
}

static void use_unreliable(void)
{
	const union ibv_gid group = { .raw = GROUP_GID };
	const struct ibv_qp_init_attr_ex attr = { .cap = WITH_RECEIVES };
	struct ibv_qp *qp = connected(UD_QP, 0, attr);

	NEED(ibv_attach_mcast(qp, &group, 0) == 0 && ibv_detach_mcast(qp, &group, 0) == 0);
	destroy(qp);
	qp = connected(UC_QP, IBV_ACCESS_REMOTE_WRITE, attr);
	fail_a_send(qp);
	move_qp(qp, (struct ibv_qp_attr){ .cur_qp_state = IBV_QPS_SQE }, IBV_QPS_RTS,
		IBV_QP_CUR_STATE);
	destroy(qp);
}

static struct ibv_srq *make_armed_srq(struct ibv_xrcd *xrcd)
{
	struct ibv_srq *srq = make_srq(pd, SRQ_DEPTH, xrcd, cq);

	NEED(ibv_modify_srq(srq, &(struct ibv_srq_attr){ .srq_limit = SRQ_LIMIT }, IBV_SRQ_LIMIT) ==
	     0);
	NEED(ibv_query_srq(srq, &(struct ibv_srq_attr){ 0 }) == 0);
	return srq;
}

static void use_srq_and_dc(void)
{
	struct ibv_srq *srq = make_armed_srq(NULL);
	struct ibv_qp *qp =
		make(RC_QP, (struct ibv_qp_init_attr_ex){ .cap = SENDS_ONLY, .srq = srq });

	move_qp(qp, attributes(REMOTE_ACCESS), IBV_QPS_INIT,
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	move_qp(qp, attributes(IBV_ACCESS_REMOTE_WRITE), IBV_QPS_INIT, IBV_QP_ACCESS_FLAGS);
	destroy(qp);
	if (!is_early) {
		qp = connected(DC_TARGET, REMOTE_ACCESS,
			       (struct ibv_qp_init_attr_ex){ .srq = srq });
		query(qp);
		destroy(qp);
		destroy(connected(DC_INITIATOR, 0,
				  (struct ibv_qp_init_attr_ex){ .cap = SENDS_ONLY }));
	}
	NEED(ibv_destroy_srq(srq) == 0);
}

static void use_xrc(void)
{
	struct ibv_xrcd *xrcd = make_xrcd(context);
	struct ibv_srq *srq = make_armed_srq(xrcd);

	destroy(connected(XRC_INITIATOR, 0, (struct ibv_qp_init_attr_ex){ .cap = SENDS_ONLY }));
	destroy(connected(XRC_TARGET, REMOTE_ACCESS, (struct ibv_qp_init_attr_ex){ .xrcd = xrcd }));
	NEED(ibv_destroy_srq(srq) == 0 && ibv_close_xrcd(xrcd) == 0);
}

static void use_keys(void)
{
	static _Alignas(REGION_BYTES) char region[REGION_BYTES];
	struct ibv_mr *mr =
		ibv_reg_mr(pd, region, sizeof(region), IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS);

	NEED(ibv_dereg_mr(made(mr, "a region")) == 0);
	if (is_early)
		return;
	NEED(ibv_dealloc_mw(made(ibv_alloc_mw(pd, IBV_MW_TYPE_1), "a window")) == 0);
	NEED(ibv_dealloc_mw(made(ibv_alloc_mw(pd, IBV_MW_TYPE_2), "a window")) == 0);
}

/* With the fields of a rule for ICMP to one MAC. */
static void steer_to(struct ibv_qp *qp, uint32_t flags)
{
	struct {
		struct ibv_flow_attr attr;
		struct ibv_flow_spec_eth ethernet;
		struct ibv_flow_spec_ipv4_ext ipv4;
	} rule = {
		{ .size = sizeof(rule), .num_of_specs = 2, .port = PORT, .flags = flags },
		{ IBV_FLOW_SPEC_ETH, sizeof(rule.ethernet), .val.dst_mac = REMOTE_MAC,
		  .mask.dst_mac = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff } },
		{ IBV_FLOW_SPEC_IPV4_EXT, sizeof(rule.ipv4), .val.proto = 1, .mask.proto = 0xff },
	};

	NEED(ibv_destroy_flow(made(ibv_create_flow(qp, &rule.attr), "a flow rule")) == 0);
}

/* An SQ, an RQ and a direct TIR. */
static void use_raw_packets(void)
{
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RAW_PACKET,
					 .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { ETHERNET_DEPTH, ETHERNET_DEPTH, 1, 1, 0 } };
	struct ibv_qp *qp = made(ibv_create_qp(pd, &attr), "a raw packet QP");

	move_qp(qp, attributes(0), IBV_QPS_INIT, IBV_QP_PORT);
	move_qp(qp, attributes(0), IBV_QPS_RTR, 0);
	move_qp(qp, attributes(0), IBV_QPS_RTS, 0);
	query(qp);
	if (!is_early) {
		steer_to(qp, 0);
		steer_to(qp, IBV_FLOW_ATTR_FLAGS_DONT_TRAP);
	}
	move_qp(qp, attributes(0), IBV_QPS_RESET, 0);
	destroy(qp);
}

/* An RQT, and an indirect TIR for each way to hash. */
static void use_rss(void)
{
	static uint8_t key[] = HASH_KEY;
	static const uint64_t addresses[] = { IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4,
					      IBV_RX_HASH_SRC_IPV6 | IBV_RX_HASH_DST_IPV6 };
	static const uint64_t ports[] = { 0, IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_DST_PORT_TCP,
					  IBV_RX_HASH_SRC_PORT_UDP | IBV_RX_HASH_DST_PORT_UDP };
	struct ibv_wq_init_attr ring = {
		.wq_type = IBV_WQT_RQ, .max_wr = ETHERNET_DEPTH, .max_sge = 1, .pd = pd, .cq = cq
	};
	struct ibv_wq *wq = made(ibv_create_wq(context, &ring), "a WQ");
	struct ibv_wq *wqs[TABLE_SIZE] = { wq, wq };
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
		.pd = pd,
		.rx_hash_conf = { IBV_RX_HASH_FUNC_TOEPLITZ, sizeof(key) - 1, key, 0 },
	};

	attr.rwq_ind_tbl =
		made(ibv_create_rwq_ind_table(context,
					      &(struct ibv_rwq_ind_table_init_attr){ 1, wqs, 0 }),
		     "a table of WQs");
	for (int kind = 0; kind < 6; kind++) {
		attr.rx_hash_conf.rx_hash_fields_mask = addresses[kind / 3] | ports[kind % 3];
		destroy(made(ibv_create_qp_ex(context, &attr), "an RSS QP"));
	}
	NEED(ibv_destroy_rwq_ind_table(attr.rwq_ind_tbl) == 0 && ibv_destroy_wq(wq) == 0);
}

int main(int argc, char **argv)
{
	NEED(argc == 2 || argc == 3);
	is_early = argc == 3;
	alarm(PATIENCE_SECONDS);
	context = open_device(argv[1]);
	pd = made(ibv_alloc_pd(context), "a PD");
	cq = made(ibv_create_cq(context, CQ_DEPTH, NULL, NULL, 0), "a CQ");
	use_keys();
	use_rc();
	use_unreliable();
	use_srq_and_dc();
	use_xrc();
	use_raw_packets();
	use_rss();
	NEED(ibv_resize_cq(cq, LARGER_CQ_DEPTH) == 0);
	NEED(ibv_destroy_cq(cq) == 0 && ibv_dealloc_pd(pd) == 0);
	NEED(ibv_close_device(context) == 0);
	return 0;
}
