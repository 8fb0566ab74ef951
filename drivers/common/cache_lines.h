/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that shares no cache line with another object. */
#ifndef SLUICE_CACHE_LINES_H
#define SLUICE_CACHE_LINES_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

/*
 * Zeroed. With malloc's own word it is whole lines, so after one such object the next is aligned by
 * itself. posix_memalign() would leave a gap of about 100 bytes beside each.
 */
static inline void *allocate_cache_lines(size_t bytes)
{
	bytes = RTE_CACHE_LINE_ROUNDUP(bytes + sizeof(size_t)) - sizeof(size_t);
	void *memory = malloc(bytes);

	if ((uintptr_t)memory % RTE_CACHE_LINE_SIZE != 0) {
		free(memory);
		if (posix_memalign(&memory, RTE_CACHE_LINE_SIZE, bytes) != 0)
			return NULL;
	}
	return memory != NULL ? memset(memory, 0, bytes) : NULL;
}

#endif
