/* SPDX-License-Identifier: BSD-3-Clause */
/* RoCE packets, sealed with a right ICRC, against the live QPs of roce_program.c. */
#include "roce_target.h"

#include <rte_common.h>

#include "hw_field.h"

#define BIT(operation) (1u << (operation))
#define WITH_RETH \
	(BIT(WRITE_FIRST) | BIT(WRITE_ONLY) | BIT(WRITE_ONLY_IMM) | BIT(READ_REQUEST) | \
	 BIT(FLUSH) | BIT(ATOMIC_WRITE))
#define WITH_ATOMIC_ETH (BIT(COMPARE_SWAP) | BIT(FETCH_ADD))
#define WITH_AETH (BIT(READ_FIRST) | BIT(READ_LAST) | BIT(READ_ONLY) | BIT(ACKNOWLEDGE))
#define WITH_IMM_OR_KEY \
	(BIT(SEND_LAST_IMM) | BIT(SEND_ONLY_IMM) | BIT(WRITE_LAST_IMM) | BIT(WRITE_ONLY_IMM) | \
	 BIT(SEND_LAST_INVALIDATE) | BIT(SEND_ONLY_INVALIDATE))
#define MOST_PAYLOAD 4200
#define MOST_REPEATS 20
#define FLIPS_IN_FRAME 128

static uint8_t payload[MOST_PAYLOAD];

static void put32(struct raw_frame *frame, uint32_t value)
{
	hw_store_be32(frame->bytes + frame->length, value);
	frame->length += sizeof(value);
}

static void put64(struct raw_frame *frame, uint64_t value)
{
	put32(frame, value >> 32);
	put32(frame, value);
}

static void put_prefix(struct raw_frame *frame, struct queue *queue, const struct packet_step *step,
		       uint8_t opcode, uint32_t psn)
{
	if (prefix_bytes(opcode) == 0)
		return;
	if (opcode == FLUSH) {
		put32(frame, step->placement);
	} else if ((opcode & WIRE_TRANSPORT) == WIRE_XRC) {
		put32(frame, queue->srq != NULL ? sluice_srq_number(queue->srq) : 0);
	} else if ((opcode & WIRE_TRANSPORT) == WIRE_UD) {
		put32(frame, 0x11111111);
		put32(frame, queue->peer.qpn);
	} else {
		if (step->session != queue->session)
			queue->session_psn = psn;
		queue->session = step->session;
		put64(frame, DC_KEY);
		put32(frame, step->session);
		put32(frame,
		      (psn - queue->session_psn) << 24 | (queue->peer.qpn ^ step->initiator));
	}
}

static uint32_t key_of(const struct packet_step *step)
{
	return program_key(step->region % REGIONS) ^ ((step->flags & HAS_STALE_KEY) != 0);
}

static void put_headers(struct raw_frame *frame, const struct packet_step *step,
			uint32_t operation_bit)
{
	enum region region = step->region % REGIONS;

	if (operation_bit & (WITH_RETH | WITH_ATOMIC_ETH)) {
		put64(frame, (uintptr_t)region_of(region) + step->offset);
		put32(frame, key_of(step));
	}
	if (operation_bit & WITH_RETH)
		put32(frame, step->dma_length);
	if (operation_bit & (WITH_AETH | BIT(ATOMIC_ACKNOWLEDGE)))
		put32(frame, (uint32_t)step->syndrome << 24);
	if (operation_bit & (WITH_ATOMIC_ETH | BIT(ATOMIC_ACKNOWLEDGE)))
		put64(frame, step->operand);
	if (operation_bit & WITH_ATOMIC_ETH)
		put64(frame, UINT64_C(0xa4a4a4a4a4a4a4a4));
	if (operation_bit & WITH_IMM_OR_KEY)
		put32(frame, key_of(step));
}

static void build(struct raw_frame *frame, struct queue *queue, const struct packet_step *step)
{
	uint8_t opcode = queue->transport ^ step->operation;
	uint8_t operation = opcode & ~WIRE_TRANSPORT;
	uint32_t *next = operation >= READ_FIRST && operation <= ATOMIC_ACKNOWLEDGE
				 ? &queue->response_psn
				 : &queue->request_psn;
	uint32_t psn = *next + step->psn_skip;
	uint32_t length = step->length % MOST_PAYLOAD;
	uint32_t pad = -length % 4;
	bool is_multicast = (step->flags & IS_MULTICAST) && queue->peer.gid.bytes[0] == 0;

	*next = psn + 1;
	if (operation == READ_REQUEST && step->dma_length > 0)
		*next += (step->dma_length - 1) / queue->rights.mtu;
	frame_build(frame, &queue->peer, is_multicast ? &multicast_group : &queue->device,
		    &(struct packet){ .psn = psn, .ack_requested = step->flags & ASKS_FOR_ACK });
	frame->length -= sizeof(uint32_t);
	frame->bytes[frame->bth] = opcode;
	frame->bytes[frame->bth + 1] = pad << 4;
	if (step->flags & IS_MARKED)
		frame->bytes[frame->ip + 1] |= queue->peer.gid.bytes[0] == 0 ? 0x03 : 0x30;
	put_prefix(frame, queue, step, opcode, psn);
	put_headers(frame, step, BIT(operation));
	memcpy(frame->bytes + frame->length, payload, length + pad);
	frame->length += length + pad + sizeof(uint32_t);
}

static void send_packet(const struct packet_step *step, struct step flips)
{
	static struct raw_frame frame;

	build(&frame, program_queue(step->role), step);
	if (step->flags & KEEPS_OLD_SEAL)
		frame_seal(&frame);
	for (uint32_t i = 0; i + 1 < flips.length; i += 2) {
		uint32_t at = flips.bytes[i];

		frame.bytes[at < FLIPS_IN_FRAME ? frame.bth + at : at - FLIPS_IN_FRAME] ^=
			flips.bytes[i + 1];
	}
	if (step->flags & IS_CUT_SHORT)
		frame.length = RTE_MIN(frame.length, step->cut);
	if (!(step->flags & KEEPS_OLD_SEAL) && frame.length >= frame.bth)
		frame_seal(&frame);
	const struct queue *addressed =
		program_find(hw_load_be32(frame.bytes + frame.bth + 4) & PSN_MASK);

	if (addressed != NULL)
		rights_note_request(&frame, &addressed->rights);
	wire_put(frame.bytes, frame.length);
}

static void take(struct step step)
{
	union {
		struct connect_step connect;
		struct packet_step packet;
		struct post_step post;
		struct key_step key;
		uint8_t byte;
	} head;

	STEP_READ(step, head);
	switch (step.kind) {
	case CONNECT:
		program_connect(head.connect);
		return;
	case PACKET:
		for (int i = 0; i <= head.packet.repeats % MOST_REPEATS; i++)
			send_packet(&head.packet, step);
		if (head.packet.flags & JOINS_BURST)
			return;
		break;
	case POST:
		program_post(head.post);
		break;
	case RECEIVE:
		program_receive(head.post);
		return;
	case GRANT:
		program_grant(head.key);
		break;
	case WITHDRAW:
		program_withdraw(head.key);
		break;
	case PAUSE:
		world_wait(head.byte);
		break;
	default:
		world_sync_error = head.byte % 2 != 0 ? EIO : 0;
		program_sync();
	}
	program_run();
}

static void open_target(void)
{
	fill_pattern(payload, sizeof(payload), 1);
	program_open();
}

const struct target roce_target = { .name = "roce",
				    .kinds = ROCE_KINDS,
				    .open = open_target,
				    .begin = rights_begin,
				    .end = program_end,
				    .take = take,
				    .make_seeds = roce_make_seeds };
