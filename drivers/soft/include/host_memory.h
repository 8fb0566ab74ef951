/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What stands in for pinning, for software HCAs that live in this process. Any thread may make
 * these calls at any time, and none of them holds up a device for a time that grows with the
 * length.
 */
#ifndef SLUICE_HOST_MEMORY_H
#define SLUICE_HOST_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Around the life of each device. The last to go ends the thread and gives the signals back. */
void host_memory_open(void);
void host_memory_close(void);

/*
 * Brings the pages in, so that bad memory fails now, and follows them in case the program unmaps
 * them. *iova is the address itself, or that of a second mapping of the same pages.
 */
int host_memory_map(void *address, size_t length, bool writable, uint64_t *iova);
void host_memory_unmap(void *address, size_t length, uint64_t iova);

/* As sluice_mr_forget_range(). */
void host_memory_forget(const void *address, size_t length);

#endif
