/* SPDX-License-Identifier: BSD-3-Clause */
/* rte_eal_init(), made safe under the limits of the process. */
#ifndef SLUICE_EAL_START_H
#define SLUICE_EAL_START_H

#include <stdbool.h>
#include <stddef.h>

/*
 * As rte_eal_init(), but it returns a negative errno. The EAL will start so many threads for
 * lcores, or more.
 */
int eal_start(int argc, char **argv, unsigned int workers);

/* Whether the process may map a heap of ordinary pages of this size, with all else that it needs.
 */
bool eal_has_room_for_heap(size_t bytes);
/* Whether it may reserve the addresses that the EAL keeps for huge pages of so many sizes. */
bool eal_has_room_for_huge_pages(unsigned int sizes);

#endif
