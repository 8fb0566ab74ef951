/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs_setup.h"

#include <err.h>
#include <fcntl.h>
#include <string.h>

#define PATH (IBV_QP_AV | IBV_QP_PATH_MTU)
#define PEER (PATH | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)
#define RESPONDING (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define RETRYING \
	(IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | \
	 IBV_QP_MAX_QP_RD_ATOMIC)

static const struct {
	enum ibv_qp_type type;
	int to_init, to_rtr, to_rts;
} kinds[] = {
	[RC_QP] = { IBV_QPT_RC, IBV_QP_ACCESS_FLAGS, PEER | RESPONDING,
		    RETRYING | IBV_QP_MIN_RNR_TIMER },
	[UC_QP] = { IBV_QPT_UC, IBV_QP_ACCESS_FLAGS, PEER, IBV_QP_SQ_PSN },
	[UD_QP] = { IBV_QPT_UD, IBV_QP_QKEY, 0, IBV_QP_SQ_PSN },
	[XRC_INITIATOR] = { IBV_QPT_XRC_SEND, IBV_QP_ACCESS_FLAGS, PEER, RETRYING },
	[XRC_TARGET] = { IBV_QPT_XRC_RECV, IBV_QP_ACCESS_FLAGS, PEER | RESPONDING,
			 IBV_QP_SQ_PSN | IBV_QP_TIMEOUT },
	[DC_INITIATOR] = { IBV_QPT_DRIVER, 0, PATH, RETRYING },
	[DC_TARGET] = { IBV_QPT_DRIVER, IBV_QP_ACCESS_FLAGS, PATH | IBV_QP_MIN_RNR_TIMER, 0 },
};

void *made(void *object, const char *what)
{
	if (object == NULL)
		err(1, "cannot make %s", what);
	return object;
}

void must(int error, const char *what)
{
	if (error != 0)
		errx(1, "cannot %s: %s", what, strerror(error));
}

struct ibv_context *open_device(const char *name)
{
	struct ibv_device **devices = made(ibv_get_device_list(NULL), "the list of devices");
	struct ibv_context *context = NULL;

	for (int i = 0; devices[i] != NULL && context == NULL; i++) {
		if (strcmp(ibv_get_device_name(devices[i]), name) == 0)
			context = made(ibv_open_device(devices[i]), "a context");
	}
	ibv_free_device_list(devices);
	if (context == NULL)
		errx(1, "there is no device %s", name);
	return context;
}

struct ibv_xrcd *make_xrcd(struct ibv_context *context)
{
	struct ibv_xrcd_init_attr attr = { .comp_mask = IBV_XRCD_INIT_ATTR_FD |
							IBV_XRCD_INIT_ATTR_OFLAGS,
					   .fd = -1,
					   .oflags = O_CREAT };

	return made(ibv_open_xrcd(context, &attr), "an XRC domain");
}

struct ibv_srq *make_srq(struct ibv_pd *pd, uint32_t depth, struct ibv_xrcd *xrcd,
			 struct ibv_cq *cq)
{
	struct ibv_srq_init_attr_ex attr = { .comp_mask =
						     IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
					     .attr = { .max_wr = depth, .max_sge = 1 },
					     .srq_type = IBV_SRQT_BASIC,
					     .pd = pd,
					     .xrcd = xrcd,
					     .cq = cq };

	if (xrcd != NULL) {
		attr.comp_mask |= IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
		attr.srq_type = IBV_SRQT_XRC;
	}
	return made(ibv_create_srq_ex(pd->context, &attr), "an SRQ");
}

struct ibv_qp *make_qp(struct ibv_context *context, enum qp_kind kind,
		       struct ibv_qp_init_attr_ex attr, uint64_t key)
{
	struct mlx5dv_qp_init_attr dc = { .comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC,
					  .dc_init_attr = { .dc_type = kind == DC_TARGET
									       ? MLX5DV_DCTYPE_DCT
									       : MLX5DV_DCTYPE_DCI,
							    .dct_access_key = key } };

	attr.qp_type = kinds[kind].type;
	attr.comp_mask = (kind == XRC_TARGET ? IBV_QP_INIT_ATTR_XRCD : IBV_QP_INIT_ATTR_PD) |
			 (attr.send_ops_flags != 0 ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0);
	return made(attr.qp_type == IBV_QPT_DRIVER ? mlx5dv_create_qp(context, &attr, &dc)
						   : ibv_create_qp_ex(context, &attr),
		    "a QP");
}

void move_qp(struct ibv_qp *qp, struct ibv_qp_attr attr, enum ibv_qp_state state, int mask)
{
	attr.qp_state = state;
	must(ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask), "change a QP's state");
}

void bring_up(struct ibv_qp *qp, enum qp_kind kind, struct ibv_qp_attr attr)
{
	move_qp(qp, attr, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | kinds[kind].to_init);
	move_qp(qp, attr, IBV_QPS_RTR, kinds[kind].to_rtr);
	if (kinds[kind].to_rts != 0)
		move_qp(qp, attr, IBV_QPS_RTS, kinds[kind].to_rts);
}
