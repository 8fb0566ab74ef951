/* SPDX-License-Identifier: BSD-3-Clause */
/* Persistent memory mapped as /dev/daxN.M. The kernel has no sync for it, so this is one. */
#ifndef SLUICE_SOFT_DEVICE_DAX_H
#define SLUICE_SOFT_DEVICE_DAX_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct device_dax {
	void (*write_back_line)(const void *address);
	size_t line_bytes;
	int deep_flush; /* -1 where power lasts until the memory controller has drained */
};

/* NULL if it is ready, and else why it cannot persist. */
const char *device_dax_open(struct device_dax *dax, dev_t device);
void device_dax_close(struct device_dax *dax);
/* Returns 0 or an errno. */
int device_dax_sync(const struct device_dax *dax, const uint8_t *address, size_t length);

#endif
