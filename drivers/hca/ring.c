/* SPDX-License-Identifier: BSD-3-Clause */
#include "ring.h"

#include "hw_regs.h"

/* Such a buffer has a slab to itself. */
static bool is_large(size_t bytes)
{
	return bytes / HW_PAGE_SIZE >= DMA_CLASSES;
}

struct cq_cursor hca_ring_place(const struct cq_ring *ring, uint32_t index)
{
	size_t end = ((index & (ring->entries - 1)) + 1) * ring->stride;

	return (struct cq_cursor){
		.entry = RTE_PTR_ADD(ring->memory.address, end - sizeof(struct hw_cqe)),
		.owner = (index & ring->entries) != 0 ? HW_CQE_OWNER : 0,
	};
}

/* As if from the pass before, so that the owner bit alone tells poll what is new. */
void hca_ring_mark_unwritten(const struct cq_ring *ring, uint32_t first_index, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct cq_cursor at = hca_ring_place(ring, first_index + i);

		at.entry->opcode_owner =
			HW_CQE_INVALID << HW_CQE_OPCODE_SHIFT | (at.owner ^ HW_CQE_OWNER);
	}
}

int hca_ring_create(struct hca *hca, struct cq_ring *ring, uint32_t first_index)
{
	size_t bytes = ring->entries * ring->stride;

	if (is_large(bytes))
		pthread_mutex_unlock(&hca->public.lock);
	int error = hca_dma_alloc(&hca->dma, bytes, &ring->memory);

	if (error == 0)
		hca_ring_mark_unwritten(ring, first_index, ring->entries);
	if (is_large(bytes))
		pthread_mutex_lock(&hca->public.lock);
	return error;
}

void hca_ring_free(struct hca *hca, struct dma_buffer *memory)
{
	bool lets_go = is_large(memory->bytes) && !hca->dma.frozen;

	if (lets_go)
		pthread_mutex_unlock(&hca->public.lock);
	hca_dma_free(&hca->dma, memory);
	if (lets_go)
		pthread_mutex_lock(&hca->public.lock);
}
