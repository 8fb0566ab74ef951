/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The half of a QP that only DC, and serving a READ, an atomic or a flush, ever touch. Annexes lie
 * in pages of their own, so they take address space at once and memory only when they are used.
 */
#ifndef SLUICE_SOFT_ANNEX_H
#define SLUICE_SOFT_ANNEX_H

#include "hw_wqe.h"
#include "roce/responder.h"

/* It is not cleared for a new QP. */
struct soft_annex {
	struct reply replies[SOFT_MAX_READS];
	struct served_request served[SOFT_MAX_READS];
	struct {
		struct hw_address_vector target;
		uint32_t session;
		uint32_t first_psn;
	} dc;
} __rte_cache_aligned;

bool soft_annex_attach(struct soft_qp *qp);
/* Does nothing for a QP that has none. */
void soft_annex_detach(struct soft_qp *qp);

#endif
