/* SPDX-License-Identifier: BSD-3-Clause */
/* Fast regions and windows. They are b's, and a is the peer that uses them. */
#include <rte_malloc.h>

#include "topics.h"

#define PAGE ((size_t)4096)
#define PAGES 20
#define START (UINT64_C(0xabcd00000000) + 100)
#define REMOTE_RIGHTS (SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ)

/* Its pages lie in memory in the reverse order. */
struct fast {
	struct sluice_mr *mr;
	uint8_t *memory;
	void *pages[PAGES];
	struct sluice_page_list list;
};

static void make_pair(struct fixture *f)
{
	fixture_needs(f, SLUICE_CAP_FAST_REGISTRATION);
	fixture_pair(f, NULL,
		     &(struct sluice_qp_attr){ .flags = SLUICE_QP_KEY_OPERATIONS, .send_depth = 4 },
		     NULL);
}

static void fast_create(struct fixture *f, struct fast *fast)
{
	make_pair(f);
	fast->memory = rte_zmalloc(NULL, PAGES * PAGE, PAGE);
	for (size_t i = 0; i < PAGES; i++)
		fast->pages[i] = fast->memory + (PAGES - 1 - i) * PAGE;
	fast->list =
		(struct sluice_page_list){ fast->pages, PAGES, PAGE, START, PAGES * PAGE - 200 };
	assert_ok(sluice_mr_create_fast(f->pd, PAGES, &fast->mr));
}

static void fast_destroy(struct fast *fast)
{
	assert_ok(sluice_mr_deregister(fast->mr));
	rte_free(fast->memory);
}

static struct sluice_completion run(struct fixture *f, const struct end *end,
				    struct sluice_send request, enum sluice_status status)
{
	request.id = 7;
	request.flags |= SLUICE_SEND_SIGNALED;
	post_one(end->qp, request);
	struct sluice_completion done = expect_completion(f, end->cq, 7, status);

	assert_int_equal(done.opcode, request.opcode);
	return done;
}

static struct sluice_send registration(struct fast *fast, uint32_t access)
{
	assert_ok(sluice_mr_set_pages(fast->mr, &fast->list));
	return (struct sluice_send){ .opcode = SLUICE_OP_FAST_REGISTER,
				     .fast_register = { fast->mr, access } };
}

static struct sluice_send invalidation(enum sluice_opcode opcode, uint32_t key)
{
	return (struct sluice_send){ .opcode = opcode, .invalidate_key = key };
}

/* After a failure there is a new pair. */
static void write_to(struct fixture *f, uint64_t address, uint32_t rkey, uint32_t length,
		     enum sluice_status status)
{
	struct sluice_sge sge = end_sge(&f->a, 0, length);

	run(f, &f->a,
	    (struct sluice_send){ .opcode = SLUICE_OP_WRITE,
				  .sges = &sge,
				  .sge_count = 1,
				  .remote_address = address,
				  .rkey = rkey },
	    status);
	if (status != SLUICE_SUCCESS)
		make_pair(f);
}

static void a_fast_region_is_its_pages_in_order_and_a_stale_key_fails(void **state)
{
	struct fixture *f = *state;
	struct fast fast;
	uint32_t key = 0;

	fast_create(f, &fast);
	for (uint32_t round = 0; round < 300; round++) {
		if (round > 0)
			post_one(f->b.qp, invalidation(SLUICE_OP_LOCAL_INVALIDATE, key));
		run(f, &f->b, registration(&fast, REMOTE_RIGHTS), SLUICE_SUCCESS);
		key = sluice_mr_rkey(fast.mr);
		fill_pattern(f->a.memory, 8, round);
		write_to(f, START, key, 8, SLUICE_SUCCESS);
		assert_memory_equal((uint8_t *)fast.pages[0] + 100, f->a.memory, 8);
	}
	fill_pattern(f->a.memory, fast.list.length, 1);
	write_to(f, START, key, fast.list.length, SLUICE_SUCCESS);
	for (size_t i = 1; i < PAGES - 1; i++)
		assert_memory_equal(fast.pages[i], f->a.memory + i * PAGE - 100, PAGE);
	assert_true(is_zero(fast.pages[0], 100));
	write_to(f, START + fast.list.length - 7, key, 8, SLUICE_REMOTE_ACCESS_ERROR);
	write_to(f, START, key ^ 1, 8, SLUICE_REMOTE_ACCESS_ERROR);
	run(f, &f->b, registration(&fast, REMOTE_RIGHTS), SLUICE_KEY_OPERATION_ERROR);
	make_pair(f);
	run(f, &f->b, invalidation(SLUICE_OP_LOCAL_INVALIDATE, key), SLUICE_SUCCESS);
	write_to(f, START, key, 8, SLUICE_REMOTE_ACCESS_ERROR);
	run(f, &f->b, registration(&fast, SLUICE_ACCESS_REMOTE_READ), SLUICE_SUCCESS);
	write_to(f, START, sluice_mr_rkey(fast.mr), 8, SLUICE_REMOTE_ACCESS_ERROR);
	fast_destroy(&fast);
}

static void a_stale_key_does_not_end_the_next_registration(void **state)
{
	struct fixture *f = *state;
	struct fast fast;

	fast_create(f, &fast);
	run(f, &f->b, registration(&fast, REMOTE_RIGHTS), SLUICE_SUCCESS);
	uint32_t stale = sluice_mr_rkey(fast.mr);

	run(f, &f->b, invalidation(SLUICE_OP_LOCAL_INVALIDATE, stale), SLUICE_SUCCESS);
	run(f, &f->b, registration(&fast, REMOTE_RIGHTS), SLUICE_SUCCESS);
	post_receive(&f->b, 1, 0, 8);
	run(f, &f->a, invalidation(SLUICE_OP_SEND_INVALIDATE, stale), SLUICE_REMOTE_ACCESS_ERROR);
	make_pair(f);
	run(f, &f->b, invalidation(SLUICE_OP_LOCAL_INVALIDATE, stale), SLUICE_KEY_OPERATION_ERROR);
	make_pair(f);
	write_to(f, START, sluice_mr_rkey(fast.mr), 8, SLUICE_SUCCESS);
	fast_destroy(&fast);
}

static void a_send_invalidates_a_fast_region_and_no_ordinary_one(void **state)
{
	struct fixture *f = *state;
	struct fast fast;

	fast_create(f, &fast);
	run(f, &f->b, registration(&fast, REMOTE_RIGHTS), SLUICE_SUCCESS);
	uint32_t key = sluice_mr_rkey(fast.mr);

	post_receive(&f->b, 1, 0, 8);
	run(f, &f->a, invalidation(SLUICE_OP_SEND_INVALIDATE, key), SLUICE_SUCCESS);
	struct sluice_completion got = expect_completion(f, f->b.cq, 1, SLUICE_SUCCESS);

	assert_int_equal(got.flags, SLUICE_COMPLETION_INVALIDATED);
	assert_int_equal(got.invalidated_key, key);
	write_to(f, START, key, 8, SLUICE_REMOTE_ACCESS_ERROR);
	post_receive(&f->b, 1, 0, 8);
	post_one(f->a.qp, invalidation(SLUICE_OP_SEND_INVALIDATE, sluice_mr_rkey(f->b.mr)));
	assert_int_not_equal(await_completion(f, f->a.cq).status, SLUICE_SUCCESS);
	make_pair(f);
	run(f, &f->b, invalidation(SLUICE_OP_LOCAL_INVALIDATE, sluice_mr_lkey(f->b.mr)),
	    SLUICE_KEY_OPERATION_ERROR);
	fast_destroy(&fast);
}

static void a_read_with_invalidate_completes_once(void **state)
{
	struct fixture *f = *state;
	struct sluice_sge sge = { (void *)(uintptr_t)START, 3 * PAGE, 0 };
	struct fast fast;

	fast_create(f, &fast);
	struct sluice_send read = { .opcode = SLUICE_OP_READ_INVALIDATE,
				    .sges = &sge,
				    .sge_count = 1,
				    .remote_address = (uintptr_t)f->b.memory,
				    .rkey = sluice_mr_rkey(f->b.mr) };

	/* Enough to meet the end of the ring at every offset. */
	for (uint32_t round = 0; round < 40; round++) {
		fill_pattern(f->b.memory, sge.length, round);
		post_one(f->a.qp, (struct sluice_send){ .opcode = SLUICE_OP_NOP });
		post_one(f->a.qp, registration(&fast, REMOTE_RIGHTS));
		sge.lkey = sluice_mr_lkey(fast.mr);
		assert_int_equal(run(f, &f->a, read, SLUICE_SUCCESS).length, sge.length);
		assert_memory_equal(fast.pages[2], f->b.memory + 2 * PAGE - 100, PAGE);
	}
	run(f, &f->a, read, SLUICE_LOCAL_PROTECTION_ERROR);
	run(f, &f->a, read, SLUICE_FLUSHED);
	expect_no_completion(f, f->a.cq);
	fast_destroy(&fast);
}

static void a_bad_page_list_is_refused(void **state)
{
	struct fixture *f = *state;
	struct sluice_send request = { .opcode = SLUICE_OP_FAST_REGISTER };
	struct sluice_mr *mr;
	struct fast fast;

	assert_int_equal(sluice_post_send(f->a.qp, &request, 1), -EOPNOTSUPP);
	fast_create(f, &fast);
	request.fast_register.mr = fast.mr;
	assert_int_equal(sluice_post_send(f->a.qp, &request, 1), -EINVAL);
	request = registration(&fast, SLUICE_ACCESS_WINDOW_BIND);
	assert_int_equal(sluice_post_send(f->a.qp, &request, 1), -EOPNOTSUPP);
	assert_refused(sluice_mr_create_fast(f->pd, 0, &mr), EINVAL, "max_pages");
	assert_refused(sluice_mr_set_pages(f->a.mr, &fast.list), EINVAL, "fixed");
	fast.pages[3] = f->a.memory;
	assert_refused(sluice_mr_set_pages(fast.mr, &fast.list), EFAULT, "page 3");
	fast.pages[3] = fast.memory + 8;
	assert_refused(sluice_mr_set_pages(fast.mr, &fast.list), EINVAL, "align");
	fast.list.length += 101;
	assert_refused(sluice_mr_set_pages(fast.mr, &fast.list), EINVAL, "length");
	fast.list.page_count++;
	assert_refused(sluice_mr_set_pages(fast.mr, &fast.list), EINVAL, "page_count");
	fast_destroy(&fast);
}

/* Its region gives the peer nothing by itself. */
static struct window {
	struct sluice_mw *mw;
	struct sluice_mr *mr;
	uint8_t memory[1000];
} window;

static void window_create(struct fixture *f, enum sluice_window_type type, uint32_t access)
{
	fixture_needs(f, SLUICE_CAP_WINDOWS);
	make_pair(f);
	memset(window.memory, 0, sizeof(window.memory));
	assert_ok(sluice_mr_register(f->pd, window.memory, sizeof(window.memory), access,
				     &window.mr));
	assert_ok(sluice_mw_create(f->pd, type, &window.mw));
}

static void window_destroy(void)
{
	assert_ok(sluice_mw_destroy(window.mw));
	assert_ok(sluice_mr_deregister(window.mr));
}

static uint64_t at(size_t offset)
{
	return (uintptr_t)window.memory + offset;
}

static struct sluice_send binding(size_t offset, uint32_t length)
{
	return (struct sluice_send){ .opcode = SLUICE_OP_BIND,
				     .remote_address = at(offset),
				     .rkey = sluice_rkey_next(sluice_mw_rkey(window.mw)),
				     .bind = { window.mw, window.mr, length,
					       SLUICE_ACCESS_REMOTE_WRITE } };
}

static void a_type_1_window_serves_any_qp_until_it_is_bound_again(void **state)
{
	struct fixture *f = *state;

	window_create(f, SLUICE_WINDOW_TYPE_1,
		      SLUICE_ACCESS_WINDOW_BIND | SLUICE_ACCESS_LOCAL_WRITE);
	run(f, &f->a, binding(100, 50), SLUICE_SUCCESS);
	uint32_t key = sluice_mw_rkey(window.mw);

	fill_pattern(f->a.memory, 50, 1);
	write_to(f, at(100), key, 50, SLUICE_SUCCESS);
	assert_memory_equal(window.memory + 100, f->a.memory, 50);
	write_to(f, at(101), key, 50, SLUICE_REMOTE_ACCESS_ERROR);
	run(f, &f->b, binding(0, 1000), SLUICE_SUCCESS);
	write_to(f, at(100), key, 50, SLUICE_REMOTE_ACCESS_ERROR);
	write_to(f, at(950), sluice_mw_rkey(window.mw), 50, SLUICE_SUCCESS);
	run(f, &f->b, binding(0, 0), SLUICE_SUCCESS);
	write_to(f, at(950), sluice_mw_rkey(window.mw), 50, SLUICE_REMOTE_ACCESS_ERROR);
	run(f, &f->b, binding(0, 1000), SLUICE_SUCCESS);
	assert_ok(sluice_mr_deregister(window.mr));
	window.mr = NULL;
	struct sluice_sge sge = end_sge(&f->a, 0, 50);

	fill_pattern(f->a.memory, sge.length, 2);
	post_one(f->a.qp, (struct sluice_send){ .opcode = SLUICE_OP_WRITE,
						.sges = &sge,
						.sge_count = 1,
						.remote_address = at(0),
						.rkey = sluice_mw_rkey(window.mw) });
	assert_int_not_equal(await_completion(f, f->a.cq).status, SLUICE_SUCCESS);
	assert_true(is_zero(window.memory, sge.length));
	window_destroy();
}

static void a_type_2_window_belongs_to_its_qp_until_it_is_invalidated(void **state)
{
	struct fixture *f = *state;

	window_create(f, SLUICE_WINDOW_TYPE_2,
		      SLUICE_ACCESS_WINDOW_BIND | SLUICE_ACCESS_LOCAL_WRITE);
	run(f, &f->b, binding(0, 100), SLUICE_SUCCESS);
	write_to(f, at(0), sluice_mw_rkey(window.mw), 100, SLUICE_SUCCESS);
	post_receive(&f->b, 1, 0, 8);
	run(f, &f->a, invalidation(SLUICE_OP_SEND_INVALIDATE, sluice_mw_rkey(window.mw)),
	    SLUICE_SUCCESS);
	expect_completion(f, f->b.cq, 1, SLUICE_SUCCESS);
	run(f, &f->b, binding(0, 100), SLUICE_SUCCESS);
	run(f, &f->b, invalidation(SLUICE_OP_LOCAL_INVALIDATE, sluice_mw_rkey(window.mw)),
	    SLUICE_SUCCESS);
	write_to(f, at(0), sluice_mw_rkey(window.mw), 100, SLUICE_REMOTE_ACCESS_ERROR);
	run(f, &f->a, binding(0, 100), SLUICE_SUCCESS);
	write_to(f, at(0), sluice_mw_rkey(window.mw), 100, SLUICE_REMOTE_ACCESS_ERROR);
	run(f, &f->b, binding(0, 100), SLUICE_KEY_OPERATION_ERROR);
	window_destroy();
}

static void a_window_gets_no_more_than_its_region_has(void **state)
{
	struct fixture *f = *state;

	window_create(f, SLUICE_WINDOW_TYPE_2, SLUICE_ACCESS_WINDOW_BIND);
	struct sluice_send request = binding(0, 1000);

	assert_int_equal(sluice_post_send(f->b.qp, &request, 1), -EACCES);
	request.bind.access = SLUICE_ACCESS_REMOTE_READ;
	assert_ok(sluice_check_send(f->b.qp, &request));
	request.remote_address++;
	assert_int_equal(sluice_post_send(f->b.qp, &request, 1), -EACCES);
	request.bind.mr = f->b.mr;
	request.remote_address = (uintptr_t)f->b.memory;
	assert_int_equal(sluice_post_send(f->b.qp, &request, 1), -EACCES);
	request = binding(0, 0);
	assert_int_equal(sluice_post_send(f->b.qp, &request, 1), -EINVAL);
	request = binding(0, 8);
	request.rkey += 256;
	assert_int_equal(sluice_post_send(f->b.qp, &request, 1), -EINVAL);
	window_destroy();
}

int test_keys(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(a_fast_region_is_its_pages_in_order_and_a_stale_key_fails),
		FIXTURE_TEST(a_stale_key_does_not_end_the_next_registration),
		FIXTURE_TEST(a_send_invalidates_a_fast_region_and_no_ordinary_one),
		FIXTURE_TEST(a_read_with_invalidate_completes_once),
		FIXTURE_TEST(a_bad_page_list_is_refused),
		FIXTURE_TEST(a_type_1_window_serves_any_qp_until_it_is_bound_again),
		FIXTURE_TEST(a_type_2_window_belongs_to_its_qp_until_it_is_invalidated),
		FIXTURE_TEST(a_window_gets_no_more_than_its_region_has),
	};

	return FIXTURE_RUN("keys", tests);
}
