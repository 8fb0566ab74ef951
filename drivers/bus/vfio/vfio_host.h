/* SPDX-License-Identifier: BSD-3-Clause */
/* What this machine and this process offer to VFIO. */
#ifndef SLUICE_VFIO_HOST_H
#define SLUICE_VFIO_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct vfio_host {
	const char *root; /* what precedes /sys and /dev: "", or a test's folder */
	bool uses_hugepages;
	uint64_t lock_limit; /* bytes, or UINT64_MAX if there is none */
	uint64_t dpdk_bytes; /* all of which the kernel will lock */
};

void vfio_host_describe(struct vfio_host *host);

/* The bytes that count against lock_limit now. */
uint64_t vfio_host_locked(void);

/* The cause and the remedy, for a limit below the need. */
void vfio_explain_lock_limit(uint64_t limit, uint64_t need, char *text, size_t size);

#endif
