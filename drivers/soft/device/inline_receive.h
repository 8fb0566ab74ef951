/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Inline receive: a small payload goes in its CQE, and the driver copies it to the WQE's buffers.
 * Whatever is not plainly right is declined, and the ordinary path then stores it or reports it.
 */
#ifndef SLUICE_SOFT_INLINE_RECEIVE_H
#define SLUICE_SOFT_INLINE_RECEIVE_H

#include "device/send_queue.h"

/* The size that a context's cs_req or cs_res asks for. False if the CQ's entries cannot hold it. */
bool soft_inline_size(uint32_t code, bool is_requester, const struct soft_cq *cq, uint8_t *bytes);

/* Whether a payload is short enough, and not empty. */
static inline bool soft_may_inline(uint32_t length, uint8_t inline_bytes)
{
	return unlikely(length - 1 < inline_bytes);
}

/* For a packet of a SEND that has its receive. True if that has been used up. */
bool soft_inline_send(struct soft_qp *qp, const struct roce_packet *packet);
/* For the reply to the oldest WQE. True if that has had its CQE. */
bool soft_inline_reply(struct soft_qp *qp, const struct soft_work *work,
		       const struct roce_packet *packet);

#endif
