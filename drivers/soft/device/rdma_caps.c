/* SPDX-License-Identifier: BSD-3-Clause */
/* The general capabilities that describe transports and memory operations. */
#include "device/device.h"

#define LOG_MAX_FAST_LIST 16
/* A UMR runs only when all before it has completed. */
#define UMR_FENCE_NONE 2

#define GENERAL(field, value) HW_SET(cmd_hca_cap, caps, field, value)

void soft_describe_rdma(uint8_t *caps)
{
	GENERAL(roce, 1);
	GENERAL(rc, 1);
	GENERAL(uc, 1);
	GENERAL(ud, 1);
	GENERAL(xrc, 1);
	GENERAL(dct, 1);
	GENERAL(log_max_ra_req_dc, SOFT_LOG_MAX_READS);
	GENERAL(log_max_ra_res_dc, SOFT_LOG_MAX_READS);
	GENERAL(max_wqe_sz_sq_dc, SOFT_MAX_SEND_WQE_BYTES);
	GENERAL(log_max_mcg, SOFT_LOG_MAX_GROUPS);
	GENERAL(max_qp_mcg, SOFT_MAX_GROUP_MEMBERS);
	GENERAL(block_lb_mc, 1);
	GENERAL(set_deth_sqpn, 1);
	GENERAL(atomic, 1);
	GENERAL(cd, 1);
	GENERAL(sctr_data_cqe, 1);
	GENERAL(log_max_srq, SOFT_LOG_MAX_SRQS);
	GENERAL(log_max_rmp, SOFT_LOG_MAX_SRQS);
	GENERAL(log_max_srq_sz, SOFT_LOG_MAX_QUEUE_DEPTH);
	GENERAL(log_max_xrcd, SOFT_LOG_MAX_XRCDS);
	GENERAL(imaicl, 1); /* memory windows */
	GENERAL(max_indirection, 1);
	GENERAL(log_max_klm_list_size, LOG_MAX_FAST_LIST);
	GENERAL(umr_extended_translation_offset, 1);
	GENERAL(umr_fence, UMR_FENCE_NONE);
}
