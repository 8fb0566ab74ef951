/* SPDX-License-Identifier: BSD-3-Clause */
#include "spans.h"

#include <string.h>

#include <rte_common.h>

/* How many spans end above this address. The last of them is the lowest. */
static uint32_t count_above(const struct spans *spans, uintptr_t address)
{
	uint32_t low = 0, high = spans->count;

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (spans->all[middle].end > address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uintptr_t spans_first_gap(const struct spans *spans, uintptr_t start, uintptr_t end, uint64_t time,
			  enum span_kind least)
{
	for (uint32_t i = count_above(spans, start); i > 0 && start < end; i--) {
		const struct span *span = &spans->all[i - 1];

		if (span->start > start || span->since > time || span->kind < least)
			break;
		start = span->end;
	}
	return RTE_MIN(start, end);
}

bool spans_overlap(const struct spans *spans, uintptr_t start, uintptr_t end)
{
	uint32_t above = count_above(spans, start);

	return above > 0 && spans->all[above - 1].start < end && start < end;
}

static bool insert(struct spans *spans, uint32_t index, struct span span)
{
	if (spans->count == spans->capacity)
		return false;
	memmove(&spans->all[index + 1], &spans->all[index],
		(spans->count++ - index) * sizeof(span));
	spans->all[index] = span;
	return true;
}

/* False if a span still crosses the address, for want of room. */
static bool cut_at(struct spans *spans, uintptr_t address)
{
	uint32_t above = count_above(spans, address);

	if (above == 0 || spans->all[above - 1].start >= address)
		return true;
	struct span *upper = &spans->all[above - 1];
	struct span lower = *upper;

	lower.end = address;
	if (!insert(spans, above, lower))
		return false;
	upper->start = address;
	return true;
}

void spans_add(struct spans *spans, uintptr_t start, uintptr_t end, uint64_t now,
	       enum span_kind kind)
{
	if (kind != SPAN_NOTED && !(cut_at(spans, start) && cut_at(spans, end)))
		return;
	for (uint32_t i = count_above(spans, start); start < end;) {
		uintptr_t next_start = i > 0 ? spans->all[i - 1].start : end;

		if (next_start <= start) {
			struct span *next = &spans->all[--i];

			next->kind = next->kind > kind ? next->kind : kind;
			start = next->end;
			continue;
		}
		struct span gap = { start, RTE_MIN(next_start, end), now, kind };

		if (!insert(spans, i, gap))
			return;
		start = gap.end;
	}
}

void spans_remove(struct spans *spans, uintptr_t start, uintptr_t end)
{
	if (!spans_overlap(spans, start, end))
		return;
	struct span *lowest = &spans->all[count_above(spans, start) - 1];

	if (lowest->start < start && lowest->end > end && !cut_at(spans, end)) {
		lowest->kind = SPAN_NOTED;
		return;
	}
	uint32_t last = count_above(spans, start), first = count_above(spans, end);

	if (last > first && spans->all[last - 1].start < start)
		spans->all[--last].end = start;
	if (first > 0 && spans->all[first - 1].start < end)
		spans->all[first - 1].start = end;
	memmove(&spans->all[first], &spans->all[last], (spans->count - last) * sizeof(*lowest));
	spans->count -= last - first;
}
