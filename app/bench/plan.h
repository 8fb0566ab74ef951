/* SPDX-License-Identifier: BSD-3-Clause */
/* The work of one measurement. The client makes it, and sends it to the server. */
#ifndef BENCH_PLAN_H
#define BENCH_PLAN_H

#include <stdbool.h>
#include <stdint.h>

#include <sluice.h>

#include "options.h"
#include "transport.h"

#define LARGEST_MTU 4096

struct plan {
	char test[16];
	uint32_t size;
	uint32_t mtu;
	uint32_t qps;
	uint32_t idle_qps;
	uint32_t depth;
	uint32_t burst;
	uint32_t inline_bytes;
	uint32_t inline_receive;
	uint8_t transport; /* enum transport_index */
	uint8_t srq;
	uint8_t multicast;
	uint8_t dma_lkey;
	uint8_t faulty; /* either end injects faults */
	uint8_t opcode;
	uint8_t ack_timeout;
	uint8_t verify;
	uint8_t placement; /* of the flush after each burst, or 0 */
};

/* What lies between the two ends. */
struct link {
	uint32_t mtu; /* the most that both ends, and the way between them, carry */
	bool faulty;
};

/* Fills in what the user left open. */
int plan_make(const struct options *options, uint64_t size, struct link link, struct plan *plan);
/* Refuses a plan that makes no sense, whichever end made it. */
int plan_check(const struct plan *plan);

static inline uint32_t plan_longest_message(const struct plan *plan)
{
	return plan->transport == ON_UD ? plan->mtu : (uint32_t)MAX_MESSAGE_BYTES;
}

static inline bool plan_is_atomic(const struct plan *plan)
{
	return plan->opcode == SLUICE_OP_FETCH_ADD || plan->opcode == SLUICE_OP_COMPARE_SWAP;
}

/* Whether data comes back to the client's buffer. */
static inline bool plan_fetches(const struct plan *plan)
{
	return plan->opcode == SLUICE_OP_READ || plan_is_atomic(plan);
}

static inline bool plan_has_imm(const struct plan *plan)
{
	return plan->opcode == SLUICE_OP_SEND_IMM || plan->opcode == SLUICE_OP_WRITE_IMM;
}

static inline bool plan_sends(const struct plan *plan)
{
	return plan->opcode == SLUICE_OP_SEND || plan->opcode == SLUICE_OP_SEND_IMM;
}

#endif
