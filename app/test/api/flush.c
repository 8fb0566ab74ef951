/* SPDX-License-Identifier: BSD-3-Clause */
/* FLUSH and ATOMIC WRITE, without lib/flush. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "topics.h"

#define VISIBILITY SLUICE_ACCESS_FLUSH_VISIBILITY
#define PERSISTENCE SLUICE_ACCESS_FLUSH_PERSISTENCE
#define FILE_BYTES 8192

static struct sluice_send flush_of(const void *address, const struct sluice_mr *mr,
				   struct sluice_send_flush flush)
{
	return (struct sluice_send){ .id = 1,
				     .opcode = SLUICE_OP_FLUSH,
				     .flags = SLUICE_SEND_SIGNALED,
				     .remote_address = (uintptr_t)address,
				     .rkey = sluice_mr_rkey(mr),
				     .flush = flush };
}

/* In the folder that the test runs in, since /tmp may be in memory. */
static void *map_a_file(char *name)
{
	int file = mkstemp(name);

	assert_true(file >= 0);
	assert_ok(ftruncate(file, FILE_BYTES));
	void *memory = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	assert_ptr_not_equal(memory, MAP_FAILED);
	close(file);
	return memory;
}

static uint32_t rights_for(unsigned int placement)
{
	return (placement & SLUICE_PLACEMENT_VISIBILITY ? VISIBILITY : 0) |
	       (placement & SLUICE_PLACEMENT_PERSISTENCE ? PERSISTENCE : 0);
}

static void each_placement_needs_its_right_on_the_qp_and_the_region(void **state)
{
	struct fixture *f = *state;
	struct sluice_mr *mr;

	fixture_needs(f, SLUICE_CAP_FLUSH_PERSISTENCE);
	char name[] = "sluice-test-XXXXXX";
	void *memory = map_a_file(name);

	if (sluice_mr_register(f->pd, memory, FILE_BYTES, PERSISTENCE, &mr) == -EINVAL) {
		unlink(name);
		print_message("skipped: this folder is not on a disk\n");
		skip();
	}
	assert_ok(sluice_mr_deregister(mr));
	for (unsigned int i = 16; i < 64; i++) {
		uint8_t wanted = i / 16;
		unsigned int of_qp = i / 4 % 4;
		unsigned int of_mr = i % 4;
		uint64_t syncs = fixture_counter(f, "syncs");
		enum sluice_status status = wanted & ~of_qp   ? SLUICE_REMOTE_INVALID_REQUEST
					    : wanted & ~of_mr ? SLUICE_REMOTE_ACCESS_ERROR
							      : SLUICE_SUCCESS;

		fixture_pair(f, NULL,
			     &(struct sluice_qp_attr){ .access = SLUICE_ACCESS_REMOTE_WRITE |
								 rights_for(of_qp) },
			     NULL);
		assert_ok(sluice_mr_register(f->pd, memory, FILE_BYTES, rights_for(of_mr), &mr));
		if (of_mr & SLUICE_PLACEMENT_PERSISTENCE)
			assert_ok(sluice_mr_start_sync_thread(mr));
		post_one(f->a.qp, flush_of(memory, mr,
					   (struct sluice_send_flush){ .length = 100,
								       .placement = wanted }));
		assert_int_equal(expect_completion(f, f->a.cq, 1, status).opcode, SLUICE_OP_FLUSH);
		assert_int_equal(fixture_counter(f, "syncs") - syncs,
				 status == SLUICE_SUCCESS &&
					 (wanted & SLUICE_PLACEMENT_PERSISTENCE));
		assert_ok(sluice_mr_deregister(mr));
	}
	munmap(memory, FILE_BYTES);
	unlink(name);
}

static void a_range_is_checked_and_a_whole_region_is_not(void **state)
{
	struct fixture *f = *state;
	struct sluice_send_flush flush = { 101, SLUICE_PLACEMENT_VISIBILITY, SLUICE_SELECT_REGION };
	struct sluice_mr *mr;

	fixture_needs(f, SLUICE_CAP_FLUSH_VISIBILITY);
	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .access = VISIBILITY }, NULL);
	assert_ok(sluice_mr_register(f->pd, f->b.memory, 100, VISIBILITY, &mr));
	struct sluice_send request = flush_of(f->b.memory, mr, flush);

	post_one(f->a.qp, request);
	expect_completion(f, f->a.cq, 1, SLUICE_SUCCESS);
	request.flush.placement = 0;
	assert_int_equal(sluice_post_send(f->a.qp, &request, 1), -EINVAL);
	request.flush.placement = 4;
	assert_int_equal(sluice_post_send(f->a.qp, &request, 1), -EOPNOTSUPP);
	flush.selectivity = SLUICE_SELECT_RANGE;
	post_one(f->a.qp, flush_of(f->b.memory, mr, flush));
	expect_completion(f, f->a.cq, 1, SLUICE_REMOTE_ACCESS_ERROR);
	assert_ok(sluice_mr_deregister(mr));
}

static void memory_that_cannot_persist_is_refused(void **state)
{
	struct fixture *f = *state;
	struct sluice_mr *mr;

	fixture_needs(f, SLUICE_CAP_FLUSH_PERSISTENCE);
	assert_refused(sluice_mr_register(f->pd, f->b.memory, 100, PERSISTENCE, &mr), EINVAL,
		       "MAP_SHARED");
}

static void an_atomic_write_copies_eight_aligned_bytes(void **state)
{
	struct fixture *f = *state;
	struct sluice_sge sge = end_sge(&f->a, 8, 7);
	struct sluice_send request = fixture_request(f, SLUICE_OP_ATOMIC_WRITE, 1, &sge);
	struct sluice_endpoint endpoint;

	fixture_needs(f, SLUICE_CAP_ATOMIC_WRITE);
	assert_ok(sluice_qp_endpoint(f->b.qp, &endpoint));
	assert_true(endpoint.capabilities & SLUICE_ENDPOINT_ATOMIC_WRITE);
	assert_int_equal(sluice_post_send(f->a.qp, &request, 1), -EINVAL);
	sge = (struct sluice_sge){ .address = f->a.memory, .length = 8 };
	memcpy(f->a.memory, "1234567", 8);
	post_one(f->a.qp, request);
	memset(f->a.memory, 0, 8);
	expect_completion(f, f->a.cq, 1, SLUICE_SUCCESS);
	assert_string_equal((char *)f->b.memory + 8, "1234567");
	request.remote_address += 12;
	post_one(f->a.qp, request);
	expect_completion(f, f->a.cq, 1, SLUICE_REMOTE_INVALID_REQUEST);
	assert_true(is_zero(f->b.memory + 16, 16));
}

static void no_private_opcode_or_right_reaches_a_card(void **state)
{
	struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_ACCESS, .access = VISIBILITY };
	struct sluice_endpoint endpoint;
	struct sluice_mr *mr;
	struct fixture f;

	(void)state;
	fixture_needs_inproc_device();
	fixture_open(&f, "profile=connectx");
	fixture_pair(&f, NULL, NULL, NULL);
	struct sluice_sge sge = end_sge(&f.a, 0, 8);
	struct sluice_send requests[] = {
		fixture_request(&f, SLUICE_OP_ATOMIC_WRITE, 1, &sge),
		flush_of(f.b.memory, f.b.mr,
			 (struct sluice_send_flush){ .placement = SLUICE_PLACEMENT_VISIBILITY }),
	};

	for (size_t i = 0; i < COUNT_OF(requests); i++)
		assert_int_equal(sluice_post_send(f.a.qp, &requests[i], 1), -EOPNOTSUPP);
	assert_refused(sluice_mr_register(f.pd, f.a.memory, 8, PERSISTENCE, &mr), EOPNOTSUPP,
		       "SLUICE_CAP_FLUSH_PERSISTENCE");
	assert_refused(sluice_qp_modify(f.a.qp, SLUICE_QP_RTS, &params), EOPNOTSUPP,
		       "SLUICE_CAP_FLUSH_VISIBILITY");
	assert_ok(sluice_qp_endpoint(f.a.qp, &endpoint));
	assert_int_equal(endpoint.capabilities, 0);
	fixture_close(&f);
}

int test_flush(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(each_placement_needs_its_right_on_the_qp_and_the_region),
		FIXTURE_TEST(a_range_is_checked_and_a_whole_region_is_not),
		FIXTURE_TEST(memory_that_cannot_persist_is_refused),
		FIXTURE_TEST(an_atomic_write_copies_eight_aligned_bytes),
		FIXTURE_TEST(no_private_opcode_or_right_reaches_a_card),
	};

	return FIXTURE_RUN("flush", tests);
}
