/* SPDX-License-Identifier: BSD-3-Clause */
/* The driver's memory, as the device reaches it by DMA. Any access may fail. */
#ifndef SLUICE_SOFT_MEMORY_H
#define SLUICE_SOFT_MEMORY_H

#include <string.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "soft_hca.h"

/* For a field that the driver could change between its check and its use. */
#define SOFT_READ_ONCE(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)

struct soft_memory {
	uint64_t base;   /* of the first byte: a bus address, or with a page list an offset in it */
	uint64_t *pages; /* NULL if it is one run of bus addresses */
	const struct soft_host *host;
	uint32_t page_count;
	uint8_t page_shift;
	bool direct; /* one run, of this process's own addresses */
};

enum soft_memory_result { SOFT_MEMORY_OK, SOFT_MEMORY_BAD_LIST, SOFT_MEMORY_EXHAUSTED };

void soft_memory_init_run(struct soft_memory *memory, const struct soft_host *host, uint64_t iova);
/* `length` bytes that start `offset` bytes into a list of `count` big-endian page addresses. */
enum soft_memory_result soft_memory_init_pages(struct soft_memory *memory,
					       const struct soft_host *host, const uint8_t *list,
					       size_t count, unsigned int page_shift,
					       uint64_t offset, uint64_t length);
/*
 * The same from addresses in host order, which stay the caller's. What they miss cannot be reached.
 * Up to most_scanned pages are looked at, to see whether they are one run.
 */
void soft_memory_borrow_pages(struct soft_memory *memory, const struct soft_host *host,
			      uint64_t *pages, uint32_t count, unsigned int page_shift,
			      uint64_t offset, uint64_t length, uint32_t most_scanned);
void soft_memory_release(struct soft_memory *memory);

/* The callers keep within the length. These three serve memory that is not direct. */
void *soft_memory_find(const struct soft_memory *memory, uint64_t offset, size_t length,
		       bool write);
bool soft_memory_read_pieces(const struct soft_memory *memory, uint64_t offset, void *to,
			     size_t length);
bool soft_memory_write_pieces(const struct soft_memory *memory, uint64_t offset, const void *from,
			      size_t length);

/* These bytes in one piece, or NULL. Good until this round of work ends. */
static inline void *soft_memory_at(const struct soft_memory *memory, uint64_t offset, size_t length,
				   bool write)
{
	if (likely(memory->direct))
		return (void *)(uintptr_t)(memory->base + offset);
	return soft_memory_find(memory, offset, length, write);
}

/* Without a call for the 8 to 16 bytes that small messages mostly are. */
static __rte_always_inline void soft_copy(void *to, const void *from, size_t length)
{
	if (length < 8 || length > 16) {
		memcpy(to, from, length);
		return;
	}
	memcpy(to, from, 8);
	memcpy((uint8_t *)to + length - 8, (const uint8_t *)from + length - 8, 8);
}

static inline bool soft_memory_read(const struct soft_memory *memory, uint64_t offset, void *to,
				    size_t length)
{
	if (unlikely(!memory->direct))
		return soft_memory_read_pieces(memory, offset, to, length);
	memcpy(to, (const void *)(uintptr_t)(memory->base + offset), length);
	return true;
}

static inline bool soft_memory_write(const struct soft_memory *memory, uint64_t offset,
				     const void *from, size_t length)
{
	if (unlikely(!memory->direct))
		return soft_memory_write_pieces(memory, offset, from, length);
	soft_copy((void *)(uintptr_t)(memory->base + offset), from, length);
	return true;
}

/* The same as soft_memory_at(), for a bare bus address. */
void *soft_dma_at(const struct soft_host *host, uint64_t iova, size_t length, bool write);

/* A power-of-two ring of bytes within some memory. */
struct soft_ring {
	const struct soft_memory *memory;
	uint32_t start;
	uint32_t mask;
};

/* The bytes must not cross the ring's end or a page: use it for aligned entries. */
static inline void *soft_ring_at(const struct soft_ring *ring, uint32_t position, size_t length,
				 bool write)
{
	return soft_memory_at(ring->memory, ring->start + (position & ring->mask), length, write);
}

/* Copies, so that what is checked cannot change before it is used. */
static inline bool soft_ring_read(const struct soft_ring *ring, uint32_t position, void *to,
				  size_t length)
{
	uint32_t at = position & ring->mask;
	size_t to_end = (size_t)ring->mask + 1 - at;

	if (likely(length <= to_end))
		return soft_memory_read(ring->memory, ring->start + at, to, length);
	return soft_memory_read_pieces(ring->memory, ring->start + at, to, to_end) &&
	       soft_memory_read_pieces(ring->memory, ring->start, (uint8_t *)to + to_end,
				       length - to_end);
}

#endif
