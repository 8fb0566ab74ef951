/* SPDX-License-Identifier: BSD-3-Clause */
/* CM messages as bytes, with the specification's offsets. They share nothing with the manager. */
#ifndef SLUICE_TEST_CM_MAD_H
#define SLUICE_TEST_CM_MAD_H

#include "fixture.h"

enum { REQ = 0x10, MRA, REJ, REP, RTU, DREQ, DREP };

/* From the start of the MAD. */
enum {
	AT_VERSION = 2,
	AT_KIND = 16,
	AT_LOCAL_ID = 24,
	AT_REMOTE_ID = 28,
	AT_REQ_SERVICE = 32,
	AT_REQ_QPN = 56,
	AT_REQ_TRANSPORT = 67,
	AT_REQ_PSN = 68,
	AT_REQ_TIMEOUT = 71,
	AT_REQ_MTU = 74,
	AT_REQ_RETRIES = 75,
	AT_REQ_LOCAL_GID = 80,
	AT_REQ_REMOTE_GID = 96,
	AT_REQ_IP_HEADER = 164,
	AT_MRA_TIMEOUT = 33,
	AT_REJ_DETAIL_BYTES = 33,
	AT_REJ_REASON = 34,
	AT_REJ_DETAIL = 36,
	AT_REP_QPN = 36,
	AT_REP_PSN = 44,
	AT_DREQ_QPN = 32,
};

struct mad {
	uint8_t bytes[256];
};

uint64_t mad_get(const struct mad *mad, size_t at, size_t bytes);
void mad_set(struct mad *mad, size_t at, size_t bytes, uint64_t value);
struct mad mad_make(int kind, uint32_t local_id, uint32_t remote_id);
/* One that a listener takes. It asks for answers to be repeated only after many seconds. */
struct mad mad_request_between(const struct sluice_gid *from, const struct sluice_gid *to,
			       uint16_t port, uint32_t id, uint32_t qpn);

#endif
