/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A software HCA behind its front door, with the test as its driver and its IOMMU. Each page is an
 * allocation of its own, so a sanitizer sees an access that passes the end of one.
 */
#ifndef SLUICE_TEST_DEVICE_SLOT_H
#define SLUICE_TEST_DEVICE_SLOT_H

#include "cable.h"
#include "hw_cmd.h"
#include "hw_cqe.h"
#include "hw_eqe.h"
#include "hw_regs.h"
#include "hw_wqe.h"
#include "soft_hca.h"

enum page {
	COMMAND_PAGE,
	IN_MAILBOX_PAGE,
	OUT_MAILBOX_PAGE,
	RECORD_PAGE,
	EQ_PAGE,
	CQ_PAGE,
	QP_PAGE,
	SRQ_PAGE,
	SOURCE_PAGE,
	TARGET_PAGE,
	FIRMWARE_PAGE,
	PAGE_COUNT = FIRMWARE_PAGE + 32,
};

enum mapping { WRITABLE, READABLE, UNMAPPED };

#define IOVA_OF(page) (UINT64_C(0x700000000) + (uint64_t)(page)*HW_PAGE_SIZE)

struct command {
	uint8_t in[1024];
	uint32_t in_length;
	uint32_t out_length;
};

struct slot {
	struct soft_hca *hca;
	uint8_t *pages[PAGE_COUNT];
	enum mapping mappings[PAGE_COUNT];
	uint64_t accesses;
};

extern struct slot slot;

int slot_open(void **state);
/* With more device arguments, each after a comma. */
int slot_open_with(const char *keys);
int slot_close(void **state);
/* Resets the function, maps and zeroes every page, and gives the device its command queue. */
void slot_reset(void);
/* Lets the device do all that it can. */
void slot_run(void);

/* One with a header and nothing else. */
struct command command_of(uint16_t opcode, uint32_t object);
/* Fills in the first entry and its mailboxes. */
struct hw_cmd_entry *slot_prepare(const struct command *command);
struct hw_mailbox *slot_mailbox(enum page page, unsigned int block);
/* Rings for that entry. Returns an enum hw_delivery, or -1 if the device still owns it. */
int slot_deliver(void);
/* Returns the status of a command that must be delivered. */
int slot_try(struct command command);
/* Returns the object number from the answer to a command that must succeed. */
uint32_t slot_do(struct command command);

#endif
