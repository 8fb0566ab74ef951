/* SPDX-License-Identifier: BSD-3-Clause */
#include "vfio_host.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_memory.h>

/* An entry of /proc/self/pagemap. */
#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_OF_FILE (UINT64_C(1) << 61)
#define PAGE_EXCLUSIVE (UINT64_C(1) << 56)
#define PAGE_FRAME ((UINT64_C(1) << 55) - 1)

static uint64_t process_status(const char *key, int base)
{
	FILE *file = fopen("/proc/self/status", "re");
	uint64_t value = 0;
	char line[128];

	if (file == NULL)
		return 0;
	while (fgets(line, sizeof(line), file) != NULL) {
		if (strncmp(line, key, strlen(key)) == 0)
			value = strtoull(line + strlen(key), NULL, base);
	}
	(void)fclose(file);
	return value;
}

uint64_t vfio_host_lock_limit(void)
{
	struct rlimit limit;

	if (process_status("CapEff:", 16) & UINT64_C(1) << CAP_IPC_LOCK)
		return UINT64_MAX;
	if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
		return UINT64_MAX;
	return limit.rlim_cur;
}

void vfio_host_describe(struct vfio_host *host)
{
	*host = (struct vfio_host){
		.root = "",
		.uses_hugepages = rte_eal_has_hugepages(),
		.lock_limit = vfio_host_lock_limit(),
		.dpdk_bytes = rte_eal_get_physmem_size(),
	};
}

uint64_t vfio_host_locked(void)
{
	return process_status("VmLck:", 10) << 10;
}

uint64_t vfio_host_pinned(void)
{
	return process_status("VmPin:", 10) << 10;
}

bool vfio_host_own_frames(uintptr_t address, size_t pages, uint64_t *frames)
{
	int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	ssize_t bytes = pages * sizeof(*frames);

	if (fd < 0)
		return false;
	bool are_own = pread(fd, frames, bytes, address / getpagesize() * sizeof(*frames)) == bytes;

	close(fd);
	for (size_t i = 0; are_own && i < pages; i++) {
		are_own = (frames[i] & (PAGE_PRESENT | PAGE_OF_FILE | PAGE_EXCLUSIVE)) ==
				  (PAGE_PRESENT | PAGE_EXCLUSIVE) &&
			  (frames[i] & PAGE_FRAME) != 0;
		frames[i] &= PAGE_FRAME;
	}
	return are_own;
}

void vfio_explain_lock_limit(uint64_t limit, uint64_t need, char *text, size_t size)
{
	(void)snprintf(text, size,
		       "the locked-memory limit is %" PRIu64 " KiB and VFIO needs %" PRIu64
		       " KiB or more: run \"sudo prlimit --memlock=unlimited --pid $$\" in this "
		       "shell, or give a service LimitMEMLOCK=infinity",
		       limit >> 10, need >> 10);
}
