/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The UMR WQE, which changes a key. A fast registration follows set_reg_wr() in Linux's ib/wr.c,
 * and the rest follow set_bind_wr() in rdma-core's qp.c.
 */
#ifndef SLUICE_HCA_UMR_H
#define SLUICE_HCA_UMR_H

#include "hca_queues.h"

/* A put returns the segments of the WQE, and leaves its control segment alone. */
int hca_check_fast_register(const struct sluice_qp *qp, const struct sluice_send *request);
int hca_check_bind(const struct sluice_qp *qp, const struct sluice_send *request);
uint32_t hca_put_fast_register(const struct sluice_qp *qp, uint8_t *wqe,
			       const struct sluice_send *request);
uint32_t hca_put_bind(const struct sluice_qp *qp, uint8_t *wqe, const struct sluice_send *request);
uint32_t hca_put_invalidate(uint8_t *wqe, uint32_t key);
/* Into a key's context, which a command carries as a UMR does. */
void hca_key_describe_range(uint8_t *context, uint64_t start, uint64_t length, uint32_t access);

#endif
