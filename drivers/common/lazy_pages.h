/* SPDX-License-Identifier: BSD-3-Clause */
/* Mappings that take memory only where they are touched. */
#ifndef SLUICE_LAZY_PAGES_H
#define SLUICE_LAZY_PAGES_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Private, zeroed pages, or NULL with errno. Free them with munmap(). After mlockall(MCL_FUTURE),
 * which would fill a plain mapping at once, each page is locked as it is touched.
 */
void *lazy_pages_map(size_t bytes);

/* Whether mlockall() has asked for every new mapping to be locked. */
bool lazy_pages_are_locked(void);

#endif
