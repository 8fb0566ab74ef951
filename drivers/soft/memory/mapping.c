/* SPDX-License-Identifier: BSD-3-Clause */
#include "mapping.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include <rte_memory.h>

/* The argument of PROCMAP_QUERY, which Linux has had since 6.11 and older headers lack. */
struct map_query {
	uint64_t size, flags, address;
	uint64_t start, end, rights, page_bytes, offset, inode;
	uint32_t major, minor, name_bytes, build_id_bytes;
	uint64_t name, build_id;
};

#define MAP_QUERY _IOWR('f', 17, struct map_query)
#define MAP_QUERY_WRITABLE 2u
#define MAP_QUERY_SHARED 8u
#define SYSTEM_V_PREFIX "/SYSV"

static bool query(FILE *maps, uintptr_t address, struct mapping *mapping)
{
	char name[PATH_MAX] = "";
	struct map_query asked = { .size = sizeof(asked),
				   .address = address,
				   .name_bytes = sizeof(name),
				   .name = (uintptr_t)name };

	if (ioctl(fileno(maps), MAP_QUERY, &asked) != 0)
		return false;
	*mapping = (struct mapping){ asked.start, asked.end, asked.rights & MAP_QUERY_SHARED,
				     asked.rights & MAP_QUERY_WRITABLE,
				     strstr(name, SYSTEM_V_PREFIX) == name };
	return true;
}

/* Each line begins as "START-END rwxs" does, and they come in order. */
static int search(FILE *maps, uintptr_t address, struct mapping *mapping)
{
	char *line = NULL, *rest = NULL;
	size_t room = 0;

	*mapping = (struct mapping){ 0 };
	errno = ENOENT;
	while (mapping->end <= address && getline(&line, &room, maps) > 0) {
		mapping->start = strtoull(line, &rest, 16);
		mapping->end = strtoull(rest + 1, &rest, 16);
		mapping->is_writable = rest[2] == 'w';
		mapping->is_shared = rest[4] == 's';
		mapping->is_system_v = strstr(rest, " " SYSTEM_V_PREFIX) != NULL;
	}
	int error = mapping->end <= address ? -errno : mapping->start > address ? -ENOENT : 0;

	free(line);
	return error;
}

int mapping_find(uintptr_t address, struct mapping *mapping)
{
	FILE *maps = fopen("/proc/self/maps", "re");

	if (maps == NULL)
		return -errno;
	int error = query(maps, address, mapping) ? 0 : search(maps, address, mapping);

	(void)fclose(maps);
	return error;
}

/*
 * DPDK's own search takes a third of the time of a registration, and its heaps lie close together.
 */
static uintptr_t heaps_start = UINTPTR_MAX, heaps_end;

static int add_heap(const struct rte_memseg_list *heap, void *unused __rte_unused)
{
	if (!heap->external) {
		heaps_start = RTE_MIN(heaps_start, (uintptr_t)heap->base_va);
		heaps_end = RTE_MAX(heaps_end, (uintptr_t)heap->base_va + heap->len);
	}
	return 0;
}

/* The lists of those heaps are fixed once the EAL has started. */
static void find_heaps(void)
{
	rte_memseg_list_walk(add_heap, NULL);
}

bool mapping_is_dpdks(uintptr_t address)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_heaps);
	if (address < heaps_start || address >= heaps_end)
		return false;
	const struct rte_memseg_list *heap = rte_mem_virt2memseg_list((void *)address);

	return heap != NULL && !heap->external;
}
