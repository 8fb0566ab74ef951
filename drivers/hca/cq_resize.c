/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moving a CQ to another ring. The device ends the old one with a CQE that takes an index of its
 * own, so each entry that waits goes to the new ring one index later.
 */
#include <rte_bitops.h>

#include "cqe.h"

struct ring {
	struct dma_buffer memory;
	uint32_t entries;
	size_t stride;
};

/* Where the CQE of this index lies, and the owner bit that it has once it is written. */
static struct cq_cursor place_of(const struct ring *ring, uint32_t index)
{
	size_t end = ((index & (ring->entries - 1)) + 1) * ring->stride;

	return (struct cq_cursor){
		.entry = RTE_PTR_ADD(ring->memory.address, end - sizeof(struct hw_cqe)),
		.owner = (index & ring->entries) != 0 ? HW_CQE_OWNER : 0,
	};
}

static int resize_on_device(struct hca *hca, const struct hca_cq *cq, const struct ring *ring)
{
	uint8_t in[HW_SIZE(modify_cq_in)] = { 0 };
	uint8_t *context = HW_AT(modify_cq_in, in, cq_context);

	HW_SET(cmd_in, in, op_mod, HW_MODIFY_CQ_RESIZE);
	HW_SET(cmd_in, in, object, cq->number);
	HW_SET(modify_cq_in, in, modify_field_select_resize_field_select, HW_RESIZE_CQ_ALL_FIELDS);
	HW_SET(cqc, context, log_cq_size, rte_log2_u32(ring->entries));
	HW_SET(cqc, context, cqe_sz, cq->stride > sizeof(struct hw_cqe));
	return hca_create_queue(hca, HW_CMD_MODIFY_CQ, in, sizeof(in), &ring->memory, NULL);
}

static void move_entries(struct hca_cq *cq, const struct ring *ring)
{
	size_t before = cq->stride - sizeof(struct hw_cqe);
	uint32_t index = cq->consumed;
	struct cq_cursor at = cq->next;

	for (; is_written(at) && opcode_of(at.entry) != HW_CQE_RESIZE; step(cq, &at)) {
		struct cq_cursor to = place_of(ring, ++index);

		memcpy(RTE_PTR_SUB(to.entry, before), RTE_PTR_SUB(at.entry, before), cq->stride);
		to.entry->opcode_owner = (at.entry->opcode_owner & ~HW_CQE_OWNER) | to.owner;
	}
}

int hca_cq_resize(struct sluice_cq *public, uint32_t depth)
{
	struct hca *hca = hca_of(public->device);
	struct hca_cq *cq = hca_cq_of(public);
	struct ring ring = { .entries = rte_align32pow2(depth + 1), .stride = cq->stride };
	uint32_t waiting = count_waiting(cq);

	if (!HCA_CAP(hca, cq_resize))
		return FAIL(EOPNOTSUPP, "%s cannot resize a CQ: make another",
			    hca->public.attr.name);
	if (cq->current != NULL)
		return FAIL(EBUSY, "the CQ is being polled: call sluice_cq_end() first");
	if (waiting > depth || waiting == hca_cq_entries(cq))
		return FAIL(EBUSY, "%u completions are waiting: poll them first", waiting);
	int error = hca_dma_alloc(&hca->dma, ring.entries * ring.stride, &ring.memory);

	if (error != 0)
		return error;
	for (uint32_t i = 1; i <= ring.entries; i++) {
		struct cq_cursor at = place_of(&ring, cq->consumed + i);

		at.entry->opcode_owner =
			HW_CQE_INVALID << HW_CQE_OPCODE_SHIFT | (at.owner ^ HW_CQE_OWNER);
	}
	error = resize_on_device(hca, cq, &ring);
	if (error != 0) {
		hca_dma_free(&hca->dma, &ring.memory);
		return error;
	}
	move_entries(cq, &ring);
	hca_dma_free(&hca->dma, &cq->ring_memory);
	cq->ring_memory = ring.memory;
	cq->first = place_of(&ring, 0).entry;
	cq->end = RTE_PTR_ADD(cq->first, ring.entries * ring.stride);
	cq->next = place_of(&ring, ++cq->consumed);
	give_back(cq);
	public->attr.depth = ring.entries - 1;
	return 0;
}
