/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps of the roce target. In each, zero is the plainest choice. */
#ifndef SLUICE_TEST_FUZZ_ROCE_TARGET_H
#define SLUICE_TEST_FUZZ_ROCE_TARGET_H

#include "rights.h"

enum { CONNECT, PACKET, POST, RECEIVE, GRANT, WITHDRAW, PAUSE, SYNC, ROCE_KINDS };

enum role { RC, RC_SHARED, UC, UD, XRC_SENDER, XRC_TARGET, DC_SENDER, DC_TARGET, ROLES };

enum region {
	OPEN,
	WRITABLE,
	READABLE,
	ATOMIC,
	PERSISTENT,
	FOREIGN,  /* of the other PD */
	DMA_KEY,  /* no region, but the PD's own lkey */
	BUFFERS,  /* for the program's requests and receives */
	WINDOW_1, /* these three grant nothing until a GRANT */
	WINDOW_2,
	FAST,
	REGIONS,
};

enum connect_flag {
	OVER_IPV6 = 1 << 0,
	ON_SECOND_SHARE = 1 << 1,
	IN_FOREIGN_PD = 1 << 2,
	RECEIVES_INLINE = 1 << 3,
	HAS_TIMER = 1 << 4,
	HAS_LARGE_MTU = 1 << 5,
};

struct connect_step {
	uint8_t role;
	uint8_t flags;
	uint8_t rights_withheld;
	uint8_t depth_withheld;
	uint8_t retries_withheld;
};

enum packet_flag {
	ASKS_FOR_ACK = 1 << 0,
	IS_MARKED = 1 << 1,
	IS_MULTICAST = 1 << 2,
	JOINS_BURST = 1 << 3, /* the device does not run before the next step */
	IS_CUT_SHORT = 1 << 4,
	KEEPS_OLD_SEAL = 1 << 5,
	HAS_STALE_KEY = 1 << 6,
};

/* Pairs of bytes follow: an offset from the BTH, or from 128 on in the frame, and bits to flip. */
struct packet_step {
	uint8_t role;
	uint8_t operation;
	uint8_t flags;
	uint8_t region;
	int16_t offset;
	uint16_t length;
	uint32_t dma_length;
	int8_t psn_skip; /* from the one after the last */
	uint8_t syndrome;
	uint8_t placement;
	uint8_t session;
	uint8_t initiator;
	uint8_t repeats;
	uint8_t operand;
	uint8_t cut;
};

struct post_step {
	uint8_t role;
	uint8_t opcode;
	uint8_t flags;
	uint8_t split; /* the length of a first buffer */
	uint16_t offset;
	uint16_t length;
};

struct key_step {
	uint8_t role;
	uint8_t region;
	uint8_t rights_withheld;
};

/* What the program has made for this input. */
struct queue {
	struct sluice_qp *qp;
	struct sluice_srq *srq;
	struct sluice_ah *ah;
	struct responder_rights rights;
	struct station device;
	struct station peer;
	uint32_t request_psn;
	uint32_t response_psn;
	uint32_t session_psn;
	uint8_t session;
	uint8_t transport; /* as in an opcode */
};

extern const struct station multicast_group;

/* roce_program.c: the program that owns the device. */
void program_open(void);
void program_end(void);
void program_connect(struct connect_step step);
/* Each is made at its first use. */
struct queue *program_queue(uint8_t role);
uint32_t program_key(uint8_t region);
const struct queue *program_find(uint32_t qpn);
void program_post(struct post_step step);
void program_receive(struct post_step step);
void program_grant(struct key_step step);
void program_withdraw(struct key_step step);
void program_sync(void);
/* Lets the device do all that it can, and checks what it did. */
void program_run(void);

void roce_make_seeds(void);

#endif
