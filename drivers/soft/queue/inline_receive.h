/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Inline receive: a small payload goes in its CQE, and the driver copies it to the WQE's buffers.
 * Whatever is not plainly right is declined, and the ordinary path then stores it or reports it.
 */
#ifndef SLUICE_SOFT_INLINE_RECEIVE_H
#define SLUICE_SOFT_INLINE_RECEIVE_H

#include "queue.h"

/* Whether a payload is short enough, and not empty. */
static inline bool soft_may_inline(uint32_t length, uint8_t inline_bytes)
{
	return unlikely(length - 1 < inline_bytes);
}

/* For a whole SEND that has its receive. `immediate` may be NULL. True if that has been used up. */
bool soft_rq_complete_inline(struct soft_queue *queue, const void *payload, uint32_t length,
			     const void *immediate, bool solicited);
/* For the whole reply to the oldest WQE, which has these buffers. True if that has had its CQE. */
bool soft_sq_report_inline(struct soft_queue *queue, uint8_t opcode,
			   const struct soft_buffers *buffers, const void *payload,
			   uint32_t length);

#endif
