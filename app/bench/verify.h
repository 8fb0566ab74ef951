/* SPDX-License-Identifier: BSD-3-Clause */
/* --verify: each message has its own bytes, which the end that gets them works out and checks. */
#ifndef BENCH_VERIFY_H
#define BENCH_VERIFY_H

#include "session.h"

/* What each atomic adds to its lane's counter. It changes every byte, and carries. */
#define ATOMIC_STEP UINT64_C(0x9e3779b97f4a7c15)

/* Fills or checks the first bytes of a message. A mismatch is counted, and the first printed. */
void verify_fill(const struct session *session, const struct lane *lane, uint64_t message,
		 char *data, size_t bytes);
void verify_check(struct session *session, const struct lane *lane, uint64_t message,
		  const char *data, size_t bytes);

/* Returns false, and reports nothing, if a later WRITE to the slot explains the first wrong bytes.
 */
bool verify_check_unless_overwritten(struct session *session, const struct lane *lane,
				     uint64_t message, const char *data);

/* The client: makes these requests the lane's next messages, and checks them once complete. */
void verify_prepare(const struct session *session, struct lane *lane, struct sluice_send *requests,
		    uint32_t count);
void verify_completed(struct session *session, const struct lane *lane, uint32_t count);

void verify_fill_for_reads(const struct session *session, const struct lane *lane);
/* Checks the length and the immediate that came with a message. */
void verify_notice(struct session *session, uint64_t message,
		   const struct sluice_completion *completion);
/* The server, at the end: exactly so many messages must have had their effect. */
void verify_totals(struct session *session, uint64_t messages);

#endif
