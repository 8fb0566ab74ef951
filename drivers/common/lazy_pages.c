/* SPDX-License-Identifier: BSD-3-Clause */
#include "lazy_pages.h"

#include <errno.h>
#include <sys/mman.h>

/* Pages that allow no access are not filled, even if they are locked. */
static void *reserve(size_t bytes)
{
	return mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Linux refuses this advice for a locked page, and has no call that asks. */
static bool is_locked(void *empty_page)
{
	return madvise(empty_page, 1, MADV_DONTNEED) != 0;
}

void *lazy_pages_map(size_t bytes)
{
	void *pages = reserve(bytes);

	if (pages == MAP_FAILED)
		return NULL;
	if (is_locked(pages))
		(void)mlock2(pages, bytes, MLOCK_ONFAULT);
	(void)madvise(pages, bytes, MADV_NOHUGEPAGE);
	if (mprotect(pages, bytes, PROT_READ | PROT_WRITE) == 0)
		return pages;
	munmap(pages, bytes);
	errno = ENOMEM;
	return NULL;
}

bool lazy_pages_are_locked(void)
{
	void *page = reserve(1);

	if (page == MAP_FAILED)
		return errno == EAGAIN;
	bool locked = is_locked(page);

	munmap(page, 1);
	return locked;
}
