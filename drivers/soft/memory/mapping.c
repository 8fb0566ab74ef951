/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/mapping.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

/* The argument of PROCMAP_QUERY, which Linux has had since 6.11 and older headers lack. */
struct map_query {
	uint64_t size, flags, address;
	uint64_t start, end, rights, page_bytes, offset, inode;
	uint32_t major, minor, name_bytes, build_id_bytes;
	uint64_t name, build_id;
};

#define MAP_QUERY _IOWR('f', 17, struct map_query)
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
