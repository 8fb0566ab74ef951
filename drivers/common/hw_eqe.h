/* SPDX-License-Identifier: BSD-3-Clause */
/* Event queue entries. */
#ifndef SLUICE_HW_EQE_H
#define SLUICE_HW_EQE_H

#include <assert.h>
#include <stdint.h>

#include <rte_byteorder.h>

enum hw_event {
	HW_EVENT_COMPLETION = 0x00,
	HW_EVENT_ESTABLISHED = 0x02,
	HW_EVENT_CQ_ERROR = 0x04,
	HW_EVENT_QP_FATAL = 0x05,
	HW_EVENT_INTERNAL_ERROR = 0x08,
	HW_EVENT_PORT_CHANGE = 0x09,
	HW_EVENT_COMMAND = 0x0a,
	HW_EVENT_PAGE_REQUEST = 0x0b,
	HW_EVENT_QP_INVALID_REQUEST = 0x10,
	HW_EVENT_QP_ACCESS_ERROR = 0x11,
	HW_EVENT_LAST_WQE_REACHED = 0x13,
	HW_EVENT_SRQ_LIMIT = 0x14,
	HW_EVENT_DCT_DRAINED = 0x1c,
	HW_EVENT_DCT_KEY_VIOLATION = 0x1d,
};

enum { HW_PORT_CHANGE_DOWN = 1, HW_PORT_CHANGE_ACTIVE = 4 };
enum { HW_EVENT_OF_RQ = 1, HW_EVENT_OF_SQ = 2 };
enum { HW_CQ_ERROR_OVERRUN = 1, HW_CQ_ERROR_ACCESS = 2 };

struct hw_eqe {
	uint8_t reserved0;
	uint8_t type;
	uint8_t reserved2;
	uint8_t subtype;
	uint8_t reserved4[28];
	union {
		struct {
			uint8_t reserved[24];
			rte_be32_t number; /* the QPN, or the CQN of a completion event */
		} queue;
		struct {
			uint8_t reserved0[20];
			uint8_t kind; /* 0 for a QP */
			uint8_t reserved21[3];
			rte_be32_t number;
		} work_queue;
		struct {
			rte_be32_t cqn;
			uint8_t reserved[7];
			uint8_t syndrome;
		} cq_error;
		struct {
			uint8_t reserved[8];
			uint8_t number; /* in the high nibble */
		} port;
		struct {
			rte_be32_t slots;
		} command;
		struct {
			rte_be16_t reserved;
			rte_be16_t function;
			rte_be32_t count; /* negative when the firmware has pages to spare */
		} pages;
	};
	uint8_t reserved60[3];
	uint8_t owner; /* as HW_CQE_OWNER; the driver starts every entry at 1 */
};
static_assert(sizeof(struct hw_eqe) == 64, "EQE");

#endif
