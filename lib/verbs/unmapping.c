/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * libc's calls that take memory away, so that the device hears of it beforehand. The kernel tells
 * it only afterwards, and not at all where a container's filter refuses userfaultfd().
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include <sluice_memory.h>

/*
 * Sanitizers stand in for these too, and call them before instrumented code can run. Only the
 * kernel's word serves then.
 */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

#define EXPORTED __attribute__((visibility("default")))
#define IN_LIBC(name) ((__typeof__(&(name)))find_once(&next_##name, #name))

static void *next_munmap, *next_mmap, *next_mremap;

static void *find_once(void **kept, const char *name)
{
	void *found = __atomic_load_n(kept, __ATOMIC_RELAXED);

	if (found == NULL) {
		found = dlsym(RTLD_NEXT, name);
		__atomic_store_n(kept, found, __ATOMIC_RELAXED);
	}
	return found;
}

/* Later, dlsym() could wait for a lock that the allocator which called us is needed for. */
__attribute__((constructor)) static void find_early(void)
{
	(void)IN_LIBC(munmap);
	(void)IN_LIBC(mmap);
	(void)IN_LIBC(mremap);
}

/* A call that the kernel refuses for its address takes nothing away. */
static void forget(const void *address, size_t length)
{
	if ((uintptr_t)address % getpagesize() == 0 && length <= INTPTR_MAX)
		sluice_mr_forget_range(address, length);
}

EXPORTED int munmap(void *address, size_t length)
{
	forget(address, length);
	return IN_LIBC(munmap)(address, length);
}

static void *map(void *address, size_t length, int rights, int flags, int fd, off_t offset)
{
	if ((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == MAP_FIXED &&
	    ((flags & MAP_ANONYMOUS) != 0 || fcntl(fd, F_GETFD) >= 0))
		forget(address, length);
	return IN_LIBC(mmap)(address, length, rights, flags, fd, offset);
}

/* The build's own mmap() may be named mmap64, so both get their symbols by hand. */
EXPORTED __typeof__(map) map_by_short_name __asm__("mmap") __attribute__((alias("map")));
EXPORTED __typeof__(map) map_by_long_name __asm__("mmap64") __attribute__((alias("map")));

/* A move that a limit will refuse leaves the old mapping in use. */
static bool has_room_for(size_t more)
{
	void *trial = IN_LIBC(mmap)(NULL, more, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (trial == MAP_FAILED)
		return false;
	IN_LIBC(munmap)(trial, more);
	return true;
}

/* Whether a mapping will move is found out by first forbidding that. */
EXPORTED void *mremap(void *old, size_t old_length, size_t length, int flags, ...)
{
	size_t page = getpagesize(), kept = (length + page - 1) / page * page;
	void *target = NULL;

	if ((flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0) {
		va_list rest;

		va_start(rest, flags);
		target = va_arg(rest, void *);
		va_end(rest);
		forget(target, (flags & MREMAP_FIXED) != 0 ? length : 0);
		forget(old, old_length);
	} else if (length > 0 && kept < old_length) {
		forget((uint8_t *)old + kept, old_length - kept);
	} else if (flags == MREMAP_MAYMOVE && old_length > 0) {
		void *same = IN_LIBC(mremap)(old, old_length, length, 0);

		if (same != MAP_FAILED || errno != ENOMEM)
			return same;
		if (!has_room_for(length - old_length))
			return MAP_FAILED;
		forget(old, old_length);
	}
	return IN_LIBC(mremap)(old, old_length, length, flags, target);
}

#endif
