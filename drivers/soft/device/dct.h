/* SPDX-License-Identifier: BSD-3-Clause */
/* A DC target. */
#ifndef SLUICE_SOFT_DCT_H
#define SLUICE_SOFT_DCT_H

#include "device/qp.h"

#define DCT_MAX_SESSIONS 65536u
#define DCT_BUCKETS 256u

/* One initiator, served by the responder of a QP that the driver never sees. */
struct dc_session {
	struct soft_annex annex;
	struct soft_qp qp;
	uint32_t initiator;
	uint64_t forgettable_at;
	LIST_ENTRY(dc_session) in_bucket;
	TAILQ_ENTRY(dc_session) by_age;
};

struct soft_dct {
	struct soft_queue queue;
	struct soft_object *pd;
	struct soft_cq *cq;
	struct soft_srq *srq;
	uint8_t inline_bytes;
	bool drained;
	bool armed; /* for an event at the next wrong key */
	uint32_t violations;
	uint8_t context[HW_SIZE(dctc)];
	uint32_t session_count;
	TAILQ_HEAD(, dc_session) oldest_first;
	LIST_HEAD(, dc_session) buckets[DCT_BUCKETS];
};

extern const struct soft_object_type soft_dct_type;

#endif
