/* SPDX-License-Identifier: BSD-3-Clause */
/* One share registers and invalidates a region while another serves a stream of WRITEs to it. */
#include <pthread.h>
#include <unistd.h>

#include <rte_malloc.h>

#include "../device/random.h"
#include "topics.h"

#define PAGE 4096
#define BURST 16
#define TURNS 400

struct race {
	struct fixture fixture;
	uint32_t rkey;
	bool is_over;
};

/* Over UC, where a refused WRITE leaves the QPs running. */
static void *write_without_end(void *argument)
{
	struct race *race = argument;
	struct end *a = &race->fixture.a;
	struct sluice_sge sge = end_sge(a, 0, PAGE);
	struct sluice_send writes[BURST];
	struct sluice_completion done;

	while (!__atomic_load_n(&race->is_over, __ATOMIC_RELAXED)) {
		for (int i = 0; i < BURST; i++)
			writes[i] = (struct sluice_send){
				.opcode = SLUICE_OP_WRITE,
				.flags = i == BURST - 1 ? SLUICE_SEND_SIGNALED : 0,
				.sges = &sge,
				.sge_count = 1,
				.rkey = __atomic_load_n(&race->rkey, __ATOMIC_RELAXED),
			};
		if (sluice_post_send(a->qp, writes, BURST) != BURST)
			return race;
		while (sluice_cq_poll(a->cq, &done, 1) == 0)
			continue;
	}
	return NULL;
}

static void run(struct end *keys, struct sluice_send request)
{
	struct sluice_completion done;

	request.flags = SLUICE_SEND_SIGNALED;
	post_one(keys->qp, request);
	assert_int_equal(sluice_cq_poll(keys->cq, &done, 1), 1);
	assert_int_equal(done.status, SLUICE_SUCCESS);
}

/* It sleeps, so that on one CPU too it comes back in the middle of the other's round. */
static void await_write(const uint8_t *page)
{
	uint64_t started = now_ms();

	do {
		usleep(20);
		assert_true(now_ms() - started < 60000);
	} while (__atomic_load_n(page, __ATOMIC_RELAXED) == 0);
}

static void no_write_lands_after_its_key_is_invalidated(void **state __rte_unused)
{
	static struct race race;
	struct fixture *f = &race.fixture;
	uint8_t *pages[] = { rte_zmalloc(NULL, PAGE, PAGE), rte_zmalloc(NULL, PAGE, PAGE) };
	unsigned int late_writes = 0;
	struct end keys = { 0 };
	struct sluice_mr *mr;
	pthread_t writer;
	void *failed;

	fixture_open(f, "shares=2");
	fixture_pair(f, &(struct sluice_cq_attr){ .share = 1 },
		     &(struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UC },
		     &(struct sluice_qp_params){ 0 });
	end_create(f, &keys, NULL, &(struct sluice_qp_attr){ .flags = SLUICE_QP_KEY_OPERATIONS });
	struct sluice_endpoint itself;

	assert_ok(sluice_qp_endpoint(keys.qp, &itself));
	assert_ok(sluice_qp_connect(keys.qp, &itself, NULL));
	assert_ok(sluice_mr_create_fast(f->pd, 1, &mr));
	fill_pattern(f->a.memory, PAGE, 1);
	assert_ok(pthread_create(&writer, NULL, write_without_end, &race));
	for (uint32_t turn = 0; turn < TURNS * test_length(); turn++) {
		void *page = pages[turn % 2];

		assert_ok(sluice_mr_set_pages(
			mr, &(struct sluice_page_list){ &page, 1, PAGE, 0, PAGE }));
		run(&keys,
		    (struct sluice_send){ .opcode = SLUICE_OP_FAST_REGISTER,
					  .fast_register = { mr, SLUICE_ACCESS_REMOTE_WRITE } });
		__atomic_store_n(&race.rkey, sluice_mr_rkey(mr), __ATOMIC_RELAXED);
		await_write(page);
		late_writes += !is_zero(pages[(turn + 1) % 2], PAGE);
		run(&keys, (struct sluice_send){ .opcode = SLUICE_OP_LOCAL_INVALIDATE,
						 .invalidate_key = sluice_mr_rkey(mr) });
		memset(page, 0, PAGE);
	}
	__atomic_store_n(&race.is_over, true, __ATOMIC_RELAXED);
	assert_ok(pthread_join(writer, &failed));
	assert_null(failed);
	assert_int_equal(late_writes, 0);
	assert_ok(sluice_mr_deregister(mr));
	end_destroy(&keys);
	fixture_close(f);
	rte_free(pages[0]);
	rte_free(pages[1]);
}

int test_invalidation(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_write_lands_after_its_key_is_invalidated),
	};

	return cmocka_run_group_tests_name("invalidation", tests, NULL, NULL);
}
