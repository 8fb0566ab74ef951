/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * For the lab, which has storage that a host may lack: makes a persistent flush to each file or
 * device, and prints how that went.  Usage: sluice-try-storage PATH...
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "disk.h"

/* Device DAX is mapped in whole huge pages. */
#define MAPPED_BYTES (2 << 20)
#define OFFSET 4001
#define LENGTH 70000

static void write_and_flush(struct fixture *fixture, const struct sluice_flush_region *region)
{
	struct sluice_flusher *flusher;

	fixture_pair(fixture, NULL, &(struct sluice_qp_attr){ .access = region->access }, NULL);
	struct sluice_sge sge = end_sge(&fixture->a, 0, LENGTH);

	fill_pattern(sge.address, LENGTH, 1);
	assert_ok(sluice_flusher_create(fixture->a.qp, region, SLUICE_PLACEMENT_PERSISTENCE,
					&flusher));
	post_one(fixture->a.qp, (struct sluice_send){ .opcode = SLUICE_OP_WRITE,
						      .sges = &sge,
						      .sge_count = 1,
						      .remote_address = region->address + OFFSET,
						      .rkey = region->rkey });
	assert_ok(sluice_flush(flusher, OFFSET, LENGTH, 1, 0));
	assert_ok(sluice_flush_all(flusher, 2, SLUICE_SEND_SIGNALED));
	expect_completion(fixture, fixture->a.cq, 2, SLUICE_SUCCESS);
	assert_memory_equal((uint8_t *)(uintptr_t)region->address + OFFSET, sge.address, LENGTH);
	assert_ok(sluice_flusher_destroy(flusher));
}

static const char *try_path(struct fixture *fixture, const char *path)
{
	int file = open(path, O_RDWR);
	void *memory = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	const char *outcome = "refused";
	struct sluice_flush_region region;
	struct sluice_mr *mr;

	assert_ptr_not_equal(memory, MAP_FAILED);
	disk_reset();
	disk.is_real = true;
	if (sluice_flush_register(fixture->pd, memory, MAPPED_BYTES, SLUICE_PLACEMENT_PERSISTENCE,
				  &mr, &region) == 0) {
		assert_ok(sluice_mr_start_sync_thread(mr));
		write_and_flush(fixture, &region);
		outcome = disk.started > 0 ? "msync" : "write-back";
		assert_ok(sluice_mr_deregister(mr));
	}
	munmap(memory, MAPPED_BYTES);
	close(file);
	return outcome;
}

int main(int argc, char **argv)
{
	struct fixture fixture;

	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	assert_ok(sluice_eal_init(1, argv, 0));
	fixture_open(&fixture, "");
	for (int i = 1; i < argc; i++)
		printf("outcome %s %s\n", argv[i], try_path(&fixture, argv[i]));
	fixture_close(&fixture);
	sluice_eal_cleanup();
	return 0;
}
