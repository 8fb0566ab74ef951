/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The memory of a CQ's ring, which may be hundreds of MiB. Whoever polls for events needs the
 * device's lock, so it is not held for a time that grows with that.
 */
#ifndef SLUICE_HCA_RING_H
#define SLUICE_HCA_RING_H

#include "queue.h"

struct cq_ring {
	struct dma_buffer memory;
	uint32_t entries;
	size_t stride;
};

/*
 * Each is called with the lock, and lets go of it meanwhile if the ring is large. The first makes a
 * ring of ring->entries, in which no entry from this index on looks written.
 */
int hca_ring_create(struct hca *hca, struct cq_ring *ring, uint32_t first_index);
void hca_ring_free(struct hca *hca, struct dma_buffer *memory);

/* Where the CQE of this index lies, and the owner bit that it has once it is written. */
struct cq_cursor hca_ring_place(const struct cq_ring *ring, uint32_t index);
void hca_ring_mark_unwritten(const struct cq_ring *ring, uint32_t first_index, uint32_t count);

#endif
