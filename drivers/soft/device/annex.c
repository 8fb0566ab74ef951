/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/annex.h"

#include <stdlib.h>
#include <sys/mman.h>

#include <rte_bitops.h>

#include "device/qp.h"
#include "lazy_pages.h"

#define ANNEXES_PER_BLOCK 64
#define BLOCK_BYTES (ANNEXES_PER_BLOCK * sizeof(struct soft_annex))

struct annex_block {
	LIST_ENTRY(annex_block) with_room;
	struct soft_annex *annexes;
	uint64_t taken; /* a bit for each */
};

static bool add_block(struct soft_hca *hca)
{
	struct annex_block *block = calloc(1, sizeof(*block));

	if (block == NULL)
		return false;
	block->annexes = lazy_pages_map(BLOCK_BYTES);
	if (block->annexes == NULL) {
		free(block);
		return false;
	}
	LIST_INSERT_HEAD(&hca->annexes_with_room, block, with_room);
	return true;
}

bool soft_annex_attach(struct soft_qp *qp)
{
	if (LIST_EMPTY(&qp->hca->annexes_with_room) && !add_block(qp->hca))
		return false;
	struct annex_block *block = LIST_FIRST(&qp->hca->annexes_with_room);

	qp->annex_block = block;
	qp->annex = &block->annexes[rte_bsf64(~block->taken)];
	block->taken |= block->taken + 1;
	if (block->taken == UINT64_MAX)
		LIST_REMOVE(block, with_room);
	return true;
}

void soft_annex_detach(struct soft_qp *qp)
{
	struct annex_block *block = qp->annex_block;

	if (block == NULL)
		return;
	if (block->taken == UINT64_MAX)
		LIST_INSERT_HEAD(&qp->hca->annexes_with_room, block, with_room);
	block->taken &= ~(UINT64_C(1) << (qp->annex - block->annexes));
	if (block->taken != 0)
		return;
	LIST_REMOVE(block, with_room);
	munmap(block->annexes, BLOCK_BYTES);
	free(block);
}
