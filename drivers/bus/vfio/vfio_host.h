/* SPDX-License-Identifier: BSD-3-Clause */
/* What this machine and this process offer to VFIO. */
#ifndef SLUICE_VFIO_HOST_H
#define SLUICE_VFIO_HOST_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct vfio_host {
	const char *root; /* what precedes /sys and /dev: "", or a test's folder */
	bool uses_hugepages;
	uint64_t lock_limit; /* bytes, or UINT64_MAX if there is none */
	uint64_t dpdk_bytes; /* all of which the kernel will lock */
};

/* errno if that is a shortage of memory or descriptors, and else this error. */
static inline int vfio_error_or(int error)
{
	int cause = errno;

	return cause == ENOMEM || cause == EMFILE || cause == ENFILE ? cause : error;
}

void vfio_host_describe(struct vfio_host *host);

/* As lock_limit. Unlike vfio_host_describe(), it may be called inside DPDK's memory lock. */
uint64_t vfio_host_lock_limit(void);
/* The bytes that count against lock_limit now: for a container, and for iommufd. */
uint64_t vfio_host_locked(void);
uint64_t vfio_host_pinned(void);

/*
 * The physical frames of some pages. False unless each is this process's alone, so that no store
 * can replace it by a copy. Linux shows frames only to a process with CAP_SYS_ADMIN.
 */
bool vfio_host_own_frames(uintptr_t address, size_t pages, uint64_t *frames);

/* The cause and the remedy, for a limit below the need. */
void vfio_explain_lock_limit(uint64_t limit, uint64_t need, char *text, size_t size);

#endif
