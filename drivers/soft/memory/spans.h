/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The parts of the address space that have stayed mapped since a known time. Unmapping takes a
 * range out, and whatever fills the gap is younger. So a region is whole if spans that are no
 * younger than itself cover it, and nothing needs a list of the regions.
 *
 * No call here allocates, because the thread that is unmapping may hold the allocator's lock.
 */
#ifndef SLUICE_SOFT_SPANS_H
#define SLUICE_SOFT_SPANS_H

#include <stdbool.h>
#include <stdint.h>

enum span_kind {
	SPAN_NOTED,   /* it goes only if the program says so */
	SPAN_WATCHED, /* the kernel will say when it is unmapped */
	SPAN_PLAIN,   /* that too, and it was private and writable when it was first seen */
};

struct span {
	uintptr_t start;
	uintptr_t end;
	uint64_t since : 62;
	enum span_kind kind : 2;
};

struct spans {
	struct span *all; /* highest first, which is the order in which mmap() gives addresses */
	uint32_t count;
	uint32_t capacity;
};

/*
 * The first address from `start` on that no span from `time` or before covers, or `end`. Spans
 * of a lesser kind do not count.
 */
uintptr_t spans_first_gap(const struct spans *spans, uintptr_t start, uintptr_t end, uint64_t time,
			  enum span_kind least);
bool spans_overlap(const struct spans *spans, uintptr_t start, uintptr_t end);

/*
 * Fills the gaps in the range, as far as there is room. Spans that are there keep their age, and
 * are at least of this kind.
 */
void spans_add(struct spans *spans, uintptr_t start, uintptr_t end, uint64_t now,
	       enum span_kind kind);
/* Without room to cut a span in two, it stays whole, and is only noted. */
void spans_remove(struct spans *spans, uintptr_t start, uintptr_t end);

#endif
