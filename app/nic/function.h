/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The software HCA as a PCI function. One thread does everything, so a DMA map never goes while the
 * device is using it.
 */
#ifndef NIC_FUNCTION_H
#define NIC_FUNCTION_H

#include "config_space.h"
#include "guest_memory.h"
#include "soft_hca.h"

struct function {
	struct soft_hca *hca;
	struct guest_memory *memory;
	struct config_space config;
	uint16_t device_id;
	int interrupt_fds[SOFT_VECTORS]; /* or -1 */
	bool fault_reported;
};

int function_create(struct function *function, struct devargs *args, uint16_t device_id);
void function_destroy(struct function *function);

/* A reset leaves the DMA maps and the interrupts, which are the platform's. */
void function_reset(struct function *function);
/* Forgets all that a client has set up. */
void function_unplug(struct function *function);

/* The size of a VFIO region, which is 0 if it is absent. */
uint64_t function_region_size(uint32_t region);
/* Each gives 0 or -EINVAL. */
int function_read(struct function *function, uint32_t region, uint64_t offset, uint8_t *data,
		  uint32_t count);
int function_write(struct function *function, uint32_t region, uint64_t offset, const uint8_t *data,
		   uint32_t count);

/* Takes over the descriptor, which may be -1. */
void function_set_interrupt(struct function *function, uint16_t vector, int fd);
void function_interrupt(struct function *function, uint16_t vector);

/* One round of the device's work. False if it was idle. */
bool function_run(struct function *function);

#endif
