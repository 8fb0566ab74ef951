/* SPDX-License-Identifier: BSD-3-Clause */
/* The least of a driver, for a slot: valid commands and WQEs that a test may then spoil. */
#ifndef SLUICE_TEST_DEVICE_BARE_H
#define SLUICE_TEST_DEVICE_BARE_H

#include "slot.h"

#define LOG_ENTRIES 6 /* of the EQ and the CQ */
#define LOG_RECEIVES 4
#define LOG_SEND_BLOCKS 5
#define CQ_RECORD_OFFSET 64
#define SRQ_RECORD_OFFSET 128
/* The key covers SOURCE_PAGE and then TARGET_PAGE. */
#define SOURCE_ADDRESS UINT64_C(0x10000)
#define TARGET_ADDRESS (SOURCE_ADDRESS + HW_PAGE_SIZE)

struct bare {
	struct station self;
	struct station peer; /* where the QP sends: to itself unless a test changes this */
	uint32_t uar;
	uint32_t eq;
	uint32_t pd;
	uint32_t xrcd;
	uint32_t key;
	uint32_t cq;
	uint32_t srq;
	uint32_t events;
	uint32_t completions;
	uint16_t blocks;
	uint16_t receives;
};

/* Room for any WQE that the tests post. */
union wqe {
	struct {
		struct hw_control_segment control;
		struct hw_remote_segment remote;
		struct hw_data_segment data[14];
	};
	uint8_t bytes[4 * HW_BLOCK_BYTES];
};

extern struct bare bare;

/* A command of this length, with only its header set. */
struct command sized(uint16_t opcode, uint32_t object, uint32_t length);
struct command command_set_issi(void);
struct command command_give_pages(void);
struct command command_enable_roce(void);
struct command command_set_address(void);
struct command command_create_eq(void);
struct command command_create_mkey(void);
struct command command_create_cq(void);
struct command command_create_rmp(void);
struct command command_create_xrc_srq(void);
struct command command_create_qp(void);
struct command command_modify_qp(uint16_t opcode);
#define QPC_OF(command) HW_AT(create_qp_in, (command).in, qpc)
#define CQC_OF(command) HW_AT(create_cq_in, (command).in, cq_context)
#define MKC_OF(command) HW_AT(create_mkey_in, (command).in, memory_key_mkey_entry)

/* Resets the slot, and makes all but the QP. The source page gets a pattern. */
void bare_start(void);
void bare_create_qp(struct command create);
void bare_connect(void);
/* All three, for cmocka too. */
int bare_setup(void **state);

struct hw_data_segment bare_buffer(uint64_t address, uint32_t length);
/* The next WQE: a signaled WRITE from the source page to the target page. */
union wqe bare_write(uint32_t length);
void bare_set_opcode(union wqe *wqe, uint8_t opcode, uint8_t segments);
struct hw_qp_record *bare_record(void);
void bare_ring(void);
void bare_post(const union wqe *wqe, unsigned int blocks);
void bare_receive(struct hw_data_segment buffer);

/* NULL if there is none. */
const struct hw_cqe *bare_poll(void);
/* Returns the syndrome of the next CQE, which must come. */
uint8_t bare_await(void);
const struct hw_eqe *bare_expect_event(enum hw_event type);
/* A WRITE completes, and its bytes arrive. */
void bare_check_working(void);

#endif
