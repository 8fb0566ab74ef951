/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One direction of a QP pair under random work, beside a plain model of what it must do to memory.
 * A lane has memory of its own at both ends, so the order among lanes does not matter.
 */
#ifndef SLUICE_TEST_DEVICE_LANE_H
#define SLUICE_TEST_DEVICE_LANE_H

#include "fixture.h"
#include "random.h"

#define LANE_DEPTH 16
#define LANE_SGES 4
#define LANE_INLINE_BYTES 300
#define LANE_MAX_MESSAGE (5 * 4096)
#define LANE_MAX_GAP 16
#define LANE_SLOT_BYTES (LANE_MAX_MESSAGE + LANE_SGES * LANE_MAX_GAP)
/* Sends that may be under way or waiting in the receiver's CQ. */
#define LANE_MESSAGES (2 * LANE_DEPTH)

struct lane_buffers {
	struct sluice_sge sges[LANE_SGES];
	uint8_t count;
};

struct lane_request {
	struct sluice_send send;
	struct lane_buffers buffers;
	uint32_t length;
	uint32_t offset;                /* in the target */
	uint8_t after[LANE_SLOT_BYTES]; /* its slot once it has completed */
};

/* What a receive must report. */
struct lane_message {
	const uint8_t *data;
	uint32_t length;
	uint32_t imm;
	uint8_t opcode;
};

struct lane {
	struct end *requester;
	struct end *responder;
	struct random random;
	uint32_t mtu;
	uint32_t total;
	uint32_t posted;
	uint32_t completed;
	uint32_t since_signal;
	uint32_t messages_sent;
	uint32_t messages_received;
	uint32_t receives_posted;
	uint32_t rounds_without_receives;
	uint8_t model[2 * LANE_MAX_MESSAGE]; /* the target once all that is posted has run */
	uint8_t noise[2 * LANE_MAX_MESSAGE]; /* payloads are pieces of it */
	struct lane_request requests[LANE_DEPTH];
	struct lane_message messages[LANE_MESSAGES];
	struct lane_buffers receives[LANE_DEPTH];
};

void lane_start(struct lane *lane, struct end *requester, struct end *responder, uint32_t mtu,
		uint32_t total, uint16_t stream);
/* Perhaps posts some requests and receives. */
void lane_post(struct lane *lane);
void lane_check_sent(struct lane *lane, const struct sluice_completion *completion);
void lane_check_received(struct lane *lane, const struct sluice_completion *completion);
bool lane_is_done(const struct lane *lane);
void lane_check_target(const struct lane *lane);

#endif
