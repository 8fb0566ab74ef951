/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and connecting every kind of QP through libibverbs. Any failure ends the program. */
#ifndef SLUICE_TEST_LAB_VERBS_SETUP_H
#define SLUICE_TEST_LAB_VERBS_SETUP_H

#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>

#define PORT 1

enum qp_kind { RC_QP, UC_QP, UD_QP, XRC_INITIATOR, XRC_TARGET, DC_INITIATOR, DC_TARGET };

void *made(void *object, const char *what);
void must(int error, const char *what);

struct ibv_context *open_device(const char *name);
struct ibv_xrcd *make_xrcd(struct ibv_context *context);
/* With a domain and a CQ it is an XRC SRQ. */
struct ibv_srq *make_srq(struct ibv_pd *pd, uint32_t depth, struct ibv_xrcd *xrcd,
			 struct ibv_cq *cq);
/* It fills in the type and the mask. Only a DC target has a key. */
struct ibv_qp *make_qp(struct ibv_context *context, enum qp_kind kind,
		       struct ibv_qp_init_attr_ex attr, uint64_t key);
void move_qp(struct ibv_qp *qp, struct ibv_qp_attr attr, enum ibv_qp_state state, int mask);
/* From RESET to RTS, or a DC target to RTR, with those attributes that its kind requires. */
void bring_up(struct ibv_qp *qp, enum qp_kind kind, struct ibv_qp_attr attr);

#endif
