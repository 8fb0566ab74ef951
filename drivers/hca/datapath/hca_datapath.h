/* SPDX-License-Identifier: BSD-3-Clause */
/* What the data path offers to the layers that make its queues. */
#ifndef SLUICE_HCA_DATAPATH_H
#define SLUICE_HCA_DATAPATH_H

#include "hca_queues.h"

/* Each of these four chooses the functions of a queue whose rings and limits have been set. */
void hca_send_init(struct hca_qp *qp, enum hca_lock_mode mode);
void hca_receive_init(struct hca_qp *qp, enum hca_lock_mode mode);
void hca_srq_init(struct hca_srq *srq, enum hca_lock_mode mode);
void hca_poll_init(struct hca_cq *cq, enum hca_lock_mode mode);

/* Drops the completions of either a QP or an XRC SRQ, which will make no more. */
void hca_cq_clean(struct hca_cq *cq, const struct hca_qp *qp, const struct hca_srq *srq);

/* The rest are operations of struct sluice_ops. */
int hca_check_send(const struct sluice_qp *qp, const struct sluice_send *request);
int hca_check_recv(const struct sluice_qp *qp, const struct sluice_recv *request);
uint32_t hca_cq_read_imm(const struct sluice_cq *cq);
uint32_t hca_cq_read_flags(const struct sluice_cq *cq);
uint32_t hca_cq_read_source_qpn(const struct sluice_cq *cq);
uint64_t hca_cq_read_timestamp(const struct sluice_cq *cq);
struct queue_level hca_qp_level(const struct sluice_qp *qp, bool sends);
int hca_qp_retire(struct sluice_qp *qp, uint32_t sends, uint32_t recvs);
int hca_cq_skip(struct sluice_cq *cq, uint32_t count);

#endif
