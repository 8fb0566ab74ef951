/* SPDX-License-Identifier: BSD-3-Clause */
/* Which memory gets the right to persist, and what the kernel says of it after a flush. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "disk.h"
#include "storage.h"
#include "topics.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define PAGE 4096

static struct file file;

static int clean_up(void **state)
{
	disk_reset();
	file_close(&file);
	return fixture_teardown(state);
}

/* It is still good for visibility. */
static void expect_refusal(const struct fixture *fixture, void *memory, const char *reason)
{
	struct sluice_mr *mr = NULL;

	assert_ptr_not_equal(memory, MAP_FAILED);
	assert_refused(sluice_mr_register(fixture->pd, memory, FILE_BYTES,
					  SLUICE_ACCESS_FLUSH_PERSISTENCE, &mr),
		       EINVAL, "persist");
	struct storage storage;
	const char *obstacle = storage_identify(memory, FILE_BYTES, &storage);

	assert_contains(obstacle != NULL ? obstacle : "none", reason);
	assert_ok(sluice_mr_register(fixture->pd, memory, FILE_BYTES,
				     SLUICE_ACCESS_FLUSH_VISIBILITY, &mr));
	assert_ok(sluice_mr_deregister(mr));
}

static void expect_mapping_refused(const struct fixture *fixture, int descriptor, int protection,
				   int flags, const char *reason)
{
	void *memory = mmap(NULL, FILE_BYTES, protection, flags, descriptor, 0);

	expect_refusal(fixture, memory, reason);
	munmap(memory, FILE_BYTES);
	if (descriptor >= 0)
		close(descriptor);
}

static void memory_with_no_disk_is_refused(void **state)
{
	int anonymous_file = memfd_create("flush", 0);

	assert_ok(ftruncate(anonymous_file, FILE_BYTES));
	expect_mapping_refused(*state, -1, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, "not a shared");
	expect_mapping_refused(*state, -1, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, "its name");
	expect_mapping_refused(*state, anonymous_file, READ_WRITE, MAP_SHARED, "its name");
	file_map(&file, "/dev/shm");
	expect_refusal(*state, file.memory, "only in memory");
}

static void a_mapping_that_would_not_reach_its_file_is_refused(void **state)
{
	file_map_on_disk(&file);
	expect_mapping_refused(*state, open(file.path, O_RDWR), READ_WRITE, MAP_PRIVATE,
			       "not a shared");
	expect_mapping_refused(*state, open(file.path, O_RDONLY), PROT_READ, MAP_SHARED,
			       "writable");
	assert_ok(unlink(file.path));
	expect_refusal(*state, file.memory, "its name");
}

static void one_volatile_page_spoils_a_region(void **state)
{
	struct fixture *fixture = *state;

	file_map_on_disk(&file);
	uint8_t *last = file.memory + FILE_BYTES - getpagesize();

	assert_ptr_equal(
		mmap(last, PAGE, READ_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), last);
	expect_refusal(fixture, file.memory, "not a shared");
	assert_ok(sluice_mr_register(fixture->pd, file.memory + 1, last - file.memory - 1,
				     SLUICE_ACCESS_FLUSH_PERSISTENCE, &file.mr));
}

static unsigned long dirty_kib(const void *mapping)
{
	FILE *maps = fopen("/proc/self/smaps", "r");
	unsigned long total = 0;
	bool inside = false;
	char line[512];

	assert_non_null(maps);
	while (fgets(line, sizeof(line), maps) != NULL) {
		char *rest;
		uintptr_t start = strtoull(line, &rest, 16);

		if (*rest == '-')
			inside = start == (uintptr_t)mapping;
		else if (inside && (rest = strstr(line, "_Dirty:")) != NULL)
			total += strtoul(rest + strlen("_Dirty:"), NULL, 10);
	}
	(void)fclose(maps);
	return total;
}

static void the_kernel_has_no_dirty_page_after_a_flush(void **state)
{
	struct fixture *fixture = *state;
	struct sluice_flusher *flusher;

	file_open(&file, fixture->pd);
	disk.is_real = true;
	assert_ok(msync(file.memory, FILE_BYTES, MS_SYNC));
	fixture_pair(fixture, NULL, &(struct sluice_qp_attr){ .access = file.region.access }, NULL);
	assert_ok(sluice_flusher_create(fixture->a.qp, &file.region, SLUICE_PLACEMENT_PERSISTENCE,
					&flusher));
	struct sluice_sge sge = end_sge(&fixture->a, 0, 5 * PAGE);
	struct sluice_send write = { .opcode = SLUICE_OP_WRITE,
				     .flags = SLUICE_SEND_SIGNALED,
				     .sges = &sge,
				     .sge_count = 1,
				     .remote_address = file.region.address + PAGE - 1,
				     .rkey = file.region.rkey };

	/*
	 * The kernel may write the pages back of its own accord, and then this would prove nothing.
	 */
	for (int attempt = 0; dirty_kib(file.memory) == 0; attempt++) {
		assert_in_range(attempt, 0, 10);
		post_one(fixture->a.qp, write);
		expect_completion(fixture, fixture->a.cq, 0, SLUICE_SUCCESS);
	}
	assert_ok(sluice_flush(flusher, PAGE - 1, sge.length, 1, SLUICE_SEND_SIGNALED));
	expect_completion(fixture, fixture->a.cq, 1, SLUICE_SUCCESS);
	assert_int_equal(dirty_kib(file.memory), 0);
	assert_ok(sluice_flusher_destroy(flusher));
}

int test_storage(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(memory_with_no_disk_is_refused, clean_up),
		cmocka_unit_test_teardown(a_mapping_that_would_not_reach_its_file_is_refused,
					  clean_up),
		cmocka_unit_test_teardown(one_volatile_page_spoils_a_region, clean_up),
		cmocka_unit_test_teardown(the_kernel_has_no_dirty_page_after_a_flush, clean_up),
	};

	return FIXTURE_RUN("storage", tests);
}
