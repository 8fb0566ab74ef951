/* SPDX-License-Identifier: BSD-3-Clause */
#include "device_dax.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <rte_atomic.h>
#include <rte_common.h>

#if defined(RTE_ARCH_X86)
#include <cpuid.h>

static void write_back_and_keep(const void *address)
{
	__asm__ volatile("clwb (%0)" : : "r"(address) : "memory");
}

static void write_back_and_evict(const void *address)
{
	__asm__ volatile("clflush (%0)" : : "r"(address) : "memory");
}

static void choose_instruction(struct device_dax *dax)
{
	unsigned int eax, ebx, ecx, edx;
	bool has_clwb = __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ebx & bit_CLWB);

	dax->write_back_line = has_clwb ? write_back_and_keep : write_back_and_evict;
	dax->line_bytes = RTE_CACHE_LINE_MIN_SIZE;
}
#else
static void choose_instruction(struct device_dax *dax)
{
	dax->write_back_line = NULL;
}
#endif

static bool attribute_is(int folder, const char *name, const char *value)
{
	int file = openat(folder, name, O_RDONLY | O_CLOEXEC);
	char text[32] = "";

	if (file < 0)
		return false;
	bool has_text = read(file, text, sizeof(text) - 1) > 0;

	close(file);
	text[strcspn(text, "\n")] = '\0';
	return has_text && strcmp(text, value) == 0;
}

/* Its NVDIMM region's folder, or -1. Volatile memory can be a DAX device too, and has none. */
static int open_region(dev_t device)
{
	char link[64];
	char path[PATH_MAX];

	(void)snprintf(link, sizeof(link), "/sys/dev/char/%u:%u", major(device), minor(device));
	if (realpath(link, path) == NULL || strncmp(strrchr(path, '/'), "/dax", 4) != 0)
		return -1;
	for (char *slash; (slash = strrchr(path, '/')) != path;) {
		*slash = '\0';
		int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

		if (folder < 0 || attribute_is(folder, "devtype", "nd_pmem"))
			return folder;
		close(folder);
	}
	return -1;
}

static bool needs_deep_flush(int region)
{
	return !attribute_is(region, "persistence_domain", "memory_controller") &&
	       !attribute_is(region, "persistence_domain", "cpu_cache") &&
	       faccessat(region, "deep_flush", F_OK, 0) == 0 &&
	       !attribute_is(region, "deep_flush", "0");
}

const char *device_dax_open(struct device_dax *dax, dev_t device)
{
	int region = open_region(device);
	const char *obstacle = NULL;

	dax->deep_flush = -1;
	if (region < 0)
		return "it maps a character device that is not persistent memory";
	choose_instruction(dax);
	if (dax->write_back_line == NULL) {
		obstacle = "device DAX needs an x86 CPU: map a file of a DAX file system";
	} else if (needs_deep_flush(region)) {
		dax->deep_flush = openat(region, "deep_flush", O_WRONLY | O_CLOEXEC);
		if (dax->deep_flush < 0)
			obstacle =
				"its NVDIMM region needs deep_flush, which this user may not write";
	}
	close(region);
	return obstacle;
}

void device_dax_close(struct device_dax *dax)
{
	if (dax->deep_flush >= 0)
		close(dax->deep_flush);
}

int device_dax_sync(const struct device_dax *dax, const uint8_t *address, size_t length)
{
	const uint8_t *end = address + length;

	for (const uint8_t *line = address - (uintptr_t)address % dax->line_bytes; line < end;
	     line += dax->line_bytes)
		dax->write_back_line(line);
	rte_mb();
	return dax->deep_flush < 0 || pwrite(dax->deep_flush, "1", 1, 0) == 1 ? 0 : errno;
}
