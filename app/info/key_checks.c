/* SPDX-License-Identifier: BSD-3-Clause */
/* Self-tests of the keys that no registration by command has made. */
#include <string.h>

#include <rte_malloc.h>

#include "checks.h"

/* Reads the responder's bytes into a buffer. */
static bool read_into(struct rig *rig, enum sluice_opcode opcode, struct sluice_sge sge)
{
	struct sluice_completion done;

	return rig_post(rig, (struct sluice_send){ .opcode = opcode, .sges = &sge, .sge_count = 1 },
			0) &&
	       rig_complete(rig, &rig->requester, SLUICE_SUCCESS, &done);
}

bool check_dma_key(struct rig *rig, const struct feature *feature)
{
	void *memory = rte_zmalloc(NULL, feature->bytes, 0);

	if (memory == NULL)
		return rig_fail(rig, "out of DPDK memory");
	bool passed =
		read_into(rig, SLUICE_OP_READ,
			  (struct sluice_sge){ memory, feature->bytes, sluice_pd_lkey(rig->pd) }) &&
		(memcmp(memory, rig->responder.bytes, feature->bytes) == 0 ||
		 rig_fail(rig, "the wrong bytes arrived"));

	/* After a failure the device may still write to it. */
	if (passed)
		rte_free(memory);
	return passed;
}
