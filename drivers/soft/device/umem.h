/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that a driver has registered, and names in place of a page list. */
#ifndef SLUICE_SOFT_UMEM_H
#define SLUICE_SOFT_UMEM_H

#include "device/command.h"

/*
 * The words that name a umem. Linux's header calls most of them reserved, since only user space
 * fills them in, so they are not in the layouts. These are their byte offsets.
 */
enum {
	UMEM_CREATE_CQ_OFFSET = 0x50,
	UMEM_CREATE_CQ_ID = 0x58,
	UMEM_CQC_RECORD_ID = 0x04,
	UMEM_CREATE_QP_OFFSET = 0x100,
	UMEM_CREATE_QP_ID = 0x108,
	UMEM_QPC_RECORD_ID = 0xe4,
	UMEM_WQ_RECORD_ID = 0x28,
	UMEM_WQ_ID = 0x2c,
	UMEM_WQ_OFFSET = 0x30,
};

/* Both return a status. What they give is a copy of the addresses, and outlives the umem. */
int soft_take_umem(struct soft_command *command, struct soft_memory *memory, const uint8_t *id,
		   const uint8_t *offset, uint64_t length);
/* Turns the offset of a doorbell record in a umem into its bus address. */
int soft_locate_record(struct soft_command *command, const uint8_t *id, uint64_t *record);

#endif
