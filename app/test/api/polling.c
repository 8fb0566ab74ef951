/* SPDX-License-Identifier: BSD-3-Clause */
/* Both styles of polling, timestamps, scrubbing, and queues that threads share. */
#include <pthread.h>
#include <sched.h>

#include "topics.h"

#define ALL_FIELDS(f) \
	(SLUICE_CQ_FIELD_LENGTH | SLUICE_CQ_FIELD_IMM | SLUICE_CQ_FIELD_QP | \
	 ((f)->attr.capabilities & SLUICE_CAP_TIMESTAMP ? SLUICE_CQ_FIELD_TIMESTAMP : 0))

static const uint32_t cq_kinds[] = { 0, SLUICE_CQ_SINGLE_THREADED };

static void await_start(struct fixture *f, struct sluice_cq *cq)
{
	uint64_t started = now_ms();
	int result;

	while ((result = sluice_cq_start(cq)) == 0)
		fixture_wait(f, started);
	assert_int_equal(result, 1);
}

/* When it returns, the receive's completion is in the CQ of `to`, unpolled. */
static void deliver(struct fixture *f, struct end *from, struct sluice_qp *to, uint64_t id)
{
	struct sluice_sge sge = end_sge(&f->b, 0, 64);
	struct sluice_recv receive = { .id = id, .sges = &sge, .sge_count = 1 };
	struct sluice_sge data = end_sge(from, 0, 10 + id % 32);

	assert_int_equal(sluice_post_recv(to, &receive, 1), 1);
	post_one(from->qp, (struct sluice_send){ .id = id,
						 .opcode = SLUICE_OP_SEND_IMM,
						 .sge_count = 1,
						 .flags = SLUICE_SEND_SIGNALED,
						 .imm = id,
						 .sges = &data });
	expect_completion(f, from->cq, id, SLUICE_SUCCESS);
}

static void a_burst_poll_takes_no_more_than_it_has_room_for(void **state)
{
	struct fixture *f = *state;
	struct sluice_completion taken[4] = { [2].id = 77 };

	for (uint64_t id = 0; id < 3; id++)
		deliver(f, &f->a, f->b.qp, id);
	assert_int_equal(sluice_cq_poll(f->b.cq, taken, 0), 0);
	assert_int_equal(sluice_cq_poll(f->b.cq, taken, 2), 2);
	assert_int_equal(taken[1].id, 1);
	assert_int_equal(taken[2].id, 77);
	assert_int_equal(sluice_cq_poll(f->b.cq, taken, 4), 1);
	assert_int_equal(taken[0].id, 2);
}

/* Five plain SENDs, of which one may differ by going to another QP, or by its immediate. */
static void poll_a_run(struct fixture *f, struct end *other_sender, struct sluice_qp *other,
		       uint64_t odd, uint32_t length)
{
	struct sluice_completion taken[6];

	memset(f->b.memory, 0, 5 * 64);
	for (uint64_t id = 0; id < 5; id++) {
		bool strays = id == odd && other != NULL;
		struct end *from = strays ? other_sender : &f->a;
		struct sluice_sge room = end_sge(&f->b, id * 64, 64),
				  data = end_sge(from, id, length);
		struct sluice_recv receive = { .id = id, .sges = &room, .sge_count = 1 };
		bool has_imm = id == odd && !strays;

		assert_int_equal(sluice_post_recv(strays ? other : f->b.qp, &receive, 1), 1);
		post_one(from->qp, fixture_request(f, has_imm ? SLUICE_OP_SEND_IMM : SLUICE_OP_SEND,
						   id, &data));
		expect_completion(f, from->cq, id, SLUICE_SUCCESS);
	}
	assert_int_equal(sluice_cq_poll(f->b.cq, taken, 2), 2);
	assert_int_equal(sluice_cq_poll(f->b.cq, taken + 2, 4), 3);
	for (uint64_t id = 0; id < 5; id++) {
		assert_int_equal(taken[id].id, id);
		assert_ptr_equal(taken[id].qp, id == odd && other != NULL ? other : f->b.qp);
		assert_int_equal(taken[id].flags,
				 id == odd && other == NULL ? SLUICE_COMPLETION_IMM : 0);
		assert_int_equal(taken[id].length, length);
		assert_memory_equal(f->b.memory + id * 64, f->a.memory + id, length);
	}
}

static void a_run_of_like_completions_may_break_anywhere(void **state)
{
	struct fixture *f = *state;
	uint32_t most_inline = f->attr.max_inline_receive_bytes != 0 ? 32 : 0;

	for (uint32_t inline_bytes = 0; inline_bytes <= most_inline; inline_bytes += 32) {
		struct sluice_qp_attr attr = { .inline_receive_bytes = inline_bytes };
		struct end sender = { 0 };
		struct sluice_qp *other;

		fixture_pair(f, &(struct sluice_cq_attr){ .depth = 7 }, &attr, NULL);
		end_create(f, &sender, NULL, NULL);
		attr.send_cq = f->b.cq;
		assert_ok(sluice_qp_create(f->pd, &attr, &other));
		qps_connect(sender.qp, other, NULL);
		fill_pattern(f->a.memory, 64, 1);
		fill_pattern(sender.memory, 64, 1);
		for (unsigned int round = 0; round < 24; round++)
			poll_a_run(f, &sender, round % 12 < 6 ? other : NULL, round % 6,
				   round < 12 ? 8 : 20);
		assert_ok(sluice_qp_destroy(other));
		end_destroy(&sender);
	}
}

static void extended_polling_reads_each_field_round_the_ring(void **state)
{
	struct fixture *f = *state;

	for (size_t kind = 0; kind < COUNT_OF(cq_kinds); kind++) {
		fixture_pair(f,
			     &(struct sluice_cq_attr){
				     .depth = 3, .flags = cq_kinds[kind], .fields = ALL_FIELDS(f) },
			     NULL, NULL);
		struct sluice_cq *cq = f->b.cq;

		assert_int_equal(sluice_cq_start(cq), 0);
		for (uint64_t first = 0; first < 15; first += 3) {
			for (uint64_t id = first; id < first + 3; id++)
				deliver(f, &f->a, f->b.qp, id);
			await_start(f, cq);
			for (uint64_t id = first; id < first + 3; id++) {
				assert_int_equal(sluice_cq_read_id(cq), id);
				assert_int_equal(sluice_cq_read_status(cq), SLUICE_SUCCESS);
				assert_int_equal(sluice_cq_read_opcode(cq), SLUICE_OP_RECV);
				assert_int_equal(sluice_cq_read_length(cq), 10 + id);
				assert_int_equal(sluice_cq_read_imm(cq), id);
				assert_int_equal(sluice_cq_read_flags(cq), SLUICE_COMPLETION_IMM);
				assert_ptr_equal(sluice_cq_read_qp(cq), f->b.qp);
				assert_int_equal(sluice_cq_next(cq), id < first + 2);
			}
			sluice_cq_end(cq);
		}
	}
}

static void assert_nothing_to_read(const struct sluice_cq *cq)
{
	assert_int_equal(sluice_cq_read_length(cq), 0);
	assert_int_equal(sluice_cq_read_imm(cq), 0);
	assert_int_equal(sluice_cq_read_flags(cq), 0);
	assert_int_equal(sluice_cq_read_timestamp(cq), 0);
}

static void fields_not_asked_for_and_those_of_an_error_read_as_zero(void **state)
{
	struct fixture *f = *state;

	deliver(f, &f->a, f->b.qp, 5);
	await_start(f, f->b.cq);
	assert_nothing_to_read(f->b.cq);
	assert_null(sluice_cq_read_qp(f->b.cq));
	sluice_cq_end(f->b.cq);

	fixture_pair(f, &(struct sluice_cq_attr){ .fields = ALL_FIELDS(f) }, NULL, NULL);
	post_receive(&f->b, 6, 0, 8);
	assert_ok(sluice_qp_modify(f->b.qp, SLUICE_QP_ERROR, NULL));
	await_start(f, f->b.cq);
	assert_int_equal(sluice_cq_read_status(f->b.cq), SLUICE_FLUSHED);
	assert_nothing_to_read(f->b.cq);
	assert_ptr_equal(sluice_cq_read_qp(f->b.cq), f->b.qp);
	sluice_cq_end(f->b.cq);
}

static void a_timestamp_lies_between_two_readings_of_the_clock(void **state)
{
	struct fixture *f = *state;
	uint64_t before;
	uint64_t after;

	fixture_needs(f, SLUICE_CAP_TIMESTAMP);
	fixture_pair(f, &(struct sluice_cq_attr){ .fields = ALL_FIELDS(f) }, NULL, NULL);
	uint64_t started = now_ms();

	assert_ok(sluice_clock_read(f->device, &before));
	fixture_idle(f, 20);
	deliver(f, &f->a, f->b.qp, 1);
	await_start(f, f->b.cq);
	uint64_t stamp = sluice_cq_read_timestamp(f->b.cq);

	sluice_cq_end(f->b.cq);
	assert_ok(sluice_clock_read(f->device, &after));
	assert_in_range(stamp, before, after);
	/* The system's clock brackets the same interval. The margins are for a rate that is a
	 * little off. */
	assert_in_range(sluice_clock_to_ns(f->device, stamp - before) / 1000000, 15,
			(now_ms() - started) * 5 / 4);
}

static void ticks_convert_without_overflow(void **state)
{
	const struct fixture *f = *state;
	uint64_t year_ms = UINT64_C(365) * 24 * 3600 * 1000;

	fixture_needs(f, SLUICE_CAP_TIMESTAMP);
	assert_true(f->attr.valid & SLUICE_DEVICE_ATTR_CLOCK);
	assert_int_equal(sluice_clock_to_ns(f->device, f->attr.core_clock_khz * year_ms),
			 year_ms * 1000000);
}

/* A second QP on b's CQ, fed by `sender`. Then its completions and b's alternate, from id 0. */
static struct sluice_qp *interleave(struct fixture *f, struct end *sender, uint32_t kind)
{
	struct sluice_qp *doomed;

	fixture_pair(f,
		     &(struct sluice_cq_attr){ .depth = 7, .flags = kind, .fields = ALL_FIELDS(f) },
		     NULL, NULL);
	/* So that they lie across the end of the ring. */
	for (uint64_t id = 0; id < 5; id++) {
		deliver(f, &f->a, f->b.qp, id);
		expect_completion(f, f->b.cq, id, SLUICE_SUCCESS);
	}
	end_create(f, sender, NULL, NULL);
	assert_ok(sluice_qp_create(f->pd, &(struct sluice_qp_attr){ .send_cq = f->b.cq }, &doomed));
	qps_connect(sender->qp, doomed, NULL);
	for (uint64_t id = 0; id < 7; id++)
		deliver(f, id % 2 == 0 ? sender : &f->a, id % 2 == 0 ? doomed : f->b.qp, id);
	return doomed;
}

static void destroying_a_qp_drops_only_its_completions(void **state)
{
	struct fixture *f = *state;
	struct end sender = { 0 };

	assert_ok(sluice_qp_destroy(interleave(f, &sender, 0)));
	/* The room has come back too. */
	for (uint64_t id = 7; id <= 13; id += 2)
		deliver(f, &f->a, f->b.qp, id);
	for (uint64_t id = 1; id <= 13; id += 2)
		assert_int_equal(expect_completion(f, f->b.cq, id, SLUICE_SUCCESS).imm, id);
	expect_no_completion(f, f->b.cq);
	end_destroy(&sender);
}

static void a_qp_can_be_destroyed_in_the_middle_of_a_poll(void **state)
{
	struct fixture *f = *state;

	for (size_t kind = 0; kind < COUNT_OF(cq_kinds); kind++) {
		struct end sender = { 0 };
		struct sluice_qp *doomed = interleave(f, &sender, cq_kinds[kind]);

		await_start(f, f->b.cq);
		assert_ptr_equal(sluice_cq_read_qp(f->b.cq), doomed);
		assert_ok(sluice_qp_destroy(doomed));
		assert_null(sluice_cq_read_qp(f->b.cq));
		assert_int_equal(sluice_cq_read_length(f->b.cq), 10);
		for (uint64_t id = 1; id < 7; id += 2) {
			assert_int_equal(sluice_cq_next(f->b.cq), 1);
			assert_int_equal(sluice_cq_read_id(f->b.cq), id);
			assert_int_equal(sluice_cq_read_imm(f->b.cq), id);
		}
		assert_int_equal(sluice_cq_next(f->b.cq), 0);
		sluice_cq_end(f->b.cq);
		end_destroy(&sender);
	}
}

enum { THREADS = 3, ADDS_EACH = 1000, ADDS = THREADS * ADDS_EACH };

struct shared_run {
	struct fixture *f;
	uint32_t next_id;
	uint32_t completed;
	uint8_t seen[ADDS];
};

static void *add_and_poll(void *argument)
{
	struct shared_run *run = argument;
	struct sluice_sge sge = end_sge(&run->f->a, 0, 8);
	struct sluice_send request = fixture_request(run->f, SLUICE_OP_FETCH_ADD, 0, &sge);
	uint32_t first = __atomic_fetch_add(&run->next_id, ADDS_EACH, __ATOMIC_RELAXED);
	uint64_t started = now_ms();

	request.id = first;
	request.swap_or_add = 1;
	while (__atomic_load_n(&run->completed, __ATOMIC_RELAXED) < ADDS &&
	       now_ms() - started < 60000) {
		struct sluice_completion got;
		bool posted = request.id < first + ADDS_EACH &&
			      sluice_post_send(run->f->a.qp, &request, 1) == 1;

		request.id += posted;
		if (sluice_cq_poll(run->f->a.cq, &got, 1) == 1) {
			run->seen[got.id % ADDS] += got.status == SLUICE_SUCCESS;
			__atomic_fetch_add(&run->completed, 1, __ATOMIC_RELAXED);
		} else if (!posted) {
			sched_yield();
		}
	}
	return NULL;
}

static void threads_can_share_a_qp_and_a_cq(void **state)
{
	struct shared_run run = { .f = *state };
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		assert_ok(pthread_create(&threads[i], NULL, add_and_poll, &run));
	for (int i = 0; i < THREADS; i++)
		assert_ok(pthread_join(threads[i], NULL));
	for (int id = 0; id < ADDS; id++)
		assert_int_equal(run.seen[id], 1);
	assert_int_equal(*(uint64_t *)run.f->b.memory, ADDS);
}

static void a_resize_keeps_what_waits_wherever_the_ring_stands(void **state)
{
	static const uint32_t depths[] = { 7, 100, 5, 15, 6, 1000, 31 };
	struct fixture *f = *state;
	struct sluice_sge sge = end_sge(&f->a, 0, 8);
	uint64_t posted = 0, polled = 0;
	uint32_t produced;

	for (uint32_t round = 0; round < 40; round++) {
		uint32_t depth = depths[round % COUNT_OF(depths)];

		while (posted - polled < 5)
			post_one(f->a.qp, fixture_request(f, SLUICE_OP_WRITE, posted++, &sge));
		/* Each resize counts as a completion too. */
		for (uint64_t began = now_ms();
		     sluice_cq_query_count(f->a.cq, &produced) == 0 && produced < posted + round;)
			fixture_wait(f, began);
		assert_refused(sluice_cq_resize(f->a.cq, 4), EBUSY, "5 completions");
		assert_ok(sluice_cq_resize(f->a.cq, depth));
		assert_in_range(sluice_cq_depth(f->a.cq), depth, 2 * depth);
		for (uint32_t i = 0; i <= round % 5; i++)
			expect_completion(f, f->a.cq, polled++, SLUICE_SUCCESS);
	}
	expect_no_completion(f, f->a.cq);
	assert_refused(sluice_cq_resize(f->a.cq, 0), EINVAL, "depth 0");
}

int test_polling(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(a_burst_poll_takes_no_more_than_it_has_room_for),
		FIXTURE_TEST(a_run_of_like_completions_may_break_anywhere),
		FIXTURE_TEST(extended_polling_reads_each_field_round_the_ring),
		FIXTURE_TEST(fields_not_asked_for_and_those_of_an_error_read_as_zero),
		FIXTURE_TEST(a_timestamp_lies_between_two_readings_of_the_clock),
		FIXTURE_TEST(ticks_convert_without_overflow),
		FIXTURE_TEST(a_resize_keeps_what_waits_wherever_the_ring_stands),
		FIXTURE_TEST(destroying_a_qp_drops_only_its_completions),
		FIXTURE_TEST(a_qp_can_be_destroyed_in_the_middle_of_a_poll),
		FIXTURE_TEST(threads_can_share_a_qp_and_a_cq),
	};

	return FIXTURE_RUN("polling", tests);
}
