/* SPDX-License-Identifier: BSD-3-Clause */
/* The self-tests of lib/flush, by whichever method the device has. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "checks.h"

#define DISK_FOLDER "/var/tmp"

static bool posted(struct rig *rig, int error)
{
	struct sluice_completion done;

	if (error != 0)
		return rig_fail(rig, "cannot post: %s", sluice_post_error_text(error));
	return rig_complete(rig, &rig->requester, SLUICE_SUCCESS, &done);
}

/* An atomic write of the first word, or else a WRITE of the feature's bytes; and then a flush. */
static bool write_and_flush(struct rig *rig, const struct feature *feature,
			    const struct sluice_flush_region *region,
			    struct sluice_flusher *flusher)
{
	struct sluice_send write = { .opcode = SLUICE_OP_WRITE,
				     .remote_address = region->address,
				     .rkey = region->rkey };
	uint64_t word;

	memcpy(&word, rig->requester.bytes, sizeof(word));
	bool written = feature->opcode == SLUICE_OP_ATOMIC_WRITE
			       ? posted(rig, sluice_atomic_write(flusher, 0, word, 0,
								 SLUICE_SEND_SIGNALED))
			       : rig_post(rig, write, feature->bytes) && posted(rig, 0);

	return written &&
	       posted(rig, sluice_flush(flusher, 0, feature->bytes, 0, SLUICE_SEND_SIGNALED));
}

static bool use_region(struct rig *rig, const struct feature *feature,
		       const struct sluice_flush_region *region, enum sluice_placement placement)
{
	struct sluice_qp_params rights = { .mask = SLUICE_QP_PARAM_ACCESS,
					   .access = region->access };
	struct sluice_flusher *flusher;

	if (sluice_qp_modify(rig->responder.qp, SLUICE_QP_RTS, &rights) != 0 ||
	    sluice_flusher_create(rig->requester.qp, region, placement, &flusher) != 0)
		return rig_fail(rig, "%s", sluice_last_error());
	bool passed = write_and_flush(rig, feature, region, flusher);

	sluice_flusher_destroy(flusher);
	return passed;
}

bool check_visibility(struct rig *rig, const struct feature *feature)
{
	struct sluice_flush_region region;
	struct sluice_mr *mr;

	if (sluice_flush_register(rig->pd, rig->responder.bytes, RIG_BYTES,
				  SLUICE_PLACEMENT_VISIBILITY, &mr, &region) != 0)
		return rig_fail(rig, "%s", sluice_last_error());
	bool passed = use_region(rig, feature, &region, SLUICE_PLACEMENT_VISIBILITY);

	sluice_mr_deregister(mr);
	return passed && rig_expect_copy(rig, &rig->responder, feature->bytes);
}

static bool persist_in(struct rig *rig, const struct feature *feature, void *mapping)
{
	struct sluice_flush_region region;
	struct sluice_mr *mr;
	int error = sluice_flush_register(rig->pd, mapping, RIG_BYTES, SLUICE_PLACEMENT_PERSISTENCE,
					  &mr, &region);

	rig->skipped = error == -EINVAL;
	if (error != 0)
		return rig_fail(rig, DISK_FOLDER ": %s", sluice_last_error());
	bool passed = sluice_mr_start_sync_thread(mr) == 0
			      ? use_region(rig, feature, &region, SLUICE_PLACEMENT_PERSISTENCE)
			      : rig_fail(rig, "%s", sluice_last_error());

	sluice_mr_deregister(mr);
	return passed && (memcmp(mapping, rig->requester.bytes, feature->bytes) == 0 ||
			  rig_fail(rig, "the file does not hold what was written"));
}

bool check_persistence(struct rig *rig, const struct feature *feature)
{
	char path[] = DISK_FOLDER "/sluice-selftest-XXXXXX";
	int file = mkstemp(path);
	void *mapping = file >= 0 && posix_fallocate(file, 0, RIG_BYTES) == 0
				? mmap(NULL, RIG_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
				: MAP_FAILED;

	rig->skipped = mapping == MAP_FAILED;
	bool passed = rig->skipped ? rig_fail(rig, "no file can be mapped in " DISK_FOLDER)
				   : persist_in(rig, feature, mapping);

	if (mapping != MAP_FAILED)
		munmap(mapping, RIG_BYTES);
	if (file >= 0) {
		unlink(path);
		close(file);
	}
	return passed;
}
