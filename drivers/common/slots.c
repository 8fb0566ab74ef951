/* SPDX-License-Identifier: BSD-3-Clause */
#include "slots.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lazy_pages.h"

/*
 * LeakSanitizer does not look into mappings unless it is told to, and so would report the objects
 * of a device that is still open. These are NULL in a program that runs without it.
 */
void leak_checker_scan(const void *start, size_t bytes) __asm__("__lsan_register_root_region")
	__attribute__((weak));
void leak_checker_forget(const void *start, size_t bytes) __asm__("__lsan_unregister_root_region")
	__attribute__((weak));

void *slots_create(size_t count)
{
	void *slots = lazy_pages_map(count * sizeof(void *));

	if (slots != NULL && leak_checker_scan != NULL)
		leak_checker_scan(slots, count * sizeof(void *));
	return slots;
}

void slots_destroy(void *slots, size_t count)
{
	if (slots == NULL)
		return;
	if (leak_checker_forget != NULL)
		leak_checker_forget(slots, count * sizeof(void *));
	munmap(slots, count * sizeof(void *));
}

static void release_if_empty(void *slot, const void *kept)
{
	uintptr_t bytes = getpagesize();
	void **page = (void **)((uintptr_t)slot & ~(bytes - 1));

	if ((uintptr_t)kept - (uintptr_t)page < bytes)
		return;
	/* Objects mostly go in order, or in reverse, so one of the ends settles it. */
	for (size_t low = 0, high = bytes / sizeof(*page) - 1; low < high; low++, high--) {
		if (page[low] != NULL || page[high] != NULL)
			return;
	}
	(void)madvise(page, bytes, MADV_DONTNEED);
}

void slots_filled(void **newest, void *slot)
{
	if (*newest != NULL)
		release_if_empty(*newest, slot);
	*newest = slot;
}

void slots_emptied(void *const *newest, void *slot)
{
	release_if_empty(slot, *newest);
}
