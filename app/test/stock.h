/* SPDX-License-Identifier: BSD-3-Clause */
/* What this process holds, for the tests that look for leaks. */
#ifndef SLUICE_TEST_STOCK_H
#define SLUICE_TEST_STOCK_H

#include <stddef.h>

enum resource {
	STOCK_HEAP,
	STOCK_DPDK_HEAP,
	STOCK_MEMZONES,
	STOCK_MBUFS,
	STOCK_PORTS,
	STOCK_SERVICES,
	STOCK_FDS,
	STOCK_MAPPED_BYTES,
	STOCK_THREADS,
	STOCK_EXACT,
	/* These depend on which pages were touched and where they lie, so they never settle. */
	STOCK_SHARED_MAPPINGS = STOCK_EXACT,
	STOCK_PRIVATE_RESIDENT,
	STOCK_SHARED_RESIDENT,
	STOCK_ALL,
};

extern const char *const resource_names[STOCK_ALL];

/* Under a sanitizer, which maps more and more for itself, what comes from mappings is 0. */
size_t stock_of(enum resource resource);

#endif
