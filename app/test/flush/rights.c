/* SPDX-License-Identifier: BSD-3-Clause */
/* A FLUSH needs each of its placements from the device, the region and the QP. */
#include "disk.h"
#include "topics.h"

#define VISIBILITY SLUICE_PLACEMENT_VISIBILITY
#define PERSISTENCE SLUICE_PLACEMENT_PERSISTENCE
#define EVERY_PLACEMENT (VISIBILITY | PERSISTENCE)

static const struct sluice_qp_attr with_all_rights = { .access = ALL_RIGHTS };
static struct file file;

static uint32_t rights_for(unsigned int placements)
{
	return ALL_REMOTE_ACCESS | (placements & VISIBILITY ? SLUICE_ACCESS_FLUSH_VISIBILITY : 0) |
	       (placements & PERSISTENCE ? SLUICE_ACCESS_FLUSH_PERSISTENCE : 0);
}

static int clean_up(void **state)
{
	disk_reset();
	file_close(&file);
	return fixture_teardown(state);
}

static void expect_outcome(struct fixture *fixture, struct sluice_send request,
			   enum sluice_status status)
{
	post_one(fixture->a.qp, request);
	assert_int_equal(expect_completion(fixture, fixture->a.cq, request.id, status).opcode,
			 request.opcode);
}

static void try_placements(struct fixture *fixture, unsigned int of_region, unsigned int of_qp)
{
	for (unsigned int i = 0; i < 2 * EVERY_PLACEMENT; i++) {
		unsigned int wanted = 1 + i / 2;
		struct sluice_send request = flush_request(file.memory, file.mr, wanted, 4096, i);
		enum sluice_status status = wanted & ~of_qp       ? SLUICE_REMOTE_INVALID_REQUEST
					    : wanted & ~of_region ? SLUICE_REMOTE_ACCESS_ERROR
								  : SLUICE_SUCCESS;

		request.flush.selectivity = i % 2 ? SLUICE_SELECT_REGION : SLUICE_SELECT_RANGE;
		disk_reset();
		fixture_pair(fixture, NULL, &(struct sluice_qp_attr){ .access = rights_for(of_qp) },
			     NULL);
		expect_outcome(fixture, request, status);
		assert_int_equal(disk.started, status == SLUICE_SUCCESS && (wanted & PERSISTENCE));
		assert_int_equal(sluice_qp_query(fixture->b.qp, NULL, NULL),
				 status == SLUICE_SUCCESS ? SLUICE_QP_RTS : SLUICE_QP_ERROR);
	}
}

static void every_mix_of_region_and_qp_rights(void **state)
{
	struct fixture *fixture = *state;

	file_map_on_disk(&file);
	for (unsigned int of_region = 0; of_region <= EVERY_PLACEMENT; of_region++) {
		assert_ok(sluice_mr_deregister(file.mr));
		assert_ok(sluice_mr_register(fixture->pd, file.memory, FILE_BYTES,
					     rights_for(of_region), &file.mr));
		if (of_region & PERSISTENCE)
			assert_ok(sluice_mr_start_sync_thread(file.mr));
		for (unsigned int of_qp = 0; of_qp <= EVERY_PLACEMENT; of_qp++)
			try_placements(fixture, of_region, of_qp);
	}
}

static void a_device_without_flush_gives_no_right_and_posts_none(void **state)
{
	struct fixture card;
	struct sluice_qp *qp;

	(void)state;
	file_map_on_disk(&file);
	fixture_open(&card, "profile=connectx");
	fixture_pair(&card, NULL, NULL, NULL);
	assert_false(card.attr.capabilities &
		     (SLUICE_CAP_FLUSH_VISIBILITY | SLUICE_CAP_FLUSH_PERSISTENCE |
		      SLUICE_CAP_ATOMIC_WRITE));
	for (unsigned int placements = 1; placements <= EVERY_PLACEMENT; placements++) {
		struct sluice_qp_attr attr = { .send_cq = card.a.cq,
					       .access = rights_for(placements) };
		struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_ACCESS,
						   .access = attr.access };
		struct sluice_send request =
			flush_request(card.b.memory, card.b.mr, placements, 8, 0);

		assert_int_equal(
			sluice_mr_register(card.pd, file.memory, FILE_BYTES, attr.access, &file.mr),
			-EOPNOTSUPP);
		assert_int_equal(sluice_qp_create(card.pd, &attr, &qp), -EOPNOTSUPP);
		assert_int_equal(sluice_qp_modify(card.b.qp, SLUICE_QP_RTS, &params), -EOPNOTSUPP);
		assert_int_equal(sluice_post_send(card.a.qp, &request, 1), -EOPNOTSUPP);
	}
	fixture_close(&card);
}

static void a_qp_can_lose_its_rights(void **state)
{
	struct fixture *fixture = *state;
	struct sluice_qp_params fewer = { .mask = SLUICE_QP_PARAM_ACCESS,
					  .access = rights_for(VISIBILITY) };

	file_open(&file, fixture->pd);
	fixture_pair(fixture, NULL, &with_all_rights, NULL);
	expect_outcome(fixture, flush_request(file.memory, file.mr, PERSISTENCE, 8, 1),
		       SLUICE_SUCCESS);
	assert_ok(sluice_qp_modify(fixture->b.qp, SLUICE_QP_RTS, &fewer));
	expect_outcome(fixture, flush_request(file.memory, file.mr, VISIBILITY, 8, 2),
		       SLUICE_SUCCESS);
	expect_outcome(fixture, flush_request(file.memory, file.mr, PERSISTENCE, 8, 3),
		       SLUICE_REMOTE_INVALID_REQUEST);
}

static void a_range_is_checked_and_a_whole_region_only_for_its_key(void **state)
{
	static const struct {
		int64_t offset;
		uint32_t length;
		uint32_t key_change;
		bool is_inside;
	} cases[] = {
		{ 0, FILE_BYTES, 0, true },  { FILE_BYTES, 0, 0, true },
		{ 1, FILE_BYTES, 0, false }, { -1, 1, 0, false },
		{ 8, UINT32_MAX, 0, false }, { 2 * FILE_BYTES, 0, 0, false },
		{ 0, 8, 1, true },           { 0, 0, 0x40000, true },
	};
	struct fixture *fixture = *state;

	file_open(&file, fixture->pd);
	for (size_t i = 0; i < 4 * COUNT_OF(cases); i++) {
		bool whole = i & 1;
		struct sluice_send request =
			flush_request(file.memory, file.mr, i & 2 ? PERSISTENCE : VISIBILITY,
				      cases[i / 4].length, i);

		request.remote_address += cases[i / 4].offset;
		request.rkey ^= cases[i / 4].key_change;
		request.flush.selectivity = whole ? SLUICE_SELECT_REGION : SLUICE_SELECT_RANGE;
		fixture_pair(fixture, NULL, &with_all_rights, NULL);
		expect_outcome(fixture, request,
			       cases[i / 4].key_change == 0 && (whole || cases[i / 4].is_inside)
				       ? SLUICE_SUCCESS
				       : SLUICE_REMOTE_ACCESS_ERROR);
	}
}

static void an_atomic_write_needs_the_write_right_and_no_other(void **state)
{
	const uint32_t others = ALL_REMOTE_ACCESS & ~SLUICE_ACCESS_REMOTE_WRITE;
	struct fixture *fixture = *state;
	uint64_t value = UINT64_C(0x0102030405060708);
	struct sluice_sge sge = { &value, sizeof(value), 0 };

	file_map(&file, "/dev/shm");
	for (unsigned int i = 0; i < 4; i++) {
		bool qp_may = i & 1;
		bool region_may = i & 2;

		assert_ok(sluice_mr_deregister(file.mr));
		assert_ok(sluice_mr_register(fixture->pd, file.memory, FILE_BYTES,
					     region_may ? SLUICE_ACCESS_REMOTE_WRITE : others,
					     &file.mr));
		fixture_pair(fixture, NULL,
			     &(struct sluice_qp_attr){ .access = qp_may ? SLUICE_ACCESS_REMOTE_WRITE
									: others },
			     NULL);
		assert_true(is_zero(file.memory, FILE_BYTES));
		expect_outcome(fixture,
			       (struct sluice_send){ .opcode = SLUICE_OP_ATOMIC_WRITE,
						     .flags = SLUICE_SEND_SIGNALED,
						     .sges = &sge,
						     .sge_count = 1,
						     .remote_address = (uintptr_t)file.memory,
						     .rkey = sluice_mr_rkey(file.mr) },
			       !qp_may       ? SLUICE_REMOTE_INVALID_REQUEST
			       : !region_may ? SLUICE_REMOTE_ACCESS_ERROR
					     : SLUICE_SUCCESS);
	}
	assert_memory_equal(file.memory, &value, sizeof(value));
}

int test_rights(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(every_mix_of_region_and_qp_rights, clean_up),
		cmocka_unit_test_teardown(a_device_without_flush_gives_no_right_and_posts_none,
					  clean_up),
		cmocka_unit_test_teardown(a_qp_can_lose_its_rights, clean_up),
		cmocka_unit_test_teardown(a_range_is_checked_and_a_whole_region_only_for_its_key,
					  clean_up),
		cmocka_unit_test_teardown(an_atomic_write_needs_the_write_right_and_no_other,
					  clean_up),
	};

	return FIXTURE_RUN("rights", tests);
}
