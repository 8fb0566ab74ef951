/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether what lies behind a range of this process's memory outlasts a power cut, and how. */
#ifndef SLUICE_SOFT_STORAGE_H
#define SLUICE_SOFT_STORAGE_H

#include <stddef.h>
#include <sys/types.h>

struct storage {
	/* The device DAX that it maps, which msync() refuses; or 0 for files and block devices. */
	dev_t dax_device;
};

/* NULL if the memory can persist, and else why it cannot. */
const char *storage_identify(const void *address, size_t length, struct storage *storage);

#endif
