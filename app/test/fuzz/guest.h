/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps of a driver that cannot be trusted, such as a guest's. Three targets share them. */
#ifndef SLUICE_TEST_FUZZ_GUEST_H
#define SLUICE_TEST_FUZZ_GUEST_H

#include "bare_ethernet.h"
#include "fuzz.h"
#include "hw_extension.h"

enum { COMMAND, WQE, RECEIVE_WQE, FRAME, STORE, REGISTER, REMAP, PAUSE, GUEST_KINDS };

/* The first step of an input, whatever its kind, says what has been made. */
enum stage { AFTER_RESET, WITH_CQ, WITH_QP, WITH_ETHERNET, WITH_ALL, STAGES };

enum qp_flag {
	SHARES_RECEIVES = 1 << 0,
	HAS_MANAGED_RECEIVES = 1 << 1,
	HAS_INLINE_RECEIVES = 1 << 2,
	HAS_ACK_TIMER = 1 << 3,
};

struct stage_step {
	uint8_t stage;
	uint8_t service; /* an index of guest_services[] */
	uint8_t flags;
};

/* The command's input follows. */
struct command_step {
	uint16_t out_length;
	uint8_t entry_byte; /* in the queue's entry, where these bits are flipped */
	uint8_t entry_bits;
};

/* The WQE follows. Its index and queue number are XORed with the right ones. */
struct wqe_step {
	uint8_t joins_burst;
};

/* The frame follows. */
struct frame_step {
	uint8_t ip; /* where a RoCE packet starts that is to be sealed, or 0 */
	uint8_t copies;
};

/* The bytes follow. */
struct store_step {
	uint16_t page;
	uint16_t offset;
};

struct register_step {
	uint32_t offset;
	uint32_t is_wide;
	uint64_t value;
};

struct remap_step {
	uint8_t page;
	uint8_t mapping;
};

/* What WITH_QP makes beside the QP. */
struct furniture {
	uint32_t fast_key;
	uint32_t window;
	uint32_t xrc_srq;
	uint32_t dct;
	uint32_t managed_qp; /* it has a NOP that waits to be enabled */
};

#define GUEST_SERVICES 7
extern const uint8_t guest_services[GUEST_SERVICES];
extern struct furniture furniture;

/* guest_stage.c */
void guest_set_stage(struct stage_step step);

/* command_seeds.c, wqe_seeds.c and ethernet_seeds.c */
void seed_stage(struct stage_step step);
/* Gives the object that it made, if it succeeded, or else -1. */
int64_t seed_command(struct command command);
void seed_wqe(const void *wqe, size_t length);
void seed_frame(const struct raw_frame *frame, bool is_roce);
void make_command_seeds(void);
void make_wqe_seeds(void);
void make_ethernet_seeds(void);

#endif
