/* SPDX-License-Identifier: BSD-3-Clause */
/* Self-tests of the keys that no registration by command has made. */
#include <string.h>

#include <rte_malloc.h>

#include "checks.h"

#define PAGE_BYTES 4096

static bool run(struct rig *rig, struct sluice_send request, uint32_t bytes,
		enum sluice_status status)
{
	struct sluice_completion done;

	return rig_post(rig, request, bytes) && rig_complete(rig, &rig->requester, status, &done);
}

/* Reads the responder's bytes into a buffer. */
static bool read_into(struct rig *rig, enum sluice_opcode opcode, struct sluice_sge sge)
{
	return run(rig, (struct sluice_send){ .opcode = opcode, .sges = &sge, .sge_count = 1 }, 0,
		   SLUICE_SUCCESS);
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

/* The region is two pages, in the reverse order. */
static bool use_fast_region(struct rig *rig, struct sluice_mr *mr, uint8_t *memory)
{
	void *pages[] = { memory + PAGE_BYTES, memory };
	struct sluice_page_list list = { pages, 2, PAGE_BYTES, (uintptr_t)memory,
					 (uint64_t)2 * PAGE_BYTES };
	struct sluice_send request = { .opcode = SLUICE_OP_FAST_REGISTER,
				       .fast_register = { mr, SLUICE_ACCESS_REMOTE_WRITE } };

	if (!rig_called(rig, sluice_mr_set_pages(mr, &list)) ||
	    !run(rig, request, RIG_NO_BUFFER, SLUICE_SUCCESS) ||
	    !read_into(rig, SLUICE_OP_READ_INVALIDATE,
		       (struct sluice_sge){ memory, list.length, sluice_mr_lkey(mr) }))
		return false;
	if (memcmp(memory, rig->responder.bytes + PAGE_BYTES, PAGE_BYTES) != 0)
		return rig_fail(rig, "the wrong bytes arrived");
	request = (struct sluice_send){ .opcode = SLUICE_OP_WRITE,
					.remote_address = list.address,
					.rkey = sluice_mr_rkey(mr) };
	return run(rig, request, 8, SLUICE_REMOTE_ACCESS_ERROR);
}

bool check_fast_region(struct rig *rig, const struct feature *feature __rte_unused)
{
	uint8_t *memory = rte_zmalloc(NULL, (size_t)2 * PAGE_BYTES, PAGE_BYTES);
	struct sluice_mr *mr = NULL;

	if (memory == NULL)
		return rig_fail(rig, "out of DPDK memory");
	bool passed = rig_called(rig, sluice_mr_create_fast(rig->pd, 2, &mr)) &&
		      use_fast_region(rig, mr, memory);

	sluice_mr_deregister(mr);
	rte_free(memory);
	return passed;
}

static bool bind(struct rig *rig, struct sluice_mw *mw, const struct sluice_mr *mr, uint32_t bytes)
{
	struct sluice_send request = { .opcode = SLUICE_OP_BIND,
				       .flags = SLUICE_SEND_SIGNALED,
				       .remote_address = (uintptr_t)rig->responder.bytes,
				       .rkey = sluice_rkey_next(sluice_mw_rkey(mw)),
				       .bind = { mw, mr, bytes, SLUICE_ACCESS_REMOTE_WRITE } };
	struct sluice_completion done;
	int posted = sluice_post_send(rig->responder.qp, &request, 1);

	if (posted != 1)
		return rig_fail(rig, "cannot post: %s", sluice_post_error_text(posted));
	return rig_complete(rig, &rig->responder, SLUICE_SUCCESS, &done);
}

/* The feature's opcode is what ends the window's key. */
static bool use_window(struct rig *rig, struct sluice_mw *mw, const struct sluice_mr *mr,
		       const struct feature *feature)
{
	uint32_t key = sluice_rkey_next(sluice_mw_rkey(mw));
	struct sluice_send write = { .opcode = SLUICE_OP_WRITE, .rkey = key };
	struct sluice_send invalidate = { .opcode = feature->opcode, .invalidate_key = key };
	uint32_t bytes = feature->bytes;

	return bind(rig, mw, mr, bytes) && run(rig, write, bytes, SLUICE_SUCCESS) &&
	       rig_expect_copy(rig, &rig->responder, bytes) &&
	       (feature->opcode == SLUICE_OP_BIND
			? bind(rig, mw, mr, bytes)
			: rig_post_receive(rig) && run(rig, invalidate, 0, SLUICE_SUCCESS)) &&
	       run(rig, write, bytes, SLUICE_REMOTE_ACCESS_ERROR);
}

bool check_window(struct rig *rig, const struct feature *feature)
{
	struct sluice_mr *mr = NULL;
	struct sluice_mw *mw = NULL;
	enum sluice_window_type type =
		feature->opcode == SLUICE_OP_BIND ? SLUICE_WINDOW_TYPE_1 : SLUICE_WINDOW_TYPE_2;
	bool passed = rig_called(rig, sluice_mr_register(rig->pd, rig->responder.bytes, RIG_BYTES,
							 SLUICE_ACCESS_LOCAL_WRITE |
								 SLUICE_ACCESS_WINDOW_BIND,
							 &mr)) &&
		      rig_called(rig, sluice_mw_create(rig->pd, type, &mw)) &&
		      use_window(rig, mw, mr, feature);

	sluice_mw_destroy(mw);
	sluice_mr_deregister(mr);
	return passed;
}
