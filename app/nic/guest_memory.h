/* SPDX-License-Identifier: BSD-3-Clause */
/* The bus addresses that a guest has given to the device, and the files behind them. */
#ifndef NIC_GUEST_MEMORY_H
#define NIC_GUEST_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct guest_map {
	uint64_t first;
	uint64_t last; /* inclusive, so that a map can end the address space */
	bool readable;
	bool writable;
};

struct guest_memory;

/* A process has one at most, since it handles SIGBUS. NULL if there is no memory. */
struct guest_memory *guest_memory_create(void);
void guest_memory_destroy(struct guest_memory *memory);

/* The caller keeps the descriptor. Gives 0 or a negative errno. */
int guest_memory_map(struct guest_memory *memory, struct guest_map map, int fd, uint64_t offset);
/* Any range will do: holes are passed over, and maps are cut at its ends. */
int guest_memory_unmap(struct guest_memory *memory, uint64_t first, uint64_t last);

/* As soft_host.translate. */
void *guest_memory_translate(struct guest_memory *memory, uint64_t iova, size_t *length,
			     bool write);

/* Whether a file that is still mapped has shrunk under the device, which now sees zeros there. */
bool guest_memory_is_damaged(const struct guest_memory *memory);

#endif
