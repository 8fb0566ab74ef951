/* SPDX-License-Identifier: BSD-3-Clause */
/* Hands out bus addresses from one window, in amortised constant time. */
#ifndef SLUICE_VFIO_IOVA_H
#define SLUICE_VFIO_IOVA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct iova_range {
	uint64_t start;
	uint64_t end; /* exclusive */
};

static inline bool iova_covers(struct iova_range outer, struct iova_range inner)
{
	return outer.start <= inner.start && inner.end <= outer.end;
}

/* The caller's own memory, linked into the pool while it is taken. */
struct iova_run {
	struct iova_range range;
	struct iova_run *previous;
	struct iova_run *next;
};

struct iova_pool {
	struct iova_range window;
	struct iova_run head; /* empty, at the window's start; the runs follow in address order */
	struct iova_run *cursor;
	uint64_t taken;
};

/* The largest part of one usable range that touches no reserved one. */
struct iova_range iova_largest_gap(const struct iova_range *usable, size_t usable_count,
				   const struct iova_range *reserved, size_t reserved_count);

void iova_pool_init(struct iova_pool *pool, struct iova_range window);
/* Takes `size` bytes that start at `offset` modulo `alignment`, a power of two. False if full. */
bool iova_take(struct iova_pool *pool, uint64_t size, uint64_t alignment, uint64_t offset,
	       struct iova_run *run);
void iova_give_back(struct iova_pool *pool, struct iova_run *run);

#endif
