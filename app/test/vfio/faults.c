/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls that need no model, and only fail or are counted. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stand_ins.h"

struct faults faults;

bool fails(const char *name, int error)
{
	if (faults.failures == 0)
		return false;
	if (faults.passes > 0) {
		faults.passes--;
		return false;
	}
	faults.failures--;
	faults.causes |= UINT64_C(1) << error;
	if (faults.victim == NULL)
		faults.victim = name;
	errno = error;
	return true;
}

#define WRAP(type, name, parameters, arguments, error, failure, count) \
	DECLARE(name); \
	type __wrap_##name parameters \
	{ \
		if (fails(#name, error)) \
			return failure; \
		count; \
		return __real_##name arguments; \
	}

// clang-format off
WRAP(void *, malloc, (size_t size), (size), ENOMEM, NULL, faults.heap_blocks++)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), ENOMEM, NULL, faults.heap_blocks++)
WRAP(void *, tsearch, (const void *key, void **tree, comparison_fn_t compare),
     (key, tree, compare), ENOMEM, NULL, )
WRAP(void *, mmap64, (void *at, size_t size, int rights, int flags, int fd, off64_t offset),
     (at, size, rights, flags, fd, offset), ENOMEM, MAP_FAILED, faults.mappings++)
WRAP(int, eventfd, (unsigned int count, int flags), (count, flags), EMFILE, -1, )
WRAP(FILE *, fopen64, (const char *path, const char *mode), (path, mode), EMFILE, NULL, )
WRAP(DIR *, opendir, (const char *path), (path), EMFILE, NULL, )
WRAP(ssize_t, pwrite64, (int fd, const void *bytes, size_t size, off64_t offset),
     (fd, bytes, size, offset), EIO, -1, )
// clang-format on

DECLARE(free);
DECLARE(munmap);
DECLARE(scandir64);
DECLARE(fcntl64);

void __wrap_free(void *block)
{
	faults.heap_blocks -= block != NULL;
	__real_free(block);
}

int __wrap_munmap(void *address, size_t size)
{
	faults.mappings--;
	return __real_munmap(address, size);
}

int __wrap_scandir64(const char *path, struct dirent64 ***entries,
		     int (*filter)(const struct dirent64 *entry),
		     int (*compare)(const struct dirent64 **one, const struct dirent64 **other))
{
	int count =
		fails("scandir", ENOMEM) ? -1 : __real_scandir64(path, entries, filter, compare);

	faults.heap_blocks += count > 0 ? count + 1 : 0;
	return count;
}

int __wrap_fcntl64(int fd, int command, ...)
{
	va_list arguments;

	va_start(arguments, command);
	int argument = command == F_GETFD ? 0 : va_arg(arguments, int);

	va_end(arguments);
	if (command == F_DUPFD_CLOEXEC && fails("dup", EMFILE))
		return -1;
	return __real_fcntl64(fd, command, argument);
}
