/* SPDX-License-Identifier: BSD-3-Clause */
/* Asking the kernel about one of this process's mappings. */
#ifndef SLUICE_SOFT_MAPPING_H
#define SLUICE_SOFT_MAPPING_H

#include <stdbool.h>
#include <stdint.h>

struct mapping {
	uintptr_t start;
	uintptr_t end;
	bool is_shared;
	bool is_writable;
	bool is_system_v;
};

/* The one that holds this address. Returns 0, or a negative errno and logs nothing. */
int mapping_find(uintptr_t address, struct mapping *mapping);

/* Whether it is in DPDK's own heap, whose addresses stay DPDK's for good. */
bool mapping_is_dpdks(uintptr_t address);

#endif
