/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Arrays of pointers, indexed by numbers that go round. Only pages that have a pointer take memory,
 * or a table would grow with every object that was ever made. Readers need no lock: a page that has
 * been given back reads as NULLs, as it did before.
 */
#ifndef SLUICE_SLOTS_H
#define SLUICE_SLOTS_H

#include <stddef.h>

/* All NULL; or NULL if there is no memory. */
void *slots_create(size_t count);
/* Takes NULL. */
void slots_destroy(void *slots, size_t count);

/*
 * Call these after the store. *newest, which begins as NULL, is the slot that was filled last. Its
 * page stays, so that making and destroying one object after another takes no system call.
 */
void slots_filled(void **newest, void *slot);
void slots_emptied(void *const *newest, void *slot);

#endif
