/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two ways of posting share. */
#ifndef SLUICE_VERBS_REQUEST_H
#define SLUICE_VERBS_REQUEST_H

#include <assert.h>
#include <endian.h>

#include "face.h"

/* So a list of buffers is passed on as it is. */
static_assert(sizeof(struct ibv_sge) == sizeof(struct sluice_sge) &&
		      offsetof(struct ibv_sge, length) == offsetof(struct sluice_sge, length) &&
		      offsetof(struct ibv_sge, lkey) == offsetof(struct sluice_sge, lkey),
	      "a buffer is the same in both");

/* Sluice refuses these, and so says what is wrong with a request that has no translation. */
#define UNKNOWN_OPCODE 127
#define UNKNOWN_FLAGS 0x80
#define TOO_MANY_BUFFERS UINT8_MAX

static inline uint16_t request_flags(unsigned int flags)
{
#define FLAGS_1(n) \
	(((n)&IBV_SEND_FENCE ? SLUICE_SEND_FENCE : 0) | \
	 ((n)&IBV_SEND_SIGNALED ? SLUICE_SEND_SIGNALED : 0) | \
	 ((n)&IBV_SEND_SOLICITED ? SLUICE_SEND_SOLICITED : 0) | \
	 ((n)&IBV_SEND_INLINE ? SLUICE_SEND_INLINE : 0))
#define FLAGS_4(n) FLAGS_1(n), FLAGS_1((n) + 1), FLAGS_1((n) + 2), FLAGS_1((n) + 3)
	static const uint8_t table[] = { FLAGS_4(0), FLAGS_4(4), FLAGS_4(8), FLAGS_4(12) };

	return likely(flags < RTE_DIM(table)) ? table[flags] : UNKNOWN_FLAGS;
}

static inline void request_set_datagram(struct sluice_send *send, struct ibv_ah *ah, uint32_t qpn,
					uint32_t qkey)
{
	send->datagram =
		(struct sluice_send_datagram){ ah != NULL ? FACE(ah, ah)->ah : NULL, qpn, qkey };
}

/* post.c */
void request_set_bind(struct sluice_send *send, struct ibv_mw *mw, uint32_t rkey,
		      const struct ibv_mw_bind_info *info);
/* From Sluice's reason for refusing a request to verbs'. */
int request_error(int error);

#endif
