/* SPDX-License-Identifier: BSD-3-Clause */
#include "soft_memory.h"

#include <stdlib.h>

#include <rte_common.h>

#include "hw_field.h"
#include "hw_regs.h"

void soft_memory_init_run(struct soft_memory *memory, const struct soft_host *host, uint64_t iova)
{
	*memory = (struct soft_memory){ .base = iova,
					.host = host,
					.direct = host->translate == NULL };
}

/* The low bits of an entry are flags. */
static uint64_t page_address(const uint8_t *list, size_t index)
{
	return hw_load_be64(list + index * sizeof(uint64_t)) & ~(uint64_t)(HW_PAGE_SIZE - 1);
}

/* 0 if the range wraps round. */
static uint64_t pages_needed(unsigned int page_shift, uint64_t offset, uint64_t length)
{
	return offset + length <= offset ? 0 : ((offset + length - 1) >> page_shift) + 1;
}

void soft_memory_borrow_pages(struct soft_memory *memory, const struct soft_host *host,
			      uint64_t *pages, uint32_t count, unsigned int page_shift,
			      uint64_t offset, uint64_t length, uint32_t most_scanned)
{
	uint64_t needed = pages_needed(page_shift, offset, length);
	uint64_t in_a_run = 0;

	while (needed <= RTE_MIN(count, most_scanned) && in_a_run < needed &&
	       pages[in_a_run] == pages[0] + (in_a_run << page_shift))
		in_a_run++;
	if (in_a_run == needed && needed > 0)
		soft_memory_init_run(memory, host, pages[0] + offset);
	else
		*memory = (struct soft_memory){ .base = offset,
						.pages = pages,
						.host = host,
						.page_count = count,
						.page_shift = page_shift };
}

enum soft_memory_result soft_memory_init_pages(struct soft_memory *memory,
					       const struct soft_host *host, const uint8_t *list,
					       size_t count, unsigned int page_shift,
					       uint64_t offset, uint64_t length)
{
	soft_memory_init_run(memory, host, 0);
	if (length == 0)
		return SOFT_MEMORY_OK;
	if (page_shift < HW_PAGE_SHIFT || page_shift > 63)
		return SOFT_MEMORY_BAD_LIST;
	uint64_t needed = pages_needed(page_shift, offset, length);

	if (needed == 0 || needed > count)
		return SOFT_MEMORY_BAD_LIST;
	if (needed == 1) {
		soft_memory_init_run(memory, host, page_address(list, 0) + offset);
		return SOFT_MEMORY_OK;
	}
	uint64_t *pages = calloc(needed, sizeof(*pages));

	if (pages == NULL)
		return SOFT_MEMORY_EXHAUSTED;
	for (size_t i = 0; i < needed; i++)
		pages[i] = page_address(list, i);
	soft_memory_borrow_pages(memory, host, pages, needed, page_shift, offset, length,
				 UINT32_MAX);
	if (memory->pages != pages)
		free(pages);
	return SOFT_MEMORY_OK;
}

void soft_memory_release(struct soft_memory *memory)
{
	free(memory->pages);
	memory->pages = NULL;
}

/* Shortens *length to what is contiguous in this process. */
static uint8_t *find_piece(const struct soft_memory *memory, uint64_t offset, size_t *length,
			   bool write)
{
	uint64_t iova = memory->base + offset;

	if (memory->pages != NULL) {
		uint64_t page_size = UINT64_C(1) << memory->page_shift;
		uint64_t in_page = iova & (page_size - 1);

		if (iova >> memory->page_shift >= memory->page_count)
			return NULL;
		*length = RTE_MIN(*length, page_size - in_page);
		iova = memory->pages[iova >> memory->page_shift] + in_page;
	}
	if (memory->host->translate == NULL)
		return (uint8_t *)(uintptr_t)iova;
	return memory->host->translate(memory->host->context, iova, length, write);
}

void *soft_memory_find(const struct soft_memory *memory, uint64_t offset, size_t length, bool write)
{
	size_t found = length;
	uint8_t *piece = find_piece(memory, offset, &found, write);

	return found >= length ? piece : NULL;
}

static bool copy_pieces(const struct soft_memory *memory, uint64_t offset, uint8_t *buffer,
			size_t length, bool write)
{
	while (length > 0) {
		size_t step = length;
		uint8_t *piece = find_piece(memory, offset, &step, write);

		if (piece == NULL || step == 0)
			return false;
		step = RTE_MIN(step, length);
		memcpy(write ? piece : buffer, write ? buffer : piece, step);
		buffer += step;
		offset += step;
		length -= step;
	}
	return true;
}

bool soft_memory_read_pieces(const struct soft_memory *memory, uint64_t offset, void *to,
			     size_t length)
{
	return copy_pieces(memory, offset, to, length, false);
}

bool soft_memory_write_pieces(const struct soft_memory *memory, uint64_t offset, const void *from,
			      size_t length)
{
	return copy_pieces(memory, offset, (uint8_t *)(uintptr_t)from, length, true);
}

void *soft_dma_at(const struct soft_host *host, uint64_t iova, size_t length, bool write)
{
	struct soft_memory memory;

	soft_memory_init_run(&memory, host, iova);
	return soft_memory_at(&memory, 0, length, write);
}
