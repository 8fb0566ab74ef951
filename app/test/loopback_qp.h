/* SPDX-License-Identifier: BSD-3-Clause */
/* Connecting an RC QP of verbs to itself. */
#ifndef SLUICE_TEST_LOOPBACK_QP_H
#define SLUICE_TEST_LOOPBACK_QP_H

#include <infiniband/verbs.h>

/* Takes it to the next of INIT, RTR and RTS. Returns 0 or an errno. */
static inline int loopback_qp_advance(struct ibv_qp *qp, const union ibv_gid *own, int rights)
{
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	struct ibv_qp_attr attr = {
		.qp_state = qp->state + 1,
		.port_num = 1,
		.qp_access_flags = rights,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.ah_attr = { .grh = { .dgid = *own, .hop_limit = 1 },
			     .is_global = 1,
			     .port_num = 1 },
	};

	return ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]);
}

#endif
