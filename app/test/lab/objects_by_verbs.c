/* SPDX-License-Identifier: BSD-3-Clause */
/* Usage: objects-by-verbs DEVICE */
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

static void use_rc(void)
{
	struct ibv_qp *qp = connected(RC_QP, REMOTE_ACCESS,
				      (struct ibv_qp_init_attr_ex){ .cap = WITH_RECEIVES });

	move_qp(qp, attributes(IBV_ACCESS_REMOTE_READ), IBV_QPS_RTS, IBV_QP_ACCESS_FLAGS);
	move_qp(qp, attributes(0), IBV_QPS_ERR, 0);
	move_qp(qp, attributes(0), IBV_QPS_RESET, 0);
	destroy(qp);
}

static void use_unreliable(void)
{
	const union ibv_gid group = { .raw = GROUP_GID };
	const struct ibv_qp_init_attr_ex attr = { .cap = WITH_RECEIVES };
	struct ibv_qp *qp = connected(UD_QP, 0, attr);

	NEED(ibv_attach_mcast(qp, &group, 0) == 0 && ibv_detach_mcast(qp, &group, 0) == 0);
	destroy(qp);
	destroy(connected(UC_QP, IBV_ACCESS_REMOTE_WRITE, attr));
}

static struct ibv_srq *make_armed_srq(struct ibv_xrcd *xrcd)
{
	struct ibv_srq *srq = make_srq(pd, SRQ_DEPTH, xrcd, cq);

	NEED(ibv_modify_srq(srq, &(struct ibv_srq_attr){ .srq_limit = SRQ_LIMIT }, IBV_SRQ_LIMIT) ==
	     0);
	return srq;
}

static void use_srq_and_dc(void)
{
	struct ibv_srq *srq = make_armed_srq(NULL);
	struct ibv_qp *qp =
		make(RC_QP, (struct ibv_qp_init_attr_ex){ .cap = SENDS_ONLY, .srq = srq });

	move_qp(qp, attributes(REMOTE_ACCESS), IBV_QPS_INIT,
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	destroy(qp);
	destroy(connected(DC_TARGET, REMOTE_ACCESS, (struct ibv_qp_init_attr_ex){ .srq = srq }));
	destroy(connected(DC_INITIATOR, 0, (struct ibv_qp_init_attr_ex){ .cap = SENDS_ONLY }));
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
	NEED(ibv_dealloc_mw(made(ibv_alloc_mw(pd, IBV_MW_TYPE_1), "a window")) == 0);
	NEED(ibv_dealloc_mw(made(ibv_alloc_mw(pd, IBV_MW_TYPE_2), "a window")) == 0);
}

int main(int argc, char **argv)
{
	NEED(argc == 2);
	context = open_device(argv[1]);
	pd = made(ibv_alloc_pd(context), "a PD");
	cq = made(ibv_create_cq(context, CQ_DEPTH, NULL, NULL, 0), "a CQ");
	use_keys();
	use_rc();
	use_unreliable();
	use_srq_and_dc();
	use_xrc();
	NEED(ibv_destroy_cq(cq) == 0 && ibv_dealloc_pd(pd) == 0);
	NEED(ibv_close_device(context) == 0);
	return 0;
}
