/* SPDX-License-Identifier: BSD-3-Clause */
#include "vfio_iova.h"

/*
 * The kernel keeps the page tables of addresses that are no longer mapped, so the pool must not
 * wander through its whole window. It turns back once what lies behind is mostly holes.
 */
#define SPARSE_FACTOR 4
#define SPARSE_SLACK (UINT64_C(1) << 30)

static struct iova_range gap_from(uint64_t start, uint64_t end, const struct iova_range *reserved,
				  size_t reserved_count)
{
	for (size_t i = 0; i < reserved_count; i++) {
		if (reserved[i].end > start && reserved[i].start < end)
			end = reserved[i].start > start ? reserved[i].start : start;
	}
	return (struct iova_range){ start, end };
}

struct iova_range iova_largest_gap(const struct iova_range *usable, size_t usable_count,
				   const struct iova_range *reserved, size_t reserved_count)
{
	struct iova_range best = { 0, 0 };

	for (size_t u = 0; u < usable_count; u++) {
		/* A gap starts where a usable range starts or where a reserved one ends. */
		for (size_t r = 0; r <= reserved_count; r++) {
			uint64_t start = r < reserved_count ? reserved[r].end : usable[u].start;

			if (start < usable[u].start || start >= usable[u].end)
				continue;
			struct iova_range gap =
				gap_from(start, usable[u].end, reserved, reserved_count);

			if (gap.end - gap.start > best.end - best.start)
				best = gap;
		}
	}
	return best;
}

void iova_pool_init(struct iova_pool *pool, struct iova_range window)
{
	*pool = (struct iova_pool){
		.window = window,
		.head = { { window.start, window.start }, &pool->head, &pool->head },
		.cursor = &pool->head,
	};
}

static bool take_after(struct iova_pool *pool, struct iova_run *before, uint64_t size,
		       uint64_t alignment, uint64_t offset, struct iova_run *run)
{
	uint64_t limit = before->next == &pool->head ? pool->window.end : before->next->range.start;
	uint64_t padding = (offset - before->range.end) & (alignment - 1);
	uint64_t room = limit - before->range.end;

	if (padding > room || size > room - padding)
		return false;
	uint64_t start = before->range.end + padding;

	*run = (struct iova_run){ { start, start + size }, before, before->next };
	before->next->previous = run;
	before->next = run;
	pool->cursor = run;
	pool->taken += size;
	return true;
}

bool iova_take(struct iova_pool *pool, uint64_t size, uint64_t alignment, uint64_t offset,
	       struct iova_run *run)
{
	struct iova_run *last = pool->head.previous;
	uint64_t span = last->range.end - pool->window.start;
	struct iova_run *at;

	for (at = pool->cursor; at != last; at = at->next) {
		if (take_after(pool, at, size, alignment, offset, run))
			return true;
	}
	if (span / SPARSE_FACTOR < pool->taken + SPARSE_SLACK &&
	    take_after(pool, last, size, alignment, offset, run))
		return true;
	do {
		at = at->next;
		if (take_after(pool, at, size, alignment, offset, run))
			return true;
	} while (at != last);
	return false;
}

void iova_give_back(struct iova_pool *pool, struct iova_run *run)
{
	if (pool->cursor == run)
		pool->cursor = run->previous;
	run->previous->next = run->next;
	run->next->previous = run->previous;
	pool->taken -= run->range.end - run->range.start;
}
